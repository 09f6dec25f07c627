"""`max_cell_size`, `assign` and `unique`, as their users meet them."""

from unittest import mock

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from softvq import BinaryCodebook, BinaryVQ, FloatCodebook, FloatVQ, ResidualCodebook, ResidualVQ
from softvq._methods import capped, capped_gla, crowding
from softvq._search.capped import CappedSearch

seeds = st.integers(0, 2**32).map(np.random.default_rng)


def uneven(rng, n=1500, dim=24):
    """Rows round 12 centres, of which the first has most."""
    shares = 1 / np.arange(1, 13) ** 1.5
    return rng.normal(size=(12, dim))[rng.choice(12, n, p=shares / shares.sum())] + rng.normal(
        size=(n, dim)
    )


def with_gaps(X):
    return np.where(np.arange(X.size).reshape(X.shape) % 7 == 0, np.nan, X > 0)


def as_sparse(X):
    return scipy.sparse.csr_array(np.pad(X * (X > 1.5), ((0, 0), (5, 9))))


KINDS = {
    "euclidean": (FloatVQ, {}, lambda X: X),
    "long float32": (FloatVQ, {}, lambda X: np.tile(X, 4).astype("f4")),
    "cosine": (FloatVQ, {"metric": "cosine"}, lambda X: np.tile(X, 2)),
    "scalars": (FloatVQ, {}, lambda X: X[:, 0]),
    "sparse": (FloatVQ, {}, as_sparse),
    "lbg": (FloatVQ, {"method": "lbg"}, lambda X: X),
    "hamming": (BinaryVQ, {}, lambda X: X > 0),
    "pnn": (BinaryVQ, {"method": "pnn"}, lambda X: X > 0),
    "jaccard": (BinaryVQ, {"metric": "jaccard"}, lambda X: X > 0.5),
    "gaps": (BinaryVQ, {"missing": "ignore"}, with_gaps),
}


def distances_to_own(vq, X):
    found, indices = vq.codebook_.search(X, vq.n_clusters_)
    return found[indices == vq.labels_[:, None]]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cap", [94, 110])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_results_describe_capped_cells(rng, kind, cap, weighted):
    estimator, settings, convert = KINDS[kind]
    X, weights = convert(uneven(rng)), rng.integers(4, size=1500) if weighted else None
    vq = estimator(16, max_cell_size=cap, **settings).fit(X, sample_weight=weights)
    assert vq.labels_.dtype == np.int32
    assert 1 <= np.bincount(vq.labels_, minlength=16).min() <= np.bincount(vq.labels_).max() <= cap
    np.testing.assert_array_equal(vq.cell_sizes_, np.bincount(vq.labels_, weights))
    own = distances_to_own(vq, X)
    assert vq.inertia_ == pytest.approx(own.sum() if weights is None else own @ weights, rel=1e-9)
    np.testing.assert_array_equal(vq.predict(X), vq.codebook_.encode(X))
    assert np.bincount(vq.codebook_.assign(X, cap)).max() <= cap


@pytest.mark.parametrize("kind", ["euclidean", "cosine", "sparse", "hamming", "jaccard"])
def test_a_capped_fit_beats_capping_a_free_one(rng, kind):
    estimator, settings, convert = KINDS[kind]
    ratios = []
    for _ in range(4):
        X = convert(uneven(rng))
        free = estimator(12, **settings).fit(X)
        free.labels_ = free.codebook_.assign(X, 125)
        fitted = estimator(12, max_cell_size=125, **settings).fit(X)
        assert free.inertia_ < fitted.inertia_
        ratios.append(fitted.inertia_ / distances_to_own(free, X).sum())
    assert np.mean(ratios) < 0.998


def test_momentum_lowers_the_error(rng, monkeypatch):
    sets = rng.normal(size=(6, 6000, 16)) * rng.lognormal(0, 0.3, (6, 6000, 1))
    usual = sum(FloatVQ(40, max_cell_size=150).fit(X).inertia_ for X in sets)
    monkeypatch.setattr(capped_gla, "MOMENTUM", 0)
    assert usual < 0.9997 * sum(FloatVQ(40, max_cell_size=150).fit(X).inertia_ for X in sets)


