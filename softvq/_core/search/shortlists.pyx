"""Each row's cheapest cells, for the auction of `auction.pyx`.

A row's *cost* in a cell is its weight times the score of their distance, and its *charge* is that
and the cell's price. A table of rough scores only nominates, so that the lists are the same on
every instruction set. Listing a row takes O(M) time beside the table, and a list takes 104 bytes.
"""

from libc.float cimport FLT_MAX, FLT_MIN
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from softvq._core.rows.base cimport Rows
from softvq._core.runtime.rng cimport random_below
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool
from softvq._core.search.scorer cimport Scorer, Work

import numpy as np

cdef enum:
    STRANDS = 16  # The least charges of so many strands of the cells bound those of the list.
    ROWS_AHEAD = 4  # Rows are fetched so far ahead, since they lie scattered.

ctypedef fused Score:
    int32_t
    float
    double


cdef inline double first_left_out(const double* values, Py_ssize_t n) noexcept nogil:
    """The value that follows the LISTED least, found without a branch."""
    cdef double least[LISTED + 1]
    cdef double value, larger
    cdef Py_ssize_t i
    cdef int place
    for place in range(LISTED + 1):
        least[place] = INFINITY
    for i in range(n):
        value = values[i]
        for place in range(LISTED + 1):
            larger = max(least[place], value)
            least[place] = min(least[place], value)
            value = larger
    return least[LISTED]


