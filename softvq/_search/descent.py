"""Searching a tree of codevectors of bits, by going to the nearest child at each level."""

import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.descent import descend


class Descent:
    """Nodes are numbered breadth first from the root, 0. Node i has the vector `nodes[i - 1]` and
    the parent `parents[i - 1]`, and its children run from `first_child[i]` up to the next one's."""

    def __init__(self, nodes: np.ndarray, parents: np.ndarray) -> None:
        self._nodes = nodes
        self.first_child = np.searchsorted(parents, np.arange(len(nodes) + 2)).astype(np.int32) + 1

    def leaves(self, rows: np.ndarray, pool: ThreadPool) -> tuple[np.ndarray, np.ndarray]:
        """The node at which each row ends, and its Hamming distance to that."""
        return descend(rows, self._nodes, self.first_child, pool)
