"""Simulated annealing as stochastic relaxation (Zeger & Gersho 1989).

GLA, with uniform noise on the centroids that falls to nothing. Binary centroids are rounded after
the noise. Time and memory per iteration are GLA's.
"""

import numpy as np

from softvq._core.shaping import perturb
from softvq._methods import gla
from softvq._methods.run import Run, codebook_step
from softvq._sources.source import Source
from softvq._spaces.bits import BitSpace

PASSES = 100
QUIET_PASSES = 3
K = dict(a=1.0, p=0.0, clip=True, refill=True, cool=1)


def design(source: Source, run: Run) -> np.ndarray:
    space, passes = source.space, run.allowed(PASSES * run.effort)
    noisy_passes = max(0, passes - QUIET_PASSES)
    centroids = run.first_centroids(source)
    precision = "final" if run.binary else "rough"  # the noise dwarfs any rounding
    for done in range(noisy_passes):
        measure = done < 3 or done % 10 == 0
        totals = source.step(centroids, precision, measure)
        if done == 0:
            amplitude = (
                K["a"]
                * np.sqrt(totals.errors.sum() / source.weight / space.dim)
                * (16 / space.dim) ** K["p"]
            )
        if K["refill"]:
            soft = Run(0, run.rng, run.progress)
            centroids = codebook_step(source, centroids, totals, soft)
        else:
            centroids = np.where(totals.weights[:, None] > 0, totals.means(), centroids)
        run.iterated(centroids, passes - done - 1)
        cooling = (1 - (done + 1) / noisy_passes) ** K["cool"]
        perturb(
            centroids,
            np.full(run.size, amplitude * cooling),
            run.seed(),
            K["clip"] and isinstance(space, BitSpace),
            source.team,
        )
    return gla.iterate(source, run.policy(space, centroids), run, passes - noisy_passes)