def test_codevectors_move_into_crowded_cells_before_the_first_auction(rng, monkeypatch):
    X = uneven(rng, 6000, 64)
    monkeypatch.setattr(capped_gla, "ITERATIONS", 0)
    usual = FloatVQ(12, max_cell_size=500).fit(X).inertia_
    monkeypatch.setattr(crowding, "MAX_ROUNDS", 0)
    assert usual < 0.9 * FloatVQ(12, max_cell_size=500).fit(X).inertia_


@pytest.mark.parametrize("kind", ["euclidean", "cosine", "hamming", "gaps"])
def test_clusters_that_lie_apart_get_the_cells_that_their_rows_need(rng, kind, monkeypatch):
    estimator, settings, convert = KINDS[kind]
    sizes = np.array([510, 420, 310, 220, 130, 120, 110, 105, 60, 30, 20, 10])
    truth, needed = np.arange(12).repeat(sizes), int(np.ceil(sizes / 100).sum())
    X = convert(2 * rng.choice([-1, 1], (12, 96))[truth] + rng.normal(size=(len(truth), 96)))

    def cells_of_several_clusters():
        labels = estimator(needed, max_cell_size=100, **settings).fit(X).labels_
        return sum(np.ptp(truth[labels == cell]) > 0 for cell in range(needed))

    assert cells_of_several_clusters() == 0
    monkeypatch.setattr(crowding, "ISLAND_REACHES", ())
    assert cells_of_several_clusters() > 0


def test_a_sample_by_cells_saves_bids_on_clumps(rng, monkeypatch):
    sets = [rng.normal(size=(40, 8)).repeat(300, axis=0) for _ in range(6)]
    sets = [X + 0.1 * rng.normal(size=X.shape) for X in sets]

    def work():
        with mock.patch.object(CappedSearch, "fine", autospec=True, side_effect=fine) as spy:
            for X in sets:
                FloatVQ(60, max_cell_size=200).fit(X)
        return sum(call.args[0].market.work_each for call in spy.call_args_list)

    fine = CappedSearch.fine
    usual = work()
    monkeypatch.setattr(capped, "_stratified", lambda nearest, *_: np.arange(len(nearest.labels)))
    assert usual < 0.9 * work()


def test_a_cap_that_no_cell_reaches_changes_nothing(rng):
    X = uneven(rng)
    free = FloatVQ(16).fit(X)
    roomy = FloatVQ(16, max_cell_size=int(free.cell_sizes_.max())).fit(X)
    np.testing.assert_array_equal(roomy.cluster_centers_, free.cluster_centers_)
    np.testing.assert_array_equal(roomy.labels_, free.labels_)
    np.testing.assert_array_equal(free.codebook_.assign(X, 1500), free.labels_)


@pytest.mark.parametrize("kind", ["long float32", "hamming", "jaccard"])
def test_threads_and_the_order_of_rows_change_nothing(rng, kind):
    estimator, settings, convert = KINDS[kind]
    X, order = convert(uneven(rng, 6000)), rng.permutation(6000)
    one = estimator(24, max_cell_size=250, n_threads=1, **settings).fit(X)
    other = estimator(24, max_cell_size=250, n_threads=3, **settings).fit(X[order])
    np.testing.assert_array_equal(one.cluster_centers_, other.cluster_centers_)
    assert one.inertia_ == other.inertia_


def test_every_instruction_set_gives_the_same_cells(isa, rng, monkeypatch):
    X = uneven(rng, 3000).astype("f4").round()
    labels = FloatVQ(30, max_cell_size=100).fit(X).labels_
    monkeypatch.setenv("SOFTVQ_ISA", "portable")
    np.testing.assert_array_equal(labels, FloatVQ(30, max_cell_size=100).fit(X).labels_)


