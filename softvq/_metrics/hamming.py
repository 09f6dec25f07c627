"""Hamming distance between bits, with and without gaps.

A centroid holds the share of ones per bit (a soft centroid), and is scored by squared error,
which is the Hamming distance once the centroid is rounded.
"""

from collections.abc import Hashable
from typing import Any, ClassVar, Literal

import numpy as np

from softvq._core.design import sa_short
from softvq._core.design.annealed_lloyd import STEPS
from softvq._core.rows.base import Rows
from softvq._core.rows.bits import BitRows, GappedRows
from softvq._core.rows.packing import binarise
from softvq._core.runtime import cpu
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search import lookup_scorer
from softvq._core.search.bit_scorers import HammingScorer, SoftScorer
from softvq._core.search.lookup_scorer import LookupScorer
from softvq._core.search.nearest import all_distances, nearest
from softvq._core.search.scorer import Scorer
from softvq._core.search.sliced_scorer import SlicedScorer
from softvq._metrics.base import Centers, Centroids, Metric, Shares, Trait

SearchPath = Literal["popcount", "bytes", "sparse", "sliced"]
MAX_SPREAD = 2**23  # bits of a binary codebook that are worth a byte each
MAX_TABLED = 2**23  # components whose look-up tables, of four bytes each, stay in the caches
LISTED_PENALTY = 3  # of the byte product on short lists, where AMX must first gather the weights
FEW_ROWS = 8  # too few to fill the lanes of a tile


def unpack(words: np.ndarray, dim: int) -> np.ndarray:
    return np.unpackbits(words.view(np.uint8), axis=1, count=dim, bitorder="little")


