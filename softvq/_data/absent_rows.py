"""Rows of weight 0 that would be refused if they were present.

A row of zeros has no cosine, and a row of gaps no distance at all. With a weight of 0 such a
*blank* row is absent, but it still has a place among the labels. So a row of ones stands in for it.
"""

from typing import Any

import numpy as np

from softvq._data.matrix import MAX_PEEKED, Matrix
from softvq._data.weights import Weights
from softvq._encodings.base import Encoding
from softvq._encodings.reals import Directions


def with_stand_ins(matrix: Matrix, encoding: Encoding, weights: Weights | None) -> Matrix:
    """The matrix with ones in its blank rows of weight 0. The user's array is not written."""
    if not weights or not (encoding.has_gaps or isinstance(encoding, Directions)):
        return matrix
    if not (absent := np.asarray(weights.values == 0)).any():
        return matrix

    def are_blank(rows: Any) -> Any:
        return np.isnan(rows).all(axis=1) if encoding.has_gaps else ~rows.any(axis=1)

    data, one = matrix.data, matrix.dtype.type(1)
    if matrix.lazy:
        return Matrix(np.where((are_blank(data) & absent)[:, None], one, data), matrix.name)
    if matrix.sparse and not encoding.has_gaps:  # One entry will do, and keeps the row sparse.
        is_empty = np.asarray(abs(data).sum(axis=1)).ravel() == 0
        rows = np.flatnonzero(absent & is_empty)
        entries = np.full(len(rows), one), (rows, np.zeros_like(rows))
        return Matrix(data + type(data)(entries, data.shape), matrix.name)
    step = MAX_PEEKED // matrix.n_columns + 1
    runs = (matrix.run(start, start + step) for start in range(0, matrix.n_rows, step))
    replaced = absent & np.concatenate([are_blank(rows) for rows in runs])
    return Matrix(_Patched(matrix, replaced), matrix.name) if replaced.any() else matrix


class _Patched:
    """A matrix in which some rows read as ones. Only the run that is asked for is copied."""

    def __init__(self, matrix: Matrix, replaced: np.ndarray) -> None:
        self._matrix, self._replaced = matrix, replaced
        self.shape, self.dtype = (matrix.n_rows, matrix.n_columns), matrix.dtype

    def __getitem__(self, rows: slice) -> np.ndarray:
        values = self._matrix.run(rows.start, rows.stop)
        return np.where(self._replaced[rows, None], self.dtype.type(1), values)
