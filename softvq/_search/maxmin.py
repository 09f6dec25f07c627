"""MaxMin: picking rows one by one, each the farthest from those before it (Gonzalez 1985).

A row's *gap* is its distance to the nearest pick, which can only fall. So a gap that is out of date
is an upper bound, and the row need not meet the newer picks until that bound is among the highest.

A round takes the rows with the highest bounds, and brings their gaps up to date in one search. It
then picks among them for as long as one beats the bounds of all the rows that it did not take.
"""

import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool
from softvq._encodings.centers import Codevectors
from softvq._metrics.base import Metric
from softvq._search.searcher import Searcher
from softvq._utils.progress import Share

# A round takes one row in so many. With more, rows meet picks sooner than they must; with fewer,
# more time goes on choosing them.
TAKEN_ONE_IN, MIN_TAKEN_ROWS = 8, 256


def maxmin(
    metric: Metric, rows: np.ndarray, n: int, first: int, pool: ThreadPool, progress: Share
) -> np.ndarray:
    def searcher(chosen: np.ndarray) -> Searcher:
        return Searcher(metric, Codevectors(rows.take(chosen, axis=0)))

    picks, gaps = np.array([first], np.int64), np.full(len(rows), np.inf)
    n_met = np.zeros(len(rows), np.int32)  # The picks that each row's gap takes in.
    gaps[first] = -1  # A pick is never taken again.
    while len(picks) < n:
        count = min(max(MIN_TAKEN_ROWS, len(rows) // TAKEN_ONE_IN), len(rows) - len(picks))
        taken, floors = _highest(gaps, count)
        if (oldest := n_met[taken].min()) < len(picks):
            view = metric.encoding.view(rows.take(taken, axis=0))
            scores = searcher(picks[oldest:]).nearest(view, pool, measure=True)[1]
            gaps[taken], n_met[taken] = np.minimum(gaps[taken], scores[:, 0]), len(picks)
        is_high = gaps[taken] >= floors
        if is_high.any():
            rivals, floors = taken[is_high], floors[is_high]
            lowered = gaps[rivals]
            new = rivals[searcher(rivals).farthest_first(lowered, floors, n - len(picks), pool)]
            gaps[rivals] = lowered
            gaps[new], picks = -1, np.concatenate([picks, new])
        progress(len(picks) / n)
    return picks


def _highest(gaps: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows with the `count` highest gaps, and the least gap with which each beats the rest.

    The first row wins a tie.
    """
    bar = np.partition(gaps, -count)[-count]
    is_taken = gaps > bar
    ties = np.flatnonzero(gaps == bar)[: count - np.count_nonzero(is_taken)]
    is_taken[ties] = True
    taken = np.flatnonzero(is_taken)
    return taken, np.where(taken <= ties[-1], bar, np.nextafter(bar, np.inf))
