"""Real vectors, read in the type and the place in which the user holds them."""

from dataclasses import dataclass

import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.rows.columns import to_reals, unit_scales
from softvq._core.rows.reals import RealRows, divide_sums
from softvq._core.rows.sums import add_real_sums
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._encodings.base import Encoding
from softvq._encodings.centers import Centers

LENGTH_TOLERANCE = 1e-14  # This much of a length may be lost in summing squares in float64.


@dataclass(frozen=True)
class RealEncoding(Encoding):
    """Any way to store real vectors. `dtype` is that of the user's codevectors."""

    dtype: np.dtype

    def unit_length(self, vectors: np.ndarray) -> np.ndarray:
        """The directions of these vectors. One of zeros is given the first axis, in place."""
        if len(vectors) == 0:
            return vectors
        vectors[~vectors.any(axis=1), 0] = 1
        pool = ThreadPool(1)
        scales = unit_scales(RealRows(vectors, self.dim), pool)[0]
        # A codevector is left as it is, or saving and loading would change its last bits.
        scales[np.abs(scales - 1) <= max(np.finfo(self.dtype).eps, LENGTH_TOLERANCE)] = 1
        return to_reals(RealRows(vectors, self.dim, None, None, scales), vectors.dtype, pool)

    def as_rows(self, centers: Centers, pool: ThreadPool) -> tuple[Encoding, np.ndarray]:
        return Reals(self.dim, centers.values.dtype), centers.values


class Reals(RealEncoding):
    """Each row is one run of memory, so the rows may be a slice of a wider matrix's columns."""

    @property
    def row_bytes(self) -> int:
        return self.dim * self.dtype.itemsize

    def widened(self, rows: np.ndarray) -> np.ndarray:
        return rows.astype(np.promote_types(rows.dtype, self.dtype), copy=False)

    def view(
        self,
        rows: np.ndarray,
        weights: np.ndarray | None = None,
        index: np.ndarray | None = None,
        pool: ThreadPool | None = None,
    ) -> Rows:
        return RealRows(rows, self.dim, weights, index)

    def add_sums(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return add_real_sums(a, b)

    def means(self, weights: np.ndarray, sums: np.ndarray) -> np.ndarray:
        return divide_sums(weights, sums)

    def points(self, rows: np.ndarray) -> np.ndarray:
        return rows.astype(float)

    def codevectors(self, centroids: np.ndarray, pool: ThreadPool) -> np.ndarray:
        return centroids.astype(self.dtype)


class Directions(Reals):
    """Rows that count as of unit length. The kernels scale each as they read it, with no copy."""

    def check(self, rows: np.ndarray, first: int, pool: ThreadPool) -> None:
        zero = unit_scales(RealRows(rows, self.dim), pool)[1]
        if zero >= 0:
            raise ValueError(
                f"row {first + zero} is all zeros, so it has no direction and no cosine; "
                'leave it out, or use metric="euclidean"'
            )

    def view(
        self,
        rows: np.ndarray,
        weights: np.ndarray | None = None,
        index: np.ndarray | None = None,
        pool: ThreadPool | None = None,
    ) -> Rows:
        scales = unit_scales(RealRows(rows, self.dim, None, index), pool or ThreadPool(1))[0]
        if index is not None:  # The kernels look a row's factor up by its place in `rows`.
            picked, scales = scales, np.empty(len(rows))
            scales[index] = picked
        return RealRows(rows, self.dim, weights, index, scales)

    def points(self, rows: np.ndarray) -> np.ndarray:
        return self.unit_length(super().points(rows))
