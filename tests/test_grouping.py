"""`group_within` and `pick_diverse`, against plain loops over all distances, and against RDKit."""

import os

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from benchmarks import datasets, fingerprints
from benchmarks.reference import within
from softvq import BinaryCodebook, group_within, pick_diverse
from softvq._search import groups
from tests.test_process import on_linux, run

METHODS = ["connected", "butina", "leader"]
METRICS = ["hamming", "tanimoto", "euclidean", "cosine"]
seeds = st.integers(0, 2**32)


def case(metric, rng, n_rows, dim):
    """Rows with many copies and ties, and all their distances, which are exact."""
    if metric == "cosine":  # Each row has four ones, and a length that is a power of two.
        units = 0.5 * (rng.random((n_rows, dim)).argsort(axis=1) < 4)
        return units * 2.0 ** rng.integers(-3, 4, (n_rows, 1)), 1 - units @ units.T
    rows = 1.0 * (rng.random((n_rows, dim)) < 0.2)
    rows[rng.random(n_rows) < 0.2] = rows[0]
    if metric == "euclidean":
        rows *= np.arange(dim) % 3 + 1
    lengths, both = np.square(rows).sum(axis=1), rows @ rows.T
    unequal = lengths[:, None] + lengths - 2 * both
    return rows, unequal / (np.maximum(unequal + both, 1) if metric == "tanimoto" else 1)


@pytest.mark.parametrize("method", METHODS)
@given(
    st.sampled_from(METRICS),
    seeds,
    st.sampled_from([1, 2, 60, 700]),
    st.sampled_from([5, 14, 40]),
    st.sampled_from([0, 0.06, 0.3, 1]),
    st.sampled_from([1, 3]),
)
def test_groups(isa, method, metric, seed, n_rows, dim, share, n_threads):
    rows, distances = case(metric, np.random.default_rng(seed), n_rows, dim)
    radius = np.quantile(distances[-9:], share, method="lower")
    found = group_within(rows, radius, method=method, metric=metric, n_threads=n_threads)
    labels, leaders = getattr(within, method)(distances, radius)
    np.testing.assert_array_equal(found[0], labels)
    np.testing.assert_array_equal(found[1], leaders)
    assert (found[0].dtype, found[1].dtype) == (np.int32, np.int64)


@pytest.mark.parametrize("metric", METRICS)
@given(seeds, st.sampled_from([1, 2, 90, 600]), st.sampled_from([5, 40]), st.floats(0, 1))
def test_picks(isa, metric, seed, n_rows, dim, share):
    rows, distances = case(metric, np.random.default_rng(seed), n_rows, dim)
    n, first = max(1, round(share * n_rows)), seed % n_rows
    picks = pick_diverse(rows, n, first=first, metric=metric, n_threads=1 + seed % 3)
    assert picks.tolist() == within.maxmin(distances, n, first)


def test_leaders_where_the_sample_misses_the_matches(rng):
    """Most pairs of 400 rows match, and the sample holds none of those rows."""
    bits = rng.random((4096, 128)) < 0.5
    unseen = np.delete(np.arange(4096), groups._sample(4096, groups.MATCHES_SAMPLE_FACTOR)[0])
    bits[unseen[:400], 14:] = 0
    distances = BinaryCodebook(bits).transform(bits)
    found, expected = group_within(bits, 8, method="leader"), within.leader(distances, 8)
    np.testing.assert_array_equal(found[0], expected[0])
    np.testing.assert_array_equal(found[1], expected[1])


@pytest.mark.parametrize("method", METHODS)
def test_many_hashes_agree_with_a_range_search(method):
    hashes = datasets.hashes(150_000, 64, 7)
    labels, leaders = group_within(hashes, 5, method=method, packed=True)
    lims, _, others = BinaryCodebook(hashes, packed=True).range_search(hashes, 5)
    assert np.array_equal(labels[leaders], np.arange(len(leaders)))
    if method == "connected":
        graph = sparse.csr_array((np.ones(len(others)), others, lims))
        np.testing.assert_array_equal(labels, sparse.csgraph.connected_components(graph)[1])
    else:
        assert np.bitwise_count(hashes ^ hashes[leaders[labels]]).sum(axis=1).max() == 5
        assert np.add.reduceat(np.isin(others, leaders), lims[:-1])[leaders].max() == 1


@pytest.fixture(params=["generated", "morgan"])
def molecules(request):
    """Packed rows, and the same for RDKit."""
    structures = pytest.importorskip("rdkit.DataStructs")
    if request.param == "morgan":
        rows = datasets.bits("morgan", request.getfixturevalue("data_dir"))[0][:1500]
    else:
        rows = fingerprints.generated(800)
    return rows, [structures.CreateFromBinaryText(row.tobytes()) for row in rows]


@pytest.mark.parametrize("radius", [0.2, 0.35, 0.5, 0.65, 0.8])
def test_groups_equal_rdkits(molecules, radius):
    rows, vectors = molecules
    labels, leaders = group_within(vectors, radius, method="butina", metric="tanimoto")
    theirs = fingerprints.rdkit_butina(vectors, radius)
    assert leaders.tolist() == [group[0] for group in theirs]
    assert all((labels[list(group)] == number).all() for number, group in enumerate(theirs))
    leaders = group_within(rows, radius, method="leader", metric="tanimoto", packed=True)[1]
    assert leaders.tolist() == fingerprints.rdkit_leaders(vectors, radius, 1)


