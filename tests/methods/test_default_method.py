"""Each part of the default method earns its place: on generated data, the result is worse without.

A part is switched off by changing the fit's plan.
"""

import functools
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from benchmarks import datasets
from benchmarks.plans import fit_changed
from softvq import BinaryCodebook, BinaryVQ, FloatCodebook, FloatVQ
from softvq._core.rows.cells import Cells
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.block import Block
from softvq._data.source import TrainingSet
from softvq._encodings.centers import Codevectors
from softvq._methods import neighbours, relocate, tree
from softvq._methods.auto.sample import SAMPLE_CELL_ROWS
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
    "large cells": lambda: (BinaryVQ(64), signs(64_000, 96), 4),
    "indexed bits": lambda: (BinaryVQ(3100), signs(32_000, 256), 1),
    "short bits": lambda: (BinaryVQ(128), signs(3000, 16)),
    "floats": lambda: (FloatVQ(60), reals(20_000, 16)),
    "small cells": lambda: (FloatVQ(512), reals(8000, 16)),
    "swept": lambda: (FloatVQ(128), reals(2000, 16)),
    "swept plateaus": lambda: (FloatVQ(7), np.random.default_rng(0).random((6000, 8)), 8),
    "swept clusters": lambda: (BinaryVQ(30, packed=True), datasets.planted(900, 30, 72, 0.15)[0]),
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
        ("small cells", {"handicap": (0, 0)}),
        ("swept", {"hot_sweeps": 0}),
        ("swept plateaus", {"momentum": 0}),
        ("swept clusters", {"relocations": ()}),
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


def test_a_small_table_with_gaps_is_started_several_times(rng):
    rows = np.where(rng.random((200, 60)) < 0.1, np.nan, signs(200, 60))
    assert_rises(BinaryVQ(8, missing="ignore"), rows, 6, starts=1)


def test_a_tiny_input_is_started_several_times(rng):
    assert_rises(FloatVQ(7), rng.random((150, 2)), 12, starts=1)


@pytest.mark.parametrize(("n_rows", "size"), [(600, 4), (30_000, 100)])
def test_a_fit_ends_once_it_has_settled(n_rows, size):
    rows, prototypes = datasets.planted(n_rows, size)
    vq = BinaryVQ(size, packed=True, effort=5).fit(rows)
    assert vq.distortion_ <= BinaryCodebook(prototypes, packed=True).distortion(rows)
    assert vq.n_iter_ < 25


def with_far_rows(rng, n_rows, dim, n_far):
    rows = rng.normal(size=(n_rows, dim))
    rows[:n_far] *= 300
    return rows


