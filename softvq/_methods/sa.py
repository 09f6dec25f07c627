"""SA, simulated annealing as stochastic relaxation (Zeger & Gersho 1989).

GLA, with uniform noise on the centroids that falls to nothing. Binary centroids are rounded after
the noise. Time and memory per iteration are GLA's.
"""

import math

import numpy as np

from softvq._core.design.sa import perturb
from softvq._data.source import Source
from softvq._encodings.centers import Centroids
from softvq._methods import gla
from softvq._methods.config import FitConfig

SA_PASSES = 100  # This is at an effort of 1. Slower cooling ends lower.
QUIET_PASSES = 3  # The last ones have no noise, and take the centroids back to their cells' means.
# The first noise is this share of a component's range, where it has one, as bits do. Otherwise it
# is this many times the start's root mean squared error. More noise escapes deeper traps, and needs
# more passes to cool.
RANGE_NOISE, ERROR_NOISE = 0.33, 1.3


def design(source: Source, config: FitConfig) -> np.ndarray:
    """Iterate with falling noise, and then a few times without."""
    metric, monitor = source.metric, config.monitor
    passes = monitor.allowed(max(1, SA_PASSES * config.effort))
    noisy_passes = max(0, passes - QUIET_PASSES)
    centroids = config.first_centroids(source)
    low, high = metric.encoding.centroid_range
    noise = RANGE_NOISE * (high - low)
    if math.isinf(noise):
        error = source.step(Centroids(centroids), measure=True).errors.sum()
        noise = ERROR_NOISE * math.sqrt(error / source.weight / metric.dim)
    for done, seed in enumerate(config.rng.integers(2**63, size=noisy_passes).tolist(), 1):
        # The noise dwarfs the errors of a rough search.
        partition = source.step(Centroids(centroids, config.binary, exact=False))
        before, centroids = centroids, partition.centroids()
        if np.count_nonzero(partition.weights) < len(centroids):
            centroids[partition.weights == 0] = before[partition.weights == 0]
        monitor.iterated(centroids, passes - done)
        cooling = math.sqrt(1 - done / noisy_passes)  # the variance falls evenly
        perturb(centroids, noise * cooling, seed, low, high, source.pool)
        centroids = metric.centroids(centroids)
    return gla.iterate(source, centroids, monitor, passes - noisy_passes, config.binary)
