"""The rough scorer for rows of bytes. Its scores are integers, equal on every instruction set."""

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t

from softvq._core.rows.base cimport Rows
from softvq._core.rows.reals cimport RealRows
from softvq._core.runtime.cpu cimport BLOCK, LANES, RealRow, RowList, Span
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool
from softvq._core.search.scorer cimport Scorer, Work

import numpy as np

from softvq._core.rows.bytes import ByteRows, padded_width

cdef enum:
    MIDDLE = 64  # of the bytes
    # A score is within this much a component of zero, and so is a handicap: 127^2 / 2, rounded up.
    SCORE_RANGE = 8192
    # Quads whose scores fit 32 bits with room for an index. Wider rows are scored slab by slab.
    SLAB = 512
    # A key holds this many bits of index, if the codebook needs them, even where the score must
    # lose its last bits. Those are less than the error of rounding the centroids; and with fewer,
    # a search would go in short spans, which is slow.
    INDEX_BITS = 12


cdef class ByteScorer(Scorer):
    """Centroids in the units of `ByteRows`, themselves rounded to bytes. Columns past `dim` are
    padding.

    With weights w = 64 - c, |x - c|^2 / 2 = |x - 64|^2 / 2 + (|c|^2 - 64^2 dim) / 2 + x.w. The
    first term is the same for all centroids, so a score leaves it out until a distance is wanted.
    """

    cdef int dim, quads
    cdef int shift  # of the scores of rows wider than a slab
    cdef Py_ssize_t stride
    cdef Scratch store  # holds the weights
    cdef int8_t* weights
    cdef int32_t[::1] bias, zeros

    def __init__(self, centroids, ThreadPool pool not None, dim=None):
        cdef RoundingCentroids job = RoundingCentroids()
        job.centroids = RealRows(centroids, centroids.shape[1])
        self.dim = min(dim or job.centroids.dim, job.centroids.dim)
        self.quads = padded_width(self.dim) // 4
        self.shift = int((self.quads - 1) // SLAB).bit_length()
        self.largest_handicap = (SCORE_RANGE * <int64_t>self.dim >> self.shift) - 1
        self.prepare(job.centroids.size, 2 * self.largest_handicap)
        self.index_bits = max(self.up, min(INDEX_BITS, (self.size - 1).bit_length()))
        self.levels, self.cost = 0.5 / (1 << self.shift), self.dim * self.kernels.byte_cost
        self.stride = self.dim + 63 & -64
        self.room = LANES * (self.stride + (4 * BLOCK if self.shift else 0))
        self.store = Scratch(1, self.size * self.stride)
        self.weights = <int8_t*>self.store.of(0)
        self.bias, self.zeros = np.zeros((2, self.size), np.int32)
        job.scorer, job.origin = self, np.zeros(self.dim)
        pool.run(job, self.size, 10 + 0.5 * self.dim)

    cdef int admit(self, Rows rows) except -1:
        if not isinstance(rows, ByteRows) or rows.dim != self.dim:
            raise ValueError(f"these centroids take rows of {self.dim} bytes")
        return 0

    cdef void load(self, Work* work) noexcept nogil:
        self.kernels.load_quads(<RowList>work.rows, self.quads, work.lanes, self.stride, work.tile)

    cdef void score(self, Work* work, const int32_t* ids, int n) noexcept nogil:
        if self.shift:
            self.score_by_slabs(work, ids, n)
        else:
            self.kernels.byte_dot(
                work.tile, self.quads, work.lanes, self.weights, self.stride, &self.bias[0], ids, n,
                work.scores, Span(<char*>work.tile, 0),
            )

    cdef void score_by_slabs(self, Work* work, const int32_t* ids, int n) noexcept nogil:
        cdef int32_t* products = <int32_t*>(<char*>work.tile + LANES * self.stride)
        cdef int first = 0, j, lane
        for j in range(n):
            for lane in range(LANES):
                work.scores[j * LANES + lane] = self.bias[ids[j]]
        while first < self.quads:
            self.kernels.byte_dot(
                <char*>work.tile + 64 * first, min(<int>SLAB, self.quads - first), work.lanes,
                self.weights + 4 * first, self.stride, &self.zeros[0], ids, n, products,
                Span(<char*>work.tile, 0),
            )
            for j in range(n):
                for lane in range(j * LANES, j * LANES + work.lanes):
                    work.scores[lane] += products[lane] >> self.shift
            first += SLAB

    cdef void rank(self, Work* work, const int32_t* ids, Py_ssize_t n) noexcept nogil:
        cdef int64_t own, key
        cdef int lane, i
        Scorer.rank(self, work, ids, n)
        if not work.measure:
            return
        for lane in range(work.lanes):
            own = self.kernels.byte_norm(<const uint8_t*>work.rows[lane], self.dim, MIDDLE)
            for i in range(lane * work.depth, lane * work.depth + min(n, <Py_ssize_t>work.depth)):
                key = work.keys[i]
                work.keys[i] = max(0, (key >> 32) + (own >> 1 + self.shift)) << 32 | <int32_t>key


cdef class RoundingCentroids(Job):
    cdef ByteScorer scorer
    cdef RealRows centroids
    cdef const double[::1] origin

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef int dim = self.scorer.dim, c
        cdef uint8_t* rounded
        cdef int64_t norm
        cdef RealRow row
        cdef Py_ssize_t j
        for j in range(start, stop):
            row = self.centroids.real_row(j)
            row.dim = dim
            rounded = <uint8_t*>self.scorer.weights + j * self.scorer.stride
            self.scorer.kernels.round_to_bytes(&row, &self.origin[0], 1, rounded)
            norm = self.scorer.kernels.byte_norm(rounded, dim, 0) - MIDDLE * MIDDLE * <int64_t>dim
            self.scorer.bias[j] = <int32_t>(norm + 1 >> 1 + self.scorer.shift)
            for c in range(dim):
                rounded[c] = <uint8_t>(MIDDLE - rounded[c])
