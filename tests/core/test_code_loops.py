"""The compiled loops of product and residual codes, against NumPy."""

import numpy as np
import pytest

from benchmarks.reference.codes import beam_codes, subspace_codes
from softvq._core.design.eigen import eigen
from softvq._core.rows.byte_map import ByteMap
from softvq._core.rows.code_sums import cell_sums
from softvq._core.rows.linear_map import LinearMap, inner_products
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.subspaces import NarrowSubspaces
from softvq._encodings.parts import decoded, stage_spans, subspace_spans
from softvq._methods.linear_algebra import nearest_rotation, times, view
from softvq._search.codes import BeamSearcher, SubspaceSearcher

POOL = ThreadPool(1)


@pytest.mark.parametrize("shape", [(1, 1, 1), (97, 5, 65), (200, 400, 17)])
def test_products(isa, rng, shape):
    a, b = rng.normal(size=shape[:2]), rng.normal(size=shape[1:])
    centre, bias = rng.normal(size=shape[1]), rng.normal(size=shape[2])
    mapped = LinearMap(b, bias, centre + 1e9, 0.5).apply(view(a + 1e9), POOL)
    np.testing.assert_allclose(mapped, (a - centre) / 2 @ b + bias, atol=1e-3)
    np.testing.assert_allclose(times(a, b, POOL), a @ b, atol=1e-3)
    np.testing.assert_allclose(inner_products(a, b.T, POOL), a @ b, atol=1e-12)


@pytest.mark.parametrize(("dim", "rank"), [(1, 1), (2, 2), (3, 0), (40, 40), (70, 3)])
@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_eigen(isa, rng, dim, rank, scale):
    half = rng.normal(size=(dim, rank)) * np.geomspace(1, 1e-6, rank)
    matrix = half @ half.T
    values, axes = eigen(matrix * scale)
    np.testing.assert_allclose(values / scale, np.linalg.eigvalsh(matrix)[::-1], atol=1e-11)
    np.testing.assert_allclose(axes @ axes.T, np.eye(dim), atol=1e-12)
    np.testing.assert_allclose(axes.T * (values / scale) @ axes, matrix, atol=1e-11)


def test_nearest_rotation(rng):
    matrix = rng.normal(size=(30, 30))
    left, _, right = np.linalg.svd(matrix)
    np.testing.assert_allclose(nearest_rotation(matrix, POOL), left @ right, atol=1e-8)


@pytest.mark.parametrize("spans", [subspace_spans(41, 6), stage_spans(41, 3)])
def test_sums_and_decoding(isa, rng, spans):
    X, weights = rng.normal(size=(300, 41)), rng.random(300)
    codes = rng.integers(4, size=(300, 2, len(spans)), dtype=np.int32)
    members = (codes[..., None] == np.arange(4)).sum(axis=1) * weights[:, None, None]
    totals, sums = cell_sums(view(X, weights), codes, spans, 4, POOL)
    parts = [members[:, part].T @ X[:, a:b] for part, (a, b) in enumerate(spans)]
    np.testing.assert_allclose(totals, members.sum(axis=0))
    np.testing.assert_allclose(sums, np.hstack(parts), atol=1e-12)
    expected = np.zeros_like(X)
    for part, (a, b) in enumerate(spans):
        expected[:, a:b] += parts[part][codes[:, 0, part]]
    np.testing.assert_allclose(decoded(sums, codes[:, 0].copy(), spans), expected, atol=1e-11)
    with pytest.raises(ValueError, match="from 0 to 2"):
        cell_sums(view(X), codes, spans, 3, POOL)


KINDS = {
    "normal": lambda rng, shape: rng.normal(size=shape).astype(np.float32),
    "ties and copies": lambda rng, shape: rng.integers(3, size=shape).astype(float),
    "islands": lambda rng, shape: (
        rng.normal(size=shape) + 1e9 * rng.integers(2, size=(shape[0], 1))
    ),
    "heavy tails": lambda rng, shape: rng.lognormal(0, 3, shape),
    "near ties": lambda rng, shape: rng.integers(3, size=shape) + 1e-4 * rng.normal(size=shape),
    "loud columns": lambda rng, shape: rng.normal(size=shape) * np.geomspace(1e30, 1e-30, shape[1]),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("size", "dim", "count"), [(1, 3, 3), (7, 23, 5), (256, 16, 2), (300, 9, 4), (256, 101, 2)]
)
def test_subspaces_are_searched_exactly(isa, rng, kind, size, dim, count):
    vectors, X = KINDS[kind](rng, (size, dim)), KINDS[kind](rng, (150, dim))
    found = SubspaceSearcher(vectors, subspace_spans(dim, count)).nearest(view(X), POOL)
    np.testing.assert_array_equal(found, subspace_codes(X, vectors, count))


