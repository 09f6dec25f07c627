"""Each part of the default method earns its place: on generated data, the result is worse without.

A part is switched off by changing the fit's plan.
"""

import functools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import datasets
from benchmarks.plans import fit_changed
from softvq import BinaryCodebook, BinaryVQ, FloatVQ
from softvq._core.rows.cells import Cells
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.block import Block
from softvq._data.source import TrainingSet
from softvq._encodings.centers import Codevectors
from softvq._methods import neighbours, relocate, tree
from softvq._metrics.catalogue import BIT_METRICS


@functools.cache
def reals(n_rows, dim):
    return datasets.embeddings(n_rows, dim)


def signs(n_rows, dim):
    return reals(n_rows, dim) > 0


def distortion(vq, rows, seeds=2, **changes):
    fits = (fit_changed(vq.set_params(random_state=s), rows, **changes) for s in range(seeds))
    return np.mean([fit.distortion_ for fit in fits])


def assert_rises(vq, rows, seeds=2, least_rise=0.0005, **changes):
    assert distortion(vq, rows, seeds, **changes) > (1 + least_rise) * distortion(vq, rows, seeds)


FITS = {
    "few bits": lambda: (BinaryVQ(128), signs(8000, 256)),
    "many bits": lambda: (BinaryVQ(512), signs(32_000, 256)),
    "large cells": lambda: (BinaryVQ(64), signs(128_000, 64)),
    "indexed bits": lambda: (BinaryVQ(3100), signs(32_000, 256), 1),
    "short bits": lambda: (BinaryVQ(128), signs(3000, 16)),
    "floats": lambda: (FloatVQ(60), reals(20_000, 16)),
    "small cells": lambda: (FloatVQ(256), reals(8000, 16)),
    "bytes": lambda: (FloatVQ(256), reals(32_000, 64)),
}


@pytest.mark.parametrize(
    ("fit", "without"),
    [
        ("few bits", {"momentum": 0}),
        ("few bits", {"handicap": (0, 0)}),
        ("few bits", {"relocation": None}),
        ("large cells", {"momentum": 0}),
        ("many bits", {"handicap": (0, 0)}),
        ("many bits", {"relocation": None}),
        ("many bits", {"hardness": (0, 0)}),
        ("many bits", {"hardness": (1, 1)}),
        ("indexed bits", {"handicap": (0, 0)}),
        ("short bits", {"flips": None}),
        ("short bits", {"hottest": 1e-6, "coldest": 1e-6}),
        ("floats", {"momentum": 0}),
        ("small cells", {"hartigan_sweeps": ()}),
        ("bytes", {"momentum": 0}),
        ("bytes", {"handicap": (0, 0)}),
    ],
    ids=str,
)
def test_a_part_of_a_plan_lowers_the_distortion(fit, without):
    assert_rises(*FITS[fit](), **without)


def test_a_plan_that_is_passed_in_gives_what_it_gives_when_chosen():
    vq, rows = FITS["few bits"]()
    np.testing.assert_array_equal(fit_changed(vq, rows).labels_, vq.fit(rows).labels_)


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
    ("estimator", "n_rows"), [(BinaryVQ, 8000), (BinaryVQ, 32_000), (FloatVQ, 16_000)]
)
def test_the_lean_to_even_cells(estimator, n_rows):
    rows = uneven_bits()[:n_rows]

    def fit(**changes):
        fits = (fit_changed(estimator(128, random_state=s), rows, **changes) for s in range(2))
        return unevenness(fits)

    assert fit(even_cells=False) > 1.1 * fit()


def test_a_cell_with_many_neighbours_counts_as_a_heavier_load():
    near = np.array([[0, 1], [1, 0], [2, 0], [3, 0]], np.int32)
    loads = relocate.loads_of(np.ones(4), near, 0.5)
    np.testing.assert_allclose(loads / loads[3], [2, np.sqrt(2), 1, 1], rtol=1e-6)


def test_a_small_table_with_gaps_is_started_several_times(rng):
    rows = np.where(rng.random((90, 50)) < 0.1, np.nan, signs(90, 50))
    assert_rises(BinaryVQ(5, missing="ignore"), rows, 6, restarts=0)


