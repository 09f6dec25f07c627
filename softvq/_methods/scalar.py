"""The optimal scalar quantizer.

At a price per cell, dynamic programming finds the best intervals in O(N log N) time and O(N)
memory. The least error is convex in the number of cells, so some price gives exactly M, or two
partitions tie around M and can be spliced (Aggarwal, Schieber & Tokuyama 1994).
"""

import numpy as np

from softvq._core.design.scalar import Intervals
from softvq._data.source import TrainingSet
from softvq._methods.config import FitConfig

PRICE_GUESSES = 8  # After so many, each of which takes a pass, the sure search takes over.


def design(data: TrainingSet, config: FitConfig) -> np.ndarray:
    """The means of the best intervals."""
    order = np.argsort(data.rows[:, 0], kind="stable")
    bounds = _bounds(
        Intervals(data.rows[order, 0].astype(float), data.counts[order]), data.n_rows, config
    )
    labels = np.empty(data.n_rows, np.int32)
    labels[order] = np.repeat(np.arange(config.size), np.diff(bounds))
    return data.centroids(labels, config.size)


def _bounds(intervals: Intervals, n: int, config: FitConfig) -> np.ndarray:
    """The bounds of the best `config.size` intervals of n values.

    `few` and `many` are the best partitions found so far with too few and too many intervals.
    """
    few, few_error = np.array([0, n]), intervals.total_error()
    many, many_error = np.arange(n + 1), 0.0
    wanted = config.size + 1
    guess, tries = 2 * few_error / config.size**3, 0
    while len(few) != wanted:
        # The error of smooth data falls as 1 / M^2, and so the right price as 1 / M^3. The slope
        # between `few` and `many` is a slower guide, but finds a partition between them if any is.
        guessing = tries < PRICE_GUESSES
        price = guess if guessing else (few_error - many_error) / (len(many) - len(few))
        bounds, error = intervals.cheapest(price)
        if len(few) < len(bounds) <= wanted:
            few, few_error = bounds, error
        elif wanted < len(bounds) < len(many):
            many, many_error = bounds, error
        elif not guessing:
            return _splice(few, many, wanted)
        ratio = (len(bounds) - 1) / config.size
        guess, tries = guess * ratio * ratio * ratio, tries + 1
        config.monitor.report(tries, tries + 2)
    return few


def _splice(few: np.ndarray, many: np.ndarray, wanted: int) -> np.ndarray:
    """A best partition with `wanted` bounds, from two that are both best at one price.

    Where an interval of `many` lies inside one of `few`, starting as `many` and ending as `few` is
    best too. There is such a place for every count between theirs.
    """
    shift = wanted - len(few)
    i = int(np.argmax(many[shift + 1 :][: len(few) - 1] <= few[1:]))
    return np.concatenate([many[: i + shift + 1], few[i + 1 :]])
