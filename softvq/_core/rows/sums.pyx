"""The codebook step: the weight and the sums, or the mean, of each cell."""

from libc.stdint cimport int32_t
from libc.string cimport memset

from softvq._core.rows.base cimport Rows
from softvq._core.rows.cells cimport Cells
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool

import numpy as np


cdef class Summing(Job):
    """An item is a cell. All cells take O(N D) time."""

    cdef Rows rows
    cdef Cells cells
    cdef Scratch scratch  # None: `out` takes the sums themselves
    cdef double[::1] weights, errors
    cdef double[:, ::1] out
    cdef float[:, ::1] narrow  # if given, it takes the means in place of `out`

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t j, n
        cdef double* sums
        cdef double* mean
        cdef int c
        for j in range(start, stop):
            n = self.cells.count(j)
            sums = &self.out[j, 0] if self.scratch is None else <double*>self.scratch.of(worker)
            self.weights[j] = self.rows.total(self.cells.ids(j), n, sums)
            if self.scratch is None:
                continue
            mean = &self.out[j, 0] if self.narrow is None else sums + self.rows.width
            if n == 0:
                memset(mean, 0, self.rows.dim * sizeof(double))
            else:
                self.rows.mean(sums, self.weights[j], mean)
            if n and self.errors is not None:
                self.errors[j] = self.rows.scatter(
                    self.cells.ids(j), n, sums, self.weights[j], mean, NULL
                )
            if self.narrow is not None:
                for c in range(self.rows.dim):
                    self.narrow[j, c] = <float>mean[c]

    cdef object launch(self, Rows rows, Cells cells, out, ThreadPool pool):
        """Fill `out` with the cells' sums or means, and return their weights."""
        weights = np.empty(cells.size)
        self.rows, self.cells, self.weights = rows, cells, weights
        self.out, self.narrow = (None, out) if out.dtype == np.float32 else (out, None)
        pool.run(self, cells.size, rows.width + (4 + rows.row_bytes / 4.0) * rows.size / cells.size)
        return weights


def totals(Rows rows, Cells cells, ThreadPool pool):
    """Each cell's weight and sums."""
    cdef Summing job = Summing()
    job.errors = None
    sums = np.empty((cells.size, rows.width))
    return job.launch(rows, cells, sums, pool), sums


def means(Rows rows, Cells cells, ThreadPool pool, errors=None, dtype=float):
    """Each cell's weight and mean (0 if empty). `errors` takes the squared errors about them."""
    cdef Summing job = Summing()
    job.errors = errors
    job.scratch = Scratch(pool.size, 2 * rows.width * sizeof(double))
    out = np.empty((cells.size, rows.dim), dtype)
    return job.launch(rows, cells, out, pool), out


def weighted_totals(
    Rows rows not None, const int32_t[::1] labels, const double[::1] values, Py_ssize_t size
):
    """The weight of each of `size` cells, and the weighted total of its rows' `values`."""
    both = np.zeros((2, size))
    cdef double[:, ::1] totals = both
    cdef Py_ssize_t i
    if not labels.shape[0] == values.shape[0] == rows.size:
        raise ValueError("each row needs one label and one value")
    with nogil:
        for i in range(rows.size):
            if not 0 <= labels[i] < size:
                raise ValueError(f"each row needs one of the {size} cells")
            totals[0, labels[i]] += rows.weight(i)
            totals[1, labels[i]] += rows.weight(i) * values[i]
    return both[0], both[1]


def add_real_sums(a, b):
    """Add sums that are held as a high and a low half, as those of `RealRows` are."""
    if a.shape != b.shape:
        raise ValueError(f"sums of shapes {a.shape} and {b.shape} cannot be added")
    out = np.empty(a.shape)
    cdef const double[:, ::1] ours = a, theirs = b
    cdef double[:, ::1] both = out
    cdef Py_ssize_t dim = ours.shape[1] // 2, j, c
    cdef double total, part, low
    for j in range(len(a)):
        for c in range(dim):  # Knuth's two-sum
            total = ours[j, c] + theirs[j, c]
            part = total - ours[j, c]
            low = (ours[j, c] - (total - part)) + (theirs[j, c] - part)
            low = low + ours[j, dim + c] + theirs[j, dim + c]
            both[j, c] = total + low
            both[j, dim + c] = low - (both[j, c] - total)
    return out
