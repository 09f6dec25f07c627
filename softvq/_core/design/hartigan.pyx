"""Hartigan's method (Hartigan & Wong 1979): single rows move between cells.

A row of weight w adds w W / (W + w) times its squared distance to the error of a cell of weight W
that it joins, so each move is priced exactly. In a sweep, threads find the best offer for each row
of a batch, and one prices the promising ones again and takes them. It takes O(N M D) time.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from softvq._core.design.running_cells cimport MAX_SEED_TRIALS, RunningCells
from softvq._core.runtime.cpu cimport LANES, Offers
from softvq._core.runtime.rng cimport random_unit
from softvq._core.runtime.thread_pool cimport Job

import numpy as np

cdef Py_ssize_t BATCHES = 16  # in a sweep. With fewer, more offers are stale when their turn comes.
# A row stays if the rest of its cell has under this share of the weight, since the mean of that
# rest would be lost in rounding.
cdef double MIN_REST_SHARE = 1e-3
cdef double MAX_MARGIN = 0.5  # With more heat than this, well separated clusters would melt.


cdef class Offering(Job):
    """Finds the rows' offers. An item is a tile, counted from `first`."""

    cdef RunningCells cells
    cdef Py_ssize_t first
    cdef const int32_t* labels  # Without them, rows have no cell and no weight.
    # For each row: its best other cell, the cost of that offer, and the gap to its own mean.
    cdef int32_t[::1] offered
    cdef float[::1] costs, gaps

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef float weightless[LANES]
        cdef int32_t homeless[LANES]
        cdef Offers offers
        cdef Py_ssize_t tile, at
        memset(&offers, 0, sizeof(offers))
        memset(weightless, 0, sizeof(weightless))
        memset(homeless, -1, sizeof(homeless))
        for tile in range(self.first + start, self.first + stop):
            at = tile * LANES
            if self.labels == NULL:
                self.cells.find_offers(tile, weightless, homeless, &offers, worker)
            else:
                self.cells.find_offers(
                    tile, &self.cells.row_weights[at], self.labels + at, &offers, worker
                )
            memcpy(&self.offered[at], offers.cells, sizeof(offers.cells))
            memcpy(&self.costs[at], offers.costs, sizeof(offers.costs))
            memcpy(&self.gaps[at], offers.own, sizeof(offers.own))


cdef class SeedTrials(Job):
    """Measures the rows against the candidates for the next seed. An item is a tile."""

    cdef RunningCells cells
    cdef int count, kept  # the trials; the slot of the seeds so far, which they leave out
    cdef float[:, ::1] gaps  # [slot][row]
    cdef double[:, ::1] errors  # [slot][tile + 1]

    cdef inline int slot(self, int trial) noexcept nogil:
        return trial + (trial >= self.kept)

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t tile
        cdef int trial
        for tile in range(start, stop):
            for trial in range(self.count):
                self.errors[self.slot(trial), tile + 1] = self.cells.try_seed(
                    tile,
                    trial,
                    &self.gaps[self.kept, tile * LANES],
                    &self.gaps[self.slot(trial), tile * LANES],
                )

    cdef double add_up(self, int slot) noexcept nogil:
        """Make a slot's errors a running total by tiles, and return the whole."""
        cdef Py_ssize_t tile
        for tile in range(self.cells.n_tiles):
            self.errors[slot, tile + 1] += self.errors[slot, tile]
        return self.errors[slot, self.cells.n_tiles]


cdef inline void claim(
    int32_t cell, const float[::1] after, const float[::1] before, int32_t[::1] labels
) noexcept nogil:
    """Label the rows that a new seed has come nearer to. Its cell has the highest number so far."""
    cdef const float* now = &after[0]
    cdef const float* then = &before[0]
    cdef int32_t* label = &labels[0]
    cdef Py_ssize_t i
    for i in range(labels.shape[0]):
        label[i] = max(label[i], cell & -<int32_t>(now[i] < then[i]))


