"""The exact scorer for sparse real rows, which reads only a row's entries.

|x|^2 + |c|^2 - 2 x.c nominates. A distance is then the squared differences at the row's entries,
and the rest of |c|^2. That length is held in twice a double's precision, so nothing cancels.
"""

from libc.stdint cimport INT64_MAX, int32_t, int64_t

from softvq._core.rows.base cimport Rows
from softvq._core.rows.reals cimport RealRows
from softvq._core.rows.sparse cimport ROWS_AHEAD, Entries, SparseRows
from softvq._core.runtime.cpu cimport RealRow
from softvq._core.search.scorer cimport Scorer, Work

import numpy as np

cdef double MAX_SCORE = 2.0**30  # It stands for four times the largest |x|^2 or |c|^2.


cdef inline void accumulate(double* total, double term) noexcept nogil:
    """Add to a total that is held as a high and a low half, by Knuth's two-sum."""
    cdef double high = total[0] + term
    cdef double part = high - total[0]
    total[1] += (total[0] - (high - part)) + (term - part)
    total[0] = high


def squared_lengths(vectors):
    """Of each vector, as a high and a low half."""
    cdef RealRows rows = RealRows(vectors, vectors.shape[1])
    lengths = np.zeros((rows.size, 2))
    cdef double[:, ::1] out = lengths
    cdef double[::1] values = np.empty(rows.dim)
    cdef RealRow row
    cdef double total[2]
    cdef Py_ssize_t j, c, count
    with nogil:
        for j in range(rows.size):
            row, count = rows.real_row(j), 0
            rows.kernels.widen(&row, &values[0])
            for c in range(rows.dim):  # The zeros are left out without a branch.
                values[count] = values[c]
                count += values[count] != 0
            total[0] = total[1] = 0
            for c in range(count):
                accumulate(total, values[c] * values[c])
            out[j, 0], out[j, 1] = total[0], total[1]
    return lengths


cdef class SparseScorer(Scorer):
    """For rows of the same matrix as `rows`, none of which has more than `max_squared_length`.

    `lengths` are the centroids' `squared_lengths`, with any columns that the matrix leaves out.
    """

    cdef SparseRows matrix
    cdef const double[:, ::1] columns  # [component][centroid], so that an entry reads one run
    cdef const double[:, ::1] lengths

    def __init__(self, centroids, lengths, SparseRows rows not None, double max_squared_length):
        if centroids.shape[1] != rows.dim or lengths.shape != (len(centroids), 2):
            raise ValueError(f"the centroids must have {rows.dim} components, and each a length")
        self.prepare(len(centroids), 0)
        self.matrix, self.columns = rows, np.ascontiguousarray(centroids.T, float)
        self.lengths = lengths
        self.levels = 1 / (max(max_squared_length, lengths.max()) / (MAX_SCORE / 4))
        self.room, self.by_tiles, self.spare_keys = 8 * self.size, False, 1
        self.cost = 1 + 0.5 * rows.values.shape[0] / rows.starts.shape[0]
        self.largest_handicap = <int32_t>MAX_SCORE - 4

    cdef int admit(self, Rows rows) except -1:
        if not isinstance(rows, SparseRows) or (
            &(<SparseRows>rows).starts[0] != &self.matrix.starts[0]
        ):
            raise ValueError("these centroids take rows of their own sparse matrix")
        return 0

    cdef void multiply(
        self, Entries row, const int32_t* ids, Py_ssize_t n, double* products
    ) noexcept nogil:
        cdef const double* column
        cdef Py_ssize_t at, j
        if ids == &self.every[0]:
            self.kernels.entry_products(
                row.columns, row.values, row.count, &self.columns[0, 0], n, products
            )
            return
        for j in range(n):
            products[j] = 0
        for at in range(row.count):
            column = &self.columns[row.columns[at], 0]
            for j in range(n):
                products[j] += row.values[at] * column[ids[j]]

    cdef void rank(self, Work* work, const int32_t* ids, Py_ssize_t n) noexcept nogil:
        cdef double* products = <double*>work.tile
        cdef double length, score
        cdef Entries row
        cdef int64_t* keys
        cdef int64_t key
        cdef Py_ssize_t j
        cdef int lane, place
        for lane in range(work.lanes):
            self.matrix.fetch(work.rows[min(lane + ROWS_AHEAD, work.lanes - 1)])
            row = self.matrix.numbered(work.rows[lane])
            length = self.kernels.inner(row.values, row.values, row.count)
            self.multiply(row, ids, n, products)
            keys = work.keys + lane * work.depth
            for place in range(work.depth):
                keys[place] = INT64_MAX
            for j in range(n):
                score = (length + self.lengths[ids[j], 0] - 2 * products[j]) * self.levels
                key = <int64_t>max(0.0, min(score, MAX_SCORE)) + (0 if j else work.handicap)
                key, place = key << 32 | ids[j], work.depth - 1
                if key < keys[place]:
                    while place and keys[place - 1] > key:
                        keys[place] = keys[place - 1]
                        place -= 1
                    keys[place] = key

    cdef int32_t error_bound(self, Work* work, int lane, int32_t score) noexcept nogil:
        """Scores are rounded down, and the error of the doubles is far under one level."""
        return score + 2

    cdef double exact(self, Work* work, int lane, Py_ssize_t j) noexcept nogil:
        cdef Entries row = self.matrix.numbered(work.rows[lane])
        cdef double distance = 0, value
        cdef double rest[2]
        cdef Py_ssize_t at
        rest[0], rest[1] = self.lengths[j, 0], self.lengths[j, 1]
        for at in range(row.count):
            value = self.columns[row.columns[at], j]
            distance += (row.values[at] - value) * (row.values[at] - value)
            accumulate(rest, -value * value)
        return distance + max(0.0, rest[0] + rest[1])
