"""Each guarantee, checked from the published table as an auditor who holds the original would.

The kept column "row" says whose each published row is; nothing else of the release is used.
"""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from benchmarks.test_privacy import DEFAULTS, read_table
from softvq.privacy import ColumnError, anonymize

every_method = pytest.mark.parametrize("method", ["auto", "mdav", "lbg", "mlbg"])
pytestmark = pytest.mark.filterwarnings("error")
EPOCH, DAY = pd.Timestamp("2020-01-01"), pd.Timedelta(1, "D")


def amounts(rng, n, share):
    """Log-normal amounts, in a share of the rows, and else zeros."""
    return rng.lognormal(4, 1.2, n).round(2) * (rng.random(n) < share)


def bill(rng, n):
    base, fee = amounts(rng, n, 1), amounts(rng, n, rng.random() ** 2)
    return {"base": base, "fee": fee, "total": (base + fee).round(2)}


def stay(rng, n):
    admitted = EPOCH + pd.to_timedelta(rng.integers(700, size=n), "D")
    return {"admitted": admitted, "discharged": admitted + DAY * rng.integers(1, 10, n)}


NUMBERS = [
    bill,
    stay,
    lambda rng, n: {"smooth": rng.normal(size=n)},
    lambda rng, n: {"skewed": rng.lognormal(8, 2.5, n).round(2)},
    lambda rng, n: {"hours": np.where(rng.random(n) < 0.5, 40.0, rng.integers(1, 99, n))},
    lambda rng, n: {"flag": (rng.random(n) < rng.random() ** 2) * 1.0},
    lambda rng, n: {"far": rng.normal(size=n) + rng.normal(0, 1e6, n) * (rng.random(n) < 2 / n)},
]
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
    k, n = rng.integers(2, 7), rng.choice([15, 40, 90, 200])
    numbers = {}
    for make in NUMBERS:
        numbers |= make(rng, n) if rng.random() < 0.4 else {}
    categories = [name for name in CATEGORIES if rng.random() < 0.3 or not numbers]
    table = pd.DataFrame(numbers | {name: CATEGORIES[name](rng, n) for name in categories})
    for name in numbers:
        table[name] = table[name].mask(rng.random(n) < rng.choice([0, 0, 0, 0.03, 0.2, 0.6]))
    options = {"k": k, "categories": categories, "keep": "row", "use": list(numbers)}
    options |= {"dominance": rng.choice([0.85, 0.85, 0.5, 1]), "sensitive": []}
    for name in ("ill", "poor"):
        if rng.random() < 0.3:
            # It is random, or else follows the first column, which the grouping does too.
            ranks = table.iloc[:, 0].rank(pct=True) if rng.random() < 0.5 else rng.random(n)
            table[name] = np.digitize(ranks, rng.random(rng.integers(1, 3)).cumsum() / 2)
            options["sensitive"].append(name)
    if rng.random() < 0.4:
        table["who"], options["person"] = (n / 2 * rng.random(n) ** 2).astype(int), "who"
    if not categories and rng.random() < 0.4:
        options["n_clusters"] = rng.integers(1, 13)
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


def as_numbers(column):
    return (column - EPOCH) / DAY if column.dtype.kind == "M" else column.astype(float)


def largest_share(values, groups, who, k):
    """The most that one person makes up of a group's total, from each origin that counts."""
    counts = values.value_counts()
    origins = list(counts.index[counts >= max(counts.max(), len(values) / 10, 2)])
    rare = who.groupby(values).transform("nunique") < k
    shares = []
    for origin in origins + [0] * (values.name not in ("admitted", "discharged")):
        parts = (values - origin).abs()
        own = parts.groupby([groups, who]).transform("sum")
        shares.append((own / parts.groupby(groups).transform("sum"))[rare & (parts > 0)])
    return pd.concat(shares, axis=1).max(axis=1).reindex(values.index) if shares else 0 * values


