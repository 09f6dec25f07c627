"""Each guarantee, checked from the published table as an auditor who holds the original would.

The kept column "row" says whose each published row is; nothing else of the release is used.
"""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from softvq.privacy import ColumnError, anonymize
from softvq.privacy._columns import NumericColumn
from softvq.privacy._pooling import publish

every_method = pytest.mark.parametrize("method", ["auto", "mdav", "lbg", "mlbg"])
pytestmark = pytest.mark.filterwarnings("error")

NUMBERS = {
    "smooth": lambda rng, n: rng.normal(size=n),
    "money": lambda rng, n: rng.lognormal(8, 1, n).round(2),
    "spending": lambda rng, n: rng.lognormal(4, 1, n).round(2) * (rng.random(n) < rng.random()),
    "hours": lambda rng, n: np.where(rng.random(n) < 0.5, 40.0, rng.integers(1, 99, n)),
    "two peaks": lambda rng, n: np.where(
        rng.random(n) < 0.1, rng.random(n), rng.integers(2, size=n)
    ),
    "flag": lambda rng, n: (rng.random(n) < rng.random() ** 2) * 1.0,
    "far": lambda rng, n: rng.normal(size=n) + rng.normal(0, 1e6, n) * (rng.random(n) < 2 / n),
}
CATEGORIES = {
    "text": lambda rng, n: pd.array(rng.choice(list("abcde"), n, p=[0.5, 0.3, 0.15, 0.04, 0.01])),
    "code": lambda rng, n: rng.geometric(0.6, n),
    "yes": lambda rng, n: rng.random(n) < 0.8,
    "level": lambda rng, n: pd.Categorical.from_codes(rng.integers(-1, 2, n), ["low", "high"]),
}


