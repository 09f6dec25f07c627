"""Moving cells to where a new batch needs them.

Candidates are trained on the rows that are served worst. One is taken if it gains more than it
costs to merge two old cells (Ward 1963), and it gets the number that the merge sets free. All
other cells keep their numbers.
"""

import math
from dataclasses import replace

import numpy as np

from softvq._data.block import Assignment, Block
from softvq._data.source import TrainingSet
from softvq._encodings.centers import Centroids
from softvq._methods import neighbours
from softvq._methods.config import FitConfig, Monitor
from softvq._methods.running_means import TrainingState, centers_of, chosen, pooled
from softvq._methods.train import train

# A round tries as many candidates as this share of the cells, and this many at least.
CANDIDATE_SHARE, MIN_CANDIDATES = 1 / 4, 8
CANDIDATE_PASSES = 5  # A candidate need only be near its place, since the batch's passes settle it.
MIN_CANDIDATE_ROWS = 32  # Candidates are trained on at least this many rows.
# Another round follows one that gained this share of the batch's error.
MIN_ROUND_GAIN, MAX_ROUNDS = 0.01, 32
BATCH_MERGE_PARTNERS = 6  # So many neighbours of a cell are tried as its partner in a merge.
MIN_GAIN_OVER_COST = 1.2  # A move must do more than pay, since it sends earlier rows elsewhere.
# A merge is not offered if it costs so many times more than one that must wait for the next round.
MAX_COST_OVER_WAITING = 10
PRICED_VALUES_AT_ONCE = 2**16  # Merges are priced in groups that stay in cache.


def relocated(
    state: TrainingState, data: TrainingSet, config: FitConfig, understated: float
) -> tuple[TrainingState, np.ndarray, np.ndarray]:
    """Add cells up to `config.size`, and make the moves that pay. A new cell has no weight yet.

    Returns the state, which of its cells are new, and each row's nearest.
    """
    is_new, error = np.zeros(config.size, bool), np.inf
    found = data.assign(centers_of(data.metric, state))
    for _ in range(MAX_ROUNDS):
        size = len(state.centroids)
        before, error = error, data.weighted(found.distances).sum()
        vacant = config.size - size
        if error == 0 or (error > (1 - MIN_ROUND_GAIN) * before and not vacant):
            break
        count = max(vacant, MIN_CANDIDATES, int(CANDIDATE_SHARE * size))
        monitor = Monitor(max_iter=None if vacant else math.ceil(CANDIDATE_PASSES * config.effort))
        trial = replace(config, size=count, monitor=monitor, start=None)
        needy = _worst_served(data, found, count / config.size)
        candidates = train(needy, trial)
        # Old cells are priced with the rows that they are about to take.
        loads = understated * state.weights + np.bincount(found.labels, data.counts, size)[:, None]
        freed, partners, costs = _cheapest_merges(
            replace(state, weights=loads), data, count - vacant
        )
        costs = np.concatenate([np.zeros(vacant), MIN_GAIN_OVER_COST * costs])
        taken = _paying(candidates, data, found.distances, costs)
        if len(taken) == 0:
            break
        added, moved = taken[:vacant], taken[vacant:]
        freed, partners = freed[: len(moved)], partners[: len(moved)]
        merged = pooled(chosen(state, partners), chosen(state, freed))
        means = np.concatenate([state.centroids, added])
        weights = np.pad(state.weights, ((0, len(added)), (0, 0)))
        means[partners], weights[partners] = merged.centroids, merged.weights
        means[freed], weights[freed] = moved, 0
        state = TrainingState(means, weights)
        is_new[freed] = is_new[size : len(means)] = True
        found = data.assign(centers_of(data.metric, state))
    return state, is_new[: len(state.centroids)], found.labels