@every_method
@given(cases())
def test_every_guarantee_holds_and_the_report_says_what_was_done(method, case):
    table, options = case
    release, shown = released(table, method=method, **options)
    k, who, report = options["k"], table.get("who", table["row"]), release.report
    numbers, categories = options["use"], options["categories"]
    assert list(shown) == [name for name in table if name != "who"]
    groups = classes(shown, numbers + categories)
    assert who.groupby(groups).nunique().min() == report.fewest_people >= k
    assert sorted(groups.value_counts()) == sorted(report.group_sizes)
    assert report.n_groups <= options.get("n_clusters", len(table))
    assert len(set(zip(groups, release.groups, strict=True))) == report.n_groups
    assert report.linkage_risk <= 1 / k + 1e-12

    def is_shared(name):
        return table[name].groupby(groups).transform("nunique", dropna=False) == 1

    for name in numbers + categories:
        was_gap, is_gap, column = table[name].isna(), shown[name].isna(), report.columns[name]
        assert is_gap[was_gap].all()
        assert (column.gaps, column.blanked) == (was_gap.sum(), (~was_gap & is_gap).sum())
        assert column.disclosed == (is_shared(name) & ~is_gap).sum()
    for name in numbers:
        values, means = as_numbers(table[name]), as_numbers(shown[name])
        is_gap, step = means.isna(), 0.5 * (table[name].dtype.kind == "M")
        truth = values.groupby(groups).transform("mean")
        np.testing.assert_allclose(means[~is_gap], truth[~is_gap], atol=step + 1e-9)
        # A gap that no member has comes with gaps in all the group's numbers.
        withheld = is_gap & ~values.isna().groupby(groups).transform("any")
        assert shown[numbers][withheld].isna().all(axis=None)
        assert not (options["dominance"] == 1 and withheld.any())
        shares = largest_share(values, groups, who, k)[~is_gap]
        assert not (shares > options["dominance"] + 1e-9).any()
        if not is_gap.all() and values.std() > 0:
            change = abs(means.mean() - values.mean()) / values.std(ddof=0)
            assert report.columns[name].mean_change == pytest.approx(change, abs=1e-9)
    for name in categories:
        left = shown[name].notna()
        assert list(shown[name][left]) == list(table[name][left])
    assert report.suppressed == sum(report.columns[name].blanked for name in categories)
    for name in options["sensitive"]:
        assert shown[name].equals(table[name])
        assert table[name][is_shared(name)].map(table[name].value_counts() > len(table) / 2).all()
        assert report.columns[name].disclosed == is_shared(name).sum() <= report.disclosed_rows

    if "total" in table:
        assert not ((shown["total"] - shown["base"] - shown["fee"]).abs() > 1e-9).any()
    if "admitted" in table:
        assert (shown["discharged"] - shown["admitted"]).dropna().between(DAY, 9 * DAY).all()


@every_method
@settings(max_examples=12)
@given(cases(), st.booleans())
def test_the_order_of_the_rows_and_the_threads_change_nothing(method, case, rounded):
    table, options = case
    options |= {"method": method, "round": rounded}
    first = released(table, n_threads=1, **options)[0]
    second = anonymize(table.sample(frac=1, random_state=0), n_threads=2, **options)
    pd.testing.assert_frame_equal(first.table, second.table, check_exact=True)
    assert str(first.report) == str(second.report)


@given(cases())
def test_round_moves_each_mean_by_less_than_a_step_and_keeps_the_totals(case):
    table, options = case
    (release, exact), (_, shown) = (
        released(table, method="mdav", round=flag, **options) for flag in (False, True)
    )
    protected = options["use"] + options["categories"]
    assert classes(shown, protected).value_counts().min() >= options["k"]
    for name, step in {"base": 0.01, "fee": 0.01, "total": 0.01, "hours": 1, "flag": 1}.items():
        if name in table:
            changes = (shown[name] - exact[name]).dropna() / step
            assert (changes.abs() < 1).all()
            assert abs(changes.sum()) <= release.report.largest_group
    if "admitted" in table:
        assert (shown["discharged"] - shown["admitted"]).dropna().between(DAY, 9 * DAY).all()


def with_rows(**columns):
    table = pd.DataFrame(columns)
    return table.assign(row=np.arange(len(table)))


def patients(rng, n=1000, **columns):
    """Ages and weights in ten regions."""
    age, bmi = rng.integers(18, 90, n), rng.normal(26, 4, n).round(1)
    return with_rows(age=age, bmi=bmi, region=rng.integers(10, size=n), **columns)


def n_blanked(release, *names):
    return sum(release.report.columns[name].blanked for name in names)


def test_round_keeps_rare_events_and_orders(rng):
    children = rng.poisson(1.5, 1000)
    girls, falls = rng.binomial(children, 0.9), rng.poisson(0.03, 1000)
    table = patients(rng, girls=girls, children=children, falls=falls)
    options = {"categories": "region", "keep": "row", "use": "falls", "round": True}
    shown = released(table, method="mdav", **options)[1]
    assert abs(shown["falls"].sum() - falls.sum()) <= 5
    assert (shown["girls"] <= shown["children"]).all()


def test_round_gives_whole_numbers_a_type_with_gaps_where_a_group_is_withheld(rng):
    table = patients(rng, 100, pay=np.r_[10**9, rng.integers(900, size=99)], car=[True, False] * 50)
    shown = released(table, method="mdav", keep="row", use="car", round=True)[1]
    assert (shown["pay"].dtype, shown["car"].dtype) == ("Int64", "boolean")
    assert shown["pay"].isna().sum() == 5


