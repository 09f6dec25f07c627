"""What every codebook does, whatever its kind of code: encode, decode and save."""

import copy
import dataclasses
import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from softvq._codebooks import storage
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.absent_rows import with_stand_ins
from softvq._data.input_format import InputFormat
from softvq._data.matrix import Matrix, Names
from softvq._data.weights import Weights
from softvq._utils.files import PathLike
from softvq._utils.threads import thread_pool

# Rows are converted in blocks of this size, results included, so that they are still in the cache
# when they are searched. A block has enough rows to keep each thread busy, even if that takes more.
SEARCH_BLOCK_BYTES, MIN_ROWS_A_THREAD = 2**22, 128
RESULT_BYTES = 12  # An index and a distance.


def check_indices(name: str, indices: np.ndarray, size: int) -> None:
    """Refuse all but integers that name one of so many codevectors."""
    if indices.size and indices.dtype.kind not in "iu":
        raise ValueError(f"{name} must be integers, not {indices.dtype}")
    if indices.size and not 0 <= indices.min() <= indices.max() < size:
        at = int(np.argmax((indices < 0) | (indices >= size)))
        place = tuple(map(int, np.unravel_index(at, indices.shape))) if indices.ndim > 1 else at
        raise ValueError(
            f"{name} must be from 0 to {size - 1}, but {indices.flat[at]} is at position {place}"
        )


