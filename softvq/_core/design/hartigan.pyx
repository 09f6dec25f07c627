"""Hartigan's method (Hartigan & Wong 1979): single rows move between cells.

A row of weight w adds w W / (W + w) times its squared distance to the error of a cell of weight W
that it joins, so each move is priced exactly. A sweep finds the best offer for each row of a tile
at once, and prices a promising one again before it is taken. It takes O(N M D) time.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t

from softvq._core.design.running_cells cimport MAX_SEED_TRIALS, RunningCells
from softvq._core.runtime.cpu cimport LANES, Offers
from softvq._core.runtime.rng cimport random_unit

import numpy as np

cdef Py_ssize_t PRODUCTS_AT_ONCE = 2**22  # for each lane. Ctrl-C is noticed after this many.
# A row stays if the rest of its cell has under this share of the weight, since the mean of that
# rest would be lost in rounding.
cdef double MIN_REST_SHARE = 1e-3
cdef double MAX_MARGIN = 0.5  # With more heat than this, well separated clusters would melt.


cdef class Sweeper:
    """The rows of `cells`, each in one of them. `seed` or `assign` makes the first partition."""

    cdef readonly RunningCells cells
    # The error that the rows had in the last sweep, and by how much its moves lowered that. Both
    # are infinite until a partition has been swept.
    cdef readonly double error, gain
    cdef int32_t[::1] cell_of  # of each row, and of the last tile's spare lanes
    cdef int32_t[::1] offered  # the best other cell of each, as of the last sweep
    cdef float[::1] gaps, costs  # from each row to its mean, and of that offer
    cdef uint64_t state
    cdef Py_ssize_t period  # tiles between two looks for Ctrl-C

    def __init__(self, RunningCells cells not None, uint64_t seed):
        self.cells, self.state = cells, seed
        self.cell_of, self.offered = np.zeros((2, cells.n_tiles * LANES), np.int32)
        self.gaps, self.costs = np.zeros((2, cells.n_tiles * LANES), np.float32)
        self.period = 1 + PRODUCTS_AT_ONCE // (<Py_ssize_t>cells.size * (cells.rows.dim + 16))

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
            gap_of[i] = self.gaps[i] * self.cells.gap_unit
            error_of[self.cell_of[i]] += self.cells.rows.weight(i) * gap_of[i]
        return np.array(self.cells.weights), errors, gaps

    def margin(self):
        """By what share a row's best offer costs more than leaving saves, on average."""
        cdef double total = 0, whole, cost, saving
        cdef Py_ssize_t i
        for i in range(self.cells.rows.size):
            whole = self.cells.weights[self.cell_of[i]]
            cost, saving = self.costs[i] * (whole - self.cells.rows.weight(i)), self.gaps[i] * whole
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
                    near[cell, place] = self.offered[i]
                if near[cell, place] == self.offered[i]:
                    break
        return lists

    cdef inline int look_for_interrupt(self, Py_ssize_t tile) except -1 nogil:
        if tile % self.period == self.period - 1:
            with gil:
                PyErr_CheckSignals()
        return 0

    def seed(self, int trials):
        """Greedy k-means++ (Arthur & Vassilvitskii 2007): each seed is the best of some trials,
        whose rows are drawn by their error. Every row then joins the nearest seed."""
        cdef RunningCells cells = self.cells
        trials = max(1, min(trials, <int>MAX_SEED_TRIALS))
        # For each trial and for the seeds so far: the rows' gaps, and the tiles' errors.
        cdef float[:, ::1] gaps = np.ones((trials + 1, cells.n_tiles * LANES), np.float32)
        cdef double[:, ::1] errors = np.zeros((trials + 1, cells.n_tiles + 1))
        cdef Py_ssize_t drawn[MAX_SEED_TRIALS]
        cdef Py_ssize_t tile, i
        cdef int cell, trial, best, slot, kept = trials, count
        with nogil:
            cells.clear()
            for i in range(cells.rows.size):
                errors[kept, i // LANES + 1] += cells.row_weights[i]
            for tile in range(cells.n_tiles):
                errors[kept, tile + 1] += errors[kept, tile]
            for cell in range(cells.size):
                count, best = trials if cell else 1, 0
                for trial in range(count):
                    drawn[trial] = self.draw(&gaps[kept, 0], &errors[kept, 0])
                    cells.focus(drawn[trial])
                    cells.propose(trial)
                if cell == 0:
                    gaps[kept, :] = INFINITY
                for tile in range(cells.n_tiles):
                    for trial in range(count):
                        slot = trial + (trial >= kept)
                        errors[slot, tile + 1] = errors[slot, tile] + cells.try_seed(
                            tile, trial, &gaps[kept, tile * LANES], &gaps[slot, tile * LANES]
                        )
                for trial in range(count):
                    if (
                        errors[trial + (trial >= kept), cells.n_tiles]
                        < errors[best + (best >= kept), cells.n_tiles]
                    ):
                        best = trial
                kept = best + (best >= kept)
                cells.focus(drawn[best])
                cells.add(cell, 1)
        self.join_nearest()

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
        self.join_nearest()

    cdef int join_nearest(self) except -1:
        cdef RunningCells cells = self.cells
        cdef float weightless[LANES]
        cdef int32_t homeless[LANES]
        cdef Offers offers
        cdef Py_ssize_t tile, i
        with nogil:
            for i in range(LANES):
                weightless[i], homeless[i] = 0, -1
            for tile in range(cells.n_tiles):
                self.look_for_interrupt(tile)
                cells.find_offers(tile, weightless, homeless, &offers)
                for i in range(LANES):
                    self.cell_of[tile * LANES + i] = offers.cells[i]
        self.fill_cells()
        return 0

    cdef void fill_cells(self) noexcept:
        cdef Py_ssize_t i
        self.error = self.gain = INFINITY
        with nogil:
            self.cells.clear()
            for i in range(self.cells.rows.size):
                self.cells.focus(i)
                self.cells.add(self.cell_of[i], self.cells.rows.weight(i))

    def sweep(self, double heat=0):
        """Offer each row a move.

        With `heat`, a row's own cell seems farther by chance, by up to this share. No cell is
        emptied.
        """
        cdef RunningCells cells = self.cells
        cdef double error = 0, gain = 0, weight, whole, rest, allowance
        cdef Offers offers
        cdef Py_ssize_t tile, first, i
        with nogil:
            for tile in range(cells.n_tiles):
                self.look_for_interrupt(tile)
                first = tile * LANES
                cells.find_offers(tile, &cells.row_weights[first], &self.cell_of[first], &offers)
                for i in range(first, min(first + LANES, cells.rows.size)):
                    weight, whole = cells.rows.weight(i), cells.weights[self.cell_of[i]]
                    rest, allowance = whole - weight, whole
                    self.gaps[i], self.offered[i] = offers.own[i - first], offers.cells[i - first]
                    self.costs[i] = offers.costs[i - first]
                    error += weight * self.gaps[i]
                    if heat:
                        allowance *= 1 + heat * random_unit(&self.state)
                    if self.costs[i] * rest < self.gaps[i] * allowance:
                        if rest > MIN_REST_SHARE * whole:
                            gain += self.offer(i, self.offered[i], allowance / whole)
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
