"""Assigning rows to cells of limited size, at a low total cost.

It is a transportation problem, which phases of `bidding` solve with smaller and smaller steps. The
prices give a lower bound on the total cost, which says when to stop. Memory is O(N). Time is that
of a few searches of all rows, and of some tens where whole clumps of rows must move.
"""

import math
from typing import NamedTuple

import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool
from softvq._search.bidding import MIN_STEP, Bidding, CappedRows
from softvq._search.searcher import Searcher

# The least step of a rough phase and the first of the fine ones, as shares of a row's usual cost.
ROUGH_STEP, FINE_STEP = 0.01, 0.002
# The step falls by the first factor among new codevectors, and by the second between fine phases.
FIRST_STEP_FALL, FINE_STEP_FALL, MAX_FINE_PHASES = 2, 4, 16
OVERSHOOT_STEPS = 2  # A phase leaves prices too high by about so many of its steps.
WARM_PATIENCE = 3  # It is that of a phase whose step an earlier one has found.
# A step must come down to MAX_STEP times the mean cost. Where the mean is over FAR_MEAN_FACTOR
# times the median, it must come down to MAX_BULK_STEP times that.
MAX_STEP, FAR_MEAN_FACTOR, MAX_BULK_STEP, MEDIAN_SAMPLE_ROWS = 2, 50, 0.2, 1024
MAX_BULK_PHASES, BULK_PATIENCE = 32, 64
# Fine phases end within this share of the bound, and as much again for each bid a row so far.
# The bids of fewer rows than the last number take little time, and count for less.
TOLERANCE, MAX_TOLERANCE, MIN_DEAR_ROWS = 2e-4, 0.01, 2**13
# The bound is loose where many rows tie. So the tolerance is this many times wider after a phase
# that has gained this many times less than it.
STALLED_FACTOR = 5
# If the places that a rough phase leaves over are too dear, all prices are cut by this share of
# theirs, and the next step is at least this share of the cut. It takes no bids, but may overshoot.
CUT_SHARE, CUT_STEP_SHARE = 0.6, 1 / 32
MAX_DRIFT = 0.03  # Lists are made anew once moving codevectors have changed the cost by this share.
# Prices are first found on one row in so many, if a cell then has room for MIN_PILOT_CAP. Those
# that took less work for each row than the last number are mostly the noise of the sample.
PILOT_THINNING, MIN_PILOT_CAP, MIN_PILOT_WORK_EACH = 8, 8, 1


class Placement(NamedTuple):
    labels: np.ndarray
    scores: np.ndarray  # of each row's distance to its codevector


class Market(NamedTuple):
    """What one search hands on to the next, whose rows or codevectors are similar."""

    prices: np.ndarray
    step: float
    work_each: float
    usual_cost: float


def pilot_market(rows: CappedRows, searcher: Searcher, pool: ThreadPool) -> Market | None:
    """A start from a few of the rows, if prices take work to find."""
    if not PILOT_THINNING * MIN_PILOT_CAP <= rows.cap < len(rows.order):
        return None
    few = rows.thinned(PILOT_THINNING)[1]
    search = CappedSearch(few, searcher, pool, pilot_market(few, searcher, pool))
    search.rough()
    return search.market if search.market.work_each > MIN_PILOT_WORK_EACH else None


