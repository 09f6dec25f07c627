"""Each compiled search and sum against NumPy, on every instruction set."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.reference.search import distances
from softvq import cpu_features
from softvq._core.design import sa_short
from softvq._core.rows import sums
from softvq._core.rows.cells import Cells
from softvq._core.rows.distinct import collapse
from softvq._core.rows.packing import binarise, cut_run, to_words
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search import nearest as search
from softvq._core.search.bit_scorers import SoftScorer
from softvq._core.search.lookup_scorer import LookupScorer
from softvq._core.search.real_scorer import EuclideanScorer
from softvq._encodings.bits import Bits, unpack
from softvq._encodings.centers import Codevectors
from softvq._encodings.reals import Reals
from softvq._metrics.hamming import Hamming
from softvq._search.routes import Form
from softvq._search.searcher import Searcher

pytestmark = pytest.mark.usefixtures("isa")

seeds = st.integers(0, 2**32).map(np.random.default_rng)
widths = st.one_of(st.integers(1, 140), st.sampled_from([255, 256, 257, 488, 1000, 2100]))
row_counts = st.one_of(st.integers(1, 70), st.integers(120, 200))
sizes = st.one_of(st.integers(1, 40), st.integers(90, 300))
densities = st.sampled_from([0.02, 0.5, 0.98])
threads = st.integers(1, 3)
FORMS = [Form.POPCOUNT, Form.UNPACKED, Form.SLICED]


def words(bits):
    return to_words(np.packbits(bits, axis=1), bits.shape[1], True, ThreadPool(1))


def squares(rows, centroids):
    rows, centroids = rows.astype(float), centroids.astype(float)
    return (rows**2).sum(1)[:, None] + (centroids**2).sum(1) - 2 * rows @ centroids.T


def rounded_scores(rows, centroids):
    return rows @ np.rint(127 * (1 - 2 * centroids)).T + np.rint(127 * (centroids**2).sum(1))


def assert_best(found, table, k):
    order = np.argsort(table, axis=1, kind="stable")[:, :k]
    np.testing.assert_array_equal(found[0], order)
    np.testing.assert_allclose(found[1], np.take_along_axis(table, order, 1), rtol=1e-13)


@given(seeds, widths, row_counts)
def test_a_run_of_bits_is_cut_into_rows_of_words(rng, dim, n):
    bits = rng.random((n, dim)) < 0.5
    found = cut_run(np.packbits(bits, bitorder="little"), n, dim, ThreadPool(1))
    padded = np.pad(bits, ((0, 0), (0, -dim % 32)))
    np.testing.assert_array_equal(found.view(np.uint8), np.packbits(padded, 1, bitorder="little"))


@pytest.mark.parametrize("form", FORMS)
@given(seeds, widths, row_counts, sizes, densities, st.sampled_from([1, 2, 3, 10, 48]), threads)
def test_binary_search(form, rng, dim, n, size, density, k, n_threads):
    rows, codes = (
        rng.random((n, dim)) < density,
        rng.random((size, dim)) < rng.choice([density, 0.5]),
    )
    encoding, k = Bits(dim), min(k, size)
    with ThreadPool(n_threads) as pool:
        scorer = Searcher(Hamming(encoding), Codevectors(words(codes))).form(form, pool)
        found = search.nearest(scorer, encoding.view(words(rows)), pool, k, True)
    assert_best(found, squares(rows, codes), k)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("dim", "size"), [(256, 3), (70_000, 150), (24, 70_000), (2**20, 9)])
def test_extremes_overflow_nothing(rng, form, dim, size):
    codes, rows = (rng.integers(2, size=(n, dim), dtype=bool) for n in (size, 3))
    codes[0], codes[1], rows[0], rows[1], rows[2] = False, True, False, True, codes[-1]
    encoding, pool, k = Bits(dim), ThreadPool(1), min(size, 100)
    scorer = Searcher(Hamming(encoding), Codevectors(words(codes))).form(form, pool)
    table = (rows[:, None] != codes).sum(axis=2)
    assert_best(search.nearest(scorer, encoding.view(words(rows)), pool, k, True), table, k)


@pytest.mark.parametrize("sparse", [False, True])
@given(seeds, widths, row_counts, sizes, densities, st.sampled_from([1, 0.01, 1e-5]), st.booleans())
def test_soft_search_is_exact(sparse, rng, dim, n, size, density, spread, measure):
    rows = rng.random((n, dim)) < density
    centroids = (rng.random(dim) + spread * rng.normal(size=(size, dim))).clip(0, 1)
    pool = ThreadPool(1)
    scorer = SoftScorer(centroids, pool, exact=True, sparse=sparse)
    labels, found = search.nearest(scorer, Bits(dim).view(words(rows)), pool, 1, measure)
    table = squares(rows, centroids)
    np.testing.assert_allclose(np.take_along_axis(table, labels, 1)[:, 0], table.min(1), atol=1e-6)
    if measure:
        np.testing.assert_allclose(found[:, 0], table.min(1), atol=1e-6)


@pytest.mark.parametrize("sparse", [False, True])
@given(seeds, widths, row_counts, sizes, densities, threads)
def test_listed_search_with_rounded_centroids(sparse, rng, dim, n, size, density, n_threads):
    rows, centroids = rng.random((n, dim)) < density, rng.random((size, dim))
    cell = rng.integers(min(size, 5), size=n, dtype=np.int32)
    lists = rng.integers(size, size=(size, rng.integers(1, size + 1)), dtype=np.int32)
    handicaps = rng.random(size)
    with ThreadPool(n_threads) as pool:
        cells, view = Cells(cell, size, pool), Bits(dim).view(words(rows))
        scorer = SoftScorer(centroids, pool, sparse=sparse)
        labels, _ = search.nearest_listed(scorer, view, cells, lists, pool, handicaps=handicaps)
    listed = np.take_along_axis(rounded_scores(rows, centroids), lists[cell], 1)
    listed[:, 0] += np.ceil(127 * handicaps)[cell]
    np.testing.assert_array_equal(labels[:, 0], lists[cell, listed.argmin(1)][cells.order])


@pytest.mark.parametrize("tables", [False, True])
@given(seeds, widths, row_counts, sizes, densities, threads)
def test_listed_search_with_shares(isa, tables, rng, dim, n, size, density, n_threads):
    if tables and isa == "portable":
        pytest.skip("the portable table has no look-up kernel")
    rows, shares = rng.random((n, dim)) < density, rng.integers(15, size=(size, dim))
    cell = rng.integers(min(size, 5), size=n, dtype=np.int32)
    lists = rng.integers(size, size=(size, rng.integers(1, size + 1)), dtype=np.int32)
    handicaps, padded = rng.random(size), np.pad(shares.astype("u1"), ((0, 0), (0, -dim % 32)))
    with ThreadPool(n_threads) as pool:
        cells, view = Cells(cell, size, pool), Bits(dim).view(words(rows))
        scorer = LookupScorer(padded, pool) if tables else SoftScorer(padded, pool, dim)
        labels, _ = search.nearest_listed(scorer, view, cells, lists, pool, handicaps=handicaps)
        several = search.nearest(scorer, view, pool, min(size, 6), True)
        itself = np.arange(size, dtype=np.int32)[:, None]
        own = search.nearest_listed(scorer, view, cells, itself, pool, measure=True)[1].ravel()
    scores = rows @ (7 - shares).T + ((shares**2).sum(1) + 14) // 28
    assert_best(several, scores / 7, min(size, 6))
    np.testing.assert_allclose(own, scores[np.arange(n), cell][cells.order] / 7)
    listed = np.take_along_axis(scores, lists[cell], 1)
    listed[:, 0] += np.ceil(7 * handicaps).astype(int)[cell]
    np.testing.assert_array_equal(labels[:, 0], lists[cell, listed.argmin(1)][cells.order])


def test_the_widest_rows_with_tables_overflow_nothing(isa):
    if isa == "portable":
        pytest.skip("the portable table has no look-up kernel")
    rows, pool = np.array([[True], [False]]).repeat(4096, axis=1), ThreadPool(1)
    scorer, view = LookupScorer(np.zeros((3, 4096), "u1"), pool), Bits(4096).view(words(rows))
    assert search.nearest(scorer, view, pool, 1, True)[1].tolist() == [[4096], [0]]


@pytest.mark.parametrize("binary", [False, True])
@given(seeds, st.integers(1, 16), st.integers(1, 2500), st.integers(1, 600), st.booleans(), threads)
def test_a_pass_over_short_rows(binary, rng, dim, n, size, weighted, n_threads):
    rows, centroids = rng.random((n, dim)) < 0.5, rng.uniform(-1, 2, (size, dim)).clip(0, 1)
    weights = rng.integers(9, size=n) / 4 if weighted else None
    with ThreadPool(n_threads) as pool:
        totals, found = sa_short.step(Bits(dim).view(words(rows), weights), centroids, binary, pool)
    labels = rounded_scores(rows, centroids.round() if binary else centroids).argmin(1)
    members = (labels == np.arange(size)[:, None]) * (weights if weighted else 1.0)
    np.testing.assert_array_equal(totals, members.sum(1))
    np.testing.assert_array_equal(found[:, :dim], members @ rows)


def test_short_rows_at_the_ends_of_the_range_on_threads():
    rows = np.unpackbits(np.arange(2**16, dtype=np.uint16).view(np.uint8)).reshape(-1, 16)
    for values in ([0], [1], [0.0019, 0], [1, 0.9981], [0.99, 0.998, 0.994]):
        centroids = np.repeat(np.array(values, float)[:, None], 16, axis=1)
        with ThreadPool(3) as pool:
            totals = sa_short.step(Bits(16).view(words(rows)), centroids, False, pool)[0]
        labels = rounded_scores(rows, centroids).argmin(1)
        np.testing.assert_array_equal(totals, np.bincount(labels, minlength=len(values)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(
    seeds,
    st.sampled_from([1, 2, 3, 16, 17, 70]),
    row_counts,
    sizes,
    st.sampled_from([0, 1e3, 1e5]),
    st.sampled_from([1.0, 2.0**-60, 2.0**60]),
    st.sampled_from([1, 2, 7]),
    threads,
)
def test_real_search(dtype, rng, dim, n, size, apart, scale, k, n_threads):
    """Small whole numbers in groups far apart: many ties, and too fine for a float32 product."""

    def points(count):
        return (
            rng.integers(6, size=(count, dim)) + apart * rng.integers(3, size=(count, 1))
        ) * scale

    rows, centroids, k = points(n).astype(dtype), points(size), min(k, size)
    encoding, table = Reals(dim, np.dtype(dtype)), distances(rows, centroids)
    with ThreadPool(n_threads) as pool:
        scorer = EuclideanScorer(centroids, pool)
        assert_best(search.nearest(scorer, encoding.view(rows), pool, k, True), table, k)
        labels = search.nearest(scorer, encoding.view(rows), pool)[0]
        np.testing.assert_array_equal(labels[:, 0], table.argmin(1))
        np.testing.assert_allclose(search.all_distances(scorer, encoding.view(rows), pool), table)


def test_real_rows_far_outside_the_codebook(rng):
    centroids = rng.normal(size=(50, 4)) * 1e-30
    centroids[7] = 1e-25
    rows = rng.normal(size=(40, 4)) * 10.0 ** rng.integers(-32, 90, (40, 1))
    encoding, pool = Reals(4, rows.dtype), ThreadPool(1)
    labels = search.nearest(EuclideanScorer(centroids, pool), encoding.view(rows), pool)[0]
    np.testing.assert_array_equal(labels[:, 0], distances(rows, centroids).argmin(1))


@given(seeds, widths, st.integers(1, 900), st.integers(1, 6), densities, st.integers(0, 3), threads)
def test_sums_of_bits(rng, dim, n, size, density, kind, n_threads):
    rows, labels = rng.random((n, dim)) < density, rng.integers(size, size=n, dtype=np.int32)
    weights = [
        None,
        rng.integers(4, size=n) * 1.0,
        rng.integers(999, size=n) / 4,
        np.full(n, 127.0),
    ][kind]
    members = (labels == np.arange(size)[:, None]) * (np.ones(n) if weights is None else weights)
    with ThreadPool(n_threads) as pool:
        view, cells = Bits(dim).view(words(rows), weights), Cells(labels, size, pool)
        if n % 2:  # the same rows, read through an index
            order = rng.permutation(n).astype(np.int32)
            view = Bits(dim).view(words(rows[np.argsort(order)]), weights, order)
        totals, found = sums.totals(view, cells, pool)
    np.testing.assert_array_equal(totals, members.sum(1))
    np.testing.assert_array_equal(found[:, :dim], members @ rows)
    assert not found[:, dim:].any()
    np.testing.assert_array_equal(cells.order, np.argsort(labels, kind="stable"))


@given(seeds, st.integers(1, 70), st.integers(1, 300), st.sampled_from(["bits", "f4", "f8"]))
def test_means_and_errors(rng, dim, n, kind):
    rows = rng.random((n, dim)) < 0.5 if kind == "bits" else rng.normal(size=(n, dim)).astype(kind)
    weights, labels = rng.integers(1, 9, n) / 2, rng.integers(3, size=n, dtype=np.int32)
    encoding = Bits(dim) if kind == "bits" else Reals(dim, rows.dtype)
    view, pool = encoding.view(words(rows) if kind == "bits" else rows, weights), ThreadPool(1)
    errors = np.zeros(3)
    means = sums.means(view, Cells(labels, 3, pool), pool, errors)[1]
    for j in np.unique(labels):
        cell, w = rows[labels == j].astype(float), weights[labels == j]
        np.testing.assert_allclose(means[j], np.average(cell, 0, w), atol=1e-12)
        np.testing.assert_allclose(errors[j], w @ ((cell - means[j]) ** 2).sum(1), atol=1e-9)


@given(seeds, st.integers(1, 100), st.integers(1, 3000), threads)
def test_collapse(rng, dim, n, n_threads):
    rows = words(rng.random((rng.integers(1, n + 1), dim)) < 0.5)
    rows, weights = rows[rng.integers(len(rows), size=n)], rng.integers(1, 5, n) * 1.0
    with ThreadPool(n_threads) as pool:
        distinct, totals, inverse = collapse(Bits(dim).view(rows, weights), pool)
        shuffled = collapse(Bits(dim).view(rng.permutation(rows)), pool)[0]
    np.testing.assert_array_equal(distinct.view(np.uint32)[inverse], rows)
    np.testing.assert_array_equal(totals, np.bincount(inverse, weights))
    np.testing.assert_array_equal(distinct, shuffled)
    assert len(distinct) == len(np.unique(rows, axis=0))


@given(seeds, widths, row_counts)
def test_binarise(rng, dim, n):
    centroids = rng.integers(5, size=(n, dim)) / 4
    np.testing.assert_array_equal(unpack(binarise(centroids, ThreadPool(1)), dim), centroids > 0.5)


def test_an_unknown_instruction_set_is_an_error(monkeypatch):
    monkeypatch.setenv("SOFTVQ_ISA", "sse9")
    with pytest.raises(ValueError, match="SOFTVQ_ISA"):
        cpu_features()
