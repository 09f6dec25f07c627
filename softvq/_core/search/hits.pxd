from libc.stdint cimport int32_t


cdef struct Hit:
    double distance  # set once the hit is measured
    int32_t index, score


cdef struct Hits:
    # A list that grows. All zeros is an empty one.
    Hit* at
    Py_ssize_t count, room


cdef bint reserve(Hits* hits, Py_ssize_t count) noexcept nogil
cdef void release(Hits* hits) noexcept nogil
cdef int32_t score_bound(const Hits* hits, Py_ssize_t k) noexcept nogil
cdef void drop_above(Hits* hits, int32_t limit) noexcept nogil
cdef void sort_by_distance(Hit* hits, Py_ssize_t n, Hit* spare) noexcept nogil
cdef void sort_by_distance_and_index(Hit* hits, Py_ssize_t n, Hit* spare) noexcept nogil