cdef inline void fill_charges(
    const Score* scores, double weight, const double* prices, const double* noise, Py_ssize_t n,
    double* charges,
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        charges[j] = weight * scores[j] + (prices[j] + noise[j])


cdef class Charging(Job):
    """Finds the least charge on each list. An item is a row."""

    cdef Shortlists lists
    cdef const double[::1] prices
    cdef double[::1] charges

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t i, place
        cdef const Shortlist* own
        cdef double least
        for i in range(start, stop):
            least, own = INFINITY, self.lists.of + i
            for place in range(LISTED):
                least = min(least, own.costs[place] + self.prices[own.cells[place]])
            self.charges[i] = least


cdef class ListJob(Job):
    """A job that measures rows against single codevectors."""

    cdef Shortlists lists
    cdef Scorer scorer
    cdef Rows rows
    cdef Scratch tiles

    cdef int prepare(self, Shortlists lists, Scorer scorer, Rows rows, ThreadPool pool) except -1:
        scorer.admit(rows)
        if scorer.size != lists.size:
            raise ValueError(f"these lists are for {lists.size} codevectors")
        self.lists, self.scorer, self.rows = lists, scorer, rows
        self.tiles = Scratch(pool.size, scorer.room)
        return 0

    cdef inline void start_work(self, Work* work, int worker) noexcept nogil:
        memset(work, 0, sizeof(Work))
        work.tile, work.type = self.tiles.of(worker), self.rows.type

    cdef inline void focus(self, Work* work, Py_ssize_t i) noexcept nogil:
        work.rows[0], work.scales[0] = self.rows.row(i), self.rows.scale(i)
        self.scorer.focus(work, 0)


cdef class Measuring(ListJob):
    """An item is a row; see `Shortlists.measure`."""

    cdef const int32_t[::1] labels
    cdef double[::1] costs

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Shortlist* own
        cdef Py_ssize_t i, place
        cdef double cost
        cdef Work work
        self.start_work(&work, worker)
        for i in range(start, stop):
            self.rows.prefetch(min(i + ROWS_AHEAD, stop - 1))
            self.focus(&work, i)
            own, cost = self.lists.of + i, -1
            for place in range(min(<Py_ssize_t>LISTED, self.lists.size)):
                own.costs[place] = self.cost_in(&work, i, own.cells[place])
                cost = own.costs[place] if own.cells[place] == self.labels[i] else cost
            self.costs[i] = cost if cost >= 0 else self.cost_in(&work, i, self.labels[i])

    cdef inline double cost_in(self, Work* work, Py_ssize_t i, int32_t cell) noexcept nogil:
        return self.lists.weight(i) * self.scorer.exact(work, 0, cell - self.lists.first_cell(i))


cdef class Listing(ListJob):
    """Makes lists. An item is a row of the table; see `Shortlists.renew`."""

    cdef const int32_t[::1] ids
    cdef const int32_t[:, ::1] counts  # One of these three is the table.
    cdef const float[:, ::1] floats
    cdef const double[:, ::1] doubles
    cdef const double[::1] prices, noise
    cdef double[::1] bounds
    cdef double roughness, loudest
    cdef Scratch scratch

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t i
        cdef Work work
        self.start_work(&work, worker)
        for i in range(start, stop):
            self.rows.prefetch(min(i + ROWS_AHEAD, stop - 1))
            self.renew(i, &work, <double*>self.scratch.of(worker))

    cdef void renew(self, Py_ssize_t at, Work* work, double* charges) noexcept nogil:
        cdef Py_ssize_t size = self.lists.size, i = self.ids[at], n, j, f
        cdef Py_ssize_t first = self.lists.first_cell(i)
        cdef double* costs = charges + size + STRANDS
        cdef int32_t* found = <int32_t*>(costs + size)
        cdef uint64_t state = i
        cdef const double* noise = &self.noise[random_below(&state, size)]
        cdef const double* prices = &self.prices[first]
        cdef double weight = self.lists.weight(i)
        if self.counts is not None:
            fill_charges(&self.counts[at, 0], weight, prices, noise, size, charges)
        elif self.floats is not None:
            fill_charges(&self.floats[at, 0], weight, prices, noise, size, charges)
        else:
            fill_charges(&self.doubles[at, 0], weight, prices, noise, size, charges)
        n = self.nominate(charges, weight, found)
        self.focus(work, at)
        for f in range(n):
            j = found[f]
            costs[f] = weight * (
                self.scorer.exact(work, 0, j) if self.counts is None else self.counts[at, j]
            )
            charges[f] = costs[f] + (prices[j] + noise[j])
            found[f] += first
        self.keep(i, found, costs, charges, n)

    cdef Py_ssize_t nominate(self, double* charges, double weight, int32_t* found) noexcept nogil:
        """Find all that may be on the list or just off it, and return their number."""
        cdef double least[STRANDS]
        cdef Py_ssize_t size = self.lists.size, n = 0, j = 0
        cdef double limit
        cdef int strands[STRANDS]
        cdef int strand, n_strands = 0
        for strand in range(STRANDS):
            least[strand] = charges[size + strand] = INFINITY
        while j < size:
            for strand in range(STRANDS):
                least[strand] = min(charges[j + strand], least[strand])
            j += STRANDS
        limit = first_left_out(least, STRANDS)
        if self.roughness:
            limit = (limit + FLT_MIN) * (1 + 3 * self.roughness)
        if self.floats is not None and 2 * limit > weight * FLT_MAX:  # Squares may have overflowed.
            limit = INFINITY
        for strand in range(STRANDS):
            strands[n_strands] = strand
            n_strands += least[strand] <= limit
        for strand in range(n_strands):
            j = strands[strand]
            while j < size:
                found[n] = j
                n += charges[j] <= limit
                j += STRANDS
        return n

    cdef void keep(
        self, Py_ssize_t i, int32_t* cells, double* costs, const double* charges, Py_ssize_t n
    ) noexcept nogil:
        """List the cheapest of these n cells for row i; on a tie, the first."""
        cdef Shortlist* own = self.lists.of + i
        cdef double bound = first_left_out(charges, n)
        cdef Py_ssize_t ties = LISTED, count = 0, f
        cdef bint is_tie
        for f in range(n):
            ties -= charges[f] < bound
        for f in range(n):
            cells[count], costs[count], is_tie = cells[f], costs[f], charges[f] == bound
            count += (charges[f] < bound) | (is_tie & (ties > 0))
            ties -= is_tie
        for f in range(LISTED):
            own.cells[f] = cells[f if f < count else 0]
            own.costs[f] = costs[f] if f < count else INFINITY
        self.bounds[i] = bound - self.loudest


cdef class Shortlists:
    """For rows with these weights, which are at most 1, among `size` codevectors.

    With `groups`, each group of rows has cells of its own: those of group g are numbered from
    g * size. `bounds` has for each row the least charge off its list, at the prices of its listing.
    """

    def __init__(
        self, Py_ssize_t n_rows, Py_ssize_t size, Py_ssize_t n_cells, weights=None, groups=None
    ):
        if any(given is not None and len(given) != n_rows for given in (weights, groups)):
            raise ValueError("each row needs one weight and one group")
        self.n_rows, self.size, self.weights, self.groups = n_rows, size, weights, groups
        if size * (1 if groups is None else int(groups.view(np.uint32).max()) + 1) > n_cells:
            raise ValueError(f"each group needs {size} cells")
        self.n_cells = n_cells
        self.store, self.bounds = Scratch(1, n_rows * sizeof(Shortlist)), np.zeros(n_rows)
        self.of = <Shortlist*>self.store.of(0)

    def renew(
        self, ids, Scorer scorer not None, Rows rows not None, table, double roughness, prices,
        noise, ThreadPool pool not None,
    ):
        """Make the lists of the rows `ids`. `rows` are those, and `table` has their scores.

        Its relative error is `roughness`. Each row adds a run of `noise` to the prices, so that
        rows which are alike do not all list the same few among cells which are alike.
        """
        cdef Listing job = Listing()
        job.prepare(self, scorer, rows, pool)
        if table.shape != (len(ids), self.size) or rows.size != len(ids):
            raise ValueError("the table needs a row for each id, and a column for each codevector")
        if len(prices) != self.n_cells or len(noise) != 2 * self.size:
            raise ValueError("each cell needs a price, and each codevector two values of noise")
        if ids.view(np.uint32).max() >= self.n_rows:
            raise ValueError(f"the ids must be among the {self.n_rows} rows")
        job.counts = table if table.dtype == np.int32 else None
        job.floats = table if table.dtype == np.float32 else None
        job.doubles = table if job.counts is None and job.floats is None else None
        job.ids, job.prices, job.noise, job.bounds = ids, prices, noise, self.bounds
        job.roughness, job.loudest = roughness, noise.max()
        job.scratch = Scratch(pool.size, 20 * (self.size + STRANDS))
        pool.run(job, rows.size, self.size + LISTED * (20 + 10 * scorer.cost))

    def measure(
        self, Scorer scorer not None, Rows rows not None, labels, costs, ThreadPool pool not None
    ):
        """Keep the lists of all rows, and work out their costs among other codevectors.

        `costs` takes each row's cost in the cell of its label, which must be of its own group.
        """
        cdef Measuring job = Measuring()
        job.prepare(self, scorer, rows, pool)
        if not rows.size == len(labels) == len(costs) == self.n_rows:
            raise ValueError(f"these lists are for {self.n_rows} rows")
        job.labels, job.costs = labels, costs
        pool.run(job, rows.size, LISTED * (5 + 10 * scorer.cost))

    def least_charges(self, prices, ThreadPool pool not None):
        """Of each row, among the cells on its list."""
        cdef Charging job = Charging()
        if len(prices) != self.n_cells:
            raise ValueError("each cell needs a price")
        job.lists, job.prices = self, prices
        job.charges = charges = np.empty(self.n_rows)
        pool.run(job, self.n_rows, LISTED)
        return charges
