"""Moving codevectors into the cells that have far more rows than a cap allows.

Iterations under the cap would draw codevectors in only from next door, and meanwhile send the rows
that find no room far away. This is `relocate`, with a charge for each row above the cap.
"""

import numpy as np

from softvq._core.design.relocation import cheapest_merges
from softvq._core.design.trial_cuts import try_cuts
from softvq._core.rows import sums
from softvq._core.rows.cells import Cells
from softvq._data.block import Block
from softvq._encodings.centers import Centroids
from softvq._methods import neighbours
from softvq._methods.relocate import GOLDEN_STEP, MERGE_PARTNERS, relocate

MAX_ROUNDS, MIN_MOVED_SHARE = 4, 0.05  # No round follows one that moves fewer of the codevectors.
MIN_CROWDING = 1.5  # A cell is cut only if it has this many times the cap.
# A row above the cap is charged this share of the mean error if the cells have no room to spare,
# and half as much if they have this share more.
OVERFLOW_CHARGE, HALVING_ROOM = 0.3, 0.015
TRIAL_ROWS, AXIS_ROUNDS = 128, 2  # of a trial cut


def relieve(
    block: Block, codevectors: np.ndarray, labels: np.ndarray, error: float, cap: int
) -> np.ndarray:
    """The codevectors, which give these labels and this total error, after the moves that pay.

    Each round of moves is an iteration of GLA too.
    """
    size, pool, metric = len(codevectors), block.pool, block.metric
    if block.weights is not None and not block.weights.all():  # A cut needs weight on both sides.
        floored = np.maximum(block.weights, block.weights[block.weights > 0].min())
        block = Block(metric, block.stored, floored, pool, index=block.index)
    spare_room = size * cap / block.view.size - 1
    charge = error / block.view.size * OVERFLOW_CHARGE / (1 + spare_room / HALVING_ROOM)

    def overflow(counts: np.ndarray) -> np.ndarray:
        return np.maximum(counts - cap, 0)

    for turn in range(MAX_ROUNDS):
        centers = Centroids(block.encoding.points(codevectors), rounded=True)
        cells = Cells(block.labels(centers) if turn else labels, size, pool)
        counts = np.diff(cells.starts)
        crowded = np.flatnonzero(counts > MIN_CROWDING * cap).astype(np.int32)
        if len(crowded) == 0:
            break
        weights, means = sums.means(block.view, cells, pool)
        means[weights == 0] = centers.values[weights == 0]

        trial_rows, phase = np.minimum(counts[crowded], TRIAL_ROWS), turn * GOLDEN_STEP % 1
        gains, halves, shares = try_cuts(
            block.view, cells, crowded, trial_rows, phase, AXIS_ROUNDS, False, pool
        )
        parts = counts[crowded] * np.array([shares, 1 - shares])
        gains += charge * (overflow(counts[crowded]) - overflow(parts).sum(axis=0))

        near = neighbours.of_centroids(metric, means, MERGE_PARTNERS, pool)
        costs, partners = cheapest_merges(means, weights, near, False, pool)
        pairs = np.array([counts, counts[partners]])
        costs += charge * (overflow(pairs.sum(axis=0)) - overflow(pairs).sum(axis=0))

        slivers = np.zeros(len(crowded), bool)
        moves = relocate(means, weights, crowded, gains, halves, slivers, costs, partners, pool)
        if len(moves.freed) == 0:
            break
        codevectors = block.encoding.codevectors(metric.centroids(means), pool)
        if len(moves.freed) < MIN_MOVED_SHARE * size:
            break
    return codevectors
