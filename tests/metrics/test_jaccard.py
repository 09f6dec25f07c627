"""Jaccard distance: the scorer against NumPy, the codebook step against its twin, and fits."""

import pickle

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import softvq
from benchmarks import fingerprints
from benchmarks.plans import configured, fit_changed
from benchmarks.reference import jaccard
from softvq import BinaryCodebook, BinaryVQ
from softvq._core.design.set_medians import step
from softvq._core.rows.cells import Cells
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.nearest import nearest, nearest_listed
from softvq._core.search.sliced_scorer import SlicedScorer
from softvq._encodings.bits import Bits
from softvq._methods.set_medians import SetMedians

POOL = ThreadPool(1)
PACKED = fingerprints.generated(4000, 512)
seeds = st.integers(0, 2**32)


def words(bits):
    return Bits(bits.shape[1]).codevectors(bits.astype(float), POOL)


def fit(X=PACKED, size=32, weights=None, **settings):
    vq = BinaryVQ(size, packed=True, **({"metric": "jaccard"} | settings))
    return vq.fit(X, sample_weight=weights)


@given(
    seeds,
    st.sampled_from([1, 5, 32, 33, 200, 700, 4200]),
    st.sampled_from([1, 3, 31, 257, 1100]),
    st.sampled_from([0.01, 0.3, 0.98]),
    st.booleans(),
)
def test_sliced_scorer_matches_numpy(isa, seed, dim, size, density, is_jaccard):
    rng = np.random.default_rng(seed)
    rows, codes = (1.0 * (rng.random((n, dim)) < density) for n in (70, size))
    rows[0], rows[1], codes[size // 2] = 0, 1, 0
    expected = (
        jaccard.distances(rows, codes)
        if is_jaccard
        else rows @ (1 - codes).T + (1 - rows) @ codes.T
    )
    scorer, view = (
        SlicedScorer(words(codes), POOL, jaccard=is_jaccard),
        Bits(dim).view(words(rows)),
    )
    for k in {1, min(size, 2), min(size, 30)}:
        labels, distances = nearest(scorer, view, POOL, k, True)
        np.testing.assert_array_equal(labels, np.argsort(expected, axis=1, kind="stable")[:, :k])
        np.testing.assert_array_equal(distances, np.sort(expected, axis=1)[:, :k])
    every = np.empty(expected.shape, float if is_jaccard else np.int32)
    scorer.fill(view, every, POOL)
    np.testing.assert_array_equal(every, expected)
    np.testing.assert_array_equal(scorer.encode(words(rows)), expected.argmin(axis=1))

    listed = rng.permutation(size)[: size // 2 + 1].astype(np.int32)
    found = nearest_listed(scorer, view, Cells(np.zeros(70, np.int32), 1, POOL), listed[None], POOL)
    listed.sort()
    np.testing.assert_array_equal(found[0].ravel(), listed[expected[:, listed].argmin(axis=1)])


@pytest.mark.parametrize("dim", [2**15, 2**20])
def test_fractions_that_float32_cannot_tell_apart(isa, dim):
    """The codevectors share about a third of their bits with the row; some exactly a third."""
    both = dim // 4 + np.random.default_rng(0).integers(20, size=40)
    either = 3 * both + np.arange(40) % 3 - 1
    places = np.arange(dim)
    row = places[None] < dim // 2
    codes = (places >= (dim // 2 - both)[:, None]) & (places < either[:, None])
    expected = (either - both) / either
    assert len(set(expected.astype(np.float32))) < len(set(expected)) < 40
    order = np.argsort(expected, kind="stable")
    book = BinaryCodebook(codes, metric="jaccard")
    for k in (1, 3, 20, 30, 40):
        np.testing.assert_array_equal(book.search(row, k), [[expected[order[:k]]], [order[:k]]])
    np.testing.assert_array_equal(book.transform(row), [expected])
    radius = expected[order[5]]
    assert book.range_search(row, radius)[2].tolist() == [j for j in order if expected[j] <= radius]


def test_codebook_agrees_with_scipy_and_is_saved(tmp_path, rng):
    rows, codes = rng.random((300, 40)) < 0.1, rng.random((20, 40)) < 0.1
    rows[0] = codes[3] = False
    expected = cdist(rows, codes, "jaccard")
    BinaryCodebook(codes, metric="tanimoto").save(tmp_path / "book.npz")
    book = pickle.loads(pickle.dumps(softvq.load(tmp_path / "book.npz")))
    assert book.metric == "jaccard"
    np.testing.assert_array_equal(book.transform(rows), expected)
    np.testing.assert_array_equal(book.encode(rows), expected.argmin(axis=1))
    np.testing.assert_array_equal(book.encode(rows[:2]), expected.argmin(axis=1)[:2])
    assert book.distortion(rows) == pytest.approx(expected.min(axis=1).mean())


@given(seeds, st.sampled_from([3, 40, 300]), st.sampled_from([0.02, 0.2, 0.6]), st.booleans())
def test_codebook_step_matches_its_twin(isa, seed, dim, density, weighted):
    rng = np.random.default_rng(seed)
    rows, codes = (1.0 * (rng.random((n, dim)) < density) for n in (120, 7))
    weights = rng.integers(1, 50, 120) / 4 if weighted else np.ones(120)
    labels = rng.integers(6, size=120).astype(np.int32)
    view = Bits(dim).view(words(rows), weights if weighted else None)
    found = step(view, Cells(labels, 7, POOL), words(codes), POOL)
    expected = jaccard.codebook_step(rows, weights, labels, codes)
    np.testing.assert_array_equal(found, words(expected))
    before, after = (jaccard.distances(rows, c)[np.arange(120), labels] for c in (codes, expected))
    assert weights @ after <= weights @ before + 1e-9


@pytest.mark.parametrize("centroids", ["soft", "binary", "medoid"])
def test_fit_reports_what_its_codebook_does(centroids):
    vq = fit(centroids=centroids, track_history=True)
    bits = 1.0 * np.unpackbits(PACKED, axis=1)
    distances = jaccard.distances(bits, 1.0 * vq.codebook_.bits)
    np.testing.assert_array_equal(vq.labels_, distances.argmin(axis=1))
    assert vq.distortion_ == pytest.approx(distances.min(axis=1).mean())
    assert vq.cell_sizes_.min() > 0
    assert len(vq.history_) == vq.n_iter_
    assert (np.diff(vq.history_[-6:]) <= 1e-9).all()
    assert vq.history_[-2] == pytest.approx(vq.distortion_, rel=0.01)
    unlabelled = fit(centroids=centroids, compute_labels=False)
    np.testing.assert_array_equal(unlabelled.cluster_centers_, vq.cluster_centers_)


@pytest.mark.parametrize("centroids", ["soft", "medoid"])
def test_same_bytes_everywhere(monkeypatch, centroids):
    results = set()
    for name in softvq.cpu_features()["available"]:
        monkeypatch.setenv("SOFTVQ_ISA", name)
        for n_threads in (1, 3):
            vq = fit(centroids=centroids, n_threads=n_threads)
            results.add((vq.cluster_centers_.tobytes(), vq.labels_.tobytes(), vq.inertia_))
    assert len(results) == 1


@pytest.mark.parametrize("centroids", ["soft", "medoid"])
def test_a_weight_counts_as_copies(rng, centroids):
    weights = rng.integers(4, size=1000)
    weighted = fit(PACKED[:1000], weights=weights, centroids=centroids)
    copied = fit(np.repeat(PACKED[:1000], weights, axis=0), centroids=centroids)
    np.testing.assert_array_equal(weighted.cluster_centers_, copied.cluster_centers_)


@pytest.mark.parametrize("centroids", ["soft", "medoid"])
def test_empty_rows_get_an_empty_codevector(centroids):
    vq = fit(np.r_[PACKED, np.zeros((200, 64), np.uint8)], centroids=centroids)
    assert not vq.cluster_centers_[vq.labels_[-1]].any()
    assert vq.cell_sizes_[vq.labels_[-1]] == 200
    assert fit(np.zeros((5, 2), np.uint8), 1, centroids=centroids).distortion_ == 0


def distortion(X=PACKED, size=32, **changes):
    return fit_changed(BinaryVQ(size, packed=True, metric="jaccard"), X, **changes).distortion_


def test_each_stage_gains():
    assert distortion() < distortion(offers=0) - 0.001 < distortion(set_medians=None) - 0.005


def test_short_rows_get_more_swaps(rng):
    X = np.packbits(rng.random((5000, 32)) < 0.15, axis=1)
    assert distortion(X, 64) < 0.995 * distortion(X, 64, offers=4 * 64)


def test_lists_lose_little():
    searched, listed = distortion(set_medians=SetMedians(6, 0, 32)), distortion(offers=0)
    assert searched != listed < searched + 0.005


@pytest.mark.parametrize("centroids", ["soft", "medoid"])
def test_a_start_is_never_made_worse(centroids):
    good = fit(centroids=centroids, effort=4)
    again = fit(centroids=centroids, init=good.cluster_centers_, effort=0.1)
    assert again.distortion_ <= good.distortion_


@pytest.mark.parametrize("centroids", ["soft", "medoid"])
@pytest.mark.parametrize("max_iter", [1, 2, 7])
def test_max_iter_holds(centroids, max_iter):
    reports = []
    vq = fit(centroids=centroids, max_iter=max_iter, progress=lambda *args: reports.append(args))
    assert vq.n_iter_ == max_iter
    assert [done == total for done, total in reports] == [False] * max_iter + [True]


@pytest.mark.parametrize("lazy", [False, True])
def test_rows_that_are_sampled(lazy):
    held = fit(size=8).distortion_
    vq = configured(BinaryVQ(8, packed=True, metric="jaccard"), sample_rows=2000)
    vq.fit(da.from_array(PACKED, (700, -1)) if lazy else PACKED)
    assert vq.distortion_ < 1.01 * held
    np.testing.assert_array_equal(np.asarray(vq.labels_), vq.predict(PACKED))


@pytest.mark.parametrize("method", ["gla", "sa", "pnn", "split"])
def test_other_methods_say_why_not(method):
    with pytest.raises(ValueError, match=rf"{method}.* needs .*jaccard.*'auto'"):
        fit(method=method)


def test_gaps_are_refused():
    with pytest.raises(ValueError, match=r"jaccard.* cannot be combined with missing"):
        BinaryVQ(2, metric="tanimoto", missing="ignore").fit(np.eye(4))


@pytest.mark.parametrize(("centroids", "least"), [("soft", 0.371), ("medoid", 0.346)])
def test_similarity_on_morgan(data_dir, centroids, least):
    rows = np.load(data_dir / "bits" / "morgan.npy")
    assert 1 - fit(rows, 256, centroids=centroids).distortion_ >= least
