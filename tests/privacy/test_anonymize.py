"""The promises of `anonymize`, for every method."""

import signal
import sys
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks.test_privacy import AUTO, KS, MDAV, read_casc
from softvq.privacy import _assess, _grouping, anonymize

every_method = pytest.mark.parametrize("method", ["auto", "mdav", "lbg", "mlbg"])


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def group_means(table, groups):
    return np.array([table[groups == g].mean(axis=0) for g in range(groups.max() + 1)])


def check(table, k, **options):
    """Anonymise, and check the floor on the bytes of the release, the means and the sizes."""
    release = anonymize(table, k, **options)
    assert release.table.shape == table.shape
    assert not np.isinf(release.table).any()
    counts = np.unique(release.table.view(np.int64), axis=0, return_counts=True)[1]
    assert counts.min() >= k
    report = release.report
    np.testing.assert_array_equal(report.group_sizes, np.bincount(release.groups))
    assert sorted(counts) == sorted(report.group_sizes)
    assert (report.smallest_group, report.largest_group) == (counts.min(), counts.max())
    assert report.n_groups == len(counts) <= options.get("n_clusters", len(table))
    scale = np.nanmax(np.abs(table), axis=0).clip(1e-300)
    for at, column in report.columns.items():
        if not column.blanked:
            means = [np.nanmean(each[:, at] / scale[at]) for each in (release.table, table)]
            np.testing.assert_allclose(*means, atol=1e-12)
    assert 0 <= report.linkage_risk <= 1 / k + 1e-12
    assert 0 < report.accuracy <= 1
    return release


AWKWARD = {
    "one column": normal(53, 1),
    "constant column": np.column_stack([normal(53), np.full(53, 0.1)]),
    "all constant": np.full((23, 2), 0.1),
    "exactly k rows": normal(5, 3),
    "one row short of two groups": normal(9, 3),
    "one outlier": np.vstack([np.zeros((248, 2)), [[1, 1]]]),
    "many duplicates": normal(300, 2).round(),
    "signed zeros": np.copysign(0, normal(20, 2)),
    "wide": normal(21, 500),
    "huge": normal(53, 2) * [1e200, 1],
    "largest floats": np.sign(normal(53, 3)) * np.finfo(float).max,
    "tiny": normal(53, 2) * [1e-200, 1e-310],
    "all but equal": np.array([[-1, 1, 0, 1e-170, 2e-170, 1e-50] * 5]).T,
    "far from zero": 1e15 + normal(53, 2),
    "empty rows": np.vstack([normal(30, 2), np.full((7, 2), np.nan)]),
}


@every_method
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_tables_are_anonymised_like_any_other(method, name):
    table = AWKWARD[name]
    released = check(table, 5, method=method, use=range(table.shape[1])).table
    constant = (table == table[0]).all(axis=0)
    shown = ~np.isnan(released).all(axis=1)
    assert (released[shown][:, constant] == table[0, constant]).all()


@every_method
@pytest.mark.filterwarnings("error")
@given(data=st.data())
def test_any_table_gets_one_safe_release_whatever_its_order(method, data):
    k = data.draw(st.integers(2, 6))
    shape = data.draw(st.tuples(st.integers(k, 40), st.integers(1, 3)))
    cells = st.sampled_from([0.0, -0.0, 1.0, 2.0, np.nan]) | st.floats(allow_infinity=False)
    table = data.draw(arrays(float, shape, elements=cells, fill=st.nothing()))
    table[:k] = np.nan_to_num(table[:k])
    options = {"method": method, "n_clusters": data.draw(st.integers(1, 20))}
    options["use"] = range(shape[1])
    release = check(table, k, **options)
    other = anonymize(np.random.default_rng(0).permutation(table), k, **options)
    assert other.table.tobytes() == release.table.tobytes()
    assert repr(other.report) == repr(release.report)


@every_method
def test_each_record_is_replaced_by_its_groups_mean(method):
    table = normal(203, 3) * [1, 1e3, 1e-3] + 7
    release = check(table, 4, method=method)
    expected = group_means(table, release.groups)[release.groups]
    np.testing.assert_allclose(np.sort(release.table, axis=0), np.sort(expected, axis=0))
    errors = (table - expected) ** 2
    assert release.report.distortion == pytest.approx(errors.mean())
    assert release.report.information_loss == pytest.approx(100 * (errors / table.var(0)).mean())


@every_method
def test_units_do_not_change_the_groups(method):
    table = normal(100, 3)
    scaled = anonymize(table * [1, 2.0**600, 2.0**-600], method=method)
    np.testing.assert_array_equal(scaled.groups, anonymize(table, method=method).groups)


@every_method
@pytest.mark.parametrize("n_clusters", [1, 2, 7, 45, 60, 10**30])
def test_n_clusters_caps_the_groups(method, n_clusters):
    report = check(normal(150, 2), 3, method=method, n_clusters=n_clusters).report
    assert report.n_groups >= 0.6 * min(n_clusters, 50)


