"""Moving codevectors from where they do least to where they would do most.

A move merges a cell with a neighbour and uses the freed codevector to cut another cell in two. It
is made if the cut gains more than the merge costs, as in Patanè & Russo's Enhanced LBG (2001).
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from softvq._core.design.relocation import cheapest_merges, make_moves, match_moves, stable_order
from softvq._core.design.trial_cuts import try_cuts
from softvq._core.rows.cells import Cells
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.block import Block

NEIGHBOURS = 8  # cells tried as the partner of a merge
# Of the cells, those with the most error and the loosest others are tried for a cut. A loose one
# may be two small clusters.
LARGE_SHARE, LOOSE_SHARE = 0.22, 0.1
# A cell with several times the mean error may hold many clusters, as the bin of leftover rows does
# in sparse data. It gets a further trial for each time beyond the first, up to MAX_CARVINGS. All
# those can be made at once that cut off less than a SLIVER of it.
MAX_CARVINGS, SLIVER = 8, 0.3
CARVED_SHARE = 0.05  # such trials for each cell, at most; each holds two means in memory
CHANCE_PROFIT = 0.3  # rows' error in each cell, which moves seem to gain even in pure noise
MIN_SAMPLED = 1 / 8  # of a cell's rows, so that few stay unseen over the turns
GOLDEN_STEP = 0.381966  # by which the sample shifts each turn; no two turns fall close together
# With `even_cells`, gains and costs are multiplied by a cell's load over the mean load, within
# these bounds; and a merge of two cells counts as this much of their total.
LOAD_RANGE, MERGED_LOAD = (0.5, 4), 0.7
PROBED = 20  # neighbours that stand for the cells that a query probes


class Moves(NamedTuple):
    """For each move: the cell that was freed, the one that took its rows, and the one cut.

    They are in the order of the cut cells.
    """

    freed: np.ndarray
    merge_targets: np.ndarray
    cut: np.ndarray
    profit: float = 0  # the gains less the costs

    @classmethod
    def none(cls) -> Self:
        return cls(*[np.zeros(0, np.intp)] * 3)  # type: ignore[arg-type]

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

    every: int = 1  # passes. One between lets the moved centroids settle, and halves the cost
    until: float = 0.7  # phase. Later moves leave too few passes to settle
    hamming_from: float = 1  # phase, after which gains are in Hamming and not in squared error
    sample: int = 64  # rows of a cell. More find smaller clusters, at a cost in proportion
    axis_rounds: int = 3  # of the power iteration
    neighbours: int = NEIGHBOURS
    # Prefer moves that even out the cells' loads, so that an index scans fewer rows.
    even_cells: bool = False
    # A load is the cell's weight times this power of the number of cells that have it as a
    # neighbour. A higher one scans still fewer rows, and costs distortion.
    hub_power: float = 0.25
    # From `paying_from` on, a pass is repeated while its moves gain this share of the error.
    paying: float = 0.003
    paying_from: float = 0.5
    most_extra_passes: int = 24

    def is_due(self, done: int, phase: float) -> bool:
        return phase < self.until and done % self.every == self.every - 1

    def pays(self, moves: Moves, error: float, phase: float, rows_each: float) -> bool:
        least = max(self.paying, CHANCE_PROFIT / rows_each)
        return phase >= self.paying_from and moves.profit > least * error

    def apply(
        self,
        block: Block,
        cells: Cells,
        weights: np.ndarray,
        means: np.ndarray,
        errors: np.ndarray,
        near: np.ndarray,
        phase: float,
        turn: int,
        families: np.ndarray | None,
    ) -> Moves:
        """Relocate `means` in place. `near` lists each cell's neighbours, nearest first."""
        binary, carved = phase > self.hamming_from, _worth_carving(errors)
        tried = np.concatenate([_worth_cutting(weights, errors), carved])
        counts = cells.starts[tried + 1] - cells.starts[tried]
        sample = self.sample * (2 if binary else 1)  # majorities need more rows than means do
        sizes = np.minimum(counts, np.maximum((counts * MIN_SAMPLED).astype(int), sample))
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
        costs, partners = cheapest_merges(
            means, weights, near[:, : self.neighbours], binary, block.pool
        )
        if not binary:
            # Any cut gains one row's error by chance. Scaling up from a sample must not scale that.
            gains -= errors[tried] * (counts - sizes) / np.maximum(counts * sizes, 1)
        if self.even_cells:
            loads = loads_of(weights, near, self.hub_power)
            gains *= loads[tried]
            costs *= MERGED_LOAD * (loads + loads[partners])
        return relocate(
            means,
            weights,
            tried,
            gains,
            halves,
            shares < SLIVER,
            costs,
            partners,
            block.pool,
            families,
        )


def loads_of(weights: np.ndarray, near: np.ndarray, hub_power: float) -> np.ndarray:
    """What a cell costs an index: its rows are scanned for the queries of its neighbours too."""
    visitors = np.bincount(near[:, :PROBED].ravel(), minlength=len(weights))
    powers = (np.arange(visitors.max() + 1) ** hub_power).round(6)  # pow's last bit may differ
    loads = weights * powers[visitors]
    return (loads * (len(loads) / loads.sum())).clip(*LOAD_RANGE)


def _worth_carving(errors: np.ndarray) -> np.ndarray:
    trials = (errors * (len(errors) / max(errors.sum(), 1e-290)) - 1).astype(int)
    trials = trials.clip(0, MAX_CARVINGS)
    if trials.sum() > (most := MAX_CARVINGS + CARVED_SHARE * len(errors)):
        order = stable_order(-errors)
        trials[order[trials[order].cumsum() > most]] = 0
    return np.arange(len(errors), dtype=np.int32).repeat(trials)


def _worth_cutting(weights: np.ndarray, errors: np.ndarray) -> np.ndarray:
    by_error = stable_order(-errors).astype(np.int32)
    n_large = int(LARGE_SHARE * len(errors)) + 2
    others = by_error[n_large:]
    looseness = errors[others] / np.maximum(weights[others], 1e-300)
    loose = others[stable_order(-looseness)[: int(LOOSE_SHARE * len(errors)) + 2]]
    return np.concatenate([by_error[:n_large], loose])
