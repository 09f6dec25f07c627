"""The compiled loops of the design methods against NumPy, on every instruction set."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.reference import gla, pnn, search, split
from softvq import BinaryVQ, FloatVQ
from softvq._core.design import annealed_lloyd, relocation, sa
from softvq._core.design.flips import Annealer
from softvq._core.rows.bits import BitRows
from softvq._core.rows.cells import Cells
from softvq._core.rows.packing import binarise
from softvq._core.rows.reals import RealRows
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.bit_format import BitFormat
from softvq._data.matrix import Matrix
from softvq._data.opening import hold
from softvq._data.real_format import RealFormat
from softvq._data.weights import Weights
from softvq._methods import pnn as pnn_method

pytestmark = pytest.mark.usefixtures("isa")
seeds = st.integers(0, 2**32).map(np.random.default_rng)


def distinct_bits(rng, n, dim, density=0.5):
    return rng.permutation(np.unique(rng.random((n, dim)) < density, axis=0))


def merges_of(rows, weights, binary=False, n_threads=1, missing="error"):
    table = Matrix(rows)
    is_bits = rows.dtype == bool or missing == "ignore"
    form = BitFormat.of(table, False, None, "big", missing) if is_bits else RealFormat.of(table)
    with ThreadPool(n_threads) as pool:
        data = hold(form, table, Weights(weights, len(rows)), pool)
        order = np.argsort(data.first_rows())
        return pnn_method.merges(data, order, 1, binary, lambda done, total: None)


@pytest.mark.parametrize("binary", [False, True])
@given(
    seeds,
    st.integers(2, 60),
    st.sampled_from([4, 6, 16, 70]),
    st.sampled_from([0.1, 0.5]),
    st.booleans(),
)
def test_pnn_makes_the_full_searchs_merges_ties_included(binary, rng, n, dim, density, weighted):
    rows = distinct_bits(rng, n, dim, density)
    weights = rng.integers(1, 4, len(rows)) if weighted else np.ones(len(rows))
    pairs, costs = merges_of(rows, weights, binary)
    assert list(zip(*pairs.T, costs, strict=True)) == pnn.full_search(rows, weights, binary)


@pytest.mark.parametrize("binary", [False, True])
def test_pnn_on_many_rows_makes_cheapest_merges(rng, binary):
    """Enough rows for batches, stretches and threads; the table is replayed row by row."""
    rows = distinct_bits(rng, 1500, 14)
    pairs, costs = merges_of(rows, np.ones(len(rows)), binary, 3)
    sums, weights = rows * 1.0, np.ones(len(rows))
    table = pnn.cost_table(sums, weights, binary)
    for (a, b), cost in zip(pairs, costs, strict=True):
        assert cost == pytest.approx(table[a, b]) == table.min()
        sums[a], weights[a], weights[b] = sums[a] + sums[b], weights[a] + weights[b], 0
        means = sums / np.maximum(weights, 1)[:, None]
        gaps = ((means > 0.5) != (means[a] > 0.5)) if binary else (means - means[a]) ** 2
        row = np.where(
            weights > 0, gaps.sum(1) * weights * weights[a] / (weights + weights[a]), np.inf
        )
        table[b], table[:, b], table[:a, a], table[a, a + 1 :] = (
            np.inf,
            np.inf,
            row[:a],
            row[a + 1 :],
        )


@given(seeds, st.integers(2, 50), st.integers(1, 20), st.sampled_from([0, 1e4]))
def test_pnn_on_reals(rng, n, dim, apart):
    rows = rng.normal(size=(n, dim)) + apart * rng.integers(2, size=(n, 1))
    weights = rng.integers(8, 100, n) / 8
    pairs, costs = merges_of(rows, weights)
    expected = np.array(pnn.full_search(rows, weights))
    np.testing.assert_array_equal(pairs, expected[:, :2])
    np.testing.assert_allclose(costs, expected[:, 2], rtol=1e-6)


@pytest.mark.parametrize("binary", [False, True])
def test_pnn_with_gaps_prices_known_bits_only(rng, binary):
    rows = np.where(rng.random((25, 40)) < 0.3, np.nan, rng.random((25, 40)) < 0.5)
    clusters = {i: rows[i : i + 1] for i in range(len(rows))}

    def cost(a, b):
        known = [np.isfinite(clusters[c]).sum(0) for c in (a, b)]
        means = [
            np.nansum(clusters[c], 0) / np.maximum(n, 1) for c, n in zip((a, b), known, strict=True)
        ]
        gaps = (means[0] > 0.5) != (means[1] > 0.5) if binary else (means[0] - means[1]) ** 2
        return (gaps * known[0] * known[1] / np.maximum(known[0] + known[1], 1)).sum()

    for (a, b), paid in zip(*merges_of(rows, np.ones(25), binary, missing="ignore"), strict=True):
        assert paid == pytest.approx(cost(a, b))
        assert paid == pytest.approx(
            min(cost(*pair) for pair in itertools.combinations(clusters, 2))
        )
        clusters[a] = np.vstack([clusters[a], clusters.pop(b)])


@pytest.mark.parametrize("centroids", ["soft", "binary"])
@pytest.mark.parametrize("dim", [100, 300])
def test_gla_follows_its_twin(rng, centroids, dim):
    rows, weights = distinct_bits(rng, 500, dim), 1 + rng.integers(2**20, size=500) / 2**20
    for passes in (1, 2, 20):
        vq = BinaryVQ(12, "gla", centroids, init=rows[:12], max_iter=passes)
        twin = gla.gla(rows * 1.0, rows[:12] * 1.0, passes, centroids == "binary", weights)
        np.testing.assert_array_equal(
            vq.fit(rows, sample_weight=weights).cluster_centers_, twin > 0.5
        )


def test_real_gla_follows_its_twin(rng):
    rows = rng.normal(size=(500, 5))
    found = FloatVQ(12, "gla", init=rows[:12]).fit(rows).cluster_centers_
    np.testing.assert_allclose(found, gla.gla(rows, rows[:12], 300), atol=1e-12)


def test_split_follows_its_twin_where_the_axes_are_clear(rng):
    rows, weights = rng.normal(size=(400, 3)) * [100, 1, 0.01], rng.integers(1, 5, 400) * 1.0
    rows = rows @ np.linalg.qr(rng.normal(size=(3, 3)))[0]
    found = FloatVQ(10, "split").fit(rows, sample_weight=weights).cluster_centers_
    np.testing.assert_allclose(np.sort(found, 0), np.sort(split.split(rows, 10, False, weights), 0))


def test_split_finds_the_longest_of_several_long_axes(rng):
    rows = rng.normal(size=(5000, 12)) * [1, 0.85, 0.8, *[0.5] * 4, *[0.01] * 5]
    halves = FloatVQ(2, "split").fit(rows).cluster_centers_
    across, axis = halves[0] - halves[1], np.linalg.eigh(np.cov(rows.T))[1][:, -1]
    assert abs(across @ axis) > 0.99 * np.linalg.norm(across)


@pytest.mark.parametrize("centroids", ["soft", "binary"])
@pytest.mark.parametrize("method", ["sa", "pnn", "split"])
@pytest.mark.parametrize("dim", [16, 80])
def test_methods_do_as_well_as_their_twins(rng, method, centroids, dim):
    rows, binary = (
        distinct_bits(rng, 600, dim, np.linspace(0.1, 0.5, dim)) * 1.0,
        centroids == "binary",
    )
    twin = {
        "sa": lambda: gla.sa(rows, 24, rng, binary),
        "pnn": lambda: pnn.pnn(rows, 24, binary),
        "split": lambda: split.split(rows, 24, binary),
    }[method]()
    found = BinaryVQ(24, method, centroids).fit(rows).distortion_
    assert found == pytest.approx(search.distortion(rows, twin), rel=0.04)


@given(seeds, st.integers(2, 64), st.integers(1, 200), st.integers(1, 70))
def test_a_cold_flip_step_takes_the_best_flip(rng, dim, n, size):
    rows, codes = (rng.integers(2**dim, size=count, dtype=np.uint64) for count in (n, size))
    weights = rng.integers(1, 4, n) * 1.0

    def nearest(book):
        return np.bitwise_count(rows[:, None] ^ book).min(axis=1)

    annealer = Annealer(rows, weights, codes, nearest(codes), dim, 1)
    annealer.sweep(2.0, 0, size)
    np.testing.assert_array_equal(annealer.distances(), nearest(codes))
    masks = np.append(np.uint64(1) << np.arange(dim, dtype=np.uint64), np.uint64(0))
    others = nearest(codes[1:]) if size > 1 else np.full(n, 100)
    to_flipped = np.bitwise_count(rows ^ (codes[0] ^ masks)[:, None])
    annealer.sweep(1e-9, 0, 1)
    np.testing.assert_array_equal(annealer.distances(), nearest(codes))
    assert weights @ nearest(codes) <= (np.minimum(to_flipped, others) @ weights).min()


@given(
    seeds, st.integers(2, 40), st.integers(1, 39), st.sampled_from(["even", "normal", "outlier"])
)
def test_the_scalar_quantizer_is_optimal(rng, n, size, kind):
    values = np.arange(n) * 1.0 if kind == "even" else np.sort(rng.normal(size=n))
    values[-1] += 1e9 * (kind == "outlier")
    weights, size = np.ones(n) if kind == "even" else rng.integers(1, 9, n), min(size, n)
    errors = np.full((n + 1, n + 1), np.inf)
    for a, b in itertools.combinations(range(n + 1), 2):
        errors[a, b] = weights[a:b] @ (values[a:b] - np.average(values[a:b], 0, weights[a:b])) ** 2
    best = errors[0]
    for _ in range(size - 1):
        best = (best[:, None] + errors).min(axis=0)
    found = FloatVQ(size).fit(values, sample_weight=weights)
    assert found.inertia_ == pytest.approx(best[n], rel=1e-9, abs=1e-9)


def test_noise_is_uniform_seeded_and_the_same_on_any_threads():
    noisy = np.zeros((3, 500, 900))
    for centroids, seed, n_threads in zip(noisy, (1, 1, 2), (1, 3, 1), strict=True):
        with ThreadPool(n_threads) as pool:
            sa.perturb(centroids, 0.3, seed, -1, 1, pool)
    np.testing.assert_array_equal(noisy[0], noisy[1])
    np.testing.assert_allclose(
        np.quantile(noisy[0], [0, 0.25, 0.5, 1]), [-0.3, -0.15, 0, 0.3], atol=2e-3
    )
    assert abs(np.corrcoef(noisy[0].ravel(), noisy[2].ravel())[0, 1]) < 0.01


@given(seeds, st.integers(1, 300), st.integers(1, 200), st.sampled_from([0, 0.5]))
def test_targets_lie_ahead_of_the_means(rng, dim, n, momentum):
    rows, labels = rng.random((n, dim)) < 0.4, rng.integers(5, size=n, dtype=np.int32)
    before, pool = rng.random((6, dim), np.float32), ThreadPool(1)
    counts, means = search.means(rows * 1.0, labels, 6)
    means = np.where(counts[:, None] > 0, means, before)
    cells, words = Cells(labels, 6, pool), binarise(rows * 1.0, pool)

    real = annealed_lloyd.RealTargets(before.astype(float))
    weights, errors, _ = real.update(RealRows(rows * 1.0, dim), cells, momentum, True, pool)
    np.testing.assert_array_equal(weights, counts)
    np.testing.assert_allclose(errors, np.bincount(labels, ((rows - means[labels]) ** 2).sum(1), 6))
    np.testing.assert_allclose(real.values, means + momentum * (means - before), atol=1e-12)

    bits, means = annealed_lloyd.BitTargets(before.copy()), means.astype(np.float32)
    bits.thresholds = thresholds = np.sort(rng.integers(255, size=14, dtype=np.uint8))
    bits.update(BitRows(words, dim), cells, momentum, False, pool)
    levels = np.floor((means + momentum * (means - before)) * 255 + 0.49).clip(0, 255)
    np.testing.assert_array_equal(bits.means, means)
    np.testing.assert_array_equal(bits.shares[:, :dim], np.searchsorted(thresholds, levels))
    np.testing.assert_array_equal(bits.codevectors, binarise(levels / 255, pool))
    assert not bits.shares[:, dim:].any()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_merge_prices(rng, dtype):
    stored, pool = rng.random((9, 37)).astype(dtype), ThreadPool(1)
    means = stored.astype(float)
    weights = rng.integers(1, 9, 9) * 1.0
    table = pnn.cost_table(means * weights[:, None], weights)
    everyone = np.tile(np.arange(9, dtype=np.int32), (9, 1))
    costs, partners = relocation.cheapest_merges(stored, weights, everyone, False, pool)
    np.testing.assert_allclose(costs, np.minimum(table, table.T).min(1))
    np.testing.assert_array_equal(partners, np.minimum(table, table.T).argmin(1))
    ones = means * weights[:, None]
    alone = np.minimum(ones, weights[:, None] - ones).sum(1)
    both, weight = ones[:, None] + ones, (weights[:, None] + weights)[..., None]
    rises = np.minimum(both, weight - both).sum(2) - alone[:, None] - alone + 1e9 * np.eye(9)
    costs = relocation.cheapest_merges(stored, weights, everyone, True, pool)[0]
    np.testing.assert_allclose(costs, rises.min(1))
