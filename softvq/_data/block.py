"""The work of one pass on one block of rows, and how the results of two blocks combine."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from softvq._core.rows import sums
from softvq._core.rows.cells import Cells
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._encodings.centers import Centers
from softvq._metrics.base import Metric
from softvq._search.searcher import Searcher

# Weights count as skewed if their mean square is over this many times the square of their mean.
MAX_EVEN_WEIGHT_RATIO = 8


@dataclass(frozen=True)
class Assignment:
    """Each row's nearest center, and the distance to it."""

    labels: np.ndarray
    distances: np.ndarray


@dataclass(frozen=True)
class CellTotals:
    """Each cell's weight, and the weighted total of its distances."""

    weights: np.ndarray
    errors: np.ndarray

    def __add__(self, other: "CellTotals") -> "CellTotals":
        return CellTotals(self.weights + other.weights, self.errors + other.errors)


@dataclass(frozen=True)
class CellStats:
    """Each cell's weight and sums; and the weighted total of its distances, 0 unless measured."""

    metric: Metric
    weights: np.ndarray
    sums: np.ndarray
    errors: np.ndarray

    def __add__(self, other: "CellStats") -> "CellStats":
        return CellStats(
            self.metric,
            self.weights + other.weights,
            self.metric.encoding.add_sums(self.sums, other.sums),
            self.errors + other.errors,
        )

    def means(self) -> np.ndarray:
        return self.metric.encoding.means(self.weights, self.sums)

    def centroids(self) -> np.ndarray:
        return self.metric.centroids(self.means())


@dataclass(frozen=True)
class Farthest:
    """Up to `count` distinct rows, the farthest from their centers first, then by content."""

    count: int
    rows: np.ndarray
    distances: np.ndarray
    weights: np.ndarray  # of all copies of each

    @classmethod
    def among(
        cls,
        count: int,
        take: Callable[[np.ndarray], np.ndarray],
        distances: np.ndarray,
        weights: np.ndarray | None,
    ) -> "Farthest":
        """Of the rows that `take` hands out by their numbers."""
        looked_at = count
        while True:  # the farthest may be copies of one row, so look at more until enough differ
            rank = max(0, len(distances) - looked_at)
            least = np.partition(distances, rank)[rank] if len(distances) else 0
            far = np.flatnonzero((distances >= least) & (distances > 0))
            rows = take(far)
            whole_rows = rows.view(np.dtype((np.void, rows.shape[1] * rows.itemsize))).ravel()
            _, firsts, inverse = np.unique(whole_rows, return_index=True, return_inverse=True)
            if len(firsts) >= count or rank == 0 or least == 0:
                totals = np.bincount(inverse, None if weights is None else weights[far])
                kept = np.argsort(-distances[far[firsts]], kind="stable")[:count]
                return cls(count, rows[firsts[kept]], distances[far[firsts[kept]]], totals[kept])
            looked_at *= 8

    def __add__(self, other: "Farthest") -> "Farthest":
        return self.among(
            self.count,
            np.concatenate([self.rows, other.rows]).__getitem__,
            np.concatenate([self.distances, other.distances]),
            np.concatenate([self.weights, other.weights]),
        )


