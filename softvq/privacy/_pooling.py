"""What each group publishes in one numeric column: its mean, a mean shared with others, or a gap.

A pool is a set of groups that share one mean in this column. The union of two safe pools is safe,
so the rules are applied one after the other, and it does no harm when two means coincide.
"""

from dataclasses import dataclass

import numpy as np

from softvq.privacy._columns import NumericColumn
from softvq.privacy._order import runs
from softvq.privacy._people import People, count_people, select
from softvq.privacy._totals import TOTAL_TOLERANCE, published_totals, shares_of_total

MIN_KNOWN = 3  # people behind a mean, unless k is less: of two, each could work out the other
COMMON_SHARE = 0.25  # of a column's values; an outsider can guess that a record has such a value
MIN_SHIFT = 0.1  # of its distance from the common value: how far pooling should move a mean


@dataclass
class Published:
    """For each group its value or NaN, and the numbers of cells that were pooled or replaced."""

    values: np.ndarray
    n_pooled: int
    n_replaced: int


def publish(
    column: NumericColumn,
    groups: np.ndarray,
    strata: np.ndarray,
    people: People,
    k: int,
    rng: np.random.Generator,
) -> Published:
    """`groups` and `people` go by row, and `strata` by group."""
    pools = _Pools(column, groups, people, min(k, MIN_KNOWN))
    if not column.known.all():
        pools.leave_gaps()
        pools.pool_few_known()
    replacements = np.full(len(strata), np.nan)
    for common, is_shared, rare in _common_values(column, people, k):
        exposed = pools.pool_lone_values(common, rare, strata, rng)
        if is_shared:  # No one else is off the common value, so the one who is gets that value.
            replacements[exposed] = common
    replaced = ~np.isnan(replacements)
    values = np.where(replaced, replacements, pools.means()[pools.labels])
    values[~pools.has_mean] = np.nan
    pooled = np.bincount(pools.labels)[pools.labels] > 1
    changed = replaced[groups] & column.known & ~column.capped & (column.values != values[groups])
    return Published(values, int(pools.sizes[pooled].sum()), int(np.count_nonzero(changed)))


def _common_values(
    column: NumericColumn, people: People, k: int
) -> list[tuple[float, bool, np.ndarray]]:
    """Each common value, whether k people have it, and the rows whose value fewer people have."""
    present = np.sort(column.values[column.known])
    span = max(1, int(COMMON_SHARE * len(present)))
    commons = np.unique(present[span:][present[span:] == present[:-span]])
    if not len(commons) or present[0] == present[-1]:
        return []
    distinct, codes = np.unique(column.values, return_inverse=True)
    holders = count_people(codes[~column.capped], select(people, ~column.capped), len(distinct))
    rare = column.known & (column.capped | (holders[codes] < k))
    return [(value, holders[distinct.searchsorted(value)] >= k, rare) for value in commons]


