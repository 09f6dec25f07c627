"""What a release costs, and what risk is left."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from softvq import FloatCodebook, FloatVQ
from softvq.privacy._columns import Column, standardised
from softvq.privacy._order import ranks

SAMPLE = 5000  # records that accuracy and linkage risk look at
N_CLASSES = 8  # of the k-means behind accuracy


@dataclass(frozen=True, eq=False)
class Report:
    """Figures on the grouped columns, with their gaps filled. Kept columns play no part.

    On a table of more than 5,000 rows, `accuracy` and `linkage_risk` come from a sample of 5,000.

    Attributes
    ----------
    information_loss : float
        The percentage of variance lost: 100 × SSE / SST on z-scores.
    distortion : float
        The mean squared error per cell, in the columns' own units.
    accuracy : float
        The F-measure, 0 to 1, between k-means clusterings of the original and of the release.
    linkage_risk : float
        The share of records that someone who holds their original values finds by picking the
        nearest released row; at most 1 / k.
    n_groups, smallest_group, largest_group : int
        The number of distinct released vectors, and the least and most records behind one.
    group_sizes : ndarray of int
        The number of records in each group.
    """

    information_loss: float
    distortion: float
    accuracy: float
    linkage_risk: float
    n_groups: int
    smallest_group: int
    largest_group: int
    group_sizes: np.ndarray = field(repr=False)


def f_measure(classes: np.ndarray, clusters: np.ndarray) -> float:
    """Each class's F score with the cluster that suits it best, averaged over the records."""
    shared = np.zeros((classes.max() + 1, clusters.max() + 1))
    np.add.at(shared, (classes, clusters), 1)
    in_class, in_cluster = shared.sum(axis=1), shared.sum(axis=0)
    scores = 2 * shared / np.maximum(in_class[:, None] + in_cluster, 1)
    return float(np.average(scores.max(axis=1), weights=in_class))


def accuracy(original: np.ndarray, released: np.ndarray, n_classes: int, n_threads: int) -> float:
    """The F-measure between k-means on the original rows and on the released ones.

    The second run starts where the first ended. From a start of its own it would mostly measure
    how far two runs of k-means differ, even on the same table.
    """
    size = min(n_classes, int(ranks(original.T).max()) + 1)
    first = FloatVQ(size, n_threads=n_threads).fit(original)
    clusters = ranks(released.T)
    if clusters.max() >= size:
        second = FloatVQ(size, method="gla", init=first.cluster_centers_, n_threads=n_threads)
        clusters = second.fit(released).labels_
    return f_measure(first.labels_, clusters)


def _mean_square(
    columns: Iterable[np.ndarray], vectors: Iterable[np.ndarray], groups: np.ndarray
) -> float:
    pairs = zip(columns, vectors, strict=True)
    with np.errstate(over="ignore"):  # errors past 1e154 have no finite square
        return float(np.mean([np.mean((column - vector[groups]) ** 2) for column, vector in pairs]))


def assess(
    columns: list[Column],
    points: np.ndarray,
    vectors: list[np.ndarray],
    groups: np.ndarray,
    k: int,
    n_threads: int,
) -> Report:
    """`points` are the columns' z-scores; `vectors` hold each column's value for each group."""
    sizes = np.bincount(groups)
    centers = standardised(columns, vectors)
    sample = np.random.default_rng(0).choice(len(points), min(SAMPLE, len(points)), replace=False)
    records, own = points[sample], groups[sample]
    # The nearest released vector is shared by a group's rows, of which one is the right one.
    found = FloatCodebook(centers).encode(records, n_threads=n_threads) == own
    return Report(
        information_loss=100 * _mean_square(points.T, centers.T, groups),
        distortion=_mean_square([column.values for column in columns], vectors, groups),
        accuracy=accuracy(records, centers[own], min(N_CLASSES, len(points) // k), n_threads),
        linkage_risk=float(np.mean(found / sizes[own])),
        n_groups=len(sizes),
        smallest_group=int(sizes.min()),
        largest_group=int(sizes.max()),
        group_sizes=sizes,
    )
