"""Estimating what cutting each cell in two would gain, for relocation and Modified LBG.

It is a cheaper form of Split's cut: on a sample of the cell, with a rough axis, and at the point
that is best for the projections alone. A trial on n rows takes O(n D) time for each round of power
iteration, and its result takes O(D) memory.
"""

from libc.stdint cimport int32_t, int64_t, uint64_t

from softvq._core.design.principal_axis cimport Cutter, SortedCell
from softvq._core.rows.base cimport Rows
from softvq._core.rows.cells cimport Cells
from softvq._core.runtime.rng cimport random_below
from softvq._core.runtime.thread_pool cimport ThreadPool

import numpy as np

cdef double TRIAL_AXIS_TOLERANCE = 0.01  # See `Cutter`. Less gives better cuts, for more rounds.


cdef class TrialCuts(Cutter):
    """An item is one trial; `try_cuts` describes the fields."""

    cdef Cells cells
    cdef const int32_t[::1] chosen
    cdef const int64_t[::1] sizes
    cdef double phase
    cdef Py_ssize_t n_principal  # the trials before those that carve
    cdef int32_t[:, ::1] samples  # each worker's rows
    cdef double[::1] gains, shares
    cdef char* halves  # [trial][heavier, lighter][dim] means
    cdef bint single  # whether they are float32

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef int32_t* ids = &self.samples[worker, 0]
        cdef Py_ssize_t t, i, count, n, place, first_row
        cdef uint64_t state
        cdef bint left_is_lighter
        cdef double taken
        cdef SortedCell cell
        for t in range(start, stop):
            count, n = self.cells.count(self.chosen[t]), self.sizes[t]
            if n < 2:
                continue
            for i in range(n):
                place = (i * count + <Py_ssize_t>(self.phase * count)) // n
                ids[i] = self.cells.ids(self.chosen[t])[place]
            state = t + <uint64_t>(self.phase * 2.0**40)  # a seed for each trial and phase
            first_row = -1 if t < self.n_principal else random_below(&state, n)
            cell = self.sort_along_axis(ids, n, first_row, worker)
            place = self.best_cut(&cell, ids, n)
            taken = self.total(ids, place, cell.left)
            self.gains[t] = self.gain(&cell, taken)
            if 1 < place < n - 1:  # A row that is cut off alone stands for no others.
                self.gains[t] *= <double>count / n
            left_is_lighter = 2 * taken < cell.weight
            self.store_half(2 * t + left_is_lighter, cell.left, taken, cell.whole)
            self.store_half(
                2 * t + 1 - left_is_lighter, cell.right, cell.weight - taken, cell.whole
            )
            self.shares[t] = min(taken, cell.weight - taken) / cell.weight

    cdef double total(self, const int32_t* ids, Py_ssize_t n, double* sums) noexcept nogil:
        return self.rows.rough_total(ids, n, sums)

    cdef void store_half(
        self, Py_ssize_t half, const double* sums, double weight, double* spare
    ) noexcept nogil:
        """Write the mean of these sums as row `half` of `halves`. `spare` is overwritten."""
        cdef int dim = self.rows.dim, c
        cdef float* out = <float*>self.halves + half * dim
        self.rows.mean(sums, weight, spare if self.single else <double*>self.halves + half * dim)
        if self.single:
            for c in range(dim):
                out[c] = <float>spare[c]

    cdef Py_ssize_t best_cut(
        self, SortedCell* cell, const int32_t* ids, Py_ssize_t n
    ) noexcept nogil:
        """The number of rows before the cut that most lowers the error of the projections."""
        cdef double taken = 0, moment = 0, best = 0, gain
        cdef Py_ssize_t where = 1, i
        for i in range(n - 1):
            taken += self.rows.weight(ids[i])
            moment += self.rows.weight(ids[i]) * cell.projections[i]
            gain = moment * moment / (taken * (cell.weight - taken))
            if gain > best:
                best, where = gain, i + 1
        return where


def try_cuts(
    Rows rows, Cells cells, chosen, sizes, double phase, int rounds, bint binary, ThreadPool pool,
    bint single=False, Py_ssize_t n_carving=0,
):
    """Try a cut of each cell in `chosen`, in which a cell may appear more than once.

    Trial t uses `sizes[t]` evenly spaced rows of its cell; `phase`, in [0, 1), says which. Its axis
    takes at most `rounds` of power iteration. The last `n_carving` trials *carve*: they start the
    axis at a random row, and so tend to cut off the cluster round that row.

    Returns each trial's gain, scaled up to the whole cell; the means of its heavier and its lighter
    part, as float32 with `single`; and the lighter part's share of the weight. A trial of under two
    rows gains 0, and its means are not set.
    """
    cdef TrialCuts job = TrialCuts()
    cdef Py_ssize_t longest = sizes.max(initial=1)
    job.prepare(rows, longest, pool)
    job.cells, job.chosen, job.sizes, job.phase = cells, chosen, sizes, phase
    job.rounds, job.tolerance, job.binary = rounds, TRIAL_AXIS_TOLERANCE, binary
    job.samples = np.empty((pool.size, longest), np.int32)
    job.gains = gains = np.zeros(len(chosen))
    job.shares = shares = np.ones(len(chosen))
    job.n_principal = len(chosen) - n_carving
    halves = np.empty((len(chosen), 2, rows.dim), np.float32 if single else float)
    job.halves, job.single = <char*><size_t>halves.ctypes.data, single
    pool.run(job, len(chosen), sizes.sum() / max(1, len(sizes)) * (30 + rounds * rows.width / 8.0))
    return gains, halves, shares
