"""The default method's recipes for real vectors: as they are, rounded to bytes, or sparse."""

import itertools
from dataclasses import replace

import numpy as np

from softvq._data.source import TrainingSet
from softvq._methods import flat, gla, hartigan, pnn
from softvq._methods.annealed_lloyd import Tuning
from softvq._methods.config import FitConfig
from softvq._methods.flat import Plan, Stages
from softvq._methods.neighbours import is_large
from softvq._methods.relocate import Relocation
from softvq._metrics.base import Centroids
from softvq._utils.limits import MAX_PNN_ROWS

PLAN = Plan(20, Tuning(relocation=Relocation()), Stages(length=3))

# PNN falls into other traps than the passes do, so it gets a try where it is cheap: while
# rows² × (components + PNN_OVERHEAD) is under PNN_WORK.
PNN_WORK, PNN_OVERHEAD, PNN_REFINEMENTS = 1e9, 8, 3
BOTH_STARTS_EFFORT = 2  # from which both results go on to Hartigan's moves, not only the better
# Hartigan's moves pay in cells of up to so many rows; in larger ones a row moves its mean little.
# They get as many sweeps as rows × (components + SWEEP_OVERHEAD) goes into SWEEP_WORK.
SMALL_CELL, SWEEP_WORK, SWEEP_OVERHEAD, SWEEPS = 256, 4e8, 40, (6, 32)
# Among a few larger cells one misplaced codevector costs several percent, so a small input is
# started afresh as often as its values go into RESTARTED_VALUES.
RESTARTED_VALUES, MAX_RESTARTS = 4e4, 2
# Long annealing forgets its start, which may have been the better, so a brief one runs too.
LONG_EFFORT, BRIEF_EFFORT = 10, 2

# Bytes serve rows of at least so many components, and so many values in all. Smaller inputs are
# quick anyway, and gain from PNN and Hartigan's moves.
MIN_COMPONENTS, MIN_VALUES = 24, 2e6
_QUICK_MOVES = Relocation(
    every=2, until=0.8, sample=48, axis_rounds=2, neighbours=5, even_cells=True, hub_power=0.6
)
QUICK = Plan(
    28,
    Tuning(
        momentum=0.9,
        handicap=(2.8, 1),
        listed=96,
        rivals_last=4,
        relocation=_QUICK_MOVES,
    ),
    Stages(length=11, until=0.5, early_rows=96),
)
LARGE = Plan(  # for the reasons of `auto_bits.LARGE`
    24,
    Tuning(
        momentum=0.75,
        handicap=(2.8, 1),
        rivals_last=4,
        relocation=replace(_QUICK_MOVES, every=4),
    ),
    Stages(length=2, until=0.9, early_rows=96),
)
ROUNDING_ERROR = 2 / 12  # squared, of a row and of a centroid, in each component
MAX_ROUNDING_LOSS = 0.001  # of the error


def design(data: TrainingSet, config: FitConfig) -> np.ndarray:
    """Annealed passes; on small inputs PNN too; and in small cells, moves of single rows."""
    n, dim, effort, monitor = data.n_rows, data.metric.dim, config.effort, config.monitor
    few_and_large = config.size > 1 and n > SMALL_CELL * config.size
    restarts = min(MAX_RESTARTS, int(RESTARTED_VALUES / (n * dim))) if few_and_large else 0
    found = [flat.best_of_starts(data, PLAN, config, restarts)]
    if config.size == 1:
        return found[0]
    pnn_is_cheap = n * n * (dim + PNN_OVERHEAD) <= PNN_WORK * effort and n <= MAX_PNN_ROWS
    if config.start is None and pnn_is_cheap:
        found.append(_by_merging(data, config.size))
        found = found if effort >= BOTH_STARTS_EFFORT else [data.best_of(*found)]
    if n <= SMALL_CELL * config.size * effort:
        affordable = np.clip(SWEEP_WORK / (n * (dim + SWEEP_OVERHEAD)), *SWEEPS)
        efforts = (BRIEF_EFFORT, effort) if effort > LONG_EFFORT else (effort,)
        for times, centroids in itertools.product(efforts, found.copy()):
            if sweeps := monitor.allowed(times * affordable):
                found.append(hartigan.improve(data, centroids, config, sweeps))
    return data.best_of(*found)


def _by_merging(data: TrainingSet, size: int) -> np.ndarray:
    labels = pnn.partition(data, np.arange(data.n_rows), size, False, lambda done, total: None)
    centroids = data.centroids(labels, size)
    for _ in range(PNN_REFINEMENTS):
        centroids = gla.codebook_step(data, Centroids(centroids), data.step(Centroids(centroids)))
    return centroids


def design_on_sparse(data: TrainingSet, config: FitConfig) -> np.ndarray:
    """Annealed passes with a handicap: in many dimensions a row's pull would pin it to its cell."""
    return flat.design(data, _quick_plan(config), config)


def _quick_plan(config: FitConfig) -> Plan:
    return LARGE if is_large(config.size, config.effort) else QUICK


def design_on_bytes(data: TrainingSet, config: FitConfig) -> np.ndarray | None:
    """Centroids in the units of the bytes, or None if bytes are too rough or do not pay."""
    dim = data.metric.dim
    if data.n_rows * dim < MIN_VALUES or data.n_rows <= config.size:
        return None
    for annealing in flat.by_stages(data, _quick_plan(config), config):
        if is_too_rough(annealing.weights, annealing.errors, dim):
            return None
    return annealing.centroids()


def is_too_rough(weights: np.ndarray, errors: np.ndarray, dim: int) -> bool:
    """Whether rounding may have cost cells with these weights and errors a noticeable share.

    A cell that lies within one step of the bytes loses the whole rounding error. In a wider one
    the errors of its rows cancel out, and the loss falls with the cell's variance.
    """
    variances = errors / np.maximum(weights * dim, 1e-300)
    losses = weights * dim * ROUNDING_ERROR / np.maximum(variances, 1)
    return bool(losses.sum() > MAX_ROUNDING_LOSS * errors.sum())
