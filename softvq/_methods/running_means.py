"""Cells as the mean and the weight of their rows, which is all that `minibatch` keeps."""

from dataclasses import dataclass

import numpy as np

from softvq._data.block import CellStats
from softvq._data.source import HeldStats
from softvq._encodings.bits import GappedBits
from softvq._encodings.centers import Centroids
from softvq._metrics.base import Metric


@dataclass(frozen=True)
class TrainingState:
    """All that training has learnt. Its size does not depend on the number of rows."""

    centroids: np.ndarray  # They are plain means, before the metric's centroid rule.
    weights: np.ndarray  # They have one column or, where rows have gaps, one for each bit.


def state_of(stats: CellStats | HeldStats, scale: float = 1) -> TrainingState:
    """The cells of a pass, with their weights multiplied by `scale`."""
    encoding = stats.metric.encoding
    if isinstance(encoding, GappedBits):
        return TrainingState(stats.means(), scale * encoding.known_weights(stats.sums))
    return TrainingState(stats.means(), scale * stats.weights[:, None])


def centers_of(metric: Metric, state: TrainingState) -> Centroids:
    """The cells' centroids, to be searched as the codevectors that they would become."""
    return Centroids(metric.centroids(state.centroids.copy()), rounded=True)


def chosen(state: TrainingState, cells: np.ndarray) -> TrainingState:
    return TrainingState(state.centroids[cells], state.weights[cells])


def pooled(a: TrainingState, b: TrainingState) -> TrainingState:
    """Cell by cell, the rows of both."""
    weights = a.weights + b.weights
    share = b.weights / np.where(weights > 0, weights, 1)
    means = b.centroids - a.centroids
    means *= share
    means += a.centroids
    np.copyto(means, b.centroids, where=share == 1)  # exactly, however far `a` was
    return TrainingState(means, weights)