class _Pools:
    """Each group's pool, named by one of its groups, and whether the group publishes a mean."""

    def __init__(self, column: NumericColumn, groups: np.ndarray, people: People, least: int):
        self.column, self.groups, self.people, self.least = column, groups, people, least
        self.sizes = np.bincount(groups)
        self.labels = np.arange(len(self.sizes))
        self.has_mean = np.ones(len(self.sizes), bool)

    def means(self) -> np.ndarray:
        return self.column.means(self.labels[self.groups], len(self.labels))

    def _people_in(self, rows: np.ndarray) -> np.ndarray:
        """How many people each pool has among these rows."""
        pools = self.labels[self.groups[rows]]
        return count_people(pools, select(self.people, rows), len(self.labels))

    def _averaged(self) -> np.ndarray:
        """The rows whose values go into a published mean."""
        return self.column.known & self.has_mean[self.groups]

    def leave_gaps(self) -> None:
        """Give a gap to groups that are mostly gaps, and to more while the total is too high."""
        known = self.column.known
        n_known = np.bincount(self.groups[known], minlength=len(self.sizes))
        self.has_mean = 2 * n_known >= self.sizes
        totals = np.bincount(self.groups, shares_of_total(self.column))
        published = published_totals(n_known, totals, self.sizes)
        excess = published.sum() - 1
        filled = np.flatnonzero(self.has_mean & (n_known < self.sizes))
        filled = filled[np.argsort(n_known[filled] / self.sizes[filled], kind="stable")]
        for group in filled.tolist():
            if excess > TOTAL_TOLERANCE and published[group] < 2 * excess:
                self.has_mean[group] = False
                excess -= published[group]

    def pool_few_known(self) -> None:
        """Join each pool that has too few known values to the pool with the nearest mean."""
        while True:
            counts = self._people_in(self._averaged())
            chain = np.flatnonzero(counts)
            if (counts[chain] >= self.least).all():
                return
            if len(chain) == 1:
                self.has_mean[:] = False
                self.labels = np.arange(len(self.labels))
                return
            means = self.column.scores(self.means()[chain])
            order = np.argsort(means, kind="stable")
            chain, steps = chain[order], np.diff(means[order], prepend=-np.inf, append=np.inf)
            short, upward = counts[chain] < self.least, steps[1:] < steps[:-1]
            joined = (short & upward)[:-1] | (short & ~upward)[1:]
            starts = np.concatenate([[True], ~joined])
            renamed = np.arange(len(self.labels))
            renamed[chain] = chain[starts][np.cumsum(starts) - 1]
            self.labels = renamed[self.labels]

    def pool_lone_values(
        self, common: float, rare: np.ndarray, strata: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Join the pools in which one person alone is off the common value, with a rare one.

        They are joined by lot within their stratum. Partners with near means would lose less, but
        size × mean would then still be near the amount. Returns the groups that found no partner.
        """
        off = self._averaged() & (self.column.values != common)
        n_off = self._people_in(off)
        lone = (n_off == 1) & (self._people_in(off & rare) == 1)
        rows = np.flatnonzero(off & lone[self.labels[self.groups]])
        order, bounds = runs(self.labels[self.groups[rows]], len(self.labels))
        pools = rng.permutation(np.flatnonzero(lone))
        pools = pools[np.argsort(strata[pools], kind="stable")]
        rows = rows[order[bounds[pools]]]  # one for each pool
        owners = rows if self.people is None else self.people[rows]

        # A run is complete with enough people and enough different amounts: equal ones would
        # leave the mean where it was.
        renamed = np.arange(len(self.labels))
        run: list[int] = []
        run_owners, run_amounts, complete = set(), set(), None
        for pool, owner, amount in zip(
            pools.tolist(), owners.tolist(), self.column.values[rows].tolist(), strict=True
        ):
            run.append(pool)
            run_owners.add(owner)
            run_amounts.add(amount)
            renamed[pool] = run[0]
            if min(len(run_owners), len(run_amounts)) >= self.least:
                complete, run, run_owners, run_amounts = run[0], [], set(), set()
        if run and complete is not None:
            renamed[run] = complete
        self.labels = renamed[self.labels]
        if run and complete is None:
            return self._join_another(run[0], common, off)
        return np.zeros(len(self.labels), bool)

    def _join_another(self, pool: int, common: float, off: np.ndarray) -> np.ndarray:
        """Join a pool to the cheapest that has other people off the common value, if any has."""
        own = off & (self.labels[self.groups] == pool)
        others = off & ~(own if self.people is None else np.isin(self.people, self.people[own]))
        partners = np.flatnonzero(self._people_in(others))
        if not len(partners):
            return (self.labels == pool) & (self._people_in(own)[pool] == 1)
        means = self.column.scores(np.append(self.means(), common))
        sizes = np.bincount(self.labels, self.sizes)
        apart = np.abs(means[partners] - means[pool])
        shifts = apart * sizes[partners] / (sizes[partners] + sizes[pool])
        too_near = shifts < MIN_SHIFT * abs(means[pool] - means[-1])
        self.labels[self.labels == pool] = partners[np.lexsort([shifts * apart, too_near])[0]]
        return np.zeros(len(self.labels), bool)
