"""Sparse real rows, which are trained on and encoded without making them dense."""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp, memset

from softvq._core.rows.base cimport Rows, checked_matrix
from softvq._core.runtime.rng cimport scramble

import numpy as np

cdef uint64_t COLUMN_STEP = 0x9E3779B97F4A7C15ULL  # It spreads the columns over a hash's bits.


cdef class SparseRows(Rows):
    """`numbers`, an int32 column, names rows whose `columns` and `values` lie from `starts` up to
    `stops`. They must be well formed, with no column twice in a row.
    """

    def __init__(self, numbers, starts, stops, columns, values, int dim, weights=None, index=None):
        if numbers.dtype != "int32" or not 0 <= numbers.min() <= numbers.max() < len(starts):
            raise ValueError(f"the rows must be int32 numbers under {len(starts)}")
        self.hold(numbers, checked_matrix(numbers, 1, 4), 4, weights, index)
        self.starts, self.stops, self.columns, self.values = starts, stops, columns, values
        self.dim = self.width = dim

    cdef double total(self, const int32_t* ids, Py_ssize_t n, double* sums) noexcept nogil:
        cdef double weight = 0
        cdef Py_ssize_t i
        memset(sums, 0, self.dim * sizeof(double))
        for i in range(n):
            self.fetch(self.row(ids[min(i + ROWS_AHEAD, n - 1)]))
            self.add(ids[i], self.weight(ids[i]), sums)
            weight += self.weight(ids[i])
        return weight

    cdef void add(self, Py_ssize_t i, double times, double* sums) noexcept nogil:
        cdef Entries row = self.entries(i)
        cdef Py_ssize_t at
        for at in range(row.count):
            sums[row.columns[at]] += times * row.values[at]

    cdef double scatter(
        self, const int32_t* ids, Py_ssize_t n, const double* sums, double weight,
        const double* mean, double* gaps,
    ) noexcept nogil:
        cdef double length = self.kernels.inner(mean, mean, self.dim), error = 0, gap
        cdef Py_ssize_t i
        for i in range(n):
            gap = max(0.0, self.along(ids[i], NULL) - 2 * self.along(ids[i], mean) + length)
            error += self.weight(ids[i]) * gap
            if gaps != NULL:
                gaps[ids[i]] = gap
        return error

    cdef void project(
        self, const int32_t* ids, Py_ssize_t n, const double* origin, const double* axis,
        double* out,
    ) noexcept nogil:
        cdef double base = self.kernels.inner(origin, axis, self.dim)
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = self.along(ids[i], axis) - base

    cdef void combine(
        self, const int32_t* ids, Py_ssize_t n, const double* times, const double* origin,
        double* out,
    ) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(n):
            total += times[i]
        for i in range(self.dim):
            out[i] = -total * origin[i]
        for i in range(n):
            self.add(ids[i], times[i], out)


ctypedef fused Index:
    int32_t
    int64_t


def narrow_columns(const Index[::1] indices, Py_ssize_t n_columns):
    """The first column and those that have an entry; and the place of each entry among these."""
    cdef int32_t[::1] places = np.zeros(n_columns, np.int32)
    cdef Py_ssize_t count = 0, at
    used, narrow = np.empty(min(n_columns, len(indices) + 1), np.intp), np.empty(len(indices), "i4")
    cdef Py_ssize_t[::1] columns = used
    cdef int32_t[::1] out = narrow
    places[0] = 1  # Even a matrix of zeros has one component.
    for at in range(indices.shape[0]):
        if not 0 <= indices[at] < n_columns:
            raise ValueError(f"a sparse matrix of {n_columns} columns has the index {indices[at]}")
        places[indices[at]] = 1
    for at in range(n_columns):
        if places[at]:
            columns[count], places[at] = at, count
            count += 1
    for at in range(indices.shape[0]):
        out[at] = places[indices[at]]
    return used[:count], narrow


def number_by_content(
    const int64_t[::1] starts, const int32_t[::1] columns, const double[::1] values
):
    """Number the distinct rows of a CSR matrix in the order of their hashes.

    Returns each row's number, for each number a row that has it, and the largest squared length.
    """
    cdef Py_ssize_t n = starts.shape[0] - 1, count = 0, i, at, row, last, length
    cdef const uint64_t* bits = <const uint64_t*>&values[0]
    hashes = np.zeros(n, np.uint64)
    numbers, firsts = np.empty((2, n), np.int32)
    cdef uint64_t[::1] hash_of = hashes
    cdef int32_t[::1] number_of = numbers, first_of = firsts
    cdef double longest = 0, squares
    cdef uint64_t state
    for i in range(n):
        state, squares = 0, 0
        for at in range(starts[i], starts[i + 1]):
            state += scramble(bits[at] + COLUMN_STEP * columns[at])
            squares += values[at] * values[at]
        hash_of[i], longest = state, max(longest, squares)
    cdef const Py_ssize_t[::1] order = hashes.argsort()
    for i in range(n):
        row, last = order[i], first_of[count - 1] if count else -1
        length = starts[row + 1] - starts[row]
        if (
            last < 0
            or length != starts[last + 1] - starts[last]
            or memcmp(&columns[starts[row]], &columns[starts[last]], length * sizeof(int32_t))
            or memcmp(&values[starts[row]], &values[starts[last]], length * sizeof(double))
        ):
            first_of[count] = row
            count += 1
        number_of[row] = count - 1
    return numbers, firsts[:count], longest
