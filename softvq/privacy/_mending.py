"""Making every method's groups safe, with whole records.

Unsafe groups trade rows with others, at a penalty that rises from round to round, so the cheap
cures come first. The dearest take in rows of other categories, which the group must then blank.
"""

import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool
from softvq.privacy._anneal import Partition
from softvq.privacy._order import is_uniform
from softvq.privacy._problem import Problem
from softvq.privacy._safety import HARMLESS

UNSAFE_COSTS = np.geomspace(3, 30_000, 9)  # Each is tried with every kind of block.
BLOCK_KINDS = [(True, False), (False, False), (False, True), (True, True)]  # (in_strata, nearby)
UNSAFE_GROUP_OFFERS = 1000  # An unsafe group makes this many in a round.
BLANKING_GROUP_OFFERS = 100  # A safe group makes this many, if it blanks cells.
MIN_PENALTY = 1e-6  # Less than this is rounding noise.


def mend(
    problem: Problem, labels: np.ndarray, rng: np.random.Generator, pool: ThreadPool
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's new group, and for each group whether one person still dominates a mean."""
    groups = Partition(problem, labels, rng, pool, mending=True)
    for unsafe_cost in UNSAFE_COSTS:
        was_safe = not groups.unsafe.any()  # Then one last round only saves blanks.
        for in_strata, nearby in BLOCK_KINDS[-1:] if was_safe else BLOCK_KINDS:
            offers = BLANKING_GROUP_OFFERS * (groups.penalties > MIN_PENALTY)
            offers[groups.unsafe] = UNSAFE_GROUP_OFFERS
            if offers.any():
                groups.run_round(offers, 0, unsafe_cost, in_strata, nearby)
        if was_safe and not groups.unsafe.any():
            return groups.labels(), groups.unsafe[groups.sizes > 0]
    groups = Partition(problem, _merge_uniform(problem, groups.labels()), rng, pool, mending=True)
    return groups.labels(), groups.unsafe[groups.sizes > 0]


def _merge_uniform(problem: Problem, labels: np.ndarray) -> np.ndarray:
    """Merge each group that has one sensitive value alone with the next, until there is none."""
    for codes in problem.sensitive.T:
        while (alone := is_uniform(np.where(codes == HARMLESS, np.nan, codes), labels)).any():
            merged = np.cumsum(~alone) - ~alone
            labels = merged[-1] - merged[labels]  # Reversed, so that the last group gets a next.
    return labels
