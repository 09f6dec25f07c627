"""Categories: how few cells are blanked, and in what types they come out."""

import itertools
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.test_privacy import ADULT_CATEGORIES, MAX_BLANKS, MAX_LOSS, read_adult
from softvq.privacy import ColumnError, _suppression, anonymize
from softvq.privacy._people import count_people


def blanks_of(codes, k, people=None):
    """The blanks chosen, checked for k."""
    rng = np.random.default_rng(0)
    blanks = _suppression.choose_blanks(codes, np.zeros((len(codes), 1)), people, k, rng)
    classes = np.unique(np.where(blanks, 0, codes), axis=0, return_inverse=True)[1]
    assert count_people(classes, people).min() >= k
    return np.count_nonzero(codes[blanks])


def fewest_blanks(codes, k):
    """By trying every mask on every row."""
    masks = list(itertools.product([0, 1], repeat=codes.shape[1]))
    ways = [{tuple(row * mask) for mask in masks} for row in codes]
    tables = (rows for rows in itertools.product(*ways) if min(Counter(rows).values()) >= k)
    return np.count_nonzero(codes) - max(map(np.count_nonzero, tables))


@given(st.integers(0, 999), st.integers(2, 3), st.sampled_from([(7, 2), (5, 3), (4, 4)]))
def test_small_tables_get_the_fewest_blanks_there_are(seed, k, shape):
    codes = np.random.default_rng(seed).choice(4, shape, p=[0.1, 0.5, 0.3, 0.1])
    assert blanks_of(codes, k) == fewest_blanks(codes, k)


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(2, 12), st.integers(1, 14), st.booleans())
def test_every_class_gets_k_people(seed, k, width, with_people):
    rng = np.random.default_rng(seed)
    codes = rng.geometric(rng.uniform(0.4, 0.95), (120, width)) * (rng.random((120, width)) > 0.03)
    people = np.r_[np.arange(k), rng.integers(2 * k, size=120 - k)] if with_people else None
    blanks_of(codes, k, people)


@pytest.mark.parametrize("width", [3, 20])
def test_a_rare_value_costs_k_cells_of_its_own_column(width):
    codes = np.ones((500, width), np.int64)
    codes[[0, 1, 2], [0, 1, 2]] = 2
    assert blanks_of(codes, 7) == 3 * 7


def test_many_columns_get_masks_that_suit_their_rows(rng):
    # Sets of five rows that differ in three of 24 columns.
    codes = np.repeat(rng.integers(1, 9, (40, 24)), 5, axis=0)
    for rows in codes.reshape(40, 5, 24):
        rows[:, rng.choice(24, 3, replace=False)] = np.arange(1, 6)[:, None]
    assert blanks_of(codes, 5) == 3 * 200


def test_the_rows_blanked_to_hide_a_rare_one_are_like_it():
    table = pd.DataFrame({"age": np.linspace(20, 80, 30), "town": ["Ayr"] * 29 + ["Bath"]})
    shown = anonymize(table, categories="town").table
    assert shown["age"][shown["town"].isna()].tolist() == pytest.approx(
        [table["age"][-5:].mean()] * 5
    )


def test_gaps_are_blanks_that_cost_nothing():
    table = pd.DataFrame({"town": ["Ayr"] * 9 + [None] * 4 + ["Bath"]})
    release = anonymize(table, categories="town")
    assert (release.report.suppressed, release.table["town"].isna().sum()) == (1, 5)


TYPES = {
    "str": (["a", "b", "secret"], "str"),
    "object": ([("a", 1), 2.5, "secret"], "object"),
    "category": (["a", "b", "secret"], "category"),
    "int8": ([1, 2, 3], "Int8"),
    "uint64": ([2**63 + 1, 2**63 + 2, 3], "UInt64"),
    "Int64": ([2**62, 2**62 + 1, 3], "Int64"),
    "float32": ([0.1, 0.2, 0.3], "float32"),
    "bool": ([True, True, False], "boolean"),
    "datetime64[s]": (["2020-01-01", "2021-01-01", "2022-01-01"], "datetime64[s]"),
    "period[M]": (["2020-01", "2021-01", "2022-01"], "period[M]"),
    "Sparse[int]": ([0, 2, 3], "Int64"),
    "int16[pyarrow]": ([1, 2, 3], "int16[pyarrow]"),
    "binary[pyarrow]": ([b"a", b"b", b"secret"], "binary[pyarrow]"),
    pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string())): (
        ["a", "b", "secret"],
        pd.ArrowDtype(pa.string()),
    ),
}


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_categories_come_out_in_their_own_values_and_types(dtype):
    (one, other, rare), with_blanks = TYPES[dtype]
    table = pd.DataFrame({"c": pd.Series([one] * 20 + [other] * 20 + [rare], dtype=dtype)})
    shown = anonymize(table, categories="c").table["c"]
    assert shown.dtype == (with_blanks if dtype != "str" else table["c"].dtype)
    assert shown.isna().sum() == 5
    assert set(shown.dropna()) == set(table["c"][:40])
    assert b"secret" not in pickle.dumps(shown)
    whole = anonymize(table[:40], categories="c").table["c"]
    assert whole.dtype.name == table["c"].dtype.name or isinstance(dtype, pd.ArrowDtype)
    assert Counter(whole) == Counter(table["c"][:40])


def test_arrays_take_categories_by_position():
    rows = [["a", 1.5]] * 6 + [["b", 1.5]]
    assert Counter(anonymize(rows, 2, categories=0).table[:, 0]) == {"a": 5, None: 2}
    assert Counter(anonymize(np.array(rows), 2, categories=[0, 1]).table[:, 1]) == {"1.5": 7}
    codes = anonymize(np.array([[7]] * 6 + [[8]]), 2, categories=0).table
    np.testing.assert_array_equal(np.sort(codes[:, 0]), [7] * 5 + [np.nan] * 2)


def test_a_column_that_would_be_mostly_blanked_is_an_error(rng):
    table = pd.DataFrame({"name": [f"p{i}" for i in range(100)], "sex": ["f", "m"] * 50})
    with pytest.raises(ColumnError, match=r"mostly blanked.*'name'\..*drop=\['name'\]"):
        anonymize(table, categories=["name", "sex"])
    with pytest.raises(ColumnError, match="mostly blanked"):
        anonymize(rng.integers(12, size=(100, 3)), categories=[0, 1, 2])


@pytest.mark.parametrize("method", ["auto", "mdav", "lbg", "mlbg"])
def test_n_clusters_is_shared_among_the_combinations(method, rng):
    table = np.column_stack([np.arange(300) % 3, rng.normal(size=300)])
    assert anonymize(table, 5, method, 7, categories=0).report.n_groups == 7
    with pytest.raises(ValueError, match="n_clusters must be at least 3"):
        anonymize(table, 5, method, 2, categories=0)


def test_the_census_needs_few_blanks_and_loses_little(data_dir):
    table = read_adult(data_dir)
    shown = (release := anonymize(table, categories=ADULT_CATEGORIES)).table
    assert shown.value_counts(dropna=False).min() >= 5
    assert shown.isna().sum().sum() == release.report.suppressed <= MAX_BLANKS
    assert release.report.information_loss <= MAX_LOSS
