"""Searches with long answers, against a sort of all distances: any k, and a radius."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from softvq import BinaryCodebook, FloatCodebook
from softvq._codebooks import range_search
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._encodings.centers import Codevectors
from softvq._search import guessing
from softvq._search.searcher import Searcher

BIT_KINDS = ["hamming", "jaccard", "gaps"]
seeds = st.integers(0, 2**32)


def case(kind, rng, n_rows, size, dim):
    """A codebook, rows, and all distances. Few components make many ties."""
    if kind in ("euclidean", "cosine"):
        rows, codes = (1.0 * rng.integers(1, 5, (n, dim)) for n in (n_rows, size))
        book = FloatCodebook(codes, metric=kind)
        if kind == "cosine":
            rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        squares = np.array([((book.vectors - row) ** 2).sum(axis=1) for row in rows])
        return book, rows, squares / (2 if kind == "cosine" else 1)
    rows, codes = (1.0 * (rng.random((n, dim)) < 0.3) for n in (n_rows, size))
    known = np.c_[np.ones(n_rows), rng.random((n_rows, dim - 1)) < (0.8 if kind == "gaps" else 1)]
    unequal = (rows * known) @ (1 - codes).T + ((1 - rows) * known) @ codes.T
    if kind == "gaps":
        return BinaryCodebook(codes, missing="ignore"), np.where(known, rows, np.nan), unequal
    scale = np.maximum(1, unequal + rows @ codes.T) if kind == "jaccard" else 1
    return BinaryCodebook(codes, metric=kind), rows, unequal / scale


@pytest.mark.parametrize("kind", [*BIT_KINDS, "euclidean", "cosine"])
@given(
    seeds,
    st.sampled_from([(1, 17_000), (2, 700), (5, 17_000), (70, 1500), (140, 40)]),
    st.sampled_from([3, 70]),
    st.floats(0, 1),
    st.sampled_from([1, 3]),
)
def test_any_k(isa, kind, seed, shape, dim, power, n_threads):
    book, rows, expected = case(kind, np.random.default_rng(seed), *shape, dim)
    k = round(len(book) ** power)
    distances, indices = book.search(rows, k, n_threads=n_threads)
    if kind == "cosine":  # its ties are in the last bit
        np.testing.assert_allclose(distances, np.sort(expected, axis=1)[:, :k], atol=1e-14)
        np.testing.assert_allclose(np.take_along_axis(expected, indices, 1), distances, atol=1e-14)
        np.testing.assert_array_equal(book.search(rows, len(book))[1][:, :k], indices)
    else:
        np.testing.assert_array_equal(indices, np.argsort(expected, axis=1, kind="stable")[:, :k])
        np.testing.assert_array_equal(distances, np.sort(expected, axis=1)[:, :k])


@pytest.mark.parametrize("n_rows", [1, 40])
@pytest.mark.parametrize("order", [1, -1])
def test_sorted_codebooks_over_many_scales(rng, n_rows, order):
    codes = (np.geomspace(1e-30, 1e30, 5000)[::order, None] * np.ones(40)).copy()
    rows = codes[rng.integers(5000, size=n_rows)] * np.arange(n_rows)[:, None]
    expected = np.array([((codes - row) ** 2).sum(axis=1) for row in rows])
    distances, indices = FloatCodebook(codes).search(rows, 300)
    np.testing.assert_allclose(distances, np.sort(expected, axis=1)[:, :300], rtol=1e-12)
    assert all(len(set(found)) == 300 for found in indices)


def test_single_queries_by_bytes(isa, rng):
    codes = rng.normal(size=(9000, 250)).astype(np.float32)  # more than stay in cache at once
    book = FloatCodebook(codes)
    for row in rng.normal(size=(12, 250)):
        expected = np.argsort(np.square(codes - row).sum(axis=1))[:200]
        np.testing.assert_array_equal(book.search([row], 200, n_threads=1)[1][0], expected)


@pytest.mark.parametrize("k", [2, 280])
@pytest.mark.parametrize("kind", ["plain", "cosine", "ties", "far row", "islands", "bad sample"])
def test_search_by_bytes(isa, monkeypatch, rng, kind, k):
    """The last three leave some rows to the float32 product, or all."""
    codes = rng.normal(size=(9000, 32))
    codes = np.round(codes) if kind == "ties" else codes
    if kind == "islands":
        codes[::2] += 1e4
    if kind == "bad sample":
        codes[:: guessing.SAMPLE_STRIDE] *= 0.01
    rows = codes[:1050:31] * 0.9 if kind == "bad sample" else codes[:1050]
    rows = np.resize(rows, (1050, 32))
    if kind == "far row":
        rows[-1] = 1e30
    book = FloatCodebook(codes, metric="cosine" if kind == "cosine" else "euclidean")
    left, guess = [], guessing.k_nearest
    monkeypatch.setattr(guessing, "k_nearest", lambda *args: left.append(guess(*args)) or left[-1])
    distances, indices = book.search(rows, k, n_threads=2)
    assert len(left) == 1
    if kind in ("plain", "cosine", "ties"):
        assert len(left[0]) < 20
    elif k > 2 or kind != "bad sample":
        assert len(left[0]) > 0
    checked, metric = np.r_[0:1050:12, 1049], book.input_format.metric
    by_floats = Searcher(metric, Codevectors(book.codevectors))
    expected = by_floats.nearest(metric.encoding.view(rows[checked]), ThreadPool(1), k, True)
    np.testing.assert_array_equal(indices[checked], expected[0])
    np.testing.assert_array_equal(distances[checked], metric.distances(expected[1]))
    for few in ([0], [1049], [12, 24]):
        found = book.search(rows[few], k, n_threads=1)
        np.testing.assert_array_equal(found, (distances[few], indices[few]))
    assert len(left) == 4


@pytest.mark.parametrize("kind", BIT_KINDS)
@given(
    seeds,
    st.sampled_from([(1, 17_000), (5, 17_000), (200, 600), (30, 1)]),
    st.sampled_from([3, 70]),
    st.sampled_from([0, 0.001, 0.1, 1]),
    st.sampled_from([1, 3]),
)
def test_range_search(isa, kind, seed, shape, dim, share, n_threads):
    book, rows, expected = case(kind, np.random.default_rng(seed), *shape, dim)
    order = np.argsort(expected, axis=1, kind="stable")
    ascending = np.take_along_axis(expected, order, 1)
    edge = np.quantile(expected, share, method="lower")
    for radius in (edge, np.nextafter(edge, 0)):
        lims, distances, indices = book.range_search(rows, radius, n_threads=n_threads)
        inside = ascending <= radius
        np.testing.assert_array_equal(lims, np.r_[0, np.cumsum(inside.sum(axis=1))])
        np.testing.assert_array_equal(indices, order[inside])
        np.testing.assert_array_equal(distances, ascending[inside])
        assert distances.dtype == book.search(rows[:1])[0].dtype


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
def test_radius_may_be_any_number_from_zero_up(metric):
    book = BinaryCodebook(np.eye(5), metric=metric)
    assert book.range_search(np.eye(5), np.inf)[0][-1] == 25
    assert book.range_search(np.eye(5), np.int8(0))[2].tolist() == [0, 1, 2, 3, 4]
    for radius in (-1, np.nan, "2", None, True):
        with pytest.raises(ValueError, match="radius must be a number of at least 0"):
            book.range_search(np.eye(5), radius)


def test_an_answer_too_large_is_refused_before_it_is_held(monkeypatch, rng):
    rows = rng.integers(256, size=(30_000, 4), dtype=np.uint8)
    book = BinaryCodebook(rows, packed=True)
    assert book.range_search(rows, 0)[0][-1] >= len(rows)
    monkeypatch.setattr(range_search, "MAX_MATCHES", 10**6)
    monkeypatch.setattr(Searcher, "within", None)
    with pytest.raises(ValueError, match=r"limit of 1,000,000; use a smaller radius"):
        book.range_search(rows, 32)


def test_the_limit_holds_where_the_sample_misses_the_matches(monkeypatch):
    rows = np.ones((3000, 8))
    rows[20:60] = 0
    book = BinaryCodebook(np.zeros((100, 8)))
    monkeypatch.setattr(range_search, "MAX_MATCHES", 4000)
    assert book.range_search(rows, 0)[0][-1] == 4000
    monkeypatch.setattr(range_search, "MAX_MATCHES", 3999)
    with pytest.raises(ValueError, match="limit of 3,999"):
        book.range_search(rows, 0)


@pytest.mark.parametrize("kind", [*BIT_KINDS, "euclidean"])
def test_no_rows_give_empty_results(kind, rng):
    book, rows, _ = case(kind, rng, 3, 50, 8)
    book.encode(rows[:1])
    assert book.encode(rows[:0]).shape == (0,)
    assert book.transform(rows[:0]).shape == (0, 50)
    assert [part.shape for part in book.search(rows[:0], 40)] == [(0, 40), (0, 40)]
    assert [part.tolist() for part in book.range_search(rows[:0], 1)] == [[0], [], []]
