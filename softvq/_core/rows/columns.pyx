"""Single passes over real rows: the ranges of their columns, their lengths, and plain copies."""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, NAN, fabs, frexp, ldexp, sqrt

from softvq._core.rows.reals cimport RealRows
from softvq._core.runtime.cpu cimport RealRow
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool

import numpy as np

cdef double COMPONENT_COST = 0.5  # nanoseconds; these passes wait for memory
cdef double MIN_SQUARE = 1e-280  # a smaller squared length may have lost digits to underflow


cdef class RangingColumns(Job):
    cdef RealRows rows
    cdef double[:, :, ::1] ranges  # [worker][low, high][column]

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef double* low = &self.ranges[worker, 0, 0]
        cdef double* high = &self.ranges[worker, 1, 0]
        cdef RealRow row
        cdef Py_ssize_t i
        for i in range(start, stop):
            self.rows.prefetch(min(i + 2, stop - 1))
            row = self.rows.real_row(i)
            self.rows.kernels.extend_range(&row, low, high)


def column_range(RealRows rows not None, ThreadPool pool):
    """The least and the greatest value of each column; both are NaN if the column has one."""
    cdef RangingColumns job = RangingColumns()
    job.rows = rows
    job.ranges = ranges = np.empty((pool.size, 2, rows.dim + 16))  # 16: no shared cache lines
    ranges[:, 0], ranges[:, 1] = np.inf, -np.inf
    pool.run(job, rows.size, 4 + COMPONENT_COST * rows.dim)
    # Adding zero turns -0.0 into 0.0, so that it does not matter which came first.
    low, high = ranges[:, 0, :rows.dim].min(axis=0) + 0.0, ranges[:, 1, :rows.dim].max(axis=0) + 0.0
    return np.where(np.isnan(high), high, low), high


cdef class UnitScales(Job):
    cdef RealRows rows
    cdef Scratch scratch  # a row of zeros, and room for another
    cdef double[::1] scales

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef double* zeros = <double*>self.scratch.of(worker)
        cdef double square
        cdef RealRow row
        cdef Py_ssize_t i
        for i in range(start, stop):
            self.rows.prefetch(min(i + 2, stop - 1))
            row = self.rows.real_row(i)
            square = self.rows.kernels.row_gap(&row, zeros)
            if MIN_SQUARE < square < INFINITY:
                self.scales[i] = 1 / sqrt(square)
            else:
                self.scales[i] = self.scale_of_extreme(&row, zeros + row.dim)

    cdef double scale_of_extreme(self, const RealRow* row, double* values) noexcept nogil:
        """For a row whose squares overflow or vanish: measure it in units of its largest value."""
        cdef double largest = 0, unit
        cdef int c, exponent
        self.rows.kernels.widen(row, values)
        for c in range(row.dim):
            if not fabs(values[c]) < INFINITY:
                return NAN
            largest = max(largest, fabs(values[c]))
        if largest < DBL_MIN:
            return 0
        frexp(largest, &exponent)
        unit = ldexp(1, -exponent)
        return unit / sqrt(self.rows.kernels.square_gap(values, unit, values, 0, row.dim))


def unit_scales(RealRows rows not None, ThreadPool pool):
    """The factor that gives each row length 1, and the number of the first zero row, or -1.

    The factor is NaN for a row that is not finite. It is 0 for a zero row, or one of subnormal
    float64 values alone, whose factor would overflow.
    """
    cdef UnitScales job = UnitScales()
    job.rows, job.scratch = rows, Scratch(pool.size, 2 * sizeof(double) * rows.dim)
    job.scales = scales = np.empty(rows.size)
    pool.run(job, rows.size, 8 + COMPONENT_COST * rows.dim)
    return scales, -1 if scales.all() else int(np.argmax(scales == 0))


cdef class PlainCopy(Job):
    cdef RealRows rows
    cdef Scratch scratch
    cdef double[:, ::1] doubles
    cdef float[:, ::1] floats  # takes the rows if `doubles` is None

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef double* wide = <double*>self.scratch.of(worker)
        cdef float* out
        cdef RealRow row
        cdef Py_ssize_t i, c
        for i in range(start, stop):
            self.rows.prefetch(min(i + 2, stop - 1))
            row = self.rows.real_row(i)
            if self.doubles is not None:
                self.rows.kernels.widen(&row, &self.doubles[i, 0])
                continue
            self.rows.kernels.widen(&row, wide)
            out = &self.floats[i, 0]
            for c in range(row.dim):
                out[c] = <float>wide[c]


def to_reals(RealRows rows not None, dtype, ThreadPool pool):
    """The rows as a new float32 or float64 matrix, with their index and scales applied."""
    cdef PlainCopy job = PlainCopy()
    job.rows, job.scratch = rows, Scratch(pool.size, sizeof(double) * rows.dim)
    out = np.empty((rows.size, rows.dim), dtype)
    job.doubles, job.floats = (out, None) if out.dtype == np.float64 else (None, out)
    pool.run(job, rows.size, 4 + 2 * COMPONENT_COST * rows.dim)
    return out
