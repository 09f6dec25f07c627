"""Each part of the default method earns its place: on generated data, the result is worse without.

A part is switched off by changing the plan or the constant that holds it.
"""

import functools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import datasets
from softvq import BinaryCodebook, BinaryVQ, FloatVQ, VocabularyTree
from softvq._core.rows.cells import Cells
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.block import Block
from softvq._methods import annealed_lloyd, auto_bits, auto_reals, neighbours, relocate, tree
from softvq._metrics.hamming import Hamming


@functools.cache
def reals(n_rows, dim):
    return datasets.embeddings(n_rows, dim)


def signs(n_rows, dim):
    return reals(n_rows, dim) > 0


def changed(tuning, changes):
    """A tuning with these fields changed, in itself or in its relocation."""
    own = {name: value for name, value in changes.items() if hasattr(tuning, name)}
    others = {name: value for name, value in changes.items() if name not in own}
    tuning = replace(tuning, **own)
    return replace(tuning, relocation=replace(tuning.relocation, **others)) if others else tuning


def change_plan(monkeypatch, module, name, **changes):
    plan = getattr(module, name)
    monkeypatch.setattr(module, name, replace(plan, tuning=changed(plan.tuning, changes)))


def distortion(estimator, rows, size, seeds=2, **settings):
    fits = (estimator(size, random_state=seed, **settings).fit(rows) for seed in range(seeds))
    return np.mean([fit.distortion_ for fit in fits])


# The plan, and a fit that uses it.
PLANS = {
    "small bits": (auto_bits, "SMALL", lambda: distortion(BinaryVQ, signs(8000, 256), 128)),
    "usual bits": (auto_bits, "USUAL", lambda: distortion(BinaryVQ, signs(32_000, 256), 512)),
    "large cells": (auto_bits, "USUAL", lambda: distortion(BinaryVQ, signs(128_000, 64), 64)),
    "large bits": (auto_bits, "LARGE", lambda: distortion(BinaryVQ, signs(32_000, 256), 3100, 1)),
    "reals": (auto_reals, "PLAN", lambda: distortion(FloatVQ, reals(20_000, 16), 60)),
    "bytes": (auto_reals, "QUICK", lambda: distortion(FloatVQ, reals(32_000, 64), 256)),
}


@pytest.mark.parametrize(
    ("plan", "without"),
    [
        ("small bits", {"momentum": 0}),
        ("small bits", {"handicap": (0, 0)}),
        ("small bits", {"relocation": None}),
        ("large cells", {"momentum": 0}),
        ("usual bits", {"handicap": (0, 0)}),
        ("usual bits", {"relocation": None}),
        ("large bits", {"handicap": (0, 0)}),
        ("reals", {"momentum": 0}),
        ("bytes", {"momentum": 0}),
        ("bytes", {"handicap": (0, 0)}),
    ],
    ids=str,
)
def test_a_part_of_a_plan_lowers_the_distortion(monkeypatch, plan, without):
    module, name, fit = PLANS[plan]
    with_it = fit()
    change_plan(monkeypatch, module, name, **without)
    assert_rises(fit(), with_it)


def assert_rises(without, with_it, least_rise=0.0005):
    assert without > (1 + least_rise) * with_it


@pytest.mark.parametrize("hardness", [0, 1], ids=["never", "at once"])
def test_hardening_by_degrees(monkeypatch, hardness):
    fit = PLANS["usual bits"][2]
    with_it, fixed = fit(), annealed_lloyd.thresholds(hardness)
    monkeypatch.setattr(annealed_lloyd, "thresholds", lambda _: fixed)
    assert_rises(fit(), with_it)


def uneven_bits():
    """Some regions are much tighter than others, and so would get few and heavy cells."""
    rng = np.random.default_rng(0)
    regions = rng.integers(8, size=32_000)
    flips = rng.random((32_000, 256), np.float32) < np.geomspace(0.03, 0.3, 8)[regions, None]
    return (rng.random((8, 256)) < 0.5)[regions] ^ flips


def unevenness(fits):
    """The size of a random row's cell, over the mean size."""
    return np.mean([np.mean(fit.cell_sizes_**2) / fit.cell_sizes_.mean() ** 2 for fit in fits])


