"""Training on real rows that are rounded to bytes, narrow, sparse, or far apart."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import datasets
from benchmarks.plans import configured
from benchmarks.reference.search import distances
from softvq import BinaryVQ, FloatCodebook, FloatVQ, cpu_features
from softvq._core.design.trial_cuts import try_cuts
from softvq._core.rows import sums
from softvq._core.rows.cells import Cells
from softvq._core.rows.reals import RealRows
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._encodings.centers import Centroids
from softvq._encodings.reals import Reals
from softvq._encodings.sparse import SparseReals
from softvq._methods.config import Rounding
from softvq._metrics.euclidean import Euclidean
from softvq._search.searcher import Searcher

ROWS = datasets.embeddings(40_000, 64)


def on_floats(size, X):
    return configured(FloatVQ(size), rounding=Rounding.NONE).fit(X)


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_bytes_cost_no_error():
    rounded, plain = FloatVQ(100).fit(ROWS), on_floats(100, ROWS)
    assert not np.array_equal(rounded.cluster_centers_, plain.cluster_centers_)
    assert rounded.distortion_ < 1.003 * plain.distortion_


@pytest.mark.parametrize("kind", ["outlier", "islands", "loud column", "tight clusters"])
def test_bytes_give_way_where_they_are_too_rough(kind):
    X = ROWS.copy()
    if kind == "outlier":
        X[7] *= 1e4
    elif kind == "islands":
        X[::2] += 100
    elif kind == "loud column":
        X[:, 3] = 50 * (X[:, 3] > 0)
    else:
        X = 1e-3 * X + X[np.arange(len(X)) % 20]
    vq = FloatVQ(20, track_history=True).fit(X)
    assert vq.distortion_ < 1.01 * on_floats(20, X).distortion_
    assert len(vq.history_) == vq.n_iter_


def test_the_history_of_a_fit_on_bytes_is_in_the_rows_own_units():
    vq = FloatVQ(20, track_history=True).fit(ROWS)
    assert len(vq.history_) == vq.n_iter_
    assert vq.distortion_ <= vq.history_[-2] < vq.history_[0] < 1.2 * vq.distortion_


def test_bytes_give_the_same_codebook_everywhere(rng, monkeypatch):
    expected = FloatVQ(50, effort=0.3, n_threads=3).fit(ROWS).cluster_centers_
    for isa in cpu_features()["available"]:
        monkeypatch.setenv("SOFTVQ_ISA", isa)
        found = FloatVQ(50, effort=0.3, n_threads=1).fit(rng.permutation(ROWS)).cluster_centers_
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(("dtype", "most"), [("f4", 2), ("f2", 2), ("u1", 2.5)])
def test_rows_are_neither_copied_nor_widened(rng, dtype, most):
    """`most` is in bytes for each value, of which float32 has four."""
    X = rng.integers(256, size=(40_000, 256), dtype=np.uint8).astype(dtype)
    assert peak_bytes(lambda: FloatVQ(32, effort=0.1).fit(X)) < most * X.size


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("n_rows", "width"), [(300, 1), (300, 5), (20_000, 20), (40_000, 60)])
def test_a_slice_of_columns_gives_what_its_copy_gives(isa, metric, n_rows, width):
    X = ROWS[:n_rows, 3 : 3 + width]
    sliced, copied = (FloatVQ(2, metric=metric, effort=0.2).fit(rows) for rows in (X, X.copy()))
    np.testing.assert_array_equal(sliced.cluster_centers_, copied.cluster_centers_)
    book = FloatCodebook(ROWS[-300:, :width], metric=metric)
    for search in (book.encode, book.transform, lambda rows: book.search(rows[::9], 30)):
        np.testing.assert_array_equal(search(X), search(X.copy()))


def test_a_slice_of_columns_is_not_copied(rng):
    X = rng.normal(size=(200_000, 64))[:, 8:28]
    assert peak_bytes(lambda: FloatVQ(8, effort=0.1).fit(X)) < 0.5 * X.nbytes


def test_a_codebook_of_bits_takes_ten_bytes_a_component(rng):
    X = rng.integers(256, size=(400, 2560), dtype=np.uint8)
    peak = peak_bytes(lambda: BinaryVQ(256, packed=True, effort=0.2).fit(X))
    assert peak < 10 * 256 * 8 * X.shape[1]


def documents(rng, n_rows, n_words):
    """Counts of words, half of them from one of 20 topics."""
    topical = rng.integers(20, size=(n_rows, 1)) * 40 + rng.integers(40, size=(n_rows, 15))
    words = np.hstack([topical, rng.integers(n_words, size=(n_rows, 15))]).ravel()
    entries = np.ones(len(words)), words, np.arange(0, len(words) + 1, 30)
    return scipy.sparse.csr_array(entries, (n_rows, n_words))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_sparse_rows_do_as_well_as_dense_ones(rng, metric):
    X = documents(rng, 2500, 1000)
    vq = FloatVQ(20, metric=metric).fit(X)
    assert vq.distortion_ < 1.002 * FloatVQ(20, metric=metric).fit(X.toarray()).distortion_
    np.testing.assert_array_equal(vq.labels_, vq.predict(X.toarray()))
    assert not X.has_canonical_format  # it was left as it came


@pytest.mark.parametrize("method", ["auto", "gla"])
def test_sparse_rows_are_not_made_dense(rng, method):
    X = documents(rng, 8000, 8000)
    peak = peak_bytes(lambda: FloatVQ(20, method, max_iter=2).fit(X))
    assert peak < 0.3 * 8 * 8000 * 8000


def test_sparse_rows_count_by_their_content_alone(rng):
    X = documents(rng, 600, 3000)
    weights = rng.integers(0, 4, 600)
    expected = FloatVQ(20).fit(X, sample_weight=weights)
    copies = rng.permutation(np.arange(600).repeat(weights))
    found = FloatVQ(20).fit(X[copies])
    np.testing.assert_array_equal(found.cluster_centers_, expected.cluster_centers_)
    np.testing.assert_array_equal(found.labels_, expected.labels_[copies])


def test_a_sparse_matrix_is_encoded_by_its_entries(rng):
    X = documents(rng, 300, 2**18)
    vq = FloatVQ(4).fit(X)
    assert peak_bytes(lambda: vq.predict(X)) < 2 * 8 * X.shape[1]
    np.testing.assert_array_equal(vq.predict(X), vq.labels_)
    assert vq.score(X) == pytest.approx(-vq.inertia_, rel=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_sparse_rows_are_as_near_as_dense_ones_beside_a_loud_column(isa, rng, metric, dtype):
    X = rng.normal(size=(200, 60)) * (rng.random((200, 60)) < 0.1)
    X[:, 7], X[:, 50:] = 1e4, 0
    X = X.astype(dtype)
    book = FloatCodebook(X[:37] + rng.normal(0, 0.1, (37, 60)).astype(dtype), metric=metric)
    found, expected = (book.encode_measured(rows, 1) for rows in (scipy.sparse.csr_array(X), X))
    np.testing.assert_array_equal(found[0], expected[0])
    np.testing.assert_allclose(found[1], expected[1], rtol=1e-9)


def test_a_matrix_without_entries_is_one_row():
    X = scipy.sparse.csr_array((50, 30))
    with pytest.warns(UserWarning, match="only 1 distinct"):
        vq = FloatVQ(3).fit(X)
    np.testing.assert_array_equal(vq.cluster_centers_, np.zeros((1, 30)))
    np.testing.assert_array_equal(vq.predict(X), np.zeros(50))


def test_a_sparse_fit_takes_a_start_and_keeps_a_history(rng):
    X = documents(rng, 600, 3000)
    start = rng.random((20, 3000)) / 100
    vq = FloatVQ(20, init=start, track_history=True).fit(X)
    assert vq.distortion_ <= vq.history_[0] < FloatCodebook(start).distortion(X)
    assert len(vq.history_) == vq.n_iter_


def test_float32_gives_way_where_it_is_too_rough(rng):
    island = rng.normal(size=(400, 3))
    found = FloatVQ(16).fit(np.r_[island, island + 1e9]).inertia_
    assert found < 1.1 * 2 * FloatVQ(8).fit(island).inertia_


def test_a_bad_entry_of_a_sparse_matrix_is_named(rng):
    X = documents(rng, 2500, 1000)
    X.data[30 * 2000] = np.nan
    with pytest.raises(ValueError, match="NaN at row 2000"):
        FloatVQ(20).fit(X)


@given(st.integers(0, 2**32), st.integers(1, 40), st.integers(4, 90), st.integers(1, 12))
def test_the_loops_over_sparse_rows(isa, seed, dim, n, size):
    rng, pool = np.random.default_rng(seed), ThreadPool(1)
    X = rng.normal(size=(n, dim)) * (rng.random((n, dim)) < 0.3)
    X[0], weights = 1, rng.integers(1, 5, n) * 1.0
    encoding, numbers = SparseReals.of(Reals(dim, X.dtype), scipy.sparse.csr_array(X))
    view, centroids = encoding.view(numbers, weights), X[rng.integers(n, size=size)] / 2
    found = Searcher(Euclidean(encoding), Centroids(centroids)).nearest(view, pool, size, True)[1]
    np.testing.assert_allclose(found, np.sort(distances(X, centroids)), atol=1e-12)
    np.testing.assert_array_equal(encoding.points(numbers), X)

    cells, results = Cells(np.zeros(n, np.int32), 1, pool), []
    for rows in (view, RealRows(X, dim, weights)):
        errors = np.zeros(1)
        means = sums.means(rows, cells, pool, errors)[1]
        gains = try_cuts(rows, cells, np.zeros(1, np.int32), np.array([n]), 0, 3, False, pool)[0]
        results.append([*means[0], *errors, *gains])
    np.testing.assert_allclose(*results, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(
    "far", [[-3.4e38], [3.4e38], [-1e99, 1e99], [-1e30, -1e20, 1e25], [-1e20] * 900 + [-1e50] * 800]
)
def test_the_scalar_quantizer_is_optimal_beside_far_values(rng, far):
    near = rng.normal(size=600)
    found = FloatVQ(16 + len(set(far))).fit(np.r_[near, far]).inertia_
    assert found == pytest.approx(FloatVQ(16).fit(near).inertia_, rel=1e-9)


def test_the_scalar_quantizer_is_optimal_on_far_islands(rng):
    island = np.round(64 * rng.normal(size=600))
    found = FloatVQ(48).fit(np.r_[island, island + 2.0**44, island - 1e13]).inertia_
    assert found == pytest.approx(3 * FloatVQ(16).fit(island).inertia_, rel=1e-6)


@pytest.mark.parametrize("method", ["auto", "gla", "sa", "pnn", "split", "lbg", "mlbg"])
def test_the_mean_of_equal_rows_is_that_row(rng, method):
    X = np.r_[np.full((2000, 3), 1e20), rng.normal(size=(100, 3))]
    assert FloatVQ(4, method).fit(X).cluster_centers_.max(axis=0).tolist() == [1e20] * 3
