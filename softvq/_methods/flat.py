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
from softvq._data.block import Block
from softvq._data.source import TrainingSet
from softvq._encodings.centers import Centroids
from softvq._methods.annealed_lloyd import Annealing, Tuning
from softvq._methods.config import FitConfig
from softvq._methods.neighbours import CodebookSearch, as_centers, worth_listing

START_CANDIDATE_ROWS = 8  # Each codevector of the start is drawn by weight from this many rows.
# A quick first assignment finds a row's nearest among this share of the codevectors, and then among
# so many neighbours of that one. In a large codebook it probes fewer groups of the index instead.
LANDMARK_SHARE, LANDMARK_NEIGHBOURS, QUICK_PROBES = 1 / 8, 48, 3
# Small clusters slip through the index. Once there are known to be some, a search may compare this
# many pairs of a row and a codevector, if that is more than it would.
REPEATED_SEARCH_PAIRS = 2**30
# Such a search frees the rows that only their own pull holds in a cell, with so many times the
# handicap of a pass.
SEARCH_HANDICAP = 1.5
# A stage is never cut down to fewer rows than this, nor by a smaller factor than this.
MIN_STAGE_ROWS, MIN_STAGE_REDUCTION = 2**13, 1.5


@dataclass(frozen=True)
class Passes:
    """How many passes there are, how each goes, and how they fall into stages."""

    count: float
    tuning: Tuning
    # The passes from one search of the whole codebook to the next, and the phase after which there
    # is none. An exact search costs as much as some twenty lists.
    stage_length: int
    stages_until: float = 0.6
    # The most rows a cell that the first half of the stages train on, and the second half. If the
    # first has a limit, it starts from a quick assignment, since the second half starts afresh.
    early_cell_rows: float = math.inf
    late_cell_rows: float = math.inf
    # The codevectors that a row meets through the index of `neighbours`; None to meet them all.
    probed: float | None = None
    starts: int = 1  # All passes run so many times, and the best result is kept.


def by_stages(data: TrainingSet, passes: Passes, config: FitConfig) -> Iterator[Annealing]:
    """The annealing after each stage."""
    metric, pool, size, tuning = data.metric, data.pool, config.size, passes.tuning
    count = config.monitor.allowed(passes.count)
    start = _start(data, config)
    codebook = Block.of_centers(metric, Centroids(start), pool)
    search = CodebookSearch(size, passes.probed, config.rng)
    search.regroup(codebook)
    if not search.is_exact and config.start is None:  # Neighbours then share the caches.
        order = search.groups(codebook).order
        start, codebook = start[order], Block(codebook.metric, codebook.take(order), None, pool)
    n_rivals = worth_listing(metric, size, tuning.listed)
    rivals = functools.partial(search.neighbours, count=n_rivals)
    annealing = Annealing(metric, start, rivals, count, tuning, config.monitor, pool)
    length = max(1, min(passes.stage_length, count // 2))
    ends = [*range(length, min(count, int(passes.stages_until * count) + 1), length), count]
    n_early = len(ends) // 2 if math.isfinite(passes.early_cell_rows) else 0
    cells = None
    for stage, end in enumerate(ends):
        cell_rows = passes.early_cell_rows if stage < n_early else passes.late_cell_rows
        block = _first_rows(data, cell_rows * size)
        if annealing.repeats > 1 and end < count:  # Those rounds have done what searches can.
            continue
        while cells is None or annealing.done < end:
            if cells is not None:
                search.regroup(codebook := annealing.codebook())
            if cells is None and n_early and config.start is None:
                labels = _quick_labels(block, codebook, search)
            elif cells is not None and annealing.is_repeating:
                probes = search.probes_to_meet(REPEATED_SEARCH_PAIRS / block.view.size)
                handicaps = SEARCH_HANDICAP * annealing.handicaps(cells)
                labels = search.handicapped_labels(block, codebook, cells, handicaps, probes)
            else:
                labels = search.labels(block, codebook, cells)
            cells = annealing.run(block, labels, end)
        yield annealing


def _start(data: TrainingSet, config: FitConfig) -> np.ndarray:
    """The given start, or else distinct rows at random, in the metric's own precision."""
    size, dtype = config.size, data.encoding.centroid_dtype
    if config.start is not None:
        return config.start.astype(dtype)
    first = config.rng.integers(data.n_rows)  # the rows' order looks random, so a run of them does
    count = data.n_rows if data.is_skewed else min(data.n_rows, START_CANDIDATE_ROWS * size)
    ids = (first + np.arange(count)) % data.n_rows
    clocks = config.rng.standard_exponential(len(ids)) / data.counts[ids]
    rows = data.part(ids[np.argsort(clocks)[:size]].astype(np.int32))
    alone = Cells(np.arange(size, dtype=np.int32), size, data.pool)
    return sums.means(rows.view, alone, data.pool, dtype=dtype)[1]


def _first_rows(data: TrainingSet, count: float) -> Block:
    """Distinct rows are in an order that looks random, so the first are a fair sample."""
    count = max(count, MIN_STAGE_ROWS)
    if MIN_STAGE_REDUCTION * count > data.n_rows or data.is_skewed:
        return data
    return data.head(int(count))


def _quick_labels(block: Block, codebook: Block, search: CodebookSearch) -> np.ndarray:
    """Each row's nearest among a few codevectors, and then among that one's neighbours."""
    size, pool = codebook.view.size, block.pool
    count = int(LANDMARK_SHARE * size)
    if size < 4 * LANDMARK_NEIGHBOURS or not search.is_exact:
        return search.labels(block, codebook, probes=QUICK_PROBES)
    landmarks = codebook.head(count)
    cells = Cells(block.labels(as_centers(landmarks.stored)), count, pool)
    everyone = as_centers(codebook.stored)
    lists = landmarks.nearest(everyone, LANDMARK_NEIGHBOURS)[0]
    labels = np.empty(block.view.size, np.int32)
    labels[cells.order] = block.nearest_listed(everyone, cells, lists)[0].ravel()
    return labels
