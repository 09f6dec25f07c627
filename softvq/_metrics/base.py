"""What the design methods and the codebooks need to know about a distance."""

import enum
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from softvq._encodings.base import Encoding
from softvq._encodings.reals import RealEncoding


class Trait(enum.Enum):
    """What a method may need of a metric. The values complete the sentence "It needs ..."."""

    SUMS = "a centroid that follows from the sums of a cell's rows"
    REALS = "codevectors of real numbers"


@dataclass(frozen=True)
class Metric(ABC):
    """A distance between rows that are stored in some encoding."""

    name: ClassVar[str]
    distance_dtype: ClassVar[type] = np.float64
    # Whether `transform` gives the square roots of the distances, as scikit-learn's does.
    transforms_to_roots: ClassVar[bool] = False
    # Whether a cell's mean is its codevector, so that no sums are needed to go on from a fit.
    keeps_means: ClassVar[bool] = False

    encoding: Encoding

    @property
    def dim(self) -> int:
        return self.encoding.dim

    @property
    @abstractmethod
    def traits(self) -> frozenset[Trait]: ...

    def over(self, encoding: Encoding) -> Self:
        """The same distance, for rows that are stored another way."""
        return replace(self, encoding=encoding)

    def centroids(self, means: np.ndarray) -> np.ndarray:
        """The centroid rule: the best centroids for cells with these means. It may work in place.

        Every method passes its means through here, and any centroids that it has moved.
        """
        return means

    def merge_costs(
        self, a: np.ndarray, weights_a: np.ndarray, b: np.ndarray, weights_b: np.ndarray
    ) -> np.ndarray:
        """The rise in error if each cell with a centroid in `a` is merged with its match in `b`.

        The weights have one column or, where rows have gaps, one for each component.
        """
        total = weights_a + weights_b
        factors = weights_a * (weights_b / np.where(total > 0, total, 1))
        return factors[:, 0] * np.square(a - b).sum(axis=1)

    def distances(self, scores: np.ndarray) -> np.ndarray:
        """What a search measured, as the distances of `search` and `inertia_`."""
        return scores

    def score_of(self, distance: float) -> float:
        """The inverse of `distances`."""
        return distance

    def distortion(self, mean_distance: float) -> float:
        return mean_distance

    @property
    def transform_dtype(self) -> np.dtype:
        if isinstance(self.encoding, RealEncoding):
            return self.encoding.dtype
        return np.dtype(self.distance_dtype)
