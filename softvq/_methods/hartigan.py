"""Hartigan's method (Hartigan & Wong 1979), which the default method uses on small problems.

Single rows move between cells, and the means follow at once. That needs fewer sweeps than GLA needs
iterations, and ends lower, most of all in small cells. A sweep takes O(N M D) time,
with next to no fixed cost. Dense rows are copied twice, as float32.
"""

import math
from dataclasses import dataclass

import numpy as np

from softvq._core.design.hartigan import Sweeper
from softvq._core.design.running_cells import DenseCells, RunningCells, SparseCells
from softvq._core.rows.cells import Cells
from softvq._core.rows.reals import RealRows
from softvq._core.rows.sparse import SparseRows
from softvq._data.source import TrainingSet
from softvq._encodings.bits import Bits, unpack
from softvq._methods.config import FitConfig, Rounding
from softvq._methods.relocate import Relocation
from softvq._methods.rounding import check_loss

MAX_SWEEPS = 100  # in one descent
MAX_GAIN_RATIO = 0.95  # Each sweep is expected to gain no more than this share of the last one's.
# A relocation is tried if it promises the first share of the error, and followed by another if it
# has gained the second.
MIN_PROFIT, MIN_ROUND_GAIN = 0.0005, 0.004
# If one cell has most rows, and leaves under so many a cell, those are far and no heat moves them.
FAR_CELL_ROWS = 2
SAME_ERROR = 1e-4  # Two starts that end within this share of each other have found the same cells.


@dataclass(frozen=True)
class Sweeps:
    """A *descent* sweeps until the gain that seems left is a share of the error, its tolerance."""

    # The best start goes on. If the first two agree, it gets the first relocation, and no heat.
    starts: int = 1
    seed_trials: int = 3
    rough_tolerance: float = 0.016  # of the descents from a start and after a relocation
    relocations: tuple[Relocation, ...] = ()  # Each goes on for as long as it pays.
    # In these sweeps a row may move at a loss, with a heat that falls to 0 from `heat` times the
    # rows' mean margin; see `Sweeper`.
    hot_sweeps: int = 0
    heat: float = 1
    # See `Sweeper`. It carries a descent over plateaus. With more, the means swing to and fro.
    momentum: float = 0.5
    tolerance: float = 0.0012  # of the last descent


def design(data: TrainingSet, sweeps: Sweeps, config: FitConfig) -> np.ndarray:
    """The centroids after the starts, the relocations, the hot sweeps and the last descent."""
    search = _LocalSearch(data, config, sweeps)
    agreed = search.start(config.start)
    if config.rounding is not Rounding.NONE:  # Or else the caller's own plan insists on sweeps.
        check_loss(Rounding.FLOAT32, search.sweeper.cells.rounding_error, search.sweeper.error)
    for relocation in sweeps.relocations[: 1 if agreed else None]:
        search.relocate(relocation)
    if not agreed:
        search.anneal()
    search.descend(sweeps.tolerance)
    return search.centroids()


def improve(data: TrainingSet, centroids: np.ndarray, config: FitConfig, sweeps: int) -> np.ndarray:
    """The centroids after at most so many sweeps, if those lower the error."""
    search = _LocalSearch(data, config, Sweeps(momentum=0))
    search.sweeper.assign(centroids)
    search.descend(0, sweeps)
    return data.best_of(search.centroids(), centroids)


def _running_cells(data: TrainingSet, size: int) -> RunningCells:
    rows, dim = data.view, data.metric.dim
    if isinstance(rows, SparseRows):
        return SparseCells(rows, size, data.pool)
    if not isinstance(rows, RealRows):
        rows = RealRows(unpack(data.rows, dim), dim, data.weights)
    return DenseCells(rows, size, data.pool)


