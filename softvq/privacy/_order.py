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
        distinct, codes = np.unique(column, return_inverse=True)
        if rank is not None:
            distinct, codes = np.unique(rank * len(distinct) + codes, return_inverse=True)
        rank = codes
        if len(distinct) == len(rank):
            break
    assert rank is not None
    return rank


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
