"""Rows that are streamed or on a Dask cluster give what rows in memory give."""

import os
import signal

import dask.array as da
import numpy as np
import pytest
from distributed import Client

from benchmarks import datasets
from benchmarks.plans import configured
from softvq import BinaryCodebook, BinaryVQ, FloatVQ, VocabularyTree
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.matrix import Matrix
from softvq._data.real_format import RealFormat
from softvq._data.stream import Stream
from softvq._data.weights import Weights

ROWS = datasets.planted(6000, 40, 104, 0.2)[0].repeat(2, axis=0)[:9000]
REALS = np.random.default_rng(0).normal(size=(9000, 5)) * [1, 10, 1e3, 1e-3, 1] + 1e4
WEIGHTS = np.random.default_rng(0).random(9000) * (np.arange(9000) % 7 > 0)


def gla(kind):
    """From a start with copies, so that empty cells must be refilled."""
    if kind == "real":
        return FloatVQ(30, "gla", init=REALS[:15].repeat(2, axis=0), max_iter=4), REALS
    return BinaryVQ(30, "gla", kind, init=ROWS[:30], max_iter=4, packed=True), ROWS


def outcome(vq):
    return (
        vq.cluster_centers_.tobytes(),
        np.asarray(vq.labels_).tolist(),
        pytest.approx(vq.inertia_),
    )


@pytest.fixture
def stream(monkeypatch):
    """Call it, and from then on a few thousand rows count as more than memory holds."""

    def start():
        monkeypatch.setattr("softvq._data.opening.HELD_BYTES", 0)
        monkeypatch.setattr("softvq._data.stream.BLOCK_BYTES", 50_000)
        monkeypatch.setattr("softvq._data.input_format.PIECE_BYTES", 5000)

    return start


def sampling(vq):
    return configured(vq, sample_rows=2000)


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with Client(n_workers=2, processes=True, **settings) as client:
        yield client


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("kind", ["soft", "binary", "real"])
def test_streamed_gla(stream, kind, weights):
    vq, X = gla(kind)
    held = outcome(vq.fit(X, sample_weight=weights))
    stream()
    assert outcome(vq.fit(X, sample_weight=weights)) == held


def test_a_sample_is_drawn_from_the_whole_of_a_sorted_input(stream):
    rows, prototypes = datasets.planted(30_000, 40)
    book = BinaryCodebook(prototypes, packed=True)
    rows = rows[np.argsort(book.encode(rows))]
    stream()
    vq = sampling(BinaryVQ(40, packed=True)).fit(rows)
    assert vq.distortion_ == book.distortion(rows)
    np.testing.assert_array_equal(vq.labels_, vq.predict(rows))


def test_real_outliers_that_the_sample_missed_get_codevectors(stream, rng):
    X = rng.normal(size=(60_000, 3))
    X[[7, 30_000, 59_000]] = 1e4 * np.eye(3)
    held = FloatVQ(20).fit(X).distortion_
    stream()
    assert sampling(FloatVQ(20)).fit(X).distortion_ < 1.1 * held


@pytest.mark.parametrize("method", ["auto", "gla", "sa"])
def test_rows_that_the_sample_missed_become_codevectors(stream, method):
    X = np.zeros((100_000, 8), bool)
    X[[5, 50_000, 99_999], [0, 1, 2]] = True
    stream()
    with pytest.warns(UserWarning, match="only 4 distinct"):
        assert sampling(BinaryVQ(6, method, effort=0.1)).fit(X).distortion_ == 0


def test_a_late_bad_row_is_named(stream):
    X = np.zeros((9000, 8))
    X[8765, 3] = 2
    stream()
    with pytest.raises(ValueError, match="row 8765, column 3"):
        sampling(BinaryVQ(2)).fit(X)


