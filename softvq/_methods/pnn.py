"""PNN, pairwise nearest neighbour (Equitz 1989), exact: always make the cheapest merge.

Merging clusters of weights a and b costs a b / (a + b) times the squared distance between their
centroids, soft or binary. Of equally cheap merges, that of the clusters whose first rows come
first in the input is made. About O(N^2 D) time and O(N D) memory for N distinct rows.
"""

import numpy as np

from softvq._core.design.pnn_queue import merge_until
from softvq._core.design.pnn_rounds import merge_all
from softvq._data.block import Block
from softvq._data.source import TrainingSet
from softvq._encodings.bits import Bits
from softvq._encodings.centers import Codevectors
from softvq._methods.config import FitConfig
from softvq._utils.limits import MAX_PNN_ROWS
from softvq._utils.progress import Progress


def design(data: TrainingSet, config: FitConfig) -> np.ndarray:
    """Merge until there are `config.size` clusters."""
    order = np.argsort(data.first_rows())
    labels = partition(data, order, config.size, config.binary, config.monitor.report)
    return data.centroids(labels, config.size)


def merges(
    data: TrainingSet, order: np.ndarray, size: int, binary: bool, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs (a, b) merged on the way to `size` clusters, and the costs. Cluster i starts as
    the distinct row `order[i]`; a < b, and the merged cluster is called a."""
    if data.n_rows > MAX_PNN_ROWS:
        raise ValueError(
            f"PNN takes quadratic time and is limited to {MAX_PNN_ROWS:,} distinct rows, but X "
            f'has {data.n_rows:,}; use method="auto", or PNN on a sample or on its codevectors'
        )
    gapped = data.encoding.has_gaps
    if binary or gapped:  # a merge may then bring a third cluster closer
        return merge_until(data.view, order, size, binary, gapped, data.pool, progress)
    nearest = None
    if data.n_rows > 1 and isinstance(data.encoding, Bits):  # The merging loop is slower at this.
        rows = Block(data.metric, data.take(order), None, data.pool)
        nearest = rows.nearest(Codevectors(rows.stored), 2)[0][:, 1].copy()
    pairs, costs = merge_all(data.view, order, nearest, data.pool, progress)
    return pairs[: data.n_rows - size], costs[: data.n_rows - size]


def partition(
    data: TrainingSet, order: np.ndarray, size: int, binary: bool, progress: Progress
) -> np.ndarray:
    """The cluster of each distinct row after `merges`."""
    pairs, _ = merges(data, order, size, binary, progress)
    root = np.arange(data.n_rows)  # the cluster that each was merged into, and then the last such
    root[pairs[:, 1]] = pairs[:, 0]
    while not np.array_equal(root[root], root):
        root = root[root]
    labels = np.empty(data.n_rows, np.int32)
    labels[order] = (np.cumsum(root == np.arange(data.n_rows)) - 1)[root]
    return labels
