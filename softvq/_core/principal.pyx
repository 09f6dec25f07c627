"""Cutting a cell in two across its principal axis (Wu & Zhang 1991)."""

from libc.math cimport fabs
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from softvq._core.cells cimport Cells
from softvq._core.rng cimport random_unit
from softvq._core.rows cimport Rows
from softvq._core.scratch cimport Scratch
from softvq._core.team cimport Job, Team

import heapq

import numpy as np

cdef double TO_WHOLE = 1.5 * 2.0**52
cdef Py_ssize_t LONG = 2**24  # components between two looks for Ctrl-C


cdef void sort_by(double* keys, int32_t* ids, Py_ssize_t n, double* spare) noexcept nogil:
    # A stable merge sort; `spare` has room for 1.5 n doubles.
    cdef Py_ssize_t half = n // 2, i = 0, j = half, at = 0
    cdef int32_t* spare_ids = <int32_t*>(spare + n)
    cdef bint right
    if n < 2:
        return
    sort_by(keys, ids, half, spare)
    sort_by(keys + half, ids + half, n - half, spare)
    memcpy(spare, keys, n * sizeof(double))
    memcpy(spare_ids, ids, n * sizeof(int32_t))
    while i < half and j < n:
        right = spare[j] < spare[i]
        keys[at], ids[at] = spare[j if right else i], spare_ids[j if right else i]
        i, j, at = i + (not right), j + right, at + 1
    memcpy(keys + at, spare + i, (half - i) * sizeof(double))
    memcpy(ids + at, spare_ids + i, (half - i) * sizeof(int32_t))


cdef class Cutter(Job):
    """Sorts a cell's members along its axis and finds the cut that lowers the error most."""

    cdef Rows rows
    cdef Scratch scratch
    cdef int rounds
    cdef double tolerance
    cdef bint binary

    cdef int prepare(self, Rows rows, Py_ssize_t longest, Team team) except -1:
        self.rows = rows
        self.scratch = Scratch(team.size, 8 * (5 * <Py_ssize_t>rows.width + 3 * longest + 8))
        return 0

    cdef double cut(
        self, int32_t* ids, Py_ssize_t n, int worker, Py_ssize_t* where
    ) noexcept nogil:
        """Return the gain, or -1 if the rows cannot be told apart. The scratch then starts with
        the sums of the whole cell."""
        cdef Py_ssize_t width = self.rows.width, i, c
        cdef double* whole = <double*>self.scratch.of(worker)
        cdef double* mean = whole + width
        cdef double* axis = mean + width
        cdef double* left = axis + width
        cdef double* right = left + width
        cdef double* places = right + width
        cdef double weight = self.rows.total(ids, n, whole), taken = 0, gain, best = -1
        if n < 2:
            return -1
        self.rows.mean(whole, weight, mean)
        self.find_axis(ids, n, mean, axis, places, places + n, worker)
        sort_by(places, ids, n, places + n)
        memset(left, 0, width * sizeof(double))
        cdef double error = self.rows.binary_error(whole, weight) if self.binary else 0
        for i in range(n - 1):
            if (i + 1) * width % LONG < width and self.interrupted(worker):
                break
            self.rows.add(ids[i], self.rows.weight(ids[i]), left)
            taken += self.rows.weight(ids[i])
            for c in range(width):
                right[c] = whole[c] - left[c]
            if self.binary:
                gain = error - self.rows.binary_error(left, taken)
                gain -= self.rows.binary_error(right, weight - taken)
            else:
                gain = self.rows.merge_cost(left, taken, right, weight - taken)
            # Equal gains are common with binary centroids: take the cut nearest the middle.
            if gain > best or (gain == best and 2 * taken <= weight):
                best, where[0] = gain, i + 1
        return best

    cdef void find_axis(
        self, const int32_t* ids, Py_ssize_t n, const double* mean, double* axis, double* places,
        double* times, int worker,
    ) noexcept nogil:
        """Power iteration, which leaves the rows' places along the axis."""
        cdef uint64_t state = n
        cdef double largest, length, spread, before = 0
        cdef Py_ssize_t i
        for i in range(n):
            times[i] = self.rows.weight(ids[i]) * (random_unit(&state) - 0.5)
        for _ in range(self.rounds):
            if n * self.rows.width > LONG and self.interrupted(worker):
                return
            self.rows.combine(ids, n, times, mean, axis)
            largest = length = spread = 0
            for i in range(self.rows.dim):
                largest = max(largest, fabs(axis[i]))
            largest = 2.0**30 / largest if largest > 1e-290 else 0
            for i in range(self.rows.dim):
                axis[i] = axis[i] * largest + TO_WHOLE - TO_WHOLE
            length = self.rows.k.square_gap(axis, 1, axis, 0, self.rows.dim)
            self.rows.project(ids, n, mean, axis, places)
            for i in range(n):
                times[i] = self.rows.weight(ids[i]) * places[i]
                spread += times[i] * places[i]
            if spread <= before * length * (1 + self.tolerance):
                return
            before = spread / length