@pytest.mark.parametrize(
    ("estimator", "module", "name", "n_rows", "without"),
    [
        (BinaryVQ, auto_bits, "SMALL", 8000, {"even_cells": False}),
        (BinaryVQ, auto_bits, "USUAL", 32_000, {"even_cells": False}),
        (FloatVQ, auto_reals, "QUICK", 16_000, {"even_cells": False}),
    ],
)
def test_the_lean_to_even_cells(monkeypatch, estimator, module, name, n_rows, without):
    rows = uneven_bits()[:n_rows]

    def fit():
        return unevenness(estimator(128, random_state=seed).fit(rows) for seed in range(2))

    with_it = fit()
    change_plan(monkeypatch, module, name, **without)
    assert_rises(fit(), with_it, 0.1)


def test_a_cell_with_many_neighbours_counts_as_a_heavier_load():
    near = np.array([[0, 1], [1, 0], [2, 0], [3, 0]], np.int32)
    loads = relocate.loads_of(np.ones(4), near, 0.5)
    np.testing.assert_allclose(loads / loads[3], [2, np.sqrt(2), 1, 1], rtol=1e-6)


def test_flips_break_the_ties_of_short_rows(monkeypatch):
    rows = signs(3000, 16)
    with_it = distortion(BinaryVQ, rows, 128)
    monkeypatch.setattr(auto_bits.flips, "improve", lambda data, centroids, *_: centroids)
    assert_rises(distortion(BinaryVQ, rows, 128), with_it)


def test_annealed_flips_beat_greedy_ones(monkeypatch):
    rows = signs(3000, 16)
    with_it = distortion(BinaryVQ, rows, 128)
    monkeypatch.setattr(auto_bits.flips, "HOTTEST", 1e-6)
    monkeypatch.setattr(auto_bits.flips, "COLDEST", 1e-6)
    assert_rises(distortion(BinaryVQ, rows, 128), with_it)


def test_a_small_table_with_gaps_is_started_several_times(monkeypatch, rng):
    rows = np.where(rng.random((90, 50)) < 0.1, np.nan, signs(90, 50))
    with_it = distortion(BinaryVQ, rows, 5, 6, missing="ignore")
    monkeypatch.setattr(auto_bits, "MAX_RESTARTS", 0)
    assert_rises(distortion(BinaryVQ, rows, 5, 6, missing="ignore"), with_it)


def test_a_few_large_cells_are_started_several_times(monkeypatch):
    rng = np.random.default_rng(5)
    rows = rng.random((12, 2))[rng.integers(12, size=3200)] + 0.04 * rng.standard_t(4, (3200, 2))
    with_it = distortion(FloatVQ, rows, 12, 6)
    monkeypatch.setattr(auto_reals, "MAX_RESTARTS", 0)
    assert_rises(distortion(FloatVQ, rows, 12, 6), with_it)


def test_hartigans_moves_improve_small_cells(monkeypatch):
    rows = reals(8000, 16)
    with_it = distortion(FloatVQ, rows, 256)
    monkeypatch.setattr(auto_reals.hartigan, "improve", lambda data, centroids, *_: centroids)
    assert_rises(distortion(FloatVQ, rows, 256), with_it)


def test_the_pnn_start_helps_with_heavy_tails(monkeypatch, rng):
    rows = rng.standard_t(2, size=(1000, 6))
    with_it = distortion(FloatVQ, rows, 200)
    monkeypatch.setattr(auto_reals, "PNN_WORK", 0)
    assert_rises(distortion(FloatVQ, rows, 200), with_it)


@pytest.mark.parametrize(("n_set", "kept"), [(6, 0.7), (12, 0.9), (40, 0.8)])
@pytest.mark.parametrize("seed", range(3))
def test_sparse_planted_clusters_are_found(n_set, kept, seed):
    rows, prototypes = datasets.sparse_planted(6000, 64, n_set, kept, seed=seed)
    reference = BinaryCodebook(prototypes, packed=True).distortion(rows)
    assert BinaryVQ(64, packed=True, random_state=seed).fit(rows).distortion_ <= 1.01 * reference


