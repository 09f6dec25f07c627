"""The auction and its lists, against NumPy and SciPy's exact assignment."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from benchmarks.reference.search import distances
from softvq import FloatCodebook, FloatVQ
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.auction import Auction
from softvq._core.search.shortlists import Shortlists
from softvq._encodings.centers import Codevectors
from softvq._metrics.catalogue import BIT_METRICS, REAL_METRICS
from softvq._search.bidding import CappedRows
from softvq._search.capped import CappedSearch, pilot_market
from softvq._search.searcher import Searcher

ONE, LISTED = ThreadPool(1), 8
seeds = st.integers(0, 2**32).map(np.random.default_rng)


def problem(rng, name, n, size, dim=40):
    """Stored rows, a searcher, and the table of their scores. The rows crowd a few of the cells."""
    if name in BIT_METRICS:
        metric, centres = BIT_METRICS[name](dim), rng.random((size, dim)) < 0.4
        bits = centres[rng.integers(1 + size // 3, size=n)] ^ (rng.random((n, dim)) < 0.2)
        rows, codes = (metric.encoding.codevectors(1.0 * part, ONE) for part in (bits, centres))
        table = distances(1.0 * bits, 1.0 * centres).round()
        if name == "jaccard":
            table /= np.maximum(1, (bits[:, None] | centres).sum(axis=2))
    else:
        metric, codes = REAL_METRICS["euclidean"](dim, np.dtype(name)), rng.normal(size=(size, dim))
        rows = codes[rng.integers(1 + size // 3, size=n)] + rng.normal(size=(n, dim))
        rows, codes = rows.astype(name), codes.astype(name)
        table = np.square(rows[:, None].astype(float) - codes).sum(axis=2)
    return rows, Searcher(metric, Codevectors(codes)), table


def listed(rows, searcher, prices, weights=None):
    size, ids = len(prices), np.arange(len(rows), dtype=np.int32)
    lists, view = Shortlists(len(rows), size, size, weights), searcher.metric.encoding.view(rows)
    searcher.renew_lists(lists, ids, view, prices, np.zeros(2 * size), ONE)
    return lists


def least_total(costs, cap):
    places = np.repeat(costs, cap, axis=1)
    return places[linear_sum_assignment(places)].sum()


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("name", ["hamming", "jaccard", "f4", "f8"])
@pytest.mark.parametrize("size", [1, 8, 9, 37, 600])
def test_a_list_has_the_least_charges_and_its_bound_is_the_next(rng, name, size):
    rows, searcher, table = problem(rng, name, 70, size)
    prices, weights = rng.random(size) * table.std(), rng.uniform(0.1, 1, 70)
    lists, charges = listed(rows, searcher, prices, weights), weights[:, None] * table + prices
    ranked = np.sort(np.pad(charges, ((0, 0), (0, LISTED)), constant_values=np.inf))
    np.testing.assert_allclose(lists.least_charges(prices, ONE), ranked[:, 0], rtol=1e-12)
    np.testing.assert_allclose(lists.bounds, ranked[:, LISTED], rtol=1e-12)
    for cell in range(min(size, 20)):  # At these prices, a row tells whether it lists the cell.
        only = np.where(np.arange(size) == cell, prices, np.inf)
        has_cell = np.isfinite(lists.least_charges(only, ONE))
        np.testing.assert_array_equal(has_cell, charges[:, cell] < ranked[:, LISTED] * (1 - 1e-12))


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("name", ["hamming", "jaccard", "f4"])
def test_lists_are_measured_among_other_codevectors(rng, name):
    rows, searcher, table = problem(rng, name, 50, 8)
    lists, labels = listed(rows, searcher, np.zeros(8)), rng.integers(8, size=50, dtype=np.int32)
    other, costs = (
        Searcher(searcher.metric, Codevectors(searcher.centers.values[::-1].copy())),
        np.empty(50),
    )
    other.measure_lists(lists, searcher.metric.encoding.view(rows), labels, costs, ONE)
    prices = rng.random(8)
    np.testing.assert_allclose(costs, table[np.arange(50), 7 - labels])
    np.testing.assert_allclose(lists.least_charges(prices, ONE), (table[:, ::-1] + prices).min(1))


@given(seeds, st.sampled_from(["hamming", "f8"]), st.integers(1, 12), st.floats(0.01, 3))
def test_an_auction_ends_with_every_row_within_a_step_of_its_best(rng, name, cap, step):
    n = int(rng.integers(1, 8 * cap + 1))
    rows, searcher, table = problem(rng, name, n, 8)
    auction = Auction(listed(rows, searcher, np.zeros(8)), cap, ONE)
    auction.open(step)
    auction.bid(step, 10**8)
    labels, charges = auction.labels, table + auction.prices
    assert auction.n_waiting == 0
    np.testing.assert_array_equal(auction.counts(), np.bincount(labels, minlength=8))
    assert auction.counts().max() <= cap
    assert not auction.prices[auction.counts() < cap].any()
    assert (charges[np.arange(n), labels] <= charges.min(axis=1) + step + 1e-9).all()
    auction.settle()
    np.testing.assert_allclose(auction.costs, table[np.arange(n), labels])
    assert (auction.costs <= table[:, auction.counts() < cap].min(1, initial=np.inf) + 1e-9).all()


@given(seeds, st.integers(1, 12), st.floats(0, 2))
def test_a_reserve_keeps_every_row_within_a_step_of_its_best(rng, cap, share):
    n, step = int(rng.integers(1, 8 * cap + 1)), 0.1
    rows, searcher, table = problem(rng, "f8", n, 8)
    auction = Auction(listed(rows, searcher, np.zeros(8)), cap, ONE)
    auction.open(step)
    auction.bid(step, 10**8)
    before, floor = auction.prices.copy(), share * auction.prices.max()
    auction.reserve(floor)
    np.testing.assert_array_equal(auction.prices, np.maximum(before, floor))
    placed = np.delete(auction.labels, auction.waiting())
    np.testing.assert_array_equal(auction.counts(), np.bincount(placed, minlength=8))
    auction.bid(step, 10**8)
    charges = table + auction.prices
    assert auction.n_waiting == 0
    assert (auction.prices[auction.counts() < cap] == floor).all()
    assert (charges[np.arange(n), auction.labels] <= charges.min(axis=1) + step + 1e-9).all()


@pytest.mark.parametrize("name", ["hamming", "jaccard", "f4"])
@pytest.mark.parametrize(("size", "cap"), [(3, 200), (30, 20), (30, 26), (600, 1), (200, 4)])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_total_is_close_to_the_least_possible(rng, name, size, cap, weighted):
    rows, searcher, table = problem(rng, name, 600, size)
    weights = rng.uniform(0.1, 1, 600) ** 2 if weighted else None
    capped = CappedRows(rows, np.arange(600, dtype=np.int32), cap, weights)
    labels, scores = CappedSearch(capped, searcher, ONE, pilot_market(capped, searcher, ONE)).fine()
    assert np.bincount(labels).max() <= cap
    np.testing.assert_allclose(scores, table[np.arange(600), labels])
    costs = table * (1 if weights is None else weights[:, None])
    assert costs[np.arange(600), labels].sum() <= 1.005 * least_total(costs, cap)


def test_the_last_places_are_left_in_the_farthest_cell(rng):
    for _ in range(12):
        rows = rng.standard_t(1.5, (590, 8))
        codes = FloatVQ(60).fit(rows).cluster_centers_
        table = np.square(rows[:, None] - codes).sum(axis=2)
        labels = FloatCodebook(codes).assign(rows, 10)
        assert table[np.arange(590), labels].sum() <= 1.003 * least_total(table, 10)


def test_the_cap_holds_in_each_group_apart(rng):
    rows, searcher, table = problem(rng, "f8", 300, 40)
    groups = rng.permutation(np.arange(300, dtype=np.int32) % 10)
    capped = CappedRows(rows, np.arange(300, dtype=np.int32), 1, groups=groups)
    labels, scores = CappedSearch(capped, searcher, ONE).fine()
    assert len(set(zip(groups, labels, strict=True))) == 300
    assert scores.sum() <= 1.005 * sum(least_total(table[groups == g], 1) for g in range(10))


def test_a_pilot_saves_work_where_a_clump_must_move(rng):
    rows, searcher, _ = problem(rng, "f4", 6400, 50, dim=4)
    capped = CappedRows(rows / 10, np.arange(6400, dtype=np.int32), 128)
    pilot = pilot_market(capped, searcher, ONE)
    cold, warm = (CappedSearch(capped, searcher, ONE, earlier) for earlier in (None, pilot))
    cold.rough()
    warm.rough()
    assert warm.market.work_each - pilot.work_each < cold.market.work_each / 2
