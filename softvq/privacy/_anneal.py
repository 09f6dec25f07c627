"""Annealing a partition, in rounds over ever different blocks of groups.

This is simulated annealing (S. Kirkpatrick, C. Gelatt and M. Vecchi, Science 220, 1983).
All work is fixed by counts, never by the clock. An offer is one proposed swap or move.
Larger setbacks are accepted where groups are more spread out, so that dense and sparse regions
improve together. The penalty for an unsafe group rises as the temperature falls.
"""

import math

import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool
from softvq._utils.progress import Progress
from softvq.privacy._blocks import blocks
from softvq.privacy._order import one_row_each, ranks
from softvq.privacy._problem import Problem
from softvq.privacy._regroup import anneal_round

# Work is counted in columns: an offer costs the points' width, plus this overhead.
OFFER_OVERHEAD_WORK = 20
PEOPLE_WORK_FACTOR = 3  # Where people repeat, counting them makes an offer this much dearer.
SMALL_TABLE_WORK = 8e8  # Even a small table gets this much, which takes about a second.
MAX_BLOCK_WORK = 3e7  # This bounds one task, and so the wait for Ctrl-C.
MIN_OFFERS_PER_ROW = 300
MAX_OFFERS_PER_PAIR = 40  # Past this many for each pair of rows, a tiny table has tried everything.
BLOCK_OFFERS_PER_ROW = 25  # A block is small enough to make this many within its bound on work.
SWEEP_OFFERS_PER_ROW = 4  # An average group makes this many before the next has its turn.
MIN_BLOCK_GROUPS, MAX_BLOCK_GROUPS = 16, 512  # Finding neighbours takes the square of this.
MIN_ROUNDS, MAX_ROUNDS = 12, 60  # Each round cuts new blocks and finds new neighbours.
# Temperatures are shares of a group's error per row and dimension. The first is HEATING times the
# cube root of the offers per row, since a short schedule would not win back what more heat undoes.
HEATING, MAX_TEMPERATURE, MIN_TEMPERATURE = 0.3, 5, 0.7
MIN_UNSAFE_COST, MAX_UNSAFE_COST = 1.0, 100.0  # An unsafe column of a group counts as this error.


