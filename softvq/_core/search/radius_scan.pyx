"""A search by radius in which each row meets each codevector, or each later row.

A task is a group of rows against a stripe of the codebook. Cheap bounds rule out most pairs, and
the others are measured exactly.
"""

from libc.float cimport DBL_MAX
from libc.stdint cimport INT32_MIN, int32_t, uint32_t
from libc.string cimport memset

from softvq._core.rows.base cimport Rows
from softvq._core.runtime.cpu cimport BLOCK, LANES, active, lowest_bit
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport ThreadPool
from softvq._core.search.matches cimport Matching, Sink
from softvq._core.search.scorer cimport Scorer, Work
from softvq._core.search.sliced_scorer cimport SLICE_GROUP, SPAN, Query, SlicedScorer, SpanScores

import numpy as np

cdef enum:
    # So many rows meet a block of slices while it is in the cache, if their lists of set bits fit
    # in so many bytes.
    MAX_SLICED_ROWS = 1024
    MAX_QUERIES_BYTES = 1 << 18

cdef double STRIPE_NS = 2e6  # A task takes about this long, which repays reading its rows.
cdef double STEP_NS = 1e8  # Progress is reported about this often.
cdef Py_ssize_t MIN_STRIPE_SPANS = 4
cdef int MIN_TASKS_A_THREAD = 8
# Bounds that nominate a larger share of the pairs in vain cost more than they save.
cdef double MAX_WASTED_SHARE = 1 / 32.0


