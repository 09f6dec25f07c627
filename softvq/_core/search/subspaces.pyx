"""The exact nearest codevector in each of many narrow subspaces.

A search of one narrow subspace spends most of its time on the rows, and not on the products. Here a
tile of whole rows is loaded once. Products of 16-bit integers nominate, and float64 decides.
"""

from libc.math cimport INFINITY, rint, sqrt
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint16_t, uint32_t
from libc.string cimport memcmp

from softvq._core.rows.reals cimport RealRows
from softvq._core.runtime.cpu cimport (
    LANES,
    NARROW_KEYS,
    NARROW_REACH,
    NARROW_STEP,
    Kernels,
    Nominees,
    RealRow,
    RealRowList,
)
from softvq._core.runtime.scratch cimport ALIGNMENT, Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool
from softvq._core.search.codevectors cimport RealCodevectors

import numpy as np

MAX_NARROW_SIZE = NARROW_KEYS
cdef enum:
    SLOTS = 4 * NARROW_KEYS  # of the hash table that finds copies of a codevector
    # Distances that a thread may measure in a subspace: so many at first, and so many more with
    # each tile. If it needs more, 16 bits are too rough there, and another search is quicker.
    FIRST_BUDGET = 8 * NARROW_KEYS
    TILE_BUDGET = 2 * LANES
cdef double MIN_REACH = 2.0**-60  # A subspace's scale must stay finite in float32.


