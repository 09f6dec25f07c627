"""`partial_fit`, and fits without labels."""

import functools
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import datasets
from benchmarks.plans import configured
from softvq import BinaryCodebook, BinaryVQ, FloatCodebook, FloatVQ
from softvq._methods.minibatch import BatchPlan

KINDS = {
    "bits": lambda size, **more: BinaryVQ(size, **more),
    "gaps": lambda size, **more: BinaryVQ(size, missing="ignore", **more),
    "reals": lambda size, **more: FloatVQ(size, **more),
    "cosine": lambda size, **more: FloatVQ(size, metric="cosine", **more),
}
each_kind = pytest.mark.parametrize("kind", KINDS)
MEASURED = {"labels_", "distortion_", "inertia_", "cell_sizes_", "soft_centers_"}


def in_form(kind, X):
    if kind in ("reals", "cosine"):
        return X
    holes = np.random.default_rng(1).random(X.shape) < 0.2
    return np.where(holes, np.nan, X > 0) if kind == "gaps" else X > 0


def clustered(kind, truth, dim=64):
    """Rows around well parted points, by the number of each one's point."""
    rng = np.random.default_rng(0)
    points = rng.choice([-1.0, 1.0], (truth.max() + 1, dim))
    return in_form(kind, points[truth] + 0.6 * rng.normal(size=(len(truth), dim)))


def overlapping(kind, n_rows=8000):
    return in_form(kind, datasets.embeddings(n_rows, 96))


def learn(vq, batches):
    for batch in batches:
        vq.partial_fit(batch)
    return vq


def excess(vq, kind, X):
    """How far a codebook is above one fit of all rows."""
    return vq.codebook_.distortion(X) / KINDS[kind](vq.n_clusters).fit(X).distortion_ - 1


def moved(before, after, X):
    return (before.encode(X) != after.encode(X)).mean()


@each_kind
@pytest.mark.parametrize("start", ["nothing", "fit", "no labels", "codebook", "array"])
def test_ten_batches_are_nearly_one_fit_and_the_last_moves_few_rows(kind, start):
    X = overlapping(kind)
    first, *middle, last = np.array_split(X, 10)
    excesses, shares = [], []
    for seed in range(2):
        make = functools.partial(KINDS[kind], 32, random_state=seed)
        vq = make(compute_labels=start != "no labels")
        vq.partial_fit(first) if start == "nothing" else vq.fit(first)
        if start in ("codebook", "array"):
            vq = make(init=vq.codebook_ if start == "codebook" else vq.cluster_centers_)
        before = learn(vq, middle).codebook_
        excesses.append(excess(vq.partial_fit(last), kind, X))
        shares.append(moved(before, vq.codebook_, X[: -len(last)]))
    assert np.mean(excesses) < 0.02
    assert np.mean(shares) < 0.1


@each_kind
@pytest.mark.parametrize("share_new", [1, 0.1])
def test_a_late_cluster_gets_a_codevector_and_the_others_keep_their_numbers(kind, share_new, rng):
    truth = rng.integers(19, size=4000)
    truth[-int(400 * share_new) :] = 19
    X = clustered(kind, truth)
    before = learn(vq := KINDS[kind](20), np.split(X[:3600], 9)).predict(X[:3600])
    labels = vq.partial_fit(X[3600:]).predict(X)
    assert len(set(zip(labels, truth, strict=True))) == len(set(labels)) == 20
    assert (labels[:3600] != before).mean() < 1 / 19  # at most the cluster that had two cells


