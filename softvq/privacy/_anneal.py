"""The schedule that anneals a partition, in rounds over ever different blocks of groups.

This is simulated annealing (S. Kirkpatrick, C. Gelatt and M. Vecchi, Science 220, 1983).
All work is fixed by counts, never by the clock. An offer is one proposed swap or move.
Larger setbacks are accepted where groups are more spread out, so that dense and sparse regions
improve together.
"""

import math

import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool
from softvq._utils.progress import Progress
from softvq.privacy._blocks import blocks_by_label
from softvq.privacy._constraints import Constraints
from softvq.privacy._order import ranks
from softvq.privacy._regroup import anneal_round

SMALL_TABLE_WORK = 8e8  # offers × their cost in columns, about a second's worth
MIN_OFFERS = 300  # for each row, however many there are
MAX_OFFERS = 40  # for each pair of rows: past that, a tiny table has tried everything
OFFER_OVERHEAD = 20  # what an offer costs besides its columns, in columns
BLOCK_WORK = 3e7  # bounds one task, and so the wait for Ctrl-C
BLOCK_OFFERS = 25  # for each row, that a block must have room for within that bound
MIN_BLOCK, MAX_BLOCK = 16, 512  # groups; finding their neighbours takes the square of this
SWEEP_OFFERS = 4  # that an average row makes before the next group has its turn
MIN_ROUNDS, MAX_ROUNDS = 12, 60  # each round cuts new blocks and finds new neighbours
# Temperatures, as shares of a group's error per row and dimension. The first is HEATING times the
# cube root of the offers a row: a short schedule would not win back what more heat undoes.
HEATING, HOTTEST, COLDEST = 0.3, 5, 0.7


def moments(points: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the squared error of each group."""
    sizes = np.bincount(labels)
    centers, errors = np.empty((len(sizes), points.shape[1])), np.zeros(len(points))
    for at, column in enumerate(points.T):
        centers[:, at] = np.bincount(labels, column) / sizes
        errors += (column - centers[:, at][labels]) ** 2
    return centers, np.bincount(labels, errors)


def _temperatures(
    points: np.ndarray,
    centers: np.ndarray,
    labels: np.ndarray,
    offers_each: float,
    rng: np.random.Generator,
) -> list[float]:
    """Each round's temperature, as a share of a group's own error per row."""
    # A step changes a group's error by less, the more dimensions the rows' errors span.
    # The mean squared cosine between two rows' errors estimates one over that number.
    sample = rng.integers(len(points), size=min(1000, 2 + 10**6 // points.shape[1]))
    errors = points[sample] - centers[labels[sample]]
    lengths = (errors**2).sum(axis=1)
    errors = errors[lengths > 0] / np.sqrt(lengths[lengths > 0, None])
    cosines = (errors[1:] * errors[:-1]).sum(axis=1)
    unit = max(float(np.mean(cosines**2)) if len(cosines) else 0, 1 / points.shape[1])
    hot = min(HEATING * offers_each ** (1 / 3), HOTTEST)
    rounds = min(MAX_ROUNDS, max(MIN_ROUNDS, int(math.sqrt(offers_each) / 2)))
    return [*(unit * np.geomspace(hot, COLDEST, rounds - 1)), 0]


def anneal(
    points: np.ndarray,
    labels: np.ndarray,
    constraints: Constraints,
    rng: np.random.Generator,
    pool: ThreadPool,
    progress: Progress,
) -> np.ndarray:
    """A partition no worse than `labels`, which meet the constraints, that meets them too."""
    k, strata, people, binds = (
        constraints.k,
        constraints.strata,
        constraints.people,
        constraints.binds,
    )
    n_rows, offer_cost = len(points), points.shape[1] + OFFER_OVERHEAD
    if points.shape[1] % 2:
        points = np.pad(points, [(0, 0), (0, 1)])
    centers, errors = moments(points, labels)
    offers_each = max(MIN_OFFERS, min(SMALL_TABLE_WORK / offer_cost / n_rows, MAX_OFFERS * n_rows))
    temperatures = _temperatures(points, centers, labels, offers_each, rng)
    offers_each /= len(temperatures)
    sweeps = int(offers_each / SWEEP_OFFERS)
    block_rows = BLOCK_WORK / BLOCK_OFFERS / offer_cost
    block_groups = int(np.clip(block_rows * len(errors) / n_rows, MIN_BLOCK, MAX_BLOCK))

    rows, best, least = np.arange(n_rows), labels, errors.sum()
    for done, temperature in enumerate(temperatures, 1):
        progress(done, len(temperatures) + 2)  # one step for the start, one for the report
        if least == 0 or len(errors) == 1:
            break
        # Lay the rows out by group, and the groups by block.
        sizes = np.bincount(labels, minlength=len(errors))
        used = np.flatnonzero(sizes)
        group_strata = np.empty(len(sizes), np.int64)
        group_strata[labels] = strata[rows]
        order, bounds = blocks_by_label(centers[used], group_strata[used], block_groups, 1, rng)
        used = used[order]
        place = np.empty(len(sizes), np.int64)
        place[used] = np.arange(len(used))
        by_group = np.argsort(place[labels] * n_rows + np.arange(n_rows))
        points, rows = points.take(by_group, axis=0), rows[by_group]
        sizes, scales = sizes[used], errors[used] / sizes[used]
        starts = np.concatenate([[0], np.cumsum(sizes)])

        # Groups with more error get more offers. Room for new groups is shared out by rows.
        weights = sizes * np.sqrt(scales)
        offers_per_weight = min(
            offers_each * n_rows / weights.sum(),
            BLOCK_WORK / offer_cost / np.add.reduceat(weights, bounds[:-1]).max(),
        )
        tries = np.ceil(weights * offers_per_weight / sweeps).astype(np.int64)
        room = constraints.most_groups - len(used) if binds else n_rows
        spare = np.diff(starts[bounds] * room // n_rows)
        seed = int(rng.integers(2**63))
        block_people = None
        if people is not None:
            block_of_row = np.repeat(np.arange(len(bounds) - 1), np.diff(starts[bounds]))
            block_people = ranks([block_of_row * (int(people.max()) + 1) + people[rows]])
        heat = temperature * scales
        labels, centers, errors = anneal_round(
            points, starts, bounds, spare, tries, heat, k, sweeps, seed, pool, block_people
        )
        if errors.sum() < least:
            best, least = np.empty_like(labels), errors.sum()
            best[rows] = labels
    return np.unique(best, return_inverse=True)[1]
