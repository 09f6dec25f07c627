"""`ProductVQ`, `ResidualVQ` and their codebooks, as users meet them."""

import pickle
import tracemalloc
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone

import softvq
from benchmarks.datasets import embeddings
from benchmarks.reference.codes import subspace_codes
from softvq import ProductCodebook, ProductVQ, ResidualCodebook, ResidualVQ

KINDS = {
    "product": ProductVQ(5, n_clusters=16),
    "rotated": ProductVQ(5, n_clusters=16, rotate=True),
    "residual": ResidualVQ(3, n_clusters=16),
}


@pytest.fixture(params=KINDS)
def vq(request):
    return clone(KINDS[request.param])


@pytest.fixture(scope="module")
def X():
    return embeddings(1500, 23) * np.geomspace(1, 0.1, 23, dtype=np.float32)


def test_codes_vectors_and_files(vq, X, tmp_path):
    book = vq.fit(X).codebook_
    codes = book.encode(X)
    restored = book.decode(codes)
    assert (codes.dtype, codes.shape) == (np.uint8, (len(X), book.code_length))
    assert (restored.dtype, book.rate) == (np.float32, 4 * book.code_length / 23)
    assert book.distortion(X) == pytest.approx(np.square(X - restored).mean(), 1e-5)
    assert book.distortion(X) < X.var(axis=0).mean() / 2
    assert book.decode(book.encode(X[:0])).shape == (0, 23)
    np.testing.assert_array_equal(book.decode(codes[7]), restored[7])
    book.save(tmp_path / "book.npz")
    for copy in softvq.load(tmp_path / "book.npz"), pickle.loads(pickle.dumps(vq)).codebook_:
        np.testing.assert_array_equal(copy.encode(X), codes)
        np.testing.assert_array_equal(copy.decode(codes), restored)


@pytest.mark.parametrize("kind", ["product", "residual"])
def test_saved_codes_decode_alike_everywhere(isa, kind):
    book = softvq.load(Path(__file__).parents[1] / "saved" / f"v2-{kind}.npz")
    assert book.decode(book.metadata["codes"]).tolist() == book.metadata["vectors"]


@pytest.mark.parametrize("rotate", [False, True])
@pytest.mark.parametrize(("size", "metric"), [(16, "cosine"), (300, "cosine"), (16, "euclidean")])
def test_a_product_code_is_the_nearest(X, rotate, size, metric):
    book = ProductVQ(5, n_clusters=size, rotate=rotate, metric=metric).fit(X).codebook_
    rows = X[:200].astype(float)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) if metric == "cosine" else 1
    rows = rows @ book.rotation.T if rotate else rows
    np.testing.assert_array_equal(book.encode(X[:200]), subspace_codes(rows, book.vectors, 5))


def test_a_wider_beam_finds_better_codes(X):
    book = ResidualVQ(4, n_clusters=16).fit(X).codebook_
    errors = [np.square(X - book.decode(book.encode(X, beam=b))).mean() for b in (1, None, 256)]
    assert errors[0] > errors[1] > errors[2]
    lazy = book.encode(da.from_array(X, (400, 23)), beam=1)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(lazy)), book.encode(X, beam=1))


@pytest.mark.parametrize(
    "container",
    [
        pd.DataFrame,
        sparse.csr_array,
        np.asfortranarray,
        lambda X: da.from_array(X, (400, 10)),
        lambda X: pa.FixedSizeListArray.from_arrays(pa.array(X.ravel()), 23),
        lambda X: X[::-1][::-1],
    ],
)
def test_containers(vq, X, container):
    expected, given = vq.fit(X).predict(X), container(X)
    found = vq.fit(given).predict(given)
    assert isinstance(found, da.Array) == isinstance(given, da.Array)
    np.testing.assert_array_equal(found, expected)


def test_the_most_stages_and_the_widest_beam(rng):
    book = ResidualCodebook(rng.normal(size=(64, 3, 4)) * 0.9 ** np.arange(64)[:, None, None])
    X = book.decode(rng.integers(3, size=(20, 64)))
    greedy, widest = (np.square(X - book.decode(book.encode(X, beam=b))).sum() for b in (1, 256))
    assert widest < greedy / 10


def test_weights_count_as_copies(vq, X, rng):
    weights = rng.integers(3, size=len(X))
    weighted = vq.fit(X, sample_weight=weights).codebook_.vectors
    np.testing.assert_array_equal(vq.fit(X.repeat(weights, axis=0)).codebook_.vectors, weighted)