class _LocalSearch:
    """The steps of `design`. A relocation or an annealing that raises the error is undone."""

    def __init__(self, data: TrainingSet, config: FitConfig, sweeps: Sweeps) -> None:
        self.sweeper = Sweeper(_running_cells(data, config.size), config.seed())
        self._data, self._monitor, self._sweeps = data, config.monitor, sweeps
        self._gain_left = math.inf

    def centroids(self) -> np.ndarray:
        """From the true rows, since the running means are only as exact as float32."""
        return self._data.centroids(self.sweeper.labels, self.sweeper.cells.size)

    def descend(self, tolerance: float | None = None, most: int = MAX_SWEEPS) -> None:
        tolerance = self._sweeps.rough_tolerance if tolerance is None else tolerance
        for _ in range(self._monitor.allowed(most)):
            if self._gain_left <= tolerance * self.sweeper.error < math.inf:
                break
            self._sweep(remaining=1)

    def start(self, means: np.ndarray | None) -> bool:
        """Descend from these means, or else from the best start. Starts end once two agree.

        Returns whether the first two did, which suggests that the cells are easy to find.
        """
        if means is not None:
            self.sweeper.assign(means.astype(float, order="C"))
            self.descend()
            return False
        least, best = math.inf, self.sweeper.labels
        for left in reversed(range(self._sweeps.starts)):
            self.sweeper.seed(self._sweeps.seed_trials)
            self.descend()
            error = self.sweeper.error
            if abs(error - least) <= SAME_ERROR * error:
                return left == self._sweeps.starts - 2
            if not left or not self._monitor.allowed(1):
                break
            if error < least:
                least, best = error, self.sweeper.labels
        if least < self.sweeper.error:
            self._go_back(best)
        return False

    def relocate(self, relocation: Relocation) -> None:
        """Relocate and descend, for as long as that pays."""
        sweeper, data = self.sweeper, self._data
        while sweeper.cells.size > 1 and self._monitor.allowed(1):
            labels, error, means = sweeper.labels, self._error(), sweeper.cells.means()
            cells, (weights, errors, gaps) = Cells(labels, len(means), data.pool), sweeper.totals()
            near, turn = sweeper.neighbours(relocation.neighbours), self._monitor.n_iter
            moves = relocation.apply(data, cells, weights, means, errors, gaps, near, 0, turn)
            if moves.profit <= MIN_PROFIT * error:
                return
            sweeper.assign(means)
            self.descend()
            if self._error() > (1 - MIN_ROUND_GAIN) * error:
                if self._error() > error:
                    self._go_back(labels)
                return

    def anneal(self) -> None:
        """The hot sweeps, which leave at least half of the iterations for the descents."""
        if not (count := self._monitor.allowed(2 * self._sweeps.hot_sweeps) // 2):
            return
        labels, error = self.sweeper.labels, self._error()
        sizes = np.bincount(labels)
        if len(labels) - sizes.max() < min(FAR_CELL_ROWS * len(sizes), sizes.max()):
            return
        heat = self._sweeps.heat * self.sweeper.margin()
        for left in range(count, 0, -1):
            before = self.sweeper.error
            self._sweep(left, heat * left / count)
            if self.sweeper.error == before and left < count:  # Not even the heat moves a row.
                break
        self.descend()
        if self._error() > error:
            self._go_back(labels)

    def _sweep(self, remaining: int, heat: float = 0) -> None:
        before = self.sweeper.gain
        self.sweeper.sweep(heat, 0 if heat else self._sweeps.momentum)
        # Gains fall about geometrically, and slowly where the rows spread in few directions.
        gain = self.sweeper.gain
        ratio = min(gain / before, MAX_GAIN_RATIO) if 0 < before < math.inf else 0
        self._gain_left = gain / (1 - ratio)
        self._monitor.iterated(self.sweeper.cells.means, remaining)

    def _error(self) -> float:
        """About the codevectors that the means would become."""
        if not isinstance(self._data.encoding, Bits):
            return self.sweeper.error
        means, weights = self.sweeper.cells.means(), self.sweeper.totals()[0]
        return float((np.minimum(means, 1 - means).sum(axis=1) * weights).sum())

    def _go_back(self, labels: np.ndarray) -> None:
        self.sweeper.labels = labels
        self.descend(0, most=1)
