"""Collapsing equal rows, in an order that depends only on their content.

Rows are dealt into buckets by the top bits of a hash and sorted there by the rest. The order looks
random, so any run of distinct rows is a fair sample of them. O(N D) expected time, and O(N) memory
beyond the result.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

from softvq._core.rows.cells cimport Cells
from softvq._core.runtime.rng cimport scramble
from softvq._core.rows.base cimport Rows
from softvq._core.runtime.thread_pool cimport Job, ThreadPool

import numpy as np

cdef enum:
    # Rows wider than this many bytes are hashed in several chains at once, which hides the
    # latency of the multiplication. For narrower ones, joining the chains costs as much.
    MAX_ONE_CHAIN_BYTES = 256
    CHAINS = 8
    BUCKET_ROWS_BITS = 3  # a bucket has 4 to 8 rows on average, which suits insertion sort

cdef enum:  # the passes
    HASH
    SORT
    EMIT


cdef inline uint64_t absorb(uint64_t state, const char* eight_bytes) noexcept nogil:
    """The hash's state after eight more bytes."""
    cdef uint64_t piece
    memcpy(&piece, eight_bytes, 8)
    state = (state ^ piece) * 0x9E3779B97F4A7C15ULL
    return state ^ state >> 29


cdef inline uint64_t hash_row(const char* row, Py_ssize_t size) noexcept nogil:
    cdef uint64_t state = 0, tail = 0
    cdef uint64_t chains[CHAINS]
    cdef Py_ssize_t at = 0, last, c
    if size > MAX_ONE_CHAIN_BYTES:
        for c in range(CHAINS):
            chains[c] = 0
        while at + 8 * CHAINS <= size:
            for c in range(CHAINS):
                chains[c] = absorb(chains[c], row + at + 8 * c)
            at += 8 * CHAINS
        for c in range(CHAINS):
            state = absorb(state, <const char*>&chains[c])
    while at + 8 <= size:
        state = absorb(state, row + at)
        at += 8
    if size - at == 4:  # an odd number of words
        if at:
            memcpy(&tail, row + at - 8, 8)
        memcpy(&tail, row + at, 4)
    else:
        for last in range(at, size):
            tail = tail << 8 | <unsigned char>row[last]
    return scramble((state ^ tail) + 1)


cdef class Collapse(Job):
    """An item is a row in the pass HASH, and a bucket in the others."""

    cdef Rows rows
    cdef Cells buckets
    cdef int stage, bucket_bits
    cdef int32_t[::1] inverse  # first each row's bucket, then the number of its distinct row
    cdef uint32_t[::1] hashes
    cdef int32_t[::1] firsts  # each bucket's distinct rows, sorted, from the bucket's start on
    cdef int64_t[::1] numbers  # of each bucket: first the count of those, then the first's number
    cdef unsigned char[:, ::1] out  # the distinct rows, unless they are only listed in `chosen`
    cdef int32_t[::1] chosen
    cdef double[::1] weights

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(start, stop):
            if self.stage == HASH:
                self.digest(i)
            elif self.stage == SORT:
                self.sort(i)
            else:
                self.emit(i)

    cdef inline void digest(self, Py_ssize_t i) noexcept nogil:
        """Note row i's bucket and hash."""
        cdef uint64_t state = hash_row(self.rows.row(i), self.rows.row_bytes)
        self.inverse[i] = <int32_t>(state >> 64 - self.bucket_bits)
        self.hashes[i] = <uint32_t>(state >> 32)

    cdef inline int compare(self, int32_t a, int32_t b) noexcept nogil:
        """The order of two rows: by hash, and then by content. It is 0 only for equal rows."""
        if self.hashes[a] != self.hashes[b]:
            return -1 if self.hashes[a] < self.hashes[b] else 1
        return memcmp(self.rows.row(a), self.rows.row(b), self.rows.row_bytes)

    cdef inline void sort(self, Py_ssize_t bucket) noexcept nogil:
        """List the first occurrence of each distinct row of a bucket, in order, and count them."""
        cdef const int32_t* ids = self.buckets.ids(bucket)
        cdef int32_t* firsts = &self.firsts[0] + self.buckets.first[bucket]
        cdef Py_ssize_t count = 0, i, place, j
        cdef int side
        for i in range(self.buckets.count(bucket)):
            place, side = count, 1
            while place > 0:
                side = self.compare(ids[i], firsts[place - 1])
                if side >= 0:
                    break
                place -= 1
            if side != 0:
                for j in range(count, place, -1):
                    firsts[j] = firsts[j - 1]
                firsts[place] = ids[i]
                count += 1
        self.numbers[bucket + 1] = count

    cdef inline void emit(self, Py_ssize_t bucket) noexcept nogil:
        """Write a bucket's distinct rows, their weights, and its rows' entries in `inverse`."""
        cdef const int32_t* ids = self.buckets.ids(bucket)
        cdef const int32_t* firsts = &self.firsts[0] + self.buckets.first[bucket]
        cdef Py_ssize_t base = self.numbers[bucket], count = self.numbers[bucket + 1] - base, i, j
        for i in range(count):
            if self.out is None:
                self.chosen[base + i] = firsts[i]
            else:
                j = min(self.buckets.first[bucket + 1] + 8 + i, self.rows.size - 1)
                self.rows.prefetch(self.buckets.members[j])
                memcpy(&self.out[base + i, 0], self.rows.row(firsts[i]), self.rows.row_bytes)
            self.inverse[firsts[i]] = base + i
            self.weights[base + i] = self.rows.weight(firsts[i])
        if count < self.buckets.count(bucket):
            for i in range(self.buckets.count(bucket)):
                j = 0
                while ids[i] != firsts[j] and self.compare(ids[i], firsts[j]):
                    j += 1
                if ids[i] != firsts[j]:
                    self.inverse[ids[i]] = base + j
                    self.weights[base + j] += self.rows.weight(ids[i])


def collapse(Rows rows not None, ThreadPool pool not None, bint copy=True):
    """The distinct rows, their weights, and for each row the number of the one that it equals.

    The distinct rows come as a matrix of bytes or, without `copy`, as the number of each one's
    first occurrence in `rows`. Rows are compared as they are stored, before any scales.
    """
    cdef Collapse job = Collapse()
    job.rows, job.stage = rows, HASH
    job.bucket_bits = max(1, rows.size.bit_length() - BUCKET_ROWS_BITS)
    cdef Py_ssize_t size = 1 << job.bucket_bits
    job.inverse = inverse = np.empty(rows.size, np.int32)
    job.hashes = np.empty(rows.size, np.uint32)
    pool.run(job, rows.size, 2 + rows.row_bytes / 4.0)
    job.stage, job.buckets = SORT, Cells(inverse, size, pool)
    job.firsts = np.empty(rows.size, np.int32)
    job.numbers = numbers = np.zeros(size + 1, np.int64)
    pool.run(job, size, 100)
    count = np.cumsum(numbers, out=numbers)[size]
    job.stage = EMIT
    out = np.empty((count, rows.row_bytes), np.uint8) if copy else np.empty(count, np.int32)
    job.out, job.chosen = (out, None) if copy else (None, out)
    job.weights = weights = np.empty(count)
    pool.run(job, size, 100 + 2 * rows.row_bytes * copy)
    return out, weights, inverse
