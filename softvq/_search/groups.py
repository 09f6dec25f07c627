"""Groups of rows within a radius. However many pairs match, memory is linear in the rows.

Each method takes distinct rows with their weights, and returns each row's group and each group's
leader. An earlier row wins a tie.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.matches import BestMatch, Components, MatchList, Neighbours, Sink
from softvq._encodings.centers import Codevectors
from softvq._metrics.base import Metric
from softvq._search.searcher import Searcher
from softvq._utils.progress import Share

# Leaders are chosen from a list of all matches if it has at most so many, and so many for each row.
MAX_LISTED_MATCHES, MAX_LISTED_MATCHES_A_ROW = 2**14, 2

Groups = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Matcher:
    metric: Metric
    radius: float
    pool: ThreadPool

    def among(self, rows: np.ndarray, sink: Sink, progress: Share) -> None:
        searcher = Searcher(self.metric, Codevectors(rows))
        searcher.match(None, self.pool, self.radius, sink, progress)

    def best_matches(
        self, rows: np.ndarray, others: np.ndarray, by_distance: bool, progress: Share
    ) -> np.ndarray:
        """The first of the others that each row matches, or the nearest; -1 if there is none."""
        sink = BestMatch(len(rows), len(others), by_distance)
        if len(rows):
            searcher, view = Searcher(self.metric, Codevectors(others)), self.metric.encoding.view
            searcher.match(view(rows), self.pool, self.radius, sink, progress)
        return sink.others()


def connected(matcher: Matcher, rows: np.ndarray, weights: np.ndarray, progress: Share) -> Groups:
    """Rows that a chain of matches joins are one group: single linkage, cut at the radius."""
    components = Components(len(rows))
    matcher.among(rows, components, progress)
    return components.labels()


def leader(matcher: Matcher, rows: np.ndarray, weights: np.ndarray, progress: Share) -> Groups:
    """A row leads unless it matches an earlier leader (Hartigan 1975). The rest join the nearest."""
    return _led(matcher, rows, True, progress)


def butina(matcher: Matcher, rows: np.ndarray, weights: np.ndarray, progress: Share) -> Groups:
    """The row with the most neighbours takes those that are still free, and so on (Butina 1999)."""
    neighbours = Neighbours(weights)
    matcher.among(rows, neighbours, progress.part(0, 0.5))
    totals = neighbours.totals()
    order = np.argsort(-(totals + weights), kind="stable").astype(np.int32)
    has_match = totals[order] > 0
    matched = order[has_match]
    heads = np.arange(len(rows), dtype=np.int32)  # Each row's leader.
    labels, leaders = _led(matcher, rows.take(matched, axis=0), False, progress.part(0.5, 1))
    heads[matched] = matched[leaders][labels]
    leaders = order[heads[order] == order]
    numbers = np.empty(len(rows), np.int32)
    numbers[leaders] = np.arange(len(leaders), dtype=np.int32)
    return numbers[heads], leaders


def _led(matcher: Matcher, rows: np.ndarray, by_distance: bool, progress: Share) -> Groups:
    """The leaders in the order of the rows, with the first or the nearest for each other row."""
    is_leader = _find_leaders(matcher, rows, progress.part(0, 0.7))
    labels = np.cumsum(is_leader, dtype=np.int32) - 1
    followers, leaders = (rows.compress(chosen, axis=0) for chosen in (~is_leader, is_leader))
    labels[~is_leader] = matcher.best_matches(
        followers, leaders, by_distance, progress.part(0.7, 1)
    )
    return labels, np.flatnonzero(is_leader)


def _find_leaders(matcher: Matcher, rows: np.ndarray, progress: Share) -> np.ndarray:
    """Whether each row matches no earlier leader.

    If the matches are too many to list, the first half of the rows is settled first. Its leaders
    then rule out much of the second half, which is where those matches would have been.
    """
    if len(rows) < 2:
        return np.ones(len(rows), bool)
    limit = MAX_LISTED_MATCHES + MAX_LISTED_MATCHES_A_ROW * len(rows)
    matches = MatchList(len(rows), len(rows), min(limit, np.iinfo(np.int32).max))
    attempt = progress.part(0, 1)
    matcher.among(rows, matches, attempt)
    if matches.is_complete():
        return matches.leaders()
    del matches
    progress = progress.part(attempt.done, 1)
    early, late = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    is_leader = _find_leaders(matcher, early, progress.part(0, 0.3))
    leaders = early.compress(is_leader, axis=0)
    is_free = matcher.best_matches(late, leaders, False, progress.part(0.3, 0.8)) < 0
    del leaders
    is_free[is_free] = _find_leaders(matcher, late.compress(is_free, axis=0), progress.part(0.8, 1))
    return np.concatenate([is_leader, is_free])


METHODS: dict[str, Callable[[Matcher, np.ndarray, np.ndarray, Share], Groups]] = {
    "connected": connected,
    "butina": butina,
    "leader": leader,
}
