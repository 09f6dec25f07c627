"""What a method is asked: to group points with little error, within the rules of a release."""

from dataclasses import dataclass, replace

import numpy as np

from softvq.privacy._order import ranks
from softvq.privacy._people import People, count_people, select


@dataclass(frozen=True, eq=False)
class Problem:
    """A group lies within one stratum and has `k` people; there are at most `max_groups`.

    `points` and `gap_axes` are those of `as_points`. `categories` has each row's codes, with 0 for
    a blank, and `strata` numbers its distinct rows. Each stratum has k people and may be a group.
    `amounts` and `sensitive` are what `_safety.py` makes of the rows.
    """

    points: np.ndarray
    gap_axes: np.ndarray
    categories: np.ndarray
    strata: np.ndarray
    people: People
    amounts: np.ndarray
    sensitive: np.ndarray
    dominance: float
    k: int
    max_groups: int

    @property
    def is_limited(self) -> bool:
        """Whether `max_groups` is fewer than k alone would allow."""
        return self.max_groups < int((np.bincount(self.strata) // self.k).sum())

    def quotas(self) -> np.ndarray:
        """The most groups in each stratum: one each, and the rest in proportion to the rows."""
        quotas = np.bincount(self.strata) // self.k
        if not self.is_limited:
            return quotas
        wanted = np.concatenate([[0], np.cumsum(quotas - 1)])
        return 1 + np.diff(wanted * (self.max_groups - len(quotas)) // wanted[-1])

    def of_rows(self, rows: np.ndarray) -> "Problem":
        names = ("points", "categories", "strata", "amounts", "sensitive")
        arrays = {name: getattr(self, name).take(rows, axis=0) for name in names}
        return replace(self, people=select(self.people, rows), **arrays)

    def divided_by_gaps(self) -> "Problem":
        """With gaps and values in separate strata, wherever both sides have k people."""
        strata = self.strata
        masks = [self.points[:, axis] > 0 for axis in np.unique(self.gap_axes[self.gap_axes >= 0])]
        for gaps in sorted(masks, key=np.count_nonzero, reverse=True):
            sides = count_people(2 * strata + gaps, self.people, 2 * int(strata.max()) + 2)
            divisible = sides.reshape(-1, 2).min(axis=1) >= self.k
            if len(divisible) + divisible.sum() <= self.max_groups:
                strata = ranks([2 * strata + (gaps & divisible[strata])])
        return replace(self, strata=strata)
