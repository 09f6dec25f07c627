"""Guards on distortion: on generated data, and on the real sets where they are present."""

import numpy as np
import pytest

from benchmarks import datasets
from benchmarks.reference.search import distances
from softvq import BinaryCodebook, BinaryVQ, FloatVQ, VocabularyTree, images


@pytest.mark.parametrize(
    ("n_rows", "size", "n_bits"), [(100_000, 1024, 256), (3000, 60, 64), (900, 9, 500)]
)
def test_planted_clusters_are_all_found(n_rows, size, n_bits):
    rows, prototypes = datasets.planted(n_rows, size, n_bits)
    reference = BinaryCodebook(prototypes, packed=True).distortion(rows)
    assert BinaryVQ(size, packed=True).fit(rows).distortion_ <= 1.002 * reference


def test_planted_clusters_of_unequal_sizes_are_all_found(rng):
    prototypes = rng.random((100, 256)) < 0.5
    rows = prototypes.repeat(np.geomspace(20, 1000, 100).astype(int), axis=0)
    rows ^= rng.random(rows.shape) < 0.05
    assert BinaryVQ(100).fit(rows).distortion_ <= 1.002 * BinaryCodebook(prototypes).distortion(
        rows
    )


@pytest.mark.parametrize("dim", [2, 30])
def test_real_clusters_are_all_found(rng, dim):
    centres = 60 * rng.normal(size=(80, dim)) * (10 if dim == 2 else 1)
    rows = centres.repeat(np.geomspace(10, 600, 80).astype(int), axis=0)
    rows += rng.normal(size=rows.shape)
    assert FloatVQ(80).fit(rows).distortion_ < 1.01


def test_sparse_noise_reports_its_uneven_cells(rng):
    vq = BinaryVQ(32).fit(rng.random((2000, 256)) < 0.03)
    assert vq.cell_sizes_.sum() == 2000
    assert vq.cell_sizes_.min() >= 1


def test_more_effort_and_the_default_beat_the_rest():
    rows = np.packbits(datasets.embeddings(4000, 128) > 0, axis=1)
    settings = [{"effort": 5}, {}, {"method": "gla"}]
    found = [BinaryVQ(64, packed=True, **s).fit(rows).distortion_ for s in settings]
    assert found == sorted(found)


def test_float32_far_from_the_origin(rng):
    rows = (1e5 + rng.integers(2, size=(200, 1)).repeat(8, axis=1)).astype(np.float32)
    rows[:50, 0] += 0.25
    vq = FloatVQ(2).fit(rows)
    np.testing.assert_array_equal(vq.predict(rows), distances(rows, vq.cluster_centers_).argmin(1))
    assert vq.distortion_ < 0.01


@pytest.mark.parametrize("method", ["lbg", "mlbg"])
def test_lbg_splits_at_the_origin_and_far_from_it(rng, method):
    rows = rng.normal(size=(500, 2))
    rows = np.vstack([rows, -rows])
    found = [FloatVQ(7, method).fit(rows + offset).distortion_ for offset in (0, 1e6)]
    assert found == pytest.approx([0.23, 0.23], abs=0.025)


@pytest.mark.parametrize(
    ("name", "most"), [("minilm", 100.9), ("orb", 57.5), ("fashion", 59.6), ("morgan", 26.82)]
)
def test_long_vectors(data_dir, name, most):
    rows, size = datasets.bits(name, data_dir)
    found = [BinaryVQ(size, packed=True, random_state=s).fit(rows).distortion_ for s in range(3)]
    assert np.mean(found) <= most


@pytest.mark.parametrize(
    ("name", "sa", "auto"),
    [("bridge", 1.295, 1.23), ("camera", 1.545, 1.485), ("ccitt5", 1.08, 0.995)],
)
def test_short_vectors(data_dir, name, sa, auto):
    rows = datasets.blocks(name, data_dir)
    assert BinaryVQ(256, "sa").fit(rows).distortion_ <= sa
    assert BinaryVQ(256).fit(rows).distortion_ <= auto
    for method in ("gla", "sa", "pnn"):
        soft, binary = (BinaryVQ(256, method, c).fit(rows).distortion_ for c in ("soft", "binary"))
        assert soft < binary


@pytest.mark.parametrize(
    ("name", "size", "most"), [("bridge", 256, 164), ("s1", 15, 8.96e8), ("a3", 50, 1.938e6)]
)
def test_real_vectors(data_dir, name, size, most):
    if name == "bridge":
        rows = images.to_blocks(datasets.picture(name, data_dir))
    else:
        rows = np.loadtxt(data_dir / "uef" / f"{name}.data.gz")
    auto, mlbg, lbg = (FloatVQ(size, m).fit(rows).distortion_ for m in ("auto", "mlbg", "lbg"))
    assert auto <= most
    assert mlbg < lbg


def test_long_annealing_does_not_lose_a_good_start(data_dir):
    rows = images.to_blocks(datasets.picture("camera", data_dir))
    usual = np.mean([FloatVQ(256, random_state=seed).fit(rows).distortion_ for seed in range(6)])
    assert FloatVQ(256, effort=100).fit(rows).distortion_ < usual


def test_vocabulary_tree(data_dir):
    assert (
        VocabularyTree(10, 4, packed=True).fit(datasets.bits("orb", data_dir)[0]).distortion_ <= 51
    )


@pytest.mark.parametrize(("name", "most"), [("minilm", 0.990 * 0.5724), ("sift", 0.997 * 64_269)])
def test_wide_real_vectors(data_dir, name, most):
    """The bounds are shares of the squared error a row that faiss reaches."""
    rows, size = datasets.reals(name, data_dir)
    assert FloatVQ(size).fit(rows).inertia_ / len(rows) <= most


def test_cosine(data_dir):
    rows, size = datasets.reals("minilm", data_dir)
    assert 1 - FloatVQ(size, metric="cosine").fit(rows).distortion_ >= 0.657
