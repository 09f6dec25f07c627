"""Assigning rows to cells of limited size, at a low total cost.

It is a transportation problem, which an auction solves; see `_core/search/auction.pyx`. A *phase*
gives every row a place. With a small step it ends near the optimum, but if prices have far to go it
takes many bids. So the step rises while a phase is slow, and later phases lower it again. Prices
prove a lower bound on the total cost, which says when to stop. Time and memory are O(N) beside
that of a few searches of all rows, and of some tens where whole clumps of rows must move.
"""

import math
from typing import NamedTuple

import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.auction import Auction
from softvq._core.search.shortlists import Shortlists
from softvq._search.searcher import Searcher

TABLE_BYTES, MIN_TABLE_ROWS_A_THREAD = 2**21, 96  # Rows are listed in blocks of this size.
MIN_WEIGHT = 2.0**-20  # of the largest. A row without weight still prefers the nearer cell.

# The least step of a rough phase and the first of the fine ones, as shares of the mean cost.
ROUGH_STEP, FINE_STEP = 0.01, 0.002
ROUGH_STEP_FALL, FINE_STEP_FALL, MAX_FINE_PHASES = 2, 4, 16  # from one phase to the next
# The unit of *work* is a bid. A row's new list costs RENEWAL_WORK, and a look at it REVIEW_WORK.
RENEWAL_WORK, REVIEW_WORK = 4, 0.1
# After this much work for each row, and this much in all, the step rises half-way, in logarithms,
# to RISE_SHARE of the way that prices have left to go. That is judged on PROBED_ROWS.
WORK_EACH, MIN_WORK, RISE_SHARE, PROBED_ROWS = 1.5, 2**12, 0.5, 32
WARM_PATIENCE = 3  # A step that an earlier phase has found gets so many times that work.
# Few waiting rows often find a short way round. So the step grows by no more than the first factor,
# and the second times their share of all rows.
MIN_STEP_GROWTH, WAITING_STEP_GROWTH = 2, 100
MIN_STEP = 1e-12  # of a charge. A smaller step would be lost in rounding.
# Fine phases end within this share of the optimum, and as much again for each bid a row so far.
TOLERANCE, MAX_TOLERANCE = 2e-4, 0.01
# The bound is loose where many rows tie. A phase that gains this factor less may end so much above.
STALLED_FACTOR = 5
# Prices cannot fall in a phase. If the places that are left over are too dear, all prices are cut
# by this share of theirs, and the next step is at least this share of the cut.
CUT_SHARE, CUT_STEP_SHARE = 0.6, 1 / 32
# Lists are made anew once the codevectors' moves have changed the cost by this share.
MAX_DRIFT = 0.03
# Prices are first found on one row in so many, if a cell then has room for MIN_PILOT_CAP. Those
# that took less work for each row than the last number are mostly the noise of the sample.
PILOT_THINNING, MIN_PILOT_CAP, MIN_PILOT_WORK_EACH = 8, 8, 1
# Longer rows are read where they are, through an index, and shorter ones are copied.
MAX_COPIED_ROW_BYTES = 256


class Placement(NamedTuple):
    labels: np.ndarray
    scores: np.ndarray  # of each row's distance to its codevector


class CappedRows(NamedTuple):
    """The rows `stored[order]`, for cells of at most `cap`. There must be room for them all."""

    stored: np.ndarray
    order: np.ndarray
    cap: int
    weights: np.ndarray | None = None  # as `relative_weights` gives them
    groups: np.ndarray | None = None  # If given, the cap holds within each group apart.

    def chosen(self, ids: np.ndarray) -> "CappedRows":
        weights, groups = (None if given is None else given[ids] for given in self[3:])
        return CappedRows(self.stored, self.order[ids], self.cap, weights, groups)

    def thinned(self, factor: float) -> tuple[np.ndarray, "CappedRows"]:
        """About one row in `factor`, which fill their cells as tightly; and first their numbers."""
        n, cap = len(self.order), math.ceil(self.cap / factor)
        count = n * cap // self.cap
        ids = np.arange(count) * n // count
        return ids, self.chosen(ids)._replace(cap=cap)


def relative_weights(weights: np.ndarray | None) -> np.ndarray | None:
    return None if weights is None else np.maximum(weights / weights.max(), MIN_WEIGHT)


