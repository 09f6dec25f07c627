"""Numbers that stop the call until they have a role, and their like that must pass."""

import unicodedata

import numpy as np
import pandas as pd
import pytest

from softvq.privacy import ColumnError, anonymize

N = 400


@pytest.fixture
def table(rng):
    return pd.DataFrame({"age": rng.integers(18, 80, N), "bmi": rng.normal(26, 4, N).round(1)})


def stops(table, message, **options):
    """The error, after following each piece of its advice."""
    with pytest.raises(ColumnError, match=message) as caught:
        anonymize(table, method="mdav", **options)
    for argument in caught.value.remedies:
        release = anonymize(table, method="mdav", **options | {argument: caught.value.columns})
        assert release.report.smallest_group >= 5
    return caught.value


@pytest.mark.parametrize(
    "values",
    [[False, True], [1, 2], [0, 1, np.nan], [np.nan, 1], pd.to_datetime(["2020", "2021"])],
    ids=str,
)
def test_a_column_of_two_values_stops(table, values):
    error = stops(table.assign(ill=np.resize(values, N)), "just two values: 'ill'")
    assert list(error.remedies) == ["categories", "sensitive", "use"]


@pytest.mark.parametrize("trait", ["number", "text", "dropped", "with gaps", "arm"])
def test_a_panel_stops_whatever_its_name(table, trait, rng):
    who = np.arange(N) // 8 if trait == "arm" else rng.integers(50, size=N)
    own = {
        "number": rng.normal(170, 9, 50)[who],
        "with gaps": np.where(rng.random(N) < 0.2, np.nan, rng.normal(170, 9, 50)[who]),
        "arm": np.where(who < 25, "A", "B"),
    }.get(trait, rng.choice(["f", "m"], 50)[who])
    options = {"drop" if trait == "dropped" else "keep": "own"} if own.dtype.kind == "U" else {}
    table = table.assign(own=own, q7=np.sort(rng.choice(10**5, 50, replace=False))[who])
    with pytest.raises(ColumnError, match=r"'q7' repeat as a person's.*'own'.*person=\['q7'\]"):
        anonymize(table, **options)
    assert anonymize(table, method="mdav", person=["q7"], **options).report.fewest_people >= 5
    assert "q7" in anonymize(table, method="mdav", use="q7", **options).table


def test_of_several_that_repeat_the_finest_is_the_person(table, rng):
    who = np.arange(N) // 4
    table = table.assign(pay=rng.integers(1000, 1060, 100)[who], q7=rng.permutation(100)[who])
    table["site"] = table["pay"] % 3
    with pytest.raises(ColumnError, match=r"person=\['q7'\]"):
        anonymize(table)


def test_what_follows_from_a_measure_does_not_make_it_a_person(table):
    bands = np.array(["young", "middle", "old"])[np.digitize(table["age"], [35, 60])]
    table = table.assign(born=2024 - table["age"], band=bands, year=2024, rare=np.arange(N) < 2)
    assert "age" in anonymize(table, method="mdav", keep=["band", "rare"]).table


DAYS = np.datetime64("2020-01-01") + np.arange(N).astype("timedelta64[D]")
COLUMNS = {
    "age": np.arange(N) % 60 + 18,
    "scale": np.arange(N) % 5 + 1,
    "income": np.geomspace(100, 1e5, N).round(2),
    "change": np.arange(N) % 3 - 1,
    "balance": np.linspace(-500, 500, N).round(),
    "day": DAYS,
}


def with_codes(table, kind, codes):
    values = COLUMNS[kind].astype(DAYS.dtype if kind == "day" else float)
    values[: len(codes)] = codes
    return table.assign(x=values)


@pytest.mark.parametrize(
    ("kind", "codes"),
    [
        ("age", [999, 999]),
        ("age", [99, 99]),
        ("age", [998, 999]),
        ("age", [-9, -9]),
        ("scale", [9, 9]),
        ("scale", [8, 9, 9]),
        ("income", [-1, -1]),
        ("income", [999999.99] * 3),
        ("balance", [-9999] * 3),
        ("day", ["9999-12-31"] * 2),
        ("day", ["1900-01-01"] * 2),
    ],
    ids=str,
)
def test_a_code_for_missing_stops(table, kind, codes):
    stops(with_codes(table, kind, codes), f"code for \"missing\": 'x' \\(.*{codes[0]}")


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("age", [999]),
        ("age", [300, 300]),
        ("age", [9, 9]),
        ("income", [999, 999]),
        ("change", []),
        ("balance", [-9, -9]),
        ("day", ["2019-12-31"] * 2),
    ],
    ids=str,
)
def test_other_values_are_no_codes(table, kind, values):
    assert "x" in anonymize(with_codes(table, kind, values), method="mdav").table


def test_composed_and_decomposed_letters_are_one_category(table):
    clean = table.assign(town=np.resize(["Malmö", "Lund"], N))
    mixed = clean.copy()
    mixed.loc[0:10:2, "town"] = unicodedata.normalize("NFD", "Malmö")
    one, other = (anonymize(t, method="mdav", categories="town") for t in (mixed, mixed[::-1]))
    pd.testing.assert_frame_equal(one.table, other.table)
    assert sorted(one.table["town"].value_counts()) == [N // 2] * 2


@pytest.mark.parametrize("twin", ["NORTH", "north "])
def test_two_spellings_of_a_category_stop(table, twin):
    table["region"] = np.resize(["north", "{south}", twin], N)
    with pytest.raises(ColumnError, match=f"'region' has both .*'{twin}'.*Spell them alike"):
        anonymize(table, categories="region")


def test_two_spellings_are_not_two_people_or_two_diagnoses(table):
    with pytest.raises(ColumnError, match="has 3 people"):
        anonymize(table.assign(who=np.resize(list("abcABC"), N)), person="who")
    ill = np.where(table["age"] > 60, np.resize(["hiv", "HIV"], N), "none")
    groups = anonymize(table.assign(ill=ill), method="mdav", sensitive="ill").groups
    assert pd.Series(ill == "none").groupby(groups).any().all()
