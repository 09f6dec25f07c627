"""Between rows and codes of several parts: the sums of each part's cells, and decoding.

Part p of a code covers the columns from `spans[p, 0]` to `spans[p, 1]`. Those are a subspace in a
product code, and all columns in a residual one. A table of sums or of codevectors has a row for
each cell, in which the parts' columns follow one another.
"""

from libc.stdint cimport int32_t, int64_t

from softvq._core.rows.reals cimport RealRows
from softvq._core.runtime.cpu cimport AS_FLOAT64, RealRow
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool

import numpy as np

cdef int MIN_KERNEL_WIDTH = 32  # For narrower parts, a call of a kernel costs more than it saves.


cdef checked_offsets(spans, codes, Py_ssize_t size, int dim):
    """Where each part starts in a row of a table, and where the last one ends."""
    starts, stops = spans.T
    are_within = (0 <= starts) & (starts < stops) & (stops <= dim)
    if codes.shape[1] != len(spans) or not are_within.all():
        raise ValueError("each part of the codes needs a span within the rows")
    if codes.size and codes.view(np.uint32).max() >= size:
        raise ValueError(f"codes must be from 0 to {size - 1}")
    return np.concatenate([[0], np.cumsum(stops - starts)]).astype(np.int64)


cdef class Summing(Job):
    """An item is a stripe of the parts, so each sum takes its rows in their order."""

    cdef RealRows rows
    cdef Scratch scratch
    cdef const int32_t[:, :, ::1] codes
    cdef const int32_t[:, ::1] spans
    cdef const int64_t[::1] offsets
    cdef const double[::1] zeros
    cdef double[:, ::1] weights, sums
    cdef Py_ssize_t stripes

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef double* wide = <double*>self.scratch.of(worker)
        cdef Py_ssize_t parts = self.spans.shape[0], i, part
        cdef RealRow row
        for i in range(self.rows.size):
            row = self.rows.real_row(i)
            self.rows.kernels.widen(&row, wide)
            for part in range(parts * start // self.stripes, parts * stop // self.stripes):
                self.add(i, part, wide + self.spans[part, 0])

    cdef inline void add(self, Py_ssize_t i, Py_ssize_t part, const double* row) noexcept nogil:
        """Add a row to its cells of one part. A run of equal cells takes one addition."""
        cdef int width = self.spans[part, 1] - self.spans[part, 0], c, cell
        cdef Py_ssize_t choice, choices = self.codes.shape[1]
        cdef double weight = 0
        cdef double* sums
        cdef RealRow added
        for choice in range(choices):
            cell = self.codes[i, choice, part]
            weight += self.rows.weight(i)
            if choice + 1 < choices and cell == self.codes[i, choice + 1, part]:
                continue
            self.weights[part, cell] += weight
            sums = &self.sums[cell, self.offsets[part]]
            if width < MIN_KERNEL_WIDTH:
                for c in range(width):
                    sums[c] += weight * row[c]
            else:
                added = RealRow(row, 1, AS_FLOAT64, width)
                self.rows.kernels.add_deviation(&added, weight, &self.zeros[0], sums)
            weight = 0


def cell_sums(RealRows rows not None, codes, spans, Py_ssize_t size, ThreadPool pool not None):
    """The weights[part, cell] and the table of sums, for codes[row, choice, part].

    A row counts in full for each of its choices.
    """
    cdef Summing job = Summing()
    job.rows, job.codes, job.spans, job.zeros = rows, codes, spans, np.zeros(rows.dim)
    if len(codes) != rows.size:
        raise ValueError("each row needs its codes")
    every = codes.reshape(-1, codes.shape[2])
    job.offsets = offsets = checked_offsets(spans, every, size, rows.dim)
    width = offsets[len(spans)]
    job.weights = weights = np.zeros((len(spans), size))
    job.sums = sums = np.zeros((size, width))
    job.scratch = Scratch(pool.size, rows.dim * sizeof(double))
    job.stripes = min(len(spans), max(pool.size, width // rows.dim))
    pool.run(job, job.stripes, 0.5 * rows.size * width / job.stripes)
    return weights, sums


ctypedef fused Real:
    float
    double


def add_codevectors(const Real[:, ::1] table, codes, spans, Real[:, ::1] out):
    """Add to each row of `out` the codevectors that its code names, part after part."""
    cdef const int32_t[:, ::1] cells = codes, bounds = spans
    cdef const int64_t[::1] offsets = checked_offsets(spans, codes, table.shape[0], out.shape[1])
    cdef Py_ssize_t i, part, c
    cdef const Real* vector
    cdef Real* row
    if cells.shape[0] != out.shape[0] or offsets[bounds.shape[0]] != table.shape[1]:
        raise ValueError("the table and the codes do not fit the rows")
    with nogil:
        for i in range(cells.shape[0]):
            for part in range(bounds.shape[0]):
                vector, row = &table[cells[i, part], offsets[part]], &out[i, bounds[part, 0]]
                for c in range(bounds[part, 1] - bounds[part, 0]):
                    row[c] += vector[c]
