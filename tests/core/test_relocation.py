"""The choice of relocation's moves, and the totals that it goes by, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from softvq._core.design.relocation import choose_trials, discount_repeats, match_moves
from softvq._core.rows.reals import RealRows
from softvq._core.rows.sums import weighted_totals

seeds = st.integers(0, 2**32).map(np.random.default_rng)


@pytest.mark.usefixtures("isa")
@given(seeds, st.integers(1, 20), st.integers(1, 40), st.sampled_from(["f4", "f8"]))
def test_a_cut_counts_as_far_as_it_differs_from_better_ones(rng, n, dim, dtype):
    cut, gains = rng.integers(4, size=n, dtype=np.int32), rng.normal(1, 1, n)
    halves = (rng.normal(size=(n, 2, dim)) + np.array([[0], [1]])).astype(dtype)
    heavier, lighter = halves.astype(float).transpose(1, 0, 2)
    apart = np.square(lighter[:, None] - lighter).sum(axis=2)
    shares = apart / np.square(lighter - heavier).sum(axis=1, keepdims=True)
    is_better = (cut[:, None] == cut) & (gains > gains[:, None]) & (gains[:, None] > 0)
    expected = gains * shares.min(axis=1, where=is_better, initial=1)
    discount_repeats(cut, gains, halves, 4)
    np.testing.assert_allclose(gains, expected)


@given(seeds, st.integers(1, 200), st.floats(0, 3))
def test_only_cells_with_enough_error_are_tried(rng, size, least):
    weights, errors = rng.random(size) + 1, rng.exponential(size=size)
    tried, _ = choose_trials(weights, errors, 8, least)
    assert (errors[tried] > least).all()
    assert (errors.argmax() in tried) == (errors.max() > least)


@pytest.mark.parametrize(("into_cut", "freed"), [(False, []), (True, [1])])
def test_a_cell_merges_into_the_one_that_it_cuts_only_if_allowed(into_cut, freed):
    cut, gains, slivers = np.zeros(2, np.int32), np.array([5.0, 4.0]), np.ones(2, np.uint8)
    costs, partners = np.array([1.0, 1.0, 2.0]), np.array([1, 0, 0], np.int32)
    assert match_moves(cut, gains, slivers, costs, partners, None, into_cut)[1].tolist() == freed


@given(seeds, st.integers(1, 99), st.booleans())
def test_weighted_totals(rng, n, weighted):
    labels, values = rng.integers(5, size=n, dtype=np.int32), rng.random(n)
    weights = rng.integers(4, size=n) * 1.0 if weighted else np.ones(n)
    rows = RealRows(np.zeros((n, 1)), 1, weights if weighted else None)
    expected = np.bincount(labels, weights, 5), np.bincount(labels, weights * values, 5)
    np.testing.assert_array_equal(weighted_totals(rows, labels, values, 5), expected)
    with pytest.raises(ValueError, match="one of the 5 cells"):
        weighted_totals(rows, labels + 5, values, 5)