@pytest.mark.parametrize("n_clusters", [None, 12])
def test_auto_finds_planted_groups_of_unequal_size(n_clusters):
    planted = np.repeat(np.arange(12), [5, 6, 7, 8, 9, 9, 8, 7, 6, 5, 9, 9])
    table = normal(12, 4)[planted] + 1e-3 * normal(len(planted), 4)
    groups = anonymize(table, n_clusters=n_clusters).groups
    assert len(set(zip(groups, planted, strict=True))) == groups.max() + 1 == 12


def test_auto_spoils_no_more_common_rows_than_it_must():
    table = np.repeat([[0.0], [10.0], [11.0]], [500, 500, 2], axis=0)
    values, counts = np.unique(anonymize(table).table, return_counts=True)
    assert values[0] == 0
    assert counts[0] == 500
    assert values[1] == 10
    assert counts[2] < 10


def test_auto_in_blocks_beats_mdav_with_any_number_of_threads():
    table = np.exp(normal(6001, 5))
    first, *others = (check(table, 3, n_threads=n) for n in (1, 2, 3))
    assert all(other.table.tobytes() == first.table.tobytes() for other in others)
    mdav = anonymize(table, 3, method="mdav")
    assert first.report.information_loss < 0.9 * mdav.report.information_loss


def test_a_large_table_starts_from_blocks_and_still_beats_mdav():
    table = normal(50_000, 4)
    auto, mdav = (anonymize(table, method=method).report for method in ("auto", "mdav"))
    assert auto.information_loss < 0.9 * mdav.information_loss


@pytest.mark.parametrize("method", ["mdav", "lbg", "mlbg"])
def test_quadratic_methods_refuse_a_large_table(method):
    with pytest.raises(ValueError, match=f"too many for method '{method}'.*\"auto\""):
        anonymize(np.zeros((10**6, 1)), method=method)


def test_a_faulty_method_cannot_release_a_small_group(monkeypatch):
    monkeypatch.setitem(_grouping.METHODS, "auto", lambda *_: np.arange(20) // 4)
    with pytest.raises(RuntimeError, match="fewer than 5 people"):
        anonymize(normal(20, 2))


@pytest.mark.parametrize(("n_rows", "tolerance"), [(2000, 1e-9), (6000, 0.01)])
def test_linkage_risk_is_the_chance_of_picking_the_right_row(n_rows, tolerance):
    table = normal(n_rows, 6) * np.arange(1, 7)
    release = anonymize(table, method="mdav")
    means, scale = group_means(table, release.groups), table.std(axis=0)
    nearest = np.array([(((row - means) / scale) ** 2).sum(axis=1).argmin() for row in table])
    risk = np.mean((nearest == release.groups) / np.bincount(release.groups)[nearest])
    assert release.report.linkage_risk == pytest.approx(risk, abs=tolerance)


def test_f_measure():
    classes = np.array([0, 0, 0, 1])
    assert _assess.f_measure(classes, 1 - classes) == 1
    assert _assess.f_measure(classes, np.array([0, 0, 1, 1])) == pytest.approx(0.75 * 0.8 + 1 / 6)


def test_accuracy_tells_whether_clusters_survive():
    table = np.repeat(100 * np.eye(8), 25, axis=0) + normal(200, 8)
    assert anonymize(table).report.accuracy == 1
    assert anonymize(table, n_clusters=1).report.accuracy == pytest.approx(2 / 9)


def test_accuracy_does_not_blame_the_release_for_the_luck_of_k_means():
    assert anonymize(np.repeat(normal(300, 10), 5, axis=0)).report.accuracy > 0.98


@pytest.mark.skipif(sys.platform == "win32", reason="needs setitimer")
@pytest.mark.parametrize("method", ["auto", "mdav"])
def test_an_interrupt_gets_through(method):
    table = normal(300_000, 10)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        start = time.monotonic()
        signal.setitimer(signal.ITIMER_REAL, 0.7)
        with pytest.raises(KeyboardInterrupt):
            anonymize(table, method=method)
        assert time.monotonic() - start < 5
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


@pytest.mark.parametrize("name", AUTO)
def test_information_loss_on_the_reference_sets(data_dir, name):
    table = read_casc(data_dir, name)
    for k, published, target in zip(KS, MDAV[name], AUTO[name], strict=True):
        mdav = check(table, k, method="mdav", dominance=1)
        assert round(mdav.report.information_loss, 2) == published
        assert check(table, k, dominance=1).report.information_loss <= target


def test_progress_moves_and_ends():
    calls = []
    anonymize(np.random.default_rng(0).random((60, 3)), progress=lambda *call: calls.append(call))
    assert len(calls) > 10
    assert [done == total for done, total in calls] == [False] * (len(calls) - 1) + [True]
