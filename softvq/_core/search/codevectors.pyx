"""Real codevectors, read in place, with what every search of them needs."""

from libc.math cimport fabs

from softvq._core.rows.base cimport Rows
from softvq._core.rows.reals cimport RealRows, stored_type
from softvq._core.runtime.cpu cimport AS_FLOAT32, FARTHEST, Centring, RealRow, active
from softvq._core.runtime.thread_pool cimport Job, ThreadPool

import math

import numpy as np


cdef class Ranging(Job):
    cdef RealCodevectors codevectors
    cdef double[:, :, ::1] ranges  # [worker][low, high][column]

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef RealRow row
        cdef Py_ssize_t j
        for j in range(start, stop):
            row = self.codevectors.row(j)
            self.codevectors.kernels.extend_range(
                &row, &self.ranges[worker, 0, 0], &self.ranges[worker, 1, 0]
            )


cdef class RealCodevectors:
    """A float32 or float64 matrix whose rows are contiguous.

    `distance` is the one definition of a squared distance: float64 differences, summed in a fixed
    order. Faster arithmetic works on `(x - centre) * scale`, where the codevectors are within 1 of
    zero, so that |x|^2 + |c|^2 - 2 x.c loses little and nothing overflows.
    """

    def __init__(self, array):
        cdef const float[:, :] floats
        cdef const double[:, :] doubles
        if array.dtype not in (np.float32, np.float64) or array.ndim != 2 or array.size == 0:
            raise ValueError(
                f"codevectors must be a float32 or float64 matrix, not {array.dtype} {array.shape}"
            )
        if not array.flags.aligned or (array.shape[1] > 1 and array.strides[1] != array.itemsize):
            raise ValueError("each codevector must be contiguous and aligned")
        self.kernels, self.owner, self.type = active(), array, stored_type(array.dtype)
        (self.size, self.dim), self.stride = array.shape, array.strides[0]
        if self.type == AS_FLOAT32:
            floats = array
            self.data = <const char*>&floats[0, 0]
        else:
            doubles = array
            self.data = <const char*>&doubles[0, 0]

    cdef int admit(self, Rows rows) except -1:
        if not isinstance(rows, RealRows) or rows.dim != self.dim:
            raise ValueError(f"these codevectors take real rows of {self.dim} components")
        return 0

    cdef int find_centre(self, ThreadPool pool) except -1:
        """Set `centring`: a median, which outliers cannot drag, and a power of two."""
        cdef Ranging job = Ranging()
        few = np.sort(self.owner[::max(1, self.size // 16)], axis=0)
        self.centre = centre = few[len(few) // 2].astype(float)
        job.codevectors = self
        job.ranges = ranges = np.zeros((pool.size, 2, self.dim + 16))  # 16: a cache line apart
        ranges[:, :, :self.dim] = centre
        pool.run(job, self.size, 4 + 0.3 * self.dim)
        spread = np.abs(ranges[:, :, :self.dim] - centre).max()
        if not math.isfinite(spread):
            raise ValueError("codevectors must be finite")
        exponent = max(-1000, math.frexp(spread)[1])
        self.centring = Centring(&self.centre[0], NULL, math.ldexp(1, -exponent))
        # With such a scale, a difference that overflows float32 would be clipped anyway.
        if self.type == AS_FLOAT32 and abs(exponent) <= 60:
            self.float_centre = centre.astype(np.float32)
            self.centring.float_centre = &self.float_centre[0]
        self.largest_of_centre = np.abs(centre).max()
        return 0

    cdef double usual_norm(self, double largest) noexcept nogil:
        """A squared length of centred rows, under which a row needs no closer look: it was not
        clipped, has no NaN, and is within `largest` of zero."""
        cdef double radius = (largest - self.largest_of_centre) * self.centring.scale
        radius = min(<double>FARTHEST, radius)
        return 0.25 * radius * radius if radius > 1 else 0

    cdef bint within(self, const double* row, double largest) noexcept nogil:
        """Whether all of a row's values are within `largest` of zero, and so not NaN."""
        cdef int c
        for c in range(self.dim):
            if not fabs(row[c]) <= largest:
                return False
        return True
