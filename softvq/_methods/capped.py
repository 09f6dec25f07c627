"""Keeping cells under a size: what can, the labels for a given codebook, and a whole fit."""

from dataclasses import replace

import numpy as np

from softvq._core.rows.cells import Cells
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.block import Assignment, Block
from softvq._data.matrix import Matrix
from softvq._data.source import TrainingSet
from softvq._encodings.centers import Codevectors
from softvq._methods import capped_gla
from softvq._methods.capped_gla import capped_rows, max_iterations
from softvq._methods.config import FitConfig
from softvq._methods.train import train
from softvq._search.capped import CappedSearch, Placement, pilot_market
from softvq._search.searcher import Searcher
from softvq._utils.progress import Share

# The 16 bits of a double that follow its sign give it to 3%, and NumPy sorts those in linear time.
DISTANCE_SHIFT = 47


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


def assign(
    block: Block, centers: Codevectors, nearest: Assignment, cap: int, progress: Share
) -> tuple[Block, Placement]:
    """The rows of `block` in a new order, and the place of each."""
    block = block.chosen(_stratified(nearest, len(centers.values), block.pool))
    rows, searcher, pool = capped_rows(block, cap), Searcher(block.metric, centers), block.pool
    pilot = pilot_market(rows, searcher, pool)
    progress(1 / 3)
    search = CappedSearch(rows, searcher, pool, pilot)
    progress(2 / 3)
    return block, search.fine()


def _stratified(nearest: Assignment, size: int, pool: ThreadPool) -> np.ndarray:
    """The rows by their nearest cell, and within it by distance.

    Evenly spaced rows of this order take a true share of each clump. A random sample would not, and
    its prices would send the other rows on long detours.
    """
    rough = nearest.distances.astype(float, copy=False).view(np.uint64) >> DISTANCE_SHIFT
    by_distance = np.argsort(rough.astype(np.uint16), kind="stable").astype(np.int32)
    return Cells(nearest.labels[by_distance], size, pool, by_distance).order


def design(
    block: Block, copies: np.ndarray, free: np.ndarray | None, config: FitConfig
) -> tuple[np.ndarray, Placement]:
    """Codevectors for capped cells, and the rows' places. Every codevector gets a row.

    `copies` are the lengths of the block's runs of equal rows. If any is above the cap, there is no
    use for the codevectors of a `free` fit: such a run first fills cells of its own, at no error.
    """
    cap, n = config.max_cell_size, block.view.size
    assert cap is not None
    place_in_run = np.arange(n) - np.repeat(copies.cumsum() - copies, copies)
    is_apart = place_in_run < np.repeat((copies - 1) // cap * cap, copies)
    apart, others = np.flatnonzero(is_apart), np.flatnonzero(~is_apart)
    size = min(config.size - len(apart) // cap, len(others))
    rest, start = block.chosen(others), None if config.start is None else config.start[:size]
    rest_config = replace(config, size=size, start=start)
    free = _free_fit(rest, rest_config) if free is None else free
    nearest = rest.assign(Codevectors(free))
    order = _stratified(nearest, len(free), block.pool)
    others, nearest = others[order], Assignment(nearest.labels[order], nearest.distances[order])
    codevectors, found = capped_gla.design(block.chosen(others), cap, free, nearest, rest_config)
    placement = Placement(np.empty(n, np.int32), np.empty(n))
    placement.labels[others], placement.scores[others] = found
    codevectors = np.resize(codevectors, (config.size, codevectors.shape[1]))
    own_cells = size + np.arange(len(apart) // cap)
    _give_own_cells(block, apart.reshape(-1, cap), own_cells, codevectors, placement)
    empty = np.flatnonzero(np.bincount(placement.labels, minlength=config.size) == 0)
    worst = _worst_served(block, placement, len(empty))
    _give_own_cells(block, worst[:, None], empty, codevectors, placement)
    return codevectors, placement


def _free_fit(block: Block, config: FitConfig) -> np.ndarray:
    data = TrainingSet(block.metric, block.rows, block.weights, block.pool)
    with config.monitor.reserving(max_iterations(config)):
        return block.encoding.codevectors(train(data, config), block.pool)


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
        centroids = block.metric.centroids(block.encoding.points(firsts.rows))
        own = block.encoding.codevectors(centroids, block.pool)
        codevectors[cells], placement.labels[ids] = own, cells[:, None]
        placement.scores[ids] = firsts.assign(Codevectors(own)).distances[:, None]
