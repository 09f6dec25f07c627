"""`cluster_centers_` may be assigned or edited, as in scikit-learn."""

import pickle

import numpy as np
import pytest

from softvq import BinaryVQ, FloatVQ, load

RNG = np.random.default_rng(0)
BITS = (RNG.random((4, 64)) < 0.5)[np.arange(200) % 4] ^ (RNG.random((200, 64)) < 0.05)
FITS = {
    "reals": (FloatVQ, {}, BITS.astype(np.float32)),
    "cosine": (FloatVQ, {"metric": "cosine"}, BITS * 3.0),
    "scalars": (FloatVQ, {}, np.arange(200) % 4 + RNG.normal(0, 0.01, 200)),
    "packed": (BinaryVQ, {"packed": True}, np.packbits(BITS, axis=1)),
    "gaps": (BinaryVQ, {"missing": "ignore"}, np.where(np.eye(200, 64), np.nan, BITS)),
}


@pytest.fixture(params=FITS.values(), ids=FITS)
def fitted(request):
    estimator, options, X = request.param
    return estimator(4, **options).fit(X), X


def test_centers_in_another_order_give_other_labels(fitted, tmp_path):
    vq, X = fitted
    labels, distances, score = vq.labels_, vq.transform(X), vq.score(X)
    vq.cluster_centers_ = vq.cluster_centers_[::-1].copy()
    vq.codebook_.save(tmp_path / "book.npz")
    np.testing.assert_array_equal(load(tmp_path / "book.npz").encode(X), 3 - labels)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(vq)).predict(X), 3 - labels)
    np.testing.assert_allclose(vq.transform(X), distances[:, ::-1], rtol=1e-4)
    assert vq.score(X) == pytest.approx(score)
    np.testing.assert_array_equal(vq.partial_fit(X).labels_, 3 - labels)


def test_every_edit_in_place_is_followed(fitted):
    vq, X = fitted
    centers, book = vq.cluster_centers_, vq.codebook_
    for turns in (1, 2):
        centers[:] = np.roll(centers, 1, axis=0)
        np.testing.assert_array_equal(vq.predict(X), (vq.labels_ + turns) % 4)
    np.testing.assert_array_equal(book.encode(X), vq.labels_)


def test_centers_may_be_new_and_fewer_but_must_have_the_form_of_the_rows():
    vq = FloatVQ(3).fit(np.eye(3, dtype=np.float32))
    vq.cluster_centers_ = [[0, 0, 9], [5, 5, 0]]
    assert vq.predict([[4, 4, 1], [0, 1, 7]]).tolist() == [1, 0]
    assert vq.transform([[0, 0, 6]]).shape == (1, vq.n_clusters_) == (1, 2)
    for centers in (np.eye(2), np.full((3, 3), np.nan)):
        vq.cluster_centers_ = centers
        with pytest.raises(ValueError, match="cluster_centers_ has"):
            vq.predict(np.eye(3))
