"""The scorer for centroids of bits in few steps, by table look-ups; see simd/lookup.h."""

from libc.stdint cimport int32_t, uint8_t

from softvq._core.runtime.cpu cimport LANES, PLACE_BITS, SHARE_STEPS, TABLE_BYTES, RowList
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool
from softvq._core.search.bit_scorers cimport BitScorer, largest_share_handicap
from softvq._core.search.scorer cimport Work

import numpy as np

MAX_LOOKUP_BITS = 4096  # whose scores, with the largest handicap, fit 15 bits


cdef class LookupScorer(BitScorer):
    """Its scores are those of `SoftScorer` on the same shares."""

    cdef Scratch store  # holds the tables
    cdef int32_t[::1] bias

    def __init__(self, const uint8_t[:, ::1] shares not None, ThreadPool pool not None):
        cdef Tabulating job = Tabulating()
        self.words = shares.shape[1] // 32
        self.prepare(shares.shape[0], 1 << PLACE_BITS)
        if self.kernels.lookup_nearest == NULL or shares.shape[1] > MAX_LOOKUP_BITS:
            raise ValueError("this instruction set, or this width, has no look-up kernel")
        self.levels, self.cost = SHARE_STEPS // 2, self.words * self.kernels.lookup_cost
        self.largest_handicap = largest_share_handicap(self.words)
        self.room = LANES * 8 * self.words
        self.store = Scratch(1, self.size * self.words * TABLE_BYTES, zeroed=False)
        self.bias = np.empty(self.size, np.int32)
        job.scorer, job.shares = self, shares
        pool.run(job, self.size, 12 * self.words)

    cdef void load(self, Work* work) noexcept nogil:
        self.kernels.load_nibbles(<RowList>work.rows, self.words, work.lanes, work.tile)

    cdef void score(self, Work* work, const int32_t* ids, int n) noexcept nogil:
        self.kernels.lookup(
            work.tile, self.words, work.lanes, <uint8_t*>self.store.of(0), &self.bias[0], ids, n,
            work.scores,
        )

    cdef void rank(self, Work* work, const int32_t* ids, Py_ssize_t n) noexcept nogil:
        if work.depth > 1:
            BitScorer.rank(self, work, ids, n)
        else:
            self.load(work)
            self.rank_first(work, ids, n)

    cdef void least_keys(
        self, Work* work, const int32_t* ids, int n, int handicap
    ) noexcept nogil:
        self.kernels.lookup_nearest(
            work.tile, self.words, work.lanes, <uint8_t*>self.store.of(0), &self.bias[0], ids, n,
            handicap, work.best,
        )


cdef class Tabulating(Job):
    cdef LookupScorer scorer
    cdef const uint8_t[:, ::1] shares

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef int words = self.scorer.words
        cdef uint8_t* tables = <uint8_t*>self.scorer.store.of(0)
        cdef int32_t squares, excess
        cdef Py_ssize_t j
        for j in range(start, stop):
            self.scorer.kernels.fill_tables(
                &self.shares[j, 0], words, tables + j * words * TABLE_BYTES
            )
            self.scorer.kernels.share_sums(&self.shares[j, 0], 32 * words, &squares, &excess)
            self.scorer.bias[j] = (squares + SHARE_STEPS) // (2 * SHARE_STEPS) - excess
