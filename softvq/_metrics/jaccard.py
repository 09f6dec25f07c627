"""Jaccard (Tanimoto) distance between bits: 1 − both / either, and 0 between two empty rows.

A distance is the double nearest to its fraction, so equal fractions compare equal. The best
codevector of a cell does not follow from its mean, so soft centroids can only make a start.
"""

import numpy as np

from softvq._core.design import set_medians
from softvq._core.rows.base import Rows
from softvq._core.rows.cells import Cells
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._metrics.base import Metric


class Jaccard(Metric):
    name = "jaccard"
    traits = frozenset()

    def set_medians(
        self, rows: Rows, cells: Cells, codevectors: np.ndarray, pool: ThreadPool
    ) -> np.ndarray:
        """The centroid rule: for each cell, a codevector that is no worse than the given one."""
        return set_medians.step(rows, cells, codevectors, pool)
