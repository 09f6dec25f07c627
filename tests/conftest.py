import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import softvq

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets, which are not part of the project."""
    folder = Path(os.environ.get("SOFTVQ_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real data sets are absent; set SOFTVQ_DATA to their folder")
    return folder


@pytest.fixture(params=softvq.cpu_features()["available"])
def isa(request, monkeypatch):
    """Runs a test once on each instruction set that this processor has."""
    monkeypatch.setenv("SOFTVQ_ISA", request.param)
    assert softvq.cpu_features()["in_use"] == request.param
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)
