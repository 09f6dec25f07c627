"""Releases: loss and blanks on real tables, and growth of time with rows."""

import time

import numpy as np
import pandas as pd
import pytest

from benchmarks.reference.mdav import mdav as plain_mdav
from benchmarks.thesis import WATER, read_water
from softvq._core.runtime.thread_pool import ThreadPool
from softvq.privacy import anonymize
from softvq.privacy._mdav import mdav

KS = (3, 5, 10)
MDAV = {
    "census": (5.69, 9.09, 14.16),
    "tarragona": (16.93, 22.46, 33.19),
    "eia11": (0.48, 1.67, 3.84),
}
AUTO = {
    "census": (4.85, 7.55, 11.60),
    "tarragona": (14.65, 20.50, 30.50),
    "eia11": (0.39, 1.20, 2.60),
}
# With the defaults: the most loss in percent, and the most known cells blanked.
DEFAULTS = {
    "census": (7.6, 0),
    "tarragona": (20.8, 0),
    "eia11": (0.9, 0),
    "rand-hie": (9.5, 0),
    "water-treatment": (36, 850),
}
SEEDS = 5
ADULT_CATEGORIES = ["sex", "race", "marital", "workclass", "country"]
ADULT_NUMBERS = ["age", "education_years", "hours"]
MAX_BLANKS, MAX_LOSS = 1300, 12.5


def read_casc(data_dir, name):
    return np.loadtxt(data_dir / "casc" / f"{name}.csv", delimiter=",", skiprows=1)


def read_table(data_dir, name):
    """A table of `DEFAULTS`, and the arguments that it needs."""
    if name == "water-treatment":
        return pd.DataFrame(read_water(data_dir / WATER)), {}
    if name == "rand-hie":
        table = pd.read_csv(data_dir / "tables" / "rand-hie.csv").query("year == 1")
        return table.drop(columns=["zper", "year"]).reset_index(drop=True), {"use": "female"}
    return pd.read_csv(data_dir / "casc" / f"{name}.csv"), {}


def read_adult(data_dir):
    return pd.read_csv(data_dir / "tables" / "adult.csv")[ADULT_CATEGORIES + ADULT_NUMBERS]


def seconds(call, *arguments, **options):
    start = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start


@pytest.mark.parametrize("k", KS)
@pytest.mark.parametrize("name", AUTO)
def test_information_loss_with_k_alone(benchmark, data_dir, name, k):
    table, losses = read_casc(data_dir, name), []

    def loss(method, seed=0):
        return anonymize(table, k, method, random_state=seed, dominance=1).report.information_loss

    def next_seed():
        losses.append(loss("auto", len(losses)))

    benchmark.pedantic(next_seed, rounds=SEEDS)
    others = {method: loss(method) for method in ("mdav", "lbg", "mlbg")}
    target = AUTO[name][KS.index(k)]
    figures = {"auto": losses[0], "auto_worst": max(losses), "target": target} | others
    benchmark.extra_info.update({key: round(value, 3) for key, value in figures.items()})
    assert round(others["mdav"], 2) == MDAV[name][KS.index(k)]
    assert max(losses) <= target


@pytest.mark.parametrize("name", DEFAULTS)
def test_the_defaults(benchmark, data_dir, name):
    (table, options), reports = read_table(data_dir, name), []

    def next_seed():
        reports.append(anonymize(table, random_state=len(reports), **options).report)

    benchmark.pedantic(next_seed, rounds=SEEDS)
    loss = max(report.information_loss for report in reports)
    blanks = max(sum(column.blanked for column in report.columns.values()) for report in reports)
    benchmark.extra_info.update(loss_worst=round(loss, 2), blanks_worst=blanks)
    assert loss <= DEFAULTS[name][0]
    assert blanks <= DEFAULTS[name][1]


def test_ten_times_the_rows(benchmark):
    table = np.random.default_rng(0).normal(size=(1_000_000, 10))
    # Every tenth in turn, so that both sides meet as much of the machine's noise.
    small = np.mean([seconds(anonymize, tenth) for tenth in np.split(table, 10)])
    large = benchmark.pedantic(seconds, (anonymize, table))
    benchmark.extra_info.update(
        seconds_100k=round(small, 2), seconds_1m=round(large, 2), ratio=round(large / small, 1)
    )
    assert large / small <= 12


def test_categories(benchmark, data_dir):
    table, reports = read_adult(data_dir), []

    def next_seed():
        release = anonymize(table, categories=ADULT_CATEGORIES, random_state=len(reports))
        reports.append(release.report)

    benchmark.pedantic(next_seed, rounds=SEEDS)
    blanks = max(report.suppressed for report in reports)
    loss = max(report.information_loss for report in reports)
    mdav_loss = anonymize(table, method="mdav", categories=ADULT_CATEGORIES).report.information_loss
    benchmark.extra_info.update(
        blanks_worst=blanks, loss_worst=round(loss, 2), mdav=round(mdav_loss, 2)
    )
    assert blanks <= MAX_BLANKS
    assert loss <= MAX_LOSS


def larger_census(adult, n_rows):
    """Rows drawn with replacement. Noise keeps them distinct, and some combinations rare."""
    rng = np.random.default_rng(0)
    table = adult.iloc[rng.integers(len(adult), size=n_rows)].reset_index(drop=True)
    table[ADULT_NUMBERS] += rng.uniform(-0.5, 0.5, (n_rows, len(ADULT_NUMBERS)))
    for name in ADULT_CATEGORIES:
        others = table[name].iloc[rng.permutation(n_rows)].to_numpy()
        table[name] = table[name].mask(rng.random(n_rows) < 0.2, others)
    return table


@pytest.mark.parametrize("unsafe", [False, True])
def test_ten_times_the_rows_with_categories(benchmark, data_dir, unsafe):
    table = larger_census(read_adult(data_dir), 1_000_000)
    options = {"categories": ADULT_CATEGORIES}
    if unsafe:  # Most groups then need mending, for a rare fee or a secret that age predicts.
        rng = np.random.default_rng(0)
        table["fee"] = rng.lognormal(4, 1, len(table)) * (rng.random(len(table)) < 0.03)
        table["ill"], options["sensitive"] = table["age"] > 40, "ill"
    small = np.mean([seconds(anonymize, table[start::10], **options) for start in range(3)])
    large = benchmark.pedantic(seconds, (anonymize, table), options)
    benchmark.extra_info.update(
        seconds_100k=round(small, 2), seconds_1m=round(large, 2), ratio=round(large / small, 1)
    )
    assert large / small <= 12


def test_mdav_against_numpy(benchmark):
    points = np.random.default_rng(0).normal(size=(10_000, 10))
    compiled = benchmark.pedantic(
        seconds, (mdav, points, np.array([0, len(points)]), 5, ThreadPool(1))
    )
    speedup = seconds(plain_mdav, points, 5) / compiled
    benchmark.extra_info["speedup"] = round(speedup, 1)
    assert speedup > 1
