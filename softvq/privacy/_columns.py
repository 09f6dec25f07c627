"""Arithmetic on one numeric column: standardising and averaging, for any finite values."""

from collections.abc import Sequence

import numpy as np

MAX_DECIMALS = 22  # 10**22 is the largest power of ten that a float holds exactly.
RELATIVE_NOISE = 1e-13  # Earlier arithmetic may have left this much, as in 0.30000000000000004.
PROBE_VALUES = 64  # A test of all values is tried on this many first, as it mostly fails early.
OUTLIER_RATIO = 10  # An outlier is this many times as far from the median as the k-th farthest.
GAP_DISTANCE = 1.5  # A gap counts as this many standard deviations from any value.


def _exponent(values: np.ndarray) -> int:
    return int(np.frexp(np.abs(values).max())[1])


def headroom(values: np.ndarray) -> int:
    """The power of two to divide by, exactly, so that sums and differences stay finite."""
    return max(0, _exponent(values) - 960)


def _decimals(values: np.ndarray) -> int | None:
    """The fewest decimals that spell every value, or None if they fill the float's precision."""
    largest, limit = float(np.abs(values).max()), 1e7 if values.dtype == np.float32 else 1e15

    def spelled(part: np.ndarray, unit: float) -> bool:
        nearest = (np.rint(part * np.float64(unit)) / unit).astype(part.dtype)
        # Noise is allowed for only while it is far less than a last decimal.
        allowed = RELATIVE_NOISE if largest * unit * RELATIVE_NOISE < 1e-3 else 0
        return bool((np.abs(nearest - part) <= allowed * np.abs(part)).all())

    for decimals in range(MAX_DECIMALS + 1):
        unit = 10.0**decimals
        if decimals and largest * unit >= limit:
            break
        if spelled(values[:PROBE_VALUES], unit) and spelled(values, unit):
            return decimals
    return None


class Scale:
    """The mean and standard deviation of some values, in a form that cannot overflow."""

    def __init__(self, values: np.ndarray) -> None:
        self._exponent = _exponent(values)
        scaled = np.ldexp(values, -self._exponent)
        self._mean = scaled.mean().clip(scaled.min(), scaled.max())
        self._deviation = np.sqrt(np.mean((scaled - self._mean) ** 2))
        self.mean, self.varies = np.ldexp(self._mean, self._exponent), bool(self._deviation)

    def scores(self, values: np.ndarray) -> np.ndarray:
        """`values` as z-scores, with 0 for a gap."""
        with np.errstate(over="ignore"):
            scores = (np.ldexp(values, -self._exponent) - self._mean) / (self._deviation or 1)
        return np.where(np.isnan(scores), 0, scores)


class NumericColumn:
    """A `Quantity` to average. `known` marks the rows with a value, and the others hold NaN.

    `decimals` is the precision of the values, or None if it is a float's.
    """

    def __init__(self, values: np.ndarray, seconds: float, k: int) -> None:
        self.known, self.seconds = ~np.isnan(values), seconds
        self.decimals = _decimals(values[self.known])
        self.values = values.astype(np.float64)
        if self.decimals:
            self.values = np.rint(self.values * 10.0**self.decimals) / 10.0**self.decimals
        self.values += 0.0  # This turns -0.0 into 0.0.

        present = self.values[self.known]
        scaled = np.ldexp(present, -headroom(present))
        distances = np.abs(scaled - np.median(scaled))
        # Where few values are off the median, the middle one of them stands for the k-th farthest.
        rank = min(k, int(np.count_nonzero(distances)) // 2 + 1)
        usual = present[distances <= OUTLIER_RATIO * np.partition(distances, -rank)[-rank]]
        self._scale = Scale(usual)
        self._max_score = OUTLIER_RATIO * np.abs(self._scale.scores(usual)).max()

    def coordinates(self, values: np.ndarray) -> np.ndarray:
        """`values` as z-scores that outliers neither shrink nor dwarf, with 0 for a gap."""
        scores = self._scale.scores(values).clip(-self._max_score, self._max_score)
        # Rounded, so that rows which differ at all have a squared distance above zero.
        return scores.round(12) + 0.0

    def means(self, groups: np.ndarray) -> np.ndarray:
        """The mean of each group's values, or NaN if any of its rows has a gap."""
        values, sizes = np.where(self.known, self.values, 0), np.bincount(groups)
        shift, unit = headroom(values), 10.0 ** (self.decimals or 0)
        values = np.ldexp(values, -shift)
        # Whole numbers add exactly, so that 58.24 does not become 58.239999999999995.
        sums = np.bincount(groups, np.rint(values * unit) if self.decimals else values)
        # Rounding must not move a mean out of its values' range: equal values stay as they are.
        low, high = np.full(len(sizes), np.inf), np.full(len(sizes), -np.inf)
        np.minimum.at(low, groups, values)
        np.maximum.at(high, groups, values)
        means = np.ldexp((sums / (sizes * unit)).clip(low, high), shift) + 0.0
        return np.where(np.bincount(groups, ~self.known), np.nan, means)


def as_points(
    columns: Sequence[NumericColumn], values: Sequence[np.ndarray], n_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `values` as points, and for each column the axis that shows its gaps, or -1.

    Each column has an axis. After these comes one for each pattern of gaps that a column has, on
    which a row with a gap lies at `GAP_DISTANCE`. Zeros pad the width to an even number above 0.
    """
    axes = [column.coordinates(each) for column, each in zip(columns, values, strict=True)]
    gap_axes = np.full(len(columns), -1)
    axis_of_pattern: dict[bytes, int] = {}
    for at, gaps in enumerate(map(np.isnan, values)):
        if gaps.any():
            gap_axes[at] = axis_of_pattern.setdefault(gaps.tobytes(), len(axes))
            if gap_axes[at] == len(axes):
                axes.append(gaps * GAP_DISTANCE)
    axes += [np.zeros(n_rows)] * (len(axes) % 2 if axes else 2)
    return np.stack(axes, axis=1), gap_axes
