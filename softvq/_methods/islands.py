"""*Islands*: groups of cells that lie apart from all others, and what their lack of room costs.

Within an island, a row that finds its cell full has a short way to go. If the whole island is
full, some rows must cross to another, and no iteration brings a codevector over to spare them that.
"""

import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.block import Block
from softvq._encodings.centers import Codevectors
from softvq._search.codes import squared_error
from softvq._search.groups import Matcher, connected
from softvq._utils.progress import Share

# A row that must cross is charged this share of the squared distance between the middles of the
# islands, since it leaves from a shore, and draws its new codevector towards itself.
CROSSING_SHARE = 0.5


class Islands:
    """Codevectors within a squared distance of `reach` are on one island.

    Cells have room for `cap` rows, and a row that crosses has this weight. `counts` are the rows
    that are nearest to each codevector.
    """

    def __init__(
        self, points: np.ndarray, reach: float, cap: int, row_weight: float, pool: ThreadPool
    ) -> None:
        metric, self._cap = squared_error(points), cap
        labels, firsts = connected(Matcher(metric, reach, pool), points, Share())
        middles = Block(metric, points, None, pool).centroids(labels, len(firsts))
        gaps = Block(metric, middles, None, pool).nearest(Codevectors(middles), 2, measure=True)[1]
        self.count, self._labels = len(firsts), labels
        self._charges = CROSSING_SHARE * row_weight * gaps[labels, -1]

    def overflows(self, counts: np.ndarray) -> np.ndarray:
        """For each cell, the rows that its island has no room for; below 0 if it has more room."""
        return np.bincount(self._labels, counts - self._cap)[self._labels]

    def cut_gains(self, counts: np.ndarray, cut: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """The gains of cutting these cells, with the crossings that each spares after the better
        cuts of its island. One that spares none gains nothing."""
        left = self.overflows(counts)[cut] - self._cap * _ranks(-gains, self._labels[cut])
        return np.where(left > 0, gains + self._charges[cut] * np.minimum(left, self._cap), 0)

    def merge_costs(self, counts: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """The costs of freeing each codevector, with the crossings that this would force after the
        cheaper merges of its island."""
        left = self.overflows(counts) + self._cap * (1 + _ranks(costs, self._labels))
        return costs + self._charges * np.clip(left, 0, self._cap)


def _ranks(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each value's place among those of its group, from 0 for the least."""
    order, ranks = np.lexsort((values, groups)), np.empty(len(values), np.intp)
    ranks[order] = np.arange(len(values)) - groups[order].searchsorted(groups[order])
    return ranks
