"""The silhouette (Rousseeuw 1987) of a clustering, on a sample of the rows.

A row's silhouette is (b - a) / max(a, b), where a is its mean distance from the other rows of its
cell and b the least mean distance from the rows of another cell. Their mean is near 1 for tight,
distant clusters and near 0 where there are none.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import softvq
from softvq.cli._dataset import Dataset

MAX_ROWS = 2000  # The time is quadratic; this many give the mean to about 0.01.
_MAX_VALUES = 2**26  # in the sample, so that very wide rows are fewer


class Silhouette:
    """The distances within one sample, by which any number of clusterings are scored."""

    def __init__(self, data: Dataset, metric: str, seed: int, n_threads: int | None) -> None:
        count = min(len(data.rows), MAX_ROWS, _MAX_VALUES // data.rows[0].size)
        self._sample = np.sort(np.random.default_rng(seed).choice(len(data.rows), count, False))
        self._distances = _distances(data, data.rows[self._sample], metric, n_threads)

    def score(self, labels: NDArray[Any]) -> float | None:
        """The mean silhouette under these labels of all rows, or None for a single cell."""
        cells, cell_of, sizes = np.unique(
            labels[self._sample], return_inverse=True, return_counts=True
        )
        if len(cells) < 2:
            return None
        by_cell = self._distances[:, np.argsort(cell_of, kind="stable")]
        sums = np.add.reduceat(by_cell, np.cumsum(sizes) - sizes, axis=1)
        own = np.arange(len(cell_of)), cell_of
        inner = sums[own] / np.maximum(sizes[cell_of] - 1, 1)
        sums[own] = np.inf
        outer = (sums / sizes).min(axis=1)
        larger = np.maximum(inner, outer)
        scores = np.divide(outer - inner, larger, out=np.zeros_like(inner), where=larger > 0)
        # A row alone in its cell scores 0. One that is alone only in the sample tells nothing.
        alone = sizes[cell_of] == 1
        known = ~alone | (np.bincount(labels)[cells][cell_of] == 1)
        return float(np.where(alone, 0, scores)[known].mean()) if known.any() else None


def _distances(
    data: Dataset, rows: NDArray[Any], metric: str, n_threads: int | None
) -> NDArray[np.float64]:
    if data.bits and rows.dtype.kind == "f" and np.isnan(rows).any():
        return _gapped_distances(rows)
    book: Any = softvq.BinaryCodebook if data.bits else softvq.FloatCodebook
    distances = book(rows, **data.packing, metric=metric).transform(rows, n_threads=n_threads)
    return distances.astype(np.float64)


def _gapped_distances(rows: NDArray[Any]) -> NDArray[np.float64]:
    """The share of the bits known in both rows that differ, or a half if there are none."""
    ones, zeros = (rows == 1).astype(np.float32), (rows == 0).astype(np.float32)
    differing = ones @ zeros.T
    known = (ones + zeros) @ (ones + zeros).T
    shares = np.where(known > 0, (differing + differing.T) / np.maximum(known, 1), 0.5)
    np.fill_diagonal(shares, 0)
    return shares.astype(np.float64)
