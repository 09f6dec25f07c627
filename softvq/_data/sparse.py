"""Sparse matrices of real numbers, read by their entries."""

import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.input_format import InputFormat
from softvq._data.matrix import Matrix
from softvq._encodings.reals import Directions, Reals
from softvq._encodings.sparse import SparseReals
from softvq._utils.limits import MAX_VALUE

# A sparse matrix with more of its entries set is quicker when dense, and hardly larger.
MAX_SPARSE_DENSITY = 0.25


def is_read_by_entries(input_format: InputFormat, matrix: Matrix) -> bool:
    if not matrix.sparse or not isinstance(input_format.encoding, Reals) or matrix.n_columns == 1:
        return False
    return bool(matrix.data.nnz < MAX_SPARSE_DENSITY * matrix.n_rows * matrix.n_columns)


def read_entries(
    input_format: InputFormat, matrix: Matrix, pool: ThreadPool, chosen: np.ndarray | None = None
) -> tuple[SparseReals, np.ndarray]:
    """The encoding and the rows of such a matrix, or the `chosen` ones, once all are checked."""
    csr, dense = matrix.data, input_format.encoding
    assert isinstance(dense, Reals)
    largest = np.maximum(csr.data.max(initial=0), -float(csr.data.min(initial=0)), dtype=float)
    if isinstance(dense, Directions) or not largest * csr.nnz <= MAX_VALUE:
        # Reading a row dense checks it. Only empty ones and the largest can be refused.
        sizes = np.asarray(abs(csr.astype(float)).sum(axis=1)).ravel()
        for row in sorted(
            [*np.flatnonzero(sizes == 0)[:1], *np.flatnonzero(~(sizes <= MAX_VALUE))]
        ):
            input_format.rows(matrix, row, row + 1, pool)
    return SparseReals.of(dense, csr if chosen is None else csr[chosen])
