"""What each part of the training of product and residual codes is worth, on held-out rows."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.datasets import embeddings
from softvq import ProductCodebook, ProductVQ, ResidualCodebook, ResidualVQ
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._encodings.parts import subspace_spans
from softvq._methods import product, residual, rotation
from softvq._methods.code_sample import CodeSample
from softvq._utils.progress import Share


def sample_of(X, size):
    return CodeSample(X, np.ones(len(X)), X.dtype, size, 1, np.random.default_rng(0), ThreadPool(1))


def product_error(X, size, **changes):
    sample = sample_of(X[::2].copy(), size)
    plan = replace(product.choose_plan(sample), **changes)
    vectors = product.design(sample, subspace_spans(X.shape[1], 4), Share(), plan)
    return ProductCodebook(vectors, n_subspaces=4).distortion(X[1::2])


@pytest.mark.parametrize("change", [{"steps": 1}, {"overshoot": 0.5}])
def test_the_steps_of_a_product_code_pay(rng, change):
    X = rng.normal(size=(30_000, 24))
    assert product_error(X, 64) < 0.998 * product_error(X, 64, **change)


@pytest.mark.parametrize("size", [16, 64])
def test_the_start_finds_clusters(rng, size):
    X = rng.normal(size=(size, 24))[rng.integers(size, size=8000)]
    X += 0.02 * rng.normal(size=X.shape)
    assert product_error(X, size) < product_error(X, size, start_rows=size) / 10


def test_few_values_are_kept_exactly_even_if_rare(rng):
    X = np.column_stack([rng.normal(size=(9000, 2)), rng.integers(2, size=(9000, 2))])
    X[:6, 2] = np.arange(6) + 2
    book = ProductVQ(2, n_clusters=16).fit(X).codebook_
    np.testing.assert_allclose(book.decode(book.encode(X))[:, 2:], X[:, 2:], atol=1e-12)


def test_islands_too_far_apart_for_float32_cost_nothing(rng):
    noise, islands = rng.normal(size=(8000, 16)), rng.normal(size=(4, 16)).repeat(2000, axis=0)
    near, far = (noise + gap * islands for gap in (1e3, 1e9))
    vq = ProductVQ(4, n_clusters=16)
    assert vq.fit(far).score(far) == pytest.approx(vq.fit(near).score(near), 0.03)


def rotated_error(X, **changes):
    spans, plan = subspace_spans(X.shape[1], 8), rotation.RotationPlan(24, **changes)
    vectors, matrix = rotation.design(sample_of(X[::2].copy(), 16), spans, Share(), plan)
    return ProductCodebook(vectors, n_subspaces=8, rotation=matrix).distortion(X[1::2])


def test_a_rotation_gains_from_the_principal_axes():
    X = embeddings(8000, 32) * np.geomspace(1, 0.01, 32, dtype=np.float32)
    assert rotated_error(X) < 0.9 * rotated_error(X, from_axes=False)


def test_steps_with_momentum_undo_a_turn_that_the_axes_do_not_show(rng):
    X = rng.choice([-1.0, 1.0], (8000, 32)) + 0.1 * rng.normal(size=(8000, 32))
    X = X @ np.linalg.qr(np.eye(32) + 0.25 * rng.normal(size=(32, 32)))[0]
    assert rotated_error(X) < 0.9 * rotated_error(X, momentum=0)


@pytest.mark.parametrize("n_rows", [16, 40, 3000])
def test_a_rotation_that_does_not_pay_is_left_out(rng, n_rows):
    X = rng.choice([-1.0, 1.0], (n_rows, 24)) + 0.01 * rng.normal(size=(n_rows, 24))
    plain, turned = (ProductVQ(8, n_clusters=16, rotate=r).fit(X).codebook_ for r in (False, True))
    assert turned.rotation is None
    np.testing.assert_array_equal(turned.vectors, plain.vectors)


@pytest.mark.parametrize(
    ("n_rows", "dim", "change"),
    [
        (6000, 96, {"refits": 0}),
        (1500, 96, {"shrinkage": 0}),
        (100, 8, {"start_beam": 1}),
    ],
)
def test_each_part_of_a_residual_code_pays(n_rows, dim, change):
    X = embeddings(n_rows + 3000, dim)

    def error(**changes):
        sample = sample_of(X[:n_rows], 32)
        plan = replace(residual.choose_plan(sample, 5), **changes)
        return ResidualCodebook(residual.design(sample, 6, plan, Share())).distortion(X[n_rows:])

    assert error() < 0.998 * error(**change)


@pytest.mark.parametrize(
    ("n_rows", "size", "count", "settings", "change"),
    [
        (4500, 64, 8, {}, {"momentum": 0}),
        (3000, 128, 6, {"start_beam": 1, "choices": 2}, {"choices": 1}),
    ],
)
def test_refits_of_skewed_rows(n_rows, size, count, settings, change):
    sets = [embeddings(n_rows + 3000, 48, seed) ** 2 for seed in range(4)]

    def error_on(X, changes):
        sample = sample_of(X[:n_rows], size)
        plan = replace(residual.choose_plan(sample, 5), **settings | changes)
        stages = residual.design(sample, count, plan, Share())
        return ResidualCodebook(stages).distortion(X[n_rows:])

    def error(**changes):
        return sum(error_on(X, changes) for X in sets)

    assert error() < 0.999 * error(**change)


def test_trust_serves_rows_that_lie_close_together(rng):
    X = embeddings(9000, 32) * np.geomspace(0.05, 1, 9000, dtype=np.float32)[:, None]
    trained, held_out = rng.permutation(X[::2]), X[1::2]

    def errors(**changes):
        sample = sample_of(trained, 32)
        plan = replace(residual.choose_plan(sample, 5), **changes)
        book = ResidualCodebook(residual.design(sample, 6, plan, Share()))
        return book.distortion(held_out[:1000]), book.distortion(held_out)

    (close, every), (close_without, every_without) = errors(), errors(trust_power=0)
    assert close < 0.97 * close_without
    assert every < 1.01 * every_without


@pytest.mark.parametrize("beam", [1, 5])
def test_every_stage_lowers_the_error_of_short_rows(rng, beam):
    X = rng.random((6000, 2))
    errors = [
        -ResidualVQ(n, n_clusters=16, beam=beam).fit(X[::2]).score(X[1::2]) for n in (1, 2, 4)
    ]
    assert errors[0] > 5 * errors[1] > 50 * errors[2]
