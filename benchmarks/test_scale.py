"""Many rows, many codevectors, trees and Dask: time and memory."""

import contextlib
import multiprocessing
import pickle
import re
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from benchmarks import datasets, peers
from benchmarks.interrupts import interrupt, long_fits
from benchmarks.plans import configured
from softvq import BinaryCodebook, BinaryVQ, FloatVQ, VocabularyTree
from softvq._core.runtime.thread_pool import seconds_shareable


def status(field):
    """One of this process's figures of memory, in MB."""
    path = Path("/proc/self/status")
    if not path.exists():
        pytest.skip("reads memory from /proc")
    return int(re.search(rf"{field}:\s*(\d+)", path.read_text())[1]) * 1024 / 1e6


@contextlib.contextmanager
def memory_noted(race):
    """Note the peak of anonymous memory above its level at the start, sampled every 2 ms."""

    def watch():
        while not done.wait(0.002):
            levels.append(status("RssAnon"))

    levels, done = [status("RssAnon")], threading.Event()
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
    race.note({"MB": max(levels) - levels[0]})


def peak_of_fit(path, size):
    """The rise in peak resident memory, in MB."""
    rows = np.load(path)
    BinaryVQ(2, packed=True).fit(rows[:99])  # loads the library
    before = status("VmRSS")
    assert BinaryVQ(size, packed=True).fit(rows).n_clusters_ == size
    return status("VmHWM") - before


def test_memory(race, bits, tmp_path):
    """In a new process, since this one would reuse what other cases have freed."""
    rows, size = bits
    status("VmHWM")  # skips here, not in the child
    np.save(tmp_path / "rows.npy", rows)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        peak = race.ours(lambda: pool.apply(peak_of_fit, (tmp_path / "rows.npy", size)), 1)
    race.note({"MB": peak})
    assert peak < 50


def test_tree(race, data_dir):
    rows = datasets.bits("orb", data_dir)[0]
    tree = race.ours(lambda: VocabularyTree(10, 4, packed=True).fit(rows), 2)
    race.note({"distortion": tree.distortion_})
    assert np.array_equal(tree.predict(rows), tree.labels_)


@pytest.mark.slow
def test_million_words(race, tmp_path):
    rows = datasets.write_clustered(tmp_path / "rows.npy", 5_000_000, 2**18)
    with memory_noted(race):
        tree = race.ours(lambda: VocabularyTree(packed=True).fit(rows), 1)
    race.note({"words": tree.n_clusters_, "distortion": tree.distortion_})
    assert tree.n_clusters_ > 500_000


@pytest.mark.slow
@pytest.mark.parametrize("centroids", ["soft", "binary"])
def test_pnn_100000(race, data_dir, centroids):
    rows = datasets.bits("orb", data_dir)[0][:100_000]
    with memory_noted(race):
        fitted = race.ours(lambda: BinaryVQ(1024, "pnn", centroids, packed=True).fit(rows), 1)
    assert fitted.n_clusters_ == 1024


@pytest.mark.slow
def test_16384_codevectors(race, data_dir):
    rows = datasets.bits("orb", data_dir)[0]
    ours = race.ours(lambda: BinaryVQ(16384, packed=True).fit(rows), 2).distortion_
    codebook = race.against("faiss", lambda: peers.faiss_ivf(rows, 16384))
    theirs = BinaryCodebook(codebook, packed=True).distortion(rows)
    race.note({"distortion": ours, "faiss's": theirs})
    assert ours < theirs


@pytest.mark.slow
def test_32768_codevectors(race):
    rows = datasets.signs(1_000_000)
    fitted = race.ours(lambda: BinaryVQ(32768, packed=True).fit(rows), 1)
    labels = race.against("encode", lambda: fitted.codebook_.encode(rows), 1)
    race.note({"distortion": fitted.distortion_})
    assert np.array_equal(labels, fitted.labels_)


@pytest.mark.slow
@pytest.mark.parametrize("size", [1024, 4096, 8192, 32768])
def test_four_times_the_codevectors(race, size):
    rows = datasets.signs(1_000_000)
    race.ours(lambda: BinaryVQ(size, packed=True, compute_labels=False).fit(rows), 1)
    larger = BinaryVQ(4 * size, packed=True, compute_labels=False)
    assert race.against("four times", lambda: larger.fit(rows), 1).n_clusters_ == 4 * size


