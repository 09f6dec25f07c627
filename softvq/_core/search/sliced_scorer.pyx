"""The scorer for Hamming and Jaccard distances, a row at a time, on a bit-sliced codebook."""

from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint32_t
from libc.string cimport memcpy

from softvq._core.rows.base cimport Rows
from softvq._core.runtime.cpu cimport LANES
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool
from softvq._core.search.scorer cimport Scorer, Work

import numpy as np

cdef Py_ssize_t GROUP_BYTES = 2**17  # for the queries of a group; more rows reuse a span better
cdef int EXACT_ORDER_BITS = 4096  # up to this width, float32 tells all fractions apart
cdef int32_t PADDING_ONES = 2**22  # of the codevectors that fill up a block: they are never near


cdef class SlicedScorer(Scorer):
    """Binary codevectors as slices (see simd/sliced.h), which take as much memory again.

    A Hamming score is the distance. A Jaccard score is rounded, but never out of order.
    """

    def __init__(self, codes, ThreadPool pool not None, *, bint jaccard=False):
        cdef Slicing job = Slicing()
        cdef Py_ssize_t n_blocks, j
        self.codes, self.words, self.jaccard = codes, codes.shape[1], jaccard
        self.prepare(len(codes), 32 * self.words)
        self.by_tiles, self.sliced = False, sliced_of(self.kernels)
        self.levels = JACCARD_LEVELS if jaccard else 1
        self.largest_score = JACCARD_LEVELS if jaccard else 32 * self.words
        self.spare_keys = jaccard  # so that distances come from `exact`, not from the scores
        self.exact_order = not jaccard or 32 * self.words <= EXACT_ORDER_BITS
        self.query_bytes = sizeof(Query) + 4 * (32 * self.words + SLICE_GROUP)
        self.group = max(1, min(<Py_ssize_t>LANES, GROUP_BYTES // self.query_bytes))
        self.room = sizeof(SpanScores) + self.group * self.query_bytes

        self.block_size = 8 * self.sliced.slice_bytes
        self.block_bytes = (32 * self.words + 1) * self.sliced.slice_bytes
        self.span_bytes = SPAN // self.block_size * self.block_bytes
        self.n_spans = (self.size + SPAN - 1) // SPAN
        n_blocks = (self.size + self.block_size - 1) // self.block_size
        self.store = Scratch(1, n_blocks * (self.block_bytes + 4 * self.block_size))
        self.blocks = <char*>self.store.of(0)
        self.ones = <int32_t*>(self.blocks + n_blocks * self.block_bytes)
        for j in range(self.size, n_blocks * self.block_size):
            self.ones[j] = PADDING_ONES
        job.scorer = self
        pool.run(job, n_blocks, 2.0 * self.block_size * self.words)
        # Rows are taken to have as many set bits as the first codevectors.
        self.cost = 0.1 + 0.1 * jaccard
        for j in range(min(self.size, 8)):
            self.cost += 1.5 * self.ones[j] / min(self.size, 8) / self.block_size

    cdef int admit(self, Rows rows) except -1:
        if rows.stride != 4 * self.words or rows.width != 32 * self.words:
            raise ValueError(f"the rows must be {self.words} words of bits")
        return 0

    cdef void read(self, const char* row, Query* query) noexcept nogil:
        """List the slices at a row's set bits."""
        cdef int32_t* offsets = query.offsets
        cdef int n_set = self.kernels.list_bits(<const uint32_t*>row, self.words, offsets)
        cdef int shift = 0, i
        while 1 << shift < self.sliced.slice_bytes:
            shift += 1
        for i in range(SLICE_GROUP):
            offsets[n_set + i] = 32 * self.words
        for i in range(n_set + SLICE_GROUP - 1 & -SLICE_GROUP):
            offsets[i] <<= shift
        query.n_set = n_set

    cdef int32_t score_span(
        self, const Query* query, Py_ssize_t s, SpanScores* span
    ) noexcept nogil:
        """Score the codevectors from s * SPAN on, and return their least score."""
        return self.sliced.score(
            query.offsets,
            query.n_set,
            self.blocks + s * self.span_bytes,
            self.words,
            self.ones + s * SPAN,
            self.span_size(s),
            self.jaccard,
            span.scores,
        )

    cdef void rank(self, Work* work, const int32_t* ids, Py_ssize_t n) noexcept nogil:
        cdef int64_t* keys = work.keys
        cdef int depth = work.depth, lane, level
        for level in range(work.lanes * depth):
            keys[level] = INT64_MAX
        if ids == &self.every[0]:
            lane = 0
            while lane < work.lanes:
                self.rank_group(work, lane, min(self.group, work.lanes - lane))
                lane += self.group
        else:
            for lane in range(work.lanes):
                self.rank_listed(work, lane, ids, n)
        if self.jaccard:  # the order is exact, so a key's place stands for its score: none ties
            for _ in range(work.lanes):
                for level in range(depth):
                    keys[level] = <int64_t>level << 32 | <uint32_t>keys[level]
                keys += depth

    cdef void rank_group(self, Work* work, int first_lane, int lanes) noexcept nogil:
        cdef SpanScores* span = <SpanScores*>work.tile
        cdef Query* query
        cdef int64_t* keys
        cdef Py_ssize_t s, first
        cdef int depth = work.depth, i, f, j, n
        cdef int32_t limit
        for i in range(lanes):
            self.read(work.rows[first_lane + i], self.query(span + 1, i))
        for s in range(self.n_spans):
            first, n = s * SPAN, self.span_size(s)
            for i in range(lanes):
                query, keys = self.query(span + 1, i), work.keys + (first_lane + i) * depth
                limit = (keys[depth - 1] >> 32) - self.exact_order  # a tie goes to an earlier span
                if self.score_span(query, s, span) > limit:
                    continue
                if first == 0:
                    limit = self.sliced.bound_least(span.scores, n, depth)
                for f in range(self.sliced.list_within(span.scores, n, limit, span.found)):
                    j = span.found[f]
                    self.keep(keys, depth, query.n_set, <int64_t>span.scores[j] << 32 | first + j)

    cdef void rank_listed(
        self, Work* work, int lane, const int32_t* ids, Py_ssize_t n
    ) noexcept nogil:
        cdef const uint32_t* row = <const uint32_t*>work.rows[lane]
        cdef int32_t* scores = (<SpanScores*>work.tile).scores
        cdef int64_t* keys = work.keys + lane * work.depth
        cdef int n_set = self.sliced.count_shared(row, row, self.words), count, j
        cdef Py_ssize_t first = 0
        while first < n:
            count = min(<Py_ssize_t>SPAN, n - first)
            self.sliced.score_listed(
                row, &self.codes[0, 0], self.words, self.ones, ids + first, count, self.jaccard,
                scores,
            )
            if first == 0:
                scores[0] += work.handicap
            for j in range(count):
                if scores[j] <= keys[work.depth - 1] >> 32:
                    self.keep(keys, work.depth, n_set, <int64_t>scores[j] << 32 | ids[first + j])
            first += count

    cdef void keep(self, int64_t* keys, int depth, int n_set, int64_t key) noexcept nogil:
        """Insert a key among a row's best, by exact distance and then by index."""
        cdef int i = depth
        cdef int32_t score = key >> 32
        cdef double own, other
        while i > 0:
            own = other = 0
            if not self.exact_order and keys[i - 1] >> 32 == score:
                own = self.distance(n_set, <int32_t>key, score)
                other = self.distance(n_set, <int32_t>keys[i - 1], score)
            if own > other or (own == other and key > keys[i - 1]):
                break
            i -= 1
            if i + 1 < depth:
                keys[i + 1] = keys[i]
        if i < depth:
            keys[i] = key

    cdef int32_t error_bound(self, Work* work, int lane, int32_t score) noexcept nogil:
        return score

    cdef void focus(self, Work* work, int lane) noexcept nogil:
        cdef const uint32_t* row = <const uint32_t*>work.rows[lane]
        (<int*>work.tile)[0] = self.sliced.count_shared(row, row, self.words)

    cdef double exact(self, Work* work, int lane, Py_ssize_t j) noexcept nogil:
        cdef int both = self.sliced.count_shared(
            <const uint32_t*>work.rows[lane], &self.codes[j, 0], self.words
        )
        cdef int either = (<int*>work.tile)[0] + self.ones[j] - both
        return <double>(either - both) / (max(1, either) if self.jaccard else 1)

    def encode(self, const uint32_t[:, ::1] rows):
        """The nearest codevector to each of a few rows, with the least ado."""
        cdef Scratch scratch = Scratch(1, sizeof(SpanScores) + self.query_bytes)
        cdef int64_t key
        cdef Work work
        cdef Py_ssize_t i
        work.lanes, work.depth, work.keys, work.tile = 1, 1, &key, scratch.of(0)
        labels = np.empty(rows.shape[0], np.int32)
        for i in range(rows.shape[0]):
            work.rows[0] = <const char*>&rows[i, 0]
            with nogil:
                self.rank(&work, &self.every[0], self.size)
            labels[i] = <int32_t>key
        return labels

    def fill(self, Rows rows not None, out, ThreadPool pool not None):
        """Write every row's distance to every codevector: int32 for Hamming, else float64."""
        cdef WritingBitDistances job = WritingBitDistances()
        self.admit(rows)
        if out.shape != (rows.size, self.size):
            raise ValueError("out needs a row for each row, and a column for each codevector")
        job.scorer, job.rows, job.scratch = self, rows, Scratch(pool.size, self.room)
        if self.jaccard:
            job.fractions = out
        else:
            job.counts = out
        pool.run(job, rows.size, self.size * (self.cost + 0.5 + 2 * self.jaccard))


cdef class Slicing(Job):
    cdef SlicedScorer scorer

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t block, first
        for block in range(start, stop):
            first = block * self.scorer.block_size
            self.scorer.sliced.slice(
                &self.scorer.codes[first, 0],
                self.scorer.words,
                min(<Py_ssize_t>self.scorer.block_size, self.scorer.size - first),
                self.scorer.blocks + block * self.scorer.block_bytes,
                self.scorer.ones + first,
            )


cdef class WritingBitDistances(Job):
    cdef SlicedScorer scorer
    cdef Rows rows
    cdef Scratch scratch
    cdef double[:, ::1] fractions
    cdef int32_t[:, ::1] counts

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef SpanScores* span = <SpanScores*>self.scratch.of(worker)
        cdef Query* query = <Query*>(span + 1)
        cdef Py_ssize_t i, s, first
        cdef double* fractions
        cdef int j, n
        for i in range(start, stop):
            self.scorer.read(self.rows.row(i), query)
            for s in range(self.scorer.n_spans):
                self.scorer.score_span(query, s, span)
                first, n = s * SPAN, self.scorer.span_size(s)
                if not self.scorer.jaccard:
                    memcpy(&self.counts[i, first], span.scores, 4 * n)
                    continue
                fractions = &self.fractions[i, first]
                for j in range(n):
                    fractions[j] = self.scorer.distance(query.n_set, first + j, span.scores[j])
