"""The methods. Each numbers the rows into groups of k people, in the order of their strata."""

from collections.abc import Callable
from functools import partial

import numpy as np

from softvq import FloatCodebook, FloatVQ
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._utils.progress import Progress, Reporter
from softvq.privacy._anneal import anneal, moments
from softvq.privacy._blocks import blocks
from softvq.privacy._mdav import mdav
from softvq.privacy._order import occurrences, ranks, runs
from softvq.privacy._people import People, count_people, select
from softvq.privacy._problem import Problem

# Work is rows × groups × (columns + 4), of which a core does some 10⁹ a second.
MAX_METHOD_WORK = {"mdav": 5e11, "lbg": 1e11, "mlbg": 1e11}
MAX_START_WORK = 4e9  # Past this, "auto" starts with MDAV on blocks, and not on whole strata.
MIN_START_BLOCK_GROUPS = 2048


def check_size(method: str, problem: Problem) -> None:
    """Refuse a table on which a quadratic method would take too long."""
    sizes, quotas, n_columns = np.bincount(problem.strata), problem.quotas(), len(problem.gap_axes)
    work = int(sizes @ quotas) * (n_columns + 4)
    if n_columns and work > MAX_METHOD_WORK.get(method, work):
        raise ValueError(
            f"{sizes.sum():,} rows of {n_columns:,} columns in {quotas.sum():,} groups are too "
            f"many for method {method!r}, whose limit on rows × groups × (columns + 4) is "
            f'{MAX_METHOD_WORK[method]:.0e}; use method "auto", which has none'
        )


def _dissolve_small(
    points: np.ndarray, labels: np.ndarray, people: People, k: int, n_threads: int
) -> np.ndarray:
    """Dissolve cells of fewer than `k` people: each row joins the nearest cell that is left."""
    while True:
        labels = ranks([labels])
        sizes = count_people(labels, people)
        n_small = np.count_nonzero(sizes < k)
        if not n_small:
            return labels
        # Only the smallest few go at a time, since their rows may lift others to k.
        stays = np.ones(len(sizes), bool)
        stays[np.argsort(sizes, kind="stable")[: max(1, n_small // 8)]] = False
        left, homeless = np.flatnonzero(stays), ~stays[labels]
        codebook = FloatCodebook(moments(points, labels)[0][left])
        labels[homeless] = left[codebook.encode(points[homeless], n_threads=n_threads)]


def _in_each_stratum(
    problem: Problem, pool: ThreadPool, divide: Callable[[np.ndarray, int], np.ndarray]
) -> np.ndarray:
    """Run `divide(points, max_groups)` on each stratum, and dissolve its cells that are small."""
    order, bounds = runs(problem.strata)
    quotas = problem.quotas()
    labels = (np.cumsum(quotas) - quotas)[problem.strata]
    for stratum in np.flatnonzero(quotas > 1).tolist():
        rows = order[bounds[stratum] : bounds[stratum + 1]]
        part, people = problem.points[rows], select(problem.people, rows)
        cells = divide(part, int(quotas[stratum]))
        labels[rows] += _dissolve_small(part, cells, people, problem.k, pool.size)
    return ranks([labels])


def by_mdav(
    problem: Problem,
    rng: np.random.Generator,
    pool: ThreadPool,
    progress: Progress,
    block_groups: int | None = None,
) -> np.ndarray:
    """MDAV on each stratum, or on blocks of nearby rows that make `block_groups` groups at most."""
    problem = problem.divided_by_gaps()
    points, strata, people, k = problem.points, problem.strata, problem.people, problem.k

    def within(parts: np.ndarray, rows: np.ndarray, size: int) -> np.ndarray:
        order, bounds = blocks(rows, parts, (block_groups or len(rows)) * size, size, rng)
        labels = np.empty(len(rows), np.int64)
        labels[order] = mdav(rows[order], bounds, size, pool)
        return labels

    def divide(part: np.ndarray, max_groups: int) -> np.ndarray:
        size = len(part) // max_groups
        return within(np.zeros(len(part), np.int64), part, size + (len(part) // size > max_groups))

    if problem.is_limited:
        return _in_each_stratum(problem, pool, divide)
    if people is None:
        return ranks([within(strata, points, k)])

    # Everyone's first rows are grouped together, then the second, so no group has a person twice.
    layers = ranks([strata, occurrences(ranks([strata, people]))])
    full = (np.bincount(layers) >= k)[layers]
    labels = len(points) + strata  # The rows of layers with too few people are shared out below.
    labels[full] = within(layers[full], points[full], k)
    order, bounds = runs(strata)
    for stratum in np.unique(strata[~full]).tolist():
        rows = order[bounds[stratum] : bounds[stratum + 1]]
        labels[rows] = _dissolve_small(points[rows], labels[rows], people[rows], k, pool.size)
    return ranks([strata, labels])


def by_codebook(
    method: str, problem: Problem, rng: np.random.Generator, pool: ThreadPool, progress: Progress
) -> np.ndarray:
    """The cells of a codebook for each stratum, designed by a method of `FloatVQ`."""
    rows_done, n_rows = 0, len(problem.points)
    width = max(len(problem.gap_axes), problem.gap_axes.max() + 1)  # This omits the padding.

    def divide(part: np.ndarray, max_groups: int) -> np.ndarray:
        nonlocal rows_done
        vq = FloatVQ(
            min(max_groups, int(ranks(part.T).max()) + 1),
            method=method,
            random_state=rng,
            n_threads=pool.size,
            progress=lambda done, total: progress(rows_done + len(part) * done // total, n_rows),
        ).fit(part[:, :width])
        rows_done += len(part)
        return vq.labels_

    return _in_each_stratum(problem.divided_by_gaps(), pool, divide)


def by_annealing(
    problem: Problem, rng: np.random.Generator, pool: ThreadPool, progress: Progress
) -> np.ndarray:
    """MDAV in linear time, improved by simulated annealing."""
    k, people, points = problem.k, problem.people, problem.points
    distinct = ranks([problem.strata, *points.T])
    copies = count_people(distinct, people)
    if copies.min() >= k and len(copies) <= problem.max_groups:
        return distinct

    # A common row takes part with 2k - 1 people: a group, and all that another could borrow.
    # The rest are a group of their own, or their groups would crowd out every other neighbour.
    if people is None:
        place = occurrences(distinct)
    else:
        place = ranks([distinct, people]) - (np.cumsum(copies) - copies)[distinct]
    active = (place < 2 * k - 1) | (copies[distinct] < 3 * k - 1) | problem.is_limited
    part = problem if active.all() else problem.of_rows(np.flatnonzero(active))

    block_groups = int(MAX_START_WORK / len(part.points) / (points.shape[1] + 4))
    block_groups = max(block_groups, MIN_START_BLOCK_GROUPS)
    start = by_mdav(part, rng, pool, progress, block_groups)
    if problem.is_limited and problem.max_groups <= block_groups:
        # With few groups, the best ones are far from equal in size, as in k-means.
        cells = by_codebook("auto", problem, rng, pool, Reporter(False))
        start = min(start, cells, key=lambda labels: moments(points, labels)[1].sum())
    labels = distinct + len(points)
    labels[active] = anneal(part, start, rng, pool, progress)
    return ranks([problem.strata, labels])


METHODS: dict[str, Callable[[Problem, np.random.Generator, ThreadPool, Progress], np.ndarray]] = {
    "auto": by_annealing,
    "mdav": by_mdav,
    "lbg": partial(by_codebook, "lbg"),
    "mlbg": partial(by_codebook, "mlbg"),
}
