"""Searches with long answers, among all rows of a set, against faiss's flat indexes."""

import faiss
import numpy as np
import pytest

from benchmarks import datasets, peers
from benchmarks.conftest import seconds
from benchmarks.test_scale import memory_noted
from softvq import BinaryCodebook, FloatCodebook
from softvq.interop import index_rows


def queries(rows, count):
    return rows[np.random.default_rng(0).choice(len(rows), count, replace=False)]


@pytest.fixture(params=["orb", "morgan", "sift", "minilm"])
def books(request, data_dir):
    """A set's rows, as they are and in softvq and faiss."""
    if request.param in ("orb", "morgan"):
        rows = datasets.bits(request.param, data_dir)[0]
        return rows, BinaryCodebook(rows, packed=True), peers.faiss_flat(rows)
    rows = np.load(data_dir / "reals" / f"{request.param}.npy").astype(np.float32)
    index = faiss.IndexFlatL2(rows.shape[1])
    index.add(rows)
    return rows, FloatCodebook(rows), index


def test_range_search(race, data_dir):
    """The target is 3.5×, and 2.5× on AVX2."""
    rows = datasets.bits("orb", data_dir)[0]
    book, index, X = (
        BinaryCodebook(rows, packed=True),
        peers.faiss_flat(rows),
        queries(rows, 10_000),
    )
    with memory_noted(race):
        lims, distances, _ = race.ours(lambda: book.range_search(X, 40), 3)
    theirs = race.against("faiss", lambda: index.range_search(X, 41))  # its radius is exclusive
    race.note({"matches": len(distances)})
    assert np.array_equal(lims, theirs[0])
    assert np.array_equal(np.sort(distances), np.sort(theirs[1]))


def test_cosine_range_search(race, data_dir):
    """The target is 3×, and 2× on AVX2. faiss's float32 may put a close call on the other side."""
    rows = datasets.reals("minilm", data_dir)[0]
    book, X = FloatCodebook(rows, metric="cosine"), queries(rows, 5000)
    index, units = faiss.IndexFlatIP(rows.shape[1]), index_rows(book, X)
    index.add(index_rows(book, rows))
    lims = race.ours(lambda: book.range_search(X, 0.2), 2)[0]
    theirs = race.against("faiss", lambda: index.range_search(units, 0.8))[0]
    race.note({"matches": lims[-1]})
    assert np.abs(np.diff(lims) - np.diff(theirs.astype(int))).sum() <= 2


def test_jaccard_range_search(race, data_dir):
    """faiss has no Jaccard index for bits. RDKit's bulk similarity is the usual way."""
    structures = pytest.importorskip("rdkit.DataStructs")
    rows = datasets.bits("morgan", data_dir)[0]
    book, X = BinaryCodebook(rows, packed=True, metric="jaccard"), queries(rows, 300)
    library, asked = ([structures.CreateFromBinaryText(r.tobytes()) for r in m] for m in (rows, X))

    def in_bulk():
        found = (np.array(structures.BulkTanimotoSimilarity(row, library)) for row in asked)
        return [np.flatnonzero(similarities >= 0.5) for similarities in found]

    lims = race.ours(lambda: book.range_search(X, 0.5))[0]
    assert np.diff(lims).tolist() == [len(found) for found in race.against("RDKit", in_bulk, 1)]


def test_too_many_matches(race, data_dir):
    rows = datasets.bits("orb", data_dir)[0]
    book = BinaryCodebook(rows, packed=True)

    def refused():
        with pytest.raises(ValueError, match="smaller radius"):
            book.range_search(rows, 128)

    with memory_noted(race):
        race.ours(refused, 1)


@pytest.mark.parametrize("n_rows", [1, 10, 100, 2000])
def test_1000_nearest(race, books, n_rows):
    rows, book, index = books
    X = queries(rows, n_rows)
    ours = race.ours(lambda: book.search(X, 1000), 10 if n_rows <= 10 else 2)[0]
    theirs = race.against("faiss", lambda: index.search(X, 1000), 2)[0]
    np.testing.assert_allclose(ours, theirs, atol=1e-4 * theirs.mean())


def test_no_cliff_in_k(race, books):
    """The largest rise in time from one k to the next, about twice as large."""
    rows, book, _ = books
    X, ks = queries(rows, 128), [1, 2, 4, 8, 16, 24, 25, 64, 128, 129, *(250 << np.arange(8))]

    def times():
        return [min(seconds(lambda k=k: book.search(X, k))[0] for _ in range(2)) for k in ks]

    taken = np.array(race.ours(times, 1))
    race.note({"largest step": (taken[1:] / taken[:-1]).max(), "k=1 s": taken[0]})
    race.note({f"k={ks[-1]} s": taken[-1]})
