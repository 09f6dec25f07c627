"""What becomes of the matches of a search by radius.

A search hands each pair that it finds to a *sink*, once, and keeps none itself. So a sink that only
counts or joins them needs no more memory for many than for few. Pairs come in no set order, and no
sink's result depends on it. Among rows that meet each other, either of a pair may be its `row`.
"""

from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
)
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool
from softvq._core.search.hits cimport Hit, sort_by_distance_and_index

import numpy as np

cdef Py_ssize_t BATCHES_TO_POLL = 256  # After so many, a thread looks for Ctrl-C.


cdef class Sink:
    """Takes the matches between `n_rows` rows and `n_others` others, from one thread at a time.

    This base class only counts them.
    """

    def __cinit__(self):
        self.lock = PyThread_allocate_lock()
        if self.lock == NULL:
            raise MemoryError

    def __init__(self, Py_ssize_t n_rows, Py_ssize_t n_others):
        if max(n_rows, n_others) > INT32_MAX:
            raise ValueError(f"a sink takes at most {INT32_MAX:,} rows")
        self.n_rows, self.n_others = n_rows, n_others

    def __dealloc__(self):
        if self.lock != NULL:
            PyThread_free_lock(self.lock)

    cdef void take(self, const Match* matches, int n) noexcept nogil:
        """`count` does not yet include these."""


cdef class Matching(Job):
    """A search that reports matches. Its `run` must end with `hand_over`."""

    cdef int connect(
        self, Sink sink, Py_ssize_t n_rows, Py_ssize_t n_others, ThreadPool pool
    ) except -1:
        cdef int worker
        if (sink.n_rows, sink.n_others) != (n_rows, n_others):
            raise ValueError(f"the sink must be one for {n_rows} rows and {n_others} others")
        self.sink, self.batches = sink, Scratch(pool.size, sizeof(Batch), False)
        for worker in range(pool.size):
            (<Batch*>self.batches.of(worker)).count = 0
            (<Batch*>self.batches.of(worker)).handed_over = 0
        return 0

    cdef void hand_over(self, int worker) noexcept nogil:
        cdef Batch* batch = <Batch*>self.batches.of(worker)
        if batch.count == 0:
            return
        PyThread_acquire_lock(self.sink.lock, WAIT_LOCK)
        if not self.sink.is_closed:
            self.sink.take(batch.at, batch.count)
            self.sink.count += batch.count
        PyThread_release_lock(self.sink.lock)
        batch.count = 0
        batch.handed_over += 1
        if batch.handed_over % BATCHES_TO_POLL == 0:
            self.interrupted(worker)


cdef class MatchList(Sink):
    """Keeps the matches. It closes if they are more than `max_count`, and is then of no use."""

    cdef Match* at
    cdef Py_ssize_t room, max_count
    cdef bint out_of_memory

    def __init__(self, Py_ssize_t n_rows, Py_ssize_t n_others, Py_ssize_t max_count):
        super().__init__(n_rows, n_others)
        self.max_count = max_count

    def __dealloc__(self):
        free(self.at)

    cdef void take(self, const Match* matches, int n) noexcept nogil:
        cdef Match* larger
        if self.count + n > self.max_count:
            self.is_closed = True
            return
        if self.count + n > self.room:
            self.room = min(2 * (self.count + n), self.max_count)
            larger = <Match*>realloc(self.at, self.room * sizeof(Match))
            if larger == NULL:
                self.is_closed = self.out_of_memory = True
                return
            self.at = larger
        memcpy(self.at + self.count, matches, n * sizeof(Match))

    def is_complete(self):
        if self.out_of_memory:
            raise MemoryError("no room for the matches; search fewer rows at a time")
        return not self.is_closed

    cdef int need_all(self) except -1:
        if not self.is_complete():
            raise ValueError("the list lacks some matches")
        return 0

    def by_row(self, ThreadPool pool not None):
        """Each row's count; and the distances and the others, by row, distance and index."""
        cdef Sorting job = Sorting()
        cdef int64_t[::1] ends
        cdef Py_ssize_t i, place
        self.need_all()
        ends = counts = np.zeros(self.n_rows, np.int64)
        for i in range(self.count):
            ends[self.at[i].row] += 1
        job.ends = ends = np.cumsum(counts) - counts
        job.distances = distances = np.empty(self.count)
        job.others = others = np.empty(self.count, np.int64)
        with nogil:
            for i in range(self.count):
                place = ends[self.at[i].row]
                job.distances[place], job.others[place] = self.at[i].distance, self.at[i].other
                ends[self.at[i].row] = place + 1
        job.longest = counts.max()
        job.scratch = Scratch(pool.size, 2 * job.longest * sizeof(Hit), False)
        pool.run(job, self.n_rows, 2 + 20.0 * self.count / self.n_rows)
        return counts, distances, others

    def leaders(self):
        """Among rows that met each other: whether each matches no earlier row that is a leader."""
        # The matches of a row with earlier ones are a chain, from `heads` through `links`.
        cdef int32_t[::1] heads = np.full(self.n_rows, -1, np.int32)
        cdef int64_t[::1] links = np.empty(self.count, np.int64)
        cdef uint8_t[::1] is_leader = np.empty(self.n_rows, np.uint8)
        cdef Py_ssize_t i, row
        self.need_all()
        if self.n_others != self.n_rows or self.count > INT32_MAX:
            raise ValueError(f"leaders need rows that met each other, up to {INT32_MAX:,} times")
        with nogil:
            for i in range(self.count):
                row = max(self.at[i].row, self.at[i].other)
                links[i], heads[row] = heads[row], i
            for row in range(self.n_rows):
                i = heads[row]
                while i >= 0 and not is_leader[min(self.at[i].row, self.at[i].other)]:
                    i = links[i]
                is_leader[row] = i < 0
        return np.asarray(is_leader).view(bool)


