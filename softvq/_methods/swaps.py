"""Rows that take the place of codevectors, by the swaps of PAM (Kaufman & Rousseeuw 1990).

Offering a row takes O(N D) time. Memory is two copies of the rows, and 50 to 250 bytes for each.
"""

import numpy as np

from softvq._core.design.swaps import Swaps
from softvq._data.source import TrainingSet
from softvq._encodings.centers import Codevectors
from softvq._search.routes import Form
from softvq._search.searcher import Searcher

# Rows offered at once. More keep the threads busier, but the swaps in a batch hide others' gains.
MAX_IN_BATCH, MAX_BATCH_BITS = 256, 2**22


class Swapper:
    """Codevectors of bits, which each offered row may join if it lowers the error."""

    def __init__(self, data: TrainingSet, codevectors: np.ndarray) -> None:
        self.codevectors, self.n_swaps = codevectors.copy(), 0
        self._data = data
        sliced = Searcher(data.metric, Codevectors(data.rows)).form(Form.SLICED, data.pool)
        self._swaps = Swaps(sliced, data.counts, len(codevectors))
        self._batch = min(MAX_IN_BATCH, MAX_BATCH_BITS // data.metric.dim, 2 * len(codevectors))

    def offer(self, candidates: np.ndarray) -> np.ndarray:
        """Offer the rows with these numbers, in turn. Returns the change in error that the best
        swap of each would have made; those with a gain were made."""
        changes = np.empty(len(candidates))
        for at in range(0, len(candidates), self._batch):
            batch = candidates[at : at + self._batch].astype(np.int32)
            self._refresh()
            replaced, changes[at : at + len(batch)] = self._swaps.offer(batch, self._data.pool)
            made = np.flatnonzero(replaced >= 0)[::-1]
            places, last = np.unique(replaced[made], return_index=True)
            self.codevectors[places] = self._data.take(batch[made[last]])
            self.n_swaps += len(made)
        return changes

    def labels(self) -> np.ndarray:
        """A nearest codevector for each row."""
        self._refresh()
        return self._swaps.labels()

    def _refresh(self) -> None:
        data, stale = self._data, self._swaps.stale_rows()
        if len(stale):
            rows = data.part(stale.astype(np.int32))
            self._swaps.refresh(stale, *rows.nearest(Codevectors(self.codevectors), 2, True))
