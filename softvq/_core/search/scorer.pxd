from libc.stdint cimport int32_t, int64_t

from softvq._core.rows.base cimport Rows
from softvq._core.runtime.cpu cimport LANES, Kernels, Span


cdef struct Work:
    # One worker's view of the tile in hand.
    const char* rows[LANES]
    int lanes
    int depth  # keys wanted per row
    int32_t handicap  # added to the score of the first candidate
    double surcharge  # the same as a distance, for a scorer that measures candidates again
    int32_t surcharged  # that candidate, or -1
    int64_t* keys  # [lane][depth], ascending: score << 32 | codevector
    int32_t* scores
    int32_t* best
    void* tile  # `room` bytes, the scorer's own
    bint measure  # whether the keys' scores will be read as distances
    Span ahead  # the rows of the next tile, if they are one run of memory; else empty
    # For real rows:
    double scales[LANES]
    int type
    Py_ssize_t row_bytes
    double largest  # a value past this, or NaN, makes the scorer set `out_of_range`
    bint out_of_range


cdef class Shortcut:
    cdef Py_ssize_t room

    cdef bint find(self, Work* work, void* room, int32_t* labels, double* distances) noexcept nogil


cdef class Scorer:
    cdef const Kernels* kernels
    cdef readonly Py_ssize_t size
    cdef int32_t[::1] every
    cdef Py_ssize_t room
    cdef double cost, levels  # nanoseconds a pair; the score of a distance of 1
    cdef int index_bits, up, spare_keys
    cdef int32_t largest_handicap  # that a key has room for; 0 if the caller sees to that
    cdef bint by_tiles  # else it ranks row by row, and has no `load` or `score`

    cdef int prepare(self, Py_ssize_t size, int64_t largest_score) except -1
    cdef int admit(self, Rows rows) except -1
    cdef void load(self, Work* work) noexcept nogil
    cdef void score(self, Work* work, const int32_t* ids, int n) noexcept nogil
    cdef void add_handicap(self, Work* work) noexcept nogil
    cdef void rank(self, Work* work, const int32_t* ids, Py_ssize_t n) noexcept nogil
    cdef void rank_row(
        self, Work* work, int lane, const int32_t* scores, const int32_t* ids, Py_ssize_t n
    ) noexcept nogil
    cdef int32_t error_bound(self, Work* work, int lane, int32_t score) noexcept nogil
    cdef int32_t score_within(self, double distance) noexcept nogil
    cdef void focus(self, Work* work, int lane) noexcept nogil
    cdef void prefetch(self, Py_ssize_t j) noexcept nogil
    cdef double exact(self, Work* work, int lane, Py_ssize_t j) noexcept nogil
