"""Modified LBG (the thesis, 4.3.5), which is Patanè & Russo's Enhanced LBG.

A cell's utility is its error over the mean error of the cells. In each LBG iteration, codevectors
of utility below 1 move to cells above 1 (the thesis has this backwards). The old rows join a
neighbour, and a move stands only if the total error falls. At the end, single rows change cells
by the same rule. Per iteration, as GLA.
"""

import functools

import numpy as np

from softvq._core import sums
from softvq._core.cells import Cells
from softvq._core.moves import cheapest_merges
from softvq._core.principal import try_cuts
from softvq._methods import hartigan, lbg
from softvq._methods.relocate import NEIGHBOURS, relocate
from softvq._methods.run import Run
from softvq._sources.source import TrainingSet


def design(data: TrainingSet, run: Run) -> np.ndarray:
    centroids = lbg.design(data, run, functools.partial(_equalise, data))
    return (
        hartigan.improve(data, centroids, run, hartigan.COLD_SWEEPS) if run.size > 1 else centroids
    )


def _equalise(data: TrainingSet, centroids: np.ndarray) -> np.ndarray:
    size, team = len(centroids), data.team
    cells = Cells(data.nearest(centroids, "exact", measure=False)[0], size, team)
    errors = np.zeros(size)
    weights, means = sums.means(data.view, cells, team, errors)
    crowded = np.flatnonzero(errors > errors.mean()).astype(np.int32)
    every_row = np.diff(cells.starts)[crowded]
    gains, halves = try_cuts(data.view, cells, crowded, every_row, 0, 10, False, team)
    neighbours = data.space.neighbours(means, min(size, NEIGHBOURS), team)
    costs, partners = cheapest_merges(means, weights, neighbours, False, team)
    costs[errors >= errors.mean()] = np.inf
    relocate(means, weights, crowded, gains, halves, costs, partners)
    return means
