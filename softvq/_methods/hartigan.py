"""Hartigan's method (Hartigan & Wong 1979): moving single real rows between cells.

The moves are annealed at first, and then made only while the error falls. A sweep offers each row
its few nearest cells, in O(N D) time. Memory beyond the rows is O(N + M D).
"""

import numpy as np

from softvq._core.design.hartigan import sweep
from softvq._core.rows import sums
from softvq._core.rows.cells import Cells
from softvq._data.source import TrainingSet
from softvq._encodings.centers import Centroids
from softvq._methods import neighbours
from softvq._methods.config import FitConfig

# A row is offered its nearest few cells among the neighbours of its own, and the offers are renewed
# every few sweeps. More and newer offers find more moves, and take longer.
OFFERED_CELLS, OFFERING_NEIGHBOURS, SWEEPS_PER_OFFER = 6, 48, 6
COLD_SWEEPS = 6  # In this many sweeps at the end, a move must lower the error.
# The first temperature: this much of the typical gap between a row's two nearest distances, but
# at most this much of the mean distance, or well separated clusters would melt.
GAP_SHARE, DISTANCE_SHARE = 0.5, 0.15


def improve(data: TrainingSet, centroids: np.ndarray, config: FitConfig, sweeps: int) -> np.ndarray:
    """The centroids after at most `sweeps` sweeps. There must be two or more."""
    metric, pool, size = data.metric, data.pool, len(centroids)
    offers, distances = data.nearest(Centroids(centroids), OFFERED_CELLS, measure=True)
    labels = offers[:, 0].copy()
    gap = np.median(distances[:, 1] - distances[:, 0])
    hottest = min(GAP_SHARE * gap, DISTANCE_SHARE * distances[:, 0].mean())
    hot_sweeps = max(0, sweeps - COLD_SWEEPS)
    for done in range(sweeps):
        if done % SWEEPS_PER_OFFER == 0:
            cells = Cells(labels, size, pool)
            weights, means = sums.means(data.view, cells, pool)
            centroids = np.where(weights[:, None] > 0, means, centroids)
            if done:
                count = neighbours.worth_listing(metric, size, OFFERING_NEIGHBOURS)
                lists = neighbours.of_centroids(metric, centroids, count, pool)
                offers[cells.order], _ = data.nearest_listed(
                    Centroids(centroids), cells, lists, offers.shape[1]
                )
        temperature = hottest * (1 - done / hot_sweeps) if done < hot_sweeps else 0
        moves = sweep(data.view, offers, labels, centroids, weights, temperature, config.seed())
        config.monitor.iterated(centroids, sweeps - done - 1)
        if moves == 0 and temperature == 0:
            break
    return data.centroids(labels, size)
