"""Arithmetic on one column: filling, standardising and averaging, for any finite values."""

import numpy as np


def _exponent(values: np.ndarray) -> int:
    return int(np.frexp(np.abs(values).max())[1])


def _means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    # Scaling by a power of two is exact, and leaves room for the sums.
    shift = max(0, _exponent(values) - 960)
    values, sizes = np.ldexp(values, -shift), np.bincount(groups)
    means = np.bincount(groups, values) / sizes
    # Rounding must not move a mean out of its group's range: equal values stay as they are.
    low, high = np.full(len(sizes), np.inf), np.full(len(sizes), -np.inf)
    np.minimum.at(low, groups, values)
    np.maximum.at(high, groups, values)
    return np.ldexp(means.clip(low, high), shift) + 0.0  # which turns -0.0 into 0.0


class Column:
    """A numeric column, with its gaps filled by its mean."""

    def __init__(self, values: np.ndarray) -> None:
        self.known = ~np.isnan(values)
        present = values[self.known] + 0.0
        self.mean = _means(present, np.zeros(len(present), np.intp))[0]
        self.values = np.where(self.known, values + 0.0, self.mean)
        self._exponent = _exponent(present)
        self._spread = float(np.sqrt(np.mean(self._centred(self.values) ** 2)))

    @property
    def varies(self) -> bool:
        return self._spread > 0

    def _centred(self, values: np.ndarray) -> np.ndarray:
        return np.ldexp(values, -self._exponent) - np.ldexp(self.mean, -self._exponent)

    def scores(self, values: np.ndarray) -> np.ndarray:
        """`values` as z-scores of this column."""
        return self._centred(values) / (self._spread or 1)

    def released(self, groups: np.ndarray) -> np.ndarray:
        """The value to publish for each group: its mean, unless that gives a record away.

        The filling is public, so the mean of one known value and gaps can be solved for that
        value. Such a group shares a mean with the nearest that also has known values.
        """
        means = _means(self.values, groups)
        known = np.bincount(groups[self.known], minlength=len(means))
        if not (known == 1).any():
            return means
        chain = np.flatnonzero(known)
        chain = chain[np.argsort(means[chain], kind="stable")]
        steps = np.diff(self.scores(means[chain]), prepend=-np.inf, append=np.inf)
        lone, upward = known[chain] == 1, steps[1:] < steps[:-1]
        joined = (lone & upward)[:-1] | (lone & ~upward)[1:]
        pools = np.full(len(means), len(chain) - np.count_nonzero(joined))  # groups of gaps alone
        pools[chain] = np.concatenate([[0], np.cumsum(~joined)])
        return _means(self.values, pools[groups])[pools]


def standardised(columns: list[Column], values: list[np.ndarray]) -> np.ndarray:
    """Rows of z-scores. Constant columns are left out, unless there is no other."""
    used = [at for at, column in enumerate(columns) if column.varies] or [0]
    points = np.empty((len(values[0]), len(used)))
    for place, at in enumerate(used):
        # Rounded, so that rows which differ at all have a squared distance above zero.
        points[:, place] = columns[at].scores(values[at]).round(12) + 0.0
    return points
