"""Long binary vectors: training and search against faiss, NumPy and the other peers."""

import numpy as np
import pytest

from benchmarks import datasets, peers
from benchmarks.reference import gla, search
from softvq import BinaryCodebook, BinaryVQ

GLA_PASSES = 10


def distortion(codebook, rows):
    return BinaryCodebook(codebook, packed=True).distortion(rows)


def trained(rows, size, **settings):
    return BinaryVQ(size, packed=True, **settings).fit(rows)


def test_fit(race, bits):
    rows, size = bits
    race.ours(lambda: trained(rows, size))
    theirs = distortion(race.against("faiss", lambda: peers.faiss_ivf(rows, size)), rows)
    ours = float(np.mean([trained(rows, size, random_state=seed).distortion_ for seed in range(3)]))
    harder = trained(rows, size, effort=5).distortion_
    race.note({"distortion": ours, "with effort=5": harder, "faiss's": theirs})
    assert ours < theirs


@pytest.mark.parametrize("peer", ["scikit-learn", "SuperKMeans", "Lance", "kmodes"])
def test_small_fit(race, peer):
    rows, size = datasets.bits("signs", None)[0][:3000], 32
    module, train = (peers.PEERS | {"kmodes": ("kmodes", peers.kmodes)})[peer]
    pytest.importorskip(module)
    ours = race.ours(lambda: trained(rows, size)).distortion_
    theirs = distortion(race.against(peer, lambda: train(rows, size)), rows)
    race.note({"distortion": ours, f"{peer}'s": theirs})
    assert ours < theirs


@pytest.mark.slow
def test_fit_against_all(race, bits):
    rows, size = bits
    ours = race.ours(lambda: trained(rows, size)).distortion_
    race.note({"distortion": ours})
    for peer, (module, train) in peers.PEERS.items():
        pytest.importorskip(module)
        theirs = distortion(race.against(peer, lambda train=train: train(rows, size), 1), rows)
        race.note({f"{peer}'s": theirs})
        assert ours <= theirs
    for effort in (0.5, 2, 5, 20):
        fitted = race.against(f"effort={effort}", lambda e=effort: trained(rows, size, effort=e))
        race.note({f"effort={effort}'s": fitted.distortion_})


def test_threads(race, bits):
    rows, size = bits
    two = race.ours(lambda: trained(rows, size, n_threads=2))
    one = race.against("one thread", lambda: trained(rows, size, n_threads=1), 8)
    assert np.array_equal(one.cluster_centers_, two.cluster_centers_)


def test_encode(race, bits):
    rows, size = bits
    book = trained(rows, size).codebook_
    index, vectors = peers.faiss_flat(book.vectors), book.vectors
    labels = race.ours(lambda: book.encode(rows))
    assert np.array_equal(labels, race.against("faiss", lambda: index.search(rows, 1))[1][:, 0])
    assert np.array_equal(
        labels, race.against("NumPy", lambda: search.encode_packed(rows, vectors))
    )


def test_search_10(race, bits):
    rows, size = bits
    book = trained(rows, size).codebook_
    index = peers.faiss_flat(book.vectors)
    ours = race.ours(lambda: book.search(rows, 10))
    assert np.array_equal(ours, race.against("faiss", lambda: index.search(rows, 10)))


def test_1000_single_rows(race, bits):
    rows, size = bits
    book = trained(rows, size).codebook_
    index, singles = peers.faiss_flat(book.vectors), rows[:1000, None]
    ours = race.ours(lambda: [book.encode(row)[0] for row in singles])
    assert ours == race.against("faiss", lambda: [index.search(r, 1)[1][0, 0] for r in singles])


def test_soft_gla(race, bits):
    rows, size = bits
    start = np.random.default_rng(0).permutation(np.unique(rows[:5000], axis=0))[:size]
    fitted = race.ours(
        lambda: trained(rows, size, method="gla", init=start, max_iter=GLA_PASSES), 3
    )

    def twin():
        floats, first = (np.unpackbits(a, axis=1).astype(np.float32) for a in (rows, start))
        centroids = gla.gla(floats, first, fitted.n_iter_)
        return search.nearest(floats, (centroids > 0.5).astype(np.float32)), centroids

    theirs = distortion(np.packbits(race.against("NumPy", twin)[1] > 0.5, axis=1), rows)
    race.note({"distortion": fitted.distortion_, "NumPy's": theirs})
    assert fitted.distortion_ < 1.01 * theirs  # it may be lower: the twin leaves empty cells empty
