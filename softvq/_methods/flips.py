"""Annealing the true distortion of short binary vectors, where ties stall every centroid method.

A sweep gives each codevector one step, in O(M (N + M)) time; see `softvq._core.design.flips`.
"""

import numpy as np

from softvq._core.design.flips import Annealer
from softvq._data.source import TrainingSet
from softvq._methods.config import FitConfig
from softvq._metrics.base import Centroids

MAX_BITS = 64  # a vector is one integer
# Temperatures, in weight times bits per square root of the rows in a cell. A hotter start escapes
# deeper traps and needs more sweeps to cool, so it is COLDEST more for every SWEEPS_TO_COOL sweeps.
HOTTEST, COLDEST = 0.2, 0.035
SWEEPS_TO_COOL = 6
FROZEN = 1e-6  # only the best options are drawn, but ties among them are still broken at random
FROZEN_ONE_IN = 16  # of the sweeps, at the end
STEPS_AT_ONCE = 256  # between two chances for Ctrl-C


def improve(data: TrainingSet, centroids: np.ndarray, config: FitConfig, sweeps: int) -> np.ndarray:
    """The annealed codevectors as centroids, or those that were given if they are better."""
    size, dim = centroids.shape
    distances = data.assign(Centroids(centroids, rounded=True)).distances
    codes = _integers(data.metric.codevectors(centroids, data.pool))
    annealer = Annealer(_integers(data.rows), data.counts, codes, distances, dim, config.seed())
    unit = np.median(data.counts) * np.sqrt(data.n_rows / size)
    hottest = min(HOTTEST, COLDEST * (1 + sweeps / SWEEPS_TO_COOL))
    schedule = np.linspace(hottest, COLDEST, sweeps)
    schedule[-1 - sweeps // FROZEN_ONE_IN :] = FROZEN
    for done, temperature in enumerate(unit * schedule, 1):
        for start in range(0, size, STEPS_AT_ONCE):
            annealer.sweep(temperature, start, min(size, start + STEPS_AT_ONCE))
        config.monitor.iterated(_centroids(data, codes), sweeps - done)
    better = (annealer.distances() * data.counts).sum() <= (distances * data.counts).sum()
    return _centroids(data, codes) if better else centroids


def _integers(words: np.ndarray) -> np.ndarray:
    """Rows of one or two words, as a uint64 each."""
    return np.pad(words, ((0, 0), (0, 2 - words.shape[1]))).view(np.uint64).ravel()


def _centroids(data: TrainingSet, codes: np.ndarray) -> np.ndarray:
    return data.metric.points(codes[:, None].view(np.uint32))