def test_a_day_is_not_rounded_past_a_time_on_that_day(rng):
    day = EPOCH + pd.to_timedelta(rng.integers(300, size=200), "D")
    table = with_rows(day=day, left=day + pd.to_timedelta(rng.integers(300, size=200), "m"))
    shown = released(table, method="mdav", keep="row")[1]
    assert (shown["day"] <= shown["left"]).all()


@every_method
@pytest.mark.parametrize(("no_fee", "n_gaps"), [(0, 0), (np.nan, 0), (np.nan, 20)])
def test_a_total_less_its_parts_gives_no_fee_away(method, no_fee, n_gaps, rng):
    base, fee = amounts(rng, 1000, 1), amounts(rng, 1000, 0.03)
    table = patients(rng, base=base, fee=np.where(fee, fee, no_fee), total=base + fee)
    table.loc[table["row"] < n_gaps, "base"] = np.nan
    release, shown = released(table, method=method, categories="region", keep="row")
    fees = np.bincount(release.groups)[release.groups] * (shown["total"] - shown["base"])
    assert not (fee > 0.85 * fees + 1e-9).any()
    assert n_blanked(release, "total") == 0


@every_method
@pytest.mark.parametrize("kind", ["skewed", "mostly zero in some regions"])
def test_no_mean_is_mostly_one_amount(method, kind, rng):
    table = patients(rng, cost=rng.lognormal(5, 2 if kind == "skewed" else 1, 1000).round(2))
    if kind != "skewed":
        table["cost"] *= (table["region"] > 1) | (rng.random(1000) < 0.1)
    release, shown = released(table, method=method, categories="region", keep="row")
    totals = np.bincount(release.groups)[release.groups] * shown["cost"]
    assert (table["cost"] <= 0.85 * totals + 1e-9).all()
    assert shown["cost"].sum() == pytest.approx(table["cost"].sum())


@every_method
def test_stays_keep_their_range_though_some_are_still_open(method, rng):
    table = patients(rng, 300, **stay(rng, 300))
    table["discharged"] = table["discharged"].mask(rng.random(300) < 0.1)
    shown = released(table, method=method, categories="region", keep="row")[1]
    lengths = (shown["discharged"] - shown["admitted"]).dropna()
    assert lengths.between(DAY, 9 * DAY).all()
    assert len(lengths) > 200  # Groups that ignored the gaps would leave about 175.


def test_rare_amounts_find_each_other_in_a_large_table(rng):
    table = patients(rng, 30_000, claim=np.r_[20, 35, 900, 1500, 2000, 4000, np.zeros(29_994)])
    shown = released(table, method="mdav", categories="region", keep="row")[1]
    assert shown["claim"].sum() == pytest.approx(8455)


@every_method
def test_regrouping_comes_before_any_blank(method, rng):
    table = patients(rng, spent=amounts(rng, 1000, 0.3))
    free, safe = (
        released(table, method=method, categories="region", keep="row", dominance=dominance)[0]
        for dominance in (1, 0.85)
    )
    shares = [largest_share(table["spent"], r.groups, table["row"], 5) for r in (free, safe)]
    assert shares[0].max() > 0.85 >= shares[1].max()
    assert n_blanked(safe, "region", "spent") == 0
    assert safe.report.information_loss < 1.3 * free.report.information_loss


@every_method
def test_categories_are_blanked_before_numbers(method, rng):
    table = patients(rng, claim=np.r_[20, 35, 900, 1500, 2000, 4000, np.zeros(994)])
    table.loc[:5, "region"] = range(6)
    release, shown = released(table, method=method, categories="region", keep="row")
    assert shown["claim"].sum() == pytest.approx(8455)
    assert 0 < release.report.suppressed <= 40


@every_method
def test_a_value_that_none_could_hide_costs_one_group_its_numbers_and_the_rest_nothing(method, rng):
    table = with_rows(age=rng.integers(18, 90, 500), income=rng.lognormal(10.5, 0.5, 500).round())
    before = (released(table, method=method, keep="row")[1] - table)["income"][1:].pow(2).mean()
    table.loc[0, "income"] = 48_700_000
    release, shown = released(table, method=method, keep="row")
    assert shown["age"].isna().equals(shown["income"].isna())
    assert shown["income"].isna()[0]
    assert n_blanked(release, "age") < 15
    assert (shown - table)["income"].pow(2).mean() < 1.3 * before


def test_without_the_rule_a_huge_value_spoils_only_its_own_group(rng):
    table = with_rows(age=rng.integers(18, 90, 500), income=rng.lognormal(10.5, 0.5, 500).round())
    before = (released(table, keep="row")[1] - table)["income"].abs().median()
    table.loc[0, "income"] = 1e15
    shown = released(table, keep="row", dominance=1)[1]
    assert (shown - table)["income"].abs().median() < 1.3 * before


