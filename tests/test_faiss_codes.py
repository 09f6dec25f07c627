"""Product and residual codes in faiss's indexes."""

import re

import numpy as np
import pytest

from benchmarks.datasets import embeddings
from softvq import FloatVQ, ProductVQ, ResidualVQ
from softvq.interop import index_rows, to_faiss

faiss = pytest.importorskip("faiss")
KINDS = {
    "product": lambda **more: ProductVQ(4, **more),
    "rotated": lambda **more: ProductVQ(4, rotate=True, **more),
    "residual": lambda **more: ResidualVQ(3, **more),
}


@pytest.fixture(scope="module")
def X():
    return embeddings(2000, 16) * np.geomspace(4, 0.5, 16, dtype=np.float32)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("size", "n_lists"), [(16, 0), (256, 0), (16, 8)])
def test_a_search_measures_to_the_decoded_rows(X, tmp_path, kind, metric, size, n_lists):
    if n_lists:
        coarse = FloatVQ(n_lists, metric=metric).fit(X).codebook_
        rows, centroids = index_rows(coarse, X), coarse.decode(coarse.encode(X))
        book = KINDS[kind](n_clusters=size).fit(rows - centroids).codebook_
    else:
        book = KINDS[kind](n_clusters=size, metric=metric).fit(X).codebook_
        rows, centroids, coarse = index_rows(book, X), 0, None
    stored = centroids + book.decode(book.encode(rows - centroids))
    index = to_faiss(book, coarse=coarse)
    assert (index.is_trained, index.ntotal) == (True, 0)
    index.add(rows)
    faiss.write_index(index, str(tmp_path / "index"))
    queries = rows[:50]
    table = np.square(queries[:, None] - stored).sum(axis=2)
    best = np.sort(table) if metric == "euclidean" else -np.sort(-queries @ stored.T)
    for searched in index, faiss.read_index(str(tmp_path / "index")):
        if n_lists:
            faiss.extract_index_ivf(searched).nprobe = n_lists
        agrees = np.isclose(searched.search(queries, 5)[0], best[:, :5], atol=1e-4)
        assert agrees.mean() > 0.97  # faiss may part a near tie the other way.
    if size == 256:
        np.testing.assert_allclose(index.sa_decode(book.encode(X)), stored, atol=1e-4)


@pytest.mark.parametrize("settings", [{"n_subspaces": 5}, {"n_clusters": 12}, {"n_clusters": 1}])
def test_a_code_that_faiss_cannot_take_gets_advice_that_works(X, settings):
    vq = ProductVQ(4, n_clusters=16).set_params(**settings)
    with pytest.raises(ValueError, match="faiss needs") as error:
        to_faiss(vq.fit(X).codebook_)
    name, value = re.search(r"train with (\w+)=(\d+)", str(error.value)).groups()
    book = vq.set_params(**{name: int(value)}).fit(X).codebook_
    index = to_faiss(book)
    index.add(X)
    np.testing.assert_allclose(index.reconstruct(7), book.decode(book.encode(X))[7], atol=1e-5)


def test_a_coarse_codebook_that_does_not_fit(X):
    flat, book = FloatVQ(4).fit(X).codebook_, ProductVQ(4, n_clusters=4).fit(X).codebook_
    for given, coarse, message in [
        (flat, flat, "for product and residual codes"),
        (book, book, "must be a FloatCodebook"),
        (book, FloatVQ(4).fit(X[:, :8]).codebook_, "of dimension 16"),
        (ProductVQ(4, n_clusters=4, metric="cosine").fit(X).codebook_, flat, "lengths"),
    ]:
        with pytest.raises(ValueError, match=message):
            to_faiss(given, coarse)
