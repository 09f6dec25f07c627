"""Searches with a long answer: the k nearest for a large k.

A scan lists the codevectors whose score is within a row's limit. The limit falls each time that the
list is full and is cut back. Only what is left at the end is measured and sorted, so the time is
that of scoring, plus O(k log(M / k)) for a row.

A task is a group of rows against a stripe of the codebook. There is one stripe unless the rows are
too few for the threads. The scorer is a `SlicedScorer`, or one that works by tiles. Its scores may
also be mere lower bounds, if each row comes with a radius.
"""

from libc.float cimport DBL_MAX
from libc.stdint cimport INT32_MAX, INT32_MIN, INT64_MIN, int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from softvq._core.rows.base cimport Rows
from softvq._core.runtime.cpu cimport BLOCK, LANES, lowest_bit
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool
from softvq._core.search.hits cimport (
    Hit,
    Hits,
    drop_above,
    release,
    reserve,
    score_bound,
    sort_by_distance,
)
from softvq._core.search.scorer cimport Scorer, Work
from softvq._core.search.sliced_scorer cimport SPAN, Query, SlicedScorer, SpanScores

import numpy as np

from softvq._core.search.scorer import OutOfRangeError

cdef Py_ssize_t MAX_GROUP_HITS = 2**19  # The lists of a group's k nearest hold no more than this.
cdef Py_ssize_t MIN_STRIPE_SIZE = 8192  # A stripe has this many codevectors, and at least 4 k.
cdef int MIN_GROUP_ROWS = 16  # Fewer would leave lanes empty, or read the codebook too often.
cdef int FETCHED_COMPONENTS = 1024  # So much of the codevectors is fetched ahead of measuring.
cdef Py_ssize_t SHARED_COMPONENTS = 2**20  # So much of them stays in cache for a group's rows.
cdef double POLL_NS = 2e7  # A task looks for Ctrl-C this often.


cdef struct Task:
    Work work
    Hits* lists  # of the group's rows, for this stripe
    int32_t limits[LANES]
    int open_rows  # that have not been given up
    Hits spare  # for sorting


cdef struct Band:
    # The scores of a row's hits that are to be measured, and the largest distance among them.
    int64_t above
    int32_t up_to
    double farthest


