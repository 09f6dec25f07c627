"""GLA, the generalized Lloyd algorithm (Linde, Buzo & Gray 1980).

The equations are those of Fränti & Kaukoranta (1999), whose K is D here.
Each iteration takes O(N M D) time. Memory beyond the rows is O(N + M D).
"""

import numpy as np

from softvq._data.block import CellStats
from softvq._data.source import Source
from softvq._encodings.centers import Centroids
from softvq._methods.config import FitConfig, Monitor

MAX_ITERATIONS = 300  # unless `max_iter` says otherwise


def design(source: Source, config: FitConfig) -> np.ndarray:
    """Iterate from the start until nothing changes."""
    start, monitor = config.first_centroids(source), config.monitor
    return iterate(source, start, monitor, monitor.max_iter or MAX_ITERATIONS, config.binary)


def iterate(
    source: Source,
    centroids: np.ndarray,
    monitor: Monitor,
    max_passes: int,
    rounded: bool,
    tolerance: float = 0,
    partition: CellStats | None = None,
) -> np.ndarray:
    """Up to `max_passes` iterations. With `rounded`, centroids become codevectors after each.

    They end when the codebook step changes nothing, or gains under `tolerance` of the error.
    `partition` is that of the given centroids, if the caller has it.
    """
    encoding, centroids = source.encoding, centroids.astype(float, copy=False)
    for remaining in reversed(range(max_passes)):
        before = Centroids(centroids, rounded)
        # This is equation 3, with the distance of equation 1 or 5.
        partition = partition or source.step(before, measure=tolerance > 0)
        centroids = codebook_step(source, before, partition)
        if rounded:
            centroids = encoding.points(encoding.codevectors(centroids, source.pool))  # equation 4
        monitor.iterated(centroids, remaining)
        if np.array_equal(before.values, centroids):
            break
        if tolerance and _gain(partition, before, centroids) < tolerance * partition.errors.sum():
            break
        partition = None
    return centroids


def _gain(partition: CellStats, before: Centroids, after: np.ndarray) -> float:
    """By how much the codebook step lowered the squared error of these cells."""
    means, start = partition.means(), np.rint(before.values) if before.rounded else before.values
    gains = np.square(means - start).sum(axis=1) - np.square(means - after).sum(axis=1)
    return float((partition.weights * gains).sum())


def codebook_step(source: Source, before: Centroids, partition: CellStats) -> np.ndarray:
    """The centroids of the cells. Empty cells start again at the rows that are served worst."""
    centroids = partition.centroids()
    empty = np.flatnonzero(partition.weights == 0)
    if len(empty):
        centroids[empty] = before.values[empty]
        farthest = source.farthest(before, len(empty))
        centroids[empty[: len(farthest)]] = farthest
    return centroids
