"""When a group of k people would still give one of them away.

It does if one person makes up too much of a mean, since size × mean is then close to that person's
value; this is the dominance rule of official statistics. It also does if all its rows have one
value of a sensitive column. This file says what each row brings; `_regroup.pyx` judges the groups.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from softvq.privacy._columns import NumericColumn, Scale, headroom
from softvq.privacy._people import People, count_people, select

MIN_COMMON_SHARE = 0.1  # Outsiders can guess a column's commonest value if this share has it.
MAX_COVER_GROUPS = 3  # A value is withheld unless this many groups' worth of others could hide it.
MAX_UNEXPLAINED = 1e-4  # A column follows from the others if they leave this share of its variance.
HARMLESS = -1  # A sensitive value with this code may fill a group.


def sensitive_codes(codes: np.ndarray) -> np.ndarray:
    """The codes of a sensitive column, with `HARMLESS` for a value that most rows have."""
    return np.where(2 * np.bincount(codes)[codes] > len(codes), HARMLESS, codes)


def amounts_of(
    columns: Sequence[NumericColumn], n_rows: int, people: People, k: int, dominance: float
) -> tuple[np.ndarray, np.ndarray]:
    """The rows' amounts, and a mask of the rows with an amount that no group could hide.

    An amount is a value's distance from an origin, so there is a column of them for each origin of
    each numeric column. It is negated if the value is exempt, and cannot single a person out.
    """
    found, withheld = [], np.zeros(n_rows, bool)
    guarded = columns if dominance < 1 else []
    for column, values in zip(guarded, _best_guesses(guarded), strict=True):
        known = column.known
        distinct, codes, counts = np.unique(values[known], return_inverse=True, return_counts=True)
        rare = known.copy()
        rare[known] = count_people(codes, select(people, known))[codes] < k
        common = distinct[counts >= max(counts.max(), MIN_COMMON_SHARE * len(codes), 2)]
        for origin in np.union1d(common, [] if column.seconds else [0]):
            distances = np.abs(values - origin)
            largest, least_cover = distances[rare].max(initial=0), (k - 1) * distances.min()
            # Where all are much alike, as heights are, only someone with many rows can dominate.
            if (1 - dominance) * largest > dominance * least_cover * (people is None):
                found.append(np.where(rare, distances, -distances))
                withheld[_beyond_cover(found[-1], people, k, dominance)] = True
    amounts = np.array(found).reshape(len(found), n_rows).T.copy()
    amounts[withheld] = -np.inf  # Such a row's group publishes no mean, so nobody dominates it.
    return amounts, withheld


def _best_guesses(columns: Sequence[NumericColumn]) -> Iterator[np.ndarray]:
    """Each column's values, scaled so that their sums are finite, with a guess for each gap.

    A mean that is published as a gap must be safe too, since it may follow from other columns, as
    a fee does from a total and a base. If such a sum holds in the complete rows, or with zeros for
    the gaps, the guess is 0, which hides nobody. Otherwise it is the median.
    """
    complete, is_sum = np.all([c.known for c in columns], axis=0), np.zeros(len(columns), bool)
    for rows in () if complete.all() else (complete, np.ones_like(complete)):
        if np.count_nonzero(rows) > 2 * len(columns):  # Any few rows would fit some sum.
            filled = (np.nan_to_num(column.values[rows]) for column in columns)
            scores = np.array([Scale(each).scores(each) for each in filled])
            # The inverse of the correlations has 1 / (1 - R²) on its diagonal.
            correlations = scores @ scores.T / scores.shape[1] + 1e-12 * np.eye(len(scores))
            is_sum |= np.diag(np.linalg.inv(correlations)) * MAX_UNEXPLAINED > 1
    for column, gaps_are_zeros in zip(columns, is_sum, strict=True):
        values = np.ldexp(column.values, -headroom(column.values[column.known]))
        guess = 0 if gaps_are_zeros and not column.seconds else np.median(values[column.known])
        yield np.where(column.known, values, guess)


def _beyond_cover(amounts: np.ndarray, people: People, k: int, dominance: float) -> np.ndarray:
    """The rows that would dominate even a group with the next largest amounts of other people."""
    order = np.argsort(-np.abs(amounts), kind="stable")
    owners = order if people is None else people[order]
    n_cover = MAX_COVER_GROUPS * max(k, math.ceil(1 / dominance))
    # One person's rows may stand in the way, so the search looks that much further.
    reach = n_cover + int(np.bincount(owners).max())
    for place, row in enumerate(order):
        following = slice(place, place + reach)
        cover = np.abs(amounts[order[following][owners[following] != owners[place]][:n_cover]])
        if amounts[row] <= dominance * (amounts[row] + cover.sum()) or amounts[row] <= 0:
            return order[:place]
    return order