def test_totals_past_2_to_the_24_rows_and_2_to_the_31_bits():
    n = 2**24 + 3
    X = np.lib.stride_tricks.sliding_window_view(np.arange(n + 2, dtype=np.uint64) % 2 * 255, 3)
    vq = BinaryVQ(1, packed=True).fit(X)
    assert (vq.cell_sizes_.tolist(), vq.inertia_) == ([n], 24 * (n // 2))


def test_more_than_65535_codevectors_and_2_to_the_31_pairs(rng):
    X = rng.permutation(2**17).astype(np.uint32)[:70_000]
    vq = BinaryVQ(66_000, "gla", "binary", max_iter=1, packed=True).fit(X)
    assert len(np.unique(vq.labels_)) == 66_000
    assert np.bitwise_count(X ^ vq.cluster_centers_[vq.labels_]).sum() == vq.inertia_ >= 4000


@pytest.mark.parametrize("chunks", [(700, 2), ((1, 0, 8000, 999), -1)], ids=["tiles", "uneven"])
@pytest.mark.parametrize("kind", ["soft", "binary", "real"])
def test_dask_gla_gives_the_same_bytes(client, kind, chunks):
    vq, X = gla(kind)
    held = outcome(vq.fit(X, sample_weight=WEIGHTS))
    vq.fit(da.from_array(X, chunks), sample_weight=da.from_array(WEIGHTS, 2500))
    assert isinstance(vq.labels_, da.Array)
    assert outcome(vq) == held


@pytest.mark.parametrize("sampled", [False, True])
def test_dask_auto_gives_the_same_bytes(client, stream, sampled):
    vq, X = BinaryVQ(30, packed=True), da.from_array(ROWS, (1100, -1))
    if sampled:
        stream()
        vq = sampling(vq)
    assert outcome(vq.fit(ROWS)) == outcome(vq.fit(X))
    assert isinstance(vq.predict(X), da.Array)
    np.testing.assert_array_equal(vq.predict(X).compute(), vq.predict(ROWS))


def test_dask_auto_takes_no_copies_for_a_sample(client):
    vq, X = FloatVQ(700), np.tile(REALS[:3000] / REALS.std(axis=0), (8, 5))
    assert outcome(vq.fit(X)) == outcome(vq.fit(da.from_array(X, (9000, -1))))


@pytest.mark.parametrize("method", ["sa", "lbg"])
def test_dask_with_the_other_pass_based_methods(client, method):
    vq = FloatVQ(4, method, max_iter=5)
    assert outcome(vq.fit(REALS)) == outcome(vq.fit(da.from_array(REALS, (5000, -1))))


def test_methods_that_cannot_be_distributed_say_so():
    X = da.from_array(np.eye(8))
    for vq in (BinaryVQ(2, "pnn"), BinaryVQ(2, "split"), FloatVQ(2, "mlbg"), VocabularyTree()):
        with pytest.raises(ValueError, match="cannot be distributed"):
            vq.fit(X)


def test_losing_a_worker_changes_nothing(client):
    vq, X = gla("soft")
    held, pids = outcome(vq.fit(X)), set(client.run(os.getpid).values())
    array = da.from_array(X, (1000, -1)).map_blocks(np.copy).persist()

    def end_a_worker(done, total):
        if done == 2:
            os.kill(min(pids), signal.SIGTERM)

    assert outcome(vq.set_params(progress=end_a_worker).fit(array)) == held
    client.wait_for_workers(2, timeout=60)
    assert set(client.run(os.getpid).values()) != pids


def sample_of(X, weights, size):
    matrix = Matrix(X)
    given = None if weights is None else Weights(weights, len(X))
    source = Stream(RealFormat.of(matrix), matrix, given, ThreadPool(1))
    return source.sample(size, np.random.default_rng(0))


@pytest.mark.parametrize("kind", ["plain", "one heavy row", "skewed", "copies", "mostly absent"])
def test_a_sample_is_full_of_distinct_rows_and_keeps_proportions(stream, rng, kind):
    X, weights = rng.normal(size=(40_000, 2)) + 5, np.ones(40_000)
    if kind == "one heavy row":
        weights[5] = 1e10
    elif kind == "skewed":
        weights = np.exp(5 * rng.normal(size=len(X)))
    elif kind == "copies":
        X[4000:] = X[:3][rng.integers(3, size=36_000)]
    elif kind == "mostly absent":
        weights[4000:] = 0
    stream()
    data = sample_of(X, weights, 2000)
    assert 1800 <= data.n_rows <= 2200
    assert data.weight / data.rate == pytest.approx(weights.sum(), rel=0.1)
    np.testing.assert_allclose(
        data.counts @ data.rows / data.weight, np.average(X, 0, weights), 0.02
    )


def test_a_sample_with_room_for_all_distinct_rows_has_their_true_weights(stream, rng):
    X = rng.integers(30, size=(40_000, 2)) * 1.0
    stream()
    data, (rows, counts) = sample_of(X, None, 2000), np.unique(X, axis=0, return_counts=True)
    order = np.lexsort(data.rows.T[::-1])
    assert (data.rows[order].tolist(), data.counts[order].tolist()) == (
        rows.tolist(),
        counts.tolist(),
    )


@pytest.mark.parametrize("copies", [False, True])
def test_sampling_has_no_cliff(stream, rng, copies):
    X = 20 * rng.normal(size=(30, 8))[rng.integers(30, size=2001)] + rng.normal(size=(2001, 8))
    weights = np.append(1e5, np.ones(2000))
    stream()
    vq = sampling(FloatVQ(31))
    whole = vq.fit(X[:2000], sample_weight=weights[:2000]).inertia_
    if copies:
        X, weights = X.repeat(weights.astype(int), axis=0), None
    assert vq.fit(X, sample_weight=weights).inertia_ == pytest.approx(whole, rel=0.01)
