"""Finding the rows of a table that are the sum or the mean of the others.

Labels play no part. A row is a summary if it agrees with the arithmetic in at least half of its
columns, and a real record would hardly do so by chance.
"""

import numpy as np
from numpy.typing import NDArray

_LAST_ROWS = 2  # a sum and a mean, in either order
_FOOTER = 8  # rows at the end, where a sum or a mean may be followed by other statistics
# The chance of a coincidence that we accept. Many records lie near the mean, few near the sum,
# unless the table has fewer than `_FEW_ROWS`.
_SUM_CHANCE, _DOUBTED_CHANCE, _MEAN_CHANCE = 0.02, 1e-3, 1e-4
_FEW_ROWS = 10
_MIN_WITH_SUBTOTALS = 7  # rows: two parts of two records, their sums and the total
_ROUNDING = 0.005  # how far a sum may be from that of its rounded terms, as a share of it


def columns_needed(n_rows: int) -> int:
    """How many columns are worth looking at. The more rows, the rarer a coincidence in one."""
    return 64 if n_rows < 10_000 else 8


def summary_rows(values: NDArray[np.float64]) -> list[int]:
    """The rows of `values` (NaN for a gap) that are a sum, anywhere, or a mean, at the end."""
    chance = _DOUBTED_CHANCE if len(values) < _FEW_ROWS else _SUM_CHANCE
    for count in range(_LAST_ROWS, 0, -1):
        body, last = values[:-count], values[-count:]
        if len(body) > 1 and all(_is_sum(row, body, chance) or _is_mean(row, body) for row in last):
            # A last row may have summed the totals above it too.
            return summary_rows(body) + list(range(len(body), len(values)))
    row = _largest_row(values)
    return [row] if _is_sum(values[row], np.delete(values, row, axis=0), chance) else []


def doubtful_row(values: NDArray[np.float64]) -> int | None:
    """A row that seems to sum up others, in a table that has no `summary_rows`.

    It may be a total by chance, or the first of several statistics, or a sign of subtotals: a
    grand total, which is half the sum of all other rows, or the sum of the rows just above it.
    """
    row, last = _largest_row(values), len(values) - 1
    others = np.delete(values, row, axis=0)
    if _is_sum(values[row], others, _SUM_CHANCE):
        return row
    if len(values) >= _MIN_WITH_SUBTOTALS:
        if _is_sum(2 * values[row], others):
            return row
        lead = np.nan_to_num(values[::-1, np.nan_to_num(np.abs(values[last])).argmax()])
        count = 1 + int(np.abs(np.cumsum(lead[1:]) - lead[0]).argmin())
        if _is_sum(values[last], values[last - count : last]):
            return last
    for at in range(max(last - _FOOTER, 3), last):
        if _is_sum(values[at], values[:at]) or _is_mean(values[at], values[:at]):
            return at
    return None


def _largest_row(values: NDArray[np.float64]) -> int:
    """The row that holds the largest value of the most columns."""
    sizes = np.nan_to_num(np.abs(values))
    return int(((sizes == sizes.max(axis=0)) & (sizes > 0)).sum(axis=1).argmax())


def _is_sum(
    row: NDArray[np.float64], others: NDArray[np.float64], chance: float = _DOUBTED_CHANCE
) -> bool:
    if len(others) < 2:
        return False
    size = np.abs(row)
    miss, unit = np.abs(row - np.nansum(others, axis=0)), _last_digit(row)
    agrees = miss <= np.minimum(_ROUNDING * size, unit * (len(others) + 1) / 2)
    if not agrees.any():
        return False
    sizes = np.nan_to_num(np.abs(others))
    if agrees.sum() == 1:  # or else 1024 would be the rounded sum of 1, 2, 4, ..., 512
        agrees &= (miss == 0) | (others % 1 > 0).any(axis=0)
    telling = agrees & (size > sizes.max(axis=0))  # so the sum has two terms or more
    # A row of totals may give the mean where a sum would make no sense, as for ages.
    fits = (agrees | _equals_mean(row, others))[size > 0]
    if np.count_nonzero(sizes[:, telling]) < 3 or 2 * fits.sum() < len(fits):
        return False
    if not fits.all():  # the columns that disagree speak for a record
        chance = min(chance, _DOUBTED_CHANCE)
    return np.prod(np.maximum(2 * miss, unit)[telling] / size[telling]) <= chance


def _is_mean(row: NDArray[np.float64], others: NDArray[np.float64]) -> bool:
    given = (j for j in range(len(row)) if not (np.isnan(row[j]) or np.isnan(others[:, j]).all()))
    chance = 1.0
    for j in given:  # one by one, since the first usually settles it
        value, column = row[j : j + 1], others[:, j : j + 1]
        if not _equals_mean(value, column)[0]:
            return False
        unit = _last_digit(value)[0]
        chance *= unit / max(np.nanstd(column), unit)
    return bool(chance <= _MEAN_CHANCE)


def _equals_mean(row: NDArray[np.float64], others: NDArray[np.float64]) -> NDArray[np.bool_]:
    """For each column, whether the row has the mean of the others, as far as its digits go."""
    means = np.nansum(others, axis=0) / np.maximum((others == others).sum(axis=0), 1)
    return np.abs(row - means) <= 0.501 * _last_digit(row)


def _last_digit(row: NDArray[np.float64]) -> NDArray[np.float64]:
    """The worth of the last decimal of each number: 1 for 120, and 0.01 for 3.25."""
    decimals = [len(np.format_float_positional(x, 6, trim="-").partition(".")[2]) for x in row]
    return 10.0 ** -np.array(decimals, float)
