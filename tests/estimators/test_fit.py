"""What holds for every fit, whatever the method."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import softvq
from benchmarks.reference.search import distances
from softvq import BinaryVQ, FloatVQ

BINARY = [(m, c) for m in ("auto", "gla", "sa", "pnn", "split") for c in ("soft", "binary")]
REAL = ["auto", "lbg", "mlbg", "gla", "sa", "pnn", "split"]


@pytest.fixture(params=[*BINARY, *REAL], ids=str)
def make(request):
    """Makes an estimator of one method; `FloatVQ` takes bits as well as any numbers."""
    if isinstance(request.param, str):
        return lambda size, **rest: FloatVQ(size, request.param, **rest)
    return lambda size, **rest: BinaryVQ(size, *request.param, **rest)


def assert_consistent(vq, X, weights=None):
    table, weights = (
        distances(X, vq.cluster_centers_),
        np.ones(len(X)) if weights is None else weights,
    )
    np.testing.assert_allclose(table[np.arange(len(X)), vq.labels_], table.min(1), atol=1e-12)
    np.testing.assert_array_equal(vq.labels_, vq.predict(X))
    np.testing.assert_allclose(vq.cell_sizes_, np.bincount(vq.labels_, weights), rtol=1e-9)
    assert vq.cell_sizes_.all()
    assert len(np.unique(vq.cluster_centers_, axis=0)) == vq.n_clusters_ == len(vq.codebook_)
    assert (
        vq.inertia_ == pytest.approx(weights @ table.min(1)) == -vq.score(X, sample_weight=weights)
    )
    per_row = vq.inertia_ / weights.sum()
    if isinstance(vq, FloatVQ):
        assert vq.distortion_ == pytest.approx(per_row / X.shape[1])
    else:
        assert vq.distortion_ == pytest.approx(per_row)
        np.testing.assert_array_equal(vq.labels_, table.argmin(1))


@pytest.mark.filterwarnings("ignore:X has only")
@given(
    st.integers(0, 2**32),
    st.integers(1, 80),
    st.integers(1, 90),
    st.integers(1, 30),
    st.booleans(),
    st.sampled_from([None, 1, 2]),
)
def test_results_belong_to_the_returned_codebook(make, seed, dim, n, size, weighted, max_iter):
    rng = np.random.default_rng(seed)
    X = rng.random((n, dim)) < rng.choice([0.05, 0.5])
    weights = np.append(1, rng.random(n - 1) * rng.integers(3, size=n - 1)) if weighted else None
    vq = make(size, max_iter=max_iter, effort=0.2).fit(X, sample_weight=weights)
    assert vq.n_clusters_ == min(size, len(np.unique(X[weights > 0] if weighted else X, axis=0)))
    assert_consistent(vq, X, weights)


def test_one_odd_row_among_equal_ones(make):
    X = np.zeros((249, 16), bool)
    X[100, 3] = True
    vq = make(2).fit(X)
    assert (vq.distortion_, sorted(vq.cell_sizes_)) == (0, [1, 248])


@pytest.mark.parametrize(("distinct", "size"), [(4, 8), (1, 3), (4, 10**12)])
def test_fewer_distinct_rows_than_codevectors(make, distinct, size):
    X = np.tile(np.eye(6)[:distinct], (50, 1))
    with pytest.warns(UserWarning, match=f"only {distinct} distinct rows"):
        vq = make(size).fit(X)
    assert (vq.n_clusters_, vq.distortion_, vq.n_iter_) == (distinct, 0, 1)


@pytest.mark.parametrize("size", range(1, 13))
def test_every_size_up_to_the_distinct_count(make, size):
    X = np.eye(12, dtype=bool)
    vq = make(size).fit(X)
    assert vq.n_clusters_ == size
    assert_consistent(vq, X)


@pytest.mark.parametrize("dim", [20, 200])
def test_the_same_bytes_on_any_threads_and_instruction_set(make, rng, monkeypatch, dim):
    X = rng.random((1500, dim)) < np.linspace(0, 0.2 if dim > 20 else 0.5, dim)
    results = set()
    available = softvq.cpu_features()["available"]
    for isa, n_threads in [(available[-1], 3), (available[-1], 2), *((a, 1) for a in available)]:
        monkeypatch.setenv("SOFTVQ_ISA", isa)
        vq = make(60, n_threads=n_threads, effort=0.5, max_iter=20).fit(X)
        results.add((vq.cluster_centers_.tobytes(), vq.labels_.tobytes(), vq.inertia_))
    assert len(results) == 1


def test_a_weight_counts_as_copies_and_zero_as_none(make, rng):
    X, weights = rng.random((300, 24)) < 0.5, rng.integers(4, size=300)
    weighted, copied = make(10).fit(X, sample_weight=weights), make(10).fit(X.repeat(weights, 0))
    np.testing.assert_array_equal(weighted.cluster_centers_, copied.cluster_centers_)
    assert weighted.inertia_ == copied.inertia_
    vq = make(2).fit(np.eye(3), sample_weight=[1, 1, 0])
    assert sorted(vq.cluster_centers_.tolist()) == [[0, 1, 0], [1, 0, 0]]


@pytest.mark.parametrize("scale", [1e-300, 1e-3, 1e200])
def test_weights_of_any_scale(make, rng, scale):
    X, weights = rng.random((100, 24)) < 0.5, scale * rng.integers(1, 4, size=100)
    assert_consistent(make(5).fit(X, sample_weight=weights), X, weights)


def test_weights_too_far_apart_for_one_double(make, rng):
    X, weights = rng.random((50, 24)) < 0.5, np.append(1e30, np.ones(49))
    vq = make(5).fit(X, sample_weight=weights)
    assert vq.inertia_ == pytest.approx(weights @ distances(X, vq.cluster_centers_).min(1))


def test_history_and_progress(make, rng):
    X, calls = rng.random((400, 30)) < 0.5, []
    vq = make(10, track_history=True, progress=lambda *call: calls.append(call)).fit(X)
    assert len(vq.history_) == vq.n_iter_
    assert vq.history_[-1] == vq.distortion_ == make(10).fit(X).distortion_
    done, total = np.array(calls).T
    assert (np.diff(done) >= 0).all()
    assert (done < total).tolist() == [True] * (len(calls) - 1) + [False]


def test_pickle(make, rng):
    X = rng.random((100, 30)) < 0.5
    vq = make(10).fit(X)
    vq.predict(X[:1])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(vq)).predict(X), vq.labels_)


@pytest.mark.parametrize(("method", "centroids"), BINARY)
def test_gaps_are_ignored(rng, method, centroids):
    prototypes, truth = rng.random((4, 90)) < 0.5, np.arange(200) % 4
    X = np.where(
        rng.random((200, 90)) < 0.4, np.nan, prototypes[truth] ^ (rng.random((200, 90)) < 0.02)
    )
    X[:, 5] = np.nan
    init = prototypes if method in ("gla", "sa") else "auto"
    vq = BinaryVQ(4, method, centroids, init=init, missing="ignore").fit(X)
    assert_consistent(vq, X)
    assert vq.distortion_ <= 1.1 * distances(X, prototypes).min(1).mean()
    np.testing.assert_allclose(vq.soft_centers_[1, :5], np.nanmean(X[vq.labels_ == 1, :5], 0), 1e-6)
    np.testing.assert_array_equal(vq.transform(X), distances(X, vq.cluster_centers_))


@pytest.mark.parametrize("method", ["auto", "gla", "sa"])
def test_a_start_with_copies_is_refilled(rng, method):
    X = rng.random((200, 40)) < 0.5
    vq = BinaryVQ(8, method, init=np.zeros((8, 40)), max_iter=1).fit(X)
    assert (vq.n_clusters_, vq.n_iter_) == (8, 1)
    assert_consistent(vq, X)


def test_auto_never_ends_worse_than_its_start(rng):
    X = rng.random((500, 100)) < 0.5
    best = BinaryVQ(20, effort=20).fit(X)
    assert BinaryVQ(20, effort=0.2, init=best.cluster_centers_).fit(X).inertia_ <= best.inertia_


def test_soft_centers_are_the_shares_of_ones(rng):
    X, weights = rng.random((300, 37)) < 0.3, rng.random(300)
    vq = BinaryVQ(7).fit(X, sample_weight=weights)
    shares = [np.average(X[vq.labels_ == j], 0, weights[vq.labels_ == j]) for j in range(7)]
    assert vq.soft_centers_.dtype == np.float32
    np.testing.assert_allclose(vq.soft_centers_, shares, atol=1e-6)


def test_seeds(rng):
    X = rng.random((300, 80)) < 0.5
    states = [1, np.random.default_rng(1), 2, None, np.random.RandomState(1)]
    books = [BinaryVQ(9, random_state=s).fit(X).cluster_centers_.tobytes() for s in states]
    assert books[0] == books[1]
    assert len(set(books)) == 4


def test_the_progress_bar(rng, capsys):
    BinaryVQ(4, progress=True).fit(rng.random((100, 8)) < 0.5)
    assert capsys.readouterr().err.endswith("100%\n")