@pytest.mark.parametrize(
    ("n_rows", "dim", "size"), [(900, 5, 8), (15_000, 16, 60), (50_000, 16, 20), (12_000, 64, 120)]
)
@pytest.mark.parametrize("seed", range(2))
def test_far_rows_get_codevectors_of_their_own(rng, n_rows, dim, size, seed):
    rows = with_far_rows(rng, n_rows, dim, size // 2)
    vq = FloatVQ(size, random_state=seed).fit(rows)
    assert vq.inertia_ < 1.01 * FloatVQ(size // 2).fit(rows[size // 2 :]).inertia_


def test_a_sample_is_drawn_by_importance_where_an_even_one_would_mislead(rng):
    vq, rows = FloatVQ(20), rng.lognormal(0, 1.5, (200_000, 4))
    even = rows[:: len(rows) // int(math.sqrt(len(rows) * SAMPLE_CELL_ROWS * 20))]
    usual = np.mean([vq.set_params(random_state=s).fit(rows).distortion_ for s in range(4)])
    assert 1.02 * usual < vq.fit(even).codebook_.distortion(rows)
    assert usual < 1.02 * vq.set_params(effort=3).fit(rows).distortion_


def test_a_sample_with_far_rows_is_swept(rng):
    vq, rows = FloatVQ(20), rng.standard_t(2, (1_000_000, 2))
    assert np.mean([vq.set_params(random_state=s).fit(rows).distortion_ for s in range(3)]) < (
        distortion(vq, rows, 3)  # That plan is the first sample's, which has passes.
    )


@pytest.mark.parametrize("estimator", [FloatVQ, BinaryVQ])
def test_the_handicap_is_eased_where_it_would_move_every_row(rng, estimator):
    rows = rng.random((4000, 500)) if estimator is FloatVQ else rng.random((4000, 1000)) < 0.5
    assert_rises(estimator(200), rows, 1, 0.001, max_moved=1)
    assert np.median(estimator(200).fit(rows).cell_sizes_) > 10


def test_a_thin_sample_without_clusters_gets_more_passes(rng):
    assert_rises(FloatVQ(56), rng.normal(size=(200_000, 9)), 3, count=19, stage_length=9)


def test_the_passes_over_all_rows_remove_a_samples_error(rng):
    centres = 10 * np.eye(3)
    rows = centres[np.arange(60_000) % 3] + rng.normal(size=(60_000, 3))
    vq = FloatVQ(3).fit(rows)
    means = [rows[vq.labels_ == cell].mean(axis=0) for cell in range(3)]
    np.testing.assert_allclose(vq.cluster_centers_, means, atol=1e-12)


def test_the_order_of_the_rows_does_not_change_a_sample(rng):
    rows = with_far_rows(rng, 70_000, 40, 2)
    first, second = (FloatVQ(5).fit(X).cluster_centers_ for X in (rows, rng.permutation(rows)))
    np.testing.assert_array_equal(first, second)


def uneven_blobs(rng, n_rows, dim, size):
    centres, shares = rng.normal(size=(size, dim)), np.arange(1, size + 1) ** -1.2
    rows = centres[rng.choice(size, n_rows, p=shares / shares.sum())]
    return rows + 0.3 * rng.normal(size=rows.shape), centres


def test_small_and_large_clusters_are_found_alike(rng):
    rows, centres = uneven_blobs(rng, 32_000, 64, 100)
    assert FloatVQ(100).fit(rows).distortion_ < FloatCodebook(centres).distortion(rows)


def test_a_cluster_that_several_trials_find_pays_for_one_move(rng, monkeypatch):
    def worst():
        return max(
            FloatVQ(13, random_state=seed).fit(rows).inertia_ / FloatCodebook(centres).inertia(rows)
            for seed in range(8)
            for rows, centres in sets
        )

    sets = [uneven_blobs(rng, 2900, 27, 13) for _ in range(30)]
    assert worst() < 1
    monkeypatch.setattr(relocate, "discount_repeats", lambda *_: None)
    assert worst() > 1.05


def test_rounds_of_little_gain_go_on_while_their_moves_find_clusters(rng):
    centres, shares = rng.random((150, 320)) < 0.5, np.arange(1, 151) ** -1.2
    rows = centres[rng.choice(150, 30_000, p=shares / shares.sum())]
    rows ^= rng.random(rows.shape, np.float32) < 0.1
    assert_rises(BinaryVQ(150), rows, 8, cluster_gain=math.inf)


def test_many_small_clusters_in_short_rows_are_waited_for(rng):
    centres = rng.random((500, 67)) < 0.5
    rows = centres[rng.integers(500, size=14_000)] ^ (rng.random((14_000, 67)) < 0.25)
    assert distortion(BinaryVQ(500), rows) < 1.01 * BinaryCodebook(centres).distortion(rows)
    assert_rises(BinaryVQ(500), rows, 3, memory=0)


def test_clusters_that_crowd_short_rows_are_parted(rng):
    centres = rng.random((200, 44)) < 0.5
    rows = centres[rng.integers(200, size=50_000)] ^ (rng.random((50_000, 44)) < 0.25)
    assert BinaryVQ(200).fit(rows).distortion_ < 1.01 * BinaryCodebook(centres).distortion(rows)
    assert_rises(BinaryVQ(200), rows, 1, 0.003, count=16, stage_length=9, hardness=(0.3, 1))


def faint_populations(rng, gap_share):
    """Markers of three populations whose allele frequencies differ by an Fst of 0.008."""
    common = rng.uniform(0.1, 0.9, 3000)
    truth = np.arange(300) % 3
    rows = rng.random((300, 3000)) < rng.beta(124 * common, 124 * (1 - common), (3, 3000))[truth]
    return np.where(rng.random(rows.shape) < gap_share, np.nan, rows), truth


@pytest.mark.parametrize(("gap_share", "part"), [(0, {"hot_sweeps": 0}), (0.01, {"splits": False})])
def test_clusters_that_are_fainter_than_the_noise_are_found(rng, gap_share, part):
    vq = BinaryVQ(3, missing="ignore" if gap_share else "error")
    sets = [faint_populations(rng, gap_share) for _ in range(6)]

    def agreement_and_distortion(**changes):
        results = []
        for rows, truth in sets:
            fitted = fit_changed(vq, rows, **changes)
            results.append((adjusted_rand_score(truth, fitted.labels_), fitted.distortion_))
        return np.mean(results, axis=0)

    usual, without = agreement_and_distortion(), agreement_and_distortion(**part)
    assert usual[0] > max(0.5, without[0] + 0.05)
    assert usual[1] < without[1]


@pytest.mark.parametrize("size", [1500, 3100])
def test_rounds_go_on_while_clusters_are_being_found(rng, size):
    prototypes = rng.random((size, 256)) < 0.5
    rows = prototypes.repeat(15, axis=0) ^ (rng.random((15 * size, 256), np.float32) < 0.25)
    assert BinaryVQ(size).fit(rows).distortion_ < 1.01 * 64
    assert distortion(BinaryVQ(size), rows, 1, rounds=None) > 1.03 * 64


@pytest.mark.parametrize(("n_set", "kept"), [(6, 0.7), (12, 0.9), (40, 0.8)])
@pytest.mark.parametrize("seed", range(3))
def test_sparse_planted_clusters_are_found(n_set, kept, seed):
    rows, prototypes = datasets.sparse_planted(6000, 64, n_set, kept, seed=seed)
    reference = BinaryCodebook(prototypes, packed=True).distortion(rows)
    assert BinaryVQ(64, packed=True, random_state=seed).fit(rows).distortion_ <= 1.01 * reference


def test_a_crowded_cell_gives_up_several_clusters_at_once():
    rows = datasets.sparse_planted(6000, 64, 6, 0.8, 1024)[0]
    assert_rises(BinaryVQ(64, packed=True, centroids="binary"), rows, 1, 0.05, max_carvings=0)


def test_a_soft_start_keeps_sparse_rows_from_crowding_into_one_cell():
    vq, rows = BinaryVQ(64, packed=True), datasets.sparse_planted(6000, 64, 6, 0.7)[0]
    brief = {"until": 0.3}  # Longer relocation would mend the damage.
    assert distortion(vq, rows, hardness=(0.3, 1), **brief) > 1.005 * distortion(vq, rows, **brief)


def test_skewed_weights_are_not_lost_in_samples(rng):
    rows, weights = reals(20_000, 16), np.exp(6 * rng.normal(size=20_000))
    heavy = np.argsort(-weights)[:1000]
    of_heavy = FloatVQ(40).fit(rows[heavy], sample_weight=weights[heavy]).codebook_
    found = FloatVQ(40).fit(rows, sample_weight=weights).distortion_
    assert found < 1.1 * of_heavy.distortion(rows, weights)


def test_siblings_are_relocated_in_a_tree():
    rows = datasets.planted(3000, 20, flip=0.1)[0].view(np.uint32)
    data = TrainingSet(BIT_METRICS["hamming"](32 * rows.shape[1]), rows, None, ThreadPool(1))

    def error(tuning, seed):
        nodes, _ = tree.grow(data, 20, 1, np.random.default_rng(seed), lambda *_: None, tuning)
        return data.error(Codevectors(nodes))

    without = replace(tree.SIBLINGS, relocation=None)
    assert sum(error(without, seed) / error(tree.SIBLINGS, seed) for seed in range(4)) > 4 * 1.05


@pytest.mark.parametrize("estimator", [BinaryVQ, FloatVQ])
def test_the_index_of_a_large_codebook_costs_little(estimator):
    vq, rows = estimator(3100), signs(32_000, 256) if estimator is BinaryVQ else reals(32_000, 64)
    assert distortion(vq, rows, 1) < 1.01 * distortion(vq, rows, 1, probed=None)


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
