"""Nearest-codevector search, a tile of rows at a time, for any kind of scorer.

Where a scorer is rough (`spare_keys` > 0), its scores only nominate candidates: all that are within
the `error_bound` of the best are measured again exactly, so the answer does not depend on the
kernel's rounding. Ties go to the lowest index.
"""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, ceil
from libc.stdint cimport INT32_MAX, INT32_MIN, int32_t, int64_t, uint32_t

from softvq._core.rows.cells cimport Cells
from softvq._core.runtime.cpu cimport BLOCK, LANES, lowest_bit
from softvq._core.rows.base cimport Rows
from softvq._core.search.scorer cimport Scorer, Shortcut, Work
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool

import numpy as np

from softvq._core.search.scorer import OutOfRangeError


cdef void describe(Work* work, Rows rows, double largest) noexcept nogil:
    """Set what a scorer of real rows needs to know about them."""
    cdef int lane
    work.type, work.row_bytes = rows.type, rows.row_bytes
    work.largest, work.out_of_range = largest, False
    for lane in range(LANES):
        work.scales[lane] = 1


cdef class Search(Job):
    cdef Scorer scorer
    cdef Rows rows
    cdef Scratch scratch
    cdef Shortcut shortcut  # if given, it is offered each tile first
    cdef Scratch shortcut_room
    cdef double largest
    cdef bint out_of_range
    cdef int k, depth
    cdef int32_t* labels
    cdef double* distances
    cdef Cells cells  # if given, each cell's rows meet only its candidates
    cdef const int32_t* candidates
    cdef const double* handicaps
    cdef Py_ssize_t listed

    cdef launch(self, Scorer scorer, Rows rows, int k, bint measure, double pairs, ThreadPool pool):
        cdef int depth = k + scorer.spare_keys
        cdef int32_t[:, ::1] label_view
        cdef double[:, ::1] distance_view
        if not 1 <= k <= pairs:
            raise ValueError(f"k must be from 1 to {pairs:.0f}, not {k}")
        scorer.admit(rows)
        self.scorer, self.rows, self.k = scorer, rows, k
        if self.shortcut is not None:
            self.shortcut_room = Scratch(pool.size, self.shortcut.room)
        self.depth = depth if depth <= 2 else depth + 3 & ~3
        self.scratch = Scratch(
            pool.size, LANES * (4 * BLOCK + 12 * self.depth + 8 * k) + scorer.room
        )
        label_view = labels = np.empty((rows.size, k), np.int32)
        self.labels, distances = &label_view[0, 0], None
        if measure:
            distance_view = distances = np.empty((rows.size, k))
            self.distances = &distance_view[0, 0]
        pool.run(
            self,
            (rows.size + LANES - 1) // LANES,
            min(rows.size, <Py_ssize_t>LANES) * (5 + pairs * (scorer.cost + 0.01 * self.depth)),
        )
        if self.out_of_range:
            raise OutOfRangeError(self.largest)
        return labels, distances

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t at = start * LANES, end = min(stop * LANES, self.rows.size)
        cdef Py_ssize_t cell = 0, n = self.scorer.size, i
        cdef const int32_t* ids = &self.scorer.every[0]
        cdef double* found
        cdef Work work
        work.depth, work.handicap, work.surcharged = self.depth, 0, -1
        work.scores = <int32_t*>self.scratch.of(worker)
        work.best = work.scores + BLOCK * LANES
        work.keys = <int64_t*>(work.best + self.depth * LANES)
        found = <double*>(work.keys + self.depth * LANES)
        work.tile = found + self.k * LANES
        work.measure = self.distances != NULL
        describe(&work, self.rows, self.largest)
        while at < end and not self.out_of_range:
            work.lanes = min(<Py_ssize_t>LANES, end - at)
            if self.cells is None:
                self.take(&work, NULL, at)
                if self.rows.index != NULL:
                    for i in range(at + LANES, min(end, at + 2 * LANES)):
                        self.rows.prefetch(i)
            else:
                cell = self.cell_at(at, cell)
                work.lanes = min(<Py_ssize_t>work.lanes, self.cells.first[cell + 1] - at)
                self.take(&work, self.cells.members, at)
                for i in range(at + work.lanes, min(end, at + 2 * work.lanes)):
                    self.rows.prefetch(self.cells.members[i])
                ids = self.candidates + cell * self.listed
                n = self.listed
                if self.handicaps != NULL:
                    work.handicap = self.handicap(cell)
                    work.surcharge, work.surcharged = self.handicaps[cell], ids[0]
            if self.shortcut is None or not self.shortcut.find(
                &work,
                self.shortcut_room.of(worker),
                self.labels + at,
                self.distances + at if work.measure else found,
            ):
                self.scorer.rank(&work, ids, n)
                if work.out_of_range:
                    self.out_of_range = True
                elif self.scorer.spare_keys:
                    self.verify(&work, ids, n, at, found)
                else:
                    self.report(&work, at)
            at += work.lanes

    cdef inline void take(self, Work* work, const int32_t* order, Py_ssize_t at) noexcept nogil:
        """Point the lanes at the rows from place `at` on; spare lanes repeat the last."""
        cdef const char* data = self.rows.data
        cdef const int32_t* index = self.rows.index
        cdef Py_ssize_t stride = self.rows.stride, i
        cdef int lanes = work.lanes, lane
        for lane in range(lanes):
            i = at + lane if order == NULL else order[at + lane]
            work.rows[lane] = data + (i if index == NULL else index[i]) * stride
        for lane in range(lanes, LANES):
            work.rows[lane] = work.rows[lanes - 1]
        work.ahead.start, work.ahead.size = work.rows[lanes - 1], 0
        if order == NULL and index == NULL and stride == self.rows.row_bytes:
            work.ahead.size = min(<Py_ssize_t>LANES, self.rows.size - at - lanes) * stride
            work.ahead.start += stride if work.ahead.size else 0
        if self.rows.scales != NULL:
            for lane in range(lanes):
                i = at + lane if order == NULL else order[at + lane]
                work.scales[lane] = self.rows.scale(i)

    cdef inline int32_t handicap(self, Py_ssize_t cell) noexcept nogil:
        cdef double score = ceil(self.handicaps[cell] * self.scorer.levels)
        cdef double largest = self.scorer.largest_handicap or INT32_MAX
        return <int32_t>max(-largest, min(largest, score))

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
        if depth == 1:  # with few codevectors, the general loop is a large part of a search
            for lane in range(work.lanes):
                labels[lane] = <int32_t>work.keys[lane]
        else:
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
        cdef int32_t bounds[LANES]  # of the rows with more rivals than were kept
        cdef int k = self.k, lane, rivals, i
        cdef bint crowded = False
        cdef Py_ssize_t j
        if self.distances != NULL:
            found = self.distances + at * k
        for lane in range(work.lanes):
            keys, rivals = work.keys + lane * self.depth, k
            bounds[lane] = self.scorer.error_bound(work, lane, keys[k - 1] >> 32)
            while rivals < min(n, <Py_ssize_t>self.depth) and keys[rivals] >> 32 <= bounds[lane]:
                rivals += 1
            if rivals == 1 and self.distances == NULL:
                labels[lane], bounds[lane] = <int32_t>keys[0], INT32_MIN
                continue
            for i in range(lane * k, (lane + 1) * k):
                found[i], labels[i] = INFINITY, INT32_MAX
            if rivals == self.depth and self.scorer.by_tiles:
                crowded = True
                continue
            bounds[lane] = INT32_MIN
            self.scorer.focus(work, lane)
            if rivals == self.depth:
                for j in range(n):
                    self.offer(work, lane, ids[j], labels, found)
            else:
                for j in range(rivals):
                    self.offer(work, lane, <int32_t>keys[j], labels, found)
        if crowded:
            self.verify_crowded(work, ids, n, bounds, labels, found)

    cdef void verify_crowded(
        self, Work* work, const int32_t* ids, Py_ssize_t n, const int32_t* bounds, int32_t* labels,
        double* found,
    ) noexcept nogil:
        """Score the tile again, to find all that are within the bounds."""
        cdef uint32_t within[LANES]
        cdef Py_ssize_t first
        cdef int lane, count
        for first in range(0, n, 32):
            count = min(32, n - first)
            self.scorer.score(work, ids + first, count)
            self.scorer.kernels.mark_within(work.scores, count, bounds, within)
            for lane in range(work.lanes):
                if within[lane] and bounds[lane] != INT32_MIN:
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
        if j == work.surcharged:
            distance += work.surcharge
        while i > first and (
            distance < found[i - 1] or (distance == found[i - 1] and j < labels[i - 1])
        ):
            i -= 1
            if i + 1 < end:
                found[i + 1], labels[i + 1] = found[i], labels[i]
        if i < end:
            found[i], labels[i] = distance, j