def test_many_rows_are_trained_on_as_a_sample_and_far_ones_keep_their_cells(rng):
    X = uneven(rng, 30_000, 4)
    X[:2] = 1e4 * np.eye(4)[:2]
    vq = FloatVQ(10, max_cell_size=3800).fit(X)
    assert sorted(vq.cell_sizes_)[:2] == [1, 1]
    assert vq.cell_sizes_.max() <= 3800
    assert vq.inertia_ < 1.2 * FloatVQ(10).fit(X).inertia_


@given(seeds, st.integers(1, 40), st.integers(1, 30), st.integers(1, 12), st.booleans())
def test_copies_are_parted(rng, size, cap, n_distinct, is_bits):
    distinct = rng.integers(2, size=(n_distinct, 9))
    X = distinct[rng.zipf(1.5, size * cap) % n_distinct]
    vq = (BinaryVQ if is_bits else FloatVQ)(size, max_cell_size=cap).fit(X)
    np.testing.assert_array_equal(vq.cell_sizes_, np.full(size, cap))
    assert vq.inertia_ == pytest.approx(np.square(X - vq.cluster_centers_[vq.labels_]).sum())


def test_equal_rows_get_equal_codevectors():
    X = np.repeat([[0.0], [5.0]], [700, 300], axis=0)
    vq = FloatVQ(10, max_cell_size=100).fit(X)
    assert vq.inertia_ == 0
    assert sorted(vq.cluster_centers_.ravel()) == [0] * 7 + [5] * 3


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_row_with_many_copies_fills_cells_of_its_own(rng, kind, weighted):
    estimator, settings, convert = KINDS[kind]
    X = convert(uneven(rng))[np.maximum(np.arange(1500), 700)]
    weights = rng.integers(3, size=1500) if weighted else None
    vq = estimator(16, max_cell_size=100, **settings).fit(X, sample_weight=weights)
    own = distances_to_own(vq, X)
    assert 1 <= np.bincount(vq.labels_, minlength=16).min() <= np.bincount(vq.labels_).max() <= 100
    assert np.count_nonzero(own[:701] < 1e-12) >= 700
    assert vq.inertia_ == pytest.approx(own.sum() if weights is None else own @ weights, rel=1e-9)


def test_few_rows_may_have_weight(rng):
    vq = FloatVQ(5, max_cell_size=20).fit(rng.random((100, 2)), sample_weight=np.arange(100) < 2)
    assert np.bincount(vq.labels_).tolist() == [20] * 5
    assert vq.inertia_ == 0


def test_a_few_copies_too_many_leave_no_cell_empty():
    assert FloatVQ(50, max_cell_size=100).fit(np.ones((101, 2))).cell_sizes_.min() == 1


def test_heavy_rows_keep_their_nearest_cell(rng):
    X = np.r_[rng.normal(size=150), 10 + rng.normal(size=50)]
    weights = np.where(np.arange(200) % 2, 1e-3, 1e20)
    vq = FloatVQ(2, max_cell_size=100).fit(X, sample_weight=weights)
    np.testing.assert_array_equal(vq.labels_[::2], vq.predict(X[::2]))
    assert vq.inertia_ == pytest.approx(distances_to_own(vq, X) @ weights)


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_the_scale_of_the_values_does_not_matter(rng, scale):
    X = uneven(rng, 600, 3)
    usual, scaled = (
        FloatVQ(12, max_cell_size=50).fit(X * by).inertia_ / by**2 for by in (1, scale)
    )
    assert scaled == pytest.approx(usual, rel=0.05)


def test_rows_whose_squares_overflow_float32_are_placed(rng):
    X = rng.normal(size=(200, 3)).astype("f4")
    X[:2] *= 1e25
    vq = FloatVQ(20, max_cell_size=10).fit(X)
    assert vq.cell_sizes_.max() == 10
    assert vq.inertia_ == pytest.approx(distances_to_own(vq, X).sum())


def test_a_far_row_leaves_the_cells_of_the_others_as_good(rng):
    def median_error(X):
        return np.median(distances_to_own(FloatVQ(20, max_cell_size=100).fit(X), X))

    X = rng.normal(size=(2000, 6))
    assert median_error(np.vstack([1e5 * X[0], X[1:]])) < 1.1 * median_error(X)


