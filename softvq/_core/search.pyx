"""Nearest-codevector search, a tile of rows at a time, for any kind of scorer.

A scorer is a codebook made ready for one kernel. Where its scores are rough (`spare_keys` > 0)
they only nominate candidates: all that are within `reach` of the best are measured again exactly,
so the answer does not depend on the kernel's rounding. Ties go to the lowest index.
"""

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, INT32_MIN, INT64_MAX, int32_t, int64_t, uint32_t

from softvq._core.cells cimport Cells
from softvq._core.cpu cimport BLOCK, LANES, active, lowest_bit
from softvq._core.rows cimport Rows
from softvq._core.scratch cimport Scratch
from softvq._core.team cimport Job, Team

import numpy as np

cdef int64_t ONE = <int64_t>1 << 32  # a score of 1 in a key


cdef inline void insert(int64_t* keys, int depth, int64_t key) noexcept nogil:
    cdef int i = depth - 1
    if key < keys[i]:
        while i > 0 and keys[i - 1] > key:
            keys[i] = keys[i - 1]
            i -= 1
        keys[i] = key


cdef class Scorer:
    cdef int prepare(self, Py_ssize_t size, int64_t largest_score) except -1:
        self.k, self.size, self.levels, self.by_tiles = active(), size, 1, True
        self.every = np.arange(size, dtype=np.int32)
        # A kernel's 32-bit key holds the index below the score. A codebook with more indices
        # than fit is searched span by span.
        self.index_bits = self.up = min(24, 31 - int(largest_score + 1).bit_length())
        return 0

    cdef void load(self, Work* work) noexcept nogil:
        """Lay the rows out in the tile."""

    cdef void score(self, Work* work, const int32_t* ids, int n) noexcept nogil:
        """Score the tile against up to BLOCK codevectors."""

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
                    for lane in range(work.lanes):
                        work.scores[lane] += work.handicap
                self.k.select(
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
                key = self.k.next_key(scores + span, count, self.up, key)
                insert(keys, work.depth, (key >> self.up) * ONE + ids[span + (key & mask)])
            span += count

    cdef int32_t reach(self, Work* work, int lane, int32_t score) noexcept nogil:
        """The highest rough score of a codevector that may be as near as one with `score`."""

    cdef void focus(self, Work* work, int lane) noexcept nogil:
        """Get ready to call `exact` on this row."""

    cdef double exact(self, Work* work, int lane, Py_ssize_t j) noexcept nogil:
        """The true distance from a row to codevector j."""


cdef class Search(Job):
    cdef Scorer scorer
    cdef Rows rows
    cdef Scratch scratch
    cdef int k, depth
    cdef int32_t* labels
    cdef double* distances
    cdef Cells cells  # if given, each cell's rows meet only its candidates
    cdef const int32_t* candidates
    cdef const double* handicaps
    cdef Py_ssize_t listed

    cdef launch(self, Scorer scorer, Rows rows, int k, bint measure, double pairs, Team team):
        cdef int depth = k + scorer.spare_keys
        cdef int32_t[:, ::1] label_view
        cdef double[:, ::1] distance_view
        self.scorer, self.rows, self.k = scorer, rows, k
        self.depth = depth if depth <= 2 else depth + 3 & ~3
        self.scratch = Scratch(
            team.size, LANES * (4 * BLOCK + 12 * self.depth + 8 * k) + scorer.room
        )
        label_view = labels = np.empty((rows.size, k), np.int32)
        self.labels, distances = &label_view[0, 0], None
        if measure:
            distance_view = distances = np.empty((rows.size, k))
            self.distances = &distance_view[0, 0]
        team.run(
            self,
            (rows.size + LANES - 1) // LANES,
            min(rows.size, <Py_ssize_t>LANES) * (5 + pairs * (scorer.cost + 0.01 * self.depth)),
        )
        return labels, distances

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t at = start * LANES, end = min(stop * LANES, self.rows.size)
        cdef Py_ssize_t cell = 0, n = self.scorer.size, i
        cdef const int32_t* ids = &self.scorer.every[0]
        cdef double* found
        cdef Work work
        cdef int lane
        work.depth, work.handicap = self.depth, 0
        work.scores = <int32_t*>self.scratch.of(worker)
        work.best = work.scores + BLOCK * LANES
        work.keys = <int64_t*>(work.best + self.depth * LANES)
        found = <double*>(work.keys + self.depth * LANES)
        work.tile = found + self.k * LANES
        while at < end:
            work.lanes = min(<Py_ssize_t>LANES, end - at)
            if self.cells is None:
                for lane in range(LANES):
                    work.rows[lane] = self.rows.row(at + min(lane, work.lanes - 1))
            else:
                cell = self.cell_at(at, cell)
                work.lanes = min(<Py_ssize_t>work.lanes, self.cells.first[cell + 1] - at)
                for lane in range(LANES):
                    i = self.cells.members[at + min(lane, work.lanes - 1)]
                    work.rows[lane] = self.rows.row(i)
                for i in range(at + work.lanes, min(end, at + 2 * work.lanes)):
                    self.rows.prefetch(self.cells.members[i])
                ids = self.candidates + cell * self.listed
                n = self.listed
                if self.handicaps != NULL:
                    work.handicap = <int32_t>(self.handicaps[cell] * self.scorer.levels)
            self.scorer.rank(&work, ids, n)
            if self.scorer.spare_keys:
                self.verify(&work, ids, n, at, found)
            else:
                self.report(&work, at)
            at += work.lanes

    cdef inline Py_ssize_t cell_at(self, Py_ssize_t place, Py_ssize_t low) noexcept nogil:
        cdef Py_ssize_t high = self.cells.size, middle
        if self.cells.first[low + 1] > place:
            return low
        if self.cells.first[low + 2] > place:
            return low + 1
        while high - low > 1:
            middle = (low + high) // 2
            if self.cells.first[middle] <= place:
                low = middle
            else:
                high = middle
        return low

    cdef void report(self, Work* work, Py_ssize_t at) noexcept nogil:
        cdef int32_t* labels = self.labels + at * self.k
        cdef int k = self.k, depth = self.depth, lane, i
        cdef double levels = self.scorer.levels
        cdef double* distances
        for lane in range(work.lanes):
            for i in range(k):
                labels[lane * k + i] = <int32_t>work.keys[lane * depth + i]
        if self.distances != NULL:
            distances = self.distances + at * k
            for lane in range(work.lanes):
                for i in range(k):
                    distances[lane * k + i] = (work.keys[lane * depth + i] >> 32) / levels

    cdef void verify(
        self, Work* work, const int32_t* ids, Py_ssize_t n, Py_ssize_t at, double* found
    ) noexcept nogil:
        cdef int32_t* labels = self.labels + at * self.k
        cdef const int64_t* keys
        cdef int32_t reach[LANES]  # of the rows with more rivals than were kept
        cdef int k = self.k, lane, rivals, i
        cdef bint crowded = False
        cdef Py_ssize_t j
        if self.distances != NULL:
            found = self.distances + at * k
        for lane in range(work.lanes):
            keys, rivals = work.keys + lane * self.depth, k
            reach[lane] = self.scorer.reach(work, lane, keys[k - 1] >> 32)
            while rivals < min(n, <Py_ssize_t>self.depth) and keys[rivals] >> 32 <= reach[lane]:
                rivals += 1
            if rivals == 1 and self.distances == NULL:
                labels[lane], reach[lane] = <int32_t>keys[0], INT32_MIN
                continue
            for i in range(lane * k, (lane + 1) * k):
                found[i], labels[i] = INFINITY, INT32_MAX
            if rivals == self.depth and self.scorer.by_tiles:
                crowded = True
                continue
            reach[lane] = INT32_MIN
            self.scorer.focus(work, lane)
            if rivals == self.depth:
                for j in range(n):
                    self.offer(work, lane, ids[j], labels, found)
            else:
                for j in range(rivals):
                    self.offer(work, lane, <int32_t>keys[j], labels, found)
        if crowded:
            self.verify_crowded(work, ids, n, reach, labels, found)

    cdef void verify_crowded(
        self, Work* work, const int32_t* ids, Py_ssize_t n, const int32_t* reach, int32_t* labels,
        double* found,
    ) noexcept nogil:
        """Score the tile again, to find all that are in reach."""
        cdef uint32_t within[LANES]
        cdef Py_ssize_t first
        cdef int lane, count
        for first in range(0, n, 32):
            count = min(32, n - first)
            self.scorer.score(work, ids + first, count)
            self.scorer.k.mark_within(work.scores, count, work.lanes, reach, within)
            for lane in range(work.lanes):
                if within[lane] and reach[lane] != INT32_MIN:
                    self.scorer.focus(work, lane)
                    while within[lane]:
                        self.offer(work, lane, ids[first + lowest_bit(within[lane])], labels, found)
                        within[lane] &= within[lane] - 1

    cdef inline void offer(
        self, Work* work, int lane, int32_t j, int32_t* labels, double* found
    ) noexcept nogil:
        """Measure codevector j, and insert it among the row's k best."""
        cdef double distance = self.scorer.exact(work, lane, j)
        cdef int first = lane * self.k, end = first + self.k, i = end
        while i > first and (
            distance < found[i - 1] or (distance == found[i - 1] and j < labels[i - 1])
        ):
            i -= 1
            if i + 1 < end:
                found[i + 1], labels[i + 1] = found[i], labels[i]
        if i < end:
            found[i], labels[i] = distance, j


def nearest(Scorer scorer, Rows rows, Team team, int k=1, bint measure=False):
    """The k nearest codevectors of each row, and with `measure` their distances; both n x k."""
    cdef Search job = Search()
    return job.launch(scorer, rows, k, measure, scorer.size, team)


def nearest_listed(
    Scorer scorer,
    Rows rows,
    Cells cells,
    const int32_t[:, ::1] candidates,
    Team team,
    int k=1,
    const double[::1] handicaps=None,
):
    """The k nearest among the candidates of each row's cell, in the order of `cells.order`.

    A cell's first candidate is taken to be `handicaps[cell]` farther than it is.
    """
    cdef Search job = Search()
    job.cells, job.candidates, job.listed = cells, &candidates[0, 0], candidates.shape[1]
    job.handicaps = NULL if handicaps is None else <double*>&handicaps[0]
    return job.launch(scorer, rows, k, False, job.listed, team)[0]


cdef class Table(Job):
    cdef Scorer scorer
    cdef Rows rows
    cdef Scratch scratch
    cdef double[:, ::1] out

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef Work work
        work.tile = self.scratch.of(worker)
        for i in range(start, stop):
            work.rows[0] = self.rows.row(i)
            self.scorer.focus(&work, 0)
            for j in range(self.scorer.size):
                self.out[i, j] = self.scorer.exact(&work, 0, j)


def all_distances(Scorer scorer, Rows rows, Team team):
    """The distance from every row to every codevector."""
    cdef Table job = Table()
    job.scorer, job.rows, job.scratch = scorer, rows, Scratch(team.size, scorer.room)
    job.out = out = np.empty((rows.size, scorer.size))
    team.run(job, rows.size, scorer.size * (3 + 10 * scorer.cost))
    return out