def nearest(
    Scorer scorer not None,
    Rows rows not None,
    ThreadPool pool not None,
    int k=1,
    bint measure=False,
    double largest=DBL_MAX,
    Shortcut shortcut=None,
):
    """The k nearest codevectors of each row, and with `measure` their distances; both n x k.

    Raises `OutOfRangeError` if a real row has NaN or a value farther than `largest` from zero.
    A `shortcut`, made for this scorer, is offered each tile first.
    """
    cdef Search job = Search()
    if shortcut is not None and k != 1:
        raise ValueError("a shortcut finds only the nearest")
    job.largest, job.shortcut = largest, shortcut
    return job.launch(scorer, rows, k, measure, scorer.size, pool)


def nearest_listed(
    Scorer scorer,
    Rows rows,
    Cells cells,
    const int32_t[:, ::1] candidates,
    ThreadPool pool,
    int k=1,
    const double[::1] handicaps=None,
    bint measure=False,
):
    """The k nearest among the candidates of each row's cell, in the order of `cells.order`.

    A cell's first candidate is taken to be `handicaps[cell]` farther than it is. The result is
    a pair, as that of `nearest` is.
    """
    cdef Search job = Search()
    if len(cells.order) != rows.size or candidates.shape[0] < cells.size:
        raise ValueError("the cells must hold all rows, and each needs a list of candidates")
    if handicaps is not None and handicaps.shape[0] < cells.size:
        raise ValueError("each cell needs a handicap")
    if np.asarray(candidates).view(np.uint32).max() >= scorer.size:
        raise ValueError(f"candidates must be among the {scorer.size} codevectors")
    job.largest = DBL_MAX
    job.cells, job.candidates, job.listed = cells, &candidates[0, 0], candidates.shape[1]
    job.handicaps = NULL if handicaps is None else <double*>&handicaps[0]
    return job.launch(scorer, rows, k, measure, job.listed, pool)


cdef class Measuring(Job):
    cdef Scorer scorer
    cdef Rows rows
    cdef Scratch scratch
    cdef double[:, ::1] out

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef Work work
        work.tile = self.scratch.of(worker)
        describe(&work, self.rows, DBL_MAX)
        for i in range(start, stop):
            work.rows[0], work.scales[0] = self.rows.row(i), self.rows.scale(i)
            self.scorer.focus(&work, 0)
            for j in range(self.scorer.size):
                self.out[i, j] = self.scorer.exact(&work, 0, j)


def all_distances(Scorer scorer, Rows rows, ThreadPool pool):
    """The exact distance from every row to every codevector, as `nearest` measures it."""
    cdef Measuring job = Measuring()
    scorer.admit(rows)
    job.scorer, job.rows, job.scratch = scorer, rows, Scratch(pool.size, scorer.room)
    job.out = out = np.empty((rows.size, scorer.size))
    pool.run(job, rows.size, scorer.size * (3 + 10 * scorer.cost))
    return out
