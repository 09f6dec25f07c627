"""Arithmetic on one numeric column: capping, standardising and averaging, for any finite values."""

import numpy as np

from softvq.privacy._people import People, select

OUTLIER_RATIO = 10  # times the k-th farthest distance from the median
MAX_DECIMALS = 22  # 10**22 is the largest power of ten that a float holds exactly
NOISE = 1e-13  # of a value: what earlier arithmetic may have left, as in 0.30000000000000004
PROBE = 64  # values that are tried first when looking for a column's decimals


def _exponent(values: np.ndarray) -> int:
    return int(np.frexp(np.abs(values).max())[1])


def _headroom(values: np.ndarray) -> int:
    """The power of two to divide by, exactly, so that sums and differences stay finite."""
    return max(0, _exponent(values) - 960)


def _decimals(values: np.ndarray) -> int | None:
    """The fewest decimals that spell every value, or None if they fill the float's precision."""
    largest, limit = float(np.abs(values).max()), 1e7 if values.dtype == np.float32 else 1e15

    def spelled(part: np.ndarray, unit: float) -> bool:
        nearest = (np.rint(part * np.float64(unit)) / unit).astype(part.dtype)
        allowed = NOISE if largest * unit * NOISE < 1e-3 else 0  # far less than a last decimal
        return bool((np.abs(nearest - part) <= allowed * np.abs(part)).all())

    for decimals in range(MAX_DECIMALS + 1):
        unit = 10.0**decimals
        if decimals and largest * unit >= limit:
            break
        if spelled(values[:PROBE], unit) and spelled(values, unit):
            return decimals
    return None


def _rounded(values: np.ndarray, decimals: int | None) -> np.ndarray:
    values = values.astype(np.float64)
    return values if decimals is None else np.rint(values * 10.0**decimals) / 10.0**decimals + 0.0


def _means(values: np.ndarray, labels: np.ndarray, n_labels: int, unit: float = 0) -> np.ndarray:
    """The mean for each label, or NaN. `unit` × a value is whole, if a unit is given."""
    shift, sizes = _headroom(values), np.bincount(labels, minlength=n_labels)
    values, divisors = np.ldexp(values, -shift), np.where(sizes, sizes, np.nan)
    if unit > 1:  # Whole numbers add exactly, so that 58.24 does not become 58.239999999999995.
        means = np.bincount(labels, np.rint(values * unit), n_labels) / (divisors * unit)
    else:
        means = np.bincount(labels, values, n_labels) / divisors
    # Rounding must not move a mean out of its values' range: equal values stay as they are.
    low, high = np.full(n_labels, np.inf), np.full(n_labels, -np.inf)
    np.minimum.at(low, labels, values)
    np.maximum.at(high, labels, values)
    return np.ldexp(means.clip(low, high), shift) + 0.0  # which turns -0.0 into 0.0


def _mean(values: np.ndarray) -> float:
    return float(_means(values, np.zeros(len(values), np.intp), 1)[0])


def _largest_per_person(values: np.ndarray, people: People) -> np.ndarray:
    if people is None:
        return values
    largest = np.full(people.max() + 1, -np.inf)
    np.maximum.at(largest, people, values)
    return largest[largest > -np.inf]


def cap_outliers(values: np.ndarray, people: People, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The values with outliers capped, and a mask of those. The rows' order does not matter.

    An outlier becomes the mean of the k most extreme other values on its side. That depends on
    no outlier's size, is no single record's value, and does not inflate the column's variance.
    """
    known = np.flatnonzero(~np.isnan(values))
    present, people = values[known].astype(np.float64), select(people, known)
    scaled = np.ldexp(present, -_headroom(present))
    offsets = scaled - np.median(scaled)
    distances = _largest_per_person(np.abs(offsets), people)
    # Among fewer than 2k - 1 people, the k-th farthest is among the nearest, and may be the median.
    rank = min(k, (len(distances) + 1) // 2)
    far = np.abs(offsets) > OUTLIER_RATIO * np.partition(distances, -rank)[-rank]

    values, capped = values.copy(), np.zeros(len(values), bool)
    capped[known[far]] = True
    for sign in (1, -1):
        if (outliers := far & (sign * offsets > 0)).any():
            others = _largest_per_person(sign * present[~far], select(people, ~far))
            cap = np.array([sign * _mean(np.sort(others)[-k:])])
            values[known[outliers]] = _rounded(cap, _decimals(values[known[~far]]))[0]
    return values, capped


class NumericColumn:
    """A column to average, after capping.

    Attributes
    ----------
    values : ndarray of float64
        With NaN for each gap.
    known, capped : ndarray of bool
        The rows that have a value, and those whose value was capped.
    decimals : int or None
        The precision of the values, if it is less than a float's.
    """

    def __init__(self, values: np.ndarray, capped: np.ndarray) -> None:
        self.known, self.capped = ~np.isnan(values), capped
        self.decimals = _decimals(values[self.known])
        self.values = self.rounded(values) + 0.0
        present = self.values[self.known]
        self.mean, self._exponent = _mean(present), _exponent(present)
        self._spread = float(np.sqrt(np.mean(self._centred(present) ** 2)))

    @property
    def varies(self) -> bool:
        return self._spread > 0

    def _centred(self, values: np.ndarray) -> np.ndarray:
        return np.ldexp(values, -self._exponent) - np.ldexp(self.mean, -self._exponent)

    def scores(self, values: np.ndarray) -> np.ndarray:
        """`values` as z-scores of this column, with 0 for a gap."""
        scores = self._centred(values) / (self._spread or 1)
        scores[np.isnan(scores)] = 0
        # Rounded, so that rows which differ at all have a squared distance above zero.
        return scores.round(12) + 0.0

    def means(self, labels: np.ndarray, n_labels: int) -> np.ndarray:
        """The mean of the known values in the rows of each label, or NaN if there are none."""
        unit = 0 if self.decimals is None else 10.0**self.decimals
        return _means(self.values[self.known], labels[self.known], n_labels, unit)

    def rounded(self, values: np.ndarray) -> np.ndarray:
        """`values` in the column's own precision."""
        return _rounded(values, self.decimals)
