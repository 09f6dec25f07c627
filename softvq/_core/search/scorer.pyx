"""A scorer is a codebook made ready for one kernel. It ranks codevectors for a tile of rows."""

from libc.stdint cimport INT32_MAX, INT32_MIN, INT64_MAX, int32_t, int64_t

from softvq._core.rows.base cimport Rows
from softvq._core.runtime.cpu cimport BLOCK, LANES, active

import numpy as np

cdef int64_t ONE = <int64_t>1 << 32  # a score of 1 in a key


cdef inline void insert(int64_t* keys, int depth, int64_t key) noexcept nogil:
    cdef int i = depth - 1
    if key < keys[i]:
        while i > 0 and keys[i - 1] > key:
            keys[i] = keys[i - 1]
            i -= 1
        keys[i] = key


class OutOfRangeError(ValueError):
    """A real row has NaN, or a value too far from zero. Its argument is the limit."""

    def __str__(self):
        return f"values must be finite and within {self.args[0]:g} of zero"


cdef class Shortcut:
    """A quicker way to the nearest of all codevectors, which may decline any tile."""

    cdef bint find(self, Work* work, void* room, int32_t* labels, double* distances) noexcept nogil:
        """Set each row's label and, if `work.measure`, its exact distance; or return False.

        `room` is the worker's own, and zero at the start of a search.
        """


cdef class Scorer:
    cdef int prepare(self, Py_ssize_t size, int64_t largest_score) except -1:
        self.kernels, self.size, self.levels, self.by_tiles = active(), size, 1, True
        self.every = np.arange(size, dtype=np.int32)
        # A kernel's 32-bit key holds the index below the score. A codebook with more indices
        # than fit is searched span by span.
        self.index_bits = self.up = min(24, 31 - int(largest_score + 1).bit_length())
        return 0

    cdef int admit(self, Rows rows) except -1:
        """Raise ValueError unless these are the kind and width of rows that the scorer reads."""
        return 0

    cdef void load(self, Work* work) noexcept nogil:
        """Lay the rows out in the tile."""

    cdef void score(self, Work* work, const int32_t* ids, int n) noexcept nogil:
        """Score the tile against up to BLOCK codevectors."""

    cdef void add_handicap(self, Work* work) noexcept nogil:
        """Add it to the first of the scores."""
        cdef int lane
        for lane in range(work.lanes):
            work.scores[lane] += work.handicap

    cdef void rank(self, Work* work, const int32_t* ids, Py_ssize_t n) noexcept nogil:
        """Set each row's keys to the best of the n codevectors `ids`."""
        cdef int32_t mask = (1 << self.index_bits) - 1, key
        cdef Py_ssize_t span = 0, end, j
        cdef int depth = work.depth, lane, level, count
        cdef int64_t wide
        self.load(work)
        while span < n:
            j, end = span, min(n, span + mask + 1)
            for lane in range(depth * LANES):
                work.best[lane] = INT32_MAX
            while j < end:
                count = min(<Py_ssize_t>BLOCK, end - j)
                self.score(work, ids + j, count)
                if j == 0 and work.handicap:
                    self.add_handicap(work)
                self.kernels.select(
                    work.scores, count, work.lanes, self.up, mask, j - span, depth, work.best
                )
                j += count
            for level in range(depth):
                for lane in range(work.lanes):
                    key, wide = work.best[level * LANES + lane], INT64_MAX
                    if level < end - span:
                        wide = ((key & ~mask) >> self.up) * ONE + ids[span + (key & mask)]
                    if span == 0:
                        work.keys[lane * depth + level] = wide
                    else:
                        insert(work.keys + lane * depth, depth, wide)
            span = end

    cdef void rank_row(
        self, Work* work, int lane, const int32_t* scores, const int32_t* ids, Py_ssize_t n
    ) noexcept nogil:
        """Set one row's keys from its scores against the n codevectors `ids`."""
        cdef int32_t mask = (1 << self.up) - 1, key
        cdef int64_t* keys = work.keys + lane * work.depth
        cdef Py_ssize_t span = 0
        cdef int level, count
        for level in range(work.depth):
            keys[level] = INT64_MAX
        while span < n:
            key, count = INT32_MIN, min(n - span, mask + 1)
            for _ in range(min(work.depth, count)):
                key = self.kernels.next_key(scores + span, count, self.up, key)
                insert(keys, work.depth, (key >> self.up) * ONE + ids[span + (key & mask)])
            span += count

    cdef int32_t error_bound(self, Work* work, int lane, int32_t score) noexcept nogil:
        """The highest rough score of a codevector that may be as near as one with `score`."""

    cdef int32_t score_within(self, double distance) noexcept nogil:
        """The highest score of a codevector within this distance, if scores keep their order."""
        return <int32_t>min(<float>min(distance, 1e10) * self.levels, INT32_MAX)

    cdef void focus(self, Work* work, int lane) noexcept nogil:
        """Get ready to call `exact` on this row."""

    cdef void prefetch(self, Py_ssize_t j) noexcept nogil:
        """Start to fetch what `exact` will read of codevector j."""

    cdef double exact(self, Work* work, int lane, Py_ssize_t j) noexcept nogil:
        """The true distance from a row to codevector j."""
