"""A metric over real vectors, seen through rows that are rounded to bytes.

The default method trains on these where it can: they are a quarter the size of float32, their
product is several times as quick, and their sums are whole numbers.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.rows.bytes import MAX_BYTE, ByteRows, padded_width, to_bytes
from softvq._core.rows.reals import RealRows
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.byte_scorer import ByteScorer
from softvq._core.search.scorer import Scorer
from softvq._metrics.base import Centers, Metric, Trait


@dataclass(frozen=True)
class RoundedMetric(Metric):
    """A byte stands for `offset + byte / scale`. Centroids are in the units of the bytes."""

    name = "bytes"

    original: Metric
    offset: np.ndarray = field(compare=False)
    scale: float

    @classmethod
    def spanning(cls, original: Metric, low: np.ndarray, high: np.ndarray) -> Self:
        """For columns with these ranges. One scale serves all, or distances would change."""
        widest = float((high - low).max())
        return cls(original.dim, original, low, MAX_BYTE / max(widest, 1e-200))

    @property
    def traits(self) -> frozenset[Trait]:
        return self.original.traits

    @property
    def row_bytes(self) -> int:
        return padded_width(self.dim)

    def rounded(self, rows: Rows, pool: ThreadPool) -> np.ndarray:
        """Rows of the original metric, as bytes."""
        return to_bytes(rows, self.offset, self.scale, pool)

    def from_original(self, centroids: np.ndarray) -> np.ndarray:
        return (centroids - self.offset) * self.scale

    def to_original(self, centroids: np.ndarray) -> np.ndarray:
        return self.original.centroids(centroids / self.scale + self.offset)

    def view(
        self,
        rows: np.ndarray,
        weights: np.ndarray | None = None,
        index: np.ndarray | None = None,
        pool: ThreadPool | None = None,
    ) -> Rows:
        return ByteRows(rows, self.dim, weights, index)

    def centroids(self, means: np.ndarray) -> np.ndarray:
        if Trait.PLAIN_MEANS in self.traits:
            return means
        return self.from_original(self.to_original(means))

    def points(self, rows: np.ndarray) -> np.ndarray:
        return rows[:, : self.dim].astype(float)

    def codevectors(self, centroids: np.ndarray, pool: ThreadPool) -> np.ndarray:
        return centroids  # the scorer rounds them

    def centroid_scorer(
        self, centroids: np.ndarray, exact: bool, rows: np.ndarray, pool: ThreadPool, listed: int
    ) -> Scorer:
        return ByteScorer(centroids, pool)

    def search_path(
        self, size: int, rows: np.ndarray, listed: int = 0, every_distance: bool = False
    ) -> None:
        return None

    def codevector_scorer(
        self, codevectors: np.ndarray, path: Hashable, pool: ThreadPool
    ) -> Scorer:
        return ByteScorer(codevectors, pool, self.dim)

    def as_rows(self, centers: Centers, pool: ThreadPool) -> tuple[Metric, np.ndarray]:
        return self, to_bytes(RealRows(centers.values, self.dim), 0.0, 1, pool)