cdef class Trial(Cutter):
    cdef Cells cells
    cdef const int32_t[::1] chosen
    cdef int32_t[:, ::1] samples
    cdef double[::1] gains
    cdef double[:, :, ::1] halves

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef int32_t* ids = &self.samples[worker, 0]
        cdef double* sums = <double*>self.scratch.of(worker)
        cdef Py_ssize_t t, i, count, n, where = 0
        cdef double gain, left, right
        for t in range(start, stop):
            count = self.cells.count(self.chosen[t])
            n = min(count, self.samples.shape[1])
            for i in range(n):
                ids[i] = self.cells.ids(self.chosen[t])[i * count // n]
            gain = self.cut(ids, n, worker, &where)
            if gain > 0:
                left = self.rows.total(ids, where, sums)
                self.rows.mean(sums, left, &self.halves[t, 0, 0])
                right = self.rows.total(ids + where, n - where, sums)
                self.rows.mean(sums, right, &self.halves[t, 1, 0])
                self.gains[t] = gain * count / n


def try_cuts(Rows rows, Cells cells, chosen, Py_ssize_t sample, int rounds, Team team):
    """For the chosen cells, the gain of a cut and the means of its halves, from a sample each."""
    cdef Trial job = Trial()
    job.prepare(rows, sample, team)
    job.cells, job.chosen, job.rounds, job.tolerance = cells, chosen, rounds, 0.01
    job.samples = np.empty((team.size, sample), np.int32)
    job.gains = gains = np.zeros(len(chosen))
    job.halves = halves = np.empty((len(chosen), 2, rows.dim))
    typical = min(sample, rows.size / <double>cells.size + 1)
    team.run(job, len(chosen), typical * (30 + rounds * rows.width / 8.0))
    return gains, halves


cdef class Growth(Cutter):
    cdef int32_t[::1] order
    cdef Py_ssize_t[:, ::1] spans  # per cell: its start, end and best cut in `order`
    cdef double[::1] gains
    cdef Py_ssize_t pair[2]

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t side, cell
        cdef Py_ssize_t* span
        for side in range(start, stop):
            cell = self.pair[side]
            span = &self.spans[cell, 0]
            self.gains[cell] = self.cut(&self.order[span[0]], span[1] - span[0], worker, span + 2)


def split_until(Rows rows, Py_ssize_t size, bint binary, Team team, progress):
    """Split the cell that gains most until there are `size`; return the rows' labels."""
    cdef Growth job = Growth()
    cdef Py_ssize_t made = 1, cell = 0, n = rows.size
    job.prepare(rows, rows.size, team)
    job.binary, job.rounds, job.tolerance = binary, 50, 1e-4
    job.order = order = np.arange(rows.size, dtype=np.int32)
    job.spans, job.gains = np.zeros((size, 3), np.intp), np.empty(size)
    job.spans[0, 1], job.pair[0] = rows.size, 0
    heap = []
    while made < size:
        team.run(job, min(made, 2), n * (50.0 + rows.width))
        for side in range(min(made, 2)):
            heapq.heappush(heap, (-job.gains[job.pair[side]], job.pair[side]))
        cell = heapq.heappop(heap)[1]
        n = job.spans[cell, 1] - job.spans[cell, 0]
        job.spans[made, 1] = job.spans[cell, 1]
        job.spans[made, 0] = job.spans[cell, 1] = job.spans[cell, 0] + job.spans[cell, 2]
        job.pair[0], job.pair[1] = cell, made
        made += 1
        progress(made, size)
    labels = np.empty(rows.size, np.int32)
    cdef int32_t[::1] view = labels
    for cell in range(size):
        for n in range(job.spans[cell, 0], job.spans[cell, 1]):
            view[job.order[n]] = cell
    return labels
