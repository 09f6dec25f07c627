"""ORB-SLAM's text vocabulary, as `loadFromTextFile` in its copy of DBoW2 reads it.

The first line is the branching k, the depth L, and two codes. Then comes a line for each node but
the root: its parent's number, 1 for a leaf, 32 bytes and a weight. Words are numbered as they come.
Three habits of DBoW2 shape what is written:

- It reserves memory for a full tree of k and L before it reads a node.
- It drops every feature whose word has a weight of 0.
- It files each feature under its ancestor at level L - 4, which must therefore exist.
"""

import numpy as np

from softvq._codebooks.tree import TreeCodebook
from softvq._utils.files import PathLike, atomic_write

DESCRIPTOR_BYTES = 32
LEVELS_UP = 4  # from the deepest leaves to the nodes within which ORB-SLAM matches features
NODE_BYTES, POINTER_BYTES = 152, 8  # of the loader, on a 64-bit machine
MAX_RESERVED = 2**32  # bytes: a small computer refuses more, and the loader then aborts
LINES_AT_ONCE = 4096


def write(path: PathLike, tree: TreeCodebook) -> None:
    """Write the tree so that DBoW2 gives every row the word that the tree does."""
    descriptors, levels = tree.input_format.as_bytes(tree.nodes), tree.levels()
    if descriptors.shape[1] != DESCRIPTOR_BYTES:
        raise ValueError(f"ORB-SLAM needs descriptors of 32 bytes, not {descriptors.shape[1]}")
    branching, depth = tree.shape[0], int(levels.max())
    _check_loadable(branching, depth)
    weights, words = _positive(tree.weights), tree.words[1:]
    # A leaf that is too high becomes a chain of copies, each the only child of the one before.
    copies = 1 + np.where(words >= 0, np.maximum(0, depth - LEVELS_UP - levels), 0)
    nodes = np.repeat(np.arange(len(copies)), copies)  # the node that each line shows
    last_line = np.concatenate([[0], np.cumsum(copies)])  # by node; lines count from 1
    parents = np.arange(len(nodes))
    parents[last_line[:-1]] = last_line[tree.parents]
    is_leaf = np.zeros(len(nodes), bool)
    is_leaf[last_line[1:] - 1] = words >= 0
    with atomic_write(path) as file:
        file.write(b"%d %d 0 0" % (branching, depth))  # 0 0: L1 scoring and TF-IDF weighting
        for at in range(0, len(nodes), LINES_AT_ONCE):
            span = slice(at, at + LINES_AT_ONCE)
            numbers = np.column_stack([parents[span], is_leaf[span], descriptors[nodes[span]]])
            node_weights = np.where(is_leaf[span], weights[words[nodes[span]]], 0)
            # Each line starts with the newline: after a final one the loader would invent a node.
            file.writelines(
                (b"\n" + b"%d " * (2 + DESCRIPTOR_BYTES) + b"%r") % (*line, weight)
                for line, weight in zip(numbers.tolist(), node_weights.tolist(), strict=True)
            )


def _reserved_bytes(branching: int, depth: int) -> int:
    slots = branching ** (depth + 1)
    return POINTER_BYTES * slots + NODE_BYTES * (slots - 1) // (branching - 1)


def _check_loadable(branching: int, depth: int) -> None:
    if (reserved := _reserved_bytes(branching, depth)) > MAX_RESERVED:
        most = max(d for d in range(depth) if _reserved_bytes(branching, d) <= MAX_RESERVED)
        raise ValueError(
            f"ORB-SLAM would reserve {reserved / 1e9:,.0f} GB to load a tree of branching "
            f"{branching} and depth {depth}; fit it with depth={most} or less"
        )


def _positive(weights: np.ndarray) -> np.ndarray:
    """A word that is in every image has a weight of 0. It gets half the least of the others."""
    heard = weights > 0
    return np.where(heard, weights, weights[heard].min() / 2 if heard.any() else 1.0)
