from libc.stdint cimport int32_t

from softvq._core.runtime.scratch cimport Scratch


cdef enum:
    LISTED = 8


cdef struct Shortlist:
    double costs[LISTED]  # They are infinite in spare places.
    int32_t cells[LISTED]


cdef class Shortlists:
    cdef Scratch store
    cdef Shortlist* of  # each row's
    cdef readonly Py_ssize_t n_rows, size, n_cells
    cdef const double[::1] weights
    cdef const int32_t[::1] groups
    cdef readonly object bounds

    cdef inline double weight(self, Py_ssize_t i) noexcept nogil:
        return 1.0 if self.weights is None else self.weights[i]

    cdef inline Py_ssize_t first_cell(self, Py_ssize_t i) noexcept nogil:
        return 0 if self.groups is None else self.groups[i] * self.size
