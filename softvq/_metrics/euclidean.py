"""Squared Euclidean distance between real vectors. A cell's centroid is its mean."""

from softvq._metrics.base import Metric, Trait


class Euclidean(Metric):
    name = "euclidean"
    keeps_means = True
    traits = frozenset({Trait.SUMS, Trait.REALS})
    transforms_to_roots = True

    def distortion(self, mean_distance: float) -> float:
        """The mean squared error per component."""
        return mean_distance / self.dim