class Codebook(ABC):
    """A kind of code says how converted rows get their codes (`assign_rows`), how codes become
    vectors (`decode`), and which arrays it saves (`to_saved` and `_from_arrays`).

    Within softvq, `input_format` says how users' rows are read, and under which metric.
    """

    saved_kind: ClassVar[str]
    saved_arrays: ClassVar[tuple[str, ...]]

    input_format: InputFormat
    _metadata: Mapping[str, Any] = {}

    @abstractmethod
    def assign_rows(
        self, rows: np.ndarray, pool: ThreadPool, measure: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The code of each converted row and, with `measure`, the score of its distance."""

    @abstractmethod
    def decode(self, indices: Any, /) -> np.ndarray: ...

    @abstractmethod
    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The header and the arrays of a file, or of a pickle."""

    @classmethod
    @abstractmethod
    def _from_arrays(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self: ...

    @abstractmethod
    def _options(self) -> dict[str, Any]:
        """The constructor's arguments, beside the vectors."""

    @property
    def dim(self) -> int:
        """The bits or components of a vector."""
        return self.input_format.metric.dim

    @property
    def metric(self) -> str:
        """The name of the distance by which rows are matched."""
        return self.input_format.metric.name

    @property
    def feature_names(self) -> Names:
        """The names of the columns, if the codebook comes from a DataFrame."""
        return self.input_format.names

    @property
    def metadata(self) -> dict[str, Any]:
        """What was saved with the codebook."""
        return copy.deepcopy(dict(self._metadata))

    def encode(self, X: Any, *, n_threads: int | None = None) -> Any:
        """The index (int32) of each row's nearest codevector; the lowest on a tie.

        A product code is a row of such indices: uint8, or uint16 for over 256 codevectors.

        Parameters
        ----------
        X : rows in the form of the codevectors
            For a Dask array the result is a lazy one.
        n_threads : int, optional
            By default, the CPUs that this process may use.
        """
        return self._encode(self.input_format.adopt(X), n_threads)

    def encode_measured(self, X: Any, n_threads: int | None) -> tuple[np.ndarray, np.ndarray]:
        """`encode`, and the distance from each row to what its code stands for."""
        matrix, metric = self.input_format.adopt(X), self.input_format.metric
        codes = self._empty_codes(matrix.n_rows)
        distances = np.empty(matrix.n_rows, metric.distance_dtype)
        with thread_pool(n_threads) as pool:
            for span, found, scores in self._assigned(matrix, pool, True):
                codes[span], distances[span] = found, metric.distances(scores)
        return codes, distances

    def distortion(
        self, X: Any, sample_weight: Any = None, *, n_threads: int | None = None
    ) -> float:
        """The mean distance to the nearest codevector; if Euclidean, squared and per component.

        Parameters
        ----------
        X, n_threads
            As in `encode`.
        sample_weight : array of shape (n_rows,), optional
        """
        error, weight = self._error(X, sample_weight, n_threads)
        return self.input_format.metric.distortion(error / weight)

    def inertia(self, X: Any, sample_weight: Any = None, *, n_threads: int | None = None) -> float:
        """The total of the distances that `search` gives to each row's nearest codevector.

        Parameters
        ----------
        X, sample_weight, n_threads
            As in `distortion`.
        """
        return self._error(X, sample_weight, n_threads)[0]

    def save(self, path: PathLike, metadata: Mapping[str, Any] | None = None) -> None:
        """Write one .npz file, whole or not at all, that every later `softvq.load` reads.

        Parameters
        ----------
        path : str or path
        metadata : dict, optional
            Anything small that JSON can hold.
        """
        header, arrays = self.to_saved()
        given = {} if metadata is None else {"metadata": dict(metadata)}
        storage.write(path, header | given, arrays)

    def _header(self) -> dict[str, Any]:
        return {
            "kind": self.saved_kind,
            "options": self._options(),
            "feature_names": self.feature_names,
            "metadata": dict(self._metadata),
        }

    @classmethod
    def from_saved(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """The inverse of `to_saved`."""
        book = cls._from_arrays(header, arrays)
        book._metadata = dict(header["metadata"])
        if header["feature_names"] is not None:
            names = tuple(map(str, header["feature_names"]))
            if len(names) != book.input_format.n_columns:
                raise ValueError("its column names do not fit its vectors")
            book.input_format = dataclasses.replace(book.input_format, names=names)
        return book

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_saved, self.to_saved()

    def _empty_codes(self, n_rows: int) -> np.ndarray:
        return np.empty(n_rows, np.int32)

    def _blocks(
        self, matrix: Matrix, pool: ThreadPool, k: int = 1
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """The rows, converted a block at a time, for work that gives k results for each."""
        step = SEARCH_BLOCK_BYTES // (self.input_format.encoding.row_bytes + RESULT_BYTES * k)
        rows_a_thread = min(MIN_ROWS_A_THREAD, 1 + SEARCH_BLOCK_BYTES // (RESULT_BYTES * k))
        step = max(step, pool.size * rows_a_thread)
        for start in range(0, matrix.n_rows, step):
            span = slice(start, min(start + step, matrix.n_rows))
            yield span, self.input_format.rows(matrix, span.start, span.stop, pool)

    def _assigned(
        self, matrix: Matrix, pool: ThreadPool, measure: bool
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Runs of the rows, each with what `assign_rows` gives for it."""
        for span, rows in self._blocks(matrix, pool):
            yield span, *self.assign_rows(rows, pool, measure)

    def _encode(self, matrix: Matrix, n_threads: int | None) -> Any:
        if matrix.lazy:
            from softvq._data.dask_source import map_rows

            return map_rows(
                matrix, functools.partial(self.encode, n_threads=1), self._empty_codes(0)
            )
        codes = self._empty_codes(matrix.n_rows)
        with thread_pool(n_threads) as pool:
            for span, found, _ in self._assigned(matrix, pool, False):
                codes[span] = found
        return codes

    def _error(self, X: Any, sample_weight: Any, n_threads: int | None) -> tuple[float, float]:
        """The weighted total of the distances, and the total weight."""
        matrix = self.input_format.adopt(X)
        matrix.need_some_rows()
        weights = None if sample_weight is None else Weights(sample_weight, matrix.n_rows)
        matrix = with_stand_ins(matrix, self.input_format.encoding, weights)
        metric, parts = self.input_format.metric, []
        with thread_pool(n_threads) as pool:
            for span, _, scores in self._assigned(matrix, pool, True):
                factors = np.asarray(weights.values[span]) if weights else 1
                parts.append((metric.distances(scores) * factors).sum())
        return math.fsum(parts), weights.total * weights.unit if weights else matrix.n_rows
