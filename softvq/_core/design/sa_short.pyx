"""SA's pass over rows of up to 16 bits: partition and sums at once, by table look-ups.

On such rows that beats multiplying and then sorting by cell. Other methods' rough or rounded passes
use it too. The scores are those of `SoftScorer`; for the tables, see simd/short.h. O(N M) time, and
O(M) memory for each thread.
"""

from libc.stdint cimport int16_t, uint32_t
from libc.string cimport memcpy

from softvq._core.rows.base cimport Rows
from softvq._core.runtime.cpu cimport SHORT_BLOCK, SHORT_ROWS, SHORT_TABLE
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool

import numpy as np

cdef enum:
    SUMS = 16  # of a cell, one for each bit
    CELL_DOUBLES = SUMS + 1  # with its weight
    ADDING_NS = 100  # rough nanoseconds to add one worker's cell to the total

MAX_SHORT_BITS = SUMS


cdef class ShortPass(Job):
    cdef Rows rows
    cdef int size
    cdef const int16_t* tables
    cdef Scratch cells  # each worker's sums, then its weights; they are exact in any order

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef double* sums = <double*>self.cells.of(worker)
        cdef const double* weights = self.rows.weights
        while start < stop:
            self.rows.kernels.short_step(
                <const uint32_t*>self.rows.row(start), weights + start if weights else weights,
                min(stop - start, <Py_ssize_t>SHORT_ROWS), self.tables, self.size, sums,
                sums + SUMS * <Py_ssize_t>self.size,
            )
            start += SHORT_ROWS


def step(Rows rows, const double[:, ::1] centroids, bint binary, ThreadPool pool):
    """Each cell's weight and sums. `binary` rounds the centroids first."""
    cdef Py_ssize_t size = centroids.shape[0], padded = size + SHORT_BLOCK - 1 & -SHORT_BLOCK, j
    cdef Scratch tables = Scratch(1, 2 * SHORT_TABLE * padded)
    cdef ShortPass job = ShortPass()
    cdef const double* part
    cdef double cost = 2 + 1.25 * rows.kernels.hamming_cost * padded
    cdef int worker
    if rows.index != NULL:
        raise ValueError("the rows must be one run of memory, without an index")
    for j in range(0, size, <Py_ssize_t>SHORT_BLOCK):
        rows.kernels.short_tables(
            &centroids[j, 0], min(size - j, <Py_ssize_t>SHORT_BLOCK), rows.dim, binary,
            <int16_t*>tables.of(0) + j * SHORT_TABLE,
        )
    if rows.size * cost < ADDING_NS * size * pool.size:  # sharing would cost more than it saves
        pool = ThreadPool(1)
    job.rows, job.size, job.tables = rows, size, <int16_t*>tables.of(0)
    job.cells = Scratch(pool.size, CELL_DOUBLES * size * sizeof(double))
    pool.run(job, rows.size, cost)
    found = np.empty(CELL_DOUBLES * size)
    cdef double[::1] out = found
    memcpy(&out[0], job.cells.of(0), CELL_DOUBLES * size * sizeof(double))
    for worker in range(1, pool.size):
        part = <double*>job.cells.of(worker)
        for j in range(CELL_DOUBLES * size):
            out[j] += part[j]
    return found[SUMS * size:], found[:SUMS * size].reshape(size, SUMS)
