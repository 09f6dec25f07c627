"""LBG (Linde, Buzo & Gray 1980): double the codebook, iterate, repeat.

It follows section 4.3.2 of the thesis that docs/thesis.md cites, which splits c into
c (1 + epsilon) and c (1 - epsilon). That does nothing at c = 0 and overshoots far from it, so here
the step is epsilon times the cell's root mean squared error. Where doubling would pass the size,
the cells with the most error are split. An iteration costs what GLA's does.
"""

from collections.abc import Callable

import numpy as np

from softvq._data.block import CellStats
from softvq._data.source import Source
from softvq._encodings.centers import Centroids
from softvq._methods.config import FitConfig
from softvq._methods.gla import codebook_step

MAX_ITERATIONS_PER_SIZE = 300
TYPICAL_ITERATIONS_PER_SIZE = 10  # This is a guess, for the progress bar alone.


def design(
    source: Source, config: FitConfig, improve: Callable[[np.ndarray], np.ndarray] | None = None
) -> np.ndarray:
    """Grow the codebook from one centroid. `improve` takes the place of GLA's codebook step."""
    centroids = source.step(Centroids(np.zeros((1, source.metric.dim)))).centroids()
    stats = source.step(Centroids(centroids), measure=True)
    while len(centroids) < config.size:
        centroids = source.metric.centroids(_split(centroids, stats, config))
        stats = source.step(Centroids(centroids), measure=True)
        doublings_left = ((config.size - 1) // len(centroids)).bit_length()
        for _ in range(config.monitor.max_iter or MAX_ITERATIONS_PER_SIZE):
            before = stats.errors.sum()
            if improve and stats.weights.all():
                centroids = improve(centroids)
            else:
                centroids = codebook_step(source, Centroids(centroids), stats)
            stats = source.step(Centroids(centroids), measure=True)
            config.monitor.iterated(centroids, TYPICAL_ITERATIONS_PER_SIZE * doublings_left + 1)
            if before - stats.errors.sum() <= config.tol * before:
                break
    return centroids


def _split(centroids: np.ndarray, stats: CellStats, config: FitConfig) -> np.ndarray:
    """Replace each centroid by two, or as many as `config.size` allows, most error first."""
    chosen = np.argsort(-stats.errors, kind="stable")[: config.size - len(centroids)]
    components = np.where(stats.weights > 0, stats.weights, 1) * centroids.shape[1]
    step = config.epsilon * np.sqrt(stats.errors / components)[chosen, None]
    doubled = np.concatenate([centroids, centroids[chosen] - step])
    doubled[chosen] += step
    return doubled
