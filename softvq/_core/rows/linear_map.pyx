"""Products of matrices on the pool's threads, which unlike BLAS's never change a result.

Those of float32 use fused multiply-add where there is one. Those of float64 give the same bits on
every processor.
"""

from libc.string cimport memcpy

from softvq._core.rows.reals cimport RealRows
from softvq._core.runtime.cpu cimport BLOCK, LANES, Centring, Kernels, RealRow, active
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool

import numpy as np

cdef double MAX_FLOAT_SCALE = 2.0**60  # Beyond this, centring in float32 could overflow.


cdef class LinearMap:
    """Takes a real row x to ((x - centre) * scale) @ matrix + bias, in float32.

    The columns of the matrix lie across the lanes of `real_dot`, and the rows take the place of its
    codevectors, so that each row's results come out side by side.
    """

    def __init__(self, matrix, bias=0, centre=None, double scale=1):
        self.kernels, (self.dim, self.width) = active(), matrix.shape
        padded = np.zeros((self.dim + 1, self.width + LANES - 1 & -<int>LANES), np.float32)
        padded[:self.dim, :self.width], padded[self.dim, :self.width] = matrix, bias
        self.tiles = padded.reshape(self.dim + 1, -1, LANES).swapaxes(0, 1).copy()
        self.centre = centre = np.zeros(self.dim) + (0 if centre is None else centre)
        self.centring = Centring(&self.centre[0], NULL, scale)
        with np.errstate(over="ignore"):
            self.float_centre = rounded = centre.astype(np.float32)
        if 1 / MAX_FLOAT_SCALE <= scale <= MAX_FLOAT_SCALE and (rounded == centre).all():
            self.centring.float_centre = &self.float_centre[0]
        self.room = BLOCK * (self.dim + 1) * sizeof(float)
        for i in range(BLOCK):
            self.every[i] = i

    cdef int admit(self, RealRows rows) except -1:
        if rows.dim != self.dim:
            raise ValueError(f"this map takes rows of {self.dim} components, not {rows.dim}")
        return 0

    cdef void load(self, RealRows rows, Py_ssize_t first, int n, float* block) noexcept nogil:
        """Centre n <= BLOCK rows into block[n][dim + 1]."""
        cdef RealRow row
        cdef Py_ssize_t i
        for i in range(n):
            row = rows.real_row(first + i)
            self.kernels.centre_floats(&row, &self.centring, block + i * (self.dim + 1))
            block[i * (self.dim + 1) + self.dim] = 0

    cdef void fill(
        self, const float* block, int n, int start, int stop, float* out, Py_ssize_t stride
    ) noexcept nogil:
        """Write the results from `start`, a multiple of LANES, to `stop` for a block's rows."""
        cdef float scores[BLOCK * LANES]
        cdef int at = start, lanes, i
        while at < stop:
            lanes = min(<int>LANES, stop - at)
            self.kernels.real_dot(
                &self.tiles[at // LANES, 0, 0], self.dim, lanes, block, self.every, n, scores
            )
            for i in range(n):
                if lanes == LANES:  # A copy of a known size is several times as quick.
                    memcpy(out + i * stride + at - start, scores + i * LANES, LANES * sizeof(float))
                else:
                    memcpy(out + i * stride + at - start, scores + i * LANES, lanes * sizeof(float))
            at += lanes

    cdef float doubt(self, const float* block, int i) noexcept nogil:
        """The results for a block's row i are those of a point at about this squared distance."""
        return 0

    def apply(self, RealRows rows not None, ThreadPool pool not None):
        """The results for all rows."""
        cdef Mapping job = Mapping()
        self.admit(rows)
        job.map, job.rows = self, rows
        job.out = out = np.empty((rows.size, self.width), np.float32)
        job.scratch = Scratch(pool.size, self.room)
        cost = self.kernels.real_cost * BLOCK * self.dim * self.width
        pool.run(job, (rows.size + BLOCK - 1) // BLOCK, cost)
        return out


cdef class Mapping(Job):
    cdef LinearMap map
    cdef RealRows rows
    cdef Scratch scratch
    cdef float[:, ::1] out

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef float* block = <float*>self.scratch.of(worker)
        cdef Py_ssize_t item
        cdef int n, width = self.map.width
        for item in range(start, stop):
            n = min(<Py_ssize_t>BLOCK, self.rows.size - item * BLOCK)
            self.map.load(self.rows, item * BLOCK, n, block)
            self.map.fill(block, n, 0, width, &self.out[item * BLOCK, 0], width)


cdef class InnerProducts(Job):
    cdef const Kernels* kernels
    cdef const double[:, ::1] a, b
    cdef double[:, ::1] out

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t i, j
        for j in range(self.b.shape[0]):
            for i in range(start, stop):
                self.out[i, j] = self.kernels.inner(&self.a[i, 0], &self.b[j, 0], self.a.shape[1])


def inner_products(a, b, ThreadPool pool not None):
    """a @ b.T in float64."""
    cdef InnerProducts job = InnerProducts()
    if a.shape[1] != b.shape[1]:
        raise ValueError(f"rows of {a.shape[1]} and {b.shape[1]} components have no product")
    job.kernels = active()
    job.a, job.b = np.ascontiguousarray(a, float), np.ascontiguousarray(b, float)
    job.out = out = np.empty((len(a), len(b)))
    pool.run(job, len(a), 0.1 * b.size)
    return out
