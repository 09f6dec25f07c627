"""Searching a whole codebook during training: exactly if it is small, and else through an index.

The index is an inverted file (Sivic & Zisserman 2003) over the codevectors. They are grouped round
coarse centroids, and a row meets only the groups whose centroids are nearest to it. The groups are
made anew for each stage of the passes, so that a row meets other codevectors each time.
"""

import math

import numpy as np

from softvq._core.rows.cells import Cells
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.merge import merge_nearest
from softvq._core.search.nearest import distances_to_own, nearest
from softvq._data.block import Block
from softvq._metrics.base import Centroids, Codevectors, Metric

MAX_EXACT = 3000  # codevectors, at an effort of 1
# Above that a row meets this many, times the eighth root of the codebook's size in thousands.
# Meeting more lowers the distortion, and takes time in proportion.
MET = 950
PROBES = 6  # groups that a row meets. More and smaller ones find more, but each has an overhead
GROUPING_PASSES = 4
MAX_FROM_GROUP = 16  # neighbours; ranking more would cost more than the distances do
PAIRS_AT_ONCE = 2**21  # of a row with a group, or with a neighbour


def worth_listing(metric: Metric, size: int, wanted: int) -> int:
    """How many of the wanted neighbours to list. Cells in few dimensions have few."""
    return min(size, wanted, 8 + 4 * metric.dim)


def of_centroids(metric: Metric, centroids: np.ndarray, count: int, pool: ThreadPool) -> np.ndarray:
    """For each centroid, the `count` whose codevectors are nearest to its own, nearest first."""
    metric, rows = metric.as_rows(Centroids(centroids), pool)
    return _exact(Block(metric, rows, None, pool), rows, count)


def _exact(block: Block, codevectors: np.ndarray, count: int) -> np.ndarray:
    return nearest(block.scorer(Codevectors(codevectors)), block.view, block.pool, count)[0]


def is_large(size: int, effort: float) -> bool:
    """Whether a codebook of this size is searched through the index."""
    return size > MAX_EXACT * max(1, effort)


class CodebookSearch:
    """For one codebook as it changes. Codevectors come as a block of rows; see `as_rows`."""

    def __init__(self, size: int, effort: float, rng: "np.random.Generator") -> None:
        self.is_exact, self._rng = not is_large(size, effort), rng
        met = MET * max(1, effort) * math.sqrt(math.sqrt(math.sqrt(size / 1000)))
        self._n_groups = max(PROBES, round(PROBES * size / met))
        self._coarse = np.zeros((0, 0))

    def regroup(self, codebook: Block) -> None:
        """Find coarse centroids by GLA, from codevectors at random."""
        if self.is_exact:
            return
        chosen = self._rng.choice(codebook.view.size, self._n_groups, replace=False)
        coarse = codebook.metric.points(codebook.take(chosen))
        for _ in range(GROUPING_PASSES):
            stats = codebook.stats(codebook.metric.rough(coarse), measure=False)
            coarse = np.where(stats.weights[:, None] > 0, stats.means(), coarse)
        self._coarse = coarse

    def groups(self, codebook: Block) -> Cells:
        labels = codebook.labels(codebook.metric.rough(self._coarse))
        return Cells(labels, self._n_groups, codebook.pool)

    def neighbours(self, codebook: Block, count: int) -> np.ndarray:
        """For each codevector, `count` near ones, nearest first."""
        if self.is_exact:
            return _exact(codebook, codebook.stored, count)
        labels = np.zeros((codebook.view.size, count), np.int32)
        self._improve(codebook, codebook, labels, np.full(labels.shape, np.inf), PROBES)
        return labels

    def labels(
        self, block: Block, codebook: Block, cells: Cells | None = None, probes: int = PROBES
    ) -> np.ndarray:
        """A near codevector for each row, and no farther than its own, if it has one in `cells`.

        Those may hold only the first rows of the block.
        """
        if self.is_exact:
            return block.labels(Codevectors(codebook.stored))
        labels, distances = np.zeros(block.view.size, np.int32), np.full(block.view.size, np.inf)
        if cells is not None:
            known = block.head(len(cells.order))
            scorer = known.scorer(Codevectors(codebook.stored), listed=1)
            distances[cells.order] = distances_to_own(scorer, known.view, cells, block.pool)
            labels[cells.order] = np.repeat(np.arange(cells.size), np.diff(cells.starts))
        self._improve(block, codebook, labels[:, None], distances[:, None], probes)
        return labels

    def _improve(
        self, block: Block, codebook: Block, labels: np.ndarray, distances: np.ndarray, probes: int
    ) -> None:
        """Merge what the rows find in their nearest groups into `labels` and `distances`."""
        pool, count, groups = block.pool, labels.shape[1], self.groups(codebook)
        filled = np.flatnonzero(np.diff(groups.starts))
        members = np.split(groups.order, groups.starts[filled[1:]])
        coarse, probes = block.metric.rough(self._coarse[filled]), min(probes, len(filled))
        step = PAIRS_AT_ONCE // max(probes, count)
        for start in range(0, len(labels), step):
            span = slice(start, min(len(labels), start + step))
            rows = block.span(span)
            visited = nearest(rows.scorer(coarse), rows.view, pool, probes)[0]
            visitors = Cells(visited.ravel(), len(filled), pool, repeats=probes)
            by_group = np.split(visitors.order, visitors.starts[1:-1])
            for group, ids in zip(members, by_group, strict=True):
                if len(ids):
                    part, wanted = rows.part(ids), min(count, len(group), MAX_FROM_GROUP)
                    scorer = part.scorer(Codevectors(codebook.take(group)))
                    found = nearest(scorer, part.view, pool, wanted, True)
                    merge_nearest(labels[span], distances[span], ids, group, *found, pool)
