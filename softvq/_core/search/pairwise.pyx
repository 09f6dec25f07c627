"""The distance from every real row to every codevector, at the speed of a matrix product.

Distances come from |x|^2 + |c|^2 - 2 x.c on centred values, in the precision of the result. Those
that cancellation would spoil are measured again from float64 differences.
"""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from softvq._core.rows.reals cimport RealRows
from softvq._core.runtime.cpu cimport (
    FARTHEST,
    LANES,
    PAIR_ROWS,
    PANEL_BYTES,
    Centring,
    Kernels,
    RealRow,
)
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool
from softvq._core.search.codevectors cimport RealCodevectors

import numpy as np

from softvq._core.search.scorer import OutOfRangeError

ctypedef fused real:
    float
    double

cdef enum:
    # Rows that meet the codebook together. More share each fetch of it, but take more cache.
    MAX_BAND_ROWS = 16 * PAIR_ROWS


cdef inline double centre(
    const Kernels* kernels, const RealRow* row, Centring centring, real* out
) noexcept nogil:
    """Write a centred row, and return its squared length."""
    if real is float:
        return kernels.centre_floats(row, &centring, out)
    else:
        return kernels.centre_doubles(row, &centring, out)


cdef class PairwiseDistances:
    """float32 or float64 codevectors, laid out to give distances of `dtype`, one of those two."""

    cdef RealCodevectors codevectors
    cdef Scratch panels
    cdef object dtype
    cdef int itemsize

    def __init__(self, centroids, dtype, ThreadPool pool not None):
        cdef Panelling job = Panelling()
        self.dtype = np.dtype(dtype)
        if self.dtype not in (np.float32, np.float64):
            raise ValueError(f"distances are float32 or float64, not {self.dtype}")
        self.itemsize, self.codevectors = self.dtype.itemsize, RealCodevectors(centroids)
        self.codevectors.find_centre(pool)
        cdef Py_ssize_t row_bytes = (self.codevectors.dim + 1) * self.itemsize
        cdef Py_ssize_t tiles = (self.codevectors.size + LANES - 1) // LANES
        self.panels = Scratch(1, tiles * LANES * row_bytes)
        job.owner, job.scratch = self, Scratch(pool.size, row_bytes)
        pool.run(job, tiles * LANES, 10 + 2 * self.codevectors.dim)

    def fill(
        self, RealRows rows not None, out, ThreadPool pool not None, bint squared=False,
        double largest=DBL_MAX,
    ):
        """Write the Euclidean distances, or their squares, to `out[row, codevector]`.

        Raises `OutOfRangeError` if a row has NaN or a value farther than `largest` from zero.
        """
        cdef WritingRealDistances job = WritingRealDistances()
        cdef Py_ssize_t size = self.codevectors.size, dim = self.codevectors.dim
        self.codevectors.admit(rows)
        if out.dtype != self.dtype or out.shape != (rows.size, size) or not out.flags.aligned:
            raise ValueError(f"the result must be {self.dtype}, of shape {(rows.size, size)}")
        job.owner, job.rows, job.root, job.largest = self, rows, not squared, largest
        job.out = out.view(np.uint8)
        job.batch = min(MAX_BAND_ROWS, (rows.size // (PAIR_ROWS * pool.size) + 1) * PAIR_ROWS)
        job.scratch = Scratch(pool.size, job.batch * (LANES + dim + 1) * self.itemsize + 8 * dim)
        pool.run(
            job,
            (rows.size + job.batch - 1) // job.batch,
            job.batch * size * (0.25 + dim * rows.kernels.real_cost / 4) * self.itemsize,
        )
        if job.out_of_range:
            raise OutOfRangeError(largest)


cdef class Panelling(Job):
    cdef PairwiseDistances owner
    cdef Scratch scratch

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(start, stop):
            if self.owner.itemsize == 4:
                place(self.owner, j, <float*>self.scratch.of(worker))
            else:
                place(self.owner, j, <double*>self.scratch.of(worker))


cdef inline void place(PairwiseDistances owner, Py_ssize_t j, real* code) noexcept nogil:
    """Fill column j of the panels. Those past the codebook's end repeat its last codevector."""
    cdef RealRow row = owner.codevectors.row(min(j, owner.codevectors.size - 1))
    cdef Py_ssize_t width = PANEL_BYTES // sizeof(real), c
    cdef real* column = <real*>owner.panels.of(0) + j // width * width * (row.dim + 1) + j % width
    cdef Centring centring = owner.codevectors.centring_of_codes()
    code[row.dim] = <real>(0.25 * centre(owner.codevectors.kernels, &row, centring, code))
    for c in range(row.dim + 1):
        column[c * width] = code[c]


cdef class WritingRealDistances(Job):
    cdef PairwiseDistances owner
    cdef RealRows rows
    cdef Scratch scratch  # the scores, a float64 row, and the centred rows
    cdef uint8_t[:, ::1] out
    cdef Py_ssize_t batch
    cdef double largest
    cdef bint root, out_of_range

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t b
        for b in range(start, stop):
            if self.owner.itemsize == 4:
                fill_batch(self, b * self.batch, <float*>self.scratch.of(worker))
            else:
                fill_batch(self, b * self.batch, <double*>self.scratch.of(worker))


cdef void fill_batch(WritingRealDistances job, Py_ssize_t first, real* scores) noexcept nogil:
    cdef Py_ssize_t size = job.owner.codevectors.size, dim = job.rows.dim, column = 0, i, j, count
    cdef int n = min(job.batch, job.rows.size - first)
    cdef double* wide = <double*>(scores + job.batch * LANES)
    cdef real* centred = <real*>(wide + dim)
    cdef const real* panels = <real*>job.owner.panels.of(0)
    cdef double usual = job.owner.codevectors.usual_norm(job.largest), norm, distance
    cdef Centring centring = job.owner.codevectors.centring
    cdef double unit = 1 / centring.scale
    cdef uint8_t doubtful[MAX_BAND_ROWS]
    cdef real* found
    cdef RealRow row
    if not job.root:
        unit *= unit
    for i in range(n):
        row = job.rows.real_row(first + i)
        norm = centre(job.rows.kernels, &row, centring, centred + i * (dim + 1))
        if norm >= usual:
            job.rows.kernels.widen(&row, wide)
            if not job.owner.codevectors.within(wide, job.largest):
                job.out_of_range = True
                return
            if norm >= 0.5 * FARTHEST * FARTHEST:  # it may have been clipped: trust no distance
                norm = INFINITY
        centred[i * (dim + 1) + dim] = <real>norm
    while column < size:
        count = min(<Py_ssize_t>LANES, size - column)
        if real is float:
            job.rows.kernels.float_distances(
                panels + column * (dim + 1), dim, centred, n, job.root, unit, scores, doubtful
            )
        else:
            job.rows.kernels.double_distances(
                panels + column * (dim + 1), dim, centred, n, job.root, unit, scores, doubtful
            )
        for i in range(n):
            found = scores + i * LANES
            if doubtful[i]:
                row = job.rows.real_row(first + i)
                job.rows.kernels.widen(&row, wide)
                for j in range(count):
                    if found[j] == 0:
                        distance = job.owner.codevectors.distance(wide, column + j)
                        found[j] = <real>(sqrt(distance) if job.root else distance)
            memcpy(<real*>&job.out[first + i, 0] + column, found, count * sizeof(real))
        column += count
