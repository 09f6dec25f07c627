"""A codebook that is one list of codevectors, in which a row's code is the index of its nearest."""

import contextlib
import math
from collections.abc import Callable, Hashable
from typing import Any, ClassVar, Self

import numpy as np

from softvq._codebooks import guessing
from softvq._codebooks.base import Codebook
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.nearest import nearest
from softvq._core.search.scan import k_nearest
from softvq._core.search.scorer import OutOfRangeError, Scorer
from softvq._data.input_format import InputFormat
from softvq._data.matrix import Matrix
from softvq._metrics.base import Trait
from softvq._utils.checks import integer
from softvq._utils.limits import MAX_VALUE, check_codebook_shape
from softvq._utils.threads import thread_pool

TILE_ROWS = 64  # that a thread searches at once
MAX_RANKED = 24  # up to this k the best are kept in order as they come; then a scan is quicker
LARGE_BOOK = 2**13  # codevectors from which few rows are scanned, so that threads share them


class FlatCodebook(Codebook):
    """Within softvq, `codevectors` holds the vectors as the kernels read them."""

    saved_arrays: ClassVar[tuple[str, ...]] = ("vectors",)

    @staticmethod
    def _check_shape(size: int, dim: int) -> None:
        check_codebook_shape(size, dim)

    def _hold(self, input_format: InputFormat, codevectors: np.ndarray) -> None:
        self._check_shape(len(codevectors), input_format.metric.dim)
        self.input_format, self.codevectors = input_format, codevectors
        self._scorers: dict[Hashable, Scorer] = {}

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
        if indices.size and indices.dtype.kind not in "iu":
            raise ValueError(f"indices must be integers, not {indices.dtype}")
        if indices.size and not 0 <= indices.min() <= indices.max() < len(self):
            at = int(np.argmax((indices < 0) | (indices >= len(self))))
            raise ValueError(
                f"indices must be from 0 to {len(self) - 1}, "
                f"but {indices.flat[at]} is at position {at}"
            )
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
                indices[span], scores = self._nearest(rows, k, pool)
                distances[span] = metric.distances(scores)
        return distances, indices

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
                scorer = self._scorer(rows, pool, every_distance=True)
                metric.fill_distances(scorer, metric.view(rows, pool=pool), pool, distances[span])
        return distances

    def assign_rows(
        self, rows: np.ndarray, pool: ThreadPool, measure: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        view = self.input_format.metric.view(rows, pool=pool)
        labels, scores = nearest(self._scorer(rows, pool), view, pool, 1, measure)
        return labels[:, 0], scores[:, 0] if measure else scores

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return self._header(), {"vectors": self.vectors}

    @classmethod
    def _from_arrays(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        constructor: Callable[..., Self] = cls
        return constructor(arrays["vectors"], **header["options"])

    def _scorer(self, rows: np.ndarray, pool: ThreadPool, every_distance: bool = False) -> Scorer:
        """The cheapest scorer for these rows. Each kind is made once."""
        metric = self.input_format.metric
        path = metric.search_path(len(self), rows, every_distance=every_distance)
        if path not in self._scorers:
            self._scorers[path] = metric.codevector_scorer(self.codevectors, path, pool)
        return self._scorers[path]

    def _scan_scorer(self, rows: np.ndarray, pool: ThreadPool) -> Scorer:
        """A scorer that `_core.search.scan` can use."""
        return self._scorer(rows, pool)

    def _nearest(self, rows: np.ndarray, k: int, pool: ThreadPool) -> tuple[np.ndarray, np.ndarray]:
        """The indices of each row's k nearest and what the scorer measured, by the quickest way."""
        metric, large = self.input_format.metric, len(self) >= LARGE_BOOK
        view, bounds = metric.view(rows, pool=pool), None
        if large and 1 < k <= len(self) // guessing.STRIDE and Trait.REALS in metric.traits:
            bounds = self._scorer(rows, pool).lower_bounds(view, pool)
        few_rows = len(rows) < TILE_ROWS * pool.size
        if bounds is None and k <= MAX_RANKED and not (large and few_rows):
            return nearest(self._scorer(rows, pool), view, pool, k, True)
        indices, scores = np.empty((len(rows), k), np.int64), np.empty((len(rows), k))
        if bounds is None:
            k_nearest(self._scan_scorer(rows, pool), view, indices, scores, pool)
            return indices, scores
        if "sample" not in self._scorers:
            sample = self.codevectors[:: guessing.STRIDE].copy()
            path = metric.search_path(len(sample), rows)
            self._scorers["sample"] = metric.codevector_scorer(sample, path, pool)
        left = guessing.k_nearest(bounds, self._scorers["sample"], view, indices, scores, pool)
        if len(left):
            rest = indices[left], scores[left]
            k_nearest(self._scorer(rows, pool), metric.view(rows[left], pool=pool), *rest, pool)
            indices[left], scores[left] = rest
        return indices, scores

    def _encode(self, matrix: Matrix, n_threads: int | None) -> Any:
        metric, whole = self.input_format.metric, self.input_format.in_place(matrix)
        if whole is not None and len(whole) and Trait.PLAIN_MEANS in metric.traits:
            # The kernels check such rows as they read them. The blocks then name a bad value.
            with thread_pool(n_threads) as pool, contextlib.suppress(OutOfRangeError):
                scorer, view = self._scorer(whole, pool), metric.view(whole, pool=pool)
                return nearest(scorer, view, pool, largest=MAX_VALUE)[0].ravel()
        return super()._encode(matrix, n_threads)
