"""Moving codevectors from where they do least to where they would do most.

A move merges a cell with a neighbour and uses the freed codevector to cut another cell in two. It
is made if the cut gains more than the merge costs, as in Patanè & Russo's Enhanced LBG (2001).
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from softvq._core.design.relocation import cheapest_merges, make_moves, match_moves, stable_order
from softvq._core.design.trial_cuts import try_cuts
from softvq._core.rows.cells import Cells
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.block import Block

MERGE_PARTNERS = 8  # So many neighbours of a cell are tried as its partner in a merge.
# These shares of the cells are tried for a cut: those with the most error, and the loosest of the
# others. A loose cell may be two small clusters.
COSTLY_SHARE, LOOSE_SHARE = 0.22, 0.1
# A cell with several times the mean error may hold many clusters, as the bin of leftover rows does
# in sparse data. It is also *carved*: it gets a further trial for each time beyond the first. Cuts
# that each take less than this share of it can all be made at once.
MAX_CARVED_SHARE = 0.3
CARVINGS_PER_CELL = 0.05  # There are no more on average, since each holds two means in memory.
MIN_SAMPLED_SHARE = 1 / 8  # A trial sees this much of its cell, so that few rows stay unseen.
# Once the cells around have settled, a merge costs less and a cut gains more, by about this share
# over the number of dimensions.
SETTLING_GAIN = 1.8
GOLDEN_STEP = 0.381966  # The sample shifts by this each turn, so no two turns fall close together.


class Moves(NamedTuple):
    """For each move: the cell that was freed, the one that took its rows, and the one cut.

    They are in the order of the cut cells.
    """

    freed: np.ndarray
    merge_targets: np.ndarray
    cut: np.ndarray
    profit: float = 0  # the gains less the costs

    def cells(self) -> np.ndarray:
        return np.concatenate([self.freed, self.merge_targets, self.cut])


def relocate(
    means: np.ndarray,
    weights: np.ndarray,
    cut: np.ndarray,
    gains: np.ndarray,
    halves: np.ndarray,
    slivers: np.ndarray,
    costs: np.ndarray,
    partners: np.ndarray,
    pool: ThreadPool,
    families: np.ndarray | None = None,
) -> Moves:
    """Merge cells with their partners and use the freed codevectors to cut others, in place."""
    places, freed = match_moves(cut, gains, slivers.view(np.uint8), costs, partners, families)
    merge_targets = partners[freed].astype(np.intp)
    make_moves(means, weights, freed, merge_targets, cut, places, halves, pool)
    return Moves(
        freed, merge_targets, cut[places].astype(np.intp), gains[places].sum() - costs[freed].sum()
    )


@dataclass(frozen=True)
class Relocation:
    """When and how the default method relocates, with gains estimated from samples of the cells."""

    every: int = 1  # passes, until a round is repeated. One between lets the moved centroids settle
    until: float = 0.7  # phase. Later moves leave too few passes to settle
    hamming_from: float = math.inf  # phase, from which gains are in Hamming distance
    sample: int = 64  # rows of a cell. More find smaller clusters, at a cost in proportion
    axis_rounds: int = 3  # of the power iteration
    neighbours: int = MERGE_PARTNERS
    # Before this phase, cuts count on SETTLING_GAIN too. The moves that follow undo any wrong ones.
    hopeful_until: float = 0.5
    max_carvings: int = 8  # Of one cell, in one turn.

    def apply(
        self,
        block: Block,
        cells: Cells,
        weights: np.ndarray,
        means: np.ndarray,
        errors: np.ndarray,
        gaps: np.ndarray,
        near: np.ndarray,
        phase: float,
        turn: int,
        families: np.ndarray | None = None,
    ) -> Moves:
        """Relocate `means` in place. `near` lists each cell's partners for a merge."""
        binary, carved = phase >= self.hamming_from, _worth_carving(errors, self.max_carvings)
        tried = np.concatenate([_worth_cutting(weights, errors), carved])
        counts = cells.starts[tried + 1] - cells.starts[tried]
        sample = self.sample * (2 if binary else 1)  # majorities need more rows than means do
        sizes = np.minimum(counts, np.maximum((counts * MIN_SAMPLED_SHARE).astype(int), sample))
        sizes = counts if block.is_skewed else sizes
        gains, halves, shares = try_cuts(
            block.view,
            cells,
            tried,
            sizes,
            turn * GOLDEN_STEP % 1,
            self.axis_rounds,
            binary,
            block.pool,
            means.dtype == np.float32,
            len(carved),
        )
        costs, partners = cheapest_merges(means, weights, near, binary, block.pool)
        if not binary:
            # Any cut gains one row's error by chance. Scaling up from a sample must not scale that.
            gains -= errors[tried] * (counts - sizes) / np.maximum(counts * sizes, 1)
        settling = 1 + SETTLING_GAIN / block.metric.dim
        costs = np.maximum(costs / settling, costs - errors)
        gains *= settling if phase < self.hopeful_until else 1
        if far := _far_cuts(block, cells, weights, means, gaps, costs.min()):
            gains[np.rint(shares * sizes) == 1] = 0  # These trials would find such a row again.
            pairs = zip((tried, gains, halves, shares), far, strict=True)
            tried, gains, halves, shares = map(np.concatenate, pairs)
        return relocate(
            means,
            weights,
            tried,
            gains,
            halves,
            shares < MAX_CARVED_SHARE,
            costs,
            partners,
            block.pool,
            families,
        )


def _far_cuts(
    block: Block,
    cells: Cells,
    weights: np.ndarray,
    means: np.ndarray,
    gaps: np.ndarray,
    least: float,
) -> tuple[np.ndarray, ...] | None:
    """Cuts that give one row a codevector of its own and gain over `least`, as `try_cuts` has them.

    A trial's sample would miss such rows.
    """
    errors = block.weighted(gaps)
    ids = (errors > least).nonzero()[0]
    if len(ids) == 0:
        return None
    ids = ids[stable_order(-errors[ids])[: int(COSTLY_SHARE * len(means)) + 2]]
    labels = np.empty(len(gaps), np.int32)
    labels[cells.order] = np.arange(cells.size, dtype=np.int32).repeat(np.diff(cells.starts))
    cut, points = labels[ids], block.encoding.points(block.take(ids))
    shares = (1 if block.weights is None else block.weights[ids]) / weights[cut]
    steps = shares / np.maximum(1 - shares, MAX_CARVED_SHARE)
    rests = means[cut] - steps[:, None] * (points - means[cut])
    return cut, errors[ids] * (1 + steps), np.stack([rests, points], axis=1), shares


def _worth_carving(errors: np.ndarray, max_carvings: int) -> np.ndarray:
    trials = (errors * (len(errors) / max(errors.sum(), 1e-290)) - 1).astype(int)
    trials = trials.clip(0, max_carvings)
    if trials.sum() > (most := max_carvings + CARVINGS_PER_CELL * len(errors)):
        order = stable_order(-errors)
        trials[order[trials[order].cumsum() > most]] = 0
    return np.arange(len(errors), dtype=np.int32).repeat(trials)


def _worth_cutting(weights: np.ndarray, errors: np.ndarray) -> np.ndarray:
    by_error = stable_order(-errors).astype(np.int32)
    n_large = int(COSTLY_SHARE * len(errors)) + 2
    others = by_error[n_large:]
    looseness = errors[others] / np.maximum(weights[others], 1e-300)
    loose = others[stable_order(-looseness)[: int(LOOSE_SHARE * len(errors)) + 2]]
    return np.concatenate([by_error[:n_large], loose])