def set_bits(rows: np.ndarray) -> float:
    """The mean number of set bits in a row, from a sample."""
    sample = rows[:: max(1, len(rows) // 64)]
    return int(np.bitwise_count(sample).sum()) / len(sample)


class Hamming(Metric):
    name = "hamming"
    distance_dtype: ClassVar[type] = np.int32
    centroid_dtype: ClassVar[type] = np.float32
    centroid_range = (0, 1)

    @property
    def traits(self) -> frozenset[Trait]:
        return frozenset(
            {Trait.SUMS, Trait.SQUARED_ERROR, Trait.PLAIN_MEANS, Trait.BITS, Trait.NO_GAPS}
        )

    @property
    def words(self) -> int:
        return (self.dim + 31) // 32

    @property
    def row_bytes(self) -> int:
        return 4 * self.words

    def with_gaps(self) -> Metric:
        return GappedHamming(self.dim)

    def view(
        self,
        rows: np.ndarray,
        weights: np.ndarray | None = None,
        index: np.ndarray | None = None,
        pool: ThreadPool | None = None,
    ) -> Rows:
        return BitRows(rows, self.dim, weights, index)

    def points(self, rows: np.ndarray) -> np.ndarray:
        return unpack(rows, self.dim).astype(float)

    def codevectors(self, centroids: np.ndarray, pool: ThreadPool) -> np.ndarray:
        return binarise(centroids, pool)

    def centroid_scorer(
        self, centroids: np.ndarray, exact: bool, rows: np.ndarray, pool: ThreadPool, listed: int
    ) -> Scorer:
        costs = self._soft_costs(len(centroids), rows, listed)
        sparse = min(costs, key=costs.__getitem__) == "sparse"
        return SoftScorer(centroids, pool, exact=exact, sparse=sparse)

    def share_scorer(
        self, shares: np.ndarray, rows: np.ndarray, pool: ThreadPool, listed: int
    ) -> Scorer:
        _, dot, _, lookup = cpu.costs()
        fits = shares.size <= MAX_TABLED and shares.shape[1] <= lookup_scorer.MAX_BITS
        if fits and lookup < LISTED_PENALTY * dot:
            return LookupScorer(shares, pool)
        return SoftScorer(shares, pool, self.dim)

    def search_path(
        self, size: int, rows: np.ndarray, listed: int = 0, every_distance: bool = False
    ) -> SearchPath:
        if every_distance or (not listed and len(rows) < FEW_ROWS):
            return "sliced"
        popcount, dot, sparse, _ = cpu.costs()
        met = listed or size
        costs: dict[SearchPath, float] = {"popcount": (met * popcount + 0.5) * self.words}
        if size * self.dim <= MAX_SPREAD:  # the codevectors' bits must first become bytes
            costs["bytes"] = (met * dot + 2) * self.words + 2 * self.dim * size / len(rows)
        if not listed and self.words >= 8:
            adding = (set_bits(rows) + 40) * (size + 255 & -256) * sparse / 4
            costs["sliced"] = adding + 150 + self.words + self.dim * size / len(rows) / 16
        return min(costs, key=costs.__getitem__)

    def _soft_costs(self, size: int, rows: np.ndarray, listed: int) -> dict[SearchPath, float]:
        """Nanoseconds a row. The constant terms are for reading the row."""
        _, dot, sparse, _ = cpu.costs()
        costs: dict[SearchPath, float] = {"bytes": ((listed or size) * dot + 2) * self.words}
        if self.words >= 4:
            adding = (set_bits(rows) + 8) * (size + 127 & -128) * sparse
            costs["sparse"] = adding + 1.5 * self.words + 0.5 * self.dim * size / len(rows)
        return costs

    def codevector_scorer(
        self, codevectors: np.ndarray, path: Hashable, pool: ThreadPool
    ) -> Scorer:
        if path == "popcount":
            return HammingScorer(codevectors)
        if path == "sliced":
            return SlicedScorer(codevectors, pool)
        return SoftScorer(codevectors, pool, self.dim)

    def rough(self, centroids: np.ndarray) -> Centers:
        steps = np.rint(STEPS * centroids).astype(np.uint8)
        return Shares(np.pad(steps, ((0, 0), (0, -self.dim % 32))))

    def nearest_other_rows(self, rows: np.ndarray, pool: ThreadPool) -> np.ndarray | None:
        return nearest(HammingScorer(rows), self.view(rows), pool, 2)[0][:, 1].copy()

    def one_pass_sums(
        self, centroids: Centroids, rows: Rows, pool: ThreadPool
    ) -> tuple[np.ndarray, np.ndarray] | None:
        if self.dim > sa_short.MAX_BITS or (centroids.exact and not centroids.rounded):
            return None
        return sa_short.step(rows, centroids.values, centroids.rounded, pool)

    def fill_distances(self, scorer: Any, rows: Rows, pool: ThreadPool, out: np.ndarray) -> None:
        scorer.fill(rows, out, pool)


class GappedHamming(Hamming):
    """A row is the words of its known ones, then those of its known zeros."""

    @property
    def traits(self) -> frozenset[Trait]:
        return super().traits - {Trait.NO_GAPS}

    @property
    def row_bytes(self) -> int:
        return 8 * self.words

    def view(
        self,
        rows: np.ndarray,
        weights: np.ndarray | None = None,
        index: np.ndarray | None = None,
        pool: ThreadPool | None = None,
    ) -> Rows:
        return GappedRows(rows, self.dim, weights, index)

    def means(self, weights: np.ndarray, sums: np.ndarray) -> np.ndarray:
        ones = sums[:, : self.dim]
        known = ones + sums[:, 32 * self.words :][:, : self.dim]
        return np.divide(ones, known, out=np.full(ones.shape, 0.5), where=known > 0)

    def centroid_scorer(
        self, centroids: np.ndarray, exact: bool, rows: np.ndarray, pool: ThreadPool, listed: int
    ) -> Scorer:
        return SoftScorer(centroids, pool, gapped=True, exact=exact)

    def share_scorer(
        self, shares: np.ndarray, rows: np.ndarray, pool: ThreadPool, listed: int
    ) -> Scorer:
        return SoftScorer(shares, pool, self.dim, gapped=True)

    def search_path(
        self, size: int, rows: np.ndarray, listed: int = 0, every_distance: bool = False
    ) -> SearchPath:
        return "bytes"

    def codevector_scorer(
        self, codevectors: np.ndarray, path: Hashable, pool: ThreadPool
    ) -> Scorer:
        return SoftScorer(codevectors, pool, self.dim, gapped=True, exact=True)

    def as_rows(self, centers: Centers, pool: ThreadPool) -> tuple[Metric, np.ndarray]:
        return Hamming(self.dim).as_rows(centers, pool)

    def nearest_other_rows(self, rows: np.ndarray, pool: ThreadPool) -> None:
        return None

    def one_pass_sums(self, centroids: Centroids, rows: Rows, pool: ThreadPool) -> None:
        return None

    def fill_distances(self, scorer: Any, rows: Rows, pool: ThreadPool, out: np.ndarray) -> None:
        out[:] = all_distances(scorer, rows, pool)
