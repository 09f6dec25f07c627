"""A codebook for cells of limited size: GLA whose partition step keeps to the cap.

That is constrained k-means (Bradley, Bennett & Demiriz 2000), here from the codebook of a free fit,
with momentum, and with the auction of `_search/capped.py` in place of a linear program.
"""

import heapq
import math
from dataclasses import replace

import numpy as np

from softvq._core.rows import sums
from softvq._core.rows.cells import Cells
from softvq._data.block import Block, CellStats
from softvq._data.matrix import Matrix
from softvq._encodings.centers import Codevectors
from softvq._methods.config import FitConfig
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
    block: Block, codevectors: np.ndarray, sizes: np.ndarray, free_error: float, config: FitConfig
) -> tuple[np.ndarray, Placement]:
    """Codevectors for capped cells, and the rows' places. Every codevector gets a row.

    The given ones are a free fit's, whose cells have these sizes and this error in all.
    """
    assert config.max_cell_size is not None
    rows, pool = _capped_rows(block, config.max_cell_size), block.pool
    codevectors = np.vstack([codevectors, codevectors[_worth_copying(sizes, config.size)]])
    searcher = _searcher(block, codevectors)
    pilot = pilot_search(rows, searcher, pool)
    is_clumped = pilot is not None and pilot.work_each > CLUMPED_WORK_EACH
    cell_rows = (CLUMPED_SAMPLE_CELL_ROWS if is_clumped else SAMPLE_CELL_ROWS) * max(
        1, config.effort
    )
    sample, few, thinning = block, rows, len(rows.order) / (cell_rows * config.size)
    if thinning >= MIN_THINNING and not block.is_skewed:
        ids, few = rows.thinned(thinning)
        weights = None if block.weights is None else block.weights[ids]
        sample = Block(block.metric, block.stored, weights, pool, index=few.order)
        free_error = sample.error(Codevectors(codevectors))
    search = CappedSearch(few, searcher, pool, pilot)
    codevectors = _iterate(sample, search, codevectors, free_error, config)
    search = CappedSearch(rows, _searcher(block, codevectors), pool, search)
    if sample is not block:  # A small cell has too few rows in a sample.
        centroids = _CodebookStep(block).centroids(search.rough().labels, codevectors)
        search.follow(_searcher(block, codevectors := _rounded(block, centroids)))
    placement = search.fine()
    _fill_empty_cells(block, codevectors, placement)
    return codevectors, placement


def _capped_rows(block: Block, cap: int) -> CappedRows:
    assert block.index is not None
    return CappedRows(block.stored, block.index, cap, relative_weights(block.weights))


def _searcher(block: Block, codevectors: np.ndarray) -> Searcher:
    return Searcher(block.metric, Codevectors(codevectors))


def _rounded(block: Block, centroids: np.ndarray) -> np.ndarray:
    return block.encoding.codevectors(centroids, block.pool)


def _worth_copying(sizes: np.ndarray, size: int) -> list[int]:
    """With too few distinct rows, each further codevector is a copy in the most crowded cell."""
    crowds, copied = [(-float(rows), cell, 1) for cell, rows in enumerate(sizes)], []
    heapq.heapify(crowds)
    for _ in range(size - len(sizes)):
        _, cell, count = crowds[0]
        heapq.heapreplace(crowds, (-sizes[cell] / (count + 1), cell, count + 1))
        copied.append(cell)
    return copied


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


def _fill_empty_cells(block: Block, codevectors: np.ndarray, placement: Placement) -> None:
    """Each takes one of the rows that are served worst, as its codevector too; in place."""
    labels, scores = placement
    empty = np.flatnonzero(np.bincount(labels, minlength=len(codevectors)) == 0)
    if len(empty):
        by_error = np.argsort(block.weighted(scores), kind="stable")
        stayers = np.unique(labels[by_error], return_index=True)[1]  # Each cell keeps its best.
        worst = np.delete(by_error, stayers)[-len(empty) :]
        points = block.encoding.points(block.take(worst))
        codevectors[empty], labels[worst] = _rounded(block, block.metric.centroids(points)), empty
        scores[worst] = (
            block.part(worst.astype(np.int32)).assign(Codevectors(codevectors)).distances
        )
