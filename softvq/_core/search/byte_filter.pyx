"""Exact search for the nearest real codevector, with a product of bytes as the filter.

Each centred row x and codevector c is rounded to bytes on a grid of its own, which gives x' and c'
with known errors e_x >= |x - x'| and e_c >= |c - c'|. Since x.c = x'.c' + (x - x').c' + x.(c - c'),

    |x - c|^2 >= |x|^2 + |c|^2 - 2 (x'.c' + e_x |c'| + |x| e_c).

Adding the errors instead gives an upper bound. The codevector with the least lower bound is the
favourite, and its rivals are those whose lower bound is no more than its upper one. If there are
any, the favourite is measured exactly, and then each rival that can still win. Where bytes are too
rough that would take too long, and the tile is left to the float32 filter.
"""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport (
    INT32_MAX,
    INT32_MIN,
    int8_t,
    int16_t,
    int32_t,
    uint8_t,
    uint32_t,
    uint64_t,
)
from libc.string cimport memcpy, memset

from softvq._core.rows.base cimport Rows
from softvq._core.runtime.cpu cimport (
    BLOCK,
    BYTE_PADDING,
    LANES,
    SPAN_KEYS,
    CodeTerms,
    Grid,
    Kernels,
    RealRow,
    RowList,
    RowTerms,
    Span,
    lowest_bit,
    prefetch_row,
)
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool
from softvq._core.search.codevectors cimport RealCodevectors
from softvq._core.search.real_scorer cimport EuclideanScorer, limit_of
from softvq._core.search.scorer cimport Scorer, Shortcut, Work

import numpy as np

cdef enum:
    # Codevectors whose bounds are held at once, a multiple of BLOCK. More would leave the
    # second-level cache; with fewer, more would be measured that a later span beats.
    SPAN_WORDS = 33
    SPAN = 32 * SPAN_WORDS
    # After a tile on which bytes were too rough, so many tiles do not try them, and four times as
    # many after each further failure. Longer rests waste less, but miss rows that would suit bytes.
    FIRST_REST = 24
    MAX_REST = 384

MAX_FILTERED_COMPONENTS = 2**15  # The product of longer vectors might not fit 32 bits.

cdef double MEASURE_COST = 15, MEASURE_COMPONENT_COST = 0.13  # nanoseconds of an exact distance
cdef double PLAIN_COST = 0.05  # nanoseconds a component, of `plain_product`


cdef inline int32_t plain_product(const int16_t* row, const int8_t* code, int n) noexcept nogil:
    """With the row in 16 bits, compilers make vector code of this on any processor."""
    cdef int32_t total = 0
    cdef Py_ssize_t c
    for c in range(n):
        total += row[c] * <int16_t>code[c]
    return total


cdef struct Room:
    # A worker's memory. After it come the tile, the rows as bytes, and one row in each float type.
    int32_t bounds[SPAN * LANES]
    uint32_t rivals[SPAN_WORDS][LANES]  # a bit for each codevector of the span
    uint32_t contested[LANES]  # whether a row has any rival
    RowTerms terms
    int32_t best[LANES]  # the key of the span's least bound
    int32_t favourites[LANES]  # its place in the span, or -1 if nothing there can win
    int32_t limits[LANES]  # the bits of the float that no rival's bound exceeds


