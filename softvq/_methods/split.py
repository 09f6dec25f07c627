"""Iterative splitting (Wu & Zhang 1991).

Each cell is sorted along its principal axis and cut where the error falls most: the squared error
about soft centroids, or the Hamming error about binary ones. The cell with the best cut is split,
until there are M. O(N D log M) time if the cuts are even, and O(N + D) memory beyond the rows.
"""

import numpy as np

from softvq._core.principal import split_until
from softvq._methods.run import Run
from softvq._sources.source import TrainingSet


def design(data: TrainingSet, run: Run) -> np.ndarray:
    labels = split_until(data.view, run.size, run.binary, data.team, run.progress)
    return data.means(labels, run.size)
