"""Groups within a radius and diverse picks, against faiss's exact indexes and against RDKit."""

import functools
import math
import multiprocessing

import faiss
import numpy as np
import pytest

from benchmarks import datasets, fingerprints, peers
from benchmarks.conftest import seconds
from benchmarks.interrupts import interrupt, long_groupings
from benchmarks.test_scale import status
from softvq import BinaryCodebook, group_within, pick_diverse
from softvq._utils.threads import available_threads

N_HASHES = 10**6
TRIAL_QUERIES, TIMED_SECONDS = 256, 0.5  # faiss would take minutes, so it gets a share of the rows.
MAX_LOOK_UPS = 10_000  # An index that needs more for a query is slower than the flat one.


def exact_indexes(rows, radius):
    """faiss's flat index, and each multi-hash index that misses no match, with their names."""
    yield "flat", peers.faiss_flat(rows)
    n_bits = 8 * rows.shape[1]
    for flips in range(radius + 1):
        n_tables = math.ceil((radius + 1) / (flips + 1))
        key_bits = n_bits // n_tables
        if n_tables * math.comb(key_bits, flips) > MAX_LOOK_UPS:
            break
        index = faiss.IndexBinaryMultiHash(n_bits, n_tables, key_bits)
        index.nflip = flips
        index.add(rows)
        yield f"{n_tables} tables, {flips} flips", index


@pytest.mark.parametrize(("n_bits", "radius"), [(64, 5), (256, 31)])
def test_a_million_hashes(race, n_bits, radius):
    """The targets are 50×. faiss is spared the building of its index and the joining of matches."""
    rows, least = datasets.hashes(N_HASHES, n_bits, radius), math.inf
    for name, index in exact_indexes(rows, radius):
        trial = functools.partial(index.range_search, rows[:TRIAL_QUERIES], radius + 1)
        if (taken := min(seconds(trial)[0] for _ in range(2))) < least:
            least, best = taken, index
            race.note({"faiss's index": name})
    count = int(TRIAL_QUERIES * TIMED_SECONDS / least)
    labels, _ = race.ours(lambda: group_within(rows, radius, packed=True), 2)
    search = functools.partial(best.range_search, rows[:count], radius + 1)
    lims, _, others = race.against("faiss", search, 2, share=count / N_HASHES)
    assert np.array_equal(labels[others], np.repeat(labels[:count], np.diff(lims.astype(int))))
    assert np.array_equal(np.bincount(labels)[labels[:count]] > 1, np.diff(lims) > 1)


def bytes_a_row(path, method):
    """The rise in peak resident memory, the result included."""
    rows = np.load(path)
    group_within(rows[:99], 5, packed=True)  # This loads the library.
    before = status("VmRSS")
    group_within(rows, 5, method=method, packed=True)
    return 1e6 * (status("VmHWM") - before) / len(rows)


@pytest.mark.parametrize("method", ["connected", "butina", "leader"])
def test_ten_million_hashes(race, method, tmp_path):
    """The target is 25 times the time of a million. Memory is measured in a new process."""
    status("VmHWM")  # This skips here, and not in the child.
    few, many = (datasets.hashes(n_rows, 64, 5) for n_rows in (N_HASHES, 10 * N_HASHES))
    race.ours(lambda: group_within(few, 5, method=method, packed=True), 2)
    race.against("ten times the rows", lambda: group_within(many, 5, method=method, packed=True), 2)
    np.save(tmp_path / "rows.npy", many)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        peak = pool.apply(bytes_a_row, (tmp_path / "rows.npy", method))
    race.note({"bytes a row": peak})
    assert peak < 60


def test_hashes_by_range_search(race):
    rows = datasets.hashes(N_HASHES, 64, 5)
    book = BinaryCodebook(rows, packed=True)
    lims = race.ours(lambda: book.range_search(rows, 5), 2)[0]
    assert lims[-1] > 1.1 * N_HASHES


def test_ctrl_c_in_a_grouping(race):
    def waits():
        calls = long_groupings().items()
        return {name: max(interrupt(call, after) for after in (0.1, 1.5)) for name, call in calls}

    taken = race.ours(waits, 1)
    race.note({f"{name} s": round(wait, 2) for name, wait in taken.items()})
    assert max(taken.values()) < 1


@pytest.fixture
def morgan(data_dir):
    """Packed rows, and the same for RDKit."""
    structures = pytest.importorskip("rdkit.DataStructs")
    rows = datasets.bits("morgan", data_dir)[0]
    return rows, [structures.CreateFromBinaryText(row.tobytes()) for row in rows]


def by_tanimoto(function, rows, argument, **options):
    return functools.partial(function, rows, argument, metric="tanimoto", packed=True, **options)


def test_butina(race, morgan):
    """The target is 200×."""
    rows, vectors = (part[:10_000] for part in morgan)
    leaders = race.ours(by_tanimoto(group_within, rows, 0.35, method="butina"))[1]
    theirs = race.against("RDKit", lambda: fingerprints.rdkit_butina(vectors, 0.35))
    assert leaders.tolist() == [group[0] for group in theirs]


@pytest.mark.parametrize("radius", [0.35, 0.65])
def test_leaders(race, morgan, radius):
    """The target is 25×."""
    rows, vectors = morgan
    leaders = race.ours(by_tanimoto(group_within, rows, radius, method="leader"))[1]
    peer = functools.partial(fingerprints.rdkit_leaders, vectors, radius, available_threads())
    assert leaders.tolist() == race.against("RDKit", peer)


@pytest.mark.parametrize("n", [100, 1000, 5000])
def test_maxmin(race, morgan, n):
    """The target is 3×."""
    rows, vectors = morgan
    picks = race.ours(by_tanimoto(pick_diverse, rows, n))
    assert picks.tolist() == race.against("RDKit", lambda: fingerprints.rdkit_maxmin(vectors, n))