cdef class Sweeper:
    """The rows of `cells`, each in one of them. `seed` or `assign` makes the first partition."""

    cdef readonly RunningCells cells
    # The error that the rows had in the last sweep, and by how much its moves lowered that. Both
    # are infinite until a partition has been swept.
    cdef readonly double error, gain
    cdef bint is_falling  # Whether that sweep was cold, and found less error than the one before.
    cdef int32_t[::1] cell_of  # of each row, and of the last tile's spare lanes
    cdef Offering offers  # as of the last sweep
    cdef uint64_t state

    def __init__(self, RunningCells cells not None, uint64_t seed):
        self.cells, self.state, self.offers = cells, seed, Offering()
        self.offers.cells = cells
        self.cell_of, self.offers.offered = np.zeros((2, cells.n_tiles * LANES), np.int32)
        self.offers.gaps, self.offers.costs = np.zeros((2, cells.n_tiles * LANES), np.float32)

    @property
    def labels(self):
        return np.array(self.cell_of[:self.cells.rows.size])

    @labels.setter
    def labels(self, labels):
        if len(labels) != self.cells.rows.size or labels.view(np.uint32).max() >= self.cells.size:
            raise ValueError(f"each row needs one of the {self.cells.size} cells")
        np.asarray(self.cell_of)[:len(labels)] = labels
        self.fill_cells()

    def totals(self):
        """The cells' weights, and as of the last sweep their errors and the rows' gaps."""
        errors, gaps = np.zeros(self.cells.size), np.empty(self.cells.rows.size)
        cdef double[::1] error_of = errors, gap_of = gaps
        cdef Py_ssize_t i
        for i in range(self.cells.rows.size):
            gap_of[i] = self.offers.gaps[i] * self.cells.gap_unit
            error_of[self.cell_of[i]] += self.cells.rows.weight(i) * gap_of[i]
        return np.array(self.cells.weights), errors, gaps

    def margin(self):
        """By what share a row's best offer costs more than leaving saves, on average."""
        cdef double total = 0, whole, cost, saving
        cdef Py_ssize_t i
        for i in range(self.cells.rows.size):
            whole = self.cells.weights[self.cell_of[i]]
            cost = self.offers.costs[i] * (whole - self.cells.rows.weight(i))
            saving = self.offers.gaps[i] * whole
            total += min(max(0.0, cost / saving - 1), MAX_MARGIN) if saving else MAX_MARGIN
        return total / self.cells.rows.size

    def neighbours(self, int count):
        """For each cell, up to `count` others that were the best offers of its first rows.

        The cell itself fills the rest of its list.
        """
        lists = np.empty((self.cells.size, count), np.int32)
        cdef int32_t[:, ::1] near = lists
        cdef Py_ssize_t i
        cdef int cell, place
        for cell in range(self.cells.size):
            near[cell, :] = cell
        for i in range(self.cells.rows.size):
            cell = self.cell_of[i]
            for place in range(count):
                if near[cell, place] == cell:
                    near[cell, place] = self.offers.offered[i]
                if near[cell, place] == self.offers.offered[i]:
                    break
        return lists

    def seed(self, int trials):
        """Greedy k-means++ (Arthur & Vassilvitskii 2007): each seed is the best of some trials,
        whose rows are drawn by their error. Every row then joins the nearest seed."""
        cdef RunningCells cells = self.cells
        cdef SeedTrials job = SeedTrials()
        cdef Py_ssize_t drawn[MAX_SEED_TRIALS]
        cdef Py_ssize_t i
        cdef int cell, trial, best
        cdef double error, least
        trials = max(1, min(trials, <int>MAX_SEED_TRIALS))
        job.cells, job.kept = cells, trials
        job.gaps = np.ones((trials + 1, cells.n_tiles * LANES), np.float32)
        job.errors = np.zeros((trials + 1, cells.n_tiles + 1))
        self.cell_of[:] = 0
        for i in range(cells.rows.size):
            job.errors[job.kept, i // LANES + 1] += cells.row_weights[i]
        job.add_up(job.kept)
        for cell in range(cells.size):
            job.count, best, least = trials if cell else 1, 0, INFINITY
            for trial in range(job.count):
                drawn[trial] = self.draw(&job.gaps[job.kept, 0], &job.errors[job.kept, 0])
                cells.focus(drawn[trial])
                cells.propose(trial)
            if cell == 0:
                job.gaps[job.kept, :] = INFINITY
            cells.pool.run(job, cells.n_tiles, job.count * cells.seed_cost)
            for trial in range(job.count):
                error = job.add_up(job.slot(trial))
                if error < least:
                    best, least = trial, error
            claim(cell, job.gaps[job.slot(best)], job.gaps[job.kept], self.cell_of)
            job.kept = job.slot(best)
        self.fill_cells()

    cdef Py_ssize_t draw(self, const float* gaps, const double* errors) noexcept nogil:
        """A row, by its weight times its gap. `errors` holds their running total by tiles."""
        cdef double left = random_unit(&self.state) * errors[self.cells.n_tiles]
        cdef Py_ssize_t low = 0, high = self.cells.n_tiles, middle, i = 0
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if errors[middle] < left else (low, middle)
        left -= errors[low]
        for i in range(low * LANES, min((low + 1) * LANES, self.cells.rows.size)):
            left -= gaps[i] * self.cells.row_weights[i]
            if left < 0:
                break
        return i

    def assign(self, means):
        """Let every row join the nearest of these means."""
        self.cells.set_means(means)
        self.offers.first, self.offers.labels = 0, NULL
        self.cells.pool.run(self.offers, self.cells.n_tiles, self.cells.offer_cost)
        self.cell_of[:] = self.offers.offered
        self.fill_cells()

    cdef void fill_cells(self) noexcept:
        cdef Py_ssize_t i
        self.error = self.gain = INFINITY
        self.is_falling = False
        with nogil:
            self.cells.clear()
            for i in range(self.cells.rows.size):
                self.cells.focus(i)
                self.cells.add(self.cell_of[i], self.cells.rows.weight(i))

    def sweep(self, double heat=0, float momentum=0):
        """Offer each row a move. No cell is emptied.

        With `heat`, a row's own cell seems farther by chance, by up to this share. With `momentum`,
        moves are priced as if each mean had gone on by this share of its step in the last sweep,
        unless the error has risen. The gain is then by those prices.
        """
        cdef RunningCells cells = self.cells
        cdef double error = -cells.lead(momentum if self.is_falling else 0), gain = 0
        cdef double weight, whole, rest, allowance
        cdef Offering offers = self.offers
        cdef Py_ssize_t batch = (cells.n_tiles + BATCHES - 1) // BATCHES, end, i
        offers.first, offers.labels = 0, &self.cell_of[0]
        while offers.first < cells.n_tiles:
            end = min(offers.first + batch, cells.n_tiles)
            cells.pool.run(offers, end - offers.first, cells.offer_cost)
            with nogil:
                for i in range(offers.first * LANES, min(end * LANES, cells.rows.size)):
                    weight, whole = cells.rows.weight(i), cells.weights[self.cell_of[i]]
                    rest, allowance = whole - weight, whole
                    error += weight * offers.gaps[i]
                    if heat:
                        allowance *= 1 + heat * random_unit(&self.state)
                    if offers.costs[i] * rest < offers.gaps[i] * allowance:
                        if rest > MIN_REST_SHARE * whole:
                            gain += self.offer(i, offers.offered[i], allowance / whole)
            offers.first = end
        cells.fall_back()
        self.is_falling = not heat and error * cells.gap_unit < self.error
        self.error, self.gain = error * cells.gap_unit, INFINITY if heat else gain * cells.gap_unit

    cdef inline double offer(self, Py_ssize_t i, int cell, double allowance) noexcept nogil:
        """Move row i if that costs under `allowance` times what it saves; return the gain."""
        cdef int own = self.cell_of[i]
        cdef double weight = self.cells.rows.weight(i)
        cdef double leaving = self.cells.weights[own], joining = self.cells.weights[cell]
        self.cells.focus(i)
        cdef double saving = self.cells.gap(own) * leaving / (leaving - weight)
        cdef double cost = self.cells.gap(cell) * joining / (joining + weight)
        if not cost < saving * allowance:
            return 0
        self.cells.add(own, -weight)
        self.cells.add(cell, weight)
        self.cell_of[i] = cell
        return weight * (saving - cost)