def test_a_few_large_cells_are_started_several_times():
    rng = np.random.default_rng(5)
    rows = rng.random((12, 2))[rng.integers(12, size=3200)] + 0.04 * rng.standard_t(4, (3200, 2))
    assert_rises(FloatVQ(12), rows, 6, restarts=0)


def test_the_pnn_start_helps_with_heavy_tails(rng):
    assert_rises(FloatVQ(200), rng.standard_t(2, size=(1000, 6)), merges=False)


@pytest.mark.parametrize(("n_set", "kept"), [(6, 0.7), (12, 0.9), (40, 0.8)])
@pytest.mark.parametrize("seed", range(3))
def test_sparse_planted_clusters_are_found(n_set, kept, seed):
    rows, prototypes = datasets.sparse_planted(6000, 64, n_set, kept, seed=seed)
    reference = BinaryCodebook(prototypes, packed=True).distortion(rows)
    assert BinaryVQ(64, packed=True, random_state=seed).fit(rows).distortion_ <= 1.01 * reference


def test_a_crowded_cell_gives_up_several_clusters_at_once():
    rows = datasets.sparse_planted(6000, 64, 6, 0.8, 1024)[0]
    assert_rises(BinaryVQ(64, packed=True, centroids="binary"), rows, 1, 0.05, max_carvings=0)


def test_relocation_goes_on_while_it_pays():
    rows = datasets.sparse_planted(28_000, 400, 6, 0.7)[0]
    assert_rises(BinaryVQ(400, packed=True), rows, 1, max_extra_passes=0)


def test_a_soft_start_keeps_sparse_rows_from_crowding_into_one_cell():
    vq, rows = BinaryVQ(64, packed=True), datasets.sparse_planted(6000, 64, 6, 0.7)[0]
    brief = {"until": 0.3}  # Longer relocation would mend the damage.
    assert distortion(vq, rows, hardness=(0.3, 1), **brief) > 1.02 * distortion(vq, rows, **brief)


def test_skewed_weights_are_not_lost_in_samples(rng):
    rows, weights = reals(20_000, 16), np.exp(6 * rng.normal(size=20_000))
    heavy = np.argsort(-weights)[:1000]
    of_heavy = FloatVQ(40).fit(rows[heavy], sample_weight=weights[heavy]).codebook_
    found = FloatVQ(40).fit(rows, sample_weight=weights).distortion_
    assert found < 1.1 * of_heavy.distortion(rows, weights)


def test_siblings_are_relocated_in_a_tree():
    rows = datasets.planted(6000, 100, flip=0.1)[0].view(np.uint32)
    data = TrainingSet(BIT_METRICS["hamming"](32 * rows.shape[1]), rows, None, ThreadPool(1))

    def error(tuning):
        nodes, _ = tree.grow(data, 10, 2, np.random.default_rng(0), lambda *_: None, tuning)
        return data.error(Codevectors(nodes[10:]))

    assert error(replace(tree.SIBLINGS, relocation=None)) > 1.0005 * error(tree.SIBLINGS)


@pytest.mark.parametrize("estimator", [BinaryVQ, FloatVQ])
def test_the_index_of_a_large_codebook_costs_little(estimator):
    vq, rows = estimator(3100), signs(32_000, 256) if estimator is BinaryVQ else reals(32_000, 64)
    assert distortion(vq, rows, 1) < 1.005 * distortion(vq, rows, 1, probed=None)


@given(st.integers(0, 2**32), st.integers(1, 12), st.integers(1, 60))
def test_an_index_that_probes_every_group_finds_the_nearest(seed, count, size):
    rng, metric, pool = np.random.default_rng(seed), BIT_METRICS["hamming"](64), ThreadPool(1)
    rows, codes = (rng.integers(2**32, size=(n, 2), dtype=np.uint32) for n in (90, 12 + size))
    block, codebook = Block(metric, rows, None, pool), Block(metric, codes, None, pool)
    search = neighbours.CodebookSearch(len(codes), len(codes), rng)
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