class CappedSearch:
    """Rows among a searcher's codevectors.

    Results depend on the order of the rows, and not on the threads or the instruction set.
    """

    def __init__(
        self, rows: CappedRows, searcher: Searcher, pool: ThreadPool, start: Market | None = None
    ) -> None:
        self._bidding = bidding = Bidding(rows, searcher, pool)
        self._auction, self._prices = bidding.auction, bidding.prices
        self._drift = self._usual_cost = 0.0
        if start:
            self._prices[:], bidding.step, bidding.work_each, self._usual_cost = start
        bidding.list_all(bidding.step / FINE_STEP_FALL)

    @property
    def market(self) -> Market:
        return Market(self._prices, self._bidding.step, self._bidding.work_each, self._usual_cost)

    def follow(self, searcher: Searcher) -> float:
        """Take new codevectors for the last phase's cells. Returns the share of the cost saved."""
        bidding, costs = self._bidding, self._auction.costs
        before = costs.sum()
        bidding.measure(searcher)
        gain = float(1 - costs.sum() / before) if before else 0
        # Codevectors that move far towards the rows leave the prices little to do.
        left = (1 - max(gain, 0)) ** 2
        self._prices *= left
        bidding.step *= left
        self._usual_cost = _bulk_cost(costs) or costs.mean()
        self._drift += abs(gain)
        if self._drift > MAX_DRIFT:
            self._drift = 0
            bidding.list_all(bidding.step / FINE_STEP_FALL)
        return gain

    def rough(self) -> Placement:
        """The result of one phase."""
        self._run_phase(self._lower_step(ROUGH_STEP))
        unsold = self._bidding.unsold()
        if unsold.sum() > self._tolerance() * self._auction.costs.sum():
            self._cut_prices(unsold)
        return self._placement()

    def fine(self) -> Placement:
        """The best result of the phases that it takes to come close to the optimum."""
        bidding, auction, prices = self._bidding, self._auction, self._prices
        least, lower_bound, patience = math.inf, 0.0, self._lower_step(FINE_STEP)
        for _ in range(MAX_FINE_PHASES):
            step = bidding.step
            self._run_phase(patience, self._tolerance())
            patience *= 2 if bidding.step > step else 1
            charges = np.minimum(bidding.least_charges(), bidding.lists.bounds)
            regret = (auction.costs + prices[auction.labels] - charges).sum()
            lower_bound = max(lower_bound, auction.costs.sum() - regret - bidding.unsold().sum())
            auction.settle()
            total = auction.costs.sum()
            allowed = self._tolerance() * total
            allowed *= STALLED_FACTOR if STALLED_FACTOR * abs(least - total) < allowed else 1
            if total < least:
                least, best = total, self._placement()
            if least - lower_bound <= allowed:
                break
            self._refine_step()
        return best

    def _lower_step(self, least_share: float) -> float:
        """For a first phase; down to a share of the usual cost. Returns the patience due."""
        bidding = self._bidding
        # Before the first phase, or if all costs are 0, anything will do that gives steps a size.
        scale = self._usual_cost or bidding.least_charges().mean() or bidding.lists.bounds.mean()
        patience = WARM_PATIENCE if bidding.step else 1
        least = least_share * (scale if 0 < scale < math.inf else 1)
        bidding.step = max(bidding.step / FIRST_STEP_FALL, least)
        return patience

    def _run_phase(self, patience: float, max_unsold_share: float | None = None) -> None:
        """A step that suits far rows would put the others in cells at random. After such a step the
        phase is repeated, with ever smaller ones."""
        bidding = self._bidding
        bidding.run_phase(patience, max_unsold_share)
        costs = self._auction.costs
        wanted = MAX_BULK_STEP * _bulk_cost(costs) or MAX_STEP * costs.mean()
        is_in_reach = wanted > FINE_STEP_FALL * MIN_STEP * self._prices.max()
        for _ in range(MAX_BULK_PHASES if is_in_reach else 0):
            if bidding.step <= wanted:
                break
            self._refine_step()
            bidding.run_phase(BULK_PATIENCE, max_unsold_share)

    def _refine_step(self) -> None:
        self._bidding.lower_prices(OVERSHOOT_STEPS * self._bidding.step)
        self._bidding.step /= FINE_STEP_FALL

    def _tolerance(self) -> float:
        work_each = self._bidding.work_each * min(1, self._bidding.lists.n_rows / MIN_DEAR_ROWS)
        return min(TOLERANCE * (1 + work_each), MAX_TOLERANCE)

    def _cut_prices(self, unsold: np.ndarray) -> None:
        cut = CUT_SHARE * float((self._prices * (unsold / unsold.sum())).sum())
        self._bidding.lower_prices(cut)
        self._bidding.step = max(self._bidding.step, CUT_STEP_SHARE * cut)

    def _placement(self) -> Placement:
        labels, weights = self._auction.labels, self._bidding.rows.weights
        scores = self._auction.costs / (1 if weights is None else weights)
        return Placement(labels % np.int32(self._bidding.size), scores)


def _bulk_cost(costs: np.ndarray) -> float:
    """The median cost if far rows dwarf it, and otherwise 0."""
    median = np.median(costs[:: len(costs) // MEDIAN_SAMPLE_ROWS + 1])
    return float(median) if costs.mean() > FAR_MEAN_FACTOR * median else 0
