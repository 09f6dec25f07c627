"""Timing softvq and its peers in one run, and printing the figures."""

import os
import statistics
import time
from collections import defaultdict
from pathlib import Path

import pytest

import softvq
from benchmarks import datasets
from softvq._threads import available_threads

FIGURES = {}


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run cases that take minutes")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("takes minutes; pass --slow")


def pytest_report_header():
    import faiss
    from threadpoolctl import threadpool_info

    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    return (
        f"softvq: {softvq.cpu_features()['in_use']}, {available_threads()} threads; "
        f"faiss {faiss.__version__}: {faiss.SIMDConfig.get_level_name()}; BLAS kernels: {kernels}"
    )


@pytest.fixture(scope="session")
def data_dir():
    if "SOFTVQ_DATA" not in os.environ:
        pytest.skip("needs the real sets; pass --data FOLDER")
    return Path(os.environ["SOFTVQ_DATA"])


@pytest.fixture(params=[*datasets.REAL_BITS, *datasets.GENERATED_BITS])
def bits(request):
    """Packed rows, and the number of codevectors."""
    real = request.param in datasets.REAL_BITS
    return datasets.bits(request.param, request.getfixturevalue("data_dir") if real else None)


@pytest.fixture(params=[*datasets.PICTURES, "hopper"])
def picture(request):
    """A picture's name and its folder."""
    real = request.param in datasets.PICTURES
    return request.param, request.getfixturevalue("data_dir") if real else None


class Race:
    """softvq's least time over some rounds, then each peer's, and the ratios."""

    def __init__(self, benchmark):
        self.benchmark, self.note = benchmark, benchmark.extra_info.update

    def ours(self, call, rounds=7):
        time.sleep(0.3)  # the peers' idle threads spin for a while
        result = self.benchmark.pedantic(call, rounds=rounds)
        self.seconds = self.benchmark.stats.stats.min
        self.note({"ms": 1e3 * self.seconds})
        return result

    def against(self, name, call, rounds=3):
        """A call that takes more than two seconds is made once."""
        time.sleep(0.3)
        times = []
        while len(times) < rounds and sum(times) < 2:
            start = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - start)
        self.note({f"{name} ms": 1e3 * min(times), f"× {name}": min(times) / self.seconds})
        return result


@pytest.fixture
def race(benchmark):
    return Race(benchmark)


@pytest.fixture(autouse=True)
def _keep_figures(request, benchmark):
    yield
    if benchmark.extra_info:
        FIGURES[request.node.name.removeprefix("test_")] = benchmark.extra_info


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("figures: × is the peer's time over softvq's")
    ratios = defaultdict(list)
    for case, figures in FIGURES.items():
        shown = (f"{k} {v:.5g}" if isinstance(v, float) else f"{k} {v}" for k, v in figures.items())
        terminalreporter.line(f"{case:36} {', '.join(shown)}")
        family, _, name = case.rstrip("]").partition("[")
        for key in figures:
            if key.startswith("×") and name in datasets.REAL_BITS:
                ratios[f"{family} {key}"].append(figures[key])
    for label, values in ratios.items():
        mean = statistics.geometric_mean(values)
        terminalreporter.line(f"geometric mean of {len(values)} real sets: {label} {mean:.3g}")
