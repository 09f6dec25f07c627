"""The whole PNN merge tree, for SciPy's `dendrogram` and `fcluster`."""

from dataclasses import replace
from typing import Any

import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.rows.bits import ExtrapolatedRows
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.bit_format import BitFormat
from softvq._data.matrix import Matrix
from softvq._data.opening import hold
from softvq._encodings.bits import GappedBits
from softvq._methods import pnn
from softvq._utils.progress import Reporter
from softvq._utils.threads import thread_pool


class _ExtrapolatedBits(GappedBits):
    """Bits with gaps, in which an unknown bit is no evidence that two rows are alike."""

    def view(
        self,
        rows: np.ndarray,
        weights: np.ndarray | None = None,
        index: np.ndarray | None = None,
        pool: ThreadPool | None = None,
    ) -> Rows:
        return ExtrapolatedRows(rows, self.dim, weights, index)


def linkage(
    X: Any,
    packed: bool = False,
    n_bits: int | None = None,
    bitorder: str = "big",
    missing: str = "error",
    n_threads: int | None = None,
    progress: Any = False,
) -> np.ndarray:
    """The merge tree of PNN with soft centroids, which is Ward's, as a SciPy linkage matrix.

    Equal rows join first, at height 0. As in SciPy, a height is sqrt(2 * the merge's cost).

    With gaps, the bits that two clusters cannot compare are taken to differ as often as those that
    they can, and by even odds if there are none. A later merge can then be cheaper, and takes the
    height of the one before.

    Parameters
    ----------
    X : array of bits, with at least two rows
    packed, n_bits, bitorder, missing, n_threads, progress
        As in `BinaryVQ`.

    Examples
    --------
    >>> linkage([[0, 0, 0, 0], [1, 1, 1, 1], [1, 1, 1, 1]])[:, [0, 1, 3]].tolist()
    [[1.0, 2.0, 2.0], [0.0, 3.0, 3.0]]
    """
    matrix = Matrix(X)
    input_format = BitFormat.of(matrix, packed, n_bits, bitorder, missing)
    if matrix.n_rows < 2:
        raise ValueError("X needs at least two rows to make a tree")
    if input_format.gapped:
        metric = input_format.metric
        input_format = replace(input_format, metric=metric.over(_ExtrapolatedBits(metric.dim)))
    reporter = Reporter(progress)
    with thread_pool(n_threads) as pool:
        data = hold(input_format, matrix, None, pool)
        first = data.first_rows()
        order = np.argsort(first)
        pairs, costs = pnn.merges(data, order, 1, False, reporter)
    copies = np.flatnonzero(first[data.inverse] != np.arange(matrix.n_rows))
    joins = np.concatenate(
        [np.stack([first[data.inverse[copies]], copies], 1), first[order][pairs]]
    )
    tree = np.zeros((matrix.n_rows - 1, 4))
    tree[len(copies) :, 2] = np.sqrt(2 * np.maximum.accumulate(costs))
    node, count = list(range(matrix.n_rows)), [1] * matrix.n_rows  # by a cluster's first row
    steps = []
    for made, (a, b) in enumerate(joins.tolist(), matrix.n_rows):
        count[a] += count[b]
        steps.append((min(node[a], node[b]), max(node[a], node[b]), count[a]))
        node[a] = made
    tree[:, [0, 1, 3]] = steps
    reporter.finish()
    return tree