def _worst_served(data: TrainingSet, found: Assignment, share: float) -> TrainingSet:
    """About this share of the rows: the farthest, and those of the cells with the most error."""
    rank = min(data.n_rows, MIN_CANDIDATE_ROWS + int(share * data.n_rows / 2))
    cell_errors = np.bincount(found.labels, data.weighted(found.distances))
    is_worst = np.full(data.n_rows, share >= 1 / 2)
    for measure in (found.distances, cell_errors[found.labels]):
        is_worst |= measure >= np.partition(measure, -rank)[-rank]
    ids = np.flatnonzero(is_worst & (found.distances > 0))
    return TrainingSet(data.metric, data.take(ids), data.counts[ids], data.pool)


def _paying(
    candidates: np.ndarray, rows: Block, distances: np.ndarray, costs: np.ndarray
) -> np.ndarray:
    """The candidates that gain more than the cost of their rank, best first. `costs` rise.

    A candidate's gain is what its rows would lose without it. Several that share a cluster gain
    little each, so the strongest of them stays on, and takes the rows of those that drop out.
    """
    while len(candidates) and len(costs):
        size = len(candidates)
        near, new_distances = rows.nearest(Centroids(candidates, rounded=True), 2, measure=True)
        won = np.flatnonzero(new_distances[:, 0] < distances)
        if len(won) == 0:
            break
        rows, distances = rows.chosen(won), distances[won]
        (owners, heirs), (best, second) = near[won][:, [0, -1]].T, new_distances[won][:, [0, -1]].T
        shared = (second < distances) & (heirs != owners)
        gains = np.bincount(owners, rows.weighted(np.where(shared, second, distances) - best), size)
        ranking = np.argsort(-gains, kind="stable")[: len(costs)]
        paying = ranking[gains[ranking] > costs[: len(ranking)]]
        if len(paying) == size:
            return candidates[paying]
        strength = np.bincount(owners, rows.weighted(distances - best), size)
        rank = np.argsort(np.argsort(strength, kind="stable"))
        stays = np.zeros(size, bool)
        stays[owners[shared]] = True
        stays[owners[shared & (rank[heirs] > rank[owners])]] = False
        stays[paying] = True
        candidates = rows.centroids(owners.copy(), size)[paying if stays.all() else stays]
    return candidates[:0]


def _cheapest_merges(
    state: TrainingState, data: Block, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Up to `most` merges that share no cell, cheapest first: lighter cell, heavier cell, cost."""
    state = replace(state, centroids=centers_of(data.metric, state).values)
    a, b = _neighbouring_pairs(state.centroids, data)
    costs, step = np.empty(len(a)), max(1, PRICED_VALUES_AT_ONCE // data.metric.dim)
    for at in range(0, len(a), step):
        span = slice(at, at + step)
        one, other = chosen(state, a[span]), chosen(state, b[span])
        costs[span] = data.metric.merge_costs(
            one.centroids, one.weights, other.centroids, other.weights
        )
    weights = state.weights.max(axis=1)
    a, b = np.where(weights[a] < weights[b], (a, b), (b, a))
    freed: set[int] = set()
    grown: set[int] = set()
    waiting: dict[int, float] = {}  # The cells that would merge with a grown one, cheapest first.
    merges: list[int] = []
    order = np.argsort(costs, kind="stable")
    for pair, light, heavy in np.column_stack([order, a[order], b[order]]).tolist():
        least = next(iter(waiting.values()), math.inf)
        if len(merges) == most or costs[pair] > MAX_COST_OVER_WAITING * least:
            break
        if light in freed or heavy in freed:
            continue
        if light in grown or heavy in grown:
            waiting.setdefault(heavy if light in grown else light, costs[pair])
        else:
            freed.add(light)
            grown.add(heavy)
            merges.append(pair)
            waiting.pop(light, None)
            waiting.pop(heavy, None)
    return a[merges], b[merges], costs[merges]


def _neighbouring_pairs(centroids: np.ndarray, data: Block) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of cells once, the lower number first."""
    count = min(len(centroids), BATCH_MERGE_PARTNERS + 1)
    near = neighbours.of_centroids(data.metric, centroids, count, data.pool)
    a, b, size = np.repeat(np.arange(len(near)), near.shape[1]), near.ravel(), len(near)
    return np.divmod(np.unique((np.minimum(a, b) * size + np.maximum(a, b))[a != b]), size)
