"""A codebook for cells of limited size: GLA whose partition step keeps to the cap.

That is constrained k-means (Bradley, Bennett & Demiriz 2000), here from the codebook of a free fit,
with momentum, and with the auction of `_search/capped.py` in place of a linear program.
"""

import math
from dataclasses import replace

import numpy as np

from softvq._core.rows import sums
from softvq._core.rows.cells import Cells
from softvq._data.block import Assignment, Block, CellStats
from softvq._encodings.centers import Codevectors
from softvq._methods import crowding
from softvq._methods.config import FitConfig
from softvq._metrics.base import Trait
from softvq._metrics.jaccard import Jaccard
from softvq._search.bidding import CappedRows
from softvq._search.capped import CappedSearch, Placement, pilot_market
from softvq._search.searcher import Searcher

MIN_WEIGHT = 2.0**-20  # of the largest. A row without weight still prefers the nearer cell.
ITERATIONS = 8  # at most, at an effort of 1
# They end once the cap adds under MIN_EXCESS to the error, or once one changes the error by under
# MIN_GAIN of it, or by under MIN_EXCESS_GAIN of what the cap adds.
MIN_EXCESS, MIN_GAIN, MIN_EXCESS_GAIN = 6e-4, 3e-4, 0.015
# Centroids go on by this share of their last step, unless that saved over MAX_SMOOTH_GAIN.
MOMENTUM, MAX_SMOOTH_GAIN = 0.85, 0.02
# They run on a sample of so many rows a cell, if that is MIN_THINNING times fewer than all. Where
# prices took over CLUMPED_WORK_EACH to find, codevectors have far to go, and fewer rows will do.
SAMPLE_CELL_ROWS, CLUMPED_SAMPLE_CELL_ROWS, CLUMPED_WORK_EACH, MIN_THINNING = 512, 48, 8, 3


def max_iterations(config: FitConfig) -> int:
    return math.ceil(ITERATIONS * config.effort)


def design(
    block: Block, cap: int, free: np.ndarray, nearest: Assignment, config: FitConfig
) -> tuple[np.ndarray, Placement]:
    """The codevectors, and the places of the rows. A cell may be left empty.

    It starts from the codevectors of a `free` fit, among which the rows have these `nearest`.
    """
    rows, pool, free_errors = capped_rows(block, cap), block.pool, block.weighted(nearest.distances)
    # With few distinct rows of weight above 0, a free fit has fewer codevectors.
    codevectors = np.resize(free, (config.size, free.shape[1]))
    if Trait.SUMS in block.metric.traits and config.monitor.allowed(1) > 0:
        codevectors = crowding.relieve(block, codevectors, nearest.labels, free_errors.sum(), cap)
    searcher = _searcher(block, codevectors)
    pilot = pilot_market(rows, searcher, pool)
    is_clumped = pilot is not None and pilot.work_each > CLUMPED_WORK_EACH
    cell_rows = CLUMPED_SAMPLE_CELL_ROWS if is_clumped else SAMPLE_CELL_ROWS
    thinning = len(rows.order) / (cell_rows * max(1, config.effort) * config.size)
    sample, few = block, rows
    if thinning >= MIN_THINNING and not block.is_skewed:
        ids, few = rows.thinned(thinning)
        sample, free_errors = block.chosen(ids), free_errors[ids]
    search = CappedSearch(few, searcher, pool, pilot)
    codevectors = _iterate(sample, search, codevectors, free_errors.sum(), config)
    market = search.market
    del search  # Its lists are not held beside the new ones.
    search = CappedSearch(rows, _searcher(block, codevectors), pool, market)
    if sample is not block:  # A small cell has too few rows in a sample.
        centroids = _CodebookStep(block).centroids(search.rough().labels, codevectors)
        search.follow(_searcher(block, codevectors := _rounded(block, centroids)))
    return codevectors, search.fine()


def capped_rows(block: Block, cap: int) -> CappedRows:
    assert block.index is not None
    weights = block.weights
    relative = None if weights is None else np.maximum(weights / weights.max(), MIN_WEIGHT)
    return CappedRows(block.stored, block.index, cap, relative)


def _searcher(block: Block, codevectors: np.ndarray) -> Searcher:
    return Searcher(block.metric, Codevectors(codevectors))


def _rounded(block: Block, centroids: np.ndarray) -> np.ndarray:
    return block.encoding.codevectors(centroids, block.pool)


def _iterate(
    block: Block,
    search: CappedSearch,
    codevectors: np.ndarray,
    free_error: float,
    config: FitConfig,
) -> np.ndarray:
    monitor, step = config.monitor, _CodebookStep(block)
    error, gain, centroids = math.inf, 1.0, block.encoding.points(codevectors)
    for remaining in reversed(range(monitor.allowed(max_iterations(config)))):
        labels, scores = search.rough()
        before, error = error, block.weighted(scores).sum()
        last, centroids = centroids, step.centroids(labels, codevectors)
        monitor.iterated(centroids, remaining)
        excess, change = error - free_error, max(abs(before - error), abs(gain) * error)
        is_cheap = config.effort * excess <= MIN_EXCESS * error
        is_slow = config.effort * change <= max(MIN_GAIN * error, MIN_EXCESS_GAIN * excess)
        if is_cheap or is_slow or not remaining:
            return _rounded(block, centroids)
        is_smooth = gain < MAX_SMOOTH_GAIN and not isinstance(block.metric, Jaccard)
        ahead = centroids + MOMENTUM * is_smooth * (centroids - last)
        codevectors = _rounded(block, block.metric.centroids(ahead))
        gain = search.follow(_searcher(block, codevectors))
    return codevectors


class _CodebookStep:
    """It keeps the cells' sums, and adds up only the rows that have moved since its last call."""

    def __init__(self, block: Block) -> None:
        self._block = block
        self._last: tuple[np.ndarray, CellStats] | None = None

    def centroids(self, labels: np.ndarray, codevectors: np.ndarray) -> np.ndarray:
        """Of the cells that these labels make. One without weight keeps its codevector."""
        block, size = self._block, len(codevectors)
        if isinstance(block.metric, Jaccard):
            cells = Cells(labels, size, block.pool)
            medians = block.metric.set_medians(block.view, cells, codevectors, block.pool)
            return block.encoding.points(medians)
        if self._last is None:
            stats = self._totals(labels, np.arange(len(labels), dtype=np.int32), size)
        else:
            earlier, stats = self._last
            moved = np.flatnonzero(labels != earlier).astype(np.int32)
            if len(moved):
                gone = self._totals(earlier, moved, size)
                stats += replace(gone, weights=-gone.weights, sums=-gone.sums)
                stats += self._totals(labels, moved, size)
        self._last, centroids = (labels, stats), stats.centroids()
        centroids[stats.weights == 0] = block.encoding.points(codevectors[stats.weights == 0])
        return centroids

    def _totals(self, labels: np.ndarray, ids: np.ndarray, size: int) -> CellStats:
        block = self._block
        cells = Cells(labels[ids], size, block.pool, ids)
        return CellStats(block.metric, *sums.totals(block.view, cells, block.pool), np.zeros(size))
