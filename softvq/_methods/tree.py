"""Growing a tree-structured quantizer, a level at a time.

The children of many nodes are designed together, as one codebook in which a row meets only the
children of its own node. A level takes O(N k D) time for a branching of k.
"""

import numpy as np

from softvq._core.rows.cells import Cells
from softvq._data.block import Block
from softvq._data.source import TrainingSet
from softvq._encodings.centers import Codevectors
from softvq._methods.annealed_lloyd import Annealing, Tuning
from softvq._methods.config import Monitor
from softvq._methods.relocate import Relocation
from softvq._utils.progress import Progress

LEVEL_PASSES = 36
MAX_SIBLINGS = 20  # all are tried as the partner of a merge
# Few siblings can start harder than a flat codebook, and overshoot sooner.
SIBLINGS = Tuning(
    hardness=(0.7, 1),
    momentum=0.3,
    handicap=(4.5, 0.4),
    plain_passes=3,
    relocation=Relocation(
        every=2,
        until=0.8,
        axis_rounds=2,
        neighbours=MAX_SIBLINGS,
    ),
)
BATCH_VALUES = 2**22  # of the centroids that are designed together


def grow(
    data: TrainingSet,
    branching: int,
    depth: int,
    rng: "np.random.Generator",
    progress: Progress,
    tuning: Tuning = SIBLINGS,
) -> tuple[np.ndarray, np.ndarray]:
    """The codevector and the parent of each node but the root, 0, in breadth-first order."""
    codes, parents = [], []
    members, counts = rng.permutation(data.n_rows), np.array([data.n_rows])
    nodes, made = np.array([0]), 1
    batch = max(1, BATCH_VALUES // (branching * data.metric.dim))
    for level in range(depth):
        starts = np.concatenate([[0], np.cumsum(counts)])
        labels, first_made = np.empty(len(members), np.int32), made
        for at in range(0, len(nodes), batch):
            span = slice(starts[at], starts[min(at + batch, len(nodes))])
            ids = members[span]
            block = Block(data.metric, data.take(ids), data.counts[ids], data.pool)
            children, families, labels[span] = _branch(
                block, counts[at : at + batch], branching, tuning
            )
            labels[span] += made - first_made
            made += len(children)
            codes.append(children)
            parents.append(np.repeat(nodes[at : at + batch], families))
            progress(100 * level + 100 * span.stop // len(members), 100 * depth + 1)
        cells = Cells(labels, made - first_made, data.pool)
        counts = np.diff(cells.starts)
        divisible = counts > 1  # a node of one distinct row is a leaf at any level
        members = members[cells.order][np.repeat(divisible, counts)]
        nodes, counts = first_made + np.flatnonzero(divisible), counts[divisible]
        if len(nodes) == 0:
            break
    return np.concatenate(codes), np.concatenate(parents).astype(np.int32)


def _branch(
    block: Block, counts: np.ndarray, branching: int, tuning: Tuning
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The children of nodes with these runs of distinct rows; how many each has; rows' labels."""
    metric, pool = block.metric, block.pool
    families = np.minimum(counts, branching).astype(np.int32)
    parent = np.repeat(np.arange(len(counts)), families)
    eldest = np.cumsum(families, dtype=np.int32) - families
    siblings = (eldest[:, None] + np.arange(branching) % families[:, None]).astype(np.int32)
    row_parent = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    by_parent, size = Cells(row_parent, len(counts), pool), len(parent)

    def assign(codes: np.ndarray) -> np.ndarray:
        return block.nearest_listed(Codevectors(codes), by_parent, siblings)[0].ravel()

    # The rows are in random order, so each node's first are a random start.
    codes = block.rows[by_parent.starts[parent] + np.arange(size) - eldest[parent]]
    if (counts > branching).any():
        start: np.ndarray = block.encoding.points(codes).astype(block.encoding.centroid_dtype)
        annealing = Annealing(
            metric,
            start,
            lambda _: siblings[parent],
            LEVEL_PASSES,
            tuning,
            Monitor(),
            pool,
            parent.astype(np.int32),
        )
        annealing.run(block, assign(codes), LEVEL_PASSES)
        codes = block.encoding.codevectors(annealing.centroids(), pool)
    while True:  # a child without rows takes the worst-served row of its node
        labels = assign(codes)
        unused = np.flatnonzero(np.bincount(labels, minlength=size) == 0)
        if len(unused) == 0:
            return codes, families, labels
        needy, first = np.unique(parent[unused], return_index=True)
        rows = np.flatnonzero(np.isin(row_parent, needy))
        distances = np.bitwise_count(block.rows[rows] ^ codes[labels[rows]]).sum(axis=1, dtype=int)
        rows = rows[np.lexsort((-distances, row_parent[rows]))]
        codes[unused[first]] = block.rows[rows[np.cumsum(counts[needy]) - counts[needy]]]
