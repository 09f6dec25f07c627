"""Timing softvq and its peers in one run, and printing the figures."""

import os
import statistics
import time
from collections import defaultdict
from pathlib import Path

import pytest

import softvq
from benchmarks import datasets
from softvq._utils.threads import available_threads

FIGURES = {}
SETTLE = 0.3  # seconds: idle BLAS and OpenMP threads spin for a while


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


@pytest.fixture(params=[*datasets.REAL_FLOATS, *datasets.GENERATED_FLOATS])
def reals(request):
    """float32 rows, and the number of codevectors."""
    real = request.param in datasets.REAL_FLOATS
    folder = request.getfixturevalue("data_dir") if real else None
    if request.param == "fashion" and not datasets.FASHION.is_dir():
        pytest.skip("needs Debian's dataset-fashion-mnist")
    return datasets.reals(request.param, folder)


@pytest.fixture(params=[*datasets.PICTURES, "hopper"])
def picture(request):
    """A picture's name and its folder."""
    real = request.param in datasets.PICTURES
    return request.param, request.getfixturevalue("data_dir") if real else None


def seconds(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


class Race:
    """Least times of softvq and of each peer. They take turns, since a machine's speed drifts."""

    def __init__(self, benchmark):
        self.benchmark, self.note = benchmark, benchmark.extra_info.update

    def ours(self, call, rounds=5):
        time.sleep(SETTLE)
        result = self.benchmark.pedantic(call, rounds=rounds)
        self.call, self.rounds, self.least = call, rounds, self.benchmark.stats.stats.min
        self.note({"ms": 1e3 * self.least})
        return result

    def against(self, name, call, turns=3, share=1):
        """Calls that take seconds get fewer turns. One that does a `share` of the job is scaled."""
        least, spent = float("inf"), 0
        for _ in range(turns):
            time.sleep(SETTLE)
            for _ in range(self.rounds if turns > 1 else 1):
                taken, result = seconds(call)
                least, spent = min(least, taken), spent + taken
                if taken > 1:
                    break
            if self.rounds > 1:
                time.sleep(SETTLE)
                self.least = min(self.least, *(seconds(self.call)[0] for _ in range(self.rounds)))
            if spent > 10:
                break
        self.note({"ms": 1e3 * self.least, f"{name} ms": 1e3 * least / share})
        for key, value in list(self.benchmark.extra_info.items()):
            if key.endswith(" ms"):
                self.note({f"× {key.removesuffix(' ms')}": value / (1e3 * self.least)})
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
            if key.startswith("×") and name in datasets.REAL_BITS | datasets.REAL_FLOATS:
                ratios[f"{family} {key}"].append(figures[key])
    for label, values in ratios.items():
        mean = statistics.geometric_mean(values)
        terminalreporter.line(f"geometric mean of {len(values)} real sets: {label} {mean:.3g}")
