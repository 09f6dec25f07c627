"""The passes of the default method: GLA with five changes.

1. Centroids of bits harden by degrees, instead of being rounded at the end.
2. They move with momentum.
3. Codevectors of little use move to the cells that gain most from a cut; see `relocate`.
4. A row's own cell is handicapped by the pull that the row has on its centroid, which otherwise
   pins the rows of small cells where they are.
5. A pass compares a row only with a list of its cell's rivals: O(N D) time, not O(N M D).

`Annealing` is the loop. `flat` runs it on a flat codebook, and `tree` on each level of a tree.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from softvq._core.design.annealed_lloyd import (
    SHARE_LEVELS,
    BitTargets,
    RealTargets,
    Targets,
    mend_lists,
)
from softvq._core.rows.cells import Cells
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.block import Block
from softvq._encodings.centers import Centers, Centroids, Codevectors, Shares
from softvq._methods.config import Monitor
from softvq._methods.relocate import Moves, Relocation
from softvq._metrics.base import Metric

# A cell of this many rows gets half of its handicap, since the rows of small cells would all swap.
HALF_HANDICAP_ROWS = 12


@dataclass(frozen=True)
class Tuning:
    """How the passes go. Their *phase* rises from 0 at the first to 1 near the last."""

    # The hardness of centroids of bits at phase 0 and 1. Harder ones settle sooner, and softer ones
    # find better cells; below 0, rare bits count for more than their share. None is for reals.
    hardness: tuple[float, float] | None = None
    # The share of a centroid's last step that it goes on by. More is quicker, but overshoots.
    momentum: float = 0.85
    # At phase 0 and 1, in units of the row's true pull. More stirs the cells, and must cool again.
    handicap: tuple[float, float] = (0, 0)
    # Passes at phase 1, without momentum or handicap.
    plain_passes: int = 2
    # The rivals on a cell's list. Longer lists lose fewer rows, and cost in proportion.
    listed: int = 48
    # Passes for which the rivals are kept, unless codevectors are relocated.
    rivals_last: int = 1
    relocation: Relocation | None = None


class Annealing:
    """The centroids on their way through `passes` passes, which may be run in several stages.

    `rivals` gives, for a block of the codevectors, each one's rivals, nearest first. If
    `families` numbers a family for each, a codevector is relocated only within its own.
    """

    def __init__(
        self,
        metric: Metric,
        centroids: np.ndarray,
        rivals: Callable[[Block], np.ndarray],
        passes: int,
        tuning: Tuning,
        monitor: Monitor,
        pool: ThreadPool,
        families: np.ndarray | None = None,
    ) -> None:
        self.metric, self.passes, self.tuning = metric, passes, tuning
        self._find_rivals, self._monitor, self._pool = rivals, monitor, pool
        self._targets: Targets = (RealTargets if tuning.hardness is None else BitTargets)(centroids)
        self._families = families
        self._rivals: np.ndarray | None = None
        self._rivals_until = 0
        self._extra_passes, self._error_at_repeat = 0, math.inf
        self.done = 0
        self.weights = self.errors = np.zeros(0)  # of the cells, as of the last pass

    @property
    def phase(self) -> float:
        return min(1, self.done / max(1, self.passes - self.tuning.plain_passes))

    def centroids(self) -> np.ndarray:
        return self.metric.centroids(self._targets.means)

    def codebook(self) -> Block:
        """The codevectors for which rows search next, as a block of rows."""
        return Block.of_centers(self.metric, self._centers(rounded=True), self._pool)

    def run(self, block: Block, labels: np.ndarray, until: int) -> Cells:
        """Start from the cells that `labels` make, and go on until so many passes are done.

        The last pass ends with the means of the cells that are returned, so the next stage must
        assign the rows anew.
        """
        cells = Cells(labels, len(self._targets.means), self._pool)
        while True:
            self._update(block, cells)
            moves, repeat = self._relocate(block, cells)
            now = self.centroids() if self._monitor.measure else self._targets.means
            self._monitor.iterated(now, self.passes - self.done - 1)
            if self.done + 1 >= until and not repeat:
                self.done += 1
                return cells
            cells = self._reassign(block, cells, moves)
            self.done += not repeat

    def _update(self, block: Block, cells: Cells) -> None:
        tuning, phase = self.tuning, self.phase
        if isinstance(self._targets, BitTargets) and tuning.hardness is not None:
            first, last = tuning.hardness
            self._targets.thresholds = thresholds(first + (last - first) * phase)
        momentum = tuning.momentum if self.done and phase < 1 else 0
        measure = phase < 1 or self.done == 0
        self.weights, errors = self._targets.update(
            block.view, cells, momentum, measure, self._pool
        )
        self.errors = errors if measure else self.errors

    def _relocate(self, block: Block, cells: Cells) -> tuple[Moves, bool]:
        """The moves, and whether they paid so well that this pass should not count."""
        relocation = self.tuning.relocation
        if not relocation or self._rivals is None or not relocation.is_due(self.done, self.phase):
            return Moves.none(), False
        means, turn = self._targets.means, self._monitor.n_iter
        moves = relocation.apply(
            block,
            cells,
            self.weights,
            means,
            self.errors,
            self._rivals,
            self.phase,
            turn,
            self._families,
        )
        self._targets.restart(moves.cells(), self._pool)
        total, self.errors[moves.freed] = self.errors.sum(), 0
        planned = self.passes - self.done
        repeat = (
            relocation.pays(moves, total, self.phase, block.view.size / cells.size)
            and total < (1 - relocation.paying) * self._error_at_repeat  # the last one did pay
            and self._extra_passes < relocation.max_extra_passes
            and self._monitor.allowed(planned + 1) > planned
        )
        if repeat:
            self._extra_passes, self._error_at_repeat = self._extra_passes + 1, total
        return moves, repeat

    def _reassign(self, block: Block, cells: Cells, moves: Moves) -> Cells:
        lists, centers = self._lists(moves), self._centers(rounded=self.phase == 1)
        labels, _ = block.nearest_listed(centers, cells, lists, handicaps=self._handicaps(cells))
        return Cells(labels.ravel(), cells.size, self._pool, cells.order)

    def _centers(self, rounded: bool) -> Centers:
        if isinstance(self._targets, RealTargets):
            return Centroids(self.metric.centroids(self._targets.values), exact=False)
        assert isinstance(self._targets, BitTargets)
        if rounded:
            return Codevectors(self._targets.codevectors, by_squared_error=True)
        return Shares(self._targets.shares)

    def _lists(self, moves: Moves) -> np.ndarray:
        """The centroids that each cell's rows meet in this pass, its own first."""
        turn = self._monitor.n_iter
        if self._rivals is None or turn >= self._rivals_until:
            self._rivals = own_first(self._find_rivals(self.codebook()))
            self._rivals_until = turn + self.tuning.rivals_last
        if len(moves.freed):
            mend_lists(self._rivals, moves.freed, moves.merge_targets, moves.cut)
            self._rivals_until = 0
        return self._rivals

    def _handicaps(self, cells: Cells) -> np.ndarray | None:
        """Without a row, its squared distance to a mean of n rows would be larger by 2 / n."""
        first, last = self.tuning.handicap
        if self.phase == 1 or first == 0:
            return None
        distances = self.errors / np.maximum(self.weights, 1e-300)
        strength = first + (last - first) * self.phase
        return (
            distances * (2 * strength) / (cells.starts[1:] - cells.starts[:-1] + HALF_HANDICAP_ROWS)
        )


def own_first(near: np.ndarray) -> np.ndarray:
    """Make each list start with its own cell, even where another is equal to it; in place."""
    twins = np.flatnonzero(near[:, 0] != np.arange(len(near)))
    if len(twins):
        near[twins] = np.where(near[twins] == twins[:, None], near[twins, :1], near[twins])
        near[twins, 0] = twins
    return near


@functools.lru_cache(256)
def thresholds(hardness: float) -> np.ndarray:
    """The shares p, in 255ths, at which p^g / (p^g + (1 - p)^g) passes from one step to the next.

    With g = 1 / (1 - hardness), this curve runs from leaving p as it is to rounding it.
    """
    middles = (np.arange(SHARE_LEVELS) + 0.5) / SHARE_LEVELS
    ones, zeros = middles ** (1 - hardness), (1 - middles) ** (1 - hardness)
    exact = np.round(255 * ones / (ones + zeros), 6)  # pow's last bit differs between platforms
    return exact.astype(np.uint8)