@each_kind
@pytest.mark.parametrize("seed", range(5))
def test_rows_sorted_by_cluster(kind, seed):
    X = clustered(kind, np.arange(4000) // 100)
    assert excess(learn(KINDS[kind](40, random_state=seed), np.split(X, 10)), kind, X) < 0.002


@each_kind
@pytest.mark.filterwarnings("error")
def test_batches_with_fewer_rows_than_cells(kind, rng):
    X, vq = clustered(kind, rng.integers(30, size=1500)), KINDS[kind](30)
    assert vq.partial_fit(X[:1]).n_clusters_ == 1
    assert vq.partial_fit(X[1:12]).n_clusters_ == 12
    assert vq.predict(X[:1]) == [0]
    assert learn(vq, np.array_split(X[12:], 80)).n_clusters_ == 30
    assert excess(vq, kind, X) < 0.01


def test_a_scalar_quantizer(rng):
    X = rng.normal(size=20_000)
    vq = learn(FloatVQ(8), np.split(X, 10))
    assert vq.cluster_centers_.shape == (8,)
    assert excess(vq, "reals", X) < 0.02


@each_kind
def test_a_trained_init_stays_and_a_guess_gives_way(kind):
    X = overlapping(kind, 12_000)
    book = KINDS[kind](32).fit(X[:10_000]).codebook_
    for batch in (X[10_000:10_001], X[10_000:10_040], X[10_000:11_000]):
        after = KINDS[kind](32, init=book).partial_fit(batch).codebook_
        assert moved(book, after, X) < 0.2
    for guess in (np.nan_to_num(X[:32]), np.ones((32, 96))):
        assert excess(learn(KINDS[kind](32, init=guess), np.split(X, 10)), kind, X) < 0.02


def test_a_batch_from_few_clusters_does_not_merge_the_others_of_a_bit_codebook(rng):
    points = rng.random((64, 512)) < 0.02
    truth = np.r_[rng.integers(64, size=6000), rng.integers(64, size=300), np.zeros(300, int)]
    X = points[truth] ^ (rng.random((6600, 512)) < 0.005)
    X[6300:] ^= (rng.random((8, 512)) < 0.008)[rng.integers(8, size=300)]  # slight variants
    book = BinaryVQ(64).fit(X[:6000]).codebook_
    after = BinaryVQ(64, init=book).partial_fit(X[6000:]).codebook_
    assert moved(book, after, X[:6000]) < 0.03


@each_kind
def test_lists_of_neighbours_serve_nearly_as_well_as_full_searches(kind):
    X = overlapping(kind, 12_000)

    def distortion(plan):
        vq = configured(KINDS[kind](256), batch_plan=plan).fit(X[:9000])
        return vq.partial_fit(X[9000:]).codebook_.distortion(X)

    searched = distortion(BatchPlan(min_size_to_list=257))
    assert searched != distortion(BatchPlan()) < 1.003 * searched


@each_kind
def test_a_first_batch_of_something_new_does_not_undo_init(kind):
    truth = np.arange(4200) // 200
    X = clustered(kind, truth)
    book = KINDS[kind](21).fit(X[:4000]).codebook_
    labels = KINDS[kind](21, init=book).partial_fit(X[4000:]).predict(X)
    assert len(set(zip(labels, truth, strict=True))) == len(set(labels)) == 21


@pytest.mark.parametrize("unit", [1, 1e-30, 1e30])
def test_parted_cells_hold_the_exact_weighted_means(rng, unit):
    truth = rng.integers(3, size=600)
    weights = unit * rng.random(600) * np.repeat([1, 100, 0.01], 200)
    for kind in KINDS:
        X, vq = clustered(kind, truth), KINDS[kind](3)
        for ids in np.split(np.arange(600), 3):
            vq.partial_fit(X[ids], sample_weight=weights[ids])
        cell = vq.predict(X) == 0
        rows = X / np.linalg.norm(X, axis=1, keepdims=True) if kind == "cosine" else X * 1.0
        mean = np.ma.average(np.ma.masked_invalid(rows[cell]), 0, weights[cell]).filled()
        mean /= np.linalg.norm(mean) if kind == "cosine" else 1
        found = getattr(vq, "soft_centers_", vq.cluster_centers_)[0]
        np.testing.assert_allclose(found, mean, atol=1e-3 if kind in ("bits", "gaps") else 1e-9)


@each_kind
def test_a_weight_is_as_many_copies(kind, rng):
    X, weights = overlapping(kind, 600), rng.integers(4, size=300)
    one, other = (KINDS[kind](8).fit(X[:300]) for _ in range(2))
    one.partial_fit(X[300:], sample_weight=weights)
    other.partial_fit(X[300:].repeat(weights, axis=0))
    np.testing.assert_array_equal(one.cluster_centers_, other.cluster_centers_)


@each_kind
def test_the_results_are_those_of_the_batch_and_the_state_does_not_grow(kind):
    batches = np.split(overlapping(kind, 3000), 10)
    vq = learn(KINDS[kind](16, track_history=True), batches[:2])
    size = len(pickle.dumps(vq))
    assert len(pickle.dumps(learn(vq, batches[2:]))) <= size + 16
    np.testing.assert_array_equal(vq.labels_, vq.predict(batches[-1]))
    np.testing.assert_array_equal(vq.cell_sizes_, np.bincount(vq.labels_, minlength=16))
    assert vq.distortion_ == pytest.approx(vq.codebook_.distortion(batches[-1]))
    assert (len(vq.history_), vq.history_[-1]) == (vq.n_iter_, vq.distortion_)


@each_kind
def test_the_same_bytes_after_pickling_and_on_any_machine(kind, isa, monkeypatch):
    batches = np.split(overlapping(kind, 1500), 3)
    vq = learn(KINDS[kind](24, n_threads=3), batches[:2])
    vq = pickle.loads(pickle.dumps(vq)).partial_fit(batches[2])
    monkeypatch.setenv("SOFTVQ_ISA", "portable")
    other = learn(KINDS[kind](24, n_threads=1), batches)
    np.testing.assert_array_equal(vq.cluster_centers_, other.cluster_centers_)


@pytest.mark.parametrize("kind", ["bits", "reals"])
def test_batches_in_other_containers(kind):
    X = overlapping(kind, 6000)
    expected = learn(KINDS[kind](8), np.split(X, 2)).cluster_centers_
    for convert in (da.from_array, scipy.sparse.csr_array, pd.DataFrame):
        vq = learn(KINDS[kind](8), map(convert, np.split(X, 2)))
        np.testing.assert_allclose(vq.cluster_centers_ * 1.0, expected * 1.0, atol=1e-6)
    sampled = learn(configured(KINDS[kind](8), sample_rows=1000), np.split(X, 2))
    assert excess(sampled, kind, X) < 0.02


@each_kind
def test_a_bad_batch_changes_nothing(kind):
    X = overlapping(kind, 900).astype(float)
    vq = learn(KINDS[kind](8), np.split(X[:600], 2))
    state, spoilt = pickle.dumps(vq), X[600:].copy()
    spoilt[-1, -1] = np.inf
    for batch, weights in [(spoilt, None), (X[:, 1:], None), (X[:0], None), (X, -np.ones(900))]:
        with pytest.raises(ValueError, match=r"X|sample_weight"):
            vq.partial_fit(batch, sample_weight=weights)
    with pytest.raises(ZeroDivisionError):
        vq.set_params(progress=lambda done, total: 1 / (total - done)).partial_fit(X[600:])
    assert pickle.dumps(vq.set_params(progress=False)) == state


@given(st.integers(0, 2**32), st.sampled_from(list(KINDS)), st.integers(1, 12), st.integers(1, 4))
def test_codevectors_stay_different_and_never_get_fewer(seed, kind, size, dim):
    rng, vq, before = np.random.default_rng(seed), KINDS[kind](size), 0
    for n_rows in rng.integers(1, 20, size=5):
        X = rng.integers(2, size=(n_rows, dim)) + (kind == "cosine")
        vq.partial_fit(X, sample_weight=rng.choice([0.01, 1, 50], n_rows))
        assert before <= vq.n_clusters_ == len(np.unique(vq.cluster_centers_, axis=0)) <= size
        before = vq.n_clusters_


def test_each_addition_to_running_means_helps():
    X = datasets.embeddings(10_000, 128) > 0
    *earlier, last = np.split(X, 10)

    def figures(**changes):
        vq = learn(configured(BinaryVQ(200), batch_plan=BatchPlan(**changes)), earlier)
        before, after = vq.codebook_, vq.partial_fit(last).codebook_
        return after.distortion(X), moved(before, after, X)

    error, moves = figures()
    assert figures(max_pull=1)[0] > 1.001 * error
    assert figures(fading=0)[0] > 1.001 * error
    assert figures(clear_gain=0)[1] > 1.2 * moves


@pytest.mark.parametrize(
    "setting",
    [{"method": "gla"}, {"centroids": "medoid"}, {"centroids": "binary"}, {"metric": "jaccard"}],
    ids=str,
)
def test_what_cannot_be_combined_says_so(setting):
    ((name, value),) = setting.items()
    with pytest.raises(ValueError, match=f"partial_fit cannot be combined with {name}='{value}'"):
        BinaryVQ(2, **setting).partial_fit(np.eye(4))


def test_parameters_that_change_between_batches():
    X = overlapping("reals", 400)
    vq = FloatVQ(4, "pnn").fit(X[:200]).set_params(method="auto", n_clusters=6)
    assert vq.partial_fit(X[200:]).n_clusters_ == 6
    with pytest.raises(ValueError, match="n_clusters cannot fall"):
        vq.set_params(n_clusters=5).partial_fit(X)
    with pytest.raises(ValueError, match="metric was 'euclidean'"):
        vq.set_params(n_clusters=6, metric="cosine").partial_fit(X)
    fresh = FloatVQ(6, metric="cosine").fit(X)
    np.testing.assert_array_equal(vq.fit(X).cluster_centers_, fresh.cluster_centers_)


def test_a_codebook_as_init():
    X = pd.DataFrame(overlapping("bits", 300)).add_prefix("bit")
    book = BinaryVQ(5).fit(X).codebook_
    one, other = (BinaryVQ(5, "gla", init=init).fit(X) for init in (book, book.vectors))
    np.testing.assert_array_equal(one.cluster_centers_, other.cluster_centers_)
    for init, rows, message in [
        (book, X.iloc[:, ::-1], "another order"),
        (FloatCodebook(book.vectors), X, "must be a BinaryCodebook"),
        (BinaryCodebook(book.vectors[:3]), X, "init has 3 rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            BinaryVQ(5, init=init).partial_fit(rows)


@each_kind
@pytest.mark.parametrize("call", ["fit", "partial_fit"])
def test_without_labels(kind, call):
    X = overlapping(kind, 500)
    full = getattr(KINDS[kind](8).fit(X[:99]), call)(X)
    vq = getattr(KINDS[kind](8).fit(X[:99]).set_params(compute_labels=False), call)(X)
    assert vars(full).keys() - vars(vq).keys() == MEASURED & vars(full).keys()
    np.testing.assert_array_equal(vq.predict(X), full.labels_)
    np.testing.assert_array_equal(vq.fit_predict(X), full.fit(X).labels_)
    assert not hasattr(vq, "labels_")
    assert vq.set_params(compute_labels=True).fit(X).inertia_ == full.inertia_


@pytest.mark.parametrize("kind", ["bits", "reals"])
def test_too_few_distinct_rows_without_labels(kind):
    with pytest.warns(UserWarning, match="only 3 distinct rows"):
        vq = KINDS[kind](5, compute_labels=False).fit(np.eye(6)[np.arange(30) % 3])
    assert vq.partial_fit(np.eye(6)).n_clusters_ == 5


@each_kind
@pytest.mark.parametrize("n_rows", [8, 300])
def test_the_history_ends_at_the_codebook_without_labels_too(kind, n_rows):
    X = overlapping(kind, n_rows)
    vq = KINDS[kind](8, compute_labels=False, track_history=True).fit(X)
    assert len(vq.history_) == vq.n_iter_
    assert vq.history_[-1] == pytest.approx(vq.codebook_.distortion(X))