def test_a_pair_at_the_radius_matches_even_where_rdkit_rounds_it_away(molecules):
    """RDKit's 1 − 0.7 is a little more than 0.3."""
    rows, vectors = molecules
    leaders = group_within(rows, 0.3, method="leader", metric="tanimoto", packed=True)[1]
    assert leaders.tolist() == fingerprints.rdkit_leaders(vectors, 0.3 + 1e-9, 1)
    leaders = group_within(rows, 0.3 - 1e-9, method="leader", metric="tanimoto", packed=True)[1]
    assert leaders.tolist() == fingerprints.rdkit_leaders(vectors, 0.3, 1)


def test_picks_equal_rdkits(molecules):
    picks = pick_diverse(molecules[1], 300, metric="tanimoto")
    assert picks.tolist() == fingerprints.rdkit_maxmin(molecules[1], 300)


@pytest.mark.parametrize("method", METHODS)
def test_a_million_equal_hashes_are_one_group(method):
    labels, leaders = group_within(np.full(10**6, 77, np.uint64), 5, method=method, packed=True)
    assert not labels.any()
    assert leaders.tolist() == [10**6 - 1 if method == "butina" else 0]


@on_linux
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="AddressSanitizer holds freed memory")
def test_memory_does_not_grow_with_the_matches():
    """Half of the pairs match, and a list of them would take over 500 MB."""
    [kilobytes] = run("""
        import re
        def peak():
            return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        hashes = np.random.default_rng(0).integers(2**64, size=12_000, dtype=np.uint64)
        softvq.group_within(hashes[:9], 32, packed=True)
        before = peak()
        for method in ("connected", "butina", "leader"):
            softvq.group_within(hashes, 32, method=method, packed=True, n_threads=2)
        print(peak() - before)
    """)
    assert int(kilobytes) < 10_000


@on_linux
def test_ctrl_c_stops_every_route():
    """How soon it stops is timed in the benchmarks."""
    stopped = run("""
        from benchmarks.interrupts import interrupt, long_groupings
        print(*(interrupt(call, 0.3) > 0 for call in long_groupings().values()))
    """)
    assert stopped == ["True"] * 5


@pytest.mark.parametrize("metric", ["hamming", "cosine"])
@pytest.mark.parametrize(
    "container",
    [pd.DataFrame, sparse.csr_array, np.ndarray.tolist, da.from_array, np.asfortranarray],
)
def test_containers(rng, metric, container):
    rows = case(metric, rng, 90, 12)[0]
    radius = 1 if metric == "hamming" else 0.3
    expected = group_within(rows, radius, method="butina", metric=metric)
    found = group_within(container(rows), radius, method="butina", metric=metric)
    np.testing.assert_array_equal(found[0], expected[0])
    picks = pick_diverse(container(rows), 9, metric=metric)
    np.testing.assert_array_equal(picks, pick_diverse(rows, 9, metric=metric))


def test_hashes_as_python_integers():
    hashes = [2**255, 2**255 + 7, 5, 2**200 - 1]
    assert group_within(hashes, 3, packed=True, n_bits=256)[0].tolist() == [0, 0, 0, 1]


def test_no_rows_have_no_groups():
    assert [part.tolist() for part in group_within(np.empty((0, 8)), 1)] == [[], []]


@pytest.mark.parametrize("method", [*METHODS, "pick", "search"])
@pytest.mark.parametrize("radius", [3, 22])
def test_progress_rises_to_the_end_and_can_stop_the_call(method, radius):
    hashes, calls = datasets.hashes(40_000, 64, 3), []

    def call(progress):
        if method == "search":
            book = BinaryCodebook(hashes, packed=True)
            return book.range_search(hashes, min(radius, 15), progress=progress)
        if method == "pick":
            return pick_diverse(hashes, 10 * radius, packed=True, progress=progress)
        return group_within(hashes, radius, method=method, packed=True, progress=progress)

    call(lambda done, total: calls.append(done / total))
    assert len(calls) > 1
    assert calls == sorted(calls)
    assert calls.index(1) == len(calls) - 1
    with pytest.raises(ZeroDivisionError):
        call(lambda done, total: 1 / 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"radius": -1}, "radius must be a number of at least 0"),
        ({"radius": np.nan}, "radius must be a number of at least 0"),
        ({"radius": "5"}, "radius must be a number of at least 0"),
        ({"radius": 0.35}, 'number of bits.*metric="tanimoto"'),
        ({"radius": 5, "metric": "tanimoto"}, '1 − similarity.*at most 1.*metric="hamming"'),
        ({"radius": 80, "metric": "cosine"}, "1 − similarity.*at most 2"),
        ({"radius": 1, "metric": "cosine", "packed": True}, "are for bits"),
        ({"radius": 1, "metric": "l1"}, "metric must be one of 'hamming'.*'cosine'"),
        ({"radius": 1, "method": "dbscan"}, "method must be one of 'connected'"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        group_within(np.eye(4), **arguments)


def test_bad_rows_and_counts():
    for call in (group_within, pick_diverse):
        with pytest.raises(ValueError, match=r"0\.5 at row 0, column 0.*cosine"):
            call(np.eye(4) / 2, 1)
        with pytest.raises(ValueError, match=r"NaN.* at row 1, column 0; .*leave"):
            call([[0, 1], [np.nan, 1]], 1)
        with pytest.raises(ValueError, match="is a hash, pass packed=True"):
            call(np.uint64([5, 7]), 1)
        with pytest.raises(ValueError, match="row 1 is all zeros"):
            call([[0, 1], [0, 0]], 1, metric="cosine")
        with pytest.raises(ValueError, match=r"past the limit.*zeros included"):
            call(sparse.eye_array(10**5, format="csr"), 1, metric="cosine")
    with pytest.raises(ValueError, match="cannot pick 5 rows, since there are only 4"):
        pick_diverse(np.eye(4), 5)
    with pytest.raises(ValueError, match="first must be at most 3"):
        pick_diverse(np.eye(4), 2, first=4)
