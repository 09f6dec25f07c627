"""The default method's passes on a flat codebook, in which a cell's rivals are its neighbours.

Lists alone would lose the rows that are far astray, so the passes run in stages, each of which
starts with a search of the whole codebook.
"""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from softvq._core.rows import sums
from softvq._core.rows.cells import Cells
from softvq._core.search.nearest import nearest, nearest_listed
from softvq._data.block import Block
from softvq._data.source import TrainingSet
from softvq._methods.annealed_lloyd import Annealing, Tuning
from softvq._methods.config import FitConfig
from softvq._methods.neighbours import CodebookSearch, worth_listing
from softvq._metrics.base import Centroids, Codevectors

CANDIDATES_EACH = 8  # rows from which each codevector of the start is drawn by weight
LANDMARK_SHARE = 1 / 8  # of the codevectors, through which a quick start finds the others
LANDMARK_RIVALS = 48
QUICK_PROBES = 3  # of a large codebook's index, for a quick start
LOW_EFFORT_ROWS = 384  # a cell, times an effort below 1
MIN_ROWS, WORTH_CUTTING = 2**13, 1.5  # that a stage is cut down to, and by what factor at least


@dataclass(frozen=True)
class Stages:
    # Passes from one search of the whole codebook to the next, and the phase after which there is
    # none. An exact search costs as much as some twenty lists.
    length: int
    until: float = 0.6
    # Rows a cell, at an effort of 1, to which the first half of the stages are held; None for all.
    # The first assignment is then a quick one too, since the second half starts afresh.
    early_rows: int | None = None

    def rows_each(self, early: bool, effort: float) -> float:
        """The most rows a cell that a stage trains on."""
        if self.early_rows is None:
            return math.inf
        early_rows = self.early_rows * max(effort, math.sqrt(effort))
        if early:
            return early_rows
        return max(LOW_EFFORT_ROWS * effort, early_rows) if effort < 1 else math.inf


@dataclass(frozen=True)
class Plan:
    passes: int  # at an effort of 1
    tuning: Tuning
    stages: Stages

    def passes_for(self, effort: float) -> float:
        """Below an effort of 1, a plan that can use fewer rows shares the saving with them."""
        shared = effort < 1 and self.stages.early_rows is not None
        return max(1, self.passes * (math.sqrt(effort) if shared else effort))


def design(data: TrainingSet, plan: Plan, config: FitConfig) -> np.ndarray:
    """The centroids after all passes."""
    *_, annealing = by_stages(data, plan, config)
    return annealing.centroids()


def best_of_starts(data: TrainingSet, plan: Plan, config: FitConfig, restarts: int) -> np.ndarray:
    """The best design from one start and so many fresh ones. A given start is the only one."""
    found = [design(data, plan, config)]
    for _ in range(restarts if config.start is None else 0):
        if config.monitor.allowed(1):
            found.append(design(data, plan, config))
    return data.best_of(*found)


def by_stages(data: TrainingSet, plan: Plan, config: FitConfig) -> Iterator[Annealing]:
    """The annealing after each stage."""
    metric, pool, size = data.metric, data.pool, config.size
    tuning, stages = plan.tuning, plan.stages
    passes = config.monitor.allowed(plan.passes_for(config.effort))
    start = _start(data, config)
    row_metric, rows = metric.as_rows(Centroids(start), pool)
    codebook = Block(row_metric, rows, None, pool)
    search = CodebookSearch(size, config.effort, config.rng)
    search.regroup(codebook)
    if not search.is_exact and config.start is None:  # neighbours then share the caches
        order = search.groups(codebook).order
        start, codebook = start[order], Block(row_metric, rows[order], None, pool)
    n_rivals = worth_listing(metric, size, tuning.listed)
    rivals = functools.partial(search.neighbours, count=n_rivals)
    annealing = Annealing(metric, start, rivals, passes, tuning, config.monitor, pool)
    length = max(1, min(stages.length, passes // 2))
    ends = [*range(length, min(passes, int(stages.until * passes) + 1), length), passes]
    n_early = 0 if stages.early_rows is None else len(ends) // 2
    cells = None
    for stage, end in enumerate(ends):
        block = _first_rows(data, stages.rows_each(stage < n_early, config.effort) * size)
        if stage:
            search.regroup(codebook := annealing.codebook())
        if stage == 0 and n_early and config.start is None:
            labels = _quick_labels(block, codebook, search)
        else:
            labels = search.labels(block, codebook, cells)
        cells = annealing.run(block, labels, end)
        yield annealing


def _start(data: TrainingSet, config: FitConfig) -> np.ndarray:
    """The given start, or else distinct rows at random, in the metric's own precision."""
    size, dtype = config.size, data.metric.centroid_dtype
    if config.start is not None:
        return config.start.astype(dtype)
    first = config.rng.integers(data.n_rows)  # the rows' order looks random, so a run of them does
    count = data.n_rows if data.is_skewed else min(data.n_rows, CANDIDATES_EACH * size)
    ids = (first + np.arange(count)) % data.n_rows
    clocks = config.rng.standard_exponential(len(ids)) / data.counts[ids]
    rows = data.part(ids[np.argsort(clocks)[:size]].astype(np.int32))
    alone = Cells(np.arange(size, dtype=np.int32), size, data.pool)
    return sums.means(rows.view, alone, data.pool, dtype=dtype)[1]


def _first_rows(data: TrainingSet, count: float) -> Block:
    """Distinct rows are in an order that looks random, so the first are a fair sample."""
    count = max(count, MIN_ROWS)
    return data if WORTH_CUTTING * count > data.n_rows or data.is_skewed else data.head(int(count))


def _quick_labels(block: Block, codebook: Block, search: CodebookSearch) -> np.ndarray:
    """Each row's nearest among a few codevectors, and then among that one's neighbours."""
    size, pool = codebook.view.size, block.pool
    count = int(LANDMARK_SHARE * size)
    if size < 4 * LANDMARK_RIVALS or not search.is_exact:
        return search.labels(block, codebook, probes=QUICK_PROBES)
    landmarks = codebook.head(count)
    cells = Cells(block.labels(Codevectors(landmarks.stored)), count, pool)
    everyone = Codevectors(codebook.stored)
    lists = nearest(landmarks.scorer(everyone), landmarks.view, pool, LANDMARK_RIVALS)[0]
    scorer = block.scorer(everyone, LANDMARK_RIVALS)
    labels = np.empty(block.view.size, np.int32)
    labels[cells.order] = nearest_listed(scorer, block.view, cells, lists, pool).ravel()
    return labels
