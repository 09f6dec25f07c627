"""Hamming distance between bits. Where a row has gaps, only its known bits count.

A centroid is soft: it holds the share of ones in each bit, and is scored by squared error. That is
the Hamming distance once the centroid is rounded.
"""

from typing import ClassVar

import numpy as np

from softvq._metrics.base import Metric, Trait


class Hamming(Metric):
    name = "hamming"
    traits = frozenset({Trait.SUMS})
    distance_dtype: ClassVar[type] = np.int32

    def merge_costs(
        self, a: np.ndarray, weights_a: np.ndarray, b: np.ndarray, weights_b: np.ndarray
    ) -> np.ndarray:
        """A cell's lead in a bit is the weight of its ones less that of its zeros. Where two leads
        differ in sign, the cell with the smaller one gets the wrong bit, and loses that lead."""
        lead_a, lead_b = weights_a * (2 * a - 1), weights_b * (2 * b - 1)
        smaller = np.minimum(np.abs(lead_a), np.abs(lead_b))
        return (smaller * ((lead_a > 0) != (lead_b > 0))).sum(axis=1)
