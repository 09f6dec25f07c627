"""Sorting a cell's rows along its principal axis, for Split and for relocation's trial cuts.

The axis is found by power iteration on the rows themselves, so no covariance matrix is formed.
For n rows a round takes O(n D) time, and a worker needs O(n + D) memory.
"""

from libc.math cimport fabs
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from softvq._core.rows.base cimport Rows
from softvq._core.runtime.cpu cimport TO_WHOLE
from softvq._core.runtime.rng cimport random_unit
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool

cdef enum:
    MAX_INSERTED = 16  # keys for which insertion sort beats buckets
    UNSHIFTED_ROUNDS = 3  # of power iteration, in which the axes of little variance die away

cdef double TINY = 1e-290  # dividing by less might overflow
# An axis is rounded to whole numbers up to this, so that projections of bits are exact sums.
cdef double AXIS_SCALE = 2.0**30


cdef void bucket_sort(double* keys, int32_t* ids, Py_ssize_t n, double* spare) noexcept nogil:
    """Sort `keys`, and `ids` with them, by dealing them into n buckets of equal width.

    It is stable, and takes O(n) time on smooth data. `spare` has room for 2 n + 1 doubles.
    """
    cdef int32_t* spare_ids = <int32_t*>(spare + n)
    cdef int32_t* ends = spare_ids + n
    cdef double low = keys[0], high = keys[0], scale, key
    cdef Py_ssize_t i, j, bucket
    cdef int32_t member
    if n <= MAX_INSERTED:
        for i in range(1, n):
            key, member, j = keys[i], ids[i], i
            while j and keys[j - 1] > key:
                keys[j], ids[j] = keys[j - 1], ids[j - 1]
                j -= 1
            keys[j], ids[j] = key, member
        return
    for i in range(n):
        low, high = min(low, keys[i]), max(high, keys[i])
    if high - low < TINY:
        return
    scale = (n - 0.5) / (high - low)
    memcpy(spare, keys, n * sizeof(double))
    memcpy(spare_ids, ids, n * sizeof(int32_t))
    memset(ends, 0, (n + 1) * sizeof(int32_t))
    for i in range(n):
        ends[<Py_ssize_t>((keys[i] - low) * scale) + 1] += 1
    for i in range(n):
        ends[i + 1] += ends[i]
    for i in range(n):
        bucket = <Py_ssize_t>((spare[i] - low) * scale)
        keys[ends[bucket]], ids[ends[bucket]] = spare[i], spare_ids[i]
        ends[bucket] += 1
    i = 0
    while i < n:  # the buckets are found again, since the calls reuse `spare`
        j = i + 1
        bucket = <Py_ssize_t>((keys[i] - low) * scale)
        while j < n and <Py_ssize_t>((keys[j] - low) * scale) == bucket:
            j += 1
        if j > i + 1:
            bucket_sort(keys + i, ids + i, j - i, spare)
        i = j


cdef class Cutter(Job):
    """A job that cuts cells in two across their principal axes.

    Gains are in squared error about soft centroids or, with `binary`, in Hamming error about
    binary ones.
    """

    cdef int prepare(self, Rows rows, Py_ssize_t longest, ThreadPool pool) except -1:
        """Make room for cells of up to `longest` rows."""
        self.rows = rows
        # The mean, the axis and three sets of sums; the projections, and room to sort them.
        cdef Py_ssize_t doubles = 5 * <Py_ssize_t>rows.width + 3 * longest + 8
        self.scratch = Scratch(pool.size, doubles * sizeof(double))
        return 0

    cdef double total(self, const int32_t* ids, Py_ssize_t n, double* sums) noexcept nogil:
        return self.rows.total(ids, n, sums)

    cdef SortedCell sort_along_axis(
        self, int32_t* ids, Py_ssize_t n, Py_ssize_t first_row, int worker
    ) noexcept nogil:
        """Sort `ids` in place along those rows' principal axis; `find_axis` has `first_row`."""
        cdef Py_ssize_t width = self.rows.width
        cdef double* mean = <double*>self.scratch.of(worker)
        cdef SortedCell cell = SortedCell(
            0, mean + 2 * width, mean + 3 * width, mean + 4 * width, mean + 5 * width
        )
        cell.weight = self.total(ids, n, cell.whole)
        self.rows.mean(cell.whole, cell.weight, mean)
        self.find_axis(ids, n, mean, mean + width, &cell, first_row, worker)
        bucket_sort(cell.projections, ids, n, cell.projections + n)
        return cell

    cdef void find_axis(
        self, const int32_t* ids, Py_ssize_t n, const double* mean, double* axis, SortedCell* cell,
        Py_ssize_t first_row, int worker,
    ) noexcept nogil:
        """Power iteration, which sets `axis` and `cell.projections`.

        It starts from row `ids[first_row]` or, if that is -1, from a random mixture of all rows.
        After UNSHIFTED_ROUNDS, `shift` times the largest eigenvalue is taken off every one. That
        widens the ratio between the largest two, on which the speed of convergence depends.
        """
        cdef uint64_t state = n
        cdef double* projections = cell.projections
        cdef double* times = projections + n
        cdef double* product = cell.left  # of the covariance matrix and the axis
        cdef double largest, stretch, length, spread, shift
        cdef double variance = 0  # along the last round's axis, times the cell's weight
        cdef Py_ssize_t i
        cdef int turn
        for i in range(n):
            times[i] = self.rows.weight(ids[i]) * (random_unit(&state) - 0.5)
            times[i] = times[i] if first_row < 0 else i == first_row
        for turn in range(self.rounds):
            if n * self.rows.width > COMPONENTS_AT_ONCE and self.interrupted(worker):
                return
            self.rows.combine(ids, n, times, mean, product)
            largest = spread = 0
            shift = self.shift * variance if turn >= UNSHIFTED_ROUNDS else 0
            for i in range(self.rows.dim):
                axis[i] = product[i] - shift * axis[i]
                largest = max(largest, fabs(axis[i]))
            stretch = AXIS_SCALE / largest if largest > TINY else 0
            for i in range(self.rows.dim):
                axis[i] = axis[i] * stretch + TO_WHOLE - TO_WHOLE
            length = self.rows.kernels.square_gap(axis, 1, axis, 0, self.rows.dim)
            self.rows.project(ids, n, mean, axis, projections)
            for i in range(n):
                times[i] = self.rows.weight(ids[i]) * projections[i]
                spread += times[i] * projections[i]
            if spread <= variance * length * (1 + self.tolerance):
                return
            variance = spread / length
