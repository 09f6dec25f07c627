"""A codebook that is one list of codevectors, in which a row's code is the index of its nearest."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from softvq._codebooks.base import Codebook, check_indices
from softvq._codebooks.range_search import RangeSearch
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.block import Assignment
from softvq._data.input_format import InputFormat
from softvq._data.matrix import Matrix
from softvq._data.opening import every_row
from softvq._encodings.base import Encoding
from softvq._encodings.centers import Codevectors
from softvq._encodings.reals import Reals
from softvq._methods import capped
from softvq._search.routes import is_one_by_one
from softvq._search.searcher import OutOfRangeError, Searcher
from softvq._utils.checks import integer, non_negative
from softvq._utils.limits import MAX_VALUE, check_codebook_shape
from softvq._utils.progress import reporting
from softvq._utils.threads import thread_pool


class FlatCodebook(Codebook):
    """Within softvq, `codevectors` holds the vectors as the kernels read them."""

    saved_arrays: ClassVar[tuple[str, ...]] = ("vectors",)

    @staticmethod
    def _check_shape(size: int, dim: int) -> None:
        check_codebook_shape(size, dim)

    def _hold(self, input_format: InputFormat, codevectors: np.ndarray) -> None:
        self._check_shape(len(codevectors), input_format.metric.dim)
        self.input_format, self.codevectors = input_format, codevectors
        self._searcher = Searcher(input_format.metric, Codevectors(codevectors), is_kept=True)

    @classmethod
    def of_codevectors(cls, input_format: InputFormat, codevectors: np.ndarray) -> Self:
        """A codebook of vectors that are already converted, for softvq's estimators."""
        book = cls.__new__(cls)
        book._hold(input_format, codevectors)
        return book

    def __len__(self) -> int:
        return len(self.codevectors)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self)} codevectors of dimension {self.dim}>"

    @property
    def vectors(self) -> np.ndarray:
        """A copy of the codevectors, in the form in which they were given."""
        return self.input_format.restore(self.codevectors)

    @property
    def rate(self) -> float:
        """log2(size) / dimension, in bits per component."""
        return math.log2(len(self)) / self.dim

    def decode(self, indices: Any) -> np.ndarray:
        """The codevectors with these indices, in the form in which they were given.

        Parameters
        ----------
        indices : integers, in any shape
        """
        indices = np.asarray(indices)
        check_indices("indices", indices, len(self))
        if indices.size >= len(self) or indices.size == 0:
            return self.vectors[indices.astype(np.intp, copy=False)]
        vectors = self.input_format.restore(self.codevectors[indices.ravel()])
        return vectors.reshape(indices.shape + vectors.shape[1:])

    def search(
        self, X: Any, k: int = 1, *, n_threads: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's k nearest codevectors, nearest first, the lowest index first on a tie.

        Parameters
        ----------
        X, n_threads
            As in `encode`.
        k : int, from 1 to the size of the codebook

        Returns
        -------
        distances, indices : arrays of shape (n_rows, k)
            Hamming distances are int32, and all others float64; Euclidean ones are squared.
            Indices are int64.
        """
        k = integer("k", k, 1, len(self))
        matrix, metric = self.input_format.adopt(X), self.input_format.metric
        distances = np.empty((matrix.n_rows, k), metric.distance_dtype)
        indices = np.empty((matrix.n_rows, k), np.int64)
        with thread_pool(n_threads) as pool:
            for span, rows in self._blocks(matrix, pool, k):
                view = metric.encoding.view(rows, pool=pool)
                indices[span], scores = self._searcher.nearest(view, pool, k, measure=True)
                distances[span] = metric.distances(scores)
        return distances, indices

    def assign(
        self, X: Any, max_cell_size: int, *, n_threads: int | None = None, progress: Any = False
    ) -> np.ndarray:
        """Labels (int32) of low total distance, of which no value occurs more often than the cap.

        If the nearest codevectors keep to it, those are the labels. Copies of a row may be parted.

        Parameters
        ----------
        X, n_threads
            As in `encode`, but X cannot be a Dask array.
        max_cell_size : int
            The cells must have room for all rows.
        progress : bool or callable
            As in `range_search`.

        Examples
        --------
        >>> from softvq import FloatCodebook
        >>> FloatCodebook([0.0, 10.0]).assign([1, 2, 3, 9], max_cell_size=2).tolist()
        [0, 0, 1, 1]
        """
        return self.assign_measured(X, max_cell_size, n_threads, progress)[0]

    def assign_measured(
        self, X: Any, max_cell_size: int, n_threads: int | None, progress: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """`assign`, and the distance from each row to the codevector of its cell."""
        cap, matrix = integer("max_cell_size", max_cell_size, 1), self.input_format.adopt(X)
        capped.check_room(matrix, len(self), cap)
        with reporting(progress) as share, thread_pool(n_threads) as pool:
            labels, distances = self.encode_measured(matrix, n_threads)
            if np.bincount(labels).max(initial=0) > cap:
                block, _ = every_row(self.input_format, matrix, None, pool)
                centers = self._centers_for(block.encoding)
                nearest = Assignment(labels[block.index], distances[block.index])
                block, placement = capped.assign(block, centers, nearest, cap, share)
                labels, scores = map(block.in_input_order, placement)
                distances[:] = block.metric.distances(scores)
        return labels, distances

    def _centers_for(self, encoding: Encoding) -> Codevectors:
        """The codevectors, as rows in this encoding meet them."""
        return Codevectors(self.codevectors)

    def range_search(
        self, X: Any, radius: float, *, n_threads: int | None = None, progress: Any = False
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """All codevectors within `radius` of each row: nearest first, the lowest index on a tie.

        Parameters
        ----------
        X, n_threads
            As in `encode`.
        radius : number
            The largest distance of a match, as `search` gives them: a Euclidean one is squared, and
            a Jaccard or cosine one is 1 − similarity. Unlike in faiss, it is included.
        progress : bool or callable
            True shows a bar, and a callable gets `(done, total)`.

        Returns
        -------
        lims, distances, indices : 1-D arrays
            The matches of row i are `indices[lims[i]:lims[i + 1]]`. Distances are as in `search`,
            and the others int64. More than 2**28 matches in all are refused.

        Examples
        --------
        >>> from softvq import BinaryCodebook
        >>> book = BinaryCodebook([[0, 0, 0], [0, 1, 1], [1, 1, 1]])
        >>> lims, distances, indices = book.range_search([[1, 1, 1], [1, 0, 0]], 1)
        >>> lims.tolist(), distances.tolist(), indices.tolist()
        ([0, 2, 3], [0, 1, 1], [2, 1, 0])
        """
        radius, matrix = non_negative("radius", radius), self.input_format.adopt(X)
        with reporting(progress) as share, thread_pool(n_threads) as pool:
            return RangeSearch(self._searcher, self.input_format, matrix, radius, pool).run(share)

    def transform(self, X: Any, *, n_threads: int | None = None) -> np.ndarray:
        """The distance from each row to every codevector. Euclidean ones are not squared.

        Parameters
        ----------
        X, n_threads
            As in `encode`.
        """
        matrix, metric = self.input_format.adopt(X), self.input_format.metric
        distances = np.empty((matrix.n_rows, len(self)), metric.transform_dtype)
        with thread_pool(n_threads) as pool:
            for span, rows in self._blocks(matrix, pool, len(self)):
                view = metric.encoding.view(rows, pool=pool)
                self._searcher.transform(view, pool, distances[span])
        return distances

    def assign_rows(
        self, rows: np.ndarray, pool: ThreadPool, measure: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        view = self.input_format.encoding.view(rows, pool=pool)
        labels, scores = self._searcher.nearest(view, pool, measure=measure)
        return labels[:, 0], scores[:, 0] if measure else scores

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return self._header(), {"vectors": self.vectors}

    @classmethod
    def _from_arrays(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        constructor: Callable[..., Self] = cls
        return constructor(arrays["vectors"], **header["options"])

    def _encode(self, matrix: Matrix, n_threads: int | None) -> Any:
        input_format, encoding = self.input_format, self.input_format.encoding
        # The kernels check such rows as they read them. The blocks then name a bad value.
        whole = input_format.in_place(matrix) if type(encoding) is Reals else None
        try:
            if is_one_by_one(encoding, matrix.n_rows) and not (matrix.lazy or matrix.sparse):
                pool = ThreadPool(1)
                rows = (
                    input_format.checked(matrix, 0, matrix.n_rows, pool) if whole is None else whole
                )
                return self._searcher.one_by_one(rows, pool, MAX_VALUE)
            if whole is not None and len(whole):
                with thread_pool(n_threads) as pool:
                    view = encoding.view(whole)
                    return self._searcher.nearest(view, pool, largest=MAX_VALUE)[0].ravel()
        except OutOfRangeError:
            pass
        return super()._encode(matrix, n_threads)