def test_max_iter_history_and_a_fit_without_labels(rng):
    X = uneven(rng)
    vq = FloatVQ(16, max_cell_size=94, max_iter=6, track_history=True).fit(X)
    assert len(vq.history_) == vq.n_iter_ <= 6
    assert vq.history_[-1] == vq.distortion_
    bare = FloatVQ(16, max_cell_size=94, compute_labels=False)
    assert np.bincount(bare.fit_predict(X)).max() <= 94
    assert not hasattr(bare, "labels_")


def test_assign_moves_the_rows_that_lose_least():
    book = BinaryCodebook([[0, 0, 0, 0], [1, 1, 1, 1]])
    assert book.assign([[0, 0, 0, 0], [0, 0, 0, 1], [0, 0, 0, 0]], 2).tolist() == [0, 1, 0]
    assert book.assign(np.zeros((0, 4)), 2).tolist() == []


def test_tight_clumps_give_up_no_more_rows_than_they_must(rng):
    X = 1000 * (np.arange(312) % 3) + 1e-6 * rng.normal(size=312)
    book = FloatCodebook(X[np.r_[0:39:3, 1:58:3, 2:59:3]])  # The clumps have 13, 19 and 19.
    gaps = np.abs(X - book.decode(book.assign(X, 7)))
    assert np.count_nonzero(gaps > 1) == 104 - 13 * 7


def test_what_cannot_keep_a_cap_is_refused_before_training(rng):
    X, calls = uneven(rng, 100), []

    def vq(kind=FloatVQ, cap=25, **settings):
        return kind(4, max_cell_size=cap, progress=lambda *step: calls.append(step), **settings)

    for work, message in [
        (lambda: vq(cap=24).fit(X), "room for 96 rows, but X has 100; .* at least 25"),
        (lambda: vq(cap=0).fit(X), "max_cell_size must be an integer of at least 1"),
        (lambda: vq(cap=30.5).fit(X), "max_cell_size must be an integer"),
        (lambda: vq().fit(da.from_array(X)), r"pass X.compute\(\)"),
        (lambda: vq().partial_fit(X), "partial_fit cannot keep max_cell_size"),
        (lambda: vq(BinaryVQ, centroids="medoid").fit(X > 0), "codebook_.assign"),
        (lambda: FloatCodebook(X[:4]).assign(X, 24), "at least 25"),
        (lambda: FloatCodebook(X[:4]).assign(da.from_array(X), 25), r"pass X.compute\(\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            work()
    assert not calls


def error_of(book, X, codes):
    return np.square(X - book.decode(codes)).sum()


def test_unique_codes_change_only_last_parts_and_cost_little(rng):
    X = uneven(rng, 3000).astype("f4")
    book = ResidualVQ(3, n_clusters=32).fit(X).codebook_
    shared, own = book.encode(X), book.encode(X, unique=True)
    assert len(np.unique(shared, axis=0)) < 2900
    assert len(np.unique(own, axis=0)) == 3000
    assert own.dtype == shared.dtype
    np.testing.assert_array_equal(own[:, :2], shared[:, :2])
    assert error_of(book, X, own) < 1.02 * error_of(book, X, shared)


@given(seeds, st.integers(1, 4), st.integers(1, 5), st.sampled_from(["euclidean", "cosine"]))
def test_unique_codes_go_round_to_the_last(rng, n_stages, size, metric):
    book, count = (
        ResidualCodebook(rng.normal(size=(n_stages, size, 3)), metric=metric),
        size**n_stages,
    )
    X = rng.normal(size=(1 + count // 4, 3))[rng.zipf(2, count + 1) % (1 + count // 4)]
    assert len(np.unique(book.encode(X[:-1], unique=True), axis=0)) == count
    with pytest.raises(ValueError, match=f"make only {count}; train with more stages"):
        book.encode(X, unique=True)


def test_unique_codes_are_refused_for_dask(rng):
    with pytest.raises(ValueError, match=r"pass X.compute\(\)"):
        ResidualCodebook(rng.normal(size=(2, 4, 3))).encode(da.ones((5, 3)), unique=True)
