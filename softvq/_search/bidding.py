"""One *phase* of the auction of `_core/search/auction.pyx`: bidding until every row has a place.

With a small step a phase ends near the optimum, but if prices have far to go it takes many bids. So
the step rises while the bidding is slow. Lists are made anew as prices overtake them.
"""

import math
from typing import NamedTuple

import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.auction import Auction
from softvq._core.search.shortlists import Shortlists
from softvq._search.searcher import Searcher

TABLE_BYTES, MIN_TABLE_ROWS_A_THREAD = 2**23, 96  # Rows are listed in blocks of this size.
MAX_COPIED_ROW_BYTES = 256  # Longer rows are read where they are, through an index.
# The unit of *work* is a bid. A row's new list costs RENEWAL_WORK, and a look at it REVIEW_WORK.
# However few the rows, each turn of renewals also uses up TURN_WORK of the work that is allowed.
RENEWAL_WORK, REVIEW_WORK, TURN_WORK = 4, 0.1, 250
# After this much work for each row, and this much in all, the step rises half-way, in logarithms,
# to RISE_SHARE of the way that prices have left to go. That is judged on PROBED_ROWS.
WORK_EACH, MIN_WORK, RISE_SHARE, PROBED_ROWS = 1.5, 2**12, 0.15, 32
# Few waiting rows often find a short way round. So the step grows by no more than the first factor
# plus the second times their share of all rows, or else by the root of the growth that is wanted.
FEW_WAITING_GROWTH, ALL_WAITING_GROWTH = 2, 100
RESERVE_GROWTH = 2  # The lowest prices rise by so many steps, and then by so many times as much.
MIN_STEP = 1e-12  # of a charge. A smaller step would be lost in rounding.


class CappedRows(NamedTuple):
    """The rows `stored[order]`, for cells of at most `cap`. There must be room for them all."""

    stored: np.ndarray
    order: np.ndarray
    cap: int
    weights: np.ndarray | None = None  # They are above 0 and at most 1.
    groups: np.ndarray | None = None  # If given, the cap holds within each group apart.

    def chosen(self, ids: np.ndarray) -> "CappedRows":
        weights = None if self.weights is None else self.weights[ids]
        groups = None if self.groups is None else self.groups[ids]
        return CappedRows(self.stored, self.order[ids], self.cap, weights, groups)

    def thinned(self, factor: float) -> tuple[np.ndarray, "CappedRows"]:
        """About one row in `factor`, which fill their cells as tightly; and first their numbers."""
        n, cap = len(self.order), math.ceil(self.cap / factor)
        count = n * cap // self.cap
        ids = np.arange(count) * n // count
        return ids, self.chosen(ids)._replace(cap=cap)


