"""Real vectors, against scikit-learn and faiss."""

import faiss
import numpy as np
import pytest
from sklearn.cluster import KMeans

from benchmarks import datasets
from softvq import FloatCodebook, FloatVQ, images

# The number of classes, and the MSE that is reached from the true ones.
UEF = {
    "s1": (15, 8.9177e8),
    "s2": (15, 1.3279e9),
    "s3": (15, 1.6890e9),
    "s4": (15, 1.5706e9),
    "a3": (50, 1.9292e6),
    "unbalance": (8, 1.6499e7),
    "birch1": (100, 4.6386e8),
    "birch2": (100, 2.2836e6),
}


def against_scikit_learn(race, rows, size):
    race.ours(lambda: FloatVQ(size).fit(rows))
    floats = rows.astype(np.float32)
    theirs = race.against("scikit-learn", lambda: KMeans(size, random_state=0).fit(floats))
    worst = max(FloatVQ(size, random_state=seed).fit(rows).distortion_ for seed in range(10))
    race.note({"worst of 10 seeds": worst, "scikit-learn's": theirs.inertia_ / rows.size})
    return worst, theirs.inertia_ / rows.size


def test_grey_blocks(race, picture):
    if picture[0] == "ccitt5":
        pytest.skip("not a grey picture")
    rows = images.to_blocks(datasets.picture(*picture))
    ours, theirs = against_scikit_learn(race, rows, 256)
    race.note({m: FloatVQ(256, m).fit(rows).distortion_ for m in ("lbg", "mlbg")})
    race.note({"with effort=100": FloatVQ(256, effort=100).fit(rows).distortion_})
    assert ours < theirs


@pytest.mark.parametrize("name", UEF)
def test_uef(race, data_dir, name):
    rows, (size, reference) = np.loadtxt(data_dir / "uef" / f"{name}.data.gz"), UEF[name]
    worst, _ = against_scikit_learn(race, rows, size)
    race.note({m: FloatVQ(size, m).fit(rows).distortion_ for m in ("lbg", "mlbg")})
    race.note({"% above the reference": 100 * (worst / reference - 1)})
    assert worst <= 1.005 * reference


def test_embeddings(race):
    rows = datasets.embeddings(50_000, 384)
    ours = race.ours(lambda: FloatVQ(1024).fit(rows), 2).distortion_
    kmeans = faiss.Kmeans(384, 1024)
    race.against("faiss", lambda: kmeans.train(rows))
    theirs = FloatCodebook(kmeans.centroids).distortion(rows)
    race.note({"distortion": ours, "faiss's": theirs})
    assert ours <= theirs
