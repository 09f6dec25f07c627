"""Modified LBG, which is Patanè & Russo's Enhanced LBG (2001).

It follows section 4.3.5 of the thesis that docs/thesis.md cites.
A cell's utility is its error over the mean error of the cells. In each LBG iteration, codevectors
of utility below 1 move to cells above 1 (the thesis has this backwards). Their rows join a
neighbour, and a move stands only if the total error falls. At the end, single rows change cells
by the same rule. An iteration costs about what GLA's does.
"""

import functools

import numpy as np

from softvq._core.design.relocation import cheapest_merges
from softvq._core.design.trial_cuts import try_cuts
from softvq._core.rows import sums
from softvq._core.rows.cells import Cells
from softvq._data.source import TrainingSet
from softvq._encodings.centers import Centroids
from softvq._methods import hartigan, lbg, neighbours
from softvq._methods.config import FitConfig
from softvq._methods.relocate import MERGE_PARTNERS, relocate

# Each round of power iteration is a pass over the cell, and gives a truer axis for its cut.
CUT_AXIS_ROUNDS = 10
ROW_SWEEPS = 6  # At the end, each row is offered a move so many times.


def design(data: TrainingSet, config: FitConfig) -> np.ndarray:
    """LBG with relocation in each iteration, and then single-row moves."""
    centroids = lbg.design(data, config, functools.partial(_equalise, data))
    if config.size == 1:
        return centroids
    return hartigan.improve(data, centroids, config, ROW_SWEEPS)


def _equalise(data: TrainingSet, centroids: np.ndarray) -> np.ndarray:
    """The codebook step, and then the moves from cells of low utility to cells of high."""
    size, pool = len(centroids), data.pool
    cells = Cells(data.labels(Centroids(centroids)), size, pool)
    errors = np.zeros(size)
    weights, means = sums.means(data.view, cells, pool, errors)
    high_utility = np.flatnonzero(errors > errors.mean()).astype(np.int32)
    every_row = np.diff(cells.starts)[high_utility]
    gains, halves, _ = try_cuts(
        data.view,
        cells,
        high_utility,
        every_row,
        phase=0,
        rounds=CUT_AXIS_ROUNDS,
        binary=False,
        pool=pool,
    )
    near = neighbours.of_centroids(data.metric, means, min(size, MERGE_PARTNERS), pool)
    costs, partners = cheapest_merges(means, weights, near, binary=False, pool=pool)
    costs[errors >= errors.mean()] = np.inf
    slivers = np.zeros(len(gains), bool)  # none: a cell is cut at most once
    relocate(means, weights, high_utility, gains, halves, slivers, costs, partners, pool)
    return data.metric.centroids(means)
