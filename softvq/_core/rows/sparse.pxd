from libc.stdint cimport int32_t, int64_t

from softvq._core.rows.base cimport Rows
from softvq._core.runtime.cpu cimport prefetch_row


cdef enum:
    ROWS_AHEAD = 2  # A loop fetches the entries so many rows ahead, since rows lie scattered.


cdef struct Entries:
    const int32_t* columns
    const double* values
    Py_ssize_t count


cdef class SparseRows(Rows):
    cdef const int64_t[::1] starts, stops
    cdef const int32_t[::1] columns
    cdef const double[::1] values

    cdef inline Entries numbered(self, const char* stored) noexcept nogil:
        """The entries of the row whose number is stored here."""
        cdef int32_t number = (<const int32_t*>stored)[0]
        cdef int64_t start = self.starts[number]
        return Entries(&self.columns[start], &self.values[start], self.stops[number] - start)

    cdef inline void fetch(self, const char* stored) noexcept nogil:
        cdef Entries row = self.numbered(stored)
        prefetch_row(row.columns, row.count * sizeof(int32_t))
        prefetch_row(row.values, row.count * sizeof(double))

    cdef inline Entries entries(self, Py_ssize_t i) noexcept nogil:
        return self.numbered(self.row(i))

    cdef inline double along(self, Py_ssize_t i, const double* axis) noexcept nogil:
        """Row i times `axis` or, without one, times itself."""
        cdef Entries row = self.entries(i)
        cdef double even = 0, odd = 0  # Two sums halve the wait for each addition.
        cdef Py_ssize_t at
        if axis == NULL:
            return self.kernels.inner(row.values, row.values, row.count)
        for at in range(row.count):
            even, odd = odd, even + row.values[at] * axis[row.columns[at]]
        return even + odd
