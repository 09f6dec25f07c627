"""The scorer for sparse real rows during training: |x|^2 + |c|^2 - 2 x.c over a row's entries."""

from libc.stdint cimport INT64_MAX, int32_t, int64_t

from softvq._core.rows.base cimport Rows
from softvq._core.rows.sparse cimport SparseRows
from softvq._core.search.scorer cimport Scorer, Work

import numpy as np

cdef double MAX_SCORE = 2.0**30  # No squared distance is over four times a row's squared length.


cdef class SparseScorer(Scorer):
    """For rows of the same matrix as `rows`. None has more than `max_squared_length`."""

    cdef SparseRows matrix
    cdef const double[:, ::1] columns  # [component][centroid], so that an entry reads one run
    cdef const double[::1] norms

    def __init__(self, centroids, SparseRows rows not None, double max_squared_length):
        if centroids.shape[1] != rows.dim:
            raise ValueError(f"the centroids must have {rows.dim} components")
        self.prepare(len(centroids), 0)
        self.matrix, self.columns = rows, np.ascontiguousarray(centroids.T, float)
        self.norms = np.square(self.columns).sum(axis=0)
        self.levels = 1 / (max_squared_length / (MAX_SCORE / 4))
        self.room, self.by_tiles = 8 * self.size, False
        self.cost = 1 + 0.5 * rows.values.shape[0] / rows.starts.shape[0]
        self.largest_handicap = <int32_t>MAX_SCORE - 1

    cdef int admit(self, Rows rows) except -1:
        if not isinstance(rows, SparseRows) or (
            &(<SparseRows>rows).starts[0] != &self.matrix.starts[0]
        ):
            raise ValueError("these centroids take rows of their own sparse matrix")
        return 0

    cdef void rank(self, Work* work, const int32_t* ids, Py_ssize_t n) noexcept nogil:
        cdef double* products = <double*>work.tile
        cdef const double* column
        cdef double norm, value, score
        cdef int64_t* keys
        cdef int64_t key
        cdef Py_ssize_t at, j
        cdef int32_t number
        cdef int lane, place
        for lane in range(work.lanes):
            number, norm = (<const int32_t*>work.rows[lane])[0], 0
            for j in range(n):
                products[j] = 0
            for at in range(self.matrix.starts[number], self.matrix.starts[number + 1]):
                value, column = self.matrix.values[at], &self.columns[self.matrix.columns[at], 0]
                norm += value * value
                for j in range(n):
                    products[j] += value * column[ids[j]]
            keys = work.keys + lane * work.depth
            for place in range(work.depth):
                keys[place] = INT64_MAX
            for j in range(n):
                score = (norm + self.norms[ids[j]] - 2 * products[j]) * self.levels
                key = <int64_t>max(0.0, min(score, MAX_SCORE)) + (0 if j else work.handicap)
                key, place = key << 32 | ids[j], work.depth - 1
                if key < keys[place]:
                    while place and keys[place - 1] > key:
                        keys[place] = keys[place - 1]
                        place -= 1
                    keys[place] = key
