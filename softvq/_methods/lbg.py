"""LBG (Linde, Buzo & Gray 1980; the thesis, 4.3.2): double the codebook, iterate, repeat.

The thesis splits c into c (1 + epsilon) and c (1 - epsilon), which does nothing at c = 0 and
overshoots far from it. Here the step is epsilon times the cell's root mean squared error. Where
doubling would pass the size, the cells with the most error are split. Per iteration, as GLA.
"""

from collections.abc import Callable

import numpy as np

from softvq._methods.gla import codebook_step
from softvq._methods.run import Run
from softvq._sources.block import Totals
from softvq._sources.source import Source

MOST_ITERATIONS = 300  # at each size


def design(
    source: Source, run: Run, improve: Callable[[np.ndarray], np.ndarray] | None = None
) -> np.ndarray:
    centroids = source.step(np.zeros((1, source.space.dim)), "exact").means()
    totals = source.step(centroids, "exact", measure=True)
    while len(centroids) < run.size:
        centroids = _split(centroids, totals, run)
        totals = source.step(centroids, "exact", measure=True)
        stages_left = ((run.size - 1) // len(centroids)).bit_length()
        for _ in range(run.max_iter or MOST_ITERATIONS):
            before = totals.errors.sum()
            if improve and totals.weights.all():
                centroids = improve(centroids)
            else:
                centroids = codebook_step(source, centroids, totals, "exact")
            totals = source.step(centroids, "exact", measure=True)
            run.iterated(centroids, 10 * stages_left + 1)
            if before - totals.errors.sum() <= run.tol * before:
                break
    return centroids


def _split(centroids: np.ndarray, totals: Totals, run: Run) -> np.ndarray:
    chosen = np.argsort(-totals.errors, kind="stable")[: run.size - len(centroids)]
    components = np.where(totals.weights > 0, totals.weights, 1) * centroids.shape[1]
    step = run.epsilon * np.sqrt(totals.errors / components)[chosen, None]
    doubled = np.concatenate([centroids, centroids[chosen] - step])
    doubled[chosen] += step
    return doubled
