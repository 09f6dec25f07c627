"""Orders of rows that depend on their content alone, never on where they stood."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np


def ranks(columns: Iterable[np.ndarray]) -> np.ndarray:
    """Number the distinct rows from 0, in sorted order. NaNs count as equal.

    A column at a time: Ctrl-C gets through, and the first few usually tell all rows apart.
    """
    rank = None
    for column in columns:
        n_distinct, codes = _numbered(column)
        if rank is not None:
            n_distinct, codes = _numbered(rank * n_distinct + codes)
        rank = codes
        if n_distinct == len(rank):
            break
    assert rank is not None
    return rank


def _numbered(values: np.ndarray) -> tuple[int, np.ndarray]:
    """How many distinct values there are, and each value's place among them."""
    if values.dtype == np.int64 and values.min() >= 0 and values.max() < 4 * len(values):
        counts = np.cumsum(np.bincount(values) > 0)  # labels need no sorting
        return int(counts[-1]), counts[values] - 1
    distinct, codes = np.unique(values, return_inverse=True)
    return len(distinct), codes


def content_key(values: np.ndarray) -> np.ndarray:
    """Sortable stand-ins that are equal only for values that look the same.

    Plain comparison would not do: 0.0 equals -0.0, 1 equals True, and None has no order.
    """
    if values.dtype.kind in "biumM":
        return values
    if values.dtype.kind == "f" and values.itemsize <= 8:
        return values.astype(np.float64).view(np.int64)
    digests = (blake2b(repr(value).encode(), digest_size=8).digest() for value in values)
    return np.fromiter(map(int.from_bytes, digests), np.uint64, len(values))


def one_row_each(labels: np.ndarray) -> np.ndarray:
    """The last row with each label, or 0 for a label that no row has."""
    rows = np.zeros(int(labels.max()) + 1, np.int64)
    np.maximum.at(rows, labels, np.arange(len(labels)))
    return rows


def is_uniform(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each label, whether all its rows have one value. NaN equals nothing."""
    return np.bincount(labels, values != values[one_row_each(labels)][labels]) == 0


def occurrences(labels: np.ndarray) -> np.ndarray:
    """For each row, how many earlier rows have its label."""
    (order, bounds), earlier = runs(labels), np.empty(len(labels), np.int64)
    earlier[order] = np.arange(len(labels)) - bounds[labels[order]]
    return earlier


def runs(labels: np.ndarray, n_labels: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The rows in order of their labels, and the bounds of each label's run in that order."""
    counts = np.bincount(labels, minlength=n_labels)
    return np.argsort(labels, kind="stable"), np.concatenate([[0], np.cumsum(counts)])
