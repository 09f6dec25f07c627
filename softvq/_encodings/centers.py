"""The forms of the vectors among which rows search."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Centroids:
    """A float matrix, scored by squared error under every metric.

    With `rounded`, each centroid stands for the codevector that it would become. Without `exact`,
    the search may settle for one that is nearly the nearest, though the same one on every machine.
    """

    values: np.ndarray
    rounded: bool = False
    exact: bool = True


@dataclass(frozen=True)
class Shares:
    """Centroids of bits, as uint8 in a few steps from 0 to 1, scored by squared error."""

    values: np.ndarray


@dataclass(frozen=True)
class Codevectors:
    """Vectors as a codebook holds them, scored exactly by the metric's own distance.

    With `by_squared_error`, they are centroids that training has rounded, and are scored as such.
    """

    values: np.ndarray
    by_squared_error: bool = False
    # Their `squared_lengths`, if `values` has only the columns in which sparse rows have entries.
    lengths: np.ndarray | None = None


Centers = Centroids | Shares | Codevectors
