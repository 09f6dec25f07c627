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
from softvq._methods.relocate import NO_MOVES, Moves, Relocation
from softvq._metrics.base import Metric

# A cell of this many rows gets half of its handicap, since the rows of small cells would all swap.
HALF_HANDICAP_ROWS = 12
ROUND_PASSES = 3
WATCHED_ROWS = 512  # The share of the rows that a pass moves is judged by about so many.


@dataclass(frozen=True)
class Rounds:
    """A *round* is a search of the whole codebook and ROUND_PASSES passes. One that starts between
    these phases is repeated if it lowered the error by a share of it, counting relocation's profit.

    A lower gain is enough if the rows are known to have small clusters: once that has happened, or
    if the round's last moves each gained `cluster_gain` of a cell's mean error.
    """

    first_gain: float
    next_gain: float
    most: int
    # A gain counts as this share of the one before and the rest of its own, unless it is next to 0.
    memory: float = 0
    phases: tuple[float, float] = (0.45, 0.75)
    cluster_gain: float = 0.15  # Moves within a continuum gain under 0.1.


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
    # The handicap is eased while a pass moves over this share of the rows. In many dimensions of
    # noise it would move them all, and a few large cells would then swallow the rest.
    max_moved: float = 0.4
    # Passes at phase 1, without momentum or handicap.
    plain_passes: int = 2
    # The rivals on a cell's list. Longer lists lose fewer rows, and cost in proportion.
    listed: int = 48
    # Passes for which the rivals are kept, unless codevectors are relocated.
    rivals_last: int = 1
    relocation: Relocation | None = None
    rounds: Rounds | None = None
    # A run skips to its end once a pass and a relocation change the error by under this share.
    settled: float = 2e-5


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
        self._handicap_share = 1.0
        self.repeats, self._repeated_error, self._round_gain = 0, math.inf, 0.0
        self.done, self.is_repeating = 0, False  # The last run may not have counted.
        self.weights = self.errors = self._gaps = np.zeros(0)  # of the cells, as of the last pass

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

        It ends early if its first passes pay so well that they are not counted. The last pass ends
        with the means of the cells that are returned, so the next run must assign the rows anew.
        """
        cells, tuning = Cells(labels, len(self._targets.means), self._pool), self.tuning
        first, phase, first_error, profit = self.done, self.phase, self._mean_error(), 0.0
        last = NO_MOVES
        while True:
            before = self._mean_error()
            self._update(block, cells)
            moves, error = self._relocate(block, cells), self._mean_error()
            self._monitor.iterated(self.centroids, self.passes - self.done - 1)
            self.done += 1
            if moves is not None:
                last, profit = moves, moves.profit / self.weights.sum()
                if abs(before - error) + profit <= tuning.settled * error:
                    self.done = max(self.done, min(until, self.passes - tuning.plain_passes))
            gain = (
                min(first_error, self._repeated_error) - error
                if self.repeats
                else max(0, first_error - error) + profit
            )
            self.is_repeating = self.done == first + ROUND_PASSES and self._pays(gain, phase, last)
            if self.is_repeating:
                self.repeats += 1
                self.done, self._repeated_error = first, error
                return cells
            if self.done >= until:
                return cells
            cells = self._reassign(block, cells, moves)

    def _mean_error(self) -> float:
        return float(self.errors.sum() / self.weights.sum()) if len(self.errors) else math.inf

    def _pays(self, gain: float, phase: float, moves: Moves) -> bool:
        """Whether clusters are still being found, so that the passes should not cool yet."""
        rounds, planned = self.tuning.rounds, self.passes - self.done + ROUND_PASSES
        if rounds is None or not rounds.phases[0] <= phase < rounds.phases[1]:
            return False
        found_clusters = moves.profit > rounds.cluster_gain * len(moves.freed) * self.errors.mean()
        least = rounds.next_gain if self.repeats or found_clusters else rounds.first_gain
        has_room = self.repeats < rounds.most and self._monitor.allowed(planned) == planned
        if self.repeats and abs(gain) > self.tuning.settled * self._mean_error():
            gain += rounds.memory * (self._round_gain - gain)
        self._round_gain = gain
        return has_room and gain > least * self._mean_error()

    def _update(self, block: Block, cells: Cells) -> None:
        tuning, phase = self.tuning, self.phase
        if isinstance(self._targets, BitTargets) and tuning.hardness is not None:
            first, last = tuning.hardness
            self._targets.thresholds = thresholds(first + (last - first) * phase)
        momentum = tuning.momentum if self.done and phase < 1 else 0
        measure = phase < 1 or self.done == 0
        self.weights, errors, self._gaps = self._targets.update(
            block.view, cells, momentum, measure, self._pool
        )
        self.errors = errors if measure else self.errors

    def _relocate(self, block: Block, cells: Cells) -> Moves | None:
        """The moves, if any were due."""
        relocation = self.tuning.relocation
        if not relocation or self._rivals is None or self.phase >= relocation.until:
            return None
        if (self.done + 1) % relocation.every and not self.repeats:
            return None
        moves = relocation.apply(
            block,
            cells,
            self.weights,
            self._targets.means,
            self.errors,
            self._gaps,
            self._rivals[:, : relocation.neighbours],
            self.phase,
            self._monitor.n_iter,
            self._families,
        )
        self._targets.restart(moves.cells(), self._pool)
        return moves

    def _reassign(self, block: Block, cells: Cells, moves: Moves | None) -> Cells:
        lists, centers = self._lists(moves), self._centers(rounded=self.phase == 1)
        handicaps = self.handicaps(cells) if self.phase < 1 and self.tuning.handicap[0] else None
        if moves and handicaps is not None:
            handicaps[moves.freed] = 0  # Their lists start with the cells that they merge with.
        labels = block.nearest_listed(centers, cells, lists, handicaps=handicaps)[0].ravel()
        if handicaps is not None:
            easing = 1 + self.tuning.max_moved - _moved_share(cells, labels)
            self._handicap_share = min(1, self._handicap_share * easing)
        return Cells(labels, cells.size, self._pool, cells.order)

    def _centers(self, rounded: bool) -> Centers:
        if isinstance(self._targets, RealTargets):
            return Centroids(self.metric.centroids(self._targets.values), exact=False)
        assert isinstance(self._targets, BitTargets)
        if rounded:
            return Codevectors(self._targets.codevectors, by_squared_error=True)
        return Shares(self._targets.shares)

    def _lists(self, moves: Moves | None) -> np.ndarray:
        """The centroids that each cell's rows meet in this pass, its own first."""
        turn = self._monitor.n_iter
        if self._rivals is None or turn >= self._rivals_until:
            self._rivals = own_first(self._find_rivals(self.codebook()))
            self._rivals_until = turn + self.tuning.rivals_last
        if moves and len(moves.freed):
            mend_lists(self._rivals, moves.freed, moves.merge_targets, moves.cut)
            self._rivals_until = 0
        return self._rivals

    def handicaps(self, cells: Cells) -> np.ndarray:
        """Without a row, its squared distance to a mean of n rows would be larger by 2 / n."""
        first, last = self.tuning.handicap
        distances = self.errors / np.maximum(self.weights, 1e-300)
        strength, counts = first + (last - first) * self.phase, cells.starts[1:] - cells.starts[:-1]
        return distances * (2 * self._handicap_share * strength) / (counts + HALF_HANDICAP_ROWS)


def _moved_share(cells: Cells, labels: np.ndarray) -> float:
    """Of the rows in the order of `cells.order`, those whose new labels name another cell."""
    places = np.arange(0, len(labels), len(labels) // WATCHED_ROWS + 1)
    own = cells.starts.searchsorted(places, "right") - 1
    return np.count_nonzero(labels[places] != own) / len(places)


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