def test_a_value_that_k_people_share_may_dominate():
    table = with_rows(x=np.arange(50.0), prize=np.where(np.arange(50) % 10, 0, 7))
    table = table.join(pd.DataFrame({f"x{j}": table["x"] for j in range(40)}))
    shown = released(table, method="mdav", keep="row", use=list(table.columns.drop("row")))[1]
    assert shown["prize"][0] == 7 / 5


@pytest.mark.parametrize("options", [{"k": 100}, {"n_clusters": 12}, {"dominance": 0.3}])
def test_large_groups_are_mended_too(options, rng):
    table = patients(rng, 2000, fee=amounts(rng, 2000, 0.1 if "dominance" in options else 0.01))
    release = released(table, method="mdav", keep="row", **options)[0]
    shares = largest_share(table["fee"], release.groups, table["row"], 5)
    hidden = release.table.sort_values("row")["fee"].isna().to_numpy()
    assert shares[~hidden].max() <= options.get("dominance", 0.85)
    assert hidden.mean() < 0.01


@every_method
@pytest.mark.parametrize("cause", ["age", "region"])
def test_a_sensitive_value_fills_no_group_though_a_known_column_predicts_it(method, cause, rng):
    table = patients(rng)
    table["ill"] = table[cause] > table[cause].quantile(0.75)
    release = released(table, method=method, categories="region", sensitive="ill", keep="row")[0]
    assert not table["ill"].groupby(release.groups).all().any()
    assert release.report.n_groups > 100
    assert (release.report.suppressed > 0) == (cause == "region")


@every_method
@pytest.mark.parametrize("k", [3, 5])
def test_what_does_not_apply_stays_a_gap(method, k, rng):
    age, woman = rng.integers(0, 80, 403), rng.random(403) < 0.5
    table = with_rows(
        age=age,
        woman=woman,
        wage=np.where(age >= 16, rng.lognormal(10, 0.5, 403), np.nan),
        pregnancies=np.where(woman, rng.poisson(1.5, 403), np.nan),
    )
    shown = released(table, k=k, method=method, categories="woman", keep="row")[1]
    pd.testing.assert_frame_equal(shown.isna(), table.isna())
    np.testing.assert_allclose(shown.sum(), table.sum())


@every_method
def test_scattered_gaps_are_kept_together(method, rng):
    table = np.where(rng.random((1000, 6)) < 0.2, np.nan, rng.lognormal(3, 0.4, (1000, 6)))
    # Groups that ignored the gaps would blank three fifths of the known cells.
    assert n_blanked(anonymize(table, method=method), *range(6)) < 0.05 * np.isfinite(table).sum()


def test_annealing_keeps_people_apart_and_still_beats_mdav(rng):
    who = np.repeat(np.arange(200), rng.integers(1, 8, 200))
    table = np.column_stack([who, rng.normal(size=(200, 3))[who] + rng.normal(size=(len(who), 3))])
    auto, mdav = (anonymize(table, method=method, person=0) for method in ("auto", "mdav"))
    assert pd.Series(who).groupby(auto.groups).nunique().min() == 5
    assert auto.report.information_loss < 0.7 * mdav.report.information_loss


def test_annealing_beats_mdav_where_a_persons_rows_are_alike_and_strata_small(rng):
    table = patients(rng, 120).iloc[np.arange(960) // 8].assign(fee=amounts(rng, 960, 0.1))
    auto, mdav = (
        anonymize(table, method=method, person="row", categories="region").report
        for method in ("auto", "mdav")
    )
    assert auto.information_loss < 0.8 * mdav.information_loss


def test_the_report_names_the_worst_hit_value():
    country = ["US"] * 90 + ["Peru"] * 4 + ["Laos"] * 1 + ["Cuba"] * 5
    report = anonymize(pd.DataFrame({"country": country}), categories="country").report
    column = report.columns["country"]
    assert (column.loss, column.worst_value, column.worst_loss) == (5, "Peru", 100)
    assert "'Peru' lost 100%" in str(report)


def test_the_report_counts_those_whom_a_column_of_two_values_gives_away(rng):
    table = patients(rng, ill=np.arange(1000) < 50)
    report = anonymize(table, method="mdav", use="ill", drop="row").report
    assert report.disclosed_rows >= report.columns["ill"].disclosed > 950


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


@pytest.mark.parametrize("name", DEFAULTS)
def test_real_tables_are_safe_at_little_cost(data_dir, name):
    (table, options), (max_loss, max_blanks) = read_table(data_dir, name), DEFAULTS[name]
    release = anonymize(table, **options)
    assert release.report.information_loss <= max_loss
    assert n_blanked(release, *table) <= max_blanks
    rows = pd.Series(range(len(table)))
    for _, values in table.items():
        complete = ~values.isna().groupby(release.groups).transform("any")
        assert not (largest_share(values, release.groups, rows, 5)[complete] > 0.85).any()
