"""Real rows rounded to whole numbers from 0 to 127, on which training runs its passes."""

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from softvq._core.rows.base cimport Rows, checked_matrix
from softvq._core.rows.reals cimport RealRows
from softvq._core.runtime.cpu cimport BYTE_PADDING, BYTE_TOP, ByteMatrix, RealRow
from softvq._core.runtime.thread_pool cimport Job, ThreadPool

import numpy as np

MAX_BYTE = BYTE_TOP

cdef enum:
    CACHE_LINE = 64  # bytes


def padded_width(Py_ssize_t dim):
    """The columns of a matrix of bytes that holds `dim` components."""
    return dim + BYTE_PADDING - 1 & -BYTE_PADDING


cdef class RoundingToBytes(Job):
    cdef RealRows rows
    cdef const double[::1] offset
    cdef double scale
    cdef uint8_t[:, ::1] out

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t padding = self.out.shape[1] - self.rows.dim, i
        cdef RealRow row
        for i in range(start, stop):
            self.rows.prefetch(min(i + 2, stop - 1))
            row = self.rows.real_row(i)
            self.rows.kernels.round_to_bytes(&row, &self.offset[0], self.scale, &self.out[i, 0])
            if padding:
                memset(&self.out[i, row.dim], 0, padding)


def to_bytes(RealRows rows not None, offset, double scale, ThreadPool pool):
    """`clip(floor((rows - offset) * scale + 0.5), 0, 127)`, padded with zeros for `ByteRows`."""
    cdef RoundingToBytes job = RoundingToBytes()
    job.rows, job.scale = rows, scale
    job.offset = np.array(np.broadcast_to(offset, rows.dim), float)
    cdef Py_ssize_t width = padded_width(rows.dim)
    # A row that starts on a cache line is fetched in fewer of them.
    memory = np.empty(rows.size * width + CACHE_LINE, np.uint8)
    skip = -memory.ctypes.data % CACHE_LINE
    job.out = out = memory[skip:skip + rows.size * width].reshape(rows.size, width)
    pool.run(job, rows.size, 5 + 0.6 * rows.dim)
    return out


cdef class ByteRows(Rows):
    """Rows from `to_bytes`. Row i is `data[index[i]]`, with weight `weights[i]`.

    Sums are plain doubles, exact while the weights are whole numbers that total under 2**46.
    """

    cdef ByteMatrix matrix

    def __init__(self, data, int dim, weights=None, index=None):
        if data.dtype != np.uint8:
            raise ValueError(f"rows of bytes must be uint8, not {data.dtype}")
        cdef Py_ssize_t stride = padded_width(dim)
        self.hold(data, checked_matrix(data, stride, 4), stride, weights, index)
        self.dim = self.width = dim
        self.matrix = ByteMatrix(<const uint8_t*>self.data, self.index, stride, dim)

    cdef double total(self, const int32_t* ids, Py_ssize_t n, double* sums) noexcept nogil:
        return self.kernels.sum_bytes(&self.matrix, self.weights, ids, n, sums)

    cdef void add(self, Py_ssize_t i, double times, double* sums) noexcept nogil:
        self.kernels.add_bytes(<const uint8_t*>self.row(i), self.dim, times, sums)

    cdef double scatter(
        self, const int32_t* ids, Py_ssize_t n, const double* sums, double weight,
        const double* mean, double* gaps,
    ) noexcept nogil:
        # The sum of w |x - m|^2 is that of w |x|^2, plus m . (W m - 2 sums).
        cdef double error = 0
        cdef Py_ssize_t i
        for i in range(n):
            error += self.weight(ids[i]) * self.kernels.byte_norm(
                <const uint8_t*>self.row(ids[i]), self.dim, 0
            )
        error += weight * self.kernels.inner(mean, mean, self.dim)
        return max(0.0, error - 2 * self.kernels.inner(mean, sums, self.dim))

    cdef void project(
        self, const int32_t* ids, Py_ssize_t n, const double* origin, const double* axis,
        double* out,
    ) noexcept nogil:
        cdef double base = self.kernels.inner(origin, axis, self.dim)
        cdef Py_ssize_t i
        self.kernels.project_bytes(&self.matrix, ids, n, axis, out)
        for i in range(n):
            out[i] -= base

    cdef void combine(
        self, const int32_t* ids, Py_ssize_t n, const double* times, const double* origin,
        double* out,
    ) noexcept nogil:
        self.kernels.combine_bytes(&self.matrix, ids, n, times, origin, out)