@pytest.mark.parametrize("width", [1, 2, 3, 8, 21])
def test_rows_between_two_codevectors_and_far_from_all(isa, rng, width):
    vectors = rng.normal(size=(40, width))
    X = vectors[rng.integers(40, size=(2, 3000))].mean(axis=0)
    X += np.geomspace(1e-9, 1e-3, len(X))[:, None] * rng.normal(size=X.shape)
    X[::50] *= np.geomspace(1, 1e3, 60)[:, None]
    found = NarrowSubspaces(vectors, subspace_spans(width, 1), POOL).nearest(view(X), POOL)
    np.testing.assert_array_equal(found, subspace_codes(X, vectors, 1))


def test_only_a_subspace_that_16_bits_cannot_resolve_is_given_up(isa, rng):
    vectors, X = rng.normal(size=(256, 12)), rng.normal(size=(640, 12))
    vectors[0, 0], vectors[5:, 4:8] = 1e7, vectors[4, 4:8]
    found = NarrowSubspaces(vectors, subspace_spans(12, 3), POOL).nearest(view(X), POOL)
    assert (found[:, 0] < 0).mean() > 0.9
    np.testing.assert_array_equal(found[:, 1:], subspace_codes(X, vectors, 3)[:, 1:])


@pytest.mark.parametrize(
    ("count", "size", "dim", "beam"), [(1, 9, 4, 3), (2, 2, 3, 9), (5, 70, 33, 5), (4, 3, 8, 1)]
)
def test_beam_search(isa, rng, count, size, dim, beam):
    stages, X = rng.normal(size=(count, size, dim)), rng.normal(size=(200, dim))
    stages[0] += 1e6
    X += 1e6
    found, errors = BeamSearcher(stages).measured(view(X), POOL, beam, min(beam, 2))
    gaps = X - stages[np.arange(count), found[:, 0]].sum(axis=1)
    np.testing.assert_allclose(errors, np.square(gaps).sum(axis=1), atol=1e-3)
    expected = np.array([beam_codes(row, stages, beam)[:2] for row in X])
    assert (found == expected).all(axis=(1, 2)).mean() >= 0.98  # Rounding may part a near tie.


def test_a_beam_follows_errors_that_its_tables_cannot_resolve(isa, rng):
    stages = rng.normal(size=(6, 64, 2)) * 0.2 ** np.arange(6)[:, None, None]
    X = rng.normal(size=(200, 2)) / 2

    def errors(codes):
        return np.square(X - stages[np.arange(6), codes].sum(axis=1)).sum(axis=1)

    found = errors(BeamSearcher(stages).search(view(X), POOL, 4)[:, 0])
    assert np.median(found) < 1.3 * np.median(errors([beam_codes(x, stages, 4)[0] for x in X]))


@pytest.mark.parametrize("shape", [(1, 1, 1), (97, 5, 65), (200, 400, 17)])
def test_products_of_bytes(isa, rng, shape):
    a, b = rng.normal(size=shape[:2]), rng.normal(size=shape[1:])
    found = ByteMap(b, 3).apply(view(a), POOL)
    np.testing.assert_allclose(found, a @ b + 3, atol=0.15 * np.sqrt(shape[1]))


@pytest.mark.parametrize(("noise", "most"), [(0.5, 1.002), (0.001, 1 + 1e-9)])
def test_bytes_serve_a_beam_only_where_they_are_fine_enough(isa, rng, noise, most):
    stages = rng.normal(size=(4, 64, 200)) * np.geomspace(1, noise / 10, 4)[:, None, None]
    X = stages[np.arange(4), rng.integers(64, size=(300, 4))].sum(axis=1)
    X += noise * rng.normal(size=X.shape)
    rounded, exact = (BeamSearcher(stages, r).search(view(X), POOL, 5)[:, 0] for r in (True, False))
    errors = [np.square(X - stages[np.arange(4), c].sum(axis=1)).sum() for c in (rounded, exact)]
    assert errors[0] <= most * errors[1]
