"""softvq among SciPy and faiss."""

import faiss
import numpy as np
import pytest
from scipy.cluster import hierarchy

from benchmarks import datasets
from softvq import BinaryCodebook, BinaryVQ, FloatCodebook, FloatVQ, linkage
from softvq.interop import index_rows, to_faiss


@pytest.mark.parametrize("form", ["bytes", "words", "bits"])
def test_faiss_files_rows_as_softvq_does(form):
    packed = datasets.planted(2000, 16, 128, 0.3)[0]
    X = {"bytes": packed, "words": packed.view(np.uint64), "bits": np.unpackbits(packed, 1)}[form]
    vq = BinaryVQ(16, packed=form != "bits").fit(X)
    index = to_faiss(vq.codebook_)
    assert isinstance(index, faiss.IndexBinaryIVF)
    assert index.is_trained
    index.train(packed)  # must change nothing
    index.add(packed)
    assert [index.invlists.list_size(j) for j in range(16)] == vq.cell_sizes_.tolist()
    np.testing.assert_array_equal(index.quantizer.search(packed, 5), vq.codebook_.search(X, 5))
    assert not index.search(packed[:50], 1)[0].any()


BIT_FORMS = {
    "signed bytes": (lambda X: X.view(np.int8), {"packed": True}),
    "offset list": (lambda X: (X.astype(int) - 128).tolist(), {"packed": True, "n_bits": 128}),
    "big-endian words": (lambda X: X.view(">u8"), {"packed": True}),
    "rubbish in the padding": (lambda X: X, {"packed": True, "n_bits": 121}),
    "one hash a row": (lambda X: X.view(np.int64)[:, 0], {"packed": True}),
    "odd bits": (lambda X: np.unpackbits(X, 1)[:, :99] * 1.0, {"bitorder": "little"}),
    "gaps allowed": (lambda X: np.unpackbits(X, 1), {"missing": "ignore"}),
}


@pytest.mark.parametrize("form", BIT_FORMS)
def test_index_rows_fall_in_the_cells_of_their_labels(form):
    convert, settings = BIT_FORMS[form]
    X = convert(datasets.planted(1000, 16, 128, 0.3)[0])
    vq = BinaryVQ(16, **settings).fit(X)
    index = to_faiss(vq.codebook_)
    found = index.quantizer.search(index_rows(vq.codebook_, X), 1)
    np.testing.assert_array_equal(found, vq.codebook_.search(X))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_a_float_codebook_goes_to_faiss(metric, dtype, rng):
    X = (datasets.embeddings(2000, 24) * rng.uniform(1, 9, (2000, 1))).astype(dtype)
    vq = FloatVQ(16, metric=metric).fit(X)
    index, rows = to_faiss(vq.codebook_), index_rows(vq.codebook_, X)
    assert (type(index), index.is_trained, index.ntotal) == (faiss.IndexIVFFlat, True, 0)
    index.train(rows)  # must change nothing
    index.add(rows)
    assert [index.invlists.list_size(j) for j in range(16)] == vq.cell_sizes_.tolist()
    scores, found = index.search(rows[:50], 1)
    np.testing.assert_array_equal(found[:, 0], np.arange(50))
    np.testing.assert_allclose(scores, float(metric == "cosine"), atol=1e-5)


def test_what_faiss_cannot_take():
    assert (to_faiss(BinaryCodebook(np.eye(3))).d, to_faiss(FloatCodebook([0.0, 1])).d) == (8, 1)
    for book, message in [
        (BinaryVQ(2).fit(np.eye(3)), "vq.codebook_"),
        (BinaryCodebook(np.eye(3), metric="jaccard"), "no index for metric='jaccard'"),
        (FloatCodebook(np.eye(3) * 1e50), "float32"),
    ]:
        with pytest.raises(ValueError, match=message):
            to_faiss(book)
    with pytest.raises(ValueError, match="gap"):
        index_rows(BinaryCodebook(np.eye(2), missing="ignore"), [[1, np.nan]])


def test_linkage_is_wards_tree(rng):
    X = np.unpackbits(datasets.planted(60, 5, 30_000, 0.2)[0], axis=1)[rng.integers(60, size=80)]
    tree, theirs = linkage(X), hierarchy.linkage(X, "ward")
    assert hierarchy.is_valid_linkage(tree)
    assert hierarchy.is_monotonic(tree)
    np.testing.assert_allclose(hierarchy.cophenet(tree), hierarchy.cophenet(theirs), atol=1e-9)
    np.testing.assert_array_equal(np.sort(tree[tree[:, 2] > 0, 3])[-5:], np.sort(theirs[:, 3])[-5:])
    assert sorted(hierarchy.dendrogram(tree, no_plot=True)["leaves"]) == list(range(80))
    cut = hierarchy.fcluster(tree, 5, "maxclust")
    assert len(set(zip(cut, BinaryVQ(5, "pnn").fit_predict(X), strict=True))) == 5


def test_linkage_of_odd_inputs(rng):
    gaps = np.where(rng.random((40, 20)) < 0.3, np.nan, rng.random((40, 20)) < 0.5)
    for tree in (linkage(gaps, missing="ignore"), linkage(np.ones((5, 3))), linkage(np.eye(300))):
        assert hierarchy.is_valid_linkage(tree)
        assert tree[-1, 3] == len(tree) + 1
    with pytest.raises(ValueError, match="two rows"):
        linkage(np.ones((1, 3)))


@pytest.mark.parametrize(
    ("towns", "metric"),
    [
        ([[59.33, 18.07]], "euclidean"),
        ([[59.33, 18.07], [-33.87, 151.21]], "euclidean"),
        ([[50, 60, 70]], "cosine"),
    ],
)
def test_rows_far_from_the_origin_are_filed_in_their_own_cells(towns, metric, rng):
    places = rng.choice(towns, 5000)
    X = (places + rng.uniform(-0.05, 0.05, places.shape)).astype(np.float32)
    book = FloatVQ(64, metric=metric).fit(X).codebook_
    index = faiss.deserialize_index(faiss.serialize_index(to_faiss(book)))
    rows = index_rows(book, X)
    index.add(rows)
    np.testing.assert_array_equal(index.quantizer.reconstruct_n(0, 64), book.vectors)
    cells = index.quantizer.assign(rows, 1)[:, 0]
    assert np.mean(cells != book.encode(X)) <= (metric == "cosine") / 1000  # Scaling rounds rows.
    assert [index.invlists.list_size(j) for j in range(64)] == np.bincount(cells).tolist()


@pytest.mark.parametrize("n_known", [40, 12])
def test_unknown_bits_are_no_evidence_of_likeness(rng, n_known):
    strains = np.arange(90) % 3
    X = 1.0 * ((rng.random((3, 80)) < 0.5)[strains] ^ (rng.random((90, 80)) < 0.02))
    X[:15, n_known:] = X[15:30, :-n_known] = np.nan  # These two panels have no marker in common.
    tree = linkage(X, missing="ignore")
    assert len(set(zip(hierarchy.fcluster(tree, 3, "maxclust"), strains, strict=True))) == 3
    assert linkage(X[[0, 15]], missing="ignore")[0, 2] == pytest.approx(np.sqrt(80 / 2))


def test_allowing_gaps_changes_no_tree_of_complete_rows():
    X = np.unpackbits(datasets.planted(40, 5, 30_000, 0.2)[0], axis=1)
    np.testing.assert_allclose(linkage(X, missing="ignore")[:, 2], linkage(X)[:, 2])
