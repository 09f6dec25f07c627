"""Rounding the groups' means to their columns' own precision, without spoiling totals or orders."""

from collections.abc import Sequence

import numpy as np

from softvq.privacy._columns import PROBE_VALUES, NumericColumn


def round_means(
    columns: Sequence[tuple[NumericColumn, np.ndarray]], sizes: np.ndarray, rng: np.random.Generator
) -> None:
    """Round in place the means that come with each column: all are of dates, or none.

    A mean goes up or down where it must, to stay on its side of a column that it never crosses.
    Other dates go to the nearest, which keeps the time between two of them within its range.
    Of numbers, as many go up as keeps the column's total: the largest fractions, then by lot.
    """
    lot = rng.permutation(len(sizes))
    done: list[tuple[np.ndarray, np.ndarray]] = []
    # The finest columns go first, since only a coarser step can always make room for theirs.
    for column, means in sorted(columns, key=lambda c: (c[0].seconds, -(c[0].decimals or 0))):
        if column.decimals is None:
            continue
        unit, seconds = 10.0**column.decimals, column.seconds or 1
        exact, nearest = means * seconds, np.rint(means * unit)
        floor = np.where(nearest / unit > means, nearest - 1, nearest)
        fraction = np.where(floor / unit < means, means * unit - floor, 0)
        priority = fraction.copy()  # A mean gains 1 where it must go up, and loses 1 where down.
        for other, rounded in done:
            for sign, crossed in ((1, floor), (-1, floor + 1)):
                parts = (slice(PROBE_VALUES), slice(None))  # Most pairs cross in the first rows.
                if not any((sign * exact[part] < sign * other[part]).any() for part in parts):
                    priority += sign * (sign * crossed / unit * seconds < sign * rounded)
        if column.seconds:
            floor += (priority >= 0.5) & (fraction > 0)
        else:
            order = np.lexsort([lot, -priority, fraction == 0])[: np.count_nonzero(fraction)]
            raised = np.cumsum(sizes[order]) - sizes[order] / 2
            floor[order[raised <= (fraction * sizes).sum()]] += 1
        means[:] = floor / unit + 0.0
        done.append((exact, means * seconds))
