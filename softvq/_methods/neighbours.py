"""Searching a whole codebook during training: exactly if it is small, and else through an index.

The index is an inverted file (Sivic & Zisserman 2003) over the codevectors. They are grouped round
coarse centroids, and a row meets only the groups whose centroids are nearest to it. The groups are
made anew for each stage of the passes, so that a row meets other codevectors each time.
"""

import numpy as np

from softvq._core.design.merge import merge_nearest
from softvq._core.rows.cells import Cells
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.block import Block
from softvq._encodings.centers import Centroids, Codevectors
from softvq._metrics.base import Metric

PROBES = 6  # A row meets this many groups. More and smaller ones find more, but each has a cost.
GROUPING_PASSES = 4
MAX_NEIGHBOURS_FROM_GROUP = 16  # Ranking more would cost more than the distances do.
MAX_PAIRS_AT_ONCE = 2**21  # A pair is a row with a group, or with a neighbour.


def worth_listing(metric: Metric, size: int, wanted: int) -> int:
    """How many of the wanted neighbours to list. Cells in few dimensions have few."""
    return min(size, wanted, 8 + 4 * metric.dim)


def of_centroids(metric: Metric, centroids: np.ndarray, count: int, pool: ThreadPool) -> np.ndarray:
    """For each centroid, the `count` whose codevectors are nearest to its own, nearest first."""
    codebook = Block.of_centers(metric, Centroids(centroids), pool)
    return codebook.nearest(as_centers(codebook.stored), count)[0]


def as_centers(rows: np.ndarray) -> Codevectors:
    """Rows of a block that `Block.of_centers` made, to search among."""
    return Codevectors(rows, by_squared_error=True)


def _own(block: Block, codebook: Block, cells: Cells | None) -> tuple[np.ndarray, np.ndarray]:
    """Each row's cell and its distance to that codevector; 0 and infinity if it is in none."""
    labels, distances = np.zeros(block.view.size, np.int32), np.full(block.view.size, np.inf)
    if cells is not None:
        known, own = block.head(len(cells.order)), np.arange(cells.size, dtype=np.int32)
        found = known.nearest_listed(as_centers(codebook.stored), cells, own[:, None], 1, True)
        labels[cells.order], distances[cells.order] = found[0].ravel(), found[1].ravel()
    return labels, distances


class CodebookSearch:
    """For one codebook as it changes. Its codevectors come from `Block.of_centers`.

    A row meets about `probed` of them through the index, or all of them if that is None.
    """

    def __init__(self, size: int, probed: float | None, rng: "np.random.Generator") -> None:
        self.is_exact, self._rng = probed is None, rng
        self._n_groups = max(PROBES, round(PROBES * size / (probed or size)))
        self._coarse, self._size = np.zeros((0, 0)), size

    def probes_to_meet(self, count: float) -> int:
        """The groups that hold so many codevectors, but no fewer than usual."""
        return max(PROBES, int(count * self._n_groups / self._size))

    def regroup(self, codebook: Block) -> None:
        """Find coarse centroids by GLA, from codevectors at random."""
        if self.is_exact:
            return
        chosen = self._rng.choice(codebook.view.size, self._n_groups, replace=False)
        coarse = codebook.encoding.points(codebook.take(chosen))
        for _ in range(GROUPING_PASSES):
            stats = codebook.stats(codebook.encoding.rough(coarse), measure=False)
            coarse = np.where(stats.weights[:, None] > 0, stats.means(), coarse)
        self._coarse = coarse

    def groups(self, codebook: Block) -> Cells:
        labels = codebook.labels(codebook.encoding.rough(self._coarse))
        return Cells(labels, self._n_groups, codebook.pool)

    def neighbours(self, codebook: Block, count: int) -> np.ndarray:
        """For each codevector, `count` near ones, nearest first."""
        if self.is_exact:
            return codebook.nearest(as_centers(codebook.stored), count)[0]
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
            return block.labels(as_centers(codebook.stored))
        labels, distances = _own(block, codebook, cells)
        self._improve(block, codebook, labels[:, None], distances[:, None], probes)
        return labels

    def handicapped_labels(
        self, block: Block, codebook: Block, cells: Cells, handicaps: np.ndarray, probes: int
    ) -> np.ndarray:
        """`labels`, where a row's own codevector counts as `handicaps[cell]` farther than it is."""
        if self.is_exact or probes > self._n_groups:
            found, distances = block.nearest(as_centers(codebook.stored), 2, measure=True)
        else:
            found = np.zeros((block.view.size, 2), np.int32)
            distances = np.full(found.shape, np.inf)
            self._improve(block, codebook, found, distances, probes)
        labels, own_distances = _own(block, codebook, cells)
        own_distances += handicaps[labels]
        own = labels.copy()
        for rank in (1, 0):
            wins = (found[:, rank] != own) & (distances[:, rank] < own_distances)
            np.copyto(labels, found[:, rank], where=wins)
        return labels

    def _improve(
        self, block: Block, codebook: Block, labels: np.ndarray, distances: np.ndarray, probes: int
    ) -> None:
        """Merge what the rows find in their nearest groups into `labels` and `distances`."""
        pool, count, groups = block.pool, labels.shape[1], self.groups(codebook)
        filled = np.flatnonzero(np.diff(groups.starts))
        members = np.split(groups.order, groups.starts[filled[1:]])
        coarse, probes = block.encoding.rough(self._coarse[filled]), min(probes, len(filled))
        step = MAX_PAIRS_AT_ONCE // max(probes, count)
        for start in range(0, len(labels), step):
            span = slice(start, min(len(labels), start + step))
            rows = block.span(span)
            visited = rows.nearest(coarse, probes)[0]
            visitors = Cells(visited.ravel(), len(filled), pool, repeats=probes)
            by_group = np.split(visitors.order, visitors.starts[1:-1])
            for group, ids in zip(members, by_group, strict=True):
                if len(ids):
                    wanted = min(count, MAX_NEIGHBOURS_FROM_GROUP)
                    found = rows.part(ids).nearest(as_centers(codebook.take(group)), wanted, True)
                    merge_nearest(labels[span], distances[span], ids, group, *found, pool)
