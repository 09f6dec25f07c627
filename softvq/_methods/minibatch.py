"""Learning from one batch after another, with a state that does not grow with the rows.

A cell is held as the mean and the weight of the rows that it has taken, as in mini-batch k-means
(Sculley 2010). Four things are added:

1. Cells move to where a batch needs them; see `minibatch_moves`.
2. A row joins the cell whose error it raises least (Hartigan & Wong 1979). The nearest centroid
   is seldom that of a light cell, whose mean is still noisy, so such a cell would stay light.
3. Where cells border closely on others, many rows that a cell took early would now go elsewhere.
   So their weight fades while the batches are still large beside it. Well parted cells keep their
   exact means.
4. There, too, a codevector of bits changes only for a clear gain. Each change sends earlier rows
   to other cells, and they must then be indexed again.

A batch of N rows takes O(N M D + M^2 D) time, for M cells of D components.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from softvq._core.rows.cells import Cells
from softvq._data.block import Assignment
from softvq._data.source import Source, TrainingSet
from softvq._methods import auto, neighbours
from softvq._methods.annealed_lloyd import own_first
from softvq._methods.config import FitConfig
from softvq._methods.minibatch_moves import relocated
from softvq._methods.running_means import (
    centers_of,
    nearest_few,
    nearest_few_listed,
    pooled,
    state_of,
)
from softvq._methods.train import TrainingState
from softvq._metrics.base import Centroids, Metric, Trait

# One pass for each: how far soft centroids of bits are pushed towards 0 and 1. A softer start
# lets more rows change cells. Real centroids settle in fewer passes.
BIT_SHARPNESS, REAL_PASSES = (1, 1.5, 3, 8), 3
SETTLED_ROWS = 64  # a cell: from then on one batch moves it little, and every other pass will do
RIVALS = 4  # nearest cells among which a row chooses
LISTED = 64  # neighbours of a cell that its rows meet. More are slower, and miss fewer rivals
MIN_FOR_LISTS, LISTED_ROWS = 256, 4  # cells, and a batch's rows for each, that repay the lists
SHAPED_ROWS = 32  # a cell: lighter ones move too far in one batch for lists of their neighbours
MAX_PULL = 4 / 3  # bounds Hartigan's factor, since all rows choose at once
CLOSE = 1.25  # a row is contested if its second distance is under this many times its first
FADING = 1.0  # the most, as a multiple of the share that is new in a cell; it cannot be over 1
FULL_FADING = 0.3  # a batch's share of all weight, below which fading falls as its square
CLEAR_GAIN = 0.2  # if all rows are contested. More moves fewer rows, and raises the error

Search = Callable[[Centroids], tuple[np.ndarray, np.ndarray]]  # as `nearest_few`


def check_usable(metric: Metric, config: FitConfig) -> None:
    """Refuse settings under which cells cannot be carried from one batch to the next."""
    if config.method != "auto":
        setting = f"method={config.method!r}, which is defined on all rows at once"
    elif config.centroids != "soft":
        setting = f"centroids={config.centroids!r}, since all that it keeps of rows is their means"
    elif not metric.traits >= {Trait.SUMS, Trait.SQUARED_ERROR}:
        setting = f"metric={metric.name!r}, whose centroids do not follow from running means"
    else:
        return
    raise ValueError(f"partial_fit cannot be combined with {setting}; use fit")


def learn(
    state: TrainingState,
    codevectors: np.ndarray,
    batch: Source,
    config: FitConfig,
    understated: float,
) -> tuple[TrainingState, np.ndarray]:
    """The state and the codevectors after one more batch. Those given are not written.

    Old cells are merged as if they weighed `understated` times as much.
    """
    metric, monitor, most = batch.metric, config.monitor, auto.sample_size(batch.metric, config)
    data = batch.sample(most, config.rng)
    scale = batch.weight / data.weight
    old = TrainingState(state.centroids.astype(float), state.weights / scale)
    old, is_new, nearest = relocated(old, data, config, understated)
    batch_share = data.weight / (data.weight + old.weights.max(axis=1).sum())
    fading = FADING * min(1, batch_share / FULL_FADING) ** 2
    state, labels = old, np.full(data.n_rows, -1)
    schedule = [*BIT_SHARPNESS] if Trait.BITS in metric.traits else [None] * REAL_PASSES
    rows_a_cell = data.n_rows / batch_share / config.size
    search = _search_for(data, old, nearest, rows_a_cell)
    if rows_a_cell >= SETTLED_ROWS and batch_share < FULL_FADING and not is_new.any():
        schedule = schedule[1::2]
    schedule = schedule[-monitor.allowed(len(schedule)) :]
    for done, sharpness in enumerate(schedule, 1):
        found, contested = _assign(data, search, state, sharpness, labels)
        new = state_of(data.stats_of(found, len(old.centroids)))
        if done == len(schedule) and data is not batch and batch.n_rows > most:
            new = state_of(batch.step(centers_of(metric, state)), 1 / scale)  # all rows count
        state, labels = pooled(_faded(old, new, fading * contested), new), found.labels
        monitor.iterated(centers_of(metric, state).values, len(schedule) - done)
    centroids = centers_of(metric, state).values
    if Trait.BITS in metric.traits:
        kept = np.flatnonzero(~is_new)
        bits = metric.points(codevectors[kept])
        stays = _gains(centroids[kept], bits) <= CLEAR_GAIN * contested
        centroids[kept[stays]] = bits[stays]
    renewed, cells = _all_different(metric.codevectors(centroids, batch.pool), codevectors)
    return TrainingState(state.centroids[cells], state.weights[cells] * scale), renewed[cells]


def _search_for(
    data: TrainingSet, state: TrainingState, nearest: np.ndarray, rows_a_cell: float
) -> Search:
    """The search of a batch's passes. Among many cells that have taken shape, a row meets only
    the neighbours of the one that was its nearest at the start."""
    metric, size = data.metric, len(state.centroids)
    if size < MIN_FOR_LISTS or data.n_rows < LISTED_ROWS * size or rows_a_cell < SHAPED_ROWS:
        return lambda centers: nearest_few(data, centers, RIVALS)
    count = neighbours.worth_listing(metric, size, LISTED)
    near = neighbours.of_centroids(metric, centers_of(metric, state).values, count, data.pool)
    cells, lists = Cells(nearest, size, data.pool), own_first(near)
    return lambda centers: nearest_few_listed(data, centers, RIVALS, cells, lists)


def _assign(
    data: TrainingSet,
    search: Search,
    state: TrainingState,
    sharpness: float | None,
    before: np.ndarray,
) -> tuple[Assignment, float]:
    """The cell of each row, given the ones that they are in now; and the share contested."""
    centers = centers_of(data.metric, state)
    if sharpness:
        centers = Centroids(np.clip(0.5 + sharpness * (centers.values - 0.5), 0, 1), exact=False)
    cells, distances = search(centers)
    # Joining a cell of weight W adds W / (W + w) of the distance. Leaving saves W / (W - w).
    weights, own = state.weights.max(axis=1)[cells], data.counts[:, None]
    after = weights + np.where(cells == before[:, None], -own, own)
    after = np.clip(after, weights / MAX_PULL, weights * MAX_PULL)
    pull = np.divide(weights, after, out=np.ones(after.shape), where=weights > 0)
    best = np.arange(data.n_rows), (pull * distances).argmin(axis=1)
    is_contested = (distances[:, 1:2] < CLOSE * distances[:, :1]).sum(axis=1)
    return Assignment(cells[best], distances[best]), data.weighted(is_contested).sum() / data.weight


def _faded(old: TrainingState, new: TrainingState, fading: float) -> TrainingState:
    """A cell loses weight by the share that is new in it: none, if it takes no rows."""
    total = old.weights + new.weights
    new_share = new.weights / np.where(total > 0, total, 1)
    return replace(old, weights=old.weights * (1 - fading * new_share))


def _gains(means: np.ndarray, bits: np.ndarray) -> np.ndarray:
    """What each codevector would gain a row by following its majorities, over the root of the
    number of bits that would change. The rows that such a change moves grow as that root."""
    leads = np.maximum(0, (2 * means - 1) * (1 - 2 * bits))
    return leads.sum(axis=1) / np.sqrt(np.maximum(1, np.count_nonzero(leads, axis=1)))


def _all_different(codevectors: np.ndarray, before: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Undo the changes that make two codevectors equal. Also, the cells to keep: a cell that was
    only just added is dropped if it equals another."""
    size, whole = len(before), np.dtype((np.void, before.shape[1] * before.itemsize))
    while True:
        _, first, kind = np.unique(codevectors.view(whole).ravel(), True, True)
        has_twin = np.bincount(kind[:size])[kind[:size]] > 1
        undone = np.flatnonzero(has_twin & (codevectors[:size] != before).any(axis=1))
        if len(undone) == 0:
            return codevectors, np.union1d(np.arange(size), first)
        codevectors[undone] = before[undone]
