"""Scorers for rows of bits. Their scores are integers, equal on every instruction set."""

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from softvq._core.rows.base cimport Rows
from softvq._core.runtime.cpu cimport (
    COLUMN_BLOCK,
    LANES,
    LEVELS,
    PLACE_BITS,
    SHARE_STEPS,
    TO_WHOLE,
    WEIGHT_INDEX,
    WEIGHT_STRIDE,
    RowList,
    count_bits,
)
from softvq._core.search.scorer cimport Scorer, Work
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool

import numpy as np

from softvq._core.rows.bits import BitRows

cdef int SHORT_KEY_WORDS = 500  # whose distance and handicap fit the keys of `hamming_nearest`
cdef double NUDGE = 1e-7  # so that a half, which the squares of shares can make, rounds up
cdef double TO_FINE = 1.5 * 2.0**20  # adding and subtracting it rounds to a multiple of 2**-32


cdef class BitScorer(Scorer):
    """What the scorers of bits share. A row has `words` words."""

    cdef int admit(self, Rows rows) except -1:
        if not isinstance(rows, BitRows) or rows.stride != 4 * self.words:
            raise ValueError(f"these codevectors take rows of {self.words} words of bits")
        return 0

    cdef void least_keys(self, Work* work, const int32_t* ids, int n, int handicap) noexcept nogil:
        """Run one of the `*_nearest` kernels on the loaded tile, into `work.best`."""

    cdef void rank_first(self, Work* work, const int32_t* ids, Py_ssize_t n) noexcept nogil:
        """`rank` at a depth of one, by `least_keys`."""
        cdef Py_ssize_t first = 0, span = 1 << PLACE_BITS - 1
        cdef int lane
        cdef int32_t key
        while first < n:
            self.least_keys(work, ids + first, min(n - first, span), 0 if first else work.handicap)
            for lane in range(work.lanes):
                key = work.best[lane]
                if first == 0 or key >> PLACE_BITS < work.keys[lane] >> 32:
                    work.keys[lane] = <int64_t>(key >> PLACE_BITS) << 32
                    work.keys[lane] |= ids[first + (key & span - 1)]
            first += span


cdef class HammingScorer(BitScorer):
    """Binary codevectors, by popcount over tiles of rows."""

    cdef const uint32_t[:, ::1] codes

    def __init__(self, codes):
        self.codes, self.words = codes, codes.shape[1]
        self.prepare(len(codes), 2 * 32 * self.words)  # half of it is room for a handicap
        self.room, self.cost = LANES * 8 * self.words, self.words * self.kernels.hamming_cost

    cdef void load(self, Work* work) noexcept nogil:
        self.kernels.load_bits(<RowList>work.rows, self.words, work.lanes, work.tile)

    cdef void score(self, Work* work, const int32_t* ids, int n) noexcept nogil:
        self.kernels.hamming(
            work.tile, self.words, work.lanes, &self.codes[0, 0], ids, n, work.scores
        )

    cdef void rank(self, Work* work, const int32_t* ids, Py_ssize_t n) noexcept nogil:
        if work.depth > 1 or self.words > SHORT_KEY_WORDS or self.kernels.hamming_nearest == NULL:
            Scorer.rank(self, work, ids, n)
        else:
            self.load(work)
            self.rank_first(work, ids, n)

    cdef void least_keys(self, Work* work, const int32_t* ids, int n, int handicap) noexcept nogil:
        self.kernels.hamming_nearest(
            work.tile, self.words, work.lanes, &self.codes[0, 0], ids, n, handicap, work.best
        )


