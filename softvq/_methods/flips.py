"""Annealing the true distortion of short binary vectors, where ties stall every centroid method.

A sweep gives each codevector one step, in O(M (N + M)) time; see `softvq._core.design.flips`.
"""

from dataclasses import dataclass

import numpy as np

from softvq._core.design.flips import Annealer
from softvq._data.source import TrainingSet
from softvq._encodings.centers import Centroids
from softvq._methods.config import FitConfig

MAX_FLIPPED_BITS = 64  # A vector is held as one integer.
# The last sweep, and one in FROZEN_ONE_IN before it, are at this temperature. Only the best options
# are then drawn, but ties among them are still broken at random.
FROZEN_TEMPERATURE, FROZEN_ONE_IN = 1e-6, 16
STEPS_AT_ONCE = 256  # Ctrl-C is noticed after this many.


@dataclass(frozen=True)
class Flips:
    """Temperatures are in weight times bits, for each square root of the rows in a cell."""

    sweeps: float
    hottest: float = 0.2
    coldest: float = 0.035
    # A hotter start escapes deeper traps and needs more sweeps to cool. So the first temperature
    # rises by `coldest` for each so many sweeps, up to `hottest`.
    sweeps_to_cool: int = 6


def improve(
    data: TrainingSet, centroids: np.ndarray, flips: Flips, config: FitConfig
) -> np.ndarray:
    """The annealed codevectors as centroids, or those that were given if they are better."""
    if not (sweeps := config.monitor.allowed(flips.sweeps)):
        return centroids
    size, dim = centroids.shape
    distances = data.assign(Centroids(centroids, rounded=True)).distances
    codes = _integers(data.encoding.codevectors(centroids, data.pool))
    annealer = Annealer(_integers(data.rows), data.counts, codes, distances, dim, config.seed())
    unit = (1 if data.weights is None else np.median(data.weights)) * np.sqrt(data.n_rows / size)
    hottest = min(flips.hottest, flips.coldest * (1 + sweeps / flips.sweeps_to_cool))
    schedule = np.linspace(hottest, flips.coldest, sweeps)
    schedule[-1 - sweeps // FROZEN_ONE_IN :] = FROZEN_TEMPERATURE
    for done, temperature in enumerate(unit * schedule, 1):
        for start in range(0, size, STEPS_AT_ONCE):
            annealer.sweep(temperature, start, min(size, start + STEPS_AT_ONCE))
        config.monitor.iterated(lambda: _centroids(data, codes), sweeps - done)
    better = (annealer.distances() * data.counts).sum() <= (distances * data.counts).sum()
    return _centroids(data, codes) if better else centroids


def _integers(words: np.ndarray) -> np.ndarray:
    """Rows of one or two words, as a uint64 each."""
    return (
        words.astype(np.uint64).ravel() if words.shape[1] == 1 else words.view(np.uint64).flatten()
    )


def _centroids(data: TrainingSet, codes: np.ndarray) -> np.ndarray:
    return data.encoding.points(codes[:, None].view(np.uint32))
