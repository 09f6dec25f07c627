from libc.stdint cimport int32_t

from softvq._core.rows.base cimport Rows
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool

cdef enum:
    COMPONENTS_AT_ONCE = 1 << 24  # between two chances for Ctrl-C


cdef struct SortedCell:
    # A cell whose rows are in order along its axis. The pointers are into a worker's scratch.
    double weight
    double* whole  # the sums of all its rows
    double* left  # room for the sums of the rows before a cut
    double* right  # and for those after it
    double* projections  # of the sorted rows on the axis, measured from the mean


cdef class Cutter(Job):
    cdef Rows rows
    cdef Scratch scratch
    cdef int rounds  # the most rounds of power iteration
    cdef double tolerance  # they stop once the variance along the axis grows by less of itself
    cdef double shift  # see `find_axis`
    cdef bint binary

    cdef int prepare(self, Rows rows, Py_ssize_t longest, ThreadPool pool) except -1
    cdef double total(self, const int32_t* ids, Py_ssize_t n, double* sums) noexcept nogil
    cdef SortedCell sort_along_axis(
        self, int32_t* ids, Py_ssize_t n, Py_ssize_t first_row, int worker
    ) noexcept nogil
    cdef void find_axis(
        self, const int32_t* ids, Py_ssize_t n, const double* mean, double* axis, SortedCell* cell,
        Py_ssize_t first_row, int worker,
    ) noexcept nogil

    cdef inline double gain(self, SortedCell* cell, double taken) noexcept nogil:
        # The fall in error on cutting off `cell.left`, which weighs `taken`. Sets `cell.right`.
        cdef Py_ssize_t c
        for c in range(self.rows.width):
            cell.right[c] = cell.whole[c] - cell.left[c]
        if self.binary:
            return self.rows.binary_merge_cost(cell.left, taken, cell.right, cell.weight - taken)
        return self.rows.merge_cost(cell.left, taken, cell.right, cell.weight - taken)