cdef class ByteFilter(Shortcut):
    cdef const Kernels* kernels
    cdef RealCodevectors codevectors
    cdef Scratch store  # holds the next two
    cdef int8_t* weights
    cdef CodeTerms* terms
    cdef int32_t[::1] every, zeros
    cdef Py_ssize_t size, stride, header
    cdef int dim, padded
    cdef double norm_error, grid_error  # allowances for the rounding of floats
    cdef double measured_share  # of all distances, up to which bytes still gain
    # In tiles: the length of the last rest, and what is left of it. They last from search to
    # search. Threads share them without a lock, since a lost update changes only the speed.
    cdef int rest, resting

    def __init__(self, EuclideanScorer scorer not None, ThreadPool pool not None):
        cdef RoundingCodevectors job = RoundingCodevectors()
        cdef RealCodevectors codevectors = scorer.codevectors
        if codevectors.dim > MAX_FILTERED_COMPONENTS:
            raise ValueError(f"the filter takes at most {MAX_FILTERED_COMPONENTS} components")
        self.kernels, self.codevectors = codevectors.kernels, codevectors
        self.size, self.dim = codevectors.size, codevectors.dim
        self.padded, self.stride = self.dim + BYTE_PADDING - 1 & -BYTE_PADDING, self.dim + 63 & -64
        self.header = sizeof(Room) + 63 & ~<size_t>63
        self.room = self.header + (2 * LANES + 12) * self.stride
        self.every, self.zeros = np.arange(self.size, dtype=np.int32), np.zeros(self.size, np.int32)
        # A squared length is summed in 16 chains of floats; the rest covers the bound's own sums.
        self.norm_error = (self.dim / 16.0 + 64) * 2.0**-23
        # Centring a vector, and x'.c' from its parts, err as if each component were off by under
        # 32 roundings of the largest. This share of the grid's range is twice that.
        self.grid_error = sqrt(self.dim) * 2.0**-18
        self.measured_share = (self.kernels.real_cost - self.kernels.byte_cost) * self.dim / (
            MEASURE_COST + MEASURE_COMPONENT_COST * self.dim
        )
        self.store = Scratch(1, self.size * (self.stride + sizeof(CodeTerms)))
        self.weights = <int8_t*>self.store.of(0)
        self.terms = <CodeTerms*>(self.weights + self.size * self.stride)
        job.filter, job.scratch = self, Scratch(pool.size, 4 * self.stride)
        pool.run(job, self.size, 20 + self.dim)

    cdef void round_codevector(self, Py_ssize_t j, float* centred) noexcept nogil:
        cdef RealRow row = self.codevectors.row(j)
        cdef uint8_t* rounded = <uint8_t*>self.weights + j * self.stride
        cdef int top = self.kernels.weight_top, padded = self.padded, total = 0, c
        cdef double norm = self.kernels.centre_floats(&row, &self.codevectors.centring, centred)
        cdef Grid grid = self.kernels.quantize(centred, padded, 2 * top, True, rounded)
        cdef double length = grid.step * sqrt(<double>self.kernels.byte_norm(rounded, padded, top))
        for c in range(padded):
            total += rounded[c] - top
            rounded[c] = <uint8_t>(rounded[c] - top)
        self.terms[j] = CodeTerms(
            norm=<float>(norm * (1 - self.norm_error)),
            step=-2 * grid.step,
            sum=-2 * grid.step * total,
            length=<float>(-2 * length),
            error=<float>(-2 * (grid.error + self.grid_error * 2 * top * grid.step)),
        )

    cdef bint find(
        self, Work* work, void* memory, int32_t* labels, double* distances
    ) noexcept nogil:
        cdef Room* room = <Room*>memory
        cdef Py_ssize_t measured
        if self.resting > 0:
            self.resting -= 1
            return False
        measured = self.search(work, room, labels, distances) if self.load(work, room) else -1
        if 0 <= measured <= self.measured_share * self.size * work.lanes:
            self.rest //= 2
        else:
            self.resting = self.rest = min(<int>MAX_REST, max(<int>FIRST_REST, 4 * self.rest))
        return measured >= 0

    cdef bint load(self, Work* work, Room* room) noexcept nogil:
        """Round the rows into the tile. False if one is far enough out to need checking."""
        cdef uint8_t* tile = <uint8_t*>room + self.header
        cdef uint8_t* rounded = tile + LANES * self.stride
        cdef float* centred = <float*>(rounded + LANES * self.stride)
        cdef double usual = self.codevectors.usual_norm(work.largest), norm
        cdef int top = self.kernels.row_top, lane
        cdef const uint8_t* rows[LANES]
        cdef RealRow row
        cdef Grid grid
        for lane in range(LANES):
            rows[lane] = rounded + lane * self.stride
        for lane in range(work.lanes):
            row = RealRow(work.rows[lane], work.scales[lane], work.type, self.dim)
            norm = self.kernels.centre_floats(&row, &self.codevectors.centring, centred)
            if norm >= usual:
                return False
            if work.ahead.size == 0:
                prefetch_row(work.rows[min(lane + 1, LANES - 1)], work.row_bytes)
            grid = self.kernels.quantize(centred, self.padded, top, False, <uint8_t*>rows[lane])
            room.terms.norm[lane] = <float>(norm * (1 - self.norm_error))
            room.terms.length[lane] = <float>(sqrt(norm * (1 + self.norm_error) + 1e-30))
            room.terms.step[lane], room.terms.low[lane] = grid.step, grid.low
            room.terms.error[lane] = <float>(grid.error + self.grid_error * top * grid.step)
        self.kernels.load_quads(<RowList>rows, self.padded // 4, work.lanes, self.stride, tile)
        return True

    cdef Py_ssize_t search(
        self, Work* work, Room* room, int32_t* labels, double* distances
    ) noexcept nogil:
        """Returns the number of distances measured, or -1 if it gave up as they were too many."""
        cdef bint must_measure = work.measure or self.size > SPAN
        cdef double allowance = 2 * self.measured_share * self.size
        cdef Py_ssize_t first = 0, measured = 0
        cdef int lane, n
        for lane in range(LANES):
            room.limits[lane] = INT32_MAX if lane < work.lanes else INT32_MIN
        for lane in range(work.lanes):
            labels[lane], distances[lane] = INT32_MAX, INFINITY
        while first < self.size:
            n = min(<Py_ssize_t>SPAN, self.size - first)
            self.bound(work, room, first, n)
            for lane in range(work.lanes):
                self.choose_favourite(room, lane, first)
            self.mark_rivals(room, n)
            for lane in range(work.lanes):
                if room.favourites[lane] < 0:
                    continue
                if not (must_measure or room.contested[lane]):
                    labels[lane] = room.favourites[lane]
                    continue
                measured += self.decide(work, room, lane, first, n, labels, distances)
                if measured > allowance * (work.lanes if first else lane + LANES // 8):
                    return -1
            first += n
        return measured

    cdef void bound(self, Work* work, Room* room, Py_ssize_t first, int n) noexcept nogil:
        """Set the bounds and the best keys for n codevectors from `first` on."""
        cdef Py_ssize_t share = work.ahead.size // self.size  # for each codevector to fetch
        cdef int j = 0, count, lane
        for lane in range(LANES):
            room.best[lane] = INT32_MAX
        while j < n:
            count = min(<int>BLOCK, n - j)
            self.kernels.byte_dot(
                <char*>room + self.header, self.padded // 4, work.lanes, self.weights, self.stride,
                &self.zeros[0], &self.every[first + j], count, room.bounds + j * LANES,
                Span(work.ahead.start + (first + j) * share, count * share),
            )
            self.kernels.lower_bounds(
                room.bounds + j * LANES, count, &room.terms, self.terms + first + j, j, room.best
            )
            j += count

    cdef inline void choose_favourite(self, Room* room, int lane, Py_ssize_t first) noexcept nogil:
        """Take the span's best out of the bounds, and lower the row's limit to its upper bound."""
        cdef int j = room.best[lane] & SPAN_KEYS - 1
        cdef const CodeTerms* code = self.terms + first + j
        cdef const RowTerms* rows = &room.terms
        cdef double errors = rows.error[lane] * code.length + rows.length[lane] * code.error
        cdef float lower
        room.favourites[lane] = j if room.best[lane] & -SPAN_KEYS <= room.limits[lane] else -1
        memcpy(&lower, &room.bounds[j * LANES + lane], 4)
        room.bounds[j * LANES + lane] = INT32_MAX
        room.limits[lane] = min(
            room.limits[lane],
            limit_of(lower - 2 * errors + 3 * self.norm_error * (rows.norm[lane] + code.norm)),
        )

    cdef void mark_rivals(self, Room* room, int n) noexcept nogil:
        cdef int word, lane
        memset(room.contested, 0, sizeof(room.contested))
        for word in range((n + 31) // 32):
            self.kernels.mark_within(
                room.bounds + 32 * word * LANES, min(32, n - 32 * word), room.limits,
                room.rivals[word],
            )
            for lane in range(LANES):
                room.contested[lane] |= room.rivals[word][lane]

    cdef int decide(
        self, Work* work, Room* room, int lane, Py_ssize_t first, int n, int32_t* labels,
        double* distances,
    ) noexcept nogil:
        """Measure a row's favourite and the rivals that can still win; return how many in all."""
        cdef RealRow stored = RealRow(work.rows[lane], work.scales[lane], work.type, self.dim)
        cdef double* row = <double*>(<char*>room + self.room) - self.stride
        cdef uint64_t words = 0
        cdef uint32_t rivals
        cdef int measured = 1, word, j
        self.kernels.widen(&stored, row)
        self.measure(room, lane, row, first + room.favourites[lane], labels, distances)
        for word in range((n + 31) // 32):  # listed first, since a branch on each would mispredict
            words |= <uint64_t>(room.rivals[word][lane] != 0) << word
        while words:
            word = lowest_bit(words)
            words &= words - 1
            rivals = room.rivals[word][lane]
            while rivals:
                j = 32 * word + lowest_bit(rivals)
                rivals &= rivals - 1
                if room.bounds[j * LANES + lane] <= room.limits[lane]:
                    self.measure(room, lane, row, first + j, labels, distances)
                    measured += 1
        return measured

    cdef inline void measure(
        self, Room* room, int lane, const double* row, Py_ssize_t j, int32_t* labels,
        double* distances,
    ) noexcept nogil:
        """Measure codevector j, and keep it if it is the nearest so far."""
        cdef double distance = self.codevectors.distance(row, j)
        cdef double scale = self.codevectors.centring.scale
        if distance < distances[lane] or (distance == distances[lane] and j < labels[lane]):
            labels[lane], distances[lane] = j, distance
            room.limits[lane] = limit_of(distance * scale * scale)


cdef class ByteBounds(Scorer):
    """The filter's lower bounds, as the scores of a scan. `exact_scorer` measures.

    It sets `out_of_range` for a tile that bytes cannot take.
    """

    cdef ByteFilter filter
    cdef Scorer exact_scorer

    def __init__(self, ByteFilter filter not None, Scorer exact_scorer not None):
        self.filter, self.exact_scorer = filter, exact_scorer
        self.kernels, self.size, self.every = filter.kernels, filter.size, filter.every
        self.by_tiles, self.spare_keys = True, 1
        self.room, self.cost = filter.room, filter.dim * filter.kernels.byte_cost

    cdef int admit(self, Rows rows) except -1:
        return self.exact_scorer.admit(rows)

    cdef void load(self, Work* work) noexcept nogil:
        cdef const uint8_t* rounded = self.after_tiles(work, 1)
        cdef int16_t* widened = <int16_t*>self.after_tiles(work, 2)
        cdef int c
        work.out_of_range = not self.filter.load(work, <Room*>work.tile)
        if self.is_alone(work):
            for c in range(self.filter.padded):
                widened[c] = rounded[c]

    cdef inline uint8_t* after_tiles(self, Work* work, int count) noexcept nogil:
        """What comes after the room's header and so many tiles of bytes; see `Room`."""
        return <uint8_t*>work.tile + self.filter.header + count * LANES * self.filter.stride

    cdef inline bint is_alone(self, Work* work) noexcept nogil:
        """Whether there is one row, and a plain loop beats a kernel that works on 16."""
        return work.lanes == 1 and PLAIN_COST < 16 * self.kernels.byte_cost

    cdef void score(self, Work* work, const int32_t* ids, int n) noexcept nogil:
        """The codevectors must be consecutive."""
        cdef Room* room = <Room*>work.tile
        cdef Py_ssize_t stride = self.filter.stride, after = ids[0] + n
        cdef const char* ahead = <char*>self.filter.weights + after * stride
        if self.is_alone(work):
            self.score_alone(work, ids[0], n)
            return
        self.kernels.byte_dot(
            self.after_tiles(work, 0), self.filter.padded // 4, work.lanes,
            self.filter.weights, stride, &self.filter.zeros[0], ids, n, work.scores,
            Span(ahead, min(<Py_ssize_t>n, self.size - after) * stride),
        )
        self.kernels.lower_bounds(
            work.scores, n, &room.terms, self.filter.terms + ids[0], 0, room.best
        )

    cdef void score_alone(self, Work* work, Py_ssize_t first, int n) noexcept nogil:
        """What the kernels `byte_dot` and `lower_bounds` give in the first lane."""
        cdef const RowTerms* row = &(<Room*>work.tile).terms
        cdef const int16_t* widened = <int16_t*>self.after_tiles(work, 2)
        cdef const int8_t* weights = self.filter.weights + first * self.filter.stride
        cdef const CodeTerms* code = self.filter.terms + first
        cdef float product, bound
        cdef Py_ssize_t j
        for j in range(n):
            product = plain_product(widened, weights + j * self.filter.stride, self.filter.padded)
            bound = row.norm[0] + code[j].norm + row.step[0] * product * code[j].step
            bound += row.low[0] * code[j].sum
            bound += row.error[0] * code[j].length + row.length[0] * code[j].error
            memcpy(work.scores + j * LANES, &bound, 4)

    cdef int32_t score_within(self, double distance) noexcept nogil:
        return self.exact_scorer.score_within(distance)

    cdef int32_t error_bound(self, Work* work, int lane, int32_t score) noexcept nogil:
        return score  # A lower bound is never too high.

    cdef inline double* wide_row(self, Work* work) noexcept nogil:
        return <double*>(<char*>work.tile + self.room) - self.filter.stride

    cdef void focus(self, Work* work, int lane) noexcept nogil:
        cdef RealRow row = RealRow(work.rows[lane], work.scales[lane], work.type, self.filter.dim)
        self.kernels.widen(&row, self.wide_row(work))

    cdef void prefetch(self, Py_ssize_t j) noexcept nogil:
        self.exact_scorer.prefetch(j)

    cdef double exact(self, Work* work, int lane, Py_ssize_t j) noexcept nogil:
        return self.filter.codevectors.distance(self.wide_row(work), j)


cdef class RoundingCodevectors(Job):
    cdef ByteFilter filter
    cdef Scratch scratch

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(start, stop):
            self.filter.round_codevector(j, <float*>self.scratch.of(worker))
