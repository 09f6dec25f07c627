"""Exact search and all distances for real rows, against NumPy, on every instruction set."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from softvq import FloatCodebook
from softvq._core.rows.reals import RealRows
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.byte_filter import ByteFilter
from softvq._core.search.few_codevectors import FewCodevectors
from softvq._core.search.nearest import all_distances, nearest
from softvq._core.search.pairwise import PairwiseDistances
from softvq._core.search.real_scorer import EuclideanScorer
from softvq._core.search.scorer import OutOfRangeError

pytestmark = pytest.mark.usefixtures("isa")

seeds = st.integers(0, 2**32).map(np.random.default_rng)
ONE = ThreadPool(1)
MANY_ROWS = 1024
KINDS = [
    *("clusters", "ties", "near ties", "far from zero", "islands", "loud column"),
    *("far rows", "far codevector", "tiny", "huge", "on codevectors", "constant"),
]


def problem(rng, kind, n, size, dim):
    """Rows and codevectors of a kind that is hard on rough arithmetic."""
    codes = rng.normal(size=(size, dim))
    rows = codes[rng.integers(size, size=n)] + 0.7 * rng.normal(size=(n, dim))
    if kind == "ties":
        codes, rows = np.round(codes / 2), np.round(rows / 2)
        codes[size // 2 :] = codes[: size - size // 2]
    elif kind == "near ties":
        pairs = codes[rng.integers(size, size=(2, n))]
        rows = pairs.mean(0) + 10.0 ** rng.integers(-9, -1, (n, 1)) * rng.normal(size=(n, dim))
    elif kind == "far from zero":
        codes, rows = codes + 1e5, rows + 1e5
    elif kind == "islands":
        codes[::2] += 1e4
        rows[::2] += 1e4
    elif kind == "loud column":
        codes[:, 0] *= 1e3
        rows[:, 0] *= 1e3
    elif kind == "far rows":
        rows[::90] *= 10.0 ** rng.integers(1, 30, (len(rows[::90]), 1))
    elif kind == "far codevector":
        codes[-1] *= 10.0 ** rng.integers(1, 30)
    elif kind in ("tiny", "huge"):
        codes, rows = (part * (1e-30 if kind == "tiny" else 1e30) for part in (codes, rows))
    elif kind == "on codevectors":
        rows = codes[rng.integers(size, size=n)]
    elif kind == "constant":
        codes[:] = 3
    return rows, codes


def filtered(scorer, rows, **options):
    return nearest(scorer, rows, ONE, shortcut=ByteFilter(scorer, ONE), **options)


def squared_distances(rows, codes):
    rows = rows.astype(float)
    return np.stack([((rows - code) ** 2).sum(1) for code in codes], axis=1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("size", "dim"), [(70, 141), (300, 64), (2200, 24)])
def test_search_with_the_byte_filter_is_exact(rng, kind, size, dim):
    rows, codes = problem(rng, kind, MANY_ROWS + 9, size, dim)
    for dtype in "f4", "f8":
        scorer, view = EuclideanScorer(codes.astype(dtype), ONE), RealRows(rows.astype(dtype), dim)
        table = all_distances(scorer, view, ONE)
        labels, found = filtered(scorer, view, measure=True)
        np.testing.assert_array_equal(labels[:, 0], table.argmin(1))
        np.testing.assert_array_equal(found[:, 0], table.min(1))
        np.testing.assert_array_equal(filtered(scorer, view)[0], labels)
        np.testing.assert_array_equal(nearest(scorer, view, ONE)[0], labels)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("size", "dim"), [(1, 1), (20, 2), (5, 15)])
def test_few_codevectors_are_measured_as_any_others_are(rng, kind, size, dim):
    rows, codes = problem(rng, kind, 200, size, dim)
    for dtype, scales in ("f4", None), ("f8", rng.uniform(0.5, 2, 200)):
        data, few = rows.astype(dtype), codes.astype(dtype)
        scorer, view = EuclideanScorer(few, ONE), RealRows(data, dim, None, None, scales)
        labels, found = nearest(scorer, view, ONE, measure=True, shortcut=FewCodevectors(few))
        table = all_distances(scorer, view, ONE)
        np.testing.assert_array_equal(labels[:, 0], table.argmin(1))
        np.testing.assert_array_equal(found[:, 0], table.min(1))
        plain = squared_distances(data if scales is None else data * scales[:, None], few)
        np.testing.assert_allclose(found[:, 0], plain.min(1), rtol=1e-12)
        data[-1, -1] = np.nan
        with pytest.raises(OutOfRangeError):
            nearest(scorer, view, ONE, shortcut=FewCodevectors(few))


@pytest.mark.parametrize("top", [64, 127, 255])
@pytest.mark.parametrize("rounded", ["row", "codevector"])
def test_rounding_errors_that_all_point_one_way(rounded, top):
    """Codevector 1 is the nearer, but bytes on a grid of step 1 say that codevector 2 is."""
    codes, row = -1e5 * np.eye(128), np.zeros(128)
    codes[1:3] = 0
    if rounded == "row":
        codes[1, 2:] = np.resize([1, -1], 126)
        codes[2] = -codes[1]
        row[1], row[2:] = top, 1 + 0.49 * codes[1, 2:]
        row[3] += 61
    else:
        codes[1:3, 0], codes[1, 2:], codes[2, 2:63], row[2:] = top, 0.49, 1, 1000
    assert squared_distances(row[None], codes).argmin() == 1
    rows = RealRows(np.tile(row, (MANY_ROWS, 1)), 128)
    assert (filtered(EuclideanScorer(codes, ONE), rows)[0] == 1).all()


@given(seeds, st.sampled_from(["f2", "f4", "u1", "i1"]), st.sampled_from([1, 7, 8, 40, 140]))
def test_stored_type_index_and_scales_change_nothing(rng, dtype, dim):
    n, k = rng.choice([1, 20, MANY_ROWS]), rng.choice([1, 3])
    data, scales = rng.uniform(0, 127, (n, dim)).astype(dtype), rng.uniform(0.9, 1.1, n)
    index = rng.integers(n, size=n, dtype=np.int32)
    codes, wide = rng.uniform(0, 127, (80, dim)).astype("f4"), (data * scales[:, None])[index]
    ours = nearest(
        EuclideanScorer(codes, ONE), RealRows(data, dim, None, index, scales), ONE, k, True
    )
    plain = nearest(EuclideanScorer(codes.astype(float), ONE), RealRows(wide, dim), ONE, k, True)
    np.testing.assert_array_equal(ours, plain)
    best = filtered(EuclideanScorer(codes, ONE), RealRows(data, dim, None, index, scales))[0]
    np.testing.assert_array_equal(best, plain[0][:, :1])
    np.testing.assert_allclose(ours[1], np.sort(squared_distances(wide, codes))[:, :k], rtol=1e-13)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1.01e100])
@pytest.mark.parametrize(("n", "dim"), [(1, 2), (70, 20), (MANY_ROWS, 99)])
@pytest.mark.parametrize("scale", [1e-50, 1, 1e99])
def test_values_out_of_range_are_reported(rng, value, n, dim, scale):
    rows, codes = (part * scale for part in problem(rng, "clusters", n, 100, dim))
    scorer, pairwise = EuclideanScorer(codes, ONE), PairwiseDistances(codes, "f8", ONE)
    searches = (
        lambda: nearest(scorer, RealRows(rows, dim), ONE, largest=1e100),
        lambda: filtered(scorer, RealRows(rows, dim), largest=1e100),
        lambda: pairwise.fill(RealRows(rows, dim), np.empty((n, 100)), ONE, largest=1e100),
    )
    for search in searches:
        rows[-1, -1] = 1e100
        search()
        rows[-1, -1] = value
        with pytest.raises(OutOfRangeError, match="finite and within 1e"):
            search()


def pairwise(rows, codes, dtype, pool=ONE, squared=False):
    out = np.empty((len(rows), len(codes)), dtype)
    PairwiseDistances(codes, dtype, pool).fill(RealRows(rows, rows.shape[1]), out, pool, squared)
    return out


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "size", "dim"), [(1, 1, 1), (200, 70, 2), (101, 130, 67)])
@pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 2e-5), ("f8", 1e-12)])
def test_all_distances_are_accurate(rng, kind, n, size, dim, dtype, tolerance):
    rows, codes = (part.astype(dtype) for part in problem(rng, kind, n, size, dim))
    table = squared_distances(rows, codes)
    np.testing.assert_allclose(pairwise(rows, codes, dtype), np.sqrt(table), rtol=tolerance)
    np.testing.assert_allclose(pairwise(rows, codes, "f8", squared=True), table, rtol=2e-12)


@pytest.mark.parametrize("dim", [32, 33, 1536])
@pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 2e-5), ("f8", 1e-12)])
def test_equal_columns_do_not_add_up_their_rounding_errors(rng, isa, dim, dtype, tolerance):
    rows, codes = (rng.normal(size=size).astype(dtype) for size in (400, 100))
    expected = np.sqrt(dim) * np.abs(rows[:, None].astype(float) - codes)
    found = pairwise(*(np.repeat(part[:, None], dim, axis=1) for part in (rows, codes)), dtype)
    np.testing.assert_allclose(found, expected, rtol=tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 2e-5), ("f8", 1e-12)])
def test_all_distances_are_alike_for_any_threads_and_kernels(rng, monkeypatch, dtype, tolerance):
    rows, codes = problem(rng, "clusters", 500, 150, 77)
    with ThreadPool(3) as pool:
        ours = pairwise(rows, codes, dtype, pool)
    assert pairwise(rows, codes, dtype).tobytes() == ours.tobytes()
    monkeypatch.setenv("SOFTVQ_ISA", "portable")
    np.testing.assert_allclose(pairwise(rows, codes, dtype), ours, rtol=tolerance)


def test_unfit_arrays_are_refused():
    codes = np.zeros((3, 4))
    with pytest.raises(ValueError, match="4 components"):
        nearest(EuclideanScorer(codes, ONE), RealRows(np.zeros((3, 5)), 5), ONE)
    with pytest.raises(ValueError, match="finite"):
        EuclideanScorer(codes + np.nan, ONE)
    with pytest.raises(ValueError, match="contiguous"):
        EuclideanScorer(codes.T, ONE)
    with pytest.raises(ValueError, match="shape"):
        PairwiseDistances(codes, "f4", ONE).fill(RealRows(codes, 4), np.empty((3, 3)), ONE)


@pytest.mark.parametrize("dim", [1, 15, 16, 50])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("offset", [0.0, 1e6])
def test_one_row_gets_the_label_that_it_gets_among_many(isa, rng, dim, metric, offset):
    vectors = offset + rng.integers(1, 4, (23, dim))  # Many distances tie.
    X = offset + rng.integers(1, 4, (40, dim))
    X[0] *= 1e40
    book = FloatCodebook(vectors, metric=metric)
    np.testing.assert_array_equal([book.encode(row[None])[0] for row in X], book.encode(X))
    with pytest.raises(ValueError, match="NaN at row 0"):
        book.encode(np.full((1, dim), np.nan))
