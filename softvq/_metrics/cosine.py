"""Cosine distance, 1 − cosine, as in spherical k-means (Dhillon & Modha 2001).

Between vectors of unit length it is half the squared Euclidean distance, so the Euclidean kernels
serve. The encoding must give rows of that length.
"""

import numpy as np

from softvq._encodings.reals import RealEncoding
from softvq._metrics.base import Metric, Trait


class Cosine(Metric):
    name = "cosine"
    traits = frozenset({Trait.SUMS, Trait.REALS})

    encoding: RealEncoding

    def centroids(self, means: np.ndarray) -> np.ndarray:
        """A mean's direction. Where a cell's rows cancel out, any direction is as good."""
        encoding = self.encoding
        return encoding.from_true_units(encoding.unit_length(encoding.to_true_units(means)))

    def distances(self, scores: np.ndarray) -> np.ndarray:
        return scores / 2

    def score_of(self, distance: float) -> float:
        return 2 * distance
