"""What a pass-based method may ask of the rows, wherever they are."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from softvq._core.rows import sums
from softvq._core.rows.cells import Cells, take_labels
from softvq._core.rows.distinct import collapse
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.block import Assignment, Block, CellStats, CellTotals, Farthest
from softvq._data.sampling import Draw, FirstDrawn, Importance
from softvq._encodings.base import Encoding
from softvq._encodings.centers import Centers, Centroids, Codevectors
from softvq._metrics.base import Metric

Result = TypeVar("Result")
MAX_MOVED_SHARE = 1 / 8  # If no more codevectors have moved, mending an assignment beats a new one.
MAX_WIDENED_BYTES = 2**21  # Up to this size, rows are held in the dtype of the codevectors.
MIN_SAMPLE_FILL = 0.9  # A sample with less of its size in distinct rows is drawn again.
# Distinct rows are copied into their order while that takes little memory, and are otherwise read
# through an index. That slows the search of narrow rows most.
COPY_BYTES, NARROW_COPY_BYTES, NARROW_BYTES = 2**20, 2**24, 64


@dataclass(frozen=True)
class HeldStats(CellTotals):
    """`CellStats` for rows in memory, whose sums are not kept: they can be added up at any time."""

    block: Block
    labels: np.ndarray

    @property
    def metric(self) -> Metric:
        return self.block.metric

    @functools.cached_property
    def cells(self) -> Cells:
        return Cells(self.labels, len(self.weights), self.block.pool)

    @property
    def sums(self) -> np.ndarray:
        return sums.totals(self.block.view, self.cells, self.block.pool)[1]

    def means(self) -> np.ndarray:
        block, dtype = self.block, self.block.encoding.centroid_dtype
        return sums.means(block.view, self.cells, block.pool, dtype=dtype)[1]


@dataclass(frozen=True)
class Partition:
    """The cells that codevectors make of all rows of a source."""

    codevectors: Codevectors
    stats: CellStats | HeldStats | CellTotals  # The last only if the metric `keeps_means`.
    labels: np.ndarray | None = None  # of the source's rows, unless they are on other machines
    distances: np.ndarray | None = None  # of the same, if they are held in memory


class Source(ABC):
    metric: Metric
    encoding: Encoding  # It is the metric's.
    pool: ThreadPool
    n_rows: int
    weight: float  # of all rows
    rate = math.inf  # If the rows are a sample, it is the one at which they were drawn.

    @abstractmethod
    def gather(self, task: Callable[..., Result], *args: Any) -> Result:
        """The sum of `task(block, *args)` over all blocks."""

    def step(self, centers: Centers, measure: bool = False) -> CellStats:
        """Assign every row and total the cells; with `measure`, their errors too."""
        return self.gather(Block.stats, centers, measure)

    def farthest(self, centers: Centers, count: int) -> np.ndarray:
        """Up to `count` distinct rows that lie on no center, as centroids."""
        return self.encoding.points(self.gather(Block.farthest_rows, centers, count).rows)

    def partition(self, codevectors: Codevectors, earlier: Partition | None = None) -> Partition:
        """An exact, measured pass. An `earlier` one with similar codevectors may speed it up."""
        return Partition(codevectors, self.step(codevectors, measure=True))

    def worst_served(self, partition: Partition, count: int) -> np.ndarray:
        """`farthest`, from the codevectors of a partition."""
        return self.farthest(partition.codevectors, count)

    def input_labels(self, partition: Partition) -> np.ndarray | None:
        """The labels of the rows as the user gave them."""
        return partition.labels

    def best_of(self, *candidates: np.ndarray) -> np.ndarray:
        """The centroids whose codevectors have the least error; the first of equally good ones."""
        if len(candidates) == 1:
            return candidates[0]
        return min(candidates, key=lambda c: self.gather(Block.error, Centroids(c, rounded=True)))

    def sparse(self) -> "TrainingSet | None":
        """The rows that have weight as `SparseReals`, if they come from a sparse real matrix."""
        return None

    def for_drawing(self) -> "Source":
        """The form of the rows that samples are drawn from."""
        return self

    def sample(self, size: int, rng: "np.random.Generator") -> "TrainingSet":
        """Rows in memory: those that are held already, or else a `draw`."""
        rows = self.for_drawing()
        return rows if isinstance(rows, TrainingSet) else rows.draw(size, rng)

    def draw(self, size: int, rng: "np.random.Generator") -> "TrainingSet":
        """About `size` distinct rows, drawn by weight from the whole input; all if no more."""
        if size >= self.n_rows:
            return self.all_rows()
        seed = int(rng.integers(2**63))
        data = self.draw_at(size, size / self.weight, seed)
        if data.n_rows >= MIN_SAMPLE_FILL * size - 3 * math.sqrt(size):
            return data
        del data  # heavy rows, or copies, took up its room
        return self.draw_at(size, self.gather(FirstDrawn.of, size + 1, seed).rate, seed)

    def all_rows(self) -> "TrainingSet":
        """Every row that has weight, in memory."""
        return self.draw_at(self.n_rows, math.inf, 0)

    def draw_at(
        self, size: int, rate: float, seed: int, importance: Importance | None = None
    ) -> "TrainingSet":
        """The rows that this rate draws, which are expected to be about `size` distinct ones."""
        draw = self.gather(Draw.of, size, rate, self.weight, seed, importance)
        rate = self.rate if math.isinf(rate) else rate
        return TrainingSet(self.metric, draw.rows, draw.weights, self.pool, rate)


class TrainingSet(Block, Source):
    """All rows in memory, as the distinct ones with weights, in an order set by their content.

    So the order of the input changes no result, and a weight of w is exactly w copies. `inverse`
    gives the distinct row of each input row, and -1 for those of weight 0.
    """

    def __init__(
        self,
        metric: Metric,
        rows: np.ndarray,
        weights: np.ndarray | None,
        pool: ThreadPool,
        rate: float = math.inf,
    ) -> None:
        if len(rows) * metric.encoding.row_bytes <= MAX_WIDENED_BYTES:
            rows = metric.encoding.widened(rows)  # Or the input's dtype would change their order.
        self._input, self._absent, present = rows, np.zeros(0, np.int32), None
        if weights is not None and not weights.all():
            self._absent = np.flatnonzero(weights == 0).astype(np.int32)
            present = np.flatnonzero(weights).astype(np.int32)
            weights = weights[present]
        narrow = rows.shape[1] * rows.itemsize <= NARROW_BYTES
        copy = rows.nbytes <= (NARROW_COPY_BYTES if narrow else COPY_BYTES)
        view = metric.encoding.view(rows, weights, present, pool)
        distinct, self.counts, self.inverse = collapse(view, pool, copy)
        if present is not None:
            inverse, self.inverse = self.inverse, np.full(len(rows), -1, np.int32)
            self.inverse[present] = inverse
            distinct = distinct if copy else present[distinct]
        self.n_rows, self.rate = len(distinct), rate
        self.weight = float(len(rows) if weights is None else weights.sum())
        plain = self.weight == self.n_rows and (weights is None or self.counts.max() == 1)
        weights = None if plain else self.counts
        if copy:
            self._input, self._absent = rows[self._absent], np.arange(len(self._absent), dtype="i4")
            super().__init__(metric, distinct.view(rows.dtype), weights, pool)
        else:
            super().__init__(metric, rows, weights, pool, index=distinct)

    def gather(self, task: Callable[..., Result], *args: Any) -> Result:
        return task(self, *args)

    def all_rows(self) -> "TrainingSet":
        return self

    def first_rows(self) -> np.ndarray:
        """Where each distinct row first occurs in the input."""
        first = np.full(self.n_rows + 1, len(self.inverse))  # the last is for rows of weight 0
        np.minimum.at(first, self.inverse, np.arange(len(self.inverse)))
        return first[:-1]

    def partition(self, codevectors: Codevectors, earlier: Partition | None = None) -> Partition:
        found = (earlier and self._mended(earlier, codevectors)) or self.assign(codevectors)
        totals = self.totals_of(found, len(codevectors.values))
        stats = HeldStats(totals.weights, totals.errors, self, found.labels)
        return Partition(codevectors, stats, found.labels, found.distances)

    def _mended(self, earlier: Partition, codevectors: Codevectors) -> Assignment | None:
        """If few codevectors have moved, only the rows that were theirs need to meet all."""
        before, now = earlier.codevectors.values, codevectors.values
        labels, distances = earlier.labels, earlier.distances
        if len(before) != len(now) or labels is None or distances is None:
            return None
        has_moved = (before != now).any(axis=1)
        moved = np.flatnonzero(has_moved).astype(np.int32)
        if not 0 < len(moved) <= MAX_MOVED_SHARE * len(now):
            return None
        orphans = np.flatnonzero(has_moved[labels])
        rival = self.assign(Codevectors(now[moved]))
        rivals, gaps = moved[rival.labels], rival.distances
        wins = (gaps < distances) | ((gaps == distances) & (rivals < labels))
        mended = Assignment(np.where(wins, rivals, labels), np.minimum(gaps, distances))
        if len(orphans):
            anew = Block(self.metric, self.take(orphans), None, self.pool).assign(codevectors)
            mended.labels[orphans], mended.distances[orphans] = anew.labels, anew.distances
        return mended

    def worst_served(self, partition: Partition, count: int) -> np.ndarray:
        assert partition.distances is not None
        return self.encoding.points(
            Farthest.among(count, self.take, partition.distances, None).rows
        )

    def input_labels(self, partition: Partition) -> np.ndarray:
        assert partition.labels is not None
        labels = take_labels(partition.labels, self.inverse, self.pool)
        if len(self._absent):
            absent = Block(self.metric, self._input, None, self.pool, index=self._absent)
            labels[self.inverse < 0] = absent.labels(partition.codevectors)
        return labels