class Block:
    """Rows in memory: those of `stored`, or the ones that `index` picks from them.

    `first` is the number of the first one in the whole input.
    """

    def __init__(
        self,
        metric: Metric,
        stored: np.ndarray,
        weights: np.ndarray | None,
        pool: ThreadPool,
        first: int = 0,
        index: np.ndarray | None = None,
    ) -> None:
        self.metric, self.stored, self.index, self.weights = metric, stored, index, weights
        self.encoding, self.pool, self.first = metric.encoding, pool, first
        self.view = self.encoding.view(stored, weights, index, pool)

    @classmethod
    def of_centers(cls, metric: Metric, centers: Centers, pool: ThreadPool) -> "Block":
        """Centers as rows, so that each can search for the others."""
        encoding, rows = metric.encoding.as_rows(centers, pool)
        return Block(metric.over(encoding), rows, None, pool)

    def take(self, ids: np.ndarray) -> np.ndarray:
        """A copy of the rows with these numbers."""
        places = ids if self.index is None else self.index[ids]
        # `take` is quicker, but it would first copy the whole of a slice of columns.
        return (
            self.stored.take(places, 0) if self.stored.flags.c_contiguous else self.stored[places]
        )

    @functools.cached_property
    def rows(self) -> np.ndarray:
        """All rows as one matrix, which is a copy if there is an index."""
        return self.stored if self.index is None else self.take(np.arange(len(self.index)))

    @functools.cached_property
    def is_skewed(self) -> bool:
        """Whether few rows carry most of the weight, so that a random few are no fair sample."""
        if self.weights is None:
            return False
        return bool(
            np.square(self.weights / self.weights.sum()).sum() * len(self.weights)
            > MAX_EVEN_WEIGHT_RATIO
        )

    def part(self, ids: np.ndarray, weights: np.ndarray | None = None) -> "Block":
        """The rows with these numbers, without a copy, and with no weights but the given ones."""
        index = ids.astype(np.int32, copy=False) if self.index is None else self.index[ids]
        return Block(self.metric, self.stored, weights, self.pool, index=index)

    def chosen(self, ids: np.ndarray) -> "Block":
        """`part`, with the rows' own weights."""
        return self.part(ids, None if self.weights is None else self.weights[ids])

    def head(self, count: int) -> "Block":
        """The first rows, without a copy."""
        return self.span(slice(count))

    def span(self, rows: slice) -> "Block":
        """A run of the rows, without a copy."""
        weights = None if self.weights is None else self.weights[rows]
        if self.index is None:
            return Block(self.metric, self.stored[rows], weights, self.pool)
        return Block(self.metric, self.stored, weights, self.pool, index=self.index[rows])

    def nearest(
        self, centers: Centers, k: int = 1, measure: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """See `Searcher.nearest`. There are fewer than k columns if there are fewer centers."""
        k = min(k, len(centers.values))
        return Searcher(self.metric, centers).nearest(self.view, self.pool, k, measure)

    def nearest_listed(
        self,
        centers: Centers,
        cells: Cells,
        lists: np.ndarray,
        k: int = 1,
        measure: bool = False,
        handicaps: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """See `Searcher.nearest_listed`."""
        searcher = Searcher(self.metric, centers)
        return searcher.nearest_listed(self.view, self.pool, cells, lists, k, measure, handicaps)

    def in_input_order(self, values: np.ndarray) -> np.ndarray:
        """A value for each row, in the order of `stored`, all of which `index` must pick."""
        ordered = np.empty_like(values)
        ordered[self.index] = values
        return ordered

    def labels(self, centers: Centers) -> np.ndarray:
        """Each row's nearest center."""
        return self.nearest(centers)[0].ravel()

    def assign(self, centers: Centers) -> Assignment:
        labels, distances = self.nearest(centers, measure=True)
        return Assignment(labels.ravel(), distances.ravel())

    def weighted(self, values: np.ndarray) -> np.ndarray:
        return values if self.weights is None else values * self.weights

    def error(self, centers: Centers) -> float:
        """The weighted total of the rows' distances to their nearest centers."""
        return float(self.weighted(self.assign(centers).distances).sum())

    def totals_of(self, assignment: Assignment, size: int) -> CellTotals:
        labels, distances = assignment.labels, assignment.distances
        return CellTotals(*sums.weighted_totals(self.view, labels, distances, size))

    def stats_of(self, assignment: Assignment, size: int) -> CellStats:
        errors = self.totals_of(assignment, size).errors
        cells = Cells(assignment.labels, size, self.pool)
        return CellStats(self.metric, *sums.totals(self.view, cells, self.pool), errors)

    def stats(self, centers: Centers, measure: bool) -> CellStats:
        size = len(centers.values)
        if measure:
            return self.stats_of(self.assign(centers), size)
        weights, totals = Searcher(self.metric, centers).cell_sums(self.view, self.pool)
        return CellStats(self.metric, weights, totals, np.zeros(size))

    def centroids(self, labels: np.ndarray, size: int) -> np.ndarray:
        """The centroids of the cells that these labels make."""
        means = sums.means(self.view, Cells(labels, size, self.pool), self.pool)[1]
        return self.metric.centroids(means)

    def farthest_rows(self, centers: Centers, count: int) -> Farthest:
        distances = self.assign(centers).distances
        present = distances if self.weights is None else distances * (self.weights > 0)
        return Farthest.among(count, self.take, present, self.weights)
