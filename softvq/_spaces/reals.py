"""Real vectors under squared Euclidean distance."""

from dataclasses import dataclass

import numpy as np

from softvq._core.real_rows import RealRows
from softvq._core.real_scorer import Euclid
from softvq._core.rows import Rows
from softvq._core.scorer import Scorer
from softvq._core.search import nearest
from softvq._core.team import Team
from softvq._spaces.base import Precision, Space


@dataclass(frozen=True)
class RealSpace(Space):
    dtype: np.dtype

    @property
    def row_bytes(self) -> int:
        return self.dim * self.dtype.itemsize

    def view(self, rows: np.ndarray, weights: np.ndarray | None = None) -> Rows:
        return RealRows(rows.view(np.uint8), self.dim, weights)

    def scorer(
        self,
        centroids: np.ndarray,
        precision: Precision,
        team: Team,
        rows: np.ndarray,
        listed: int = 0,
    ) -> Scorer:
        centroids = self.snap(centroids) if precision == "final" else centroids
        return Euclid(centroids, self.dtype == np.float32)

    def points(self, rows: np.ndarray) -> np.ndarray:
        return rows.astype(float)

    def codevectors(self, centroids: np.ndarray, team: Team) -> np.ndarray:
        return centroids.astype(self.dtype)

    def snap(self, centroids: np.ndarray) -> np.ndarray:
        return centroids.astype(self.dtype).astype(float, copy=False)

    def neighbours(self, centroids: np.ndarray, count: int, team: Team) -> np.ndarray:
        return nearest(Euclid(centroids, False), self.view(centroids), team, count)[0]

    def add_sums(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Add sums held as a high and a low half, as `RealRows` does."""
        (high_a, low_a), (high_b, low_b) = np.hsplit(a, 2), np.hsplit(b, 2)
        total = high_a + high_b
        part = total - high_a
        low = (high_a - (total - part)) + (high_b - part) + low_a + low_b
        high = total + low
        return np.hstack([high, low - (high - total)])