@pytest.mark.slow
def test_million_codevectors(race, tmp_path):
    rows = datasets.write_clustered(tmp_path / "rows.npy", 16_000_000, 2**20)
    with memory_noted(race):
        vq = race.ours(lambda: BinaryVQ(10**6, packed=True, compute_labels=False).fit(rows), 1)
    race.note({"sampled distortion": vq.codebook_.distortion(rows[::800]), "the prototypes'": 32})
    assert vq.n_clusters_ == 10**6


def serial_share(fit):
    """The share of a one-thread fit that lies outside the jobs which threads would share."""
    before, start = seconds_shareable(), time.perf_counter()
    fit()
    return 1 - (seconds_shareable() - before) / (time.perf_counter() - start)


def note_serial_share(race, vq, rows):
    shares = race.ours(lambda: [serial_share(lambda: vq.fit(rows)) for _ in range(3)], 1)
    race.note({"% serial": 100 * min(shares)})
    assert 0 < min(shares) < 1


def test_serial_share_of_bits(race, bits):
    note_serial_share(race, BinaryVQ(bits[1], packed=True, n_threads=1), bits[0])


def test_serial_share_of_reals(race, reals):
    note_serial_share(race, FloatVQ(reals[1], n_threads=1), reals[0])


@pytest.mark.slow
def test_65536_codevectors(race, tmp_path):
    rows = datasets.write_clustered(tmp_path / "rows.npy", 4_000_000, 65536)
    with memory_noted(race):
        fitted = race.ours(lambda: BinaryVQ(65536, packed=True).fit(rows), 1)
    race.note({"distortion": fitted.distortion_, "the prototypes'": 32})
    assert fitted.n_clusters_ == 65536


@pytest.mark.slow
def test_50_million_rows(race, tmp_path):
    rows = datasets.write_clustered(tmp_path / "rows.npy", 50_000_000, 4096)
    with memory_noted(race):
        fitted = race.ours(lambda: BinaryVQ(4096, packed=True).fit(rows), 1)
    race.against("a tenth", lambda: BinaryVQ(4096, packed=True).fit(rows[:5_000_000]))
    race.note({"distortion": fitted.distortion_, "the prototypes'": 32})
    assert len(fitted.labels_) == len(rows)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["clustered", "signs"])
def test_cost_of_sampling(race, tmp_path, kind):
    if kind == "signs":
        parts = np.array_split(datasets.embeddings(4_000_000, 128), 8)
        rows = np.concatenate([np.packbits(part > 0, axis=1) for part in parts])
    else:
        rows = datasets.write_clustered(tmp_path / "rows.npy", 4_000_000, 2048)
    sampled = race.ours(lambda: BinaryVQ(512, packed=True).fit(rows), 1).distortion_
    unsampled = configured(BinaryVQ(512, packed=True), sample_rows=len(rows))
    whole = race.against("all rows", lambda: unsampled.fit(rows)).distortion_
    race.note({"% of distortion": 100 * (sampled / whole - 1)})
    assert sampled < 1.002 * whole


@pytest.mark.slow
def test_dask_pass(race, tmp_path):
    """One binary pass on two worker processes, and what each chunk sends back."""
    import dask.array as da
    from distributed import Client

    rows = np.array(datasets.write_clustered(tmp_path / "rows.npy", 16_000_000, 4096))
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        array = da.from_array(rows, chunks=(2_000_000, -1)).persist()
        array.sum().compute()
        times = []
        vq = BinaryVQ(4096, "gla", "binary", init=rows[:4096], max_iter=4, packed=True)
        vq.progress = lambda done, total: times.append(time.perf_counter())
        race.ours(lambda: vq.fit(array), 1)
    totals = pickle.dumps((np.zeros((4096, 256)), np.zeros((2, 4096))))
    race.note(
        {
            "ns a row, pass and core": float(np.diff(times).min()) * 2e9 / len(rows),
            "MB a chunk": len(totals) / 1e6,
        }
    )
    assert vq.n_clusters_ == 4096


def test_ctrl_c(race):
    def waits():
        return {
            name: max(interrupt(lambda vq=vq, X=X: vq.fit(X), after) for after in (0.2, 1.5))
            for name, (vq, X) in long_fits().items()
        }

    seconds = race.ours(waits, 1)
    race.note({f"{name} s": round(wait, 2) for name, wait in seconds.items()})
    assert max(seconds.values()) < 1
