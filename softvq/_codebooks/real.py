"""A codebook of real vectors."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from softvq._codebooks.flat import FlatCodebook
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.input_format import InputFormat
from softvq._data.matrix import Matrix
from softvq._data.real_format import RealFormat
from softvq._data.sparse import is_read_by_entries, read_entries
from softvq._encodings.base import Encoding
from softvq._encodings.centers import Codevectors
from softvq._encodings.sparse import SparseReals
from softvq._search.searcher import Searcher, squared_lengths
from softvq._utils.limits import check_not_vanishing
from softvq._utils.public import public


@public
class FloatCodebook(FlatCodebook):
    """An immutable set of real codevectors, searched by squared Euclidean or cosine distance.

    Parameters
    ----------
    vectors : array of shape (size, dim), or (size,) for a scalar quantizer
        The codevectors. They are kept as float32 if they come so, and otherwise as float64.
    metric : {"euclidean", "cosine"}
        With "cosine" the codevectors are scaled to unit length, and a distance is 1 − cosine.

    Examples
    --------
    >>> book = FloatCodebook([-3.0, -1.0, 1.0, 3.0])
    >>> book.decode(book.encode([0.2, -2.5])).tolist()
    [1.0, -3.0]
    """

    saved_kind = "float"

    def __init__(self, vectors: Any, *, metric: str = "euclidean") -> None:
        matrix = Matrix(vectors, "vectors")
        input_format = RealFormat.of(matrix, metric)
        self._hold(input_format, input_format.complete_rows(matrix).copy())

    def _hold(self, input_format: InputFormat, codevectors: np.ndarray) -> None:
        check_not_vanishing(codevectors)
        super()._hold(input_format, codevectors)

    @functools.cached_property
    def _squared_lengths(self) -> np.ndarray:
        return squared_lengths(self.codevectors)

    def _centers_for(self, encoding: Encoding) -> Codevectors:
        """Sparse rows meet only those columns of the codevectors in which they have entries."""
        if not isinstance(encoding, SparseReals):
            return super()._centers_for(encoding)
        return Codevectors(encoding.narrowed(self.codevectors), lengths=self._squared_lengths)

    def _assigned(
        self, matrix: Matrix, pool: ThreadPool, measure: bool
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        if not is_read_by_entries(self.input_format, matrix):
            yield from super()._assigned(matrix, pool, measure)
            return
        encoding, rows = read_entries(self.input_format, matrix, pool)
        searcher = Searcher(self.input_format.metric.over(encoding), self._centers_for(encoding))
        labels, scores = searcher.nearest(encoding.view(rows), pool, measure=measure)
        yield slice(len(rows)), labels[:, 0], scores[:, 0] if measure else scores

    def _options(self) -> dict[str, Any]:
        return {"metric": self.metric}
