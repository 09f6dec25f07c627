"""The exact scorer for real rows: a float32 product nominates, float64 differences decide."""

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t
from libc.string cimport memcpy

from softvq._core.rows.base cimport Rows
from softvq._core.rows.reals cimport RealRows
from softvq._core.runtime.cpu cimport FARTHEST, LANES, Centring, RealRow, RealRowList
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool
from softvq._core.search.codevectors cimport RealCodevectors
from softvq._core.search.scorer cimport Scorer, Work

import numpy as np

from softvq._core.search.scorer import OutOfRangeError


cdef extern from "simd/platform.h" nogil:
    void prefetch_far "svq_prefetch_far"(const void* address)


cdef Py_ssize_t MAX_FETCHED_BYTES = 4096  # The processor sees the rest of a codevector coming.


cdef class EuclideanScorer(Scorer):
    """float32 or float64 codevectors, for any `RealRows`.

    The error of |x|^2 + |c|^2 - 2 x.c on centred float32 values is at most g (|x| + |c|)^2, and so
    g (8 |x|^2 + 2 d) at a squared distance d, where g counts the roundings; `growth` and `slack`
    follow from that. A score is the float's bits.
    """

    def __init__(self, centroids, ThreadPool pool not None):
        cdef Coding job = Coding()
        self.codevectors = RealCodevectors(centroids)
        self.codevectors.find_centre(pool)
        self.dim, self.scale = self.codevectors.dim, self.codevectors.centring.scale
        self.prepare(self.codevectors.size, 0)
        self.up, self.index_bits = 0, min(11, self.size.bit_length())
        self.spare_keys = 1 if self.dim <= 8 else 3
        self.room = (4 * LANES + 8) * (self.dim + 1)
        self.cost = (self.dim + 1) * self.kernels.real_cost
        rounding_bounds(self.dim, self.index_bits, &self.growth, &self.slack)
        self.codes = np.empty((self.size, self.dim + 1), np.float32)
        job.codevectors, job.codes = self.codevectors, self.codes
        pool.run(job, self.size, 10 + self.dim)

    cdef void fill(self, Py_ssize_t j, const double* sums, double weight) noexcept nogil:
        """Make code j the mean of a cluster: -2 c, then |c|^2."""
        cdef float* code = &self.codes[j, 0]
        cdef const double* centre = &self.codevectors.centre[0]
        cdef double norm = 0, value
        cdef int c
        for c in range(self.dim):
            value = (sums[c] / weight - centre[c]) * self.scale
            code[c] = <float>(-2 * value)
            norm += value * value
        code[self.dim] = <float>norm

    cdef int admit(self, Rows rows) except -1:
        return self.codevectors.admit(rows)

    cdef void load(self, Work* work) noexcept nogil:
        cdef RealRow row = RealRow(NULL, 1, work.type, self.dim)
        cdef float* tile = <float*>work.tile
        cdef const float* norms = tile + self.dim * LANES
        cdef double usual = self.codevectors.usual_norm(work.largest)
        cdef int lane
        self.kernels.load_reals(
            &row, <RealRowList>work.rows, work.scales, work.lanes, &self.codevectors.centring, tile
        )
        for lane in range(work.lanes):
            if norms[lane] >= usual:
                self.focus(work, lane)
                if not self.codevectors.within(self.wide_row(work), work.largest):
                    work.out_of_range = True

    cdef void score(self, Work* work, const int32_t* ids, int n) noexcept nogil:
        self.kernels.real_dot(
            <float*>work.tile, self.dim, work.lanes, &self.codes[0, 0], ids, n, <float*>work.scores
        )

    cdef void add_handicap(self, Work* work) noexcept nogil:
        cdef int lane
        for lane in range(work.lanes):
            (<float*>work.scores)[lane] += <float>(work.surcharge * self.scale * self.scale)

    cdef int32_t error_bound(self, Work* work, int lane, int32_t score) noexcept nogil:
        return self.bound_for((<float*>work.tile)[self.dim * LANES + lane], score)

    cdef int32_t bound_for(self, float norm, int32_t score) noexcept nogil:
        """`error_bound`, for a row of this centred squared length."""
        cdef float value
        cdef int32_t bits = max(score, 0)
        if norm >= 0.5 * FARTHEST * FARTHEST:  # the row may have been clipped
            return INT32_MAX
        memcpy(&value, &bits, 4)
        value = <float>(value * self.growth + norm * self.slack + 1e-30)
        memcpy(&bits, &value, 4)
        return bits

    cdef int32_t score_within(self, double distance) noexcept nogil:
        """Before the error of a rough score, which `error_bound` adds."""
        return limit_of(distance * self.scale * self.scale)

    cdef void focus(self, Work* work, int lane) noexcept nogil:
        cdef RealRow row = RealRow(work.rows[lane], work.scales[lane], work.type, self.dim)
        self.kernels.widen(&row, self.wide_row(work))

    cdef void prefetch(self, Py_ssize_t j) noexcept nogil:
        cdef const char* code = self.codevectors.data + j * self.codevectors.stride
        cdef Py_ssize_t line
        for line in range(min(MAX_FETCHED_BYTES, self.codevectors.stride) // 64 + 1):
            prefetch_far(code + 64 * line)

    cdef double exact(self, Work* work, int lane, Py_ssize_t j) noexcept nogil:
        return self.codevectors.distance(self.wide_row(work), j)

    def encode(self, RealRows rows not None, double largest):
        """The nearest codevector to each of a few rows, without the tile that they would not fill.

        It raises `OutOfRangeError` as `nearest` does.
        """
        cdef Scratch scratch = Scratch(1, 12 * <Py_ssize_t>self.dim + 4 * self.size, False)
        cdef RealRow row
        cdef Py_ssize_t i
        cdef int32_t label
        self.admit(rows)
        labels = np.empty(rows.size, np.int32)
        for i in range(rows.size):
            row = rows.real_row(i)
            with nogil:
                label = self.nearest_to(&row, largest, <double*>scratch.of(0))
            if label < 0:
                raise OutOfRangeError(largest)
            labels[i] = label
        return labels

    cdef int32_t nearest_to(self, const RealRow* row, double largest, double* wide) noexcept nogil:
        """Or -1 if the row is out of range. `wide` is followed by room for it and its scores."""
        cdef float* centred = <float*>(wide + self.dim)
        cdef const int32_t* scores = <int32_t*>(centred + self.dim)
        cdef float norm = self.kernels.centre_floats(row, &self.codevectors.centring, centred)
        cdef double least = INFINITY, distance
        cdef int32_t best = INT32_MAX, label = 0, j
        self.kernels.widen(row, wide)
        if norm >= self.codevectors.usual_norm(largest):
            if not self.codevectors.within(wide, largest):
                return -1
        self.kernels.row_scores(
            centred, norm, self.dim, &self.codes[0, 0], self.size, centred + self.dim
        )
        for j in range(self.size):
            best = min(best, scores[j])
        best = self.bound_for(norm, best)
        for j in range(self.size):
            if scores[j] <= best:
                distance = self.codevectors.distance(wide, j)
                if distance < least:
                    least, label = distance, j
        return label


cdef class Coding(Job):
    """Makes the codes, as `EuclideanScorer.fill` does, from the codevectors."""

    cdef RealCodevectors codevectors
    cdef float[:, ::1] codes

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Centring centring = self.codevectors.centring_of_codes()
        cdef RealRow row
        cdef Py_ssize_t j
        for j in range(start, stop):
            row = self.codevectors.row(j)
            self.codes[j, row.dim] = 0.25 * self.codevectors.kernels.centre_floats(
                &row, &centring, &self.codes[j, 0]
            )
