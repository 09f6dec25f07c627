"""A metric owns its maths: every method obeys its centroid rule. Cosine shows it."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import datasets
from softvq import BinaryVQ, FloatCodebook, FloatVQ, load
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.source import TrainingSet
from softvq._encodings.reals import Directions, Reals
from softvq._methods.catalogue import METHODS
from softvq._methods.config import FitConfig, Monitor
from softvq._methods.finalize import finalize
from softvq._methods.train import train
from softvq._metrics.cosine import Cosine
from softvq._metrics.euclidean import Euclidean

F8 = np.dtype(float)


def unit(rows):
    rows = rows.astype(float)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def assert_spherical(vq, X):
    cosines = unit(X) @ vq.cluster_centers_.T.astype(float)
    np.testing.assert_allclose(np.linalg.norm(vq.cluster_centers_, axis=1), 1, atol=1e-6)
    np.testing.assert_allclose(cosines[np.arange(len(X)), vq.labels_], cosines.max(1), atol=1e-6)
    assert vq.distortion_ == pytest.approx(1 - cosines.max(1).mean(), abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_obeys_the_centroid_rule(rng, method):
    data = TrainingSet(Cosine(Directions(5, F8)), rng.normal(size=(300, 5)), None, ThreadPool(1))
    centroids = train(data, FitConfig(7, rng, Monitor(), method))
    np.testing.assert_allclose(np.linalg.norm(centroids, axis=1), 1)


def test_training_resumes_from_its_centroids(rng):
    data = TrainingSet(Euclidean(Reals(3, F8)), rng.normal(size=(400, 3)), None, ThreadPool(1))

    def gla(passes, start):
        return train(data, FitConfig(9, rng, Monitor(max_iter=passes), "gla", start=start))

    start = rng.normal(size=(9, 3))
    np.testing.assert_array_equal(gla(2, gla(3, start)), gla(5, start))


def test_finalising_ends_even_if_no_row_is_a_codevector():
    class OnACircle(Reals):
        def codevectors(self, centroids, pool):
            return unit(centroids)

    rows = np.array([[1.0, 0], [2, 0], [0, 1]])
    partition = finalize(
        TrainingSet(Euclidean(OnACircle(2, F8)), rows, None, ThreadPool(1)), unit(rows)
    )
    assert partition.codevectors.values.tolist() == [[1, 0], [0, 1]]


def test_a_pairing_that_cannot_work_says_why():
    with pytest.raises(ValueError, match=r"'lbg' needs codevectors of real numbers.*'hamming'"):
        BinaryVQ(2, "lbg").fit(np.eye(3))


@pytest.mark.filterwarnings("ignore:X has only")
@pytest.mark.parametrize("method", METHODS)
@given(st.integers(0, 2**32), st.integers(1, 9), st.integers(1, 60), st.integers(1, 12))
def test_cosine_results_belong_to_the_codebook(method, seed, dim, n, size):
    rng = np.random.default_rng(seed)
    X = rng.choice([-2, -1, 1, 2], (n, dim)) * 10.0 ** rng.integers(-20, 20, (n, 1))
    assert_spherical(FloatVQ(size, method, metric="cosine", effort=0.2).fit(X), X)


@pytest.mark.parametrize("n_rows", [2000, 40_000], ids=["floats", "bytes"])
def test_a_rows_length_does_not_matter(rng, n_rows):
    X = datasets.embeddings(n_rows, 64)
    plain = FloatVQ(30, metric="cosine").fit(X)
    scaled = FloatVQ(30, metric="cosine").fit(
        X * 2 ** rng.integers(-9, 9, (n_rows, 1)).astype("f4")
    )
    assert_spherical(scaled, X)
    assert scaled.distortion_ == pytest.approx(plain.distortion_, rel=0.01)


def test_cosine_on_dask_gives_the_same_bytes():
    X = datasets.embeddings(40_000, 64)
    held = FloatVQ(20, metric="cosine").fit(X)
    lazy = FloatVQ(20, metric="cosine").fit(da.from_array(X, (7000, -1)))
    np.testing.assert_array_equal(lazy.cluster_centers_, held.cluster_centers_)


@pytest.mark.parametrize("holder", [np.asarray, scipy.sparse.csr_array, da.from_array])
def test_a_zero_row_is_named(holder):
    X = np.ones((70_000, 40))
    X[61_234] = 0
    with pytest.raises(ValueError, match="row 61234 is all zeros"):
        FloatVQ(2, metric="cosine").fit(holder(X))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_cosine_codebook_is_saved_to_the_bit(rng, tmp_path, dtype):
    book = FloatCodebook(rng.normal(size=(300, 50)).astype(dtype), metric="cosine")
    book.save(tmp_path / "book.npz")
    loaded, X = load(tmp_path / "book.npz"), rng.normal(size=(20, 50))
    assert (loaded.metric, loaded.vectors.tobytes()) == ("cosine", book.vectors.tobytes())
    distances = 1 - unit(X) @ book.vectors.T
    np.testing.assert_allclose(loaded.transform(X), distances, atol=1e-5)
    np.testing.assert_allclose(loaded.search(X, 3)[0], np.sort(distances)[:, :3], atol=1e-6)
