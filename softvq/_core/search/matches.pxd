from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport int32_t

from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool


cdef enum:
    BATCH_MATCHES = 4096  # A thread hands over this many at a time.


cdef struct Match:
    int32_t row, other
    double distance


cdef struct Batch:
    int count
    Py_ssize_t handed_over  # The batches so far.
    Match at[BATCH_MATCHES]


cdef class Sink:
    cdef PyThread_type_lock lock
    cdef readonly Py_ssize_t n_rows, n_others
    cdef readonly Py_ssize_t count  # The matches so far.
    cdef readonly bint is_closed  # Whether it wants no more, so that the search may stop.

    cdef void take(self, const Match* matches, int n) noexcept nogil


cdef class Matching(Job):
    cdef Sink sink
    cdef Scratch batches
    cdef bint is_triangle  # Whether the rows meet each other, each pair once.

    cdef int connect(
        self, Sink sink, Py_ssize_t n_rows, Py_ssize_t n_others, ThreadPool pool
    ) except -1
    cdef void hand_over(self, int worker) noexcept nogil

    cdef inline bint is_over(self) noexcept nogil:
        return self.sink.is_closed or self.stopping

    cdef inline void report(
        self, int worker, int32_t row, int32_t other, double distance
    ) noexcept nogil:
        cdef Batch* batch = <Batch*>self.batches.of(worker)
        batch.at[batch.count] = Match(row, other, distance)
        batch.count += 1
        if batch.count == BATCH_MATCHES:
            self.hand_over(worker)
