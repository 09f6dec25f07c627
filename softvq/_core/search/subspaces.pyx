"""The exact nearest codevector in each of many narrow subspaces.

A search of one narrow subspace spends most of its time on the rows, and not on the products. Here a
tile of whole rows is loaded once. As in `real_scorer`, float32 nominates and float64 decides.
"""

from libc.float cimport FLT_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcmp

from softvq._core.rows.reals cimport RealRows
from softvq._core.runtime.cpu cimport (
    LANES,
    NARROW_KEYS,
    NARROW_STEP,
    Kernels,
    RealRow,
    RealRowList,
)
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool
from softvq._core.search.codevectors cimport RealCodevectors
from softvq._core.search.real_scorer cimport rounding_bounds

import numpy as np

MAX_NARROW_SIZE = NARROW_KEYS
cdef int KEY_BITS = (MAX_NARROW_SIZE - 1).bit_length()
cdef enum:
    SLOTS = 4 * NARROW_KEYS  # of the hash table that finds copies of a codevector


cdef class NarrowSubspaces:
    """Codevector j of subspace p is `vectors[j, spans[p, 0]:spans[p, 1]]`."""

    cdef RealCodevectors codevectors
    cdef const Kernels* kernels
    cdef const int32_t[:, ::1] spans
    cdef const double[:, ::1] vectors
    cdef float[::1] codes  # for each subspace, `padded` codes as `narrow_nearest` takes them
    cdef int size, padded

    def __init__(self, vectors, spans, ThreadPool pool not None):
        self.codevectors = RealCodevectors(vectors)
        self.kernels, self.spans, self.size = self.codevectors.kernels, spans, len(vectors)
        starts, stops = spans.T
        ends = np.array_equal(np.append(starts, vectors.shape[1]), np.append(0, stops))
        if self.size > NARROW_KEYS or not ends or (stops <= starts).any():
            raise ValueError(f"subspaces must tile the rows, with up to {NARROW_KEYS} codevectors")
        self.codevectors.find_centre(pool)
        self.vectors = np.ascontiguousarray(vectors, float)
        self.padded = self.size + NARROW_STEP - 1 & -<int>NARROW_STEP
        self.codes = np.zeros(self.padded * (vectors.shape[1] + len(spans)), np.float32)
        for part in range(len(spans)):
            self.make_codes(part)

    cdef inline float* codes_of(self, Py_ssize_t part) noexcept nogil:
        return &self.codes[self.padded * (self.spans[part, 0] + part)]

    cdef void make_codes(self, Py_ssize_t part) noexcept:
        """Padding never wins, nor does a copy, which would leave every row of its cell in doubt."""
        cdef int start = self.spans[part, 0], width = self.spans[part, 1] - start, j, c
        cdef const double* centre = self.codevectors.centring.centre + start
        cdef double norm, value, mix
        cdef float* code
        cdef int seen[SLOTS]
        cdef int* slot
        for j in range(SLOTS):
            seen[j] = -1
        for j in range(self.padded):
            code, norm, mix = self.codes_of(part) + j * (width + 1), 0, 0
            code[width] = FLT_MAX / 2
            if j >= self.size:
                continue
            for c in range(width):
                value = (self.vectors[j, start + c] - centre[c]) * self.codevectors.centring.scale
                code[c], norm, mix = <float>(-2 * value), norm + value * value, 0.7 * mix + value
            slot = &seen[<size_t><long long>(mix * 1e15) % (SLOTS - 3)]
            if slot[0] < 0 or memcmp(
                &self.vectors[slot[0], start], &self.vectors[j, start], width * sizeof(double)
            ):
                slot[0], code[width] = j, <float>norm

    cdef int exact_nearest(self, const double* row, Py_ssize_t part) noexcept nogil:
        cdef int start = self.spans[part, 0], width = self.spans[part, 1] - start, best = 0, j
        cdef double least = INFINITY, gap
        for j in range(self.size):
            gap = self.kernels.square_gap(row + start, 1, &self.vectors[j, start], 1, width)
            if gap < least:
                least, best = gap, j
        return best

    def nearest(self, RealRows rows not None, ThreadPool pool not None):
        """Each row's nearest codevector in each subspace; the lowest on a tie."""
        cdef Searching job = Searching()
        self.codevectors.admit(rows)
        job.book, job.rows = self, rows
        job.labels = labels = np.empty((rows.size, self.spans.shape[0]), np.int32)
        job.scratch = Scratch(pool.size, (4 * LANES + 8) * (rows.dim + 1))
        cost = LANES * self.codes.shape[0] * self.kernels.real_cost
        pool.run(job, (rows.size + LANES - 1) // LANES, cost)
        return labels


cdef class Searching(Job):
    cdef NarrowSubspaces book
    cdef RealRows rows
    cdef Scratch scratch
    cdef int32_t[:, ::1] labels

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef float* tile = <float*>self.scratch.of(worker)
        cdef Py_ssize_t item, first, part
        cdef const void* values[LANES]
        cdef double scales[LANES]
        cdef RealRow form
        cdef int lanes, lane
        for item in range(start, stop):
            first = item * LANES
            lanes = min(<Py_ssize_t>LANES, self.rows.size - first)
            for lane in range(LANES):
                form = self.rows.real_row(first + min(lane, lanes - 1))
                values[lane], scales[lane] = form.values, form.scale
            self.book.kernels.load_reals(
                &form, <RealRowList>values, scales, lanes, &self.book.codevectors.centring, tile
            )
            for part in range(self.labels.shape[1]):
                self.search(tile, first, lanes, part)

    cdef void search(
        self, float* tile, Py_ssize_t first, int lanes, Py_ssize_t part
    ) noexcept nogil:
        cdef int start = self.book.spans[part, 0], width = self.book.spans[part, 1] - start, lane
        cdef double* wide = <double*>(tile + LANES * (self.rows.dim + 1))
        cdef int32_t found[LANES]
        cdef double growth, slack
        cdef RealRow row
        rounding_bounds(width, KEY_BITS, &growth, &slack)
        self.book.kernels.narrow_nearest(
            tile + start * LANES, width, lanes, self.book.codes_of(part), self.book.padded, growth,
            slack, found,
        )
        for lane in range(lanes):
            if found[lane] < 0:
                row = self.rows.real_row(first + lane)
                self.book.kernels.widen(&row, wide)
                found[lane] = self.book.exact_nearest(wide, part)
            self.labels[first + lane, part] = found[lane]
