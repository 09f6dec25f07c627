from libc.stdint cimport int32_t, int64_t, uint32_t

from softvq._core.runtime.cpu cimport Kernels
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.search.scorer cimport Scorer, Work


cdef extern from "simd/kernels.h" nogil:
    enum:
        SLICE_GROUP
        JACCARD_LEVELS

    ctypedef struct SlicedKernels:
        int slice_bytes
        void slice(const uint32_t*, int, int, void*, int32_t*) nogil
        int32_t score(
            const int32_t*, int, const void*, int, const int32_t*, int, int, int32_t*
        ) nogil
        int32_t score_sharing(
            const int32_t*, int, const void*, const int32_t*, int, int, int32_t*
        ) nogil
        void score_listed(
            const uint32_t*, const uint32_t*, int, const int32_t*, const int32_t*, int, int,
            int32_t*,
        ) nogil
        int32_t count_shared(const uint32_t*, const uint32_t*, int) nogil
        int32_t bound_least(const int32_t*, int, int) nogil
        int list_within(const int32_t*, int, int32_t, int32_t*) nogil
        int list_under(const int32_t*, int, const int32_t*, int32_t*) nogil

    const SlicedKernels* sliced_of "SLICED_OF"(const Kernels* kernels)


cdef enum:
    SPAN = 512  # codevectors scored at a time: whole blocks on every instruction set


cdef struct SpanScores:
    # A row's scores against one span, and room to list some of them.
    int32_t scores[SPAN]
    int32_t found[SPAN]


cdef struct Query:
    # A row as the kernel reads it. It takes `query_bytes`, as `offsets` runs on.
    int n_set
    int32_t offsets[1]


cdef class SlicedScorer(Scorer):
    cdef const SlicedKernels* sliced
    cdef const uint32_t[:, ::1] codes
    cdef Scratch store  # holds the next two
    cdef char* blocks
    cdef int32_t* ones  # the set bits of each codevector
    cdef Py_ssize_t n_spans, span_bytes, block_bytes, query_bytes
    cdef int words, block_size
    cdef int group  # rows that meet a span while it is in cache; `room` holds their queries
    cdef int32_t largest_score
    cdef bint jaccard
    cdef bint exact_order  # whether equal scores are equal distances

    cdef void read(self, const char* row, Query* query) noexcept nogil
    cdef int32_t score_span(
        self, const Query* query, Py_ssize_t s, SpanScores* span
    ) noexcept nogil
    cdef void rank_group(self, Work* work, int first_lane, int lanes) noexcept nogil
    cdef void rank_listed(
        self, Work* work, int lane, const int32_t* ids, Py_ssize_t n
    ) noexcept nogil
    cdef void keep(self, int64_t* keys, int depth, int n_set, int64_t key) noexcept nogil

    cdef inline Query* query(self, void* queries, Py_ssize_t i) noexcept nogil:
        return <Query*>(<char*>queries + i * self.query_bytes)

    cdef inline int span_size(self, Py_ssize_t s) noexcept nogil:
        return <int>min(<Py_ssize_t>SPAN, self.size - s * SPAN)

    cdef inline double distance(self, int n_set, Py_ssize_t j, int32_t score) noexcept nogil:
        """The exact distance behind a score.

        A Jaccard distance d between rows with t set bits in all is that of t d / (2 - d) unequal
        bits. A score's rounding moves this by under 1/4 at any width, so it can be undone.
        """
        if not self.jaccard or score == 0:
            return score
        cdef int total = n_set + self.ones[j]
        cdef int unequal = <int>(<double>total * score / (2.0 * JACCARD_LEVELS - score) + 0.5)
        return 2.0 * unequal / (total + unequal)
