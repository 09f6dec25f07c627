"""The default method's steps between two searches: means, momentum, hardening, and lists."""

from libc.stdint cimport int32_t, uint8_t, uint32_t

from softvq._core.rows.base cimport Rows
from softvq._core.rows.cells cimport Cells
from softvq._core.runtime.cpu cimport SHARE_STEPS, RealRow
from softvq._core.rows.reals cimport RealRows
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool

import numpy as np

SHARE_LEVELS = SHARE_STEPS


cdef class Targets(Job):
    """The cells' means, and the points ahead of them for which rows search next."""

    cdef readonly object means
    cdef RealRows held  # the means, whatever their dtype
    cdef Rows rows
    cdef Cells cells
    cdef Scratch scratch
    cdef double[::1] weights, errors, gaps
    cdef const Py_ssize_t[::1] chosen
    cdef double momentum

    cdef void aim(self, Py_ssize_t j, const double* mean) noexcept nogil:
        """Store the new mean of cell j, and set its target."""

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef double* mean = <double*>self.scratch.of(worker)
        cdef double* sums
        cdef Py_ssize_t i, j, n
        cdef RealRow old
        for i in range(start, stop):
            j = i if self.chosen is None else self.chosen[i]
            n = self.cells.count(j) if self.chosen is None else 0
            if n == 0:
                old = self.held.real_row(j)
                self.held.kernels.widen(&old, mean)
            else:
                sums = mean + self.rows.width
                self.weights[j] = self.rows.total(self.cells.ids(j), n, sums)
                self.rows.mean(sums, self.weights[j], mean)
                if self.errors is not None:
                    self.errors[j] = self.rows.scatter(
                        self.cells.ids(j), n, sums, self.weights[j], mean, &self.gaps[0]
                    )
            self.aim(j, mean)

    def update(
        self, Rows rows not None, Cells cells not None, double momentum, bint measure,
        ThreadPool pool,
    ):
        """Move to the means of these cells, and aim `momentum` of that step beyond them.

        Returns the cells' weights and, with `measure`, their squared errors and the `gaps` of
        `Rows.scatter`. An empty cell stays.
        """
        if cells.size != self.held.size or rows.dim != self.held.dim:
            raise ValueError("the cells and rows do not fit the means")
        weights, errors = np.zeros((2, cells.size))
        self.rows, self.cells, self.chosen, self.momentum = rows, cells, None, momentum
        self.weights, self.errors = weights, errors if measure else None
        self.gaps = gaps = np.zeros(rows.size)
        self.scratch = Scratch(pool.size, 2 * rows.width * sizeof(double))
        pool.run(self, cells.size, rows.width + (4 + rows.row_bytes / 8.0) * rows.size / cells.size)
        self.cells = None
        return weights, errors, gaps

    def restart(self, chosen, ThreadPool pool):
        """Aim at the means themselves of the cells `chosen`, which the caller has moved."""
        self.chosen = chosen
        self.scratch = Scratch(pool.size, self.held.dim * sizeof(double))
        pool.run(self, len(chosen), self.held.dim)


cdef class RealTargets(Targets):
    """`means` and `values`, the targets, are float64. The given means are overwritten."""

    cdef readonly object values
    cdef double[:, ::1] stored, ahead

    def __init__(self, means):
        self.stored = self.means = means
        self.held = RealRows(means, means.shape[1])
        self.ahead = self.values = np.empty_like(means)

    cdef void aim(self, Py_ssize_t j, const double* mean) noexcept nogil:
        cdef double* stored = &self.stored[j, 0]
        cdef double* ahead = &self.ahead[j, 0]
        cdef double momentum = self.momentum
        cdef int c
        for c in range(self.held.dim):
            ahead[c] = mean[c] + momentum * (mean[c] - stored[c])
            stored[c] = mean[c]


cdef class BitTargets(Targets):
    """`means` are float32, and are overwritten. A target is held as `shares`, in `SHARE_LEVELS`
    steps
    from 0 to 1, and as the rounded `codevectors`. It becomes the number of the `thresholds`, in
    255ths, that it exceeds."""

    cdef readonly object shares, codevectors
    cdef public const uint8_t[::1] thresholds
    cdef float[:, ::1] stored
    cdef uint8_t[:, ::1] steps
    cdef uint32_t[:, ::1] codes

    def __init__(self, means):
        size, dim = means.shape
        self.stored = self.means = means
        self.held = RealRows(means, dim)
        self.codes = self.codevectors = np.empty((size, (dim + 31) // 32), np.uint32)
        self.steps = self.shares = np.empty((size, 32 * self.codes.shape[1]), np.uint8)
        self.thresholds = np.full(SHARE_STEPS, 127, np.uint8)

    cdef void aim(self, Py_ssize_t j, const double* mean) noexcept nogil:
        self.held.kernels.harden(
            mean, &self.stored[j, 0], self.held.dim, <float>self.momentum, &self.thresholds[0],
            &self.steps[j, 0], <uint8_t*>&self.codes[j, 0],
        )


def mend_lists(
    int32_t[:, ::1] lists, const Py_ssize_t[::1] freed, const Py_ssize_t[::1] merge_targets,
    const Py_ssize_t[::1] cut,
):
    """Let the rows of relocated codevectors follow in the next pass; in place.

    A freed cell's rows get the list of the cell that they merge with. A cut cell's list ends in
    the codevectors that moved to it; moves into the same cell must follow one another.
    """
    cdef Py_ssize_t place = 0, i, j
    for i in range(freed.shape[0]):
        for j in range(lists.shape[1]):
            lists[freed[i], j] = lists[merge_targets[i], j]
    for i in range(freed.shape[0]):
        place = max(1, place - 1) if i and cut[i] == cut[i - 1] else lists.shape[1] - 1
        lists[cut[i], place] = freed[i]
