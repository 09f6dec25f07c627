"""The inner loop of MaxMin; _search/maxmin.py has the rounds. O(rows × picks) distances at most."""

from libc.stdint cimport int64_t
from libc.string cimport memset

from softvq._core.rows.base cimport Rows
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool
from softvq._core.search.scorer cimport Scorer, Work

import numpy as np


cdef class Lowering(Job):
    """An item is one of the rows that are `left`, whose gap takes in the latest pick."""

    cdef Scorer scorer
    cdef Rows rows
    cdef Scratch scratch
    cdef double[::1] gaps
    cdef int64_t[::1] left
    cdef Py_ssize_t pick

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Work work
        cdef Py_ssize_t i, row
        memset(&work, 0, sizeof(work))
        work.tile, work.type = self.scratch.of(worker), self.rows.type
        work.rows[0], work.scales[0] = self.rows.row(self.pick), self.rows.scale(self.pick)
        self.scorer.focus(&work, 0)
        for i in range(start, stop):
            row = self.left[i]
            if self.gaps[row] > 0:
                self.gaps[row] = min(self.gaps[row], self.scorer.exact(&work, 0, row))


def farthest_first(
    Scorer scorer not None,
    Rows rows not None,
    double[::1] gaps,
    const double[::1] floors,
    Py_ssize_t n,
    ThreadPool pool not None,
):
    """Pick up to n of the rows, which are the scorer's codevectors, by their gaps to the picks.

    The widest gap wins, and the first row on a tie. Gaps are lowered in place. A row drops out once
    its gap is under its floor, and the picks end when no row is left.
    """
    cdef Lowering job = Lowering()
    cdef Py_ssize_t n_left = rows.size, kept, best, row, i
    scorer.admit(rows)
    if not rows.size == scorer.size == gaps.shape[0] == floors.shape[0]:
        raise ValueError("each row must be a codevector, and have a gap and a floor")
    job.scorer, job.rows, job.scratch = scorer, rows, Scratch(pool.size, scorer.room)
    job.gaps, job.left, job.pick = gaps, np.arange(rows.size, dtype=np.int64), -1
    picks = []
    while len(picks) < n:
        kept, best = 0, -1
        for i in range(n_left):
            row = job.left[i]
            if gaps[row] >= floors[row] and row != job.pick:
                job.left[kept] = row
                kept += 1
                if best < 0 or gaps[row] > gaps[best]:
                    best = row
        if best < 0:
            break
        picks.append(best)
        job.pick, n_left = best, kept
        pool.run(job, n_left, 5 + rows.row_bytes / 32.0)
    return np.array(picks, np.int64)
