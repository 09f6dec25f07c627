"""The swaps of FasterPAM (Schubert and Rousseeuw 2021), without a matrix of distances.

A candidate row matters only to the rows that it is nearer to than their second medoid. The threads
list these *links* for a batch of candidates. Then each candidate in turn replaces the medoid that
gives the largest gain, if any does. A row that loses one of its two medoids is taken to have no
second until the batch ends. That can hide a gain but never invents one, so the error only falls.

A candidate takes O(N D) time to score. Memory is O(N + M), and O(D) for each candidate of a batch.
"""

from libc.stdint cimport int32_t, uint8_t, uint16_t

from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool
from softvq._core.search.sliced_scorer cimport SPAN, Query, SlicedScorer, SpanScores

import numpy as np

cdef enum:
    # Links kept for a span of rows; any more are dropped. As many candidates as there are medoids
    # give a row about three. The odd size keeps the spans' lists from sharing cache sets.
    SPAN_LINKS = 24 * SPAN + 8
    CHECKED_ROWS = 64  # So many rows are checked at once for a medoid that has left.

cdef double MIN_GAIN = 1e-12  # of the error: less may be rounding


cdef struct Link:
    uint16_t candidate  # its place in the batch
    uint16_t row  # its place in the span
    int32_t score


cdef class Swaps(Job):
    """Each row's two nearest medoids, and the swaps that they allow.

    `scorer` has all rows as its codevectors. Medoids are numbered up to `size`, which means none.
    """

    cdef SlicedScorer scorer
    cdef const double[::1] weights
    cdef int32_t size
    cdef int32_t[::1] nearest, second, nearest_score, second_score
    cdef uint8_t[::1] stale
    cdef double[::1] loss  # the rise in error if a medoid left
    cdef double[::1] relief  # how much of that loss the candidate in hand would make good
    cdef int32_t[::1] relieved  # the medoids with a relief
    cdef int32_t cheapest  # the medoid with the least loss

    cdef Scratch queries, scratch, links
    cdef int batch  # the number of candidates
    cdef int32_t[::1] n_links, cursors  # for each span

    def __init__(self, SlicedScorer scorer not None, const double[::1] weights, int32_t size):
        cdef Py_ssize_t n_spans = scorer.n_spans
        if weights.shape[0] != scorer.size:
            raise ValueError("each row needs a weight")
        self.scorer, self.weights, self.size = scorer, weights, size
        self.nearest, self.second = np.full((2, n_spans * SPAN), size, np.int32)
        self.nearest_score, self.second_score = np.full(
            (2, n_spans * SPAN), scorer.largest_score, np.int32
        )
        self.stale = np.ones(scorer.size, np.uint8)
        self.loss, self.relief = np.zeros((2, size + 1))
        self.relieved = np.empty(size + 1, np.int32)
        self.links = Scratch(1, n_spans * SPAN_LINKS * sizeof(Link))
        self.n_links, self.cursors = np.zeros((2, n_spans), np.int32)

    def stale_rows(self):
        """The rows whose medoids must be told to `refresh` before a batch; at first, all."""
        return np.flatnonzero(np.asarray(self.stale).view(bool))

    def labels(self):
        """Each row's nearest medoid, unless it is stale."""
        return np.array(self.nearest[:self.scorer.size])

    def refresh(self, rows, labels, distances):
        """Take these rows' two nearest medoids, or the only one, and the distances to them."""
        scores = distances.astype(np.float32) * np.float32(self.scorer.levels)  # as a kernel rounds
        np.asarray(self.nearest)[rows] = labels[:, 0]
        np.asarray(self.nearest_score)[rows] = scores[:, 0]
        if self.size > 1:
            np.asarray(self.second)[rows] = labels[:, 1]
            np.asarray(self.second_score)[rows] = scores[:, 1]
        np.asarray(self.stale)[rows] = False

    def offer(self, const int32_t[::1] candidates, ThreadPool pool not None):
        """Try these rows as medoids, in turn.

        Returns the medoid that each has replaced, or -1, and the change in error of its best swap.
        """
        cdef int c
        cdef double least_gain
        self.batch = candidates.shape[0]
        if self.batch > 2**16 or np.asarray(candidates).view(np.uint32).max() >= self.scorer.size:
            raise ValueError("a batch is up to 65,536 numbers of rows")
        self.queries = Scratch(1, self.batch * self.scorer.query_bytes)
        self.scratch = Scratch(pool.size, sizeof(SpanScores))
        for c in range(self.batch):
            self.scorer.read(
                <const char*>&self.scorer.codes[candidates[c], 0],
                self.scorer.query(self.queries.of(0), c),
            )
        pool.run(self, self.scorer.n_spans, self.batch * SPAN * self.scorer.cost)
        cdef int32_t[::1] replaced = np.full(self.batch, -1, np.int32)
        cdef double[::1] changes = np.empty(self.batch)
        cdef int32_t medoid
        with nogil:
            least_gain = MIN_GAIN * self.count_losses()
            for c in range(self.batch):
                changes[c] = self.best_swap(c, &medoid)
                if changes[c] < -least_gain:
                    replaced[c] = medoid
                    self.remove(medoid)
                    self.insert(c, medoid)
                    self.find_cheapest()
        return np.asarray(replaced), np.asarray(changes) / self.scorer.levels

    cdef inline Link* links_of(self, Py_ssize_t span) noexcept nogil:
        return <Link*>self.links.of(0) + span * SPAN_LINKS

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        """List the links of some spans of rows, by candidate."""
        cdef SpanScores* span = <SpanScores*>self.scratch.of(worker)
        cdef const Query* query
        cdef Link* links
        cdef Py_ssize_t s
        cdef int c, count, found, f
        for s in range(start, stop):
            links, count = self.links_of(s), 0
            for c in range(self.batch):
                query = self.scorer.query(self.queries.of(0), c)
                self.scorer.score_span(query, s, span)
                found = self.scorer.sliced.list_under(
                    span.scores, self.scorer.span_size(s), &self.second_score[s * SPAN], span.found
                )
                for f in range(min(found, SPAN_LINKS - count)):
                    links[count] = Link(c, span.found[f], span.scores[span.found[f]])
                    count += 1
            self.n_links[s], self.cursors[s] = count, 0

    cdef inline void count_loss(self, Py_ssize_t i, int sign) noexcept nogil:
        """Add row i's part to its medoid's loss, or with a sign of -1 take it off."""
        self.loss[self.nearest[i]] += (
            sign * self.weights[i] * (self.second_score[i] - self.nearest_score[i])
        )

    cdef double count_losses(self) noexcept nogil:
        """Find each medoid's loss afresh, and return the error."""
        cdef double error = 0
        cdef Py_ssize_t i
        self.loss[:] = 0
        for i in range(self.scorer.size):
            self.count_loss(i, 1)
            error += self.weights[i] * self.nearest_score[i]
        self.find_cheapest()
        return error

    cdef void find_cheapest(self) noexcept nogil:
        cdef const double* loss = &self.loss[0]
        cdef int32_t cheapest = 0, medoid
        cdef double least = loss[0]
        for medoid in range(self.size):
            if loss[medoid] < least:
                cheapest, least = medoid, loss[medoid]
        self.cheapest = cheapest

    cdef double best_swap(self, int c, int32_t* best) noexcept nogil:
        """The least change in error if candidate c replaces a medoid, and in `best` which."""
        cdef const Link* links
        cdef double gain = 0, least = self.loss[self.cheapest], relief
        cdef int32_t n_relieved = 0, at, score, medoid
        cdef Py_ssize_t s, i
        for s in range(self.scorer.n_spans):
            links, at = self.links_of(s), self.cursors[s]
            while at < self.n_links[s] and links[at].candidate == c:
                i, score = s * SPAN + links[at].row, links[at].score
                at += 1
                gain += self.weights[i] * max(0, self.nearest_score[i] - score)
                relief = self.weights[i] * (
                    self.second_score[i] - max(score, self.nearest_score[i])
                )
                if relief > 0:
                    medoid = self.nearest[i]
                    if self.relief[medoid] == 0:
                        self.relieved[n_relieved] = medoid
                        n_relieved += 1
                    self.relief[medoid] += relief
            self.cursors[s] = at
        best[0] = self.cheapest
        for at in range(n_relieved):
            medoid = self.relieved[at]
            if self.loss[medoid] - self.relief[medoid] < least:
                best[0], least = medoid, self.loss[medoid] - self.relief[medoid]
            self.relief[medoid] = 0
        return least - gain

    cdef void remove(self, int32_t medoid) noexcept nogil:
        """Take this medoid from its rows, which have no second one until they are refreshed."""
        cdef const int32_t* nearest = &self.nearest[0]
        cdef const int32_t* second = &self.second[0]
        cdef Py_ssize_t run, first, i
        cdef int touched
        for run in range((self.scorer.size + CHECKED_ROWS - 1) // CHECKED_ROWS):
            first, touched = run * CHECKED_ROWS, 0
            for i in range(first, first + CHECKED_ROWS):
                touched |= (nearest[i] == medoid) | (second[i] == medoid)
            for i in range(first, first + CHECKED_ROWS if touched else first):
                if nearest[i] == medoid or second[i] == medoid:
                    self.count_loss(i, -1)
                    if nearest[i] == medoid:
                        self.nearest[i], self.nearest_score[i] = second[i], self.second_score[i]
                    self.second[i], self.second_score[i] = self.size, self.scorer.largest_score
                    self.count_loss(i, 1)
                    self.stale[i] = True

    cdef void insert(self, int c, int32_t medoid) noexcept nogil:
        """Make candidate c this medoid. Its links lie just before the cursors."""
        cdef const Link* links
        cdef int32_t at, score
        cdef Py_ssize_t s, i
        for s in range(self.scorer.n_spans):
            links, at = self.links_of(s), self.cursors[s]
            if self.n_links[s] == SPAN_LINKS:  # some were dropped
                self.stale[s * SPAN:s * SPAN + self.scorer.span_size(s)] = True
            while at > 0 and links[at - 1].candidate == c:
                at -= 1
                i, score = s * SPAN + links[at].row, links[at].score
                self.count_loss(i, -1)
                if score < self.nearest_score[i]:
                    self.second[i], self.second_score[i] = self.nearest[i], self.nearest_score[i]
                    self.nearest[i], self.nearest_score[i] = medoid, score
                elif score < self.second_score[i]:
                    self.second[i], self.second_score[i] = medoid, score
                self.count_loss(i, 1)
