"""Real vectors that are rounded to bytes.

The default method trains on these where it can: they are a quarter the size of float32, their
product is several times as quick, and their sums are whole numbers.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.rows.bytes import MAX_BYTE, ByteRows, padded_width, to_bytes
from softvq._core.rows.reals import RealRows
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._encodings.base import Encoding
from softvq._encodings.centers import Centers
from softvq._encodings.reals import RealEncoding


@dataclass(frozen=True)
class Bytes(RealEncoding):
    """A byte stands for `offset + byte / scale`. Centroids are in the units of the bytes."""

    offset: np.ndarray = field(compare=False)
    scale: float

    @classmethod
    def spanning(cls, dtype: np.dtype, low: np.ndarray, high: np.ndarray) -> Self:
        """For columns with these ranges. One scale serves all, or distances would change."""
        widest = float((high - low).max())
        return cls(len(low), dtype, low, MAX_BYTE / max(widest, 1e-200))

    @property
    def row_bytes(self) -> int:
        return padded_width(self.dim)

    @property
    def squared_unit(self) -> float:
        return 1 / self.scale / self.scale

    def rounded(self, rows: Rows, pool: ThreadPool) -> np.ndarray:
        """Real rows, as bytes."""
        return to_bytes(rows, self.offset, self.scale, pool)

    def to_true_units(self, centroids: np.ndarray) -> np.ndarray:
        return centroids / self.scale + self.offset

    def from_true_units(self, centroids: np.ndarray) -> np.ndarray:
        return (centroids - self.offset) * self.scale

    def view(
        self,
        rows: np.ndarray,
        weights: np.ndarray | None = None,
        index: np.ndarray | None = None,
        pool: ThreadPool | None = None,
    ) -> Rows:
        return ByteRows(rows, self.dim, weights, index)

    def points(self, rows: np.ndarray) -> np.ndarray:
        return rows[:, : self.dim].astype(float)

    def codevectors(self, centroids: np.ndarray, pool: ThreadPool) -> np.ndarray:
        return centroids  # The scorer rounds them.

    def as_rows(self, centers: Centers, pool: ThreadPool) -> tuple[Encoding, np.ndarray]:
        return self, to_bytes(RealRows(centers.values, self.dim), 0.0, 1, pool)
