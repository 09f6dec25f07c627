"""Real vectors of any size and place, brought to where float32 serves them well."""

import math
from typing import NamedTuple, Self

import numpy as np

from softvq._core.rows.linear_map import LinearMap

MEDIAN_ROWS = 64  # The centre is the median of about so many vectors.
MIN_EXPONENT = -500  # The square of the scale must stay finite.


class Frame(NamedTuple):
    """In a frame, x is (x - centre) * scale."""

    centre: np.ndarray
    scale: float

    @classmethod
    def of(cls, points: np.ndarray, reach: float = 0) -> Self:
        """About a median, which far points cannot drag, with them all and `reach` within 1."""
        few = np.sort(points[:: max(1, len(points) // MEDIAN_ROWS)], axis=0)
        centre = few[len(few) // 2].astype(float)
        reach = max(reach, (points.max(axis=0) - centre).max(), (centre - points.min(axis=0)).max())
        return cls(centre, math.ldexp(1, -max(MIN_EXPONENT, math.frexp(reach)[1])))

    def into(self, points: np.ndarray) -> np.ndarray:
        return ((points - self.centre) * self.scale).astype(np.float32)

    def onto(self, axes: np.ndarray) -> LinearMap:
        """The map that takes rows into the frame, and then onto the rows of `axes`."""
        return LinearMap(axes.T, 0, self.centre, self.scale)
