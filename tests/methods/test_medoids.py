"""Medoids: the swaps against their twin, and which rows the codevectors are."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import fingerprints
from benchmarks.plans import configured, fit_changed
from benchmarks.reference import pam
from softvq import BinaryCodebook, BinaryVQ
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data import stream
from softvq._data.source import TrainingSet
from softvq._encodings.centers import Codevectors
from softvq._methods import medoids
from softvq._methods.swaps import Swapper
from softvq._metrics.catalogue import BIT_METRICS

PACKED = fingerprints.generated(3000, 256)
pytestmark = pytest.mark.parametrize("metric", ["hamming", "jaccard"])


def fit(metric, X=PACKED, size=24, weights=None, sample_rows=None, **settings):
    vq = BinaryVQ(size, packed=True, metric=metric, centroids="medoid", **settings)
    return configured(vq, sample_rows=sample_rows).fit(X, sample_weight=weights)


def held(metric, rows, weights=None):
    """A training set, and the distances between its rows."""
    data = TrainingSet(BIT_METRICS[metric](256), rows.view(np.uint32), weights, ThreadPool(1))
    return data, BinaryCodebook(data.rows, packed=True, metric=metric).transform(data.rows)


@given(st.integers(0, 2**32), st.sampled_from([1, 2, 9]))
def test_each_swap_is_the_best_one(isa, metric, seed, size):
    rng = np.random.default_rng(seed)
    data, distances = held(metric, PACKED[:600], 1.0 * rng.integers(1, 9, 600))
    order = rng.permutation(data.n_rows)
    swapper, chosen = Swapper(data, data.rows[order[:size]]), order[:size].copy()
    for candidate in order[size : size + 12]:
        changes = pam.swap_changes(distances, data.counts, chosen, candidate)
        assert swapper.offer(np.array([candidate]))[0] == pytest.approx(changes.min(), abs=1e-3)
        replaced = (swapper.codevectors != data.rows[chosen]).any(axis=1)
        assert changes[replaced].sum() == pytest.approx(min(0, changes.min()), abs=1e-3)
        chosen[replaced] = candidate


def test_a_batch_gains_at_least_what_it_claims(metric, rng):
    data = held(metric, PACKED)[0]
    swapper = Swapper(data, data.rows[:100])
    for batch in rng.permutation(data.n_rows)[:1000].reshape(5, -1):
        before = data.error(Codevectors(swapper.codevectors))
        claimed = np.minimum(swapper.offer(batch), 0).sum()
        assert data.error(Codevectors(swapper.codevectors)) <= before + claimed + 1e-3 < before


def test_more_links_than_are_kept(metric, rng):
    """The medoids start far from all other rows, so every candidate matters to each."""
    far = np.packbits(rng.random((100, 256)) < 0.9, axis=1)
    near = PACKED[:1] ^ np.packbits(rng.random((1500, 256)) < 0.01, axis=1)
    data, _ = held(metric, np.r_[far, near])
    swapper = Swapper(data, far.view(np.uint32))
    swapper.offer(data.inverse[100:300])
    found = data.assign(Codevectors(swapper.codevectors))
    book = BinaryCodebook(swapper.codevectors, packed=True, metric=metric)
    own = book.transform(data.rows)[np.arange(data.n_rows), swapper.labels()]
    assert swapper.n_swaps > 0
    np.testing.assert_array_equal(own, found.distances)


@pytest.mark.parametrize("size", [1, 3, 40])
def test_as_good_as_pam(metric, size):
    data, distances = held(metric, PACKED[:800])
    theirs = pam.design(distances, data.counts, np.arange(size))
    error = data.counts @ distances[:, theirs].min(axis=1)
    assert fit(metric, PACKED[:800], size).inertia_ <= 1.005 * error


def test_swaps_gain(metric):
    vq = BinaryVQ(24, packed=True, metric=metric, centroids="medoid")
    assert vq.fit(PACKED).distortion_ < 0.999 * fit_changed(vq, PACKED, medoid_offers=0).distortion_


def test_central_rows_are_the_better_candidates(metric):
    data, _ = held(metric, PACKED)
    free = BinaryVQ(24, packed=True, metric=metric).fit(PACKED).cluster_centers_.view(np.uint32)

    def error(candidates):
        swapper = Swapper(data, data.take(candidates[:24]))
        swapper.offer(candidates[24:200])
        return data.error(Codevectors(swapper.codevectors))

    assert error(medoids.central_first(data, free)) < 0.995 * error(np.arange(data.n_rows))


@pytest.mark.parametrize("where", ["held", "streamed", "dask"])
@pytest.mark.parametrize("compute_labels", [True, False])
def test_indices_name_the_first_equal_row_with_weight(metric, monkeypatch, where, compute_labels):
    X = np.tile(PACKED[:900], (3, 1))
    weights = np.random.default_rng(0).integers(3, size=len(X))
    monkeypatch.setattr(stream, "BLOCK_BYTES", 2**14)
    sample_rows = None if where == "held" else 400
    given_rows = da.from_array(X, (500, -1)) if where == "dask" else X
    vq = fit(
        metric, given_rows, weights=weights, sample_rows=sample_rows, compute_labels=compute_labels
    )
    matches = (vq.cluster_centers_[:, None] == X).all(axis=2) & (weights > 0)
    assert matches.any(axis=1).all()
    np.testing.assert_array_equal(vq.medoid_indices_, matches.argmax(axis=1))
    assert len(set(vq.medoid_indices_)) == 24
    if compute_labels:
        np.testing.assert_array_equal(np.asarray(vq.labels_)[vq.medoid_indices_], np.arange(24))


def test_a_start_need_not_be_rows(metric, rng):
    vq = fit(metric, init=rng.integers(256, size=(24, 32), dtype=np.uint8), max_iter=1)
    np.testing.assert_array_equal(PACKED[vq.medoid_indices_], vq.cluster_centers_)


def test_few_distinct_rows(metric):
    with pytest.warns(UserWarning, match="only 3 distinct rows"):
        vq = fit(metric, PACKED[[5, 5, 7, 5, 9, 7]], 4)
    assert sorted(vq.medoid_indices_) == [0, 2, 4]
    assert not hasattr(vq.set_params(centroids="soft", n_clusters=2).fit(PACKED), "medoid_indices_")


def test_what_cannot_be_combined(metric):
    with pytest.raises(ValueError, match="'auto'"):
        fit(metric, method="gla")
    with pytest.raises(ValueError, match='cannot be combined with missing="ignore"'):
        BinaryVQ(2, metric=metric, centroids="medoid", missing="ignore").fit(np.eye(4))