cdef class RadiusScan(Matching):
    cdef Rows rows
    cdef Scratch scratch
    cdef double radius
    cdef Py_ssize_t size, group, n_spans, n_stripes
    cdef Py_ssize_t first_task  # of the step in hand

    cdef int scan(
        self, Scorer scorer, Py_ssize_t max_group, Sink sink, ThreadPool pool, progress
    ) except -1:
        cdef Py_ssize_t n_groups = (self.rows.size + max_group - 1) // max_group, n_tasks, step
        scorer.admit(self.rows)
        self.connect(sink, self.rows.size, scorer.size, pool)
        self.size, self.n_spans = scorer.size, (scorer.size + SPAN - 1) // SPAN
        self.group = min(max_group, (self.rows.size + n_groups - 1) // n_groups + 15 & -16)
        cost = (self.group if scorer.by_tiles else min(self.group, self.rows.size)) * (
            self.size * scorer.cost + 100
        )
        stripes = max(cost // STRIPE_NS, MIN_TASKS_A_THREAD * (pool.size - 1) // n_groups)
        self.n_stripes = max(1, min(int(stripes), self.n_spans // MIN_STRIPE_SPANS))
        cost /= self.n_stripes
        n_tasks = (self.rows.size + self.group - 1) // self.group * self.n_stripes
        step = pool.size * max(MIN_TASKS_A_THREAD, int(STEP_NS // cost))
        while self.first_task < n_tasks and not sink.is_closed:
            pool.run(self, min(step, n_tasks - self.first_task), cost)
            self.first_task += step
            left = max(0, 1 - self.first_task / <double>n_tasks)
            progress(1 - (left * left if self.is_triangle else left))
        return 0

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t task, row, stripe, first, end
        for task in range(self.first_task + start, self.first_task + stop):
            row, stripe = task // self.n_stripes * self.group, task % self.n_stripes
            first = self.n_spans * stripe // self.n_stripes * SPAN
            end = min(self.size, self.n_spans * (stripe + 1) // self.n_stripes * SPAN)
            if self.is_triangle:
                first = max(first, row + 1)
            if first < end:
                self.meet(row, min(self.rows.size, row + self.group), first, end, worker)
        self.hand_over(worker)

    cdef void meet(
        self, Py_ssize_t row, Py_ssize_t end_row, Py_ssize_t first, Py_ssize_t end, int worker
    ) noexcept nogil:
        """Report the matches of a run of rows with a run of codevectors."""


cdef class TileScan(RadiusScan):
    """By the scores of tiles. If they are too rough, a task goes on with those of `fallback`."""

    cdef Scorer scorer, fallback

    cdef void meet(
        self, Py_ssize_t row, Py_ssize_t end_row, Py_ssize_t first, Py_ssize_t end, int worker
    ) noexcept nogil:
        cdef Work work
        cdef Py_ssize_t i
        cdef int lane
        memset(&work, 0, sizeof(work))
        work.scores = <int32_t*>self.scratch.of(worker)
        work.tile = work.scores + BLOCK * LANES
        work.type, work.row_bytes, work.largest = self.rows.type, self.rows.row_bytes, DBL_MAX
        work.lanes = end_row - row
        for lane in range(LANES):
            i = min(row + lane, end_row - 1)
            work.rows[lane], work.scales[lane] = self.rows.row(i), self.rows.scale(i)
        if self.fallback is None:
            self.meet_by(self.scorer, False, &work, row, first, end, worker)
            return
        first = self.meet_by(self.scorer, True, &work, row, first, end, worker)
        if first < end:
            self.meet_by(self.fallback, False, &work, row, first, end, worker)
            memset(work.tile, 0, self.scorer.room)  # The first scorer relies on its padding.

    cdef Py_ssize_t meet_by(
        self, Scorer scorer, bint may_give_up, Work* work, Py_ssize_t row, Py_ssize_t first,
        Py_ssize_t end, int worker,
    ) noexcept nogil:
        """Returns the first codevector that the rows have not met."""
        cdef int32_t limits[LANES]
        cdef uint32_t marks[LANES]
        cdef int32_t limit = scorer.score_within(self.radius)
        cdef const int32_t* scores
        cdef double allowance = MAX_WASTED_SHARE * SPAN * work.lanes
        cdef int count, part, lane
        scorer.load(work)
        if may_give_up and work.out_of_range:
            return first
        for lane in range(LANES):
            limits[lane] = limit if lane < work.lanes else INT32_MIN
            if scorer.spare_keys and lane < work.lanes:
                limits[lane] = scorer.error_bound(work, lane, limit)
        while first < end and (allowance > 0 or not may_give_up) and not self.is_over():
            count = min(<Py_ssize_t>BLOCK, end - first)
            scorer.score(work, &scorer.every[first], count)
            for part in range(0, count, 32):
                scores = work.scores + part * LANES
                scorer.kernels.mark_within(scores, min(32, count - part), limits, marks)
                for lane in range(work.lanes):
                    if marks[lane]:
                        allowance -= self.measure(
                            scorer, work, lane, row + lane, first + part, scores, marks[lane],
                            worker,
                        )
            allowance += MAX_WASTED_SHARE * count * work.lanes
            first += count
        return first

    cdef inline int measure(
        self, Scorer scorer, Work* work, int lane, Py_ssize_t row, Py_ssize_t first,
        const int32_t* scores, uint32_t marks, int worker,
    ) noexcept nogil:
        """Report those of a row's marked codevectors that match, and count those that do not."""
        cdef int wasted = 0, j
        cdef double distance
        if scorer.spare_keys:
            scorer.focus(work, lane)
        while marks:
            j = lowest_bit(marks)
            marks &= marks - 1
            if self.is_triangle and first + j <= row:
                continue
            if scorer.spare_keys:
                distance = scorer.exact(work, lane, first + j)
            else:
                distance = scores[j * LANES + lane] / scorer.levels
            if distance <= self.radius:
                self.report(worker, row, first + j, distance)
            else:
                wasted += 1
        return wasted


def pair_cost(double n_set):
    """Rough nanoseconds for a pair in a scan of `SortedSlices`, if rows have so many set bits."""
    return (n_set + 3 * SLICE_GROUP) * active().sparse_cost / 32


cdef class SortedSlices(SlicedScorer):
    """Slices of the codevectors in the order of their counts of set bits.

    Those of a block then have much the same count, which says how many bits a row must share with
    one of them to match it. Often the row, or the block, does not even have that many.
    """

    cdef const int32_t[::1] order

    def __init__(self, codes, ThreadPool pool not None, *, bint jaccard=False):
        counts = np.bitwise_count(codes).sum(axis=1, dtype=np.min_scalar_type(32 * codes.shape[1]))
        self.order = order = np.argsort(counts, kind="stable").astype(np.int32)
        super().__init__(codes.take(order, axis=0), pool, jaccard=jaccard)
        self.cost = pair_cost(counts.mean())


cdef class SlicedScan(RadiusScan):
    """Rows that meet each other are read in the order of the slices."""

    cdef SortedSlices scorer
    # Rows with a and b set bits match if they share at least (a + b) * slope - offset.
    cdef double slope, offset

    cdef void meet(
        self, Py_ssize_t row, Py_ssize_t end_row, Py_ssize_t first, Py_ssize_t end, int worker
    ) noexcept nogil:
        cdef Query* queries[MAX_SLICED_ROWS]
        cdef char* room = <char*>self.scratch.of(worker) + sizeof(SpanScores)
        cdef Py_ssize_t block_size = self.scorer.block_size, used, block
        cdef int n
        while row < end_row:
            n = used = 0
            while row + n < end_row and used < MAX_QUERIES_BYTES:
                queries[n] = <Query*>(room + used)
                self.scorer.read(self.row(row + n), queries[n])
                used += sizeof(Query) + 4 * (queries[n].n_set + SLICE_GROUP)
                n += 1
            for block in range(first // block_size, (end + block_size - 1) // block_size):
                if self.is_over() or not self.meet_block(queries, n, row, block, worker):
                    break
            row += n

    cdef inline const char* row(self, Py_ssize_t i) noexcept nogil:
        return <const char*>&self.scorer.codes[i, 0] if self.is_triangle else self.rows.row(i)

    cdef bint meet_block(
        self, Query** queries, int n, Py_ssize_t row, Py_ssize_t block, int worker
    ) noexcept nogil:
        """Returns False if this block, and so each later one, has too many set bits for all."""
        cdef SpanScores* span = <SpanScores*>self.scratch.of(worker)
        cdef Py_ssize_t first = block * self.scorer.block_size, j
        cdef int size = min(<Py_ssize_t>self.scorer.block_size, self.size - first)
        cdef const int32_t* ones = self.scorer.ones + first
        cdef const int32_t* order = &self.scorer.order[0]
        cdef const char* slices = self.scorer.blocks + block * self.scorer.block_bytes
        cdef int32_t limit = self.scorer.score_within(self.radius)
        cdef bint goes_on = False
        cdef int n_set, min_shared, i, f
        cdef int32_t own
        cdef double distance
        for i in range(n):
            n_set = queries[i].n_set
            min_shared = <int>max(0.0, (n_set + ones[0]) * self.slope - self.offset + 0.999)
            goes_on |= min_shared <= n_set
            if min_shared > min(n_set, ones[size - 1]):
                continue
            if self.is_triangle and row + i + 1 >= first + size:
                continue
            if limit < self.scorer.sliced.score_sharing(
                queries[i].offsets, n_set, slices, ones, self.scorer.jaccard, min_shared,
                span.scores,
            ):
                continue
            own = order[row + i] if self.is_triangle else row + i
            for f in range(self.scorer.sliced.list_within(span.scores, size, limit, span.found)):
                j = first + span.found[f]
                distance = self.scorer.distance(n_set, j, span.scores[span.found[f]])
                if distance <= self.radius and not (self.is_triangle and j <= row + i):
                    self.report(worker, own, order[j], distance)
        return goes_on


def match(
    Scorer scorer not None,
    Rows rows not None,
    bint is_triangle,
    double radius,
    Sink sink not None,
    ThreadPool pool not None,
    progress,
    Scorer fallback=None,
):
    """Hand the sink each pair of a row and a codevector within `radius`.

    With `is_triangle` the rows are the codevectors, and each pair of two of them comes once.
    `progress` is called with the share that is done.
    """
    cdef RadiusScan job
    cdef SlicedScan sliced
    cdef TileScan tiled
    if is_triangle and rows.size != scorer.size:
        raise ValueError("rows that meet each other must be the codevectors")
    if isinstance(scorer, SortedSlices):
        job = sliced = SlicedScan()
        sliced.scorer, sliced.slope, sliced.offset = scorer, 0.5, radius / 2
        if sliced.scorer.jaccard:
            sliced.slope, sliced.offset = (1 - min(radius, 1)) / (2 - min(radius, 1)), 0
        max_group = MAX_SLICED_ROWS
        room = sizeof(SpanScores) + MAX_QUERIES_BYTES + sliced.scorer.query_bytes
    elif scorer.by_tiles:
        job = tiled = TileScan()
        tiled.scorer, tiled.fallback, max_group = scorer, fallback, LANES
        room = 4 * BLOCK * LANES + max(scorer.room, 0 if fallback is None else fallback.room)
    else:
        raise TypeError(f"a {type(scorer).__name__} cannot scan by radius")
    job.rows, job.is_triangle, job.radius = rows, is_triangle, radius
    job.scratch = Scratch(pool.size, room, scorer.by_tiles)
    job.scan(scorer, max_group, sink, pool, progress)
