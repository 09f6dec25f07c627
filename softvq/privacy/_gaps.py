"""How gaps count in the grouping: as strata where that is cheap, and otherwise as a distance."""

import numpy as np

from softvq.privacy._columns import NumericColumn
from softvq.privacy._order import ranks
from softvq.privacy._people import People, count_people

# Columns whose gaps may divide the strata. Each one can double their number, and small strata
# lose much of the other columns.
MAX_DIVIDING = 4
# In standard deviations, from a gap to the mean of a nearly complete column. More keeps gaps
# together better, and loses more of the values.
GAP_DISTANCE = 2.0


def coordinates(
    columns: list[NumericColumn], values: list[np.ndarray], n_rows: int, gapped: list[int]
) -> np.ndarray:
    """Rows of z-scores, then a coordinate for having a gap in each of the columns `gapped`.

    Constant columns are left out; if that leaves nothing, there is one coordinate of zeros.
    """
    varying = [at for at, column in enumerate(columns) if column.varies]
    points = np.zeros((n_rows, max(1, len(varying) + len(gapped))))
    for place, at in enumerate(varying):
        points[:, place] = columns[at].scores(values[at])
    for place, at in enumerate(gapped, len(varying)):
        # The rarer the values, the more of the column is lost with each one that lands among gaps.
        points[:, place] = np.isnan(values[at]) * (GAP_DISTANCE / np.sqrt(columns[at].known.mean()))
    return points


def with_gaps(columns: list[NumericColumn], strata: np.ndarray | None = None) -> list[int]:
    """The columns that have both gaps and values, within one stratum if strata are given."""

    def is_mixed(known: np.ndarray) -> bool:
        return strata is None or bool(np.isin(strata[~known], strata[known]).any())

    return [at for at, each in enumerate(columns) if not each.known.all() and is_mixed(each.known)]


def divide_by_gaps(
    strata: np.ndarray, columns: list[NumericColumn], people: People, k: int, most_strata: int
) -> np.ndarray:
    """Part the rows with a gap from those with a value, wherever both sides have k people."""
    masks = [columns[at].known for at in with_gaps(columns)]
    n_dividing = 0
    for known in sorted(masks, key=np.count_nonzero):
        sides = count_people(2 * strata + known, people, 2 * int(strata.max()) + 2)
        divisible = sides.reshape(-1, 2).min(axis=1) >= k
        if divisible.any() and len(divisible) + divisible.sum() <= most_strata:
            strata = ranks([2 * strata + (known & divisible[strata])])
            n_dividing += 1
            if n_dividing == MAX_DIVIDING:
                break
    return strata
