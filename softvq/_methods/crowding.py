"""Moving codevectors to where there are far more rows than a cap allows.

Iterations under the cap would draw codevectors in only from next door, and meanwhile send the rows
that find no room far away. This is `relocate`, with a charge for each row that has no room in its
cell, and then also for each that has none on its island; see `islands`.
"""

import functools

import numpy as np

from softvq._core.design.relocation import cheapest_merges
from softvq._core.design.trial_cuts import try_cuts
from softvq._core.rows import sums
from softvq._core.rows.cells import Cells
from softvq._data.block import Block
from softvq._encodings.centers import Codevectors
from softvq._methods import neighbours
from softvq._methods.islands import Islands
from softvq._methods.relocate import GOLDEN_STEP, MERGE_PARTNERS, relocate

MAX_ROUNDS, MIN_MOVED_SHARE = 4, 0.05  # No round follows one that moves fewer of the codevectors.
MIN_CROWDING = 1.5  # A cell is cut only if it has this many times the cap.
# A row above the cap is charged this share of the mean error if the cells have no room to spare,
# and half as much if they have this share more.
OVERFLOW_CHARGE, HALVING_ROOM = 0.3, 0.015
TRIAL_ROWS, AXIS_ROUNDS = 128, 2  # of a trial cut
# Codevectors within so many times the mean error are on one island. The short reach tells clusters
# apart that are close, and the long one then keeps a thin cluster whole.
ISLAND_REACHES, MAX_ISLAND_ROUNDS = (6, 30), 6
LIGHT_SHARE = 0.25  # The rows that leave an island are light; they weigh this quantile of all.


def relieve(
    block: Block, codevectors: np.ndarray, labels: np.ndarray, error: float, cap: int
) -> np.ndarray:
    """The codevectors, which give these labels and this total error, after the moves that pay."""
    size, n = len(codevectors), block.view.size
    weights = block.weighted(np.ones(n))
    mean_error, light = error / weights.sum(), float(np.quantile(weights, LIGHT_SHARE))
    if not weights.all():  # A cut needs weight on both sides.
        floored = np.maximum(weights, weights[weights > 0].min())
        block = Block(block.metric, block.stored, floored, block.pool, index=block.index)
    charge = error / n * OVERFLOW_CHARGE / (1 + (size * cap / n - 1) / HALVING_ROOM)
    relief = _Relief(block, codevectors, Cells(labels, size, block.pool), cap, charge)
    for turn in range(MAX_ROUNDS):
        if relief.move(turn) < MIN_MOVED_SHARE * size:
            break
    for reach in ISLAND_REACHES if light else ():
        for turn in range(MAX_ISLAND_ROUNDS):
            points = block.encoding.points(relief.codevectors)
            islands = Islands(points, reach * mean_error, cap, light, block.pool)
            if islands.count == 1:
                return relief.codevectors
            if not relief.move(turn, islands):
                break
    return relief.codevectors


class _Relief:
    """The codevectors between rounds. `charge` is for a row above the cap of its own cell."""

    def __init__(
        self, block: Block, codevectors: np.ndarray, cells: Cells, cap: int, charge: float
    ) -> None:
        self.codevectors, self.cells = codevectors, cells
        self._block, self._cap, self._charge = block, cap, charge

    @functools.cached_property
    def cells(self) -> Cells:
        labels = self._block.labels(Codevectors(self.codevectors))
        return Cells(labels, len(self.codevectors), self._block.pool)

    def move(self, turn: int, islands: Islands | None = None) -> int:
        """A round of moves into crowded cells, or into full islands. Returns how many there were.

        If there are any, it is an iteration of GLA too.
        """
        block, cells, pool = self._block, self.cells, self._block.pool
        counts = np.diff(cells.starts)
        excess = islands.overflows(counts) if islands else counts - MIN_CROWDING * self._cap
        cut = np.flatnonzero((excess > 0) & (counts > 1)).astype(np.int32)
        if len(cut) == 0:
            return 0
        weights, means = sums.means(block.view, cells, pool)
        means[weights == 0] = block.encoding.points(self.codevectors[weights == 0])

        trial_rows, phase = np.minimum(counts[cut], TRIAL_ROWS), turn * GOLDEN_STEP % 1
        gains, halves, shares = try_cuts(
            block.view, cells, cut, trial_rows, phase, AXIS_ROUNDS, False, pool
        )
        gains += self._joining_charges(counts[cut] * np.array([shares, 1 - shares]))

        near = neighbours.of_centroids(block.metric, means, MERGE_PARTNERS, pool)
        costs, partners = cheapest_merges(means, weights, near, False, pool)
        costs += self._joining_charges(np.array([counts, counts[partners]]))
        if islands:
            gains, costs = islands.cut_gains(counts, cut, gains), islands.merge_costs(counts, costs)

        slivers = np.zeros(len(cut), bool)
        moves = relocate(means, weights, cut, gains, halves, slivers, costs, partners, pool)
        if len(moves.freed):
            self.codevectors = block.encoding.codevectors(block.metric.centroids(means), pool)
            del self.cells
        return len(moves.freed)

    def _joining_charges(self, pairs: np.ndarray) -> np.ndarray:
        """For the rows above the cap that each column of two counts has more as one cell."""
        together, apart = pairs.sum(axis=0) - self._cap, np.maximum(pairs - self._cap, 0)
        return self._charge * (np.maximum(together, 0) - apart.sum(axis=0))
