"""The compiled loops of microaggregation, against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.reference.mdav import mdav as plain_mdav
from benchmarks.reference.safety import is_safe
from softvq._core.runtime.thread_pool import ThreadPool
from softvq.privacy._blocks import blocks
from softvq.privacy._mdav import mdav
from softvq.privacy._problem import Problem
from softvq.privacy._regroup import anneal_round

DOMINANCE, UNSAFE_COST = 0.7, 0.5


def same_partition(a, b):
    return len(set(zip(a, b, strict=True))) == len(set(a)) == len(set(b))


def squared_error(points, labels):
    return sum(points[labels == g].var(axis=0).sum() * (labels == g).sum() for g in set(labels))


def one_round(
    points, sizes, k, temperature=0.0, spare=99, bounds=None, seed=0, mending=False, **rules
):
    starts, n_rows = np.concatenate([[0], np.cumsum(sizes)]), len(points)
    bounds = np.array(bounds or [0, len(sizes)])
    no_codes = np.zeros((n_rows, 0), np.int64)
    fields = {"people": None, "amounts": np.zeros((n_rows, 0)), "sensitive": no_codes} | rules
    fields |= {"dominance": DOMINANCE, "k": k, "max_groups": n_rows}
    problem = Problem(points, np.array([-1]), no_codes, np.zeros(n_rows, np.int64), **fields)
    spares = np.full(len(bounds) - 1, spare)
    tries, heat = np.full(len(sizes), 50), np.full(len(sizes), temperature)
    schedule = tries, heat, UNSAFE_COST, mending, 100, seed
    return anneal_round(problem, starts, bounds, spares, *schedule, ThreadPool(1))


@given(st.integers(2, 7), st.integers(0, 120), st.integers(1, 5), st.booleans(), st.integers(0, 99))
def test_mdav_equals_its_twin(k, more, width, with_ties, seed):
    rng = np.random.default_rng(seed)
    shape = (k + more, width)
    points = rng.integers(3, size=shape).astype(float) if with_ties else rng.normal(size=shape)
    assert same_partition(
        mdav(points, np.array([0, len(points)]), k, ThreadPool(1)), plain_mdav(points, k)
    )


def test_mdav_resumes_and_keeps_blocks_apart():
    points = np.random.default_rng(0).normal(size=(3504, 20))
    labels = mdav(points, np.array([0, 3000, 3504]), 10, ThreadPool(1))
    twins = [plain_mdav(points[:3000], 10), 1000 + plain_mdav(points[3000:], 10)]
    assert same_partition(labels, np.concatenate(twins))


@given(
    st.integers(2, 5),
    st.lists(st.integers(0, 6), min_size=2, max_size=25),
    st.sampled_from([0.0, 0.1, 10.0]),
    st.integers(0, 2),
    st.integers(0, 99),
)
def test_a_round_keeps_the_floor_the_cap_and_its_books(k, surplus, temperature, spare, seed):
    sizes = k + np.array(surplus)
    points = np.random.default_rng(seed).normal(size=(sizes.sum(), 4))
    bounds = [0, len(sizes) // 2, len(sizes)]
    labels, centers, errors, *_ = one_round(points, sizes, k, temperature, spare, bounds, seed)
    used, counts = np.unique(labels, return_counts=True)
    assert counts.min() >= k
    assert len(used) <= len(sizes) + 2 * spare
    np.testing.assert_allclose(centers[used], [points[labels == g].mean(axis=0) for g in used])
    assert errors.sum() == pytest.approx(squared_error(points, labels))


@given(st.integers(2, 5), st.sampled_from([0.0, 0.1, 10.0]), st.integers(0, 99))
def test_a_round_leaves_k_people_in_every_group(k, temperature, seed):
    rng = np.random.default_rng(seed)
    sizes = k + rng.integers(2 * k, size=12)
    people = np.concatenate([np.resize(rng.permutation(k + 2), size) for size in sizes])
    points = people[:, None] + 0.1 * rng.normal(size=(len(people), 2))  # a person's rows attract
    labels, _, errors, *_ = one_round(points, sizes, k, temperature, seed=seed, people=people)
    assert min(len(set(people[labels == g])) for g in set(labels)) >= k
    assert errors.sum() == pytest.approx(squared_error(points, labels))


@given(st.integers(2, 5), st.booleans(), st.booleans(), st.integers(0, 99))
def test_a_round_judges_safety_as_its_twin_does(k, people_repeat, mending, seed):
    rng = np.random.default_rng(seed)
    sizes = k + rng.integers(k, size=12)
    people = np.arange(n_rows := sizes.sum())
    if people_repeat:
        people = np.concatenate([np.resize(rng.permutation(k + 2), size) for size in sizes])
    amounts = rng.lognormal(0, 1.5, (n_rows, 2)) * rng.choice([1, 1, 0, -1], (n_rows, 2))
    sensitive = rng.choice([-1, 1, 1, 1, 2], (n_rows, 2))
    rules = {
        "amounts": amounts,
        "sensitive": sensitive,
        "people": people if people_repeat else None,
    }
    points = rng.normal(size=(n_rows, 2))
    labels, _, _, penalties, unsafe = one_round(points, sizes, k, 1.0, mending=mending, **rules)
    for group in set(labels):
        rows = labels == group
        safe = is_safe(amounts[rows], sensitive[rows], people[rows], DOMINANCE)
        assert safe == (not unsafe[group]) == (penalties[group] == 0)


@given(st.integers(0, 999))
def test_cold_rounds_never_raise_the_error(seed):
    points = np.random.default_rng(seed).lognormal(size=(47, 2))
    labels = plain_mdav(points, 4)
    for _ in range(3):  # from the second on, there is little left to gain and hide a wrong step
        order = np.argsort(labels)
        points, before = points[order], squared_error(points, labels)
        labels, _, errors, *_ = one_round(points, np.unique(labels, return_counts=True)[1], 4)
        assert errors.sum() <= before + 1e-9


@pytest.mark.parametrize(("truth", "sizes"), [([6, 6], [4, 4, 4]), ([4, 4, 4], [8, 4])])
def test_a_round_dissolves_and_splits_groups(truth, sizes):
    planted = np.repeat(np.arange(len(truth)), truth)
    points = 100 * planted[:, None] + np.random.default_rng(0).random((12, 2))
    assert same_partition(one_round(points, sizes, 4)[0], planted)


@given(st.integers(1, 6), st.integers(0, 300), st.integers(2, 9), st.integers(1, 50))
def test_blocks_hold_every_point_once(unit, more, units, distinct):
    rng = np.random.default_rng(0)
    points = rng.integers(distinct, size=(unit + more, 2)).astype(float)
    order, bounds = blocks(points, np.zeros(len(points), np.int64), units * unit, unit, rng)
    assert sorted(order) == list(range(len(points)))
    assert bounds[-1] == len(points)
    assert not (bounds[:-1] % unit).any()
    assert unit <= np.diff(bounds).min() <= np.diff(bounds).max() <= units * unit
