"""What `anonymize` takes, what it refuses, and that nothing but the release gets out."""

import datetime
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from softvq.privacy import anonymize

N = 40


@pytest.fixture
def numbers():
    return np.random.default_rng(0).normal(size=(N, 3))


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "name": [f"person {i}" for i in range(N)],
            "age": rng.integers(20, 24, N),
            "town": rng.choice(["Ayr", "Bath", "Cork"], N),
            "pets": rng.integers(4, size=N),
        }
    )


def cycle(values, dtype=None):
    return pd.Series([values[i % len(values)] for i in range(N)], dtype=dtype)


KEPT = {
    "text": cycle(["b", "a", None, "c"]),
    "text as objects": cycle(["b", "a", "c"], object),
    "mixed": cycle([1, True, 1.0, "1", None, np.nan, [2], {"a": 1}], object),
    "zeros": cycle([0.0, -0.0, np.nan]),
    "huge integers": cycle([2**62, 2**62 + 1, None], "Int64"),
    "nullable floats": cycle([0.5, None, 2], "Float64"),
    "dates": pd.Series(pd.date_range("2020", periods=N)),
    "zoned dates": pd.Series(pd.date_range("2020", periods=N, tz="UTC")),
    "months": pd.Series(pd.period_range("2020-01", periods=N, freq="M")),
    "complex": cycle([1j, 2, 3j]),
    "ordered": cycle(["low", "high"], pd.CategoricalDtype(["low", "high"], ordered=True)),
    "arrow lists": cycle([[2], [1, 3], None], pd.ArrowDtype(pa.list_(pa.int8()))),
}


