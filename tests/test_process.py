"""Imports, threads, fork, Ctrl-C and memory, each in a process of its own where it must be."""

import os
import subprocess
import sys
import textwrap
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import softvq
from benchmarks import datasets
from softvq import BinaryVQ
from softvq._utils.threads import available_threads, cgroup_quota

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's fork and limits")


def run(code):
    done = subprocess.run(
        [sys.executable, "-c", "import numpy as np, softvq\n" + textwrap.dedent(code)],
        capture_output=True,
        text=True,
        timeout=300,
        cwd=Path(softvq.__file__).parents[1],
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_the_library_needs_only_numpy():
    loaded = run("""
        import sys
        from softvq import *
        softvq.BinaryVQ(2, progress=True).fit(np.eye(4))
        softvq.privacy.anonymize([[1], [3], [8]], 2)
        print(*{name.partition(".")[0] for name in sys.modules} - sys.stdlib_module_names)
    """)
    extras = "dask faiss matplotlib ml_dtypes pandas PIL polars pyarrow scipy sklearn tqdm xarray"
    assert not {*extras.split()} & {*loaded}
    assert "numpy" in loaded


@on_linux
def test_threads_end_with_the_call():
    assert run("""
        import os, time
        from benchmarks import datasets
        X, counts = datasets.planted(20_000, 50)[0], []
        count = lambda: len(os.listdir("/proc/self/task"))
        before, progress = count(), lambda *_: counts.append(count())
        softvq.BinaryVQ(50, packed=True, n_threads=3, progress=progress).fit(X)
        while count() > before:  # The system takes a moment to clear a thread away.
            time.sleep(0.01)
        print(max(counts) - before)
    """) == ["2"]


def test_threads_respect_the_environment(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1,4")
    assert available_threads() == 1


@pytest.mark.parametrize(
    ("membership", "files", "cpus"),
    [
        ("0::/a/b", {"cpu.max": "max 100000", "a/b/cpu.max": "150000 100000"}, 2),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "800000 100000"}, 3),
        ("0::/not/mounted", {"cpu.max": "400000 100000"}, 4),
        ("4:cpu,cpuacct:/a", {"cpu/a/cpu.cfs_quota_us": "50", "cpu/a/cpu.cfs_period_us": "10"}, 5),
        ("4:cpu:/a", {"cpu/a/cpu.cfs_quota_us": "-1", "cpu/a/cpu.cfs_period_us": "10"}, np.inf),
        ("0::/a", {"b/cpu.max": "100000 100000"}, np.inf),
    ],
)
def test_the_quota_of_a_nested_cgroup(tmp_path, membership, files, cpus):
    for name, text in (files | {"membership": f"9:memory:/b\n{membership}\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cgroup_quota(tmp_path, tmp_path / "membership") == cpus


@on_linux
def test_a_child_can_fit_after_fork():
    assert run("""
        import os
        X = np.random.default_rng(0).random((20_000, 100)) < 0.5
        first = softvq.BinaryVQ(50, n_threads=2).fit(X).inertia_
        if os.fork() == 0:
            os._exit(7 * (softvq.BinaryVQ(50, n_threads=2).fit(X).inertia_ == first))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """) == ["7"]


@on_linux
def test_ctrl_c_stops_every_method_and_keeps_the_earlier_fit():
    """Each fit would take minutes or hours; how soon it stops is timed in the benchmarks."""
    stopped = run("""
        from benchmarks.interrupts import long_fits, interrupt
        for name, (vq, X) in long_fits().items():
            earlier = vq.fit(X[:50]).cluster_centers_
            interrupt(lambda: vq.fit(X), 0.1)
            print(np.array_equal(vq.cluster_centers_, earlier))
    """)
    assert stopped == ["True"] * 13


def test_an_error_in_the_progress_callback_keeps_the_earlier_fit(rng):
    vq = BinaryVQ(4).fit(np.eye(8))
    with pytest.raises(ZeroDivisionError):
        vq.set_params(progress=lambda done, total: 1 / 0).fit(rng.random((100, 9)) < 0.5)
    assert vq.predict(np.eye(8)).tolist() == vq.labels_.tolist()


@on_linux
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="AddressSanitizer needs the address space")
def test_under_a_memory_cap(tmp_path):
    assert run(f"""
        import resource, struct
        X = np.random.default_rng(0).integers(256, size=(5000, 2048), dtype=np.uint8)
        softvq.BinaryCodebook(X[:9], packed=True).save(path := {str(tmp_path / "book.npz")!r})
        content = bytearray(open(path, "rb").read())
        struct.pack_into("<II", content, content.rindex(b"PK\\1\\2") + 20, 2**31, 2**31)
        open(path, "wb").write(content)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, used + 2**28))
        vq = softvq.BinaryVQ(9, "pnn", packed=True)
        for call in (lambda: vq.fit(X), lambda: softvq.load(path)):
            try:
                call()
            except (MemoryError, ValueError) as error:
                print(isinstance(error, MemoryError))
    """) == ["True", "False"]


@on_linux
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="AddressSanitizer needs the address space")
def test_a_cap_that_leaves_room_for_little_more_than_a_threads_stack():
    assert run("""
        import os, resource, signal, threading
        X = np.random.default_rng(0).integers(256, size=(2000, 32), dtype=np.uint8)
        book = softvq.BinaryCodebook(X, packed=True)
        labels, page, stack = book.encode(X, n_threads=1), resource.getpagesize(), 2**20
        threading.stack_size(stack)
        statuses = set()
        for spare in range(-2, 12):
            if os.fork() == 0:
                signal.alarm(20)
                used = int(open("/proc/self/statm").read().split()[0]) * page
                resource.setrlimit(resource.RLIMIT_AS, (used + stack + spare * page,) * 2)
                try:
                    os._exit(int((book.encode(X, n_threads=4) != labels).any()))
                except MemoryError:
                    os._exit(0)
            statuses.add(os.wait()[1])
        print(*statuses)
    """) == ["0"]


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


@pytest.mark.parametrize("packed", [True, False])
def test_no_table_of_distances_and_no_unpacked_copy(packed):
    rows = datasets.planted(200_000, 1024)[0]
    X = rows if packed else np.unpackbits(rows, axis=1)
    assert peak_megabytes(lambda: BinaryVQ(1024, packed=packed, effort=0.3).fit(X)) < 40


@pytest.mark.parametrize("centroids", ["soft", "binary"])
def test_pnn_takes_linear_memory(rng, centroids):
    X = rng.integers(2**32, size=10_000, dtype=np.uint32)
    assert peak_megabytes(lambda: BinaryVQ(8, "pnn", centroids, packed=True).fit(X)) < 10