def test_a_crowded_cell_gives_up_several_clusters_at_once(monkeypatch):
    rows = datasets.sparse_planted(6000, 64, 6, 0.8, 1024)[0]
    with_it = distortion(BinaryVQ, rows, 64, 1, packed=True, centroids="binary")
    monkeypatch.setattr(relocate, "MAX_CARVINGS", 0)
    assert_rises(distortion(BinaryVQ, rows, 64, 1, packed=True, centroids="binary"), with_it, 0.05)


def test_relocation_goes_on_while_it_pays(monkeypatch):
    rows = datasets.sparse_planted(28_000, 400, 6, 0.7)[0]
    with_it = distortion(BinaryVQ, rows, 400, 1, packed=True)
    change_plan(monkeypatch, auto_bits, "USUAL", most_extra_passes=0)
    assert_rises(distortion(BinaryVQ, rows, 400, 1, packed=True), with_it)


def test_a_soft_start_keeps_sparse_rows_from_crowding_into_one_cell(monkeypatch):
    rows = datasets.sparse_planted(6000, 64, 6, 0.7)[0]
    change_plan(monkeypatch, auto_bits, "USUAL", until=0.3)  # or relocation mends the damage
    with_it = distortion(BinaryVQ, rows, 64, packed=True)
    monkeypatch.setattr(auto_bits, "ADDED_HARDNESS", (0.2, 0.2, 0.2))
    assert_rises(distortion(BinaryVQ, rows, 64, packed=True), with_it, 0.02)


def test_skewed_weights_are_not_lost_in_samples(monkeypatch, rng):
    rows, weights = reals(20_000, 16), np.exp(6 * rng.normal(size=20_000))
    with_it = FloatVQ(40).fit(rows, sample_weight=weights).distortion_
    monkeypatch.setattr("softvq._data.block.MAX_SKEW", np.inf)
    assert_rises(FloatVQ(40).fit(rows, sample_weight=weights).distortion_, with_it)


def test_siblings_are_relocated_in_a_tree(monkeypatch):
    rows = datasets.planted(6000, 100, flip=0.1)[0]
    with_it = VocabularyTree(10, 2, packed=True).fit(rows).distortion_
    monkeypatch.setattr(tree, "TUNING", replace(tree.TUNING, relocation=None))
    assert_rises(VocabularyTree(10, 2, packed=True).fit(rows).distortion_, with_it)


@pytest.mark.parametrize("estimator", [BinaryVQ, FloatVQ])
def test_the_index_of_a_large_codebook_costs_little(monkeypatch, estimator):
    rows = signs(32_000, 256) if estimator is BinaryVQ else reals(32_000, 64)
    through_index = distortion(estimator, rows, 3100, 1)
    monkeypatch.setattr(neighbours, "is_large", lambda *_: False)  # the plan stays the same
    assert through_index < 1.005 * distortion(estimator, rows, 3100, 1)


@given(st.integers(0, 2**32), st.integers(1, 12), st.integers(1, 60))
def test_an_index_that_probes_every_group_finds_the_nearest(seed, count, size):
    rng, metric, pool = np.random.default_rng(seed), Hamming(64), ThreadPool(1)
    rows, codes = (rng.integers(2**32, size=(n, 2), dtype=np.uint32) for n in (90, 12 + size))
    block, codebook = Block(metric, rows, None, pool), Block(metric, codes, None, pool)
    search = neighbours.CodebookSearch(len(codes), 1, rng)
    search.is_exact = False
    search.regroup(codebook)

    def distances(these, labels):
        return np.bitwise_count(these[:, None] ^ codes[labels]).sum(axis=2)

    least = distances(rows, np.arange(len(codes))).min(axis=1, keepdims=True)
    labels = search.labels(block, codebook)
    np.testing.assert_array_equal(distances(rows, labels[:, None]), least)
    kept = search.labels(block, codebook, Cells(labels, len(codes), pool), probes=1)
    np.testing.assert_array_equal(kept, labels)
    np.testing.assert_array_equal(
        distances(codes, search.neighbours(codebook, count)),
        np.sort(distances(codes, np.arange(len(codes))))[:, :count],
    )