@st.composite
def cases(draw):
    """A mixed table, and arguments for it."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    k, n = draw(st.integers(2, 6)), draw(st.sampled_from([15, 40, 90, 200]))
    numbers = draw(st.lists(st.sampled_from(list(NUMBERS)), max_size=6, unique=True))
    categories = draw(
        st.lists(st.sampled_from(list(CATEGORIES)), min_size=not numbers, unique=True)
    )
    table = pd.DataFrame(
        {name: (NUMBERS | CATEGORIES)[name](rng, n) for name in numbers + categories}
    )
    for name in numbers:
        table[name] = table[name].mask(rng.random(n) < rng.choice([0, 0, 0.03, 0.2, 0.6]))
    options = {"k": k, "categories": categories, "keep": "row", "use": numbers}
    if draw(st.booleans()):
        table["who"], options["person"] = (n / 2 * rng.random(n) ** 2).astype(int), "who"
    if not categories and draw(st.booleans()):
        options["n_clusters"] = draw(st.integers(1, 12))
    return table.assign(row=np.arange(n)), options


def released(table, **options):
    """The release, and its table in the order of the original."""
    try:
        release = anonymize(table, **options)
    except ColumnError as error:
        if "fewer than k" in str(error) or "mostly blanked" in str(error):
            reject()
        raise
    return release, release.table.sort_values("row", ignore_index=True)


def classes(table, columns):
    return table.groupby(list(columns), dropna=False, observed=True).ngroup()


def outliers(values, who, k):
    distances = (values - values.median()).abs()
    farthest = distances.groupby(who).max().dropna().sort_values(ascending=False)
    return distances > 10 * farthest.iloc[min(k, (len(farthest) + 1) // 2) - 1]


def audit_number(values, means, groups, who, k):
    gap_share = values.isna().groupby(groups).transform("mean")
    assert means[gap_share > 0.5].isna().all()
    assert means[gap_share == 0].notna().all() or means.isna().all()
    capped, counts = outliers(values, who, k), values.value_counts()
    holders = who.groupby(values).nunique()
    commons = counts.index[(counts > max(1, counts.sum() / 4))]
    for mean, pool in values.dropna().groupby(means):
        assert who[pool.index].nunique() >= min(k, 3)
        assert values[~capped].min() <= mean <= values[~capped].max()
        if capped[pool.index].any() or mean in commons:
            continue
        assert mean == pytest.approx(pool.mean())
        for common in commons:
            off = pool[pool != common]
            if who[off.index].nunique() == 1 and holders[common] >= k:
                assert holders[off].min() >= k


@every_method
@given(cases())
def test_every_guarantee_holds_and_the_report_says_what_was_done(method, case):
    table, options = case
    release, shown = released(table, method=method, **options)
    k, who, report = options["k"], table.get("who", table["row"]), release.report
    assert list(shown) == [name for name in table if name != "who"]
    groups = classes(shown, shown.columns.drop("row"))
    assert who.groupby(groups).nunique().min() == report.fewest_people >= k
    assert sorted(groups.value_counts()) == sorted(report.group_sizes)
    assert report.n_groups <= options.get("n_clusters", len(table))
    assert len(set(zip(groups, release.groups, strict=True))) == report.n_groups
    assert report.linkage_risk <= 1 / k + 1e-12

    for name in options["use"] + options["categories"]:
        was_gap, is_gap, column = table[name].isna(), shown[name].isna(), report.columns[name]
        assert column.filled == (was_gap & ~is_gap).sum()
        assert column.gaps == (was_gap & is_gap).sum()
        assert column.blanked == (~was_gap & is_gap).sum()
    for name in options["use"]:
        audit_number(table[name], shown[name], groups, who, k)
        assert report.columns[name].capped >= outliers(table[name], who, k).sum()
    for name in options["categories"]:
        left = shown[name].notna()
        assert list(shown[name][left]) == list(table[name][left])
    assert report.suppressed == sum(report.columns[c].blanked for c in options["categories"])


@every_method
@settings(max_examples=12)
@given(cases(), st.booleans())
def test_the_order_of_the_rows_and_the_threads_change_nothing(method, case, rounded):
    table, options = case
    options |= {"method": method, "round": rounded}
    first, shown = released(table, n_threads=1, **options)
    second = anonymize(table.sample(frac=1, random_state=0), n_threads=2, **options)
    pd.testing.assert_frame_equal(first.table, second.table, check_exact=True)
    assert str(first.report) == str(second.report)
    assert classes(shown, shown.columns.drop("row")).value_counts().min() >= options["k"]


@every_method
@settings(max_examples=6)
@given(cases())
def test_the_size_of_an_outlier_changes_nothing(method, case):
    table, options = case
    table["income"] = NUMBERS["money"](np.random.default_rng(0), len(table))
    releases = []
    for amount in (48_700_000, 9.1e11 + 0.125):
        table.loc[3, "income"] = amount
        releases.append(released(table, method=method, **options)[0])
    pd.testing.assert_frame_equal(releases[0].table, releases[1].table, check_exact=True)
    assert repr(releases[0].report) == repr(releases[1].report)


def with_rows(**columns):
    table = pd.DataFrame(columns)
    return table.assign(row=np.arange(len(table)))


@every_method
def test_an_outlier_costs_the_others_nothing(method, rng):
    table = with_rows(age=rng.integers(18, 90, 500), income=rng.lognormal(10.5, 0.5, 500).round())

    def others_error():
        shown = released(table, method=method, keep="row")[1]
        return (shown - table)["income"][1:].pow(2).mean()

    before = others_error()
    table.loc[0, "income"] = 48_700_000
    assert others_error() < 1.3 * before


def test_capped_values_do_not_show_the_largest_other_value(rng):
    values = np.r_[rng.normal(size=95), 9, 1e6, 2e6, 3e6, 4e6]
    release = anonymize(values[:, None])
    assert release.report.columns[0].capped == 4
    assert not np.isin(release.table, values).any()


def test_one_persons_many_rows_do_not_excuse_an_outlier(rng):
    table = with_rows(who=np.arange(200) // 8, income=rng.normal(100, 10, 200))
    table.loc[:7, "income"] = 1e7
    assert released(table, person="who", keep="row")[1]["income"].max() < 200


@every_method
@pytest.mark.parametrize("k", [3, 5])
def test_what_does_not_apply_stays_a_gap(method, k, rng):
    age, woman = rng.integers(0, 80, 403), rng.random(403) < 0.5
    table = with_rows(
        age=age,
        woman=woman,
        wage=np.where(age >= 16, rng.lognormal(10, 0.5, 403), np.nan),
        pregnancies=np.where(woman, rng.poisson(1.5, 403), np.nan),
        smoker=np.where(np.arange(403) % 4, np.nan, 1),
    )
    shown = released(table, k=k, method=method, keep="row")[1]
    pd.testing.assert_frame_equal(shown.isna(), table.isna())
    np.testing.assert_allclose(shown.sum(), table.sum())


@every_method
@pytest.mark.parametrize(("k", "share"), [(3, 0.1), (5, 0.1), (10, 0.1), (5, 0.75)])
def test_gaps_scattered_over_many_columns_leave_the_totals(method, k, share, rng):
    table = np.where(rng.random((600, 12)) < share, np.nan, rng.lognormal(3, 0.4, (600, 12)))
    shown = anonymize(table, k, method).table
    np.testing.assert_allclose(np.nansum(shown, axis=0), np.nansum(table, axis=0), rtol=0.04)


def test_gaps_stay_together_where_they_do_not_divide_the_table(rng):
    table = rng.normal(size=(2000, 6))
    table[rng.random(table.shape) < [0.3, 0.3, 0.3, 0.3, 0.2, 0.2]] = np.nan
    shown = anonymize(table, method="mdav").report.columns[5]
    assert shown.filled < 0.3 * shown.gaps


@pytest.mark.parametrize(("n_rows", "n_regions"), [(200, 1), (500, 8)])
def test_a_few_dozen_scattered_values_keep_their_totals(n_rows, n_regions, rng):
    amounts = rng.lognormal(3, 0.6, (n_rows, 6))
    amounts[rng.random(amounts.shape) < 0.8] = np.nan
    table = np.c_[amounts, rng.integers(0, n_regions, n_rows)]
    shown = anonymize(table, method="mdav", categories=6).table
    np.testing.assert_allclose(np.nansum(shown, axis=0), np.nansum(table, axis=0), rtol=0.04)


def test_swaps_for_a_thin_column_publish_no_child_with_a_wage(rng):
    age = rng.integers(0, 80, 2000)
    table = with_rows(
        age=age,
        region=rng.integers(0, 10, 2000),
        wage=np.where(age >= 16, rng.lognormal(10, 0.5, 2000), np.nan),
        award=np.where(rng.random(2000) < 0.03, rng.lognormal(3, 0.5, 2000), np.nan),
    )
    shown = released(table, method="mdav", categories="region", keep="row")[1]
    assert shown["wage"][shown["age"] < 16].isna().all()
    assert (shown["wage"].isna() == table["wage"].isna()).mean() > 0.98
    assert shown["award"].sum() == pytest.approx(table["award"].sum(), rel=0.04)


@every_method
def test_size_times_mean_is_not_near_a_lone_amount(method, rng):
    spent = rng.lognormal(3, 1, 1000).round(2) * (rng.random(1000) < 0.1)
    table = with_rows(spent=spent, **{f"x{j}": rng.normal(size=1000) for j in range(8)})
    release, shown = released(table, method=method, keep="row")
    groups = table["spent"].groupby(release.groups)
    lone = (spent > 0) & (groups.transform(np.count_nonzero) == 1)
    guesses = (groups.transform("size") * shown["spent"])[lone]
    assert lone.sum() > 20
    assert not np.isclose(guesses, spent[lone]).any()
    assert np.isclose(guesses, spent[lone], rtol=0.05).mean() < 0.2
    assert shown["spent"].sum() == pytest.approx(spent.sum())
    assert (shown["spent"][groups.transform("sum") == 0] == 0).all()


def test_two_equal_lone_amounts_are_not_just_pooled_with_each_other():
    spent = np.zeros(100)
    spent[[0, 50, 90, 91, 92]] = 7, 7, 3, 5, 9
    table = np.column_stack([spent, *[np.arange(100) // 5] * 200])
    assert not np.isclose(5 * anonymize(table, method="mdav").table[:, 0], 7).any()


def test_an_amount_with_no_other_to_pool_with_is_not_published(rng):
    values = np.r_[[11, np.nan, np.nan, np.nan, np.nan] * 4, np.zeros(39), 15]
    column, groups = NumericColumn(values, np.zeros(60, bool)), np.arange(60) // 5
    published = publish(column, groups, np.zeros(12, int), None, 5, rng)
    np.testing.assert_array_equal(published.values, [np.nan] * 4 + [0] * 8)
    assert published.n_replaced == 1


def test_annealing_keeps_people_apart_and_still_beats_mdav(rng):
    who = np.repeat(np.arange(200), rng.integers(1, 8, 200))
    table = np.column_stack([who, rng.normal(size=(200, 3))[who] + rng.normal(size=(len(who), 3))])
    auto, mdav = (anonymize(table, method=method, person=0) for method in ("auto", "mdav"))
    assert pd.Series(who).groupby(auto.groups).nunique().min() == 5
    assert auto.report.information_loss < 0.7 * mdav.report.information_loss


def test_the_report_counts_the_kept_columns(rng):
    table = pd.DataFrame({"x": rng.normal(size=300), "y": rng.normal(size=300)})
    table = table.assign(
        sex=rng.choice(["f", "m"], 300), ward=rng.choice(["A", "A", "A", "B", None], 300)
    )
    release = anonymize(table, categories="sex", keep="ward")
    report, shown = release.report, release.table
    equals = classes(shown, shown.columns).to_frame("class").groupby("class").transform("size")
    assert report.unique_rows == (equals == 1).sum() > 0
    assert report.rows_below_k == (equals < 5).sum()
    wards = shown["ward"].fillna("gap").groupby(classes(shown, ["x", "y", "sex"]))
    assert report.disclosed_rows == (wards.transform("nunique") == 1).sum() > 0

    def risk(known):
        means = table[["x", "y"]].groupby(release.groups).transform("mean").to_numpy()
        scale = table[["x", "y"]].std().to_numpy()
        distances = (((table[["x", "y"]].to_numpy()[:, None] - means) / scale) ** 2).sum(axis=2)
        labels = classes(table, known).to_numpy()
        distances[labels[:, None] != labels] = np.inf
        nearest = distances == distances.min(axis=1, keepdims=True)
        return np.mean(nearest.diagonal() / nearest.sum(axis=1))

    assert report.linkage_risk == pytest.approx(risk(["sex"]))
    assert report.linkage_risk_with_kept == pytest.approx(risk(["sex", "ward"]))
    assert f"{report.linkage_risk_with_kept:.1%} for someone who knows" in str(report)


def test_no_safeguard_touches_the_reference_sets(data_dir):
    for name in ("census", "tarragona", "eia11"):
        table = pd.read_csv(data_dir / "casc" / f"{name}.csv")
        for k in (3, 5, 10):
            columns = anonymize(table, k, "mdav").report.columns
            assert not any(column.changes() for column in columns.values())


def test_panel_spending_gives_no_amount_away(data_dir):
    table = pd.read_csv(data_dir / "tables" / "rand-hie.csv").query("year == 1")
    release = anonymize(
        table.assign(row=np.arange(len(table))), 5, "mdav", person="zper", keep="row"
    )
    means = release.table.sort_values("row")["mentdol"].to_numpy()
    guesses, spent = (
        np.bincount(release.groups)[release.groups] * means,
        table["mentdol"].to_numpy(),
    )
    assert not np.isclose(guesses, spent)[spent > 0].any()