class Bidding:
    """An auction for these rows among the codevectors of `searcher`, with its lists and its step.

    `list_all` must come before the first phase.
    """

    def __init__(self, rows: CappedRows, searcher: Searcher, pool: ThreadPool) -> None:
        self.rows, self.searcher, self._pool = rows, searcher, pool
        self.size = len(searcher.centers.values)
        self._n_cells = self.size * (1 if rows.groups is None else int(rows.groups.max()) + 1)
        self.lists = self._empty_lists(rows)
        self.auction = Auction(self.lists, rows.cap, pool)
        self.prices = self.auction.prices
        self.step = 0.0
        self.work_each = 0.0  # It is the work so far, for each row.
        self._noise = np.random.default_rng(0).random(2 * self.size)

    def list_all(self, noise: float) -> None:
        """Make every list anew, with noise up to this size; see `Shortlists.renew`."""
        every = np.arange(self.lists.n_rows, dtype=np.int32)
        self._renew(self.lists, self.rows, every, self.prices, noise)

    def measure(self, searcher: Searcher) -> None:
        """Keep the lists and the labels, and work out their costs among other codevectors."""
        rows, auction, self.searcher = self.rows, self.auction, searcher
        view = searcher.metric.encoding.view(rows.stored, None, rows.order, self._pool)
        searcher.measure_lists(self.lists, view, auction.labels, auction.costs, self._pool)

    def least_charges(self) -> np.ndarray:
        return self.lists.least_charges(self.prices, self._pool)

    def lower_prices(self, amount: float) -> None:
        """Between phases. None falls below 0."""
        np.maximum(self.prices - amount, 0, out=self.prices)
        self.lists.bounds[:] -= amount

    def unsold(self) -> np.ndarray:
        """What the places that are left over in each cell are priced at, above the cheapest."""
        return (self.prices - self.prices.min()) * (self.rows.cap - self.auction.counts())

    def run_phase(self, patience: float, max_unsold_share: float | None = None) -> None:
        """More `patience` allows more work before the step rises.

        At the optimum, only the cheapest cells have places left over. Prices cannot fall, so while
        the `unsold` ones are over the given share of the cost, the lowest prices rise instead.
        """
        auction = self.auction
        auction.open(self.step)
        self._place_all(patience)
        rise = self.step
        while max_unsold_share and self.unsold().sum() > max_unsold_share * auction.costs.sum():
            rise *= RESERVE_GROWTH
            auction.reserve(self.prices.min() + rise)
            self._place_all(patience)
        self.lower_prices(self.prices.min())  # Only their differences matter.

    def _place_all(self, patience: float) -> None:
        auction, bounds, n = self.auction, self.lists.bounds, self.lists.n_rows
        allowed = left = patience * max(MIN_WORK, WORK_EACH * n)
        while True:
            n_bids = auction.bid(self.step, int(left))
            self.work_each += n_bids / n
            if auction.n_waiting == 0:
                break
            # Lists that would soon run out are renewed as well, or each would take a turn here.
            stale = np.flatnonzero(self.least_charges() > bounds + self.step).astype(np.int32)
            if (left := left - n_bids) <= 0:
                left = allowed
                self._raise_step()
            self._renew(self.lists, self.rows, stale, self.prices, self.step)
            work = RENEWAL_WORK * len(stale) + REVIEW_WORK * n
            self.work_each += work / n
            left -= work + TURN_WORK

    def _raise_step(self) -> None:
        """By how far prices must rise until a typical waiting row would take a cell with room.

        The nearest such cell may have room for few of them, so only some cells are on offer. With
        groups all are, or a row's own group might have none.
        """
        waiting, cap = self.auction.waiting(), self.rows.cap
        stride = len(waiting) // cap + 1 if self.rows.groups is None else 1
        offered = np.flatnonzero(self.auction.counts() < cap)[::stride]
        offers = np.full(self._n_cells, np.inf)
        offers[offered] = self.prices[offered]
        probed = self.rows.chosen(waiting[:: len(waiting) // PROBED_ROWS + 1])
        now, offer = (self._probe(probed, prices) for prices in (self.prices, offers))
        wanted = math.sqrt(RISE_SHARE * np.median(offer - now) / self.step)
        most = FEW_WAITING_GROWTH + ALL_WAITING_GROWTH * len(waiting) / self.lists.n_rows
        growth = max(1, min(wanted, most), math.sqrt(wanted))
        self.step = max(growth * self.step, MIN_STEP * now.max())

    def _probe(self, rows: CappedRows, prices: np.ndarray) -> np.ndarray:
        """The least charges of these rows among all cells, at these prices."""
        lists = self._empty_lists(rows)
        self._renew(lists, rows, np.arange(lists.n_rows, dtype=np.int32), prices, 0)
        return lists.least_charges(prices, self._pool)

    def _empty_lists(self, rows: CappedRows) -> Shortlists:
        return Shortlists(len(rows.order), self.size, self._n_cells, rows.weights, rows.groups)

    def _renew(
        self, lists: Shortlists, rows: CappedRows, ids: np.ndarray, prices: np.ndarray, noise: float
    ) -> None:
        encoding, pool = self.searcher.metric.encoding, self._pool
        count = TABLE_BYTES // (8 * self.size + encoding.row_bytes)
        count = max(count, MIN_TABLE_ROWS_A_THREAD * pool.size)
        for at in range(0, len(ids), count):
            block = ids[at : at + count]
            if encoding.row_bytes > MAX_COPIED_ROW_BYTES:
                view = encoding.view(rows.stored, None, rows.order[block], pool)
            else:
                view = encoding.view(rows.stored[rows.order[block]], pool=pool)
            self.searcher.renew_lists(lists, block, view, prices, noise * self._noise, pool)