def test_threads_change_nothing(vq):
    X = embeddings(9000, 64)
    one, three = (vq.set_params(n_threads=n).fit(X).codebook_.to_saved()[1] for n in (1, 3))
    np.testing.assert_equal(one, three)


@pytest.mark.parametrize(("scale", "offset"), [(1e-90, 0), (1e90, 0), (1, 1e9)])
def test_scale_and_place_do_not_matter(vq, X, scale, offset):
    moved = X.astype(float) * scale + offset
    assert vq.fit(moved).score(moved) / scale**2 == pytest.approx(vq.fit(X).score(X), 0.05)


def test_a_far_row_does_not_spoil_the_others(vq, X):
    clean, spoilt = vq.fit(X).score(X), np.vstack([X, np.full((1, 23), 1e6, np.float32)])
    assert vq.fit(spoilt).score(X) > 2.5 * clean


def test_cosine_ignores_lengths(vq, X, rng):
    stretched = X * 2.0 ** rng.integers(-9, 9, (len(X), 1))
    book = vq.set_params(metric="cosine").fit(stretched).codebook_
    np.testing.assert_array_equal(book.encode(stretched), book.encode(X))
    units = X / np.linalg.norm(X, axis=1, keepdims=True)
    assert book.inertia(X) == pytest.approx(
        np.square(units - book.decode(book.encode(X))).sum() / 2
    )


@pytest.mark.parametrize("n_distinct", [1, 3])
def test_rows_that_are_all_copies(vq, X, n_distinct):
    rows = X[:n_distinct].repeat(20, axis=0)
    np.testing.assert_allclose(vq.fit(rows).codebook_.decode(vq.predict(rows)), rows, atol=1e-6)


def test_training_holds_only_a_sample_and_encoding_streams(vq, rng):
    X, shown = rng.random((1_500_000, 16), np.float32), []
    tracemalloc.start()
    vq.set_params(effort=0.25, progress=lambda *pair: shown.append(pair)).fit(X)
    codes = vq.codebook_.encode(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    np.testing.assert_array_equal(codes[-99:], vq.codebook_.encode(X[-99:]))
    assert len(shown) > 10
    assert shown[-1][0] == shown[-1][1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: ProductVQ(24).fit(X), "at most the rows' 23"),
        (lambda X: ProductVQ(0).fit(X), "n_subspaces"),
        (lambda X: ProductVQ(2, n_clusters=70_000).fit(X), "65,536"),
        (lambda X: ProductVQ(2, rotate=True).fit(np.ones((1, 5000))), "4,096"),
        (lambda X: ProductVQ(2).fit(X[:100]), "n_clusters=100 at most"),
        (lambda X: ProductVQ(2).fit(X, sample_weight=np.arange(1500) < 9), "9 sample"),
        (lambda X: ProductVQ(2).fit(np.where(X > 0.1, np.nan, X)), "NaN"),
        (lambda X: ProductVQ(2).codebook_, "not fitted"),
        (lambda X: ResidualVQ(65, n_clusters=2).fit(X), "at most 64"),
        (lambda X: ResidualVQ(40, n_clusters=512).fit(X), "n_clusters=409 at most"),
        (lambda X: ResidualVQ(2, beam=0).fit(X), "beam"),
        (lambda X: ResidualCodebook(X), "n_stages, n_clusters, dim"),
        (lambda X: ResidualCodebook(X[None]).encode(X, beam=257), "256"),
        (lambda X: ResidualCodebook(X[None]).encode(X[:, 1:]), "22"),
        (lambda X: ProductCodebook(X, n_subspaces=2, rotation=2 * np.eye(23)), "orthogonal"),
        (lambda X: ProductCodebook(X, n_subspaces=2).decode([[0, 1500]]), r"1500 is at .*\(0, 1\)"),
        (lambda X: ProductCodebook(X, n_subspaces=2).decode([[0, -1]]), "from 0 to 1499"),
        (lambda X: ProductCodebook(X, n_subspaces=2).decode([[0.0, 1]]), "integers"),
        (lambda X: ProductCodebook(X, n_subspaces=2).decode([0, 1, 2]), "row of 2"),
    ],
)
def test_errors(X, call, message):
    with pytest.raises(ValueError, match=message):
        call(X)
