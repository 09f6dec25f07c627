"""A residual code: a row is the sum of one codevector from each stage."""

import copy
import functools
from typing import Any, Self

import numpy as np

from softvq._codebooks.compound import CompoundCodebook
from softvq._core.rows.base import Rows
from softvq._core.rows.columns import to_reals
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.matrix import Matrix
from softvq._encodings.parts import decoded, stage_spans
from softvq._search.codes import BeamSearcher
from softvq._search.unique import make_unique
from softvq._utils.checks import flag, integer
from softvq._utils.limits import MAX_BEAM, check_residual_shape
from softvq._utils.public import public
from softvq._utils.threads import thread_pool


@public
class ResidualCodebook(CompoundCodebook):
    """An immutable residual code. A row's code is the best that a beam search finds.

    Parameters
    ----------
    vectors : array of shape (n_stages, n_clusters, dim)
    beam : int, from 1 to 256
        So many partial codes go on from each stage to the next. With 1 the search is greedy.
    metric : {"euclidean", "cosine"}
        As in `ProductCodebook`.

    Examples
    --------
    >>> book = ResidualCodebook([[[0.0], [10.0]], [[-1.0], [1.0]]])
    >>> book.encode([[8.5]]).tolist(), book.decode([[1, 0]]).tolist()
    ([[1, 0]], [[9.0]])
    """

    saved_kind = "residual"
    saved_arrays = ("vectors",)

    def __init__(self, vectors: Any, *, beam: int = 5, metric: str = "euclidean") -> None:
        stages = np.asarray(vectors)
        if stages.ndim != 3 or stages.size == 0:
            raise ValueError(
                f"vectors must have shape (n_stages, n_clusters, dim), not {stages.shape}"
            )
        check_residual_shape(*stages.shape)
        every = self._adopt_vectors(stages.reshape(-1, stages.shape[2]), metric)
        self._vectors, self._spans = every.reshape(stages.shape), stage_spans(self.dim, len(stages))
        self._beam = integer("beam", beam, 1, MAX_BEAM)
        self._searcher = BeamSearcher(self._vectors, may_round=True)
        self._table = np.hstack(list(self._vectors))

    @property
    def n_stages(self) -> int:
        """The codevectors that add up to a row."""
        return self.code_length

    @property
    def beam(self) -> int:
        """The width of the search, unless `encode` is given another."""
        return self._beam

    def encode(
        self, X: Any, *, beam: int | None = None, unique: bool = False, n_threads: int | None = None
    ) -> Any:
        """Each row's code, as a row of uint8, or of uint16 for over 256 codevectors a stage.

        Parameters
        ----------
        X : rows of real numbers
            For a Dask array the result is a lazy one.
        beam : int, optional
            By default, the codebook's. A wider one finds better codes, and takes longer.
        unique : bool
            If so, no two rows of X get the same code, not even equal rows. Those that would share
            one change its last part where they can. X cannot then be a Dask array.
        n_threads : int, optional
            By default, the CPUs that this process may use.
        """
        book = copy.copy(self)
        book._beam = self._beam if beam is None else integer("beam", beam, 1, MAX_BEAM)
        matrix = self.input_format.adopt(X)
        if not flag("unique", unique):
            return book._encode(matrix, n_threads)
        self._check_codes_go_round(matrix)
        codes = book._encode(matrix, n_threads)
        with thread_pool(n_threads) as pool:
            read = functools.partial(self._read, matrix, pool)
            make_unique(codes, self._vectors, book._beam, read, pool)
        return codes

    def _check_codes_go_round(self, matrix: Matrix) -> None:
        if matrix.lazy:
            raise ValueError("unique=True needs all rows in one place; pass X.compute()")
        if (count := self.n_clusters**self.n_stages) < matrix.n_rows:
            raise ValueError(
                f"unique=True needs a code for each of the {matrix.n_rows:,} rows, but "
                f"{self.n_stages} stage(s) of {self.n_clusters:,} codevectors make only {count:,}; "
                "train with more stages, or a larger n_clusters"
            )

    def _read(self, matrix: Matrix, pool: ThreadPool, ids: np.ndarray) -> np.ndarray:
        """The rows with these ascending numbers, as the codes stand for them."""
        picked = np.empty((len(ids), self.dim), self._vectors.dtype)
        for span, rows in self._blocks(matrix, pool):
            low, high = np.searchsorted(ids, [span.start, span.stop])
            if low < high:
                view = self.input_format.encoding.view(rows[ids[low:high] - span.start], pool=pool)
                picked[low:high] = to_reals(view, picked.dtype, pool)
        return picked

    def __copy__(self) -> Self:
        """It shares the search's tables, which `__reduce__` would leave behind."""
        book = object.__new__(type(self))
        vars(book).update(vars(self))
        return book

    def _search(self, rows: Rows, pool: ThreadPool) -> np.ndarray:
        return self._searcher.search(rows, pool, self._beam)[:, 0]

    def _decoded(self, codes: np.ndarray, pool: ThreadPool) -> np.ndarray:
        return decoded(self._table, codes, self._spans)

    def _options(self) -> dict[str, Any]:
        return {"beam": self._beam, "metric": self.metric}

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return self._header(), {"vectors": self._vectors}

    @classmethod
    def _from_arrays(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls(arrays["vectors"], **header["options"])
