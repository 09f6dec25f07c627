"""Keeping cells under a size: what can, the labels for a given codebook, and a whole fit."""

from dataclasses import replace

import numpy as np

from softvq._data.block import Block
from softvq._data.matrix import Matrix
from softvq._data.source import TrainingSet
from softvq._encodings.centers import Codevectors
from softvq._methods import capped_gla
from softvq._methods.capped_gla import FreeFit, capped_rows, max_iterations
from softvq._methods.config import FitConfig
from softvq._methods.train import train
from softvq._search.capped import CappedSearch, Placement, pilot_market
from softvq._search.searcher import Searcher
from softvq._utils.progress import Share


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


def assign(block: Block, centers: Codevectors, cap: int, progress: Share) -> Placement:
    """The place of each row of `block`."""
    rows, searcher, pool = capped_rows(block, cap), Searcher(block.metric, centers), block.pool
    pilot = pilot_market(rows, searcher, pool)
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
    free = free or _free_fit(rest, rest_config)
    codevectors, found = capped_gla.design(rest, cap, free, rest_config)
    placement = Placement(np.empty(n, np.int32), np.empty(n))
    placement.labels[others], placement.scores[others] = found
    codevectors = np.resize(codevectors, (config.size, codevectors.shape[1]))
    own_cells = size + np.arange(len(apart) // cap)
    _give_own_cells(block, apart.reshape(-1, cap), own_cells, codevectors, placement)
    empty = np.flatnonzero(np.bincount(placement.labels, minlength=config.size) == 0)
    worst = _worst_served(block, placement, len(empty))
    _give_own_cells(block, worst[:, None], empty, codevectors, placement)
    return codevectors, placement


def _free_fit(block: Block, config: FitConfig) -> FreeFit:
    data = TrainingSet(block.metric, block.rows, block.weights, block.pool)
    with config.monitor.reserving(max_iterations(config)):
        codevectors = block.encoding.codevectors(train(data, config), block.pool)
    return FreeFit(codevectors, data.error(Codevectors(codevectors)))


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