cdef class Sorting(Job):
    """Puts each row's matches in order."""

    cdef const int64_t[::1] ends
    cdef double[::1] distances
    cdef int64_t[::1] others
    cdef Py_ssize_t longest
    cdef Scratch scratch

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Hit* hits = <Hit*>self.scratch.of(worker)
        cdef Py_ssize_t row, first, n, i
        for row in range(start, stop):
            first = self.ends[row - 1] if row else 0
            n = self.ends[row] - first
            for i in range(n):
                hits[i] = Hit(self.distances[first + i], self.others[first + i], 0)
            sort_by_distance_and_index(hits, n, hits + self.longest)
            for i in range(n):
                self.distances[first + i], self.others[first + i] = hits[i].distance, hits[i].index


cdef class Components(Sink):
    """Joins rows that match, by union-find. It closes once all are joined.

    A row's parent is never a later row, so the root of a component is its first row.
    """

    cdef int32_t[::1] parents
    cdef Py_ssize_t n_components

    def __init__(self, Py_ssize_t n_rows):
        super().__init__(n_rows, n_rows)
        self.parents, self.n_components = np.arange(n_rows, dtype=np.int32), n_rows

    cdef void take(self, const Match* matches, int n) noexcept nogil:
        cdef int32_t* parents = &self.parents[0]
        cdef int32_t a, b
        cdef int i
        for i in range(n):
            a, b = matches[i].row, matches[i].other
            while parents[a] != parents[b]:  # Rem's algorithm, which shortens both paths.
                if parents[a] < parents[b]:
                    a, b = b, a
                self.n_components -= parents[a] == a
                parents[a], a = parents[b], parents[a]
        self.is_closed = self.n_components == 1

    def labels(self):
        """Each row's component, numbered in the order of their first rows; and those rows."""
        cdef int32_t[::1] labels = np.empty(self.n_rows, np.int32)
        cdef int32_t[::1] firsts = np.empty(self.n_components, np.int32)
        cdef Py_ssize_t count = 0, row
        for row in range(self.n_rows):
            if self.parents[row] == row:
                labels[row], firsts[count] = count, row
                count += 1
            else:
                labels[row] = labels[self.parents[row]]
        return np.asarray(labels), np.asarray(firsts)


cdef class Neighbours(Sink):
    """Among rows that meet each other, adds up the weights of the rows that each matches."""

    cdef const int32_t[::1] weights
    cdef int32_t[::1] sums

    def __init__(self, weights):
        super().__init__(len(weights), len(weights))
        self.weights, self.sums = weights, np.zeros(len(weights), np.int32)

    cdef void take(self, const Match* matches, int n) noexcept nogil:
        cdef int i
        for i in range(n):
            self.sums[matches[i].row] += self.weights[matches[i].other]
            self.sums[matches[i].other] += self.weights[matches[i].row]

    def totals(self):
        return np.asarray(self.sums)


cdef class BestMatch(Sink):
    """Keeps each row's first match or, `by_distance`, the first of its nearest."""

    cdef int32_t[::1] best
    cdef double[::1] distances
    cdef bint by_distance

    def __init__(self, Py_ssize_t n_rows, Py_ssize_t n_others, bint by_distance=False):
        super().__init__(n_rows, n_others)
        self.best, self.by_distance = np.full(n_rows, -1, np.int32), by_distance
        self.distances = np.empty(n_rows if by_distance else 0)

    cdef void take(self, const Match* matches, int n) noexcept nogil:
        cdef Match match
        cdef bint is_better
        cdef int i
        for i in range(n):
            match = matches[i]
            if self.best[match.row] < 0:
                is_better = True
            elif self.by_distance and match.distance != self.distances[match.row]:
                is_better = match.distance < self.distances[match.row]
            else:
                is_better = match.other < self.best[match.row]
            if is_better:
                self.best[match.row] = match.other
                if self.by_distance:
                    self.distances[match.row] = match.distance

    def others(self):
        """That match of each row, or -1 if it has none."""
        return np.asarray(self.best)
