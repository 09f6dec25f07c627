"""The default method under Jaccard distance: a Hamming codebook, refined.

Under Hamming distance, sparse rows that fit nowhere collect around a nearly empty codevector, and
all codevectors have too few bits. Rounds of GLA with Jaccard's own codebook step (see
`_core/design/set_medians.pyx`) mend both. Between them, swaps move the codevectors of least use
to rows that do more, so the error never rises.
"""

import math
from dataclasses import dataclass

import numpy as np

from softvq._core.rows.cells import Cells
from softvq._data.block import Block
from softvq._data.source import TrainingSet
from softvq._encodings.centers import Codevectors
from softvq._methods.annealed_lloyd import own_first
from softvq._methods.config import FitConfig
from softvq._methods.swaps import Swapper
from softvq._metrics.jaccard import Jaccard

# In each cycle of rounds, swaps take the place of one search. By then the codevectors are good
# enough for a fair contest with rows.
CYCLE_ROUNDS, SWAP_ROUND = 6, 2


@dataclass(frozen=True)
class SetMedians:
    rounds: int
    offers: int  # The rows that are offered as swaps. As many as the codevectors cost one search.
    listed: int  # The codevectors that a row meets in a round without swaps, after the first.


def refine(
    data: TrainingSet, codevectors: np.ndarray, plan: SetMedians, config: FitConfig
) -> np.ndarray:
    """Lower the Jaccard error of these codevectors."""
    metric, size, monitor, pool = data.metric, len(codevectors), config.monitor, data.pool
    assert isinstance(metric, Jaccard)
    rounds = monitor.allowed(plan.rounds)
    cells, lists = None, None
    for done in range(rounds):
        centers = Codevectors(codevectors)
        if done % CYCLE_ROUNDS == SWAP_ROUND and plan.offers > 0:
            swapper = Swapper(data, codevectors)
            swapper.offer(_drawn(data, plan.offers // math.ceil(rounds / CYCLE_ROUNDS), config))
            codevectors, cells = swapper.codevectors, Cells(swapper.labels(), size, pool)
            del swapper
            lists = None
        elif cells is None:
            cells = Cells(data.labels(centers), size, pool)
        else:
            if lists is None:
                codebook = Block.of_centers(metric, centers, pool)
                lists = own_first(codebook.nearest(centers, plan.listed)[0])
            labels, _ = data.nearest_listed(centers, cells, lists)
            cells = Cells(labels.ravel(), size, pool, cells.order)
        codevectors = metric.set_medians(data.view, cells, codevectors, pool)
        monitor.improved(data.encoding, codevectors, rounds - done - 1)
    return codevectors


def _drawn(data: TrainingSet, count: int, config: FitConfig) -> np.ndarray:
    """The numbers of distinct rows, drawn by weight."""
    chances = None if data.weights is None else data.weights / data.weight
    return config.rng.choice(data.n_rows, min(count, data.n_rows), False, chances)
