"""A tree of binary codevectors, whose leaves are the words of a vocabulary."""

from typing import Any, Self

import numpy as np

from softvq._codebooks.binary import BinaryCodebook
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.descent import descend
from softvq._data.matrix import Matrix
from softvq._data.stream import rows_per_block
from softvq._utils.checks import integer
from softvq._utils.limits import check_vocabulary_shape
from softvq._utils.threads import thread_pool

MAX_BRANCHING, MAX_DEPTH = 20, 10  # what ORB-SLAM reads


def checked_shape(branching: Any, depth: Any) -> tuple[int, int]:
    return (
        integer("branching", branching, 2, MAX_BRANCHING),
        integer("depth", depth, 1, MAX_DEPTH),
    )


def check_size(shape: tuple[int, int], n_distinct: int, dim: int) -> None:
    """Refuse a tree whose shape and rows allow too many words. Each word has a row of its own."""
    branching, depth = shape
    check_vocabulary_shape(min(branching**depth, n_distinct), dim)


class Nodes(BinaryCodebook):
    """The vectors of a tree, which has limits of its own."""

    @staticmethod
    def _check_shape(size: int, dim: int) -> None:
        check_vocabulary_shape(size // 2, dim)  # at least half of the nodes are words


class TreeCodebook:
    """Nodes are numbered breadth first from the root, 0. Node i has the vector `nodes[i - 1]`
    and the parent `parents[i - 1]`. `words[i]` numbers the leaves, and is -1 for other nodes."""

    saved_kind = "tree"
    saved_arrays = ("vectors", "parents", "weights")

    def __init__(self, nodes: Nodes, parents: np.ndarray, shape: tuple[int, int]) -> None:
        self.nodes, self.parents, self.shape = nodes, parents, shape
        self._first_child = np.searchsorted(parents, np.arange(len(nodes) + 2)).astype(np.int32) + 1
        is_leaf = np.diff(self._first_child) == 0
        self.words = np.where(is_leaf, np.cumsum(is_leaf) - 1, -1).astype(np.int32)
        self.n_words = int(is_leaf.sum())
        self.weights = np.ones(self.n_words)

    def levels(self) -> np.ndarray:
        """The level of each node but the root, whose children are at level 1."""
        starts = [1]
        while starts[-1] <= len(self.nodes):
            starts.append(int(self._first_child[starts[-1]]))
        return np.repeat(np.arange(1, len(starts)), np.diff(starts))

    def word_vectors(self) -> np.ndarray:
        """The leaves' vectors, in the user's form."""
        return self.nodes.decode(np.flatnonzero(self.words >= 0) - 1)

    def descend(self, rows: np.ndarray, pool: ThreadPool) -> tuple[np.ndarray, np.ndarray]:
        """The word of each converted row, and the distance to it."""
        leaves, distances = descend(rows, self.nodes.codevectors, self._first_child, pool)
        return self.words[leaves], distances

    def search(self, matrix: Matrix, n_threads: int | None) -> tuple[np.ndarray, np.ndarray]:
        """`descend`, for rows in the user's form."""
        input_format = self.nodes.input_format
        labels, distances = np.empty(matrix.n_rows, np.int32), np.empty(matrix.n_rows, np.int32)
        step = rows_per_block(input_format.metric.row_bytes)
        with thread_pool(n_threads) as pool:
            for start in range(0, matrix.n_rows, step):
                span = slice(start, min(start + step, matrix.n_rows))
                rows = input_format.rows(matrix, span.start, span.stop, pool)
                labels[span], distances[span] = self.descend(rows, pool)
        return labels, distances

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The header and the arrays of a file, or of a pickle."""
        header, arrays = self.nodes.to_saved()
        return (
            header | {"kind": self.saved_kind, "shape": self.shape},
            arrays | {"parents": self.parents, "weights": self.weights},
        )

    @classmethod
    def from_saved(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """The inverse of `to_saved`. It checks the tree, which a compiled loop will walk."""
        nodes = Nodes.from_saved(header, arrays)
        parents, weights = arrays["parents"], arrays["weights"]
        shape = checked_shape(*header["shape"])
        fits = parents.dtype == np.int32 and parents.shape == (len(nodes),) and parents[0] == 0
        if not fits or (np.diff(parents) < 0).any() or (parents > np.arange(len(nodes))).any():
            raise ValueError("its nodes do not form a tree")
        tree = cls(nodes, parents, shape)
        if weights.shape != tree.weights.shape:
            raise ValueError("its weights do not fit its words")
        tree.weights = weights.astype(float)
        return tree