@pytest.mark.parametrize("kind", KEPT)
def test_kept_columns_are_unchanged_and_tell_nothing_of_the_order(kind):
    # Equal numbers that fall into different groups: only the kept column can break the tie.
    frame = pd.DataFrame({"x": np.arange(N) // 7, "kept": KEPT[kind]})
    release = anonymize(frame, k=3, method="mdav", keep="kept")
    shuffled = anonymize(frame.sample(frac=1, random_state=1), k=3, method="mdav", keep="kept")
    assert release.table.to_csv() == shuffled.table.to_csv()
    assert release.table["kept"].dtype == frame["kept"].dtype
    means = frame["x"].groupby(release.groups).transform("mean")
    expected = zip(means, map(repr, frame["kept"]), strict=True)
    released = zip(release.table["x"], map(repr, release.table["kept"]), strict=True)
    assert sorted(released) == sorted(expected)


def test_rows_do_not_line_up_with_a_sorted_input():
    frame = pd.DataFrame({"x": np.arange(500.0), "id": np.arange(500)})
    ids = anonymize(frame, method="mdav", keep="id").table["id"]
    assert abs(np.corrcoef(ids, frame["id"])[0, 1]) < 0.15


def test_index_attrs_and_dropped_columns_leave_no_trace(people):
    people.index = pd.Index([f"secret {i}" for i in range(N)], name="secret index")
    people.columns = pd.MultiIndex.from_tuples(
        [("secret", "name"), ("a", "age"), ("b", "town"), ("a", "pets")], names=["secret", None]
    )
    people.attrs["secret"] = 1
    table = anonymize(people, keep=[("b", "town")], drop=[("secret", "name")]).table
    pd.testing.assert_index_equal(table.index, pd.RangeIndex(N), exact=True)
    assert list(table.columns) == list(people.columns[1:])
    assert b"secret" not in pickle.dumps(table)
    assert b"person" not in pickle.dumps(table)


def test_categories_tell_neither_of_absent_rows_nor_of_the_order(people):
    people["town"] = pd.Categorical(people["town"], ["Cork", "secret", "Ayr", "Bath"])
    people["mixed"] = cycle([1, "a"], pd.CategoricalDtype(["a", "secret", 1]))
    encoded = pa.array(["secret"] + ["b", None, "a", "b"] * (N // 4)).dictionary_encode()[1:]
    people["arrow"] = pd.arrays.ArrowExtensionArray(encoded)
    table = anonymize(people, keep=["town", "mixed", "arrow"], drop="name").table
    assert list(table["town"].cat.categories) == ["Ayr", "Bath", "Cork"]
    assert table["arrow"].value_counts().to_dict() == {"b": 20, "a": 10}
    assert b"secret" not in pickle.dumps(table)


def test_repr_shows_the_report_alone(numbers):
    release = anonymize(numbers)
    assert repr(release) == f"Release(report={release.report!r})"
    assert "[" not in repr(release)


@pytest.mark.parametrize(
    "dtype", ["int8", "uint64", "float32", "Int64", "Float32", "int32[pyarrow]", "Sparse[int]"]
)
def test_numeric_columns_come_out_as_floats(people, dtype):
    frame = people[["age"]].assign(smokes=people["pets"] > 1)
    table = anonymize(frame.astype({"age": dtype, "smokes": "boolean"}), use="smokes").table
    pd.testing.assert_frame_equal(table, anonymize(frame.astype(float), use="smokes").table)
    pd.testing.assert_series_equal(table.mean(), frame.mean(), rtol=1e-12)


def test_every_spelling_of_a_gap_gives_the_same_release(numbers):
    gaps = np.random.default_rng(1).random(numbers.shape) < 0.2
    holed = np.where(gaps, np.nan, numbers)
    expected = anonymize(holed).table
    assert np.isnan(expected).any()
    for table in (
        np.ma.masked_array(numbers, gaps),
        np.where(gaps, None, numbers).tolist(),
        np.where(gaps, pd.NA, numbers),
        pd.DataFrame(holed).astype("Float64"),
        pd.DataFrame(holed).astype("float64[pyarrow]"),
    ):
        np.testing.assert_array_equal(anonymize(table).table, expected)


@pytest.mark.parametrize(
    "column",
    [
        {"patient_id": np.arange(N) // 2 + 2},
        {"MRN": np.arange(N) // 2 + 2},
        {"ssn": np.r_[np.nan, 123456789 + 7 * np.arange(N - 1)]},
        {"code": 123456789 + 1001 * np.arange(N)},
        {"n": np.arange(N)[::-1]},
    ],
    ids=lambda column: next(iter(column)),
)
def test_identifiers_must_be_named(people, column):
    frame, [name] = people[["age"]].assign(**column), column
    with pytest.raises(ValueError, match=rf"identifiers: '{name}'.*drop=.*use=\['{name}'\]"):
        anonymize(frame)
    assert list(anonymize(frame, use=name).table) == ["age", name]


def test_an_array_that_numbers_its_rows_is_stopped_too(numbers):
    with pytest.raises(ValueError, match="identifiers: 3"):
        anonymize(np.column_stack([numbers, np.arange(N)]))


DAYS = pd.Series(pd.to_datetime("2020-03-01") + pd.to_timedelta(np.arange(N) ** 2 // 3, "D"))
DAYS[5:10] = pd.NaT
DATES = {
    "days": DAYS.astype("datetime64[ns]"),
    "seconds": (DAYS + pd.Timedelta(61, "s")).astype("datetime64[s]"),
    "nanoseconds": DAYS.astype("datetime64[ns]") + pd.Timedelta(1001, "ns"),
    "zoned days": DAYS.dt.tz_localize("Europe/Paris"),
    "zoned times": DAYS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
    "objects": DAYS.dt.date,
    "arrow dates": DAYS.astype(pd.ArrowDtype(pa.date32())),
    "arrow times": DAYS.dt.tz_localize("UTC").astype(pd.ArrowDtype(pa.timestamp("ms", "UTC"))),
}


@pytest.mark.parametrize("kind", DATES)
def test_dates_are_grouped_and_released_as_dates(kind):
    frame = pd.DataFrame({"day": DATES[kind], "row": np.arange(N)})
    release = anonymize(frame, keep="row")
    shown = release.table.sort_values("row", ignore_index=True)["day"]
    assert shown.dtype == frame["day"].dtype
    assert shown.value_counts(dropna=False).min() >= 5
    assert release.report.columns["day"].role == "date"
    shown, dates = (pd.to_datetime(pd.Series(each.tolist())) for each in (shown, frame["day"]))
    assert shown.isna().equals(dates.isna())
    errors = shown - dates.groupby(release.groups).transform("mean")
    assert errors.abs().max() <= pd.Timedelta(13, "h")
    if kind not in ("seconds", "nanoseconds", "zoned times"):
        assert shown.equals(shown.dt.normalize())


def test_arrays_may_hold_dates():
    days = np.array([["2020-01-01"], ["2020-01-05"]], "datetime64[D]")
    assert anonymize(days, 2).table.tolist() == [[datetime.date(2020, 1, 3)]] * 2
    rows = [[day, age] for [day], age in zip(days.tolist(), (1, 2), strict=True)]
    assert anonymize(rows, 2).table.tolist() == [[datetime.date(2020, 1, 3), 1.5]] * 2


def test_round_gives_each_column_its_own_precision_and_type(people, numbers):
    frame = people[["age"]].assign(
        smokes=people["pets"] > 1,
        price=numbers[:, 0].round(2) * 0.1 * 10,
        weight=numbers[:, 1].round(1).astype("float32"),
        exact=numbers[:, 2],
        visits=pd.array([None] * 10 + [1, 2, 5] * 10, "Int16"),
    )
    plain, rounded = (anonymize(frame, use="smokes", round=flag) for flag in (False, True))
    assert list(rounded.table.dtypes) == [int, bool, float, float, float, "Int16"]
    means, shown = (r.table.astype(float).sort_values("exact") for r in (plain, rounded))
    for name, decimals in {"age": 0, "smokes": 0, "price": 2, "weight": 1, "visits": 0}.items():
        assert shown[name].equals(shown[name].round(decimals))
        np.testing.assert_allclose(shown[name], means[name], atol=0.99 * 10.0**-decimals)
    np.testing.assert_array_equal(shown["exact"], means["exact"])
    assert rounded.report.information_loss > plain.report.information_loss


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_means_of_decimals_carry_no_noise(dtype):
    table = (np.random.default_rng(0).integers(10_000, size=(500, 1)) / 100).astype(dtype)
    means = anonymize(table, method="mdav").table
    np.testing.assert_array_equal(means, means.round(3))


def test_a_kept_column_does_not_show_what_a_mask_hid():
    table = np.ma.masked_greater(np.arange(2 * N).reshape(N, 2) ** [1, 2], 100)
    kept = anonymize(table, keep=1).table[:, 1]
    assert np.nanmax(kept) == 81


def test_arrays_name_columns_by_position(numbers):
    table = anonymize(numbers, keep=[-1], drop=0).table
    assert table.shape == (N, 2)
    np.testing.assert_array_equal(np.sort(table[:, 1]), np.sort(numbers[:, 2]))


def test_kept_values_that_no_float_holds_stay_exact():
    ids = 2**60 + np.arange(N)
    table = anonymize(np.column_stack([ids, np.arange(N)]), keep=[0]).table
    assert sorted(table[:, 0]) == ids.tolist()
    rows = [["a", 1], ["b", 3]]
    assert sorted(anonymize(rows, k=2, keep=[0]).table.tolist()) == [["a", 2], ["b", 2]]


def test_memory_layout_changes_nothing_and_the_input_is_not_written(numbers):
    numbers[3, 1] = np.nan
    expected = anonymize(numbers, keep=[2]).table
    strided = np.repeat(numbers, 2, axis=1)[::-1, ::2]
    for table in (numbers.copy(), np.asfortranarray(numbers), numbers.astype(">f8"), strided):
        table.flags.writeable = False
        released = anonymize(table, keep=[2]).table
        np.testing.assert_array_equal(released, expected)
        assert not np.shares_memory(released, table)


def test_a_frame_is_not_written(people):
    people["town"] = pd.Categorical(people["town"], ["Cork", "Derry", "Ayr", "Bath"])
    people["age"] = people["age"].where(people["age"] > 20)
    before = people.copy(deep=True)
    anonymize(people, keep=["name", "town"])
    pd.testing.assert_frame_equal(people, before)


def test_the_error_lists_every_column_that_is_not_numeric(people):
    people = people.assign(
        month=KEPT["months"],
        stay=pd.Timedelta(1, "D"),
        ward=pd.Categorical(people["age"]),
        code=people["age"].astype(object),
        wave=1j,
    )
    with pytest.raises(
        ValueError,
        match=r"'name', 'month', 'stay', 'ward', 'code', 'wave'\. .*Add categories=.*keep",
    ):
        anonymize(people, drop="town")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 1}, "k must be"),
        ({"k": 2.5}, "k must be"),
        ({"k": N + 1}, "40 rows, fewer than k = 41"),
        ({"method": "gla"}, "method must be"),
        ({"n_clusters": 0}, "n_clusters must be"),
        ({"n_threads": 0}, "n_threads must be"),
        ({"random_state": "x"}, "random_state must be"),
        ({"keep": ["Town"]}, "keep names .* 'Town'; its columns are 'name', 'age'"),
        ({"keep": [2]}, "keep names"),
        ({"keep": ["town", "name"]}, "both keep and drop: 'name'"),
        ({"keep": ["town", "age", "pets"]}, "no numeric column"),
        ({"categories": "town"}, "both keep and categories: 'town'"),
        ({"person": ["age", "pets"]}, "person must be one column"),
        ({"person": "pets"}, "'pets' has 4 people, fewer than k"),
        ({"keep": (), "use": "town"}, "not numeric: 'town'"),
        ({"round": 2}, "round must be"),
        ({"dominance": 85}, "dominance must be a number above 0 and at most 1"),
        ({"sensitive": "town"}, "both keep and sensitive: 'town'"),
    ],
)
def test_bad_options_are_named(people, options, message):
    with pytest.raises(ValueError, match=message):
        anonymize(people, **{"keep": "town", "drop": "name"} | options)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (np.ones(9), {}, "2-D"),
        (np.ones((9, 2, 2)), {}, "2-D"),
        ([[1, 2], [3]], {}, "equal length"),
        ("table.csv", {}, "not str"),
        (np.ones((0, 2)), {}, "0 rows"),
        (np.ones((9, 0)), {}, "no numeric column"),
        (np.ones((9, 2)), {"drop": [2]}, "its columns are 0 to 1"),
        (np.ones((9, 3)), {"keep": [False, False, True]}, "keep names"),
        (np.ones((9, 2)), {"keep": [1], "drop": [-1]}, "both"),
        (np.full((9, 1), "1"), {}, "not numeric: 0"),
        ([[1, "2"], [3, 4]], {}, "not numeric: 1"),
        ([[1, np.inf], [3, 4]], {}, "infinite values: 1"),
        ([[10**400, 1], [3, 4]], {}, "infinite values: 0"),
        ([[1, None, None], [3, 4, None]], {}, "fewer than k = 2 rows: 1, 2"),
        ([[1, 2], [None, 4], [3, 4]], {"person": 0}, "gap in row 2"),
        ([[1, 2], [1, 3], [2, None]], {"person": 0}, "fewer than k = 2 people: 1"),
        ([[7, 2], [7.0, 3], [np.int8(7), 4]], {"person": 0}, "has 1 people"),
        (pd.DataFrame(np.ones((9, 3)), columns=["a", "b", "a"]), {}, "same name: 'a'"),
    ],
)
def test_bad_tables_are_refused(table, options, message):
    with pytest.raises(ValueError, match=message):
        anonymize(table, k=2, **options)


def test_arrays_need_no_pandas():
    code = (
        "import sys; from softvq.privacy import anonymize; "
        "anonymize([[1], [None], [4], [6]], k=2); sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
