"""Searches by radius: every route against all distances, and which route is taken."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import datasets
from benchmarks.reference.search import distances as squared_distances
from softvq import BinaryCodebook, FloatCodebook
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.matches import MatchList
from softvq._encodings.centers import Codevectors
from softvq._metrics.catalogue import BIT_METRICS, REAL_METRICS
from softvq._search import blocks
from softvq._search.routes import Answer, Form, Loop, Route
from softvq._search.searcher import Searcher
from softvq._utils.progress import Share

ONE = ThreadPool(1)
seeds = st.integers(0, 2**32)


def families(rng, n_rows, dim, density, flips):
    """Rows of bits in a few families, whose members differ in about `flips` bits."""
    parents = rng.random((1 + n_rows // 20, dim)) < density
    rows = parents[rng.integers(len(parents), size=n_rows)]
    return 1.0 * (rows ^ (rng.random(rows.shape) < rng.random((n_rows, 1)) * flips / dim))


def assert_finds_all(metric, route, rows, codes, distances, radius, n_threads):
    """On this route, for rows against the codevectors and, with no rows, among the codevectors."""
    searcher, size = Searcher(metric, Codevectors(codes)), len(codes)
    searcher.route = lambda *args, **kwargs: route
    matches = MatchList(size if rows is None else len(rows), size, distances.size)
    with ThreadPool(n_threads) as pool:
        view = None if rows is None else metric.encoding.view(rows)
        searcher.match(view, pool, radius, matches, Share())
        counts, found, others = matches.by_row(pool)
    owners, expected = np.repeat(np.arange(len(counts)), counts), distances <= radius
    np.testing.assert_array_equal(found, distances[owners, others])
    if rows is None:
        owners, others = np.minimum(owners, others), np.maximum(owners, others)
        expected = np.triu(expected, 1)
    np.testing.assert_array_equal(np.sort(owners * size + others), np.flatnonzero(expected))


def bit_case(name, bits, n_rows):
    """The metric, the first rows or None, the others as codevectors, and their distances."""
    metric = BIT_METRICS[name](bits.shape[1])
    rows, codes = bits[:n_rows] if n_rows else bits, bits[n_rows:]
    both = rows @ codes.T
    either = rows.sum(axis=1)[:, None] + codes.sum(axis=1) - both
    distances = (either - both) / (np.maximum(either, 1) if name == "jaccard" else 1)
    rows, codes = (metric.encoding.codevectors(side, ONE) for side in (rows, codes))
    return metric, rows if n_rows else None, codes, distances


@pytest.mark.parametrize("radius", range(6))
def test_every_few_bits_miss_one_of_the_masks(rng, radius):
    places = np.array([*itertools.combinations(range(20), radius)], np.uint64)
    errors = (np.uint64(1) << places).sum(axis=1, dtype=np.uint64)
    for depths in blocks.splits(radius):
        masks = blocks.masks_of(depths, rng.permutation(20))
        assert len(masks) == blocks.count_masks(depths)
        assert ((errors[:, None] & masks[:, 0]) == 0).any(axis=1).all()


@given(
    seeds,
    st.sampled_from([(0, 2), (0, 17), (0, 1300), (1, 40), (400, 900), (700, 1)]),
    st.sampled_from([5, 64, 65, 128, 190, 256, 2100]),
    st.sampled_from([0.03, 0.5]),
    st.integers(0, 12),
    st.sampled_from([1, 3]),
)
def test_sorting_by_blocks(isa, seed, shape, dim, density, radius, n_threads):
    rng = np.random.default_rng(seed)
    metric, *case = bit_case("hamming", families(rng, sum(shape), dim, density, 9), shape[0])
    splits = [depths for depths in blocks.splits(radius) if blocks.count_masks(depths) < 70]
    masks = blocks.masks_of(splits[rng.integers(len(splits))], rng.permutation(dim))
    assert_finds_all(metric, Route(Form.WIDE_WORDS, Loop.BLOCKS, masks), *case, radius, n_threads)


@pytest.mark.parametrize("name", ["hamming", "jaccard"])
@given(
    seeds,
    st.sampled_from([(0, 2), (0, 513), (0, 1300), (1, 4200), (1100, 600), (70, 1)]),
    st.sampled_from([5, 64, 300, 700]),
    st.sampled_from([0.01, 0.3, 0.8]),
    st.sampled_from([0, 0.002, 0.05, 1]),
    st.sampled_from([1, 3]),
)
def test_the_scan_of_sorted_slices(isa, name, seed, shape, dim, density, share, n_threads):
    rng = np.random.default_rng(seed)
    bits = families(rng, sum(shape), dim, density * rng.random((1 + sum(shape) // 20, 1)), 20)
    metric, *case = bit_case(name, bits, shape[0])
    edge = np.quantile(case[-1][:50], share, method="lower")
    radius = np.nextafter(edge, 0) if seed % 3 == 0 else edge
    assert_finds_all(metric, Route(Form.SORTED, Loop.RADIUS), *case, radius, n_threads)


@pytest.mark.parametrize("form", [Form.FLOATS, Form.FILTERED])
@pytest.mark.parametrize("kind", ["plain", "islands", "loud column", "far row", "tiny"])
@pytest.mark.parametrize("n_rows", [0, 1, 150])
def test_the_scan_of_reals(isa, rng, form, kind, n_rows):
    """Bytes are too rough for the middle three, which go on with floats. All sums are exact."""
    values = 1.0 * rng.integers(4, size=(700 + n_rows, 20))
    if kind == "islands":
        values[::2] += 2**20
    if kind == "loud column":
        values[:, 3] *= 2**12
    if kind == "far row":
        values[0] = 2.0**80
    values *= 2.0**-200 if kind == "tiny" else 1
    rows, codes = values[:n_rows] if n_rows else None, values[n_rows:]
    distances = squared_distances(codes if rows is None else rows, codes)
    metric, edge = REAL_METRICS["euclidean"](20, values.dtype), np.sort(distances[-1])[9]
    for radius in (edge, np.nextafter(edge, 0), np.inf):
        assert_finds_all(metric, Route(form, Loop.RADIUS), rows, codes, distances, radius, 2)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "u1"])
@pytest.mark.parametrize("dim", [3, 70])
def test_real_matches_are_the_first_of_a_search(isa, rng, metric, dtype, dim):
    codes, rows = (rng.uniform(1, 99, (n, dim)).astype(dtype) for n in (900, 80))
    book = FloatCodebook(codes, metric=metric)
    ascending, order = book.search(rows, len(book))
    radius = ascending[0, 30]
    lims, distances, indices = book.range_search(rows, radius)
    np.testing.assert_array_equal(np.diff(lims), (ascending <= radius).sum(axis=1))
    np.testing.assert_array_equal(distances, ascending[ascending <= radius])
    np.testing.assert_array_equal(indices, order[ascending <= radius])


def route_for(hashes, radius, n_rows=None):
    book = BinaryCodebook(hashes, packed=True)
    metric, answer = book.input_format.metric, Answer.WITHIN if n_rows else Answer.PAIRS
    rows = metric.encoding.view(book.codevectors[:n_rows])
    return Searcher(metric, Codevectors(book.codevectors)).route(rows, ONE, answer, radius=radius)


def test_blocks_are_chosen_by_their_cost(isa, rng):
    hashes = datasets.hashes(100_000, 64, 5)
    assert route_for(hashes, 5).loop is Loop.BLOCKS
    assert route_for(hashes, 5, 50_000).loop is Loop.BLOCKS
    assert route_for(hashes, 5, 10).loop is Loop.RADIUS
    assert route_for(hashes, 24).loop is Loop.RADIUS
    crowded = np.packbits(rng.random((100_000, 64)) < 0.04, axis=1)
    assert route_for(crowded, 5).loop is Loop.RADIUS


def test_each_mask_gets_its_share_of_the_bits_that_vary():
    hashes = np.pad(datasets.hashes(100_000, 64, 3), ((0, 0), (0, 8)))
    varied = np.bitwise_count(route_for(hashes, 3).masks[:, 0])
    assert varied.min() >= 15


def test_a_large_range_search_is_the_same_as_many_small_ones():
    hashes = datasets.hashes(60_000, 64, 6)
    assert route_for(hashes, 4, len(hashes)).loop is Loop.BLOCKS
    book = BinaryCodebook(hashes, packed=True)
    lims, distances, indices = book.range_search(hashes, 4)
    parts = [book.range_search(part, 4) for part in np.split(hashes[:6000], 30)]
    np.testing.assert_array_equal(np.diff(lims[:6001]), np.ravel([np.diff(p[0]) for p in parts]))
    np.testing.assert_array_equal(distances[: lims[6000]], np.concatenate([p[1] for p in parts]))
    np.testing.assert_array_equal(indices[: lims[6000]], np.concatenate([p[2] for p in parts]))
    assert lims[6000] > 6500
