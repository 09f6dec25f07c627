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
from dataclasses import dataclass, replace

import numpy as np

from softvq._core.rows.cells import Cells
from softvq._data.block import Assignment
from softvq._data.source import Source, TrainingSet
from softvq._encodings.bits import Bits
from softvq._encodings.centers import Centroids
from softvq._methods import neighbours
from softvq._methods.annealed_lloyd import own_first
from softvq._methods.auto.sample import max_held_rows
from softvq._methods.config import FitConfig
from softvq._methods.minibatch_moves import relocated
from softvq._methods.running_means import TrainingState, centers_of, pooled, state_of
from softvq._metrics.base import Metric, Trait

# One pass for each: how far soft centroids of bits are pushed towards 0 and 1. A softer start
# lets more rows change cells. Real centroids settle in fewer passes.
BIT_SHARPNESS, REAL_PASSES = (1, 1.5, 3, 8), 3
# Once a cell has this many rows, one batch moves it little, and every other pass will do.
SETTLED_CELL_ROWS = 64
CHOICE_CELLS = 4  # A row chooses among this many of its nearest cells.
# Lists of neighbours repay their making only for a batch of so many rows a cell. They serve only
# cells of so many rows in all, since lighter ones move too far in one batch.
MIN_BATCH_ROWS_TO_LIST, MIN_CELL_ROWS_TO_LIST = 4, 32
CONTESTED_RATIO = 1.25  # A row is contested if its second distance is under this times its first.
# Weight fades in full for a batch with this share of all weight. Below, it falls as the square.
FULL_FADING_SHARE = 0.3

# Each row's nearest few cells, nearest first, and its distances to them.
BatchSearch = Callable[[Centroids], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class BatchPlan:
    max_pull: float = 4 / 3  # It bounds Hartigan's factor, since all rows choose at once.
    # The most that a cell fades, as a multiple of the share that is new in it. It cannot be over 1.
    fading: float = 1.0
    # The gain for which a codevector of bits changes, if all rows are contested. A higher one moves
    # fewer rows, and raises the error.
    clear_gain: float = 0.2
    # In a codebook of this size or more, a row meets only so many neighbours of its cell.
    min_size_to_list: int = 256
    listed: int = 64


def check_usable(metric: Metric, config: FitConfig) -> None:
    """Refuse settings under which cells cannot be carried from one batch to the next."""
    if config.method != "auto":
        setting = f"method={config.method!r}, which is defined on all rows at once"
    elif config.centroids != "soft":
        setting = f"centroids={config.centroids!r}, since all that it keeps of rows is their means"
    elif Trait.SUMS not in metric.traits:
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
    metric, monitor, most = batch.metric, config.monitor, max_held_rows(batch.metric, config)
    data, plan = batch.sample(most, config.rng), config.batch_plan or BatchPlan()
    scale = batch.weight / data.weight
    old = TrainingState(state.centroids.astype(float), state.weights / scale)
    old, is_new, nearest = relocated(old, data, config, understated)
    batch_share = data.weight / (data.weight + old.weights.max(axis=1).sum())
    fading = plan.fading * min(1, batch_share / FULL_FADING_SHARE) ** 2
    state, labels = old, np.full(data.n_rows, -1)
    schedule = [*BIT_SHARPNESS] if isinstance(batch.encoding, Bits) else [None] * REAL_PASSES
    rows_a_cell = data.n_rows / batch_share / config.size
    search = _search_for(data, old, nearest, rows_a_cell, plan)
    if rows_a_cell >= SETTLED_CELL_ROWS and batch_share < FULL_FADING_SHARE and not is_new.any():
        schedule = schedule[1::2]
    schedule = schedule[-monitor.allowed(len(schedule)) :]
    for done, sharpness in enumerate(schedule, 1):
        found, contested = _assign(data, search, state, sharpness, labels, plan.max_pull)
        new = state_of(data.stats_of(found, len(old.centroids)))
        if done == len(schedule) and data is not batch and batch.n_rows > most:
            new = state_of(batch.step(centers_of(metric, state)), 1 / scale)  # all rows count
        state, labels = pooled(_faded(old, new, fading * contested), new), found.labels
        monitor.iterated(centers_of(metric, state).values, len(schedule) - done)
    centroids = centers_of(metric, state).values
    if isinstance(batch.encoding, Bits):
        kept = np.flatnonzero(~is_new)
        bits = batch.encoding.points(codevectors[kept])
        stays = _gains(centroids[kept], bits) <= plan.clear_gain * contested
        centroids[kept[stays]] = bits[stays]
    renewed, cells = _all_different(batch.encoding.codevectors(centroids, batch.pool), codevectors)
    return TrainingState(state.centroids[cells], state.weights[cells] * scale), renewed[cells]


def _search_for(
    data: TrainingSet,
    state: TrainingState,
    nearest: np.ndarray,
    rows_a_cell: float,
    plan: BatchPlan,
) -> BatchSearch:
    """The search of a batch's passes. Among many cells that have taken shape, a row meets only
    the neighbours of the one that was its nearest at the start."""
    metric, size = data.metric, len(state.centroids)
    lists_pay = size >= plan.min_size_to_list and data.n_rows >= MIN_BATCH_ROWS_TO_LIST * size
    if not lists_pay or rows_a_cell < MIN_CELL_ROWS_TO_LIST:
        return lambda centers: data.nearest(centers, CHOICE_CELLS, measure=True)
    count = neighbours.worth_listing(metric, size, plan.listed)
    near = neighbours.of_centroids(metric, centers_of(metric, state).values, count, data.pool)
    cells, lists = Cells(nearest, size, data.pool), own_first(near)

    def search(centers: Centroids) -> tuple[np.ndarray, np.ndarray]:
        near, distances = data.nearest_listed(centers, cells, lists, CHOICE_CELLS, measure=True)
        near[cells.order], distances[cells.order] = near.copy(), distances.copy()
        return near, distances

    return search


def _assign(
    data: TrainingSet,
    search: BatchSearch,
    state: TrainingState,
    sharpness: float | None,
    before: np.ndarray,
    max_pull: float,
) -> tuple[Assignment, float]:
    """The cell of each row, given the ones that they are in now; and the share contested."""
    centers = centers_of(data.metric, state)
    if sharpness:
        centers = Centroids(np.clip(0.5 + sharpness * (centers.values - 0.5), 0, 1), exact=False)
    cells, distances = search(centers)
    # Joining a cell of weight W adds W / (W + w) of the distance. Leaving saves W / (W - w).
    weights, own = state.weights.max(axis=1)[cells], data.counts[:, None]
    after = weights + np.where(cells == before[:, None], -own, own)
    after = np.clip(after, weights / max_pull, weights * max_pull)
    pull = np.divide(weights, after, out=np.ones(after.shape), where=weights > 0)
    best = np.arange(data.n_rows), (pull * distances).argmin(axis=1)
    is_contested = (distances[:, 1:2] < CONTESTED_RATIO * distances[:, :1]).sum(axis=1)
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
