from libc.stdint cimport int32_t

from softvq._core.rows.base cimport Rows
from softvq._core.runtime.cpu cimport Offers
from softvq._core.runtime.thread_pool cimport ThreadPool


cdef enum:
    MAX_SEED_TRIALS = 8


cdef class RunningCells:
    cdef Rows rows
    cdef ThreadPool pool
    cdef readonly int size
    cdef double offer_cost, seed_cost  # nanoseconds for a tile, in `find_offers` and `try_seed`
    cdef Py_ssize_t n_tiles
    cdef double[::1] weights  # of the cells
    cdef float[::1] inverse_weights  # of the same, in units of `weight_unit`
    cdef float[::1] row_weights  # in those units, and 0 in the last tile's spare lanes
    cdef double weight_unit, mean_weight  # the greatest weight of a row, and their mean
    cdef double gap_unit  # the true squared distance that a gap of 1 stands for
    cdef readonly double rounding_error  # about what rounding adds to the error of all rows

    cdef int prepare(self, Rows rows, int size, ThreadPool pool) except -1
    cdef void clear(self) noexcept nogil
    cdef void focus(self, Py_ssize_t i) noexcept nogil
    cdef double gap(self, int cell) noexcept nogil
    cdef void add(self, int cell, double weight) noexcept nogil
    cdef double lead(self, float momentum) noexcept nogil
    cdef void fall_back(self) noexcept nogil
    cdef void find_offers(
        self, Py_ssize_t tile, const float* weights, const int32_t* labels, Offers* offers,
        int worker,
    ) noexcept nogil
    cdef void propose(self, int trial) noexcept nogil
    cdef float try_seed(
        self, Py_ssize_t tile, int trial, const float* before, float* after
    ) noexcept nogil
