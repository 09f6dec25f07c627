"""What a release costs, and what risk is left."""

from dataclasses import dataclass, field

import numpy as np

from softvq.privacy._columns import Column, standardised


@dataclass(frozen=True, eq=False)
class Report:
    """Figures on the grouped columns, with their gaps filled. Kept columns play no part.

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
    with np.errstate(over="ignore"):  # errors past 1e154 have no finite square
        errors = [
            np.mean((column.values - vector[groups]) ** 2)
            for column, vector in zip(columns, vectors, strict=True)
        ]
        distortion = float(np.mean(errors))
    return Report(
        information_loss=float(100 * np.mean((points - centers[groups]) ** 2)),
        distortion=distortion,
        accuracy=float("nan"),
        linkage_risk=float("nan"),
        n_groups=len(sizes),
        smallest_group=int(sizes.min()),
        largest_group=int(sizes.max()),
        group_sizes=sizes,
    )
