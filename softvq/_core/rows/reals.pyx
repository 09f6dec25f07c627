"""Rows of real numbers, read in the type in which they are stored."""

from libc.stdint cimport int32_t
from libc.string cimport memset

from softvq._core.rows.base cimport Rows, checked_rows, checked_vector
from softvq._core.runtime.cpu cimport (
    AS_FLOAT16,
    AS_FLOAT32,
    AS_FLOAT64,
    AS_INT8,
    AS_UINT8,
    Kernels,
    RealRow,
    active,
)

import numpy as np

cdef dict TYPES = {
    np.dtype(np.float16): AS_FLOAT16,
    np.dtype(np.float32): AS_FLOAT32,
    np.dtype(np.float64): AS_FLOAT64,
    np.dtype(np.uint8): AS_UINT8,
    np.dtype(np.int8): AS_INT8,
}

cdef Py_ssize_t BYTES_AHEAD = 2048  # Rows are fetched so far ahead, to hide a trip to memory.


cdef int stored_type(dtype) except -1:
    """The kernels' name for a dtype."""
    if dtype not in TYPES:
        raise ValueError(f"real rows must be float16, float32, float64, uint8 or int8, not {dtype}")
    return TYPES[dtype]


cdef class RealRows(Rows):
    """Rows of float16, float32, float64, uint8 or int8, which may be a slice of wider ones.

    Row i is `data[index[i]] * scales[index[i]]`, with weight `weights[i]`. Sums carry twice a
    double's precision, as a high and a low half, so that a mean does not depend on the order or
    the chunks in which rows were added, and the mean of equal rows is that row.
    """

    def __init__(self, data, int dim, weights=None, index=None, scales=None):
        self.type = stored_type(data.dtype)
        cdef Py_ssize_t stride
        self.hold(data, checked_rows(data, dim, &stride), dim * data.itemsize, weights, index)
        self.stride, self.dim, self.width = stride, dim, 2 * dim
        if scales is not None:
            self.scales = <const double*>checked_vector("scales", scales, np.float64, len(data))
            self.owners += (scales,)

    cdef double total(self, const int32_t* ids, Py_ssize_t n, double* sums) noexcept nogil:
        cdef double weight = 0, high
        cdef Py_ssize_t i, ahead = 2 + BYTES_AHEAD // (self.row_bytes + 64)
        memset(sums, 0, self.width * sizeof(double))
        for i in range(n):
            self.prefetch(ids[min(i + ahead, n - 1)])
            RealRows.add(self, ids[i], self.weight(ids[i]), sums)
            weight += self.weight(ids[i])
        for i in range(self.dim):  # leave in the low half only what the high one cannot hold
            high = sums[i] + sums[self.dim + i]
            sums[self.dim + i] -= high - sums[i]
            sums[i] = high
        return weight

    cdef double rough_total(self, const int32_t* ids, Py_ssize_t n, double* sums) noexcept nogil:
        cdef double weight = 0
        cdef Py_ssize_t i, ahead = 2 + BYTES_AHEAD // (self.row_bytes + 64)
        cdef RealRow row
        memset(sums, 0, self.width * sizeof(double))
        for i in range(n):  # The low half stays 0, and serves as the origin.
            self.prefetch(ids[min(i + ahead, n - 1)])
            row = self.real_row(ids[i])
            self.kernels.add_deviation(&row, self.weight(ids[i]), sums + self.dim, sums)
            weight += self.weight(ids[i])
        return weight

    cdef void add(self, Py_ssize_t i, double times, double* sums) noexcept nogil:
        cdef RealRow row = self.real_row(i)
        self.kernels.add_exactly(&row, times, sums, sums + self.dim)

    cdef void mean(self, const double* sums, double weight, double* out) noexcept nogil:
        self.kernels.divide_exactly(sums, sums + self.dim, weight, self.dim, out)

    cdef double scatter(
        self, const int32_t* ids, Py_ssize_t n, const double* sums, double weight,
        const double* mean, double* gaps,
    ) noexcept nogil:
        cdef double error = 0, gap
        cdef RealRow row
        cdef Py_ssize_t i
        for i in range(n):
            row = self.real_row(ids[i])
            gap = self.kernels.row_gap(&row, mean)
            error += self.weight(ids[i]) * gap
            if gaps != NULL:
                gaps[ids[i]] = gap
        return error

    cdef void project(
        self, const int32_t* ids, Py_ssize_t n, const double* origin, const double* axis,
        double* out,
    ) noexcept nogil:
        cdef RealRow row
        cdef Py_ssize_t i
        for i in range(n):
            row = self.real_row(ids[i])
            out[i] = self.kernels.row_along(&row, origin, axis)

    cdef void combine(
        self, const int32_t* ids, Py_ssize_t n, const double* times, const double* origin,
        double* out,
    ) noexcept nogil:
        cdef RealRow row
        cdef Py_ssize_t i
        memset(out, 0, self.width * sizeof(double))
        for i in range(n):
            row = self.real_row(ids[i])
            self.kernels.add_deviation(&row, times[i], origin, out)


def divide_sums(const double[::1] weights, const double[:, ::1] sums):
    """The means of cells from their weights and `RealRows` sums; 0 where the weight is 0."""
    if sums.shape[0] != weights.shape[0] or sums.shape[1] % 2:
        raise ValueError("each weight needs one row of sums, with a high and a low half")
    cdef const Kernels* kernels = active()
    cdef Py_ssize_t dim = sums.shape[1] // 2, j
    means = np.zeros((sums.shape[0], dim))
    cdef double[:, ::1] out = means
    with nogil:
        for j in range(weights.shape[0]):
            if weights[j] != 0:
                kernels.divide_exactly(&sums[j, 0], &sums[j, dim], weights[j], dim, &out[j, 0])
    return means
