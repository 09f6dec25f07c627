"""A codebook for cells of limited size: GLA whose partition step keeps to the cap.

That is constrained k-means (Bradley, Bennett & Demiriz 2000), here from the codebook of a free fit,
with momentum, and with the auction of `_search/capped.py` in place of a linear program.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from softvq._core.rows import sums
from softvq._core.rows.cells import Cells
from softvq._data.block import Block, CellStats
from softvq._data.matrix import Matrix
from softvq._data.source import TrainingSet
from softvq._encodings.centers import Codevectors
from softvq._methods.config import FitConfig
from softvq._methods.train import train
from softvq._metrics.jaccard import Jaccard
from softvq._search.capped import (
    CappedRows,
    CappedSearch,
    Placement,
    pilot_search,
    relative_weights,
)
from softvq._search.searcher import Searcher
from softvq._utils.progress import Share

ITERATIONS = 11  # at most, at an effort of 1
# They end once the cap adds under MIN_EXCESS to the error, or once one changes the error by under
# MIN_EXCESS_GAIN of what the cap adds.
MIN_EXCESS, MIN_EXCESS_GAIN = 6e-4, 0.015
# Centroids go on by this share of their last step, unless that saved over MAX_SMOOTH_GAIN.
MOMENTUM, MAX_SMOOTH_GAIN = 0.85, 0.02
# They run on a sample of so many rows a cell, if that is MIN_THINNING times fewer than all. Where
# prices took over CLUMPED_WORK_EACH to find, codevectors have far to go, and fewer rows will do.
SAMPLE_CELL_ROWS, CLUMPED_SAMPLE_CELL_ROWS, CLUMPED_WORK_EACH, MIN_THINNING = 512, 48, 12, 3


class FreeFit(NamedTuple):
    codevectors: np.ndarray
    error: float  # The weighted total of the scores.


def check_usable(config: FitConfig, matrix: Matrix) -> None:
    """Refuse a fit that could not keep its cap."""
    assert config.max_cell_size is not None
    check_room(matrix, config.size, config.max_cell_size)
    if config.medoids:
        raise ValueError(
            'centroids="medoid" cannot be combined with max_cell_size; fit without the cap, and '
            "then call codebook_.assign(X, max_cell_size)"
        )


def check_room(matrix: Matrix, size: int, cap: int) -> None:
    """Refuse rows that cannot be assigned to so many cells of this size."""
    if matrix.lazy:
        raise ValueError("max_cell_size needs all rows in one place; pass X.compute()")
    if size * cap < matrix.n_rows:
        raise ValueError(
            f"{size:,} cells of max_cell_size={cap:,} have room for {size * cap:,} rows, but X has "
            f"{matrix.n_rows:,}; max_cell_size must be at least {-(-matrix.n_rows // size):,}"
        )


def max_iterations(config: FitConfig) -> int:
    return max(1, round(ITERATIONS * min(config.effort, math.sqrt(config.effort) * 2)))


def assign(block: Block, centers: Codevectors, cap: int, progress: Share) -> Placement:
    """The place of each row of `block`."""
    rows, searcher, pool = _capped_rows(block, cap), Searcher(block.metric, centers), block.pool
    pilot = pilot_search(rows, searcher, pool)
    progress(1 / 3)
    search = CappedSearch(rows, searcher, pool, pilot)
    progress(2 / 3)
    return search.fine()


def design(
    block: Block, copies: np.ndarray, free: FreeFit | None, config: FitConfig
) -> tuple[np.ndarray, Placement]:
    """Codevectors for capped cells, and the rows' places. Every codevector gets a row.

    `copies` are the lengths of the block's runs of equal rows. If any is above the cap, there is no
    use for a `free` fit of all rows: such a run first fills cells of its own, at no error.
    """
    cap, n = config.max_cell_size, block.view.size
    assert cap is not None
    place_in_run = np.arange(n) - np.repeat(copies.cumsum() - copies, copies)
    is_apart = place_in_run < np.repeat((copies - 1) // cap * cap, copies)
    apart, others = np.flatnonzero(is_apart), np.flatnonzero(~is_apart)
    size = min(config.size - len(apart) // cap, len(others))
    rest, start = block.chosen(others), None if config.start is None else config.start[:size]
    rest_config = replace(config, size=size, start=start)
    codevectors, found = _design(rest, cap, free or _free_fit(rest, rest_config), rest_config)
    placement = Placement(np.empty(n, np.int32), np.empty(n))
    placement.labels[others], placement.scores[others] = found
    codevectors = np.resize(codevectors, (config.size, codevectors.shape[1]))
    _give_own_cells(
        block, apart.reshape(-1, cap), size + np.arange(len(apart) // cap), codevectors, placement
    )
    empty = np.flatnonzero(np.bincount(placement.labels, minlength=config.size) == 0)
    _give_own_cells(
        block, _worst_served(block, placement, len(empty))[:, None], empty, codevectors, placement
    )
    return codevectors, placement


def _free_fit(block: Block, config: FitConfig) -> FreeFit:
    data = TrainingSet(block.metric, block.rows, block.weights, block.pool)
    with config.monitor.reserving(max_iterations(config)):
        codevectors = _rounded(block, train(data, config))
    return FreeFit(codevectors, data.error(Codevectors(codevectors)))


def _design(
    block: Block, cap: int, free: FreeFit, config: FitConfig
) -> tuple[np.ndarray, Placement]:
    rows, pool, free_error = _capped_rows(block, cap), block.pool, free.error
    # With few distinct rows of weight above 0, a free fit has fewer codevectors.
    codevectors = np.resize(free.codevectors, (config.size, free.codevectors.shape[1]))
    searcher = _searcher(block, codevectors)
    pilot = pilot_search(rows, searcher, pool)
    is_clumped = pilot is not None and pilot.work_each > CLUMPED_WORK_EACH
    cell_rows = (CLUMPED_SAMPLE_CELL_ROWS if is_clumped else SAMPLE_CELL_ROWS) * max(
        1, config.effort
    )
    sample, few, thinning = block, rows, len(rows.order) / (cell_rows * config.size)
    if thinning >= MIN_THINNING and not block.is_skewed:
        ids, few = rows.thinned(thinning)
        sample = block.chosen(ids)
        free_error = sample.error(Codevectors(codevectors))
    search = CappedSearch(few, searcher, pool, pilot)
    codevectors = _iterate(sample, search, codevectors, free_error, config)
    search = CappedSearch(rows, _searcher(block, codevectors), pool, search)
    if sample is not block:  # A small cell has too few rows in a sample.
        centroids = _CodebookStep(block).centroids(search.rough().labels, codevectors)
        search.follow(_searcher(block, codevectors := _rounded(block, centroids)))
    return codevectors, search.fine()


def _capped_rows(block: Block, cap: int) -> CappedRows:
    assert block.index is not None
    return CappedRows(block.stored, block.index, cap, relative_weights(block.weights))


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
        if is_cheap or config.effort * change <= MIN_EXCESS_GAIN * excess or not remaining:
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


def _worst_served(block: Block, placement: Placement, count: int) -> np.ndarray:
    """So many rows of the highest error, but for each cell's best, which must stay."""
    if count == 0:
        return np.zeros(0, np.intp)
    by_error = np.argsort(block.weighted(placement.scores), kind="stable")
    stayers = np.unique(placement.labels[by_error], return_index=True)[1]
    return np.delete(by_error, stayers)[-count:]


def _give_own_cells(
    block: Block, ids: np.ndarray, cells: np.ndarray, codevectors: np.ndarray, placement: Placement
) -> None:
    """Move the equal rows `ids[i]` to `cells[i]`, and make them its codevector; in place."""
    if len(cells):
        firsts = block.chosen(ids[:, 0])
        own = _rounded(block, block.metric.centroids(block.encoding.points(firsts.rows)))
        codevectors[cells], placement.labels[ids] = own, cells[:, None]
        placement.scores[ids] = firsts.assign(Codevectors(own)).distances[:, None]
