"""Groups of rows within a radius. However many pairs match, memory is linear in the rows.

Each method returns each row's group and each group's leader.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from softvq._core.rows.distinct import collapse
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.matches import BestMatch, Components, MatchList, Neighbours, Sink
from softvq._encodings.centers import Codevectors
from softvq._metrics.base import Metric
from softvq._search.searcher import Searcher
from softvq._utils.progress import Share

# Leaders are chosen from a list of all matches if it has at most so many, and so many for each row.
MAX_LISTED_MATCHES, MAX_LISTED_MATCHES_A_ROW = 2**14, 2
# Copies are set aside first if they make more than so many pairs for each row. Fewer are quicker
# to treat as any other matches.
MAX_EQUAL_PAIRS_A_ROW = 0.25
# Copies and matches are foreseen from samples of so many times the root of the number of rows.
COPIES_SAMPLE_FACTOR, MATCHES_SAMPLE_FACTOR = 16, 4

Groups = tuple[np.ndarray, np.ndarray]


def _sample(n_rows: int, factor: int) -> tuple[np.ndarray, float]:
    """Some rows at random, and how many pairs of all the rows each pair of these stands for."""
    size = min(n_rows, factor * math.isqrt(n_rows))
    sample = np.random.default_rng(0).choice(n_rows, size, replace=False)
    return sample.astype(np.int32), (n_rows / size) ** 2


@dataclass(frozen=True)
class Matcher:
    metric: Metric
    radius: float
    pool: ThreadPool

    def among(self, rows: np.ndarray, sink: Sink, progress: Share) -> None:
        searcher = Searcher(self.metric, Codevectors(rows))
        searcher.match(None, self.pool, self.radius, sink, progress)

    def listed(self, rows: np.ndarray, progress: Share) -> MatchList | None:
        """All the matches among the rows, or None if they are too many to keep."""
        limit = MAX_LISTED_MATCHES + MAX_LISTED_MATCHES_A_ROW * len(rows)
        if math.comb(len(rows), 2) > limit:  # A sample spares most searches that would be in vain.
            sample, scale = _sample(len(rows), MATCHES_SAMPLE_FACTOR)
            self.among(rows[sample], counter := Sink(len(sample), len(sample)), Share())
            if counter.count * scale > limit:
                return None
        matches = MatchList(len(rows), len(rows), min(limit, np.iinfo(np.int32).max))
        self.among(rows, matches, progress)
        return matches if matches.is_complete() else None

    def best_matches(
        self, rows: np.ndarray, others: np.ndarray, by_distance: bool, progress: Share
    ) -> np.ndarray:
        """The first of the others that each row matches, or the nearest; -1 if there is none."""
        sink = BestMatch(len(rows), len(others), by_distance)
        if len(rows):
            searcher, view = Searcher(self.metric, Codevectors(others)), self.metric.encoding.view
            searcher.match(view(rows), self.pool, self.radius, sink, progress)
        return sink.others()


class Distinct:
    """The rows in their order, less the later copies of each if there are many."""

    def __init__(self, matcher: Matcher, rows: np.ndarray) -> None:
        self.rows = rows
        self._firsts: np.ndarray | None = None  # Where each of `rows` is among all.
        self._places: np.ndarray | None = None  # Where each of all is among `rows`.
        view, pool = matcher.metric.encoding.view, matcher.pool
        sample, scale = _sample(len(rows), COPIES_SAMPLE_FACTOR)
        copies = collapse(view(rows, index=sample), pool, copy=False)[1]
        equal_pairs = (copies * (copies - 1)).sum() / 2 * scale
        if equal_pairs > MAX_EQUAL_PAIRS_A_ROW * len(rows):
            firsts, places = collapse(view(rows), pool, copy=False)[::2]
            firsts = firsts[places]  # The first copy of each row.
            is_first = firsts == np.arange(len(rows), dtype=np.int32)
            self._places = (np.cumsum(is_first, dtype=np.int32) - 1)[firsts]
            self.rows, self._firsts = rows.compress(is_first, axis=0), firsts[is_first]

    def copies(self) -> np.ndarray:
        """How many rows each stands for."""
        if self._places is None:
            return np.ones(len(self.rows), np.int32)
        return np.bincount(self._places).astype(np.int32)

    def expand(self, labels: np.ndarray, leaders: np.ndarray) -> Groups:
        """The groups of all the rows, from those of these."""
        if self._firsts is None:
            return labels, leaders
        return labels[self._places], self._firsts[leaders]


def connected(matcher: Matcher, rows: np.ndarray, progress: Share) -> Groups:
    """Rows that a chain of matches joins are one group: single linkage, cut at the radius."""
    distinct = Distinct(matcher, rows)
    components = Components(len(distinct.rows))
    matcher.among(distinct.rows, components, progress)
    return distinct.expand(*components.labels())


def leader(matcher: Matcher, rows: np.ndarray, progress: Share) -> Groups:
    """A row leads unless it matches an earlier leader (Hartigan 1975). Others join the nearest."""
    distinct = Distinct(matcher, rows)
    return distinct.expand(*_led(matcher, distinct.rows, True, progress))


def butina(matcher: Matcher, rows: np.ndarray, progress: Share) -> Groups:
    """The row with the most neighbours takes those that are still free, and so on (Butina 1999)."""
    distinct = Distinct(matcher, rows[::-1].copy())  # In RDKit the last row wins a tie.
    order, is_alone = _by_neighbours(matcher, distinct, progress.part(0, 0.5))
    matched = order[~is_alone]
    labels, leaders = _led(matcher, distinct.rows.take(matched, 0), False, progress.part(0.5, 1))
    heads = np.arange(len(order), dtype=np.int32)  # Each row's leader.
    heads[matched] = matched[leaders][labels]
    leaders = order[heads[order] == order]
    numbers = np.empty(len(order), np.int32)
    numbers[leaders] = np.arange(len(leaders), dtype=np.int32)
    labels, leaders = distinct.expand(numbers[heads], leaders)
    return labels[::-1].copy(), len(rows) - 1 - leaders


def _by_neighbours(
    matcher: Matcher, distinct: Distinct, progress: Share
) -> tuple[np.ndarray, np.ndarray]:
    """The rows from the most neighbours down, copies included; and which of them match no other."""
    copies = distinct.copies()
    neighbours = Neighbours(copies)
    matcher.among(distinct.rows, neighbours, progress)
    totals = neighbours.totals()
    order = np.argsort(-(totals + copies), kind="stable").astype(np.int32)
    return order, totals[order] == 0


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
    attempt = progress.part(0, 1)
    if (matches := matcher.listed(rows, attempt)) is not None:
        return matches.leaders()
    progress = progress.part(attempt.done, 1)
    early, late = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    is_leader = _find_leaders(matcher, early, progress.part(0, 0.3))
    leaders = early.compress(is_leader, axis=0)
    is_free = matcher.best_matches(late, leaders, False, progress.part(0.3, 0.8)) < 0
    del leaders
    is_free[is_free] = _find_leaders(matcher, late.compress(is_free, axis=0), progress.part(0.8, 1))
    return np.concatenate([is_leader, is_free])


METHODS: dict[str, Callable[[Matcher, np.ndarray, Share], Groups]] = {
    "connected": connected,
    "butina": butina,
    "leader": leader,
}
