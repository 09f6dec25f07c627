"""Moving codevectors from where they do least to where they would do most.

A move merges a cell with a neighbour and uses the freed codevector to cut another cell in two. It
is made if the cut gains more than the merge costs, as in Patanè & Russo's Enhanced LBG (2001).
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from softvq._core.design.relocation import (
    cheapest_merges,
    choose_trials,
    discount_repeats,
    make_moves,
    match_moves,
    stable_order,
)
from softvq._core.design.trial_cuts import try_cuts
from softvq._core.rows.cells import Cells
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.block import Block

MERGE_PARTNERS = 8  # So many neighbours of a cell are tried as its partner in a merge.
# Cuts that each take less than this share of a cell can all be made at once.
MAX_CARVED_SHARE = 0.3
MIN_SAMPLED_SHARE = 1 / 8  # A trial sees this much of its cell, so that few rows stay unseen.
MAX_FAR_CUT_SHARE = 0.22  # So many of the codevectors may move to single far rows in one turn.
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


NO_MOVES = Moves(*np.zeros((3, 0), np.intp))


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
    into_cut: bool = False,
) -> Moves:
    """Merge cells with their partners and use the freed codevectors to cut others, in place.

    `into_cut` allows a merge into the cell that is cut, whose profit is then only an estimate.
    """
    places, freed, merge_targets, cells, profit = match_moves(
        cut, gains, slivers.view(np.uint8), costs, partners, families, into_cut
    )
    make_moves(means, weights, freed, merge_targets, cut, places, halves, pool)
    return Moves(freed, merge_targets, cells, profit)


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
        binary = phase >= self.hamming_from
        costs, partners = cheapest_merges(means, weights, near, binary, block.pool)
        settling = 1 + SETTLING_GAIN / block.metric.dim
        costs = np.maximum(costs / settling, costs - errors)
        hope, least = settling if phase < self.hopeful_until else 1, costs.min()
        # No cut gains more than its cell's error, which in Hamming distance is at most twice this.
        least_error = least / (2 if binary else hope)
        tried, n_carving = choose_trials(weights, errors, self.max_carvings, least_error)
        if len(tried) == 0:
            return NO_MOVES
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
            n_carving,
        )
        if not binary:
            # Any cut gains one row's error by chance. Scaling up from a sample must not scale that.
            gains -= errors[tried] * (counts - sizes) / np.maximum(counts * sizes, 1)
        if n_carving:
            discount_repeats(tried, gains, halves, len(means))
        gains *= hope
        if far := _far_cuts(block, cells, weights, means, gaps, least):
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
            into_cut=True,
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
    ids = ids[stable_order(-errors[ids])[: int(MAX_FAR_CUT_SHARE * len(means)) + 2]]
    labels = np.empty(len(gaps), np.int32)
    labels[cells.order] = np.arange(cells.size, dtype=np.int32).repeat(np.diff(cells.starts))
    cut, points = labels[ids], block.encoding.points(block.take(ids))
    shares = (1 if block.weights is None else block.weights[ids]) / weights[cut]
    steps = shares / np.maximum(1 - shares, MAX_CARVED_SHARE)
    rests = means[cut] - steps[:, None] * (points - means[cut])
    return cut, errors[ids] * (1 + steps), np.stack([rests, points], axis=1), shares