def pilot_search(rows: CappedRows, searcher: Searcher, pool: ThreadPool) -> "CappedSearch | None":
    """A search of a few of the rows whose prices are a good start, if prices take work to find."""
    if not PILOT_THINNING * MIN_PILOT_CAP <= rows.cap < len(rows.order):
        return None
    few = rows.thinned(PILOT_THINNING)[1]
    search = CappedSearch(few, searcher, pool, pilot_search(few, searcher, pool))
    search.rough()
    return search if search.work_each > MIN_PILOT_WORK_EACH else None


class CappedSearch:
    """Rows among a searcher's codevectors. It may go on from the prices of an `earlier` search.

    Results depend on the order of the rows, and not on the threads or the instruction set.
    """

    def __init__(
        self,
        rows: CappedRows,
        searcher: Searcher,
        pool: ThreadPool,
        earlier: "CappedSearch | None" = None,
    ) -> None:
        self._rows, self._searcher, self._pool = rows, searcher, pool
        self._n_rows, self._size = len(rows.order), len(searcher.centers.values)
        self._n_cells = self._size * (1 if rows.groups is None else int(rows.groups.max()) + 1)
        self._lists = Shortlists(self._n_rows, self._size, self._n_cells, *rows[3:])
        self._auction = Auction(self._lists, rows.cap, pool)
        self._prices, self._noise = (
            self._auction.prices,
            np.random.default_rng(0).random(2 * self._size),
        )
        self._step = self.work_each = self._drift = self._mean_cost = 0.0
        if earlier:
            self._prices[:], self._step = earlier._prices, earlier._step
            self.work_each, self._mean_cost = earlier.work_each, earlier._mean_cost
        self._renew_all()

    def follow(self, searcher: Searcher) -> float:
        """Take new codevectors for the last phase's cells. Returns the share of the cost saved."""
        rows, auction, before = self._rows, self._auction, self._auction.costs.sum()
        view = searcher.metric.encoding.view(rows.stored, None, rows.order, self._pool)
        searcher.measure_lists(self._lists, view, auction.labels, auction.costs, self._pool)
        gain = float(1 - auction.costs.sum() / before) if before else 0
        # Codevectors that move far towards the rows leave the prices little to do.
        left = (1 - max(gain, 0)) ** 2
        self._prices *= left
        self._step, self._mean_cost = left * self._step, float(auction.costs.mean())
        self._searcher, self._drift = searcher, self._drift + abs(gain)
        if self._drift > MAX_DRIFT:
            self._renew_all()
        return gain

    def rough(self) -> Placement:
        """The result of one phase."""
        patience = self._patience()
        self._step = max(self._step / ROUGH_STEP_FALL, ROUGH_STEP * self._scale())
        self._phase(patience)
        if self._unsold().sum() > self._tolerance() * self._auction.costs.sum():
            self._cut_prices(self._unsold())
        return self._placement()

    def fine(self) -> Placement:
        """The best result of the phases that it takes to come close to the optimum."""
        auction, prices, least, lower_bound, patience = (
            self._auction,
            self._prices,
            math.inf,
            0,
            self._patience(),
        )
        self._step = max(self._step / FINE_STEP_FALL, FINE_STEP * self._scale())
        for _ in range(MAX_FINE_PHASES):
            step = self._step
            self._phase(patience)
            patience *= 2 if self._step > step else 1
            charges, unsold = np.minimum(self._least_charges(), self._lists.bounds), self._unsold()
            regret = (auction.costs + prices[auction.labels] - charges).sum()
            lower_bound = max(lower_bound, auction.costs.sum() - regret - unsold.sum())
            auction.settle()
            total = auction.costs.sum()
            allowed = self._tolerance() * total
            allowed *= STALLED_FACTOR if STALLED_FACTOR * abs(least - total) < allowed else 1
            if total < least:
                least, best = total, self._placement()
            if least - lower_bound <= allowed:
                break
            if unsold.sum() > regret:
                self._cut_prices(unsold)
            else:  # A coarse step has left every price too high by about that much.
                np.maximum(prices - self._step, 0, out=prices)
                self._step /= FINE_STEP_FALL
        return best

    def _patience(self) -> float:
        return WARM_PATIENCE if self._step else 1

    def _scale(self) -> float:
        """The mean cost, or if that is 0 or not known yet, whatever else gives steps a size."""
        scale = self._mean_cost or self._least_charges().mean() or self._lists.bounds.mean()
        return float(scale) if 0 < scale < math.inf else 1

    def _tolerance(self) -> float:
        return min(TOLERANCE * (1 + self.work_each), MAX_TOLERANCE)

    def _least_charges(self) -> np.ndarray:
        return self._lists.least_charges(self._prices, self._pool)

    def _unsold(self) -> np.ndarray:
        """What the places that are left over in each cell are priced at."""
        return self._prices * (self._rows.cap - self._auction.counts())

    def _cut_prices(self, unsold: np.ndarray) -> None:
        cut = CUT_SHARE * float((self._prices * (unsold / unsold.sum())).sum())
        np.maximum(self._prices - cut, 0, out=self._prices)
        self._step = max(self._step, CUT_STEP_SHARE * cut)

    def _phase(self, patience: float) -> None:
        """Give every row a place. More `patience` allows more work before the step rises."""
        auction, bounds, n = self._auction, self._lists.bounds, self._n_rows
        allowed, work = patience * max(MIN_WORK, WORK_EACH * n), 0.0
        auction.open(self._step)
        while True:
            work += auction.bid(self._step, int(allowed - work))
            if auction.n_waiting == 0:
                break
            # Lists that would soon run out are renewed as well, or each would take a turn here.
            stale = np.flatnonzero(self._least_charges() > bounds + self._step).astype(np.int32)
            if work >= allowed:
                self.work_each, work = self.work_each + work / n, 0
                self._raise_step()
            self._renew(self._lists, self._rows, stale, self._prices, self._step)
            work += RENEWAL_WORK * len(stale) + REVIEW_WORK * n
        self.work_each += work / n
        floor = self._prices.min()  # Only their differences matter.
        self._prices -= floor
        bounds -= floor

    def _raise_step(self) -> None:
        """By how far prices must rise until a typical waiting row would take a cell with room.

        The nearest such cell may have room for few of them, so only some cells are on offer.
        """
        waiting, cap = self._auction.waiting(), self._rows.cap
        offered = np.flatnonzero(self._auction.counts() < cap)[:: len(waiting) // cap + 1]
        offers = np.full(self._n_cells, np.inf)
        offers[offered] = self._prices[offered]
        probed = self._rows.chosen(waiting[:: len(waiting) // PROBED_ROWS + 1])
        ids, charges = np.arange(len(probed.order), dtype=np.int32), []
        lists = Shortlists(len(ids), self._size, self._n_cells, *probed[3:])
        for prices in self._prices, offers:
            self._renew(lists, probed, ids, prices, 0)
            charges.append(lists.least_charges(prices, self._pool))
        wanted = math.sqrt(RISE_SHARE * np.median(charges[1] - charges[0]) / self._step)
        most = MIN_STEP_GROWTH + WAITING_STEP_GROWTH * len(waiting) / self._n_rows
        self._step = max(self._step * min(max(1, wanted), most), MIN_STEP * charges[0].max())

    def _renew_all(self) -> None:
        every = np.arange(self._n_rows, dtype=np.int32)
        self._renew(self._lists, self._rows, every, self._prices, self._step / FINE_STEP_FALL)
        self._drift = 0

    def _renew(
        self, lists: Shortlists, rows: CappedRows, ids: np.ndarray, prices: np.ndarray, noise: float
    ) -> None:
        searcher, encoding, pool = self._searcher, self._searcher.metric.encoding, self._pool
        count = TABLE_BYTES // (8 * self._size + encoding.row_bytes)
        count = max(count, MIN_TABLE_ROWS_A_THREAD * pool.size)
        for at in range(0, len(ids), count):
            block = ids[at : at + count]
            if encoding.row_bytes > MAX_COPIED_ROW_BYTES:
                view = encoding.view(rows.stored, None, rows.order[block], pool)
            else:
                view = encoding.view(rows.stored[rows.order[block]], pool=pool)
            searcher.renew_lists(lists, block, view, prices, noise * self._noise, pool)

    def _placement(self) -> Placement:
        auction, weights = self._auction, 1 if self._rows.weights is None else self._rows.weights
        return Placement(auction.labels % np.int32(self._size), auction.costs / weights)
