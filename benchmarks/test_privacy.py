"""Releases: loss on the CASC reference sets, blanks on a census, and growth of time with rows."""

import time

import numpy as np
import pandas as pd
import pytest

from benchmarks.reference.mdav import mdav as plain_mdav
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
SEEDS = 5
ADULT_CATEGORIES = ["sex", "race", "marital", "workclass", "country"]
ADULT_NUMBERS = ["age", "education_years", "hours"]
MAX_BLANKS, MAX_LOSS = 1300, 12.5


def read_casc(data_dir, name):
    return np.loadtxt(data_dir / "casc" / f"{name}.csv", delimiter=",", skiprows=1)


def read_adult(data_dir):
    return pd.read_csv(data_dir / "tables" / "adult.csv")[ADULT_CATEGORIES + ADULT_NUMBERS]


def seconds(call, *arguments, **options):
    start = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start


@pytest.mark.parametrize("k", KS)
@pytest.mark.parametrize("name", AUTO)
def test_information_loss(benchmark, data_dir, name, k):
    table, losses = read_casc(data_dir, name), []

    def next_seed():
        losses.append(anonymize(table, k, random_state=len(losses)).report.information_loss)

    benchmark.pedantic(next_seed, rounds=SEEDS)
    others = {m: anonymize(table, k, m).report.information_loss for m in ("mdav", "lbg", "mlbg")}
    target = AUTO[name][KS.index(k)]
    figures = {"auto": losses[0], "auto_worst": max(losses), "target": target} | others
    benchmark.extra_info.update({key: round(value, 3) for key, value in figures.items()})
    assert round(others["mdav"], 2) == MDAV[name][KS.index(k)]
    assert max(losses) <= target


def test_ten_times_the_rows(benchmark):
    table = np.random.default_rng(0).normal(size=(1_000_000, 10))
    # Every tenth in turn, so that both sides meet as much of the machine's noise.
    small = np.mean([seconds(anonymize, tenth) for tenth in np.split(table, 10)])
    large = benchmark.pedantic(seconds, (anonymize, table))
    benchmark.extra_info.update(
        seconds_100k=round(small, 2), seconds_1m=round(large, 2), ratio=round(large / small, 1)
    )
    assert large / small <= 15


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


def test_ten_times_the_rows_with_categories(benchmark, data_dir):
    table, options = (
        larger_census(read_adult(data_dir), 1_000_000),
        {"categories": ADULT_CATEGORIES},
    )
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