def moments(points: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the squared error of each group."""
    sizes = np.bincount(labels)
    centers, errors = np.empty((len(sizes), points.shape[1])), np.zeros(len(points))
    for at, column in enumerate(points.T):
        centers[:, at] = np.bincount(labels, column) / sizes
        errors += (column - centers[:, at][labels]) ** 2
    return centers, np.bincount(labels, errors)


def _offer_work(problem: Problem) -> int:
    work = problem.points.shape[1] + OFFER_OVERHEAD_WORK
    return work if problem.people is None else work * PEOPLE_WORK_FACTOR


class Partition:
    """Groups that rounds of annealing change. The arrays have an entry for each label.

    The kernel wants the rows in the order of their groups, so each round lays them out anew.
    """

    def __init__(
        self,
        problem: Problem,
        labels: np.ndarray,
        rng: np.random.Generator,
        pool: ThreadPool,
        mending: bool = False,
    ) -> None:
        self._problem, self._labels, self._rows = problem, labels, np.arange(len(labels))
        self._rng, self._pool, self._mending = rng, pool, mending
        self.centers, self.errors = moments(problem.points, labels)
        self.sizes = np.bincount(labels)
        self.unsafe = np.zeros(len(self.sizes), bool)
        self.run_round(np.zeros(len(self.sizes)), 0, MAX_UNSAFE_COST)

    def labels(self) -> np.ndarray:
        """Each row's group. Groups are numbered block by block, so neighbours tend to be alike."""
        return ranks([self._labels])[np.argsort(self._rows)]

    def run_round(
        self,
        offers: np.ndarray,
        temperature: float,
        unsafe_cost: float,
        in_strata: bool = True,
        nearby: bool = True,
    ) -> None:
        """Let each group make its `offers` to others of its block.

        A block is `nearby` groups or random ones, of one stratum or of any. Random blocks of any
        strata bring together the unsafe groups and the scarce amounts that could hide theirs.
        """
        problem, rng, used = self._problem, self._rng, np.flatnonzero(self.sizes)
        n_rows, offer_work = len(self._rows), _offer_work(problem)
        block_rows = MAX_BLOCK_WORK / BLOCK_OFFERS_PER_ROW / offer_work
        size = int(np.clip(block_rows * len(used) / n_rows, MIN_BLOCK_GROUPS, MAX_BLOCK_GROUPS))
        kinds = problem.strata[one_row_each(self._labels)[used]] * in_strata
        if not (in_strata or nearby):
            scarce = problem.amounts[:, np.count_nonzero(problem.amounts, axis=0) <= size]
            holders = np.bincount(self._labels, scarce.any(axis=1), len(self.sizes))
            kinds += (self.unsafe | (holders > 0))[used]
        centers = self.centers[used] if nearby else rng.random((len(used), 1))
        order, bounds = blocks(centers, kinds, size, 1, rng)
        used = used[order]
        place = np.empty(len(self.sizes), np.int64)
        place[used] = np.arange(len(used))
        by_group = np.argsort(place[self._labels] * n_rows + np.arange(n_rows))
        self._problem, self._rows = problem.of_rows(by_group), self._rows[by_group]
        starts = np.concatenate([[0], np.cumsum(self.sizes[used])])

        sweeps = math.ceil(offers.sum() / max(1, self.sizes @ (offers > 0)) / SWEEP_OFFERS_PER_ROW)
        busiest = np.add.reduceat(offers[used], bounds[:-1]).max() * offer_work
        tries = np.ceil(offers[used] / max(1, busiest / MAX_BLOCK_WORK) / max(1, sweeps))
        room = (
            problem.max_groups - len(used) if problem.max_groups < n_rows // problem.k else n_rows
        )
        self._labels, self.centers, self.errors, self.penalties, self.unsafe = anneal_round(
            self._problem,
            starts,
            bounds,
            np.diff(starts[bounds] * room // n_rows),  # Blocks share the room for new groups.
            tries.astype(np.int64),
            temperature * self.errors[used] / self.sizes[used],
            unsafe_cost,
            self._mending,
            sweeps,
            int(rng.integers(2**63)),
            self._pool,
        )
        self.sizes = np.bincount(self._labels, minlength=len(self.errors))
        self.cost = self.errors.sum() + self.penalties.sum()


def anneal(
    problem: Problem,
    labels: np.ndarray,
    rng: np.random.Generator,
    pool: ThreadPool,
    progress: Progress,
) -> np.ndarray:
    """A partition that costs no more than `labels`, counting error, blanks and unsafe groups."""
    n_rows, width = problem.points.shape
    offers = SMALL_TABLE_WORK / _offer_work(problem) / n_rows
    offers = max(MIN_OFFERS_PER_ROW, min(offers, MAX_OFFERS_PER_PAIR * n_rows))
    n_rounds = min(MAX_ROUNDS, max(MIN_ROUNDS, int(math.sqrt(offers) / 2)))

    # A step changes a group's error by less, the more dimensions the rows' errors span.
    # The mean squared cosine between two rows' errors estimates one over that number.
    sample = rng.integers(n_rows, size=min(1000, 2 + 10**6 // width))
    errors = problem.points[sample] - moments(problem.points, labels)[0][labels[sample]]
    lengths = (errors**2).sum(axis=1)
    errors = errors[lengths > 0] / np.sqrt(lengths[lengths > 0, None])
    cosines = (errors[1:] * errors[:-1]).sum(axis=1)
    unit = max(float(np.mean(cosines**2)) if len(cosines) else 0, 1 / width)
    hottest = min(HEATING * offers ** (1 / 3), MAX_TEMPERATURE)
    temperatures = [*(unit * np.geomspace(hottest, MIN_TEMPERATURE, n_rounds - 1)), 0]

    groups = Partition(problem, labels, rng, pool)
    start_cost = groups.cost
    for done, unsafe_cost in enumerate(np.geomspace(MIN_UNSAFE_COST, MAX_UNSAFE_COST, n_rounds)):
        progress(done + 1, n_rounds + 2)  # The start is one more step, and so is the report.
        weights = np.sqrt(groups.sizes * groups.errors)  # Groups with more error get more offers.
        weights *= offers / n_rounds * n_rows / (weights.sum() or 1)
        groups.run_round(weights, temperatures[done], unsafe_cost)
    return groups.labels() if groups.cost < start_cost else labels
