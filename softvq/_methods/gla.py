"""The generalized Lloyd algorithm (Fränti & Kaukoranta 1999, equations 3 to 5).

Each iteration takes O(N M D) time. Memory beyond the rows is O(N + M D).
"""

import numpy as np

from softvq._methods.run import Run, codebook_step
from softvq._sources.source import Source

MOST_ITERATIONS = 300


def design(source: Source, run: Run) -> np.ndarray:
    return iterate(source, run.first_centroids(source), run, run.max_iter or MOST_ITERATIONS)


def iterate(source: Source, centroids: np.ndarray, run: Run, most: int) -> np.ndarray:
    for remaining in reversed(range(most)):
        partition = source.step(centroids, run.precision)
        before, centroids = centroids, codebook_step(source, centroids, partition, run)
        run.iterated(centroids, remaining)
        if np.array_equal(before, centroids):
            break
    return centroids
