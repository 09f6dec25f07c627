"""The optimal scalar quantizer.

At a price per cell, dynamic programming finds the best intervals in O(N log N) time and O(N)
memory. The least error is convex in the number of cells, so some price gives exactly M, or two
partitions tie around M and can be spliced.
"""

import numpy as np

from softvq._core.intervals import Intervals
from softvq._methods.run import Run
from softvq._sources.source import TrainingSet

GUESSES = 8


def design(data: TrainingSet, run: Run) -> np.ndarray:
    order = np.argsort(data.rows[:, 0], kind="stable")
    bounds = _bounds(
        Intervals(data.rows[order, 0].astype(float), data.counts[order]), data.n_rows, run
    )
    labels = np.empty(data.n_rows, np.int32)
    labels[order] = np.repeat(np.arange(run.size), np.diff(bounds))
    return data.means(labels, run.size)


def _bounds(intervals: Intervals, n: int, run: Run) -> np.ndarray:
    few, few_error = np.array([0, n]), intervals.error(0, n)
    many, many_error = np.arange(n + 1), 0.0
    wanted = run.size + 1
    guess, tries = 2 * few_error / run.size**3, 0
    while len(few) != wanted:
        # The error of smooth data falls as 1 / M^2, which gives good guesses. The slope between
        # the two partitions in hand is slower but sure.
        guessing = tries < GUESSES
        price = guess if guessing else (few_error - many_error) / (len(many) - len(few))
        bounds, error = intervals.cheapest(price)
        if len(few) < len(bounds) <= wanted:
            few, few_error = bounds, error
        elif wanted < len(bounds) < len(many):
            many, many_error = bounds, error
        elif not guessing:
            return _splice(few, many, wanted)
        ratio = (len(bounds) - 1) / run.size
        guess, tries = guess * ratio * ratio * ratio, tries + 1
        run.progress(tries, tries + 2)
    return few


def _splice(few: np.ndarray, many: np.ndarray, wanted: int) -> np.ndarray:
    """Both are best at one price. Where an interval of `many` lies inside one of `few`, changing
    from one to the other is best too; there is such a place for every count between."""
    shift = wanted - len(few)
    i = int(np.argmax(many[shift + 1 :][: len(few) - 1] <= few[1:]))
    return np.concatenate([many[: i + shift + 1], few[i + 1 :]])
