"""Simulated annealing as stochastic relaxation (Zeger & Gersho 1989).

GLA, with uniform noise on the centroids that falls to nothing. Binary centroids are rounded after
the noise. Time and memory per iteration are GLA's.
"""

import math

import numpy as np

from softvq._core.shaping import perturb
from softvq._methods import gla
from softvq._methods.run import Run
from softvq._sources.source import Source
from softvq._spaces.base import Precision
from softvq._spaces.bits import BitSpace

PASSES = 100
QUIET_PASSES = 3
BIT_NOISE = 0.33  # a bit is rounded at one half whatever the width, so one value suits all
REAL_NOISE = 1.3  # of the start's root mean squared error


def design(source: Source, run: Run) -> np.ndarray:
    space, passes = source.space, run.allowed(max(1, PASSES * run.effort))
    noisy_passes = max(0, passes - QUIET_PASSES)
    centroids = run.first_centroids(source)
    bits, noise = isinstance(space, BitSpace), BIT_NOISE
    if not bits:
        error = source.step(centroids, "exact", measure=True).errors.sum()
        noise = REAL_NOISE * math.sqrt(error / source.weight / space.dim)
    precision: Precision = "final" if run.binary else "rough"  # the noise dwarfs any rounding
    for done, seed in enumerate(run.rng.integers(2**63, size=noisy_passes).tolist(), 1):
        partition = source.step(centroids, precision)
        weights, means = partition.weights, partition.means()
        if np.count_nonzero(weights) < len(weights):
            means[weights == 0] = centroids[weights == 0]
        centroids = means
        run.iterated(centroids, passes - done)
        cooling = math.sqrt(1 - done / noisy_passes)  # the variance falls evenly
        perturb(centroids, noise * cooling, seed, bits, source.team)
    return gla.iterate(source, centroids, run, passes - noisy_passes, run.binary)