cdef class SoftScorer(BitScorer):
    """Centroids in [0, 1], by a product of bytes.

    For a row x of bits, |x - c|^2 = |c|^2 + the sum of 1 - 2c over the set bits. With gaps, it is
    the sum of (1 - c)^2 over the known ones and of c^2 over the known zeros. These slopes are
    rounded to LEVELS steps a unit. The centroids are float64, or for rows of `dim` bits they are
    the uint32 words of codevectors or uint8 shares in SHARE_STEPS steps, which lose nothing. With
    `exact`, close calls are decided by slopes in steps of 2**-32. With `sparse`, the same scores
    come from adding up the codebook's columns at a row's set bits.
    """

    cdef int dim
    cdef bint gapped
    cdef Scratch store  # holds the next two
    cdef int8_t* weights
    cdef int32_t* bias
    cdef Py_ssize_t padded
    cdef double[:, ::1] fine  # the slopes, then the constant and the sums of the rounding errors
    cdef int64_t margin

    def __init__(
        self, centroids, ThreadPool pool, dim=None, *, gapped=False, exact=False, sparse=False
    ):
        cdef Py_ssize_t size = len(centroids), padded = size + COLUMN_BLOCK - 1 & -COLUMN_BLOCK
        cdef RoundingSlopes job = RoundingSlopes()
        self.dim, self.gapped = dim or centroids.shape[1], gapped
        self.words = (self.dim + 31) // 32 * (2 if gapped else 1)
        self.prepare(size, 2 * 128 * <int64_t>self.dim)  # half of it is room for a handicap
        self.levels = LEVELS
        if centroids.dtype == np.uint8 and not gapped:
            self.levels = SHARE_STEPS // 2
            self.largest_handicap = largest_share_handicap(self.words)
        self.cost = self.words * self.kernels.dot_cost
        self.room = LANES * WEIGHT_STRIDE(self.words)
        if sparse:
            self.by_tiles = False
            self.room = 4 * (2 * padded + 32 * self.words + 4)
        n_weights = (padded if sparse else size) * WEIGHT_STRIDE(self.words)
        self.store = Scratch(1, 4 * padded + n_weights)
        self.padded, self.bias = padded, <int32_t*>self.store.of(0)
        self.weights = <int8_t*>(self.bias + padded)
        self.fine = fine = np.empty((size, 32 * self.words + 8)) if exact else None
        job.scorer = self
        job.shares = centroids if centroids.dtype == np.uint8 else None
        job.codes = centroids if centroids.dtype == np.uint32 else None
        job.centroids = centroids if job.shares is None and job.codes is None else None
        if centroids.shape[1] * (1 if job.codes is None else 32) < self.dim:
            raise ValueError(f"the centroids have fewer than {self.dim} components")
        job.scratch = Scratch(pool.size, 17 * 32 * self.words)
        pool.run(job, size, 32 * self.words)
        if exact:
            errors = fine[:, 32 * self.words + 1:32 * self.words + 3].max(axis=0).sum()
            if errors > 0:
                self.margin, self.spare_keys = int(errors) + 1, 7

    cdef void fill(self, Py_ssize_t j, const double* c, double* slopes) noexcept nogil:
        cdef int width = 32 * self.words, dim = self.dim, b, i
        cdef int8_t* rounded = <int8_t*>(slopes + width)
        cdef int8_t* out
        cdef double constant = 0, levels = self.levels
        if self.gapped:
            for b in range(dim):
                slopes[b], slopes[width // 2 + b] = (1 - c[b]) * (1 - c[b]), c[b] * c[b]
        else:
            constant = self.kernels.square_gap(c, 1, c, 0, dim)
            for b in range(dim):
                slopes[b] = 1 - 2 * c[b]
        for b in range(width):
            rounded[b] = <int8_t><int>(levels * slopes[b] + TO_WHOLE - TO_WHOLE)
        self.bias[j] = <int32_t>(levels * constant + 0.5 + NUDGE)
        if not self.by_tiles:
            out = &self.weights[j // COLUMN_BLOCK * COLUMN_BLOCK * width + j % COLUMN_BLOCK]
            for b in range(width):
                out[b * COLUMN_BLOCK] = rounded[b]
        else:
            out = &self.weights[j * WEIGHT_STRIDE(self.words)]
            for b in range(0, width, 32):
                for i in range(32):
                    out[b + WEIGHT_INDEX(i)] = rounded[b + i]
        if self.fine is not None:
            self.fill_fine(j, slopes, rounded, constant)

    cdef void fill_fine(
        self, Py_ssize_t j, const double* slopes, const int8_t* rounded, double constant
    ) noexcept nogil:
        cdef int width = 32 * self.words, b
        cdef double* fine = &self.fine[j, 0]
        cdef double error = LEVELS * constant - self.bias[j]
        cdef double over = max(error, 0), under = max(-error, 0)
        for b in range(width):
            fine[b] = slopes[b] + TO_FINE - TO_FINE
            error = LEVELS * fine[b] - rounded[b]
            over += max(error, 0)
            under += max(-error, 0)
        fine[width], fine[width + 1], fine[width + 2] = constant, over, under

    cdef void load(self, Work* work) noexcept nogil:
        self.kernels.load_bytes(<RowList>work.rows, self.words, work.lanes, work.tile)

    cdef void score(self, Work* work, const int32_t* ids, int n) noexcept nogil:
        self.kernels.dot(
            work.tile, self.words, work.lanes, self.weights, self.bias, ids, n, work.scores
        )

    cdef void rank(self, Work* work, const int32_t* ids, Py_ssize_t n) noexcept nogil:
        cdef int32_t* scores = <int32_t*>work.tile
        cdef int32_t* listed = scores + self.padded
        cdef int32_t* bits = listed + self.size
        cdef Py_ssize_t j
        cdef int lane, n_set
        if self.by_tiles:
            Scorer.rank(self, work, ids, n)
            return
        for lane in range(work.lanes):
            n_set = self.kernels.list_bits(<const uint32_t*>work.rows[lane], self.words, bits)
            self.kernels.sparse_dot(
                bits, n_set, self.weights, self.bias, 32 * self.words,
                self.padded, scores,
            )
            if ids == &self.every[0]:
                self.rank_row(work, lane, scores, ids, n)
                continue
            for j in range(n):
                listed[j] = scores[ids[j]]
            listed[0] += work.handicap
            self.rank_row(work, lane, listed, ids, n)

    cdef int32_t error_bound(self, Work* work, int lane, int32_t score) noexcept nogil:
        # Each set bit, and the bias, errs by at most half a step in each of the two scores.
        cdef int64_t set_bits = 0
        cdef int w
        for w in range(self.words):
            set_bits += count_bits((<const uint32_t*>work.rows[lane])[w])
        return score + min(self.margin, set_bits + 2)

    cdef double exact(self, Work* work, int lane, Py_ssize_t j) noexcept nogil:
        cdef const double* fine = &self.fine[j, 0]
        return fine[32 * self.words] + self.kernels.masked_sum(
            <const uint32_t*>work.rows[lane], self.words, fine
        )


cdef class RoundingSlopes(Job):
    cdef SoftScorer scorer
    cdef const double[:, ::1] centroids
    cdef const uint8_t[:, ::1] shares
    cdef const uint32_t[:, ::1] codes
    cdef Scratch scratch

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef int width = 32 * self.scorer.words, dim = self.scorer.dim, b
        cdef double* widened = <double*>self.scratch.of(worker)
        cdef const double* centroid = widened
        cdef const uint8_t* shares
        cdef Py_ssize_t j
        for j in range(start, stop):
            if self.codes is not None:
                memset(widened, 0, width * sizeof(double))
                self.scorer.kernels.masked_add(&self.codes[j, 0], (dim + 31) // 32, 1, widened)
            elif self.shares is not None:
                shares = &self.shares[j, 0]
                for b in range(dim):
                    widened[b] = shares[b] * (1.0 / SHARE_STEPS)
            else:
                centroid = &self.centroids[j, 0]
            self.scorer.fill(j, centroid, widened + width)
