"""The default method's recipe for bits: annealed passes and, for short rows, annealed flips."""

import math
from dataclasses import replace

import numpy as np

from softvq._data.source import TrainingSet
from softvq._methods import flat, flips
from softvq._methods.annealed_lloyd import Tuning
from softvq._methods.config import FitConfig
from softvq._methods.flat import Plan, Stages
from softvq._methods.neighbours import is_large
from softvq._methods.relocate import Relocation
from softvq._metrics.base import Trait
from softvq._metrics.hamming import set_bits

_QUICK_MOVES = Relocation(
    every=2, until=0.9, hamming_from=0.6, sample=48, axis_rounds=2, neighbours=5, even_cells=True
)
USUAL = Plan(
    20,
    Tuning(
        hardness=0.1,
        momentum=0.9,
        handicap=(2.8, 1),
        rivals_last=4,
        relocation=_QUICK_MOVES,
    ),
    Stages(length=10, early_rows=96),
)
# In a large codebook lists lose more rows and neighbours are dear to find, while the index makes a
# search of the whole cheap.
LARGE = Plan(
    21,
    Tuning(
        hardness=0.1,
        momentum=0.75,
        handicap=(3.2, 0.6),
        listed=32,
        rivals_last=4,
        relocation=replace(_QUICK_MOVES, every=3),
    ),
    Stages(length=3, until=0.9, early_rows=64),
)
# Inputs of fewer bits than SMALL_INPUT can afford more care, and need it more. Unless flips follow,
# they get up to SMALL_EFFORT times these passes.
SMALL = Plan(
    16,
    Tuning(0.05, handicap=(2.5, 0.75), relocation=Relocation(hamming_from=0.5, even_cells=True)),
    Stages(length=3),
)
SMALL_INPUT, SMALL_EFFORT = 8e6, 3
# A table of a few hundred rows has deep local optima, so unless flips follow it is started afresh
# as often as its bits go into RESTARTED_BITS.
RESTARTED_BITS, MAX_RESTARTS = 1e5, 4
# What is added to a plan's hardness, by the share of the rarer bit value. Balanced bits do better
# from a harder start. With sparse ones that would bloat a few cells, and a softer one does better.
RARER_SHARES, ADDED_HARDNESS = (0.02, 0.2, 0.45), (-0.7, -0.2, 0.2)

MAX_SWEEPS, MIN_SWEEPS = 32, 2  # of flips
SWEPT_ROWS = 3e5  # rows × sweeps that the flips may take, beside a small codebook


def design(data: TrainingSet, config: FitConfig) -> np.ndarray:
    """Soft centroids that are ready to be rounded."""
    monitor, sweeps = config.monitor, _sweeps(data, config)
    plan = _plan(data, config, flips_follow=sweeps > 0)
    tuning = replace(plan.tuning, hardness=_hardness(data, plan, config))
    plan = replace(plan, tuning=tuning)
    restarts = min(MAX_RESTARTS, int(RESTARTED_BITS / (data.n_rows * data.metric.dim)))
    centroids = flat.best_of_starts(data, plan, config, 0 if sweeps else restarts)
    if monitor.allowed(sweeps):
        centroids = flips.improve(data, centroids, config, monitor.allowed(sweeps))
    return centroids


def _plan(data: TrainingSet, config: FitConfig, flips_follow: bool) -> Plan:
    n_bits = data.n_rows * data.metric.dim
    if n_bits >= SMALL_INPUT:
        return LARGE if is_large(config.size, config.effort) else USUAL
    more = 1 if flips_follow else min(math.sqrt(SMALL_INPUT / n_bits), SMALL_EFFORT)
    return replace(SMALL, passes=round(SMALL.passes * more))


def _hardness(data: TrainingSet, plan: Plan, config: FitConfig) -> float:
    if config.binary:
        return 1
    share = set_bits(data.take(np.arange(min(data.n_rows, 64)))) / data.metric.dim
    added = np.interp(min(share, 1 - share), RARER_SHARES, ADDED_HARDNESS)
    return round((plan.tuning.hardness or 0) + added, 2)


def _sweeps(data: TrainingSet, config: FitConfig) -> float:
    if data.metric.dim > flips.MAX_BITS or Trait.NO_GAPS not in data.metric.traits:
        return 0
    affordable = SWEPT_ROWS / (data.n_rows * (1 + config.size / 1024))
    sweeps = config.effort * min(MAX_SWEEPS, affordable)
    return sweeps if sweeps >= MIN_SWEEPS else 0