cdef class NarrowSubspaces:
    """Codevector j of subspace p is `vectors[j, spans[p, 0]:spans[p, 1]]`."""

    cdef RealCodevectors codevectors
    cdef const Kernels* kernels
    cdef const int32_t[:, ::1] spans
    cdef const double[:, ::1] vectors
    cdef int32_t[::1] codes  # for each subspace, `padded` codes as `narrow_nearest` takes them
    cdef float[::1] scales  # These take each subspace of a centred row to the units of its codes.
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
        self.codes = np.zeros(self.padded * (vectors.shape[1] + len(spans)), np.int32)
        self.scales = np.empty(len(spans), np.float32)
        for part in range(len(spans)):
            self.scales[part] = NARROW_REACH / max(self.reach(part), MIN_REACH)
            self.make_codes(part)

    cdef inline int32_t* codes_of(self, Py_ssize_t part) noexcept nogil:
        return &self.codes[self.padded * (self.spans[part, 0] + part)]

    cdef inline double centred(self, int j, int column) noexcept:
        cdef double gap = self.vectors[j, column] - self.codevectors.centring.centre[column]
        return gap * self.codevectors.centring.scale

    cdef double reach(self, Py_ssize_t part) noexcept:
        """The length of the subspace's longest centred codevector."""
        cdef double longest = 0, norm
        cdef int j, column
        for j in range(self.size):
            norm = 0
            for column in range(self.spans[part, 0], self.spans[part, 1]):
                norm += self.centred(j, column) * self.centred(j, column)
            longest = max(longest, norm)
        return sqrt(longest)

    cdef void make_codes(self, Py_ssize_t part) noexcept:
        """Padding never wins, nor does a copy, which would leave every row of its cell in doubt."""
        cdef int start = self.spans[part, 0], width = self.spans[part, 1] - start, j, c
        cdef int group_size = NARROW_STEP * (1 + (width + 1) // 2), whole, norm
        cdef double mix
        cdef int32_t* code
        cdef int seen[SLOTS]
        cdef int* slot
        for j in range(SLOTS):
            seen[j] = -1
        for j in range(self.padded):
            code = self.codes_of(part) + j // NARROW_STEP * group_size + j % NARROW_STEP
            code[0], norm, mix = INT32_MAX, 0, 0
            if j >= self.size:
                continue
            for c in range(width):
                mix = 0.7 * mix + self.centred(j, start + c)
            slot = &seen[<size_t><long long>(mix * 1e15) % (SLOTS - 3)]
            if slot[0] >= 0 and not memcmp(
                &self.vectors[slot[0], start], &self.vectors[j, start], width * sizeof(double)
            ):
                continue
            for c in range(width):
                whole = <int>rint(self.centred(j, start + c) * self.scales[part])
                code[NARROW_STEP * (1 + c // 2)] |= <uint32_t><uint16_t>-whole << 16 * (c % 2)
                norm += whole * whole
            slot[0], code[0] = j, norm // 2

    def nearest(self, RealRows rows not None, ThreadPool pool not None):
        """Each row's nearest codevector in each subspace; the lowest on a tie.

        Where 16 bits prove too rough, as beside a codevector far from the rest, the subspace is
        given up, and its remaining labels are -1.
        """
        cdef Searching job = Searching()
        self.codevectors.admit(rows)
        job.book, job.rows, job.itemsize = self, rows, rows.array.itemsize
        job.labels = labels = np.full((rows.size, self.spans.shape[0]), -1, np.int32)
        job.budgets = np.full((pool.size, labels.shape[1] + ALIGNMENT // 8), FIRST_BUDGET, "i8")
        # A thread has a tile of floats, its pairs, and one row of doubles.
        job.scratch = Scratch(pool.size, (8 * LANES + 8) * (rows.dim + 1))
        cost = LANES * self.codes.shape[0] * self.kernels.real_cost
        pool.run(job, (rows.size + LANES - 1) // LANES, cost)
        return labels


cdef class Searching(Job):
    cdef NarrowSubspaces book
    cdef RealRows rows
    cdef Scratch scratch
    cdef int32_t[:, ::1] labels
    cdef int64_t[:, ::1] budgets  # [worker][subspace], with workers a cache line apart
    cdef Py_ssize_t itemsize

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
                if self.budgets[worker, part] >= 0:
                    self.search(tile, first, lanes, part, &self.budgets[worker, part])

    cdef void search(
        self, float* tile, Py_ssize_t first, int lanes, Py_ssize_t part, int64_t* budget
    ) noexcept nogil:
        cdef int start = self.book.spans[part, 0], width = self.book.spans[part, 1] - start, lane
        cdef int32_t* pairs = <int32_t*>(tile + LANES * (self.rows.dim + 1))
        cdef double* wide = <double*>(pairs + LANES * (self.rows.dim + 1))
        cdef int32_t* labels = &self.labels[first, part]
        cdef Py_ssize_t pitch = self.labels.shape[1]
        cdef int label
        cdef Nominees nominees
        budget[0] += TILE_BUDGET
        self.book.kernels.narrow_nearest(
            tile + start * LANES, width, lanes, self.book.scales[part], self.book.codes_of(part),
            self.book.padded, pairs, &nominees,
        )
        for lane in range(lanes):
            label = nominees.codes[0][lane]
            if nominees.counts[lane] != 1:
                budget[0] -= nominees.counts[lane] or self.book.size
                if budget[0] < 0:
                    return
                label = self.decide(first, lane, part, &nominees, wide)
            labels[lane * pitch] = label

    cdef int decide(
        self, Py_ssize_t first, int lane, Py_ssize_t part, const Nominees* nominees, double* wide
    ) noexcept nogil:
        """The nearest of a row's nominees, by the one definition of a distance."""
        cdef int start = self.book.spans[part, 0], count = nominees.counts[lane], best = 0, i, j
        cdef RealRow row = self.rows.real_row(first + lane)
        cdef double least = INFINITY, gap
        row.values = <const char*>row.values + start * self.itemsize
        row.dim = self.book.spans[part, 1] - start
        self.book.kernels.widen(&row, wide)
        for i in range(count or self.book.size):
            j = nominees.codes[i][lane] if count else i
            gap = self.book.kernels.square_gap(wide, 1, &self.book.vectors[j, start], 1, row.dim)
            if gap < least:
                least, best = gap, j
        return best
