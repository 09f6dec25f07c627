"""Real vectors, against scikit-learn, faiss and SuperKMeans."""

import ctypes.util
import functools

import faiss
import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image
from sklearn.cluster import KMeans

from benchmarks import datasets, peers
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


def test_palette(race):
    if not ctypes.util.find_library("imagequant"):
        pytest.skip("needs Debian's libimagequant0")
    picture = np.asarray(Image.open(get_sample_data("grace_hopper.jpg", False)))[:512]
    pixels = picture.reshape(-1, 3)
    vq = race.ours(lambda: FloatVQ(256).fit(pixels))
    palette, indices = race.against("libimagequant", lambda: peers.imagequant(picture))
    ours = np.square(pixels - vq.cluster_centers_.round()[vq.labels_]).mean()
    theirs = np.square(pixels - palette[indices].astype(float)).mean()
    race.note({"error over libimagequant's": ours / theirs})
    assert ours < theirs


def test_1000_single_real_rows(race, reals):
    rows, size = reals
    book, index = FloatCodebook(rows[-size:]), faiss.IndexFlatL2(rows.shape[1])
    index.add(book.vectors)
    singles = rows[:1000, None]
    ours = race.ours(lambda: [book.encode(row)[0] for row in singles])
    theirs = race.against("faiss", lambda: [index.search(row, 1)[1][0, 0] for row in singles])
    assert np.mean(np.equal(ours, theirs)) > 0.99


def faiss_kmeans(rows, size, **settings):
    kmeans = faiss.Kmeans(rows.shape[1], size, **settings)
    kmeans.train(rows)
    return kmeans.centroids


def superkmeans(rows, size, **settings):
    from superkmeans import SuperKMeans

    return SuperKMeans(n_clusters=size, dimensionality=rows.shape[1], **settings).train(rows)


def test_real_fit(race, reals):
    rows, size = reals
    ours = race.ours(lambda: FloatVQ(size).fit(rows), 3).distortion_
    theirs = FloatCodebook(race.against("faiss", lambda: faiss_kmeans(rows, size))).distortion(rows)
    race.note({"error over faiss's": ours / theirs})
    assert ours < theirs


def test_cosine_fit(race, reals):
    rows, size = reals
    ours = race.ours(lambda: FloatVQ(size, metric="cosine").fit(rows), 3).distortion_
    units = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    centroids = race.against("faiss", lambda: faiss_kmeans(units, size, spherical=True), 1)
    theirs = FloatCodebook(centroids, metric="cosine").distortion(rows)
    race.note({"mean cosine": 1 - ours, "faiss's": 1 - theirs})
    assert ours < theirs


@pytest.mark.slow
def test_real_fit_against_all(race, reals):
    """No peer gives labels, so neither does softvq here. Errors are over faiss's."""
    pytest.importorskip("superkmeans")
    rows, size = reals

    def ours(effort):
        return FloatVQ(size, effort=effort, compute_labels=False).fit(rows).cluster_centers_

    calls = {
        "faiss": lambda: faiss_kmeans(rows, size),
        "SuperKMeans": lambda: superkmeans(rows, size),
        "hierarchical": lambda: superkmeans(rows, size, hierarchical=True),
        "flat, all rows": lambda: superkmeans(
            rows, size, hierarchical=False, sampling_fraction=1.0, max_points_per_cluster=len(rows)
        ),
        **{f"effort={e}": functools.partial(ours, e) for e in (0.1, 0.2, 0.4, 3)},
    }
    found = {"distortion": race.ours(lambda: ours(1), 2)}
    for name, call in calls.items():
        found[f"{name}'s"] = race.against(name, call, 1 if name == "faiss" else 2)
    errors = {name: FloatCodebook(vectors).distortion(rows) for name, vectors in found.items()}
    race.note({name: error / errors["faiss's"] for name, error in errors.items()})
    assert errors["distortion"] < min(errors[f"{name}'s"] for name in calls if "=" not in name)
