"""Hartigan's sweeps over dense and sparse rows against NumPy, on every instruction set."""

import numpy as np
import pytest
import scipy.sparse

from benchmarks.reference import hartigan, search
from softvq._core.design.hartigan import Sweeper
from softvq._core.design.running_cells import DenseCells, SparseCells
from softvq._core.rows.reals import RealRows
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._encodings.reals import Reals
from softvq._encodings.sparse import SparseReals

pytestmark = [pytest.mark.usefixtures("isa"), pytest.mark.parametrize("sparse", [False, True])]
SHAPES = [(20, 2, 2), (64, 17, 5), (130, 40, 9), (100, 33, 35), (1100, 2, 2)]
ONE = ThreadPool(1)


def sweeper_of(X, weights, size, sparse, seed=0, pool=ONE):
    if not sparse:
        return Sweeper(DenseCells(RealRows(X, X.shape[1], weights), size, pool), seed)
    encoding, rows = SparseReals.of(Reals(X.shape[1], X.dtype), scipy.sparse.csr_array(X))
    return Sweeper(SparseCells(encoding.view(rows, weights), size, pool), seed)


@pytest.mark.parametrize(("n", "dim", "size"), SHAPES)
def test_a_cold_sweep_makes_the_moves_that_pay(sparse, rng, n, dim, size):
    X, weights = rng.normal(size=(n, dim)), rng.integers(1, 4, n) * 1.0
    sweeper, labels = sweeper_of(X, weights, size, sparse), np.arange(n, dtype=np.int32) % size

    def error(labels):
        centres = search.means(X, labels, size, weights)[1]
        return weights @ np.square(X - centres[labels]).sum(axis=1)

    sweeper.labels = labels
    sweeper.sweep()
    np.testing.assert_array_equal(sweeper.labels, hartigan.sweep(X, weights, labels, size))
    assert sweeper.gain == pytest.approx(error(labels) - error(sweeper.labels), rel=1e-4)
    while sweeper.gain:
        sweeper.sweep()
    totals, means = search.means(X, sweeper.labels, size, weights)
    np.testing.assert_allclose(sweeper.cells.means(), means, atol=1e-5)
    np.testing.assert_array_equal(sweeper.totals()[0], totals)
    assert sweeper.error == pytest.approx(error(sweeper.labels), rel=1e-5)
    for i, cell in enumerate(sweeper.labels):
        prices = hartigan.prices(X, weights, sweeper.labels, size, i)
        assert prices[cell] == prices.min()


@pytest.mark.parametrize(("n", "dim", "size"), [(300, 3, 4), (400, 30, 3)])
def test_momentum_prices_moves_by_means_that_are_ahead(sparse, rng, n, dim, size):
    X, weights = rng.normal(size=(n, dim)), rng.integers(1, 4, n) * 1.0
    sweeper, first = sweeper_of(X, weights, size, sparse), np.arange(n, dtype=np.int32) % size
    sweeper.labels = first
    sweeper.sweep(0, 0.5)
    second = sweeper.labels
    np.testing.assert_array_equal(second, hartigan.sweep(X, weights, first, size))
    sweeper.sweep(0, 0.5)
    leads = 0 if sparse else hartigan.leads_of(X, weights, first, second, size, 0.5)
    np.testing.assert_array_equal(sweeper.labels, hartigan.sweep(X, weights, second, size, leads))
    means = search.means(X, sweeper.labels, size, weights)[1]
    np.testing.assert_allclose(sweeper.cells.means(), means, atol=1e-5)


@pytest.mark.parametrize(("n", "dim", "size"), SHAPES)
def test_rows_join_the_nearest_of_given_means(sparse, rng, n, dim, size):
    X, means = rng.normal(size=(n, dim)), rng.normal(size=(size, dim))
    sweeper = sweeper_of(X, None, size, sparse)
    sweeper.assign(means)
    np.testing.assert_array_equal(sweeper.labels, search.distances(X, means).argmin(axis=1))


@pytest.mark.parametrize("trials", [1, 3])
def test_seeds_fall_one_in_each_distant_cluster(sparse, rng, trials):
    truth = rng.integers(6, size=200)
    X = 1000 * np.eye(6)[truth] + rng.normal(size=(200, 6))
    for seed in range(5):
        sweeper = sweeper_of(X, None, 6, sparse, seed)
        sweeper.seed(trials)
        assert len(set(zip(truth, sweeper.labels, strict=True))) == len(set(sweeper.labels)) == 6


def test_threads_change_no_move(sparse, rng):
    X, found = rng.normal(size=(6000, 60)), []
    for n_threads in (1, 3):
        with ThreadPool(n_threads) as pool:
            sweeper = sweeper_of(X, None, 30, sparse, pool=pool)
            sweeper.seed(3)
            sweeper.sweep(0.1)
            sweeper.sweep(0, 0.5)
            sweeper.sweep(0, 0.5)
        found.append((sweeper.error, sweeper.labels.tolist()))
    assert found[0] == found[1]