cdef class Scan(Job):
    """Lists the hits of each row and stripe, and then, as `merging`, writes each row's in order."""

    cdef Scorer scorer
    cdef SlicedScorer sliced  # the same, if it is one
    cdef Rows rows
    cdef Scratch scratch
    cdef Hits* lists  # [stripe][row]
    cdef Py_ssize_t n_lists, n_stripes, n_spans
    cdef int group
    cdef bint direct  # whether every distance is measured, without scores
    cdef bint unstriped, merging, out_of_memory, out_of_range
    cdef Py_ssize_t k
    cdef int64_t[:, ::1] indices
    cdef double[:, ::1] distances

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(self.n_lists):
            release(self.lists + i)
        free(self.lists)

    cdef int scan(self, Scorer scorer, Rows rows, indices, distances, ThreadPool pool) except -1:
        cdef Py_ssize_t k = indices.shape[1], most, n_groups
        if not 1 <= k <= scorer.size or not indices.shape == distances.shape == (rows.size, k):
            raise ValueError(f"the results need a row for each row, and 1 to {scorer.size} columns")
        self.k, self.indices, self.distances = k, indices, distances
        most = min(<Py_ssize_t>LANES, max(1, MAX_GROUP_HITS // (2 * k)))
        scorer.admit(rows)
        self.scorer, self.rows = scorer, rows
        if isinstance(scorer, SlicedScorer):
            self.sliced = scorer
            most = min(most, self.sliced.group)
        elif not scorer.by_tiles:
            raise TypeError(f"a {type(scorer).__name__} cannot scan")
        n_groups = (rows.size + most - 1) // most
        self.n_spans, self.n_stripes = (scorer.size + SPAN - 1) // SPAN, 1
        if self.unstriped or rows.size >= MIN_GROUP_ROWS * pool.size:
            n_groups = (n_groups + pool.size - 1) // pool.size * pool.size
        else:
            self.n_stripes = max(1, min(pool.size, scorer.size // max(MIN_STRIPE_SIZE, 4 * k)))
        self.group = (rows.size + n_groups - 1) // n_groups
        if scorer.by_tiles:  # whole vectors of lanes
            self.group = min(most, self.group + 15 & -16)
        self.lists = <Hits*>calloc(self.n_stripes * rows.size, sizeof(Hits))
        if self.lists == NULL:
            raise MemoryError
        self.n_lists = self.n_stripes * rows.size
        self.scratch = Scratch(pool.size, 4 * BLOCK * LANES + scorer.room)
        lanes = max(self.group, 16) if scorer.by_tiles else self.group
        cost = (lanes * scorer.size * scorer.cost) / self.n_stripes + self.group * 30.0 * k
        pool.run(self, (rows.size + self.group - 1) // self.group * self.n_stripes, cost)
        return self.check()

    cdef int merge(self, ThreadPool pool) except -1:
        self.merging = True
        pool.run(self, self.rows.size, 20 + 15.0 * self.k)
        return self.check()

    cdef int check(self) except -1:
        if self.out_of_memory:
            raise MemoryError("no room for the matches; search fewer rows at a time")
        return 0

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Task task
        cdef Py_ssize_t i
        memset(&task, 0, sizeof(task))
        task.work.scores = <int32_t*>self.scratch.of(worker)
        task.work.tile = task.work.scores + BLOCK * LANES
        task.work.type, task.work.row_bytes = self.rows.type, self.rows.row_bytes
        task.work.largest = DBL_MAX
        for i in range(start, stop):
            if self.merging:
                self.write(&task, i)
            else:
                self.scan_stripe(
                    &task, i // self.n_stripes * self.group, i % self.n_stripes, worker
                )
        release(&task.spare)

    cdef void scan_stripe(
        self, Task* task, Py_ssize_t first_row, Py_ssize_t stripe, int worker
    ) noexcept nogil:
        cdef Work* work = &task.work
        cdef Py_ssize_t first = self.n_spans * stripe // self.n_stripes
        cdef Py_ssize_t poll = 1 + <Py_ssize_t>(POLL_NS / (LANES * SPAN * self.scorer.cost))
        cdef Py_ssize_t s, row
        cdef int lane
        work.lanes = min(<Py_ssize_t>self.group, self.rows.size - first_row)
        task.open_rows = work.lanes
        task.lists = self.lists + stripe * self.rows.size + first_row
        for lane in range(LANES):
            row = first_row + min(lane, work.lanes - 1)
            work.rows[lane], work.scales[lane] = self.rows.row(row), self.rows.scale(row)
            task.limits[lane] = self.first_limit(row)
        if self.sliced is None:
            self.scorer.load(work)
            if work.out_of_range:
                self.out_of_range = True
                return
        else:
            for lane in range(work.lanes):
                self.sliced.read(work.rows[lane], self.query(task, lane))
        for s in range(first, self.n_spans * (stripe + 1) // self.n_stripes):
            if self.out_of_memory or ((s - first + 1) % poll == 0 and self.interrupted(worker)):
                return
            if self.direct:
                self.scan_directly(task, s)
            elif self.sliced is None:
                self.scan_tile(task, s)
            else:
                self.scan_slices(task, s)
            if task.open_rows == 0:
                break
        self.finish_group(task, first_row)

    cdef void finish_group(self, Task* task, Py_ssize_t first_row) noexcept nogil:
        cdef int lane
        for lane in range(task.work.lanes):
            self.finish(task, lane, first_row + lane)

    cdef inline Query* query(self, Task* task, int lane) noexcept nogil:
        return self.sliced.query(<SpanScores*>task.work.tile + 1, lane)

    cdef inline bint reserved(self, Hits* hits, Py_ssize_t more) noexcept nogil:
        if hits.count + more > hits.room and not reserve(hits, hits.count + more):
            self.out_of_memory = True
            return False
        return True

    cdef void scan_slices(self, Task* task, Py_ssize_t s) noexcept nogil:
        cdef SpanScores* span = <SpanScores*>task.work.tile
        cdef int n = self.sliced.span_size(s), lane, found, f
        cdef Hits* hits
        cdef Hit* out
        for lane in range(task.work.lanes):
            if self.sliced.score_span(self.query(task, lane), s, span) > task.limits[lane]:
                continue
            hits = task.lists + lane
            found = self.sliced.sliced.list_within(span.scores, n, task.limits[lane], span.found)
            if self.reserved(hits, found):
                out = hits.at + hits.count
                for f in range(found):
                    out[f].index = s * SPAN + span.found[f]
                    out[f].score = span.scores[span.found[f]]
                hits.count += found
                self.grown(task, lane)

    cdef void scan_tile(self, Task* task, Py_ssize_t s) noexcept nogil:
        cdef Work* work = &task.work
        cdef Py_ssize_t first = s * SPAN, end = min(self.scorer.size, first + SPAN)
        cdef uint32_t within[LANES]
        cdef const int32_t* scores
        cdef Hits* hits
        cdef int count, part, lane, j
        while first < end:
            count = min(<Py_ssize_t>BLOCK, end - first)
            self.scorer.score(work, &self.scorer.every[first], count)
            for part in range(0, count, 32):
                scores = work.scores + part * LANES
                self.scorer.kernels.mark_within(scores, min(32, count - part), task.limits, within)
                for lane in range(work.lanes):
                    hits = task.lists + lane
                    if within[lane] and self.reserved(hits, 32):
                        while within[lane]:
                            j = lowest_bit(within[lane])
                            hits.at[hits.count].index = first + part + j
                            hits.at[hits.count].score = scores[j * LANES + lane]
                            hits.count += 1
                            within[lane] &= within[lane] - 1
            first += count
        for lane in range(work.lanes):
            self.grown(task, lane)

    cdef void scan_directly(self, Task* task, Py_ssize_t s) noexcept nogil:
        """Measure every distance. Its leading bits serve as a score that is never out of order."""
        cdef Py_ssize_t j
        cdef Hits* hits
        cdef double distance
        cdef int64_t bits
        cdef int lane
        for lane in range(task.work.lanes):
            hits = task.lists + lane
            if not self.reserved(hits, SPAN):
                return
            self.scorer.focus(&task.work, lane)
            for j in range(s * SPAN, min(self.scorer.size, (s + 1) * SPAN)):
                distance = self.scorer.exact(&task.work, lane, j)
                memcpy(&bits, &distance, 8)
                if bits >> 32 <= task.limits[lane]:
                    hits.at[hits.count] = Hit(distance, j, bits >> 32)
                    hits.count += 1
            self.grown(task, lane)

    cdef void measure(self, Task* task, int lane) noexcept nogil:
        """Set the exact distances of a row's hits."""
        cdef Hit* at = task.lists[lane].at
        cdef Py_ssize_t n = task.lists[lane].count, i
        cdef int n_set
        if self.sliced is not None:
            n_set = self.query(task, lane).n_set
            for i in range(n):
                at[i].distance = self.sliced.distance(n_set, at[i].index, at[i].score)
        elif self.direct:
            return
        elif self.scorer.spare_keys:
            self.scorer.focus(&task.work, lane)
            self.measure_between(task, lane, at, n, INT64_MIN, INT32_MAX)
        else:
            for i in range(n):
                at[i].distance = at[i].score / self.scorer.levels

    cdef double measure_between(
        self, Task* task, int lane, Hit* at, Py_ssize_t n, int64_t above, int32_t up_to
    ) noexcept nogil:
        """Of n hits of the focused row, measure those with such scores. Returns the farthest."""
        cdef Py_ssize_t fetched = 0, i
        cdef int wanted = 1 + FETCHED_COMPONENTS // (self.rows.dim + 16)
        cdef double farthest = 0
        for i in range(n):
            if above < at[i].score <= up_to:
                while wanted and fetched < n:
                    if above < at[fetched].score <= up_to:
                        self.scorer.prefetch(at[fetched].index)
                        wanted -= 1
                    fetched += 1
                at[i].distance = self.scorer.exact(&task.work, lane, at[i].index)
                farthest, wanted = max(farthest, at[i].distance), wanted + 1
        return farthest

    cdef bint sort(self, Task* task, Hits* hits) noexcept nogil:
        """Hits are listed by index, and the sort is stable, so the lowest index wins a tie."""
        if not self.reserved(&task.spare, hits.count):
            return False
        sort_by_distance(hits.at, hits.count, task.spare.at)
        return True

    cdef void write(self, Task* task, Py_ssize_t row) noexcept nogil:
        """Join a row's lists, and write its k nearest hits."""
        cdef Hits* hits = self.lists + row
        cdef Hits* part
        cdef Py_ssize_t stripe, i
        for stripe in range(1, self.n_stripes):
            part = hits + stripe * self.rows.size
            if part.count and self.reserved(hits, part.count):
                memcpy(hits.at + hits.count, part.at, part.count * sizeof(Hit))
                hits.count += part.count
            release(part)
        if self.sort(task, hits):
            for i in range(min(hits.count, self.k)):
                self.indices[row, i] = hits.at[i].index
                self.distances[row, i] = hits.at[i].distance
        release(hits)

    cdef int32_t first_limit(self, Py_ssize_t row) noexcept nogil:
        return INT32_MAX

    cdef void grown(self, Task* task, int lane) noexcept nogil:
        """Called when a row's list may have grown."""
        cdef Hits* hits = task.lists + lane
        if hits.count < 2 * self.k + 16:
            return
        self.cut_back(task, lane)
        if hits.count > self.k + self.k // 2 + 8:  # scores cannot tell them apart
            self.measure(task, lane)
            if self.sort(task, hits):
                hits.count = self.k

    cdef void cut_back(self, Task* task, int lane) noexcept nogil:
        cdef int32_t bound = score_bound(task.lists + lane, self.k)
        cdef bint rough = self.scorer.spare_keys
        if rough and not self.direct:
            bound = self.scorer.error_bound(&task.work, lane, bound)
        drop_above(task.lists + lane, bound)
        if self.sliced is not None:
            rough = not self.sliced.exact_order
        task.limits[lane] = min(task.limits[lane], bound if rough else bound - 1)  # it loses a tie

    cdef void finish(self, Task* task, int lane, Py_ssize_t row) noexcept nogil:
        """Leave in a row's list, measured, the hits of this stripe that may be in its answer."""
        if task.lists[lane].count > self.k:
            self.cut_back(task, lane)
        self.measure(task, lane)
        if self.n_stripes == 1:
            self.write(task, row)


cdef class BoundedScan(Scan):
    """The k nearest by lower bounds, for the rows that have k within a radius of their own."""

    cdef const double[::1] radii
    cdef uint8_t[::1] done
    cdef Py_ssize_t max_hits  # of a row; with more, its bounds are too rough

    cdef int32_t first_limit(self, Py_ssize_t row) noexcept nogil:
        return self.scorer.score_within(self.radii[row])

    cdef void grown(self, Task* task, int lane) noexcept nogil:
        if task.lists[lane].count > self.max_hits and task.limits[lane] != INT32_MIN:
            task.limits[lane] = INT32_MIN
            task.open_rows -= 1

    cdef void finish_group(self, Task* task, Py_ssize_t first_row) noexcept nogil:
        """Measure the k least bounds. The farthest of those says which others can still win."""
        cdef Band bands[LANES]
        cdef Hits* hits
        cdef Py_ssize_t row
        cdef int32_t least, rivals
        cdef int lane
        for lane in range(task.work.lanes):
            hits = task.lists + lane
            if not self.k <= hits.count <= self.max_hits:
                release(hits)
            bands[lane] = Band(INT64_MIN, score_bound(hits, self.k) if hits.count else 0, 0)
        self.measure_bands(task, bands)
        for lane in range(task.work.lanes):
            least, rivals = bands[lane].up_to, self.scorer.score_within(bands[lane].farthest)
            drop_above(task.lists + lane, max(least, rivals))
            bands[lane] = Band(least, rivals, 0)
        self.measure_bands(task, bands)
        for lane in range(task.work.lanes):
            row = first_row + lane
            if task.lists[lane].count:
                self.write(task, row)
                self.done[row] = self.distances[row, self.k - 1] <= self.radii[row]

    cdef void measure_bands(self, Task* task, Band* bands) noexcept nogil:
        """The rows take turns at each part of the codebook, so that it is fetched only once."""
        cdef Py_ssize_t step = max(<Py_ssize_t>SPAN, SHARED_COMPONENTS // self.rows.dim)
        cdef Py_ssize_t passed[LANES]  # hits, which are listed by index
        cdef Py_ssize_t end = 0, n
        cdef Band* band
        cdef Hit* at
        cdef int lane
        memset(passed, 0, sizeof(passed))
        while end < self.scorer.size:
            end += step
            for lane in range(task.work.lanes):
                band, at, n = bands + lane, task.lists[lane].at + passed[lane], 0
                while passed[lane] + n < task.lists[lane].count and at[n].index < end:
                    n += 1
                if n:
                    self.scorer.focus(&task.work, lane)
                    farthest = self.measure_between(task, lane, at, n, band.above, band.up_to)
                    band.farthest = max(band.farthest, farthest)
                    passed[lane] += n


def k_nearest(
    Scorer scorer not None, Rows rows not None, indices, distances, ThreadPool pool,
    bint direct=False,
):
    """Fill the n x k arrays `indices` (int64) and `distances` (float64) as `nearest` would.

    With `direct`, every distance between real vectors is measured, which suits a row or two.
    """
    cdef Scan job = Scan()
    job.direct = direct
    job.scan(scorer, rows, indices, distances, pool)
    if job.out_of_range:
        raise OutOfRangeError(DBL_MAX)
    if job.n_stripes > 1:
        job.merge(pool)


def k_nearest_within(
    Scorer bounds not None,
    Rows rows not None,
    const double[::1] radii,
    Py_ssize_t max_hits,
    indices,
    distances,
    ThreadPool pool,
):
    """`k_nearest` with a scorer of lower bounds, which need a guess of the k-th distances.

    Returns which rows are done: not those whose guess was too low, or that had over `max_hits`.
    """
    cdef BoundedScan job = BoundedScan()
    if radii.shape[0] != rows.size:
        raise ValueError("each row needs a radius")
    job.radii, job.max_hits, job.unstriped = radii, max_hits, True
    job.done = done = np.zeros(rows.size, np.uint8)
    job.scan(bounds, rows, indices, distances, pool)
    return done.view(bool)
