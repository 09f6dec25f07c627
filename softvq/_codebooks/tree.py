"""A tree of binary codevectors, whose leaves are the words of a vocabulary."""

from typing import Any, Self

import numpy as np

from softvq._codebooks.base import Codebook
from softvq._codebooks.binary import BinaryCodebook
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.input_format import InputFormat
from softvq._data.matrix import Matrix
from softvq._search.descent import Descent
from softvq._utils.checks import integer
from softvq._utils.limits import check_vocabulary_shape

MAX_BRANCHING, MAX_DEPTH = 20, 10  # ORB-SLAM reads no larger tree.


def checked_shape(branching: Any, depth: Any) -> tuple[int, int]:
    return (
        integer("branching", branching, 2, MAX_BRANCHING),
        integer("depth", depth, 1, MAX_DEPTH),
    )


def check_size(shape: tuple[int, int], n_distinct: int, dim: int) -> None:
    """Refuse a tree whose shape and rows allow too many words. Each word has a row of its own."""
    branching, depth = shape
    check_vocabulary_shape(min(branching**depth, n_distinct), dim)


class TreeCodebook(BinaryCodebook):
    """A codebook of words, in which a row finds its word by descending a tree.

    `nodes` and `parents` are as in `Descent`. `words[i]` numbers the leaves, and is -1 for other
    nodes.
    """

    saved_kind = "tree"
    saved_arrays = ("vectors", "parents", "weights")

    def __init__(
        self,
        input_format: InputFormat,
        nodes: np.ndarray,
        parents: np.ndarray,
        shape: tuple[int, int],
    ) -> None:
        self.nodes, self.parents, self.shape = nodes, parents, shape
        self._descent = Descent(nodes, parents)
        is_leaf = np.diff(self._descent.first_child) == 0
        self.words = np.where(is_leaf, np.cumsum(is_leaf) - 1, -1).astype(np.int32)
        self._hold(input_format, nodes[is_leaf[1:]])
        self.weights = np.ones(len(self))

    @staticmethod
    def _check_shape(size: int, dim: int) -> None:
        check_vocabulary_shape(size, dim)

    def _hold(self, input_format: InputFormat, codevectors: np.ndarray) -> None:
        super()._hold(input_format, codevectors)
        if self.missing == "ignore":
            raise ValueError(
                'a vocabulary tree takes only rows without gaps, and so not missing="ignore"; '
                "fill the gaps, or leave out the rows that have any"
            )

    def levels(self) -> np.ndarray:
        """The level of each node but the root, whose children are at level 1."""
        starts = [1]
        while starts[-1] <= len(self.nodes):
            starts.append(int(self._descent.first_child[starts[-1]]))
        return np.repeat(np.arange(1, len(starts)), np.diff(starts))

    def assign_rows(
        self, rows: np.ndarray, pool: ThreadPool, measure: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        leaves, distances = self._descent.leaves(rows, pool)
        return self.words[leaves], distances

    def _encode(self, matrix: Matrix, n_threads: int | None) -> Any:
        """A flat codebook's shortcuts would give the nearest word, and not the tree's."""
        return Codebook._encode(self, matrix, n_threads)

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {"vectors": self.input_format.restore(self.nodes), "parents": self.parents}
        return self._header() | {"shape": self.shape}, arrays | {"weights": self.weights}

    @classmethod
    def _from_arrays(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """The tree is checked here, because a compiled loop will walk it."""
        input_format, nodes = cls._converted(arrays["vectors"], **header["options"])
        parents, weights = arrays["parents"], arrays["weights"]
        fits = parents.dtype == np.int32 and parents.shape == (len(nodes),) and parents[0] == 0
        if not fits or (np.diff(parents) < 0).any() or (parents > np.arange(len(nodes))).any():
            raise ValueError("its nodes do not form a tree")
        tree = cls(input_format, nodes, parents, checked_shape(*header["shape"]))
        if weights.shape != tree.weights.shape:
            raise ValueError("its weights do not fit its words")
        tree.weights = weights.astype(float)
        return tree
