"""The compiled loops over real rows and rows of bytes, against NumPy, on every instruction set."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from softvq._core.design.trial_cuts import try_cuts
from softvq._core.rows.bytes import ByteRows, padded_width, to_bytes
from softvq._core.rows.cells import Cells
from softvq._core.rows.columns import column_range, to_reals, unit_scales
from softvq._core.rows.distinct import collapse
from softvq._core.rows.reals import RealRows, divide_sums
from softvq._core.rows.sums import means, totals
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.byte_scorer import ByteScorer
from softvq._core.search.nearest import nearest, nearest_listed

pytestmark = pytest.mark.usefixtures("isa")

seeds = st.integers(0, 2**32).map(np.random.default_rng)
widths = st.sampled_from([1, 2, 3, 7, 16, 17, 63, 64, 100, 130, 515, 2100])
dtypes = st.sampled_from(["f2", "f4", "f8", "u1", "i1"])
ONE = ThreadPool(1)


def real_rows(rng, n, dim, dtype, weights=None):
    """n rows, perhaps picked by an index and scaled, and their values."""
    data = (rng.normal(size=(n, dim)) * 30).clip(-127, 127)
    data = (np.abs(data) * 2 if dtype == "u1" else data).astype(dtype)
    index = rng.integers(n, size=n, dtype=np.int32) if rng.random() < 0.5 else None
    scales = rng.random(n) + 0.5 if rng.random() < 0.5 else None
    values = data.astype(float) * (1 if scales is None else scales[:, None])
    return RealRows(data, dim, weights, index, scales), values if index is None else values[index]


def byte_rows(rng, n, dim, weights=None):
    values = rng.integers(128, size=(n, dim), dtype=np.uint8)
    values[0], values[-1] = 127, 0
    index = rng.integers(n, size=n, dtype=np.int32) if rng.random() < 0.5 else None
    rows = ByteRows(to_bytes(RealRows(values, dim), 0, 1, ONE), dim, weights, index)
    return rows, (values if index is None else values[index]).astype(float)


def squared_distances(a, b):
    return (a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T


def test_every_float16_is_read_exactly():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(-1, 64)
    np.testing.assert_array_equal(to_reals(RealRows(halves, 64), "f4", ONE), halves)


@given(seeds, widths, dtypes)
def test_ranges_copies_and_bytes(rng, dim, dtype):
    rows, values = real_rows(rng, 50, dim, dtype)
    np.testing.assert_array_equal(to_reals(rows, "f8", ONE), values)
    np.testing.assert_array_equal(column_range(rows, ONE), [values.min(0), values.max(0)])
    offset = rng.normal(size=dim) - 40
    rounded = to_bytes(rows, offset, 1.3, ONE)
    expected = np.floor((values - offset) * 1.3 + 0.5).clip(0, 127)
    np.testing.assert_array_equal(rounded[:, :dim], expected)
    assert rounded.shape[1] == padded_width(dim)
    assert not rounded[:, dim:].any()


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_range_notices_nan(dtype):
    data = np.ones((100_000, 40), dtype)
    data[5, 3] = data[-1, 39] = np.nan
    data[9, 4] = -np.inf
    with ThreadPool(3) as pool:
        found = column_range(RealRows(data, 40), pool)
    np.testing.assert_array_equal(found, [data.min(0), data.max(0)])


def test_unit_scales_neither_overflow_nor_vanish(rng):
    directions = rng.normal(size=(7, 20))
    data = directions * np.array([1, 1e-300, 1e300, 1e-160, 0, np.inf, 0])[:, None]
    scales, first_zero = unit_scales(RealRows(data, 20), ONE)
    expected = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    np.testing.assert_allclose(data[:4] * scales[:4, None], expected[:4], rtol=1e-14)
    assert first_zero == 4
    assert np.isnan(scales[5])
    assert unit_scales(RealRows(data[:4], 20), ONE)[1] == -1


@given(seeds, widths, st.one_of(dtypes, st.just("bytes")), st.integers(0, 3))
def test_means_and_errors(rng, dim, dtype, weighting):
    n = 1200 if dim < 200 else 40
    weights = [None, rng.integers(1, 4, n) * 1.0, rng.integers(1, 999, n) / 4, np.full(n, 127.0)]
    weights = weights[weighting]
    if dtype == "bytes":
        rows, values = byte_rows(rng, n, dim, weights)
    else:
        rows, values = real_rows(rng, n, dim, dtype, weights)
    labels, errors = np.arange(n, dtype=np.int32) % 2, np.zeros(2)
    found = means(rows, Cells(labels, 2, ONE), ONE, errors)[1]
    for j in range(2):
        cell, w = values[j::2], np.ones(n // 2) if weights is None else weights[j::2]
        mean = np.average(cell, 0, w)
        np.testing.assert_allclose(found[j], mean, atol=0 if dtype == "bytes" else 1e-11)
        np.testing.assert_allclose(errors[j], w @ ((cell - mean) ** 2).sum(1), rtol=1e-11)


def test_sums_of_the_largest_bytes_do_not_overflow():
    rows = ByteRows(np.full((3000, 16), 127, np.uint8), 16)
    assert (totals(rows, Cells(np.zeros(3000, np.int32), 1, ONE), ONE)[1] == 127 * 3000).all()


@given(seeds, st.integers(1, 2000), st.sampled_from([1, 2**-30]))
def test_mean_of_equal_rows_is_that_row(rng, n, unit):
    row = np.append(rng.normal(size=40) * 10.0 ** rng.integers(-90, 90, 40), 1e20)
    rows = RealRows(np.tile(row, (n, 1)), 41, rng.integers(1, 2**40, n) * float(unit))
    cells = Cells(np.zeros(n, np.int32), 2, ONE)
    np.testing.assert_array_equal(means(rows, cells, ONE)[1], [row, 0 * row])
    np.testing.assert_array_equal(divide_sums(*totals(rows, cells, ONE)), [row, 0 * row])


def test_mean_is_correctly_rounded_in_any_order(rng):
    data = rng.normal(size=(300, 19)) * 10.0 ** rng.integers(-4, 4, (300, 1))
    exact = [float(sum(map(Fraction, column)) / 300) for column in data.T]
    cells = Cells(np.zeros(300, np.int32), 1, ONE)
    for _ in range(3):
        assert means(RealRows(rng.permutation(data), 19), cells, ONE)[1][0].tolist() == exact


@given(seeds, widths, st.integers(4, 300))
def test_cuts_of_bytes_are_those_of_reals(rng, dim, n):
    side = np.arange(n) % 2
    values = (rng.integers(20, size=(n, dim)) + 100 * side[:, None]).astype(np.uint8)
    reals, cells = RealRows(values, dim), Cells(np.zeros(n, np.int32), 1, ONE)
    expected = [values[side == 0].mean(0), values[side == 1].mean(0)]
    for rows in reals, ByteRows(to_bytes(reals, 0, 1, ONE), dim):
        halves = try_cuts(rows, cells, np.zeros(1, np.int32), np.array([n]), 0, 4, False, ONE)[1]
        np.testing.assert_allclose(sorted(halves[0], key=sum), expected)


@given(seeds, widths, st.integers(1, 150), st.sampled_from([1, 5, 97, 700]), st.integers(1, 48))
def test_byte_search(rng, dim, n, size, k):
    rows, values = byte_rows(rng, n, dim)
    centroids = rng.uniform(-5, 132, (size, dim)).astype(rng.choice(["f4", "f8"]))
    centroids[0], centroids[-1], k = 0, 127, min(k, size)
    table = squared_distances(values, np.floor(centroids.astype(float) + 0.5).clip(0, 127))
    labels, found = nearest(ByteScorer(centroids, ONE), rows, ONE, k, True)
    rough = {"atol": 2 + dim / 16, "rtol": 0}  # scores may lose their last bits
    np.testing.assert_allclose(found, np.sort(table)[:, :k], **rough)
    np.testing.assert_allclose(found, np.take_along_axis(table, labels, 1), **rough)
    assert all(len(set(row)) == k for row in labels)


def test_byte_search_of_the_widest_rows(rng):
    rows, values = byte_rows(rng, 3, 2**20)
    found = nearest(ByteScorer(values, ONE), rows, ONE, 3, True)[1]
    np.testing.assert_allclose(found, np.sort(squared_distances(values, values)), atol=2**20)


@given(seeds, widths, st.integers(1, 48), st.sampled_from([0, 30, 1e30]))
def test_listed_byte_search_with_handicaps(rng, dim, listed, handicap):
    rows, values = byte_rows(rng, 300, dim)
    centroids = rng.integers(128, size=(60, dim)) * 1.0
    cell_of = rng.integers(5, size=300, dtype=np.int32)
    candidates = np.array([rng.permutation(60)[:listed] for _ in range(5)], np.int32)
    cells, handicaps = Cells(cell_of, 5, ONE), np.full(5, handicap * dim, float)
    found, _ = nearest_listed(
        ByteScorer(centroids, ONE), rows, cells, candidates, ONE, 1, handicaps
    )
    lists = candidates[cell_of[cells.order]]
    table = np.take_along_axis(squared_distances(values[cells.order], centroids), lists, 1)
    table[:, 0] += handicap * dim
    np.testing.assert_allclose(table[lists == found], table.min(1), atol=2 + dim / 16)


def test_byte_results_are_those_of_the_portable_kernels(monkeypatch):
    def results():
        rng = np.random.default_rng(0)
        rows, values = byte_rows(rng, 500, 555, rng.integers(1, 999, 500) / 8)
        cells = Cells(np.zeros(500, np.int32), 1, ONE)
        scorer = ByteScorer(values[:300] * 0.9, ONE)
        cuts = try_cuts(rows, cells, np.zeros(1, np.int32), np.array([500]), 0, 5, False, ONE)
        return [part.tobytes() for part in (*nearest(scorer, rows, ONE, 9, True), *cuts)]

    ours = results()
    monkeypatch.setenv("SOFTVQ_ISA", "portable")
    assert results() == ours


@given(seeds, st.sampled_from([1, 3, 4, 12, 13, 256, 257, 400]), dtypes)
def test_collapse_to_an_index(rng, dim, dtype):
    data = np.zeros((200, dim), dtype)
    data[np.arange(200), rng.choice([0, dim // 2, dim - 1], 200)] = rng.integers(9, size=200)
    first, weights, inverse = collapse(RealRows(data, dim), ONE, copy=False)
    _, expected, counts = np.unique(data, axis=0, return_index=True, return_counts=True)
    assert sorted(zip(first, weights, strict=True)) == sorted(zip(expected, counts, strict=True))
    np.testing.assert_array_equal(data[first[inverse]], data)
    shuffled = collapse(RealRows(rng.permutation(data), dim), ONE)[0]
    np.testing.assert_array_equal(shuffled.view(dtype), data[first])


GOOD = np.zeros((4, 16), np.float32)
BYTES = np.zeros((4, 16), np.uint8)
MISALIGNED = np.zeros(257, np.uint8)[1:].view(np.float32).reshape(4, 16)


@pytest.mark.parametrize(
    "call",
    [
        lambda: RealRows(GOOD, 15),
        lambda: RealRows(GOOD.astype(np.int32), 16),
        lambda: RealRows(GOOD.astype(">f4"), 16),
        lambda: RealRows(GOOD[:, ::2], 8),
        lambda: RealRows(GOOD[:0], 16),
        lambda: RealRows(MISALIGNED, 16),
        lambda: RealRows(GOOD, 16, np.ones(3)),
        lambda: RealRows(GOOD, 16, np.ones(4, np.float32)),
        lambda: RealRows(GOOD, 16, index=np.array([4], np.int32)),
        lambda: RealRows(GOOD, 16, index=np.array([-1], np.int32)),
        lambda: RealRows(GOOD, 16, index=np.array([0], np.int64)),
        lambda: RealRows(GOOD, 16, scales=np.ones(3)),
        lambda: ByteRows(GOOD, 16),
        lambda: ByteRows(BYTES, 17),
        lambda: ByteScorer(MISALIGNED, ONE),
        lambda: nearest(ByteScorer(GOOD, ONE), RealRows(GOOD, 16), ONE),
        lambda: nearest(ByteScorer(GOOD, ONE), ByteRows(BYTES, 15), ONE),
        lambda: nearest(ByteScorer(GOOD, ONE), ByteRows(BYTES, 16), ONE, 5),
    ],
)
def test_unfit_arrays_are_refused(call):
    with pytest.raises(ValueError, match=r"must|expected|take|dtype"):
        call()
