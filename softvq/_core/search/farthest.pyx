"""MaxMin: picking rows one by one, each the farthest from those before it (Gonzalez 1985).

A row's distance to the picks can only fall. So its distance to the picks that it has met is an upper
bound, and it need not meet the others until that bound is among the highest.

The work goes in rounds. A round has a *bar*, which only a small share of the bounds exceed. In
parallel, each row above it meets picks until it falls to the bar or has met all. Those that stay
above are the *contenders*. The farthest is picked, the others meet it, and so on until none is left.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from softvq._core.rows.base cimport Rows
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool
from softvq._core.search.scorer cimport Scorer, Work

import numpy as np

# A round takes one row in so many. With more, rows meet picks sooner than they must; with fewer,
# more time goes on choosing them.
cdef Py_ssize_t TAKEN_ONE_IN = 32
cdef Py_ssize_t MIN_TAKEN_ROWS = 64
cdef Py_ssize_t ROWS_AHEAD = 4  # A row is fetched this long before its turn.


cdef class Meeting(Job):
    """An item is one of the `listed` rows, which meets picks while it is above the bar."""

    cdef Scorer scorer
    cdef Rows rows
    cdef Scratch scratch
    cdef double[::1] bounds  # A pick's is below zero.
    cdef int32_t[::1] met  # How many of the picks each row has met.
    cdef int64_t[::1] picks, listed
    cdef Py_ssize_t n_picks, n_listed
    # Rows are ranked by their bounds, and then the first is higher. The bar is such a rank.
    cdef double bar
    cdef Py_ssize_t bar_row

    cdef inline bint is_above(self, Py_ssize_t row, double bound) noexcept nogil:
        return bound > self.bar or (bound == self.bar and row <= self.bar_row)

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Work work
        cdef Py_ssize_t i, row, met
        cdef double bound
        memset(&work, 0, sizeof(work))
        work.tile, work.type = self.scratch.of(worker), self.rows.type
        for i in range(start, stop):
            self.rows.prefetch(self.listed[min(i + ROWS_AHEAD, stop - 1)])
            row = self.listed[i]
            bound, met = self.bounds[row], self.met[row]
            work.rows[0], work.scales[0] = self.rows.row(row), self.rows.scale(row)
            self.scorer.focus(&work, 0)
            while met < self.n_picks and self.is_above(row, bound):
                bound = min(bound, self.scorer.exact(&work, 0, self.picks[met]))
                met += 1
            self.bounds[row], self.met[row] = bound, met

    cdef Py_ssize_t keep_contenders(self) noexcept:
        """Drop the listed rows that are not above the bar. Returns the highest, or -1."""
        cdef Py_ssize_t kept = 0, best = -1, i, row
        for i in range(self.n_listed):
            row = self.listed[i]
            if self.is_above(row, self.bounds[row]):
                self.listed[kept] = row
                kept += 1
                if best < 0 or self.bounds[row] > self.bounds[best]:
                    best = row
        self.n_listed = kept
        return best

    cdef int take_highest(self, Py_ssize_t count) except -1:
        """Set the bar at the rank `count`, and list the rows down to it, in their order."""
        cdef Py_ssize_t ties, row
        bounds = np.asarray(self.bounds)
        self.bar = np.partition(bounds, len(bounds) - count)[len(bounds) - count]
        ties, self.n_listed = count - np.count_nonzero(bounds > self.bar), 0
        for row in range(self.bounds.shape[0]):
            if self.bounds[row] == self.bar and ties > 0:
                ties, self.bar_row = ties - 1, row
            elif self.bounds[row] <= self.bar:
                continue
            self.listed[self.n_listed] = row
            self.n_listed += 1
        return 0

    cdef void pick(self, Py_ssize_t row) noexcept:
        self.picks[self.n_picks], self.bounds[row] = row, -1
        self.n_picks += 1


def farthest_first(
    Scorer scorer not None, Rows rows not None, Py_ssize_t n, Py_ssize_t first,
    ThreadPool pool not None, progress,
):
    """The numbers of n of the rows, which must be the scorer's codevectors. The lowest wins a tie."""
    cdef Meeting job = Meeting()
    cdef Py_ssize_t taken = max(MIN_TAKEN_ROWS, rows.size // TAKEN_ONE_IN), best
    cdef double cost = 5 + rows.row_bytes / 32.0  # of a distance
    scorer.admit(rows)
    if not (rows.size == scorer.size and 1 <= n <= rows.size and 0 <= first < rows.size):
        raise ValueError("the picks must be among the rows, and those must be the codevectors")
    job.scorer, job.rows, job.scratch = scorer, rows, Scratch(pool.size, scorer.room)
    job.bounds, job.met = np.full(rows.size, INFINITY), np.zeros(rows.size, np.int32)
    job.picks, job.listed = np.empty(n, np.int64), np.empty(taken, np.int64)
    job.pick(first)
    while job.n_picks < n:
        job.take_highest(min(taken, rows.size - job.n_picks))
        pool.run(job, job.n_listed, cost * (2 + job.n_picks // 8))
        best = job.keep_contenders()
        while best >= 0 and job.n_picks < n:
            job.pick(best)
            pool.run(job, job.n_listed, 2 * cost)
            best = job.keep_contenders()
            progress(job.n_picks / <double>n)
    return np.asarray(job.picks)
