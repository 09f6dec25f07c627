"""The layout of codes of several parts; `_core/rows/code_sums.pyx` defines spans and tables."""

import numpy as np

from softvq._core.rows.code_sums import add_codevectors


def subspace_spans(dim: int, count: int) -> np.ndarray:
    """Each subspace's first column and its end. Any wider ones come first."""
    numbers = np.arange(count + 1, dtype=np.int32)
    bounds = numbers * (dim // count) + np.minimum(numbers, dim % count)
    return np.column_stack([bounds[:-1], bounds[1:]])


def stage_spans(dim: int, count: int) -> np.ndarray:
    """Every stage covers all columns."""
    return np.tile(np.array([0, dim], np.int32), (count, 1))


def decoded(table: np.ndarray, codes: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The vectors that int32 codes stand for, in the table's dtype."""
    vectors = np.zeros((len(codes), spans[-1, 1]), table.dtype)
    add_codevectors(table, codes, spans, vectors)
    return vectors
