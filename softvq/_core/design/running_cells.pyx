"""Cells whose means follow each row that joins or leaves, for Hartigan's method.

A *gap* is a squared distance. Rows are taken LANES at a time, as a *tile*.
"""

from libc.math cimport INFINITY, frexp, ldexp
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from softvq._core.rows.base cimport Rows
from softvq._core.rows.reals cimport RealRows
from softvq._core.rows.sparse cimport ROWS_AHEAD, Entries, SparseRows
from softvq._core.runtime.cpu cimport LANES, Centring, Offers, RealRow, RealRowList
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool

import numpy as np

cdef double FLOAT_ROUNDING = 2.0**-46  # of a squared length: the row's rounding, and its mean's
cdef Py_ssize_t SCALING_ROWS = 16  # The first rows, which are as good as random, set the scale.
# A cell that weighs as much as so many rows gets half of the momentum. Small cells would swing.
cdef double HALF_MOMENTUM_ROWS = 32
cdef Py_ssize_t COLUMNS_AT_ONCE = 32  # are transposed, so that they stay in the cache
cdef double COMPONENT_NS = 0.04, ENTRY_NS = 0.6, ENTRY_CELL_NS = 0.15  # to measure a row


cdef class RunningCells:
    """The interface, which dense and sparse rows implement."""

    cdef int prepare(self, Rows rows, int size, ThreadPool pool) except -1:
        cdef Py_ssize_t i
        self.rows, self.size, self.pool, self.gap_unit = rows, size, pool, 1
        self.n_tiles = (rows.size + LANES - 1) // LANES
        self.weights, self.inverse_weights = np.zeros(size), np.zeros(size, np.float32)
        self.row_weights = np.zeros(self.n_tiles * LANES, np.float32)
        for i in range(rows.size):
            self.weight_unit = max(self.weight_unit, rows.weight(i))
            self.mean_weight += rows.weight(i)
        self.mean_weight /= rows.size
        for i in range(rows.size):
            self.row_weights[i] = <float>(rows.weight(i) / self.weight_unit)
        return 0

    cdef void clear(self) noexcept nogil:
        """Empty all cells."""
        memset(&self.weights[0], 0, self.size * sizeof(double))
        memset(&self.inverse_weights[0], 0, self.size * sizeof(float))

    cdef void focus(self, Py_ssize_t i) noexcept nogil:
        """Make row i the one of which `gap`, `add` and `propose` speak."""

    cdef double gap(self, int cell) noexcept nogil:
        """From the row to the mean of a cell that is not empty."""

    cdef void add(self, int cell, double weight) noexcept nogil:
        """Add so much of the row to a cell, or take it out. Some weight must be left."""
        self.weights[cell] += weight
        self.inverse_weights[cell] = <float>(self.weight_unit / self.weights[cell])

    cdef double lead(self, float momentum) noexcept nogil:
        """Put each mean ahead by this share of its step since the last call, until `fall_back`.

        Returns the error that this adds. Sparse cells stay as they are, since it would take time
        by their columns.
        """
        return 0

    cdef void fall_back(self) noexcept nogil:
        """Make the means those of the cells' rows again."""

    cdef void find_offers(
        self, Py_ssize_t tile, const float* weights, const int32_t* labels, Offers* offers,
        int worker,
    ) noexcept nogil:
        """As the kernel of this name."""

    cdef void propose(self, int trial) noexcept nogil:
        """Make the row the candidate of a trial for the next seed."""

    cdef float try_seed(
        self, Py_ssize_t tile, int trial, const float* before, float* after
    ) noexcept nogil:
        """As the kernel of this name, for a trial's candidate."""


cdef class DenseCells(RunningCells):
    """Real rows and their cells' means, both centred, scaled, and held as float32."""

    # The rows are held twice: across the lanes of tiles for the offers, and one by one for moves.
    cdef Scratch tiles  # one "worker" for each tile
    cdef float[:, ::1] floats
    cdef const float* row
    cdef float[:, ::1] points  # the means, and then the candidates of the trials
    # The means as of the last `lead`, and each one's lead times its weight, which no move changes.
    cdef float[:, ::1] earlier, leads
    cdef double[::1] centre
    cdef Centring centring

    def __init__(self, RealRows rows not None, int size, ThreadPool pool not None):
        cdef Loading job = Loading()
        self.prepare(rows, size, pool)
        self.seed_cost = LANES * COMPONENT_NS * (rows.dim + 6)
        self.offer_cost = size * self.seed_cost
        self.points = np.zeros((size + MAX_SEED_TRIALS, rows.dim), np.float32)
        self.earlier = np.zeros((size, rows.dim), np.float32)
        self.leads = np.zeros((size, rows.dim), np.float32)
        self.find_centring(rows)
        self.tiles = Scratch(self.n_tiles, (rows.dim + 1) * LANES * sizeof(float), False)
        self.floats = np.empty((rows.size, rows.dim), np.float32)
        job.cells, job.lengths = self, np.empty(self.n_tiles)
        pool.run(job, self.n_tiles, LANES * (10 + rows.dim))
        cdef double lengths = 0
        cdef Py_ssize_t tile
        for tile in range(self.n_tiles):
            lengths += job.lengths[tile]
        self.rounding_error = FLOAT_ROUNDING * lengths * self.gap_unit

    cdef int find_centring(self, RealRows rows) except -1:
        """The median of three rows, which one far row cannot drag, and a power of two."""
        cdef double[:, ::1] three = np.empty((3, rows.dim))
        cdef double spread = 0, a, b
        cdef RealRow row
        cdef Py_ssize_t i
        cdef int exponent
        for i in range(3):
            row = rows.real_row(i % rows.size)
            rows.kernels.widen(&row, &three[i, 0])
        for i in range(rows.dim):
            a, b = three[0, i], three[1, i]
            three[0, i] = max(min(a, b), min(max(a, b), three[2, i]))
        self.centre = three[0]
        for i in range(min(SCALING_ROWS, rows.size)):
            row = rows.real_row(i)
            spread = max(spread, rows.kernels.row_gap(&row, &self.centre[0]))
        frexp(spread, &exponent)
        self.centring = Centring(&self.centre[0], NULL, ldexp(1, -(exponent // 2)))
        self.gap_unit = ldexp(1, 2 * (exponent // 2))
        return 0

    cdef double load(self, Py_ssize_t tile) noexcept nogil:
        """Copy a tile's rows, and return the weighted total of their squared lengths.

        The last tile's spare lanes repeat the last row.
        """
        cdef const char* lanes[LANES]
        cdef double scales[LANES]
        cdef double lengths = 0
        cdef RealRow row
        cdef Py_ssize_t i, lane
        for lane in range(LANES):
            i = min(tile * LANES + lane, self.rows.size - 1)
            self.rows.prefetch(min(i + ROWS_AHEAD, self.rows.size - 1))
            row = (<RealRows>self.rows).real_row(i)
            lanes[lane], scales[lane] = self.rows.row(i), self.rows.scale(i)
            if i == tile * LANES + lane:
                lengths += self.rows.weight(i) * self.rows.kernels.centre_floats(
                    &row, &self.centring, &self.floats[i, 0]
                )
        self.rows.kernels.load_reals(
            &row, <RealRowList>lanes, scales, LANES, &self.centring, <float*>self.tiles.of(tile)
        )
        return lengths

    cdef void focus(self, Py_ssize_t i) noexcept nogil:
        self.row = &self.floats[i, 0]

    cdef double gap(self, int cell) noexcept nogil:
        return self.rows.kernels.single_gap(self.row, &self.points[cell, 0], self.rows.dim)

    cdef void add(self, int cell, double weight) noexcept nogil:
        if self.weights[cell] == 0:
            memcpy(&self.points[cell, 0], self.row, self.rows.dim * sizeof(float))
        RunningCells.add(self, cell, weight)
        self.rows.kernels.pull(
            self.row, <float>(weight / self.weights[cell]), self.rows.dim, &self.points[cell, 0]
        )

    cdef double lead(self, float momentum) noexcept nogil:
        cdef int dim = self.rows.dim, cell, c
        cdef double added = 0, half = HALF_MOMENTUM_ROWS * self.mean_weight
        cdef float* mean
        cdef float* earlier
        cdef float* lead
        cdef float weight, share, step
        for cell in range(self.size):
            mean, earlier = &self.points[cell, 0], &self.earlier[cell, 0]
            lead, weight = &self.leads[cell, 0], <float>(self.weights[cell] / self.weight_unit)
            share = <float>(momentum * self.weights[cell] / (self.weights[cell] + half))
            for c in range(dim):
                step = share * (mean[c] - earlier[c])
                earlier[c], lead[c] = mean[c], weight * step
                mean[c] += step
            added += self.weights[cell] * self.rows.kernels.single_gap(mean, earlier, dim)
        return added

    cdef void fall_back(self) noexcept nogil:
        cdef int dim = self.rows.dim, cell, c
        cdef float* mean
        cdef float* lead
        cdef float inverse
        for cell in range(self.size):
            mean, lead = &self.points[cell, 0], &self.leads[cell, 0]
            inverse = self.inverse_weights[cell]
            for c in range(dim):
                mean[c] -= lead[c] * inverse

    cdef void find_offers(
        self, Py_ssize_t tile, const float* weights, const int32_t* labels, Offers* offers,
        int worker,
    ) noexcept nogil:
        self.rows.kernels.find_offers(
            <float*>self.tiles.of(tile), self.rows.dim, &self.points[0, 0],
            &self.inverse_weights[0], self.size, weights, labels, offers,
        )

    cdef void propose(self, int trial) noexcept nogil:
        memcpy(&self.points[self.size + trial, 0], self.row, self.rows.dim * sizeof(float))

    cdef float try_seed(
        self, Py_ssize_t tile, int trial, const float* before, float* after
    ) noexcept nogil:
        return self.rows.kernels.try_seed(
            <float*>self.tiles.of(tile), self.rows.dim, &self.points[self.size + trial, 0],
            &self.row_weights[tile * LANES], before, after,
        )

    def means(self):
        """The means, in the rows' own units."""
        means = np.empty((self.size, self.rows.dim))
        cdef double[:, ::1] out = means
        cdef Py_ssize_t j, c
        for j in range(self.size):
            for c in range(self.rows.dim):
                out[j, c] = self.points[j, c] / self.centring.scale + self.centre[c]
        return means

    def set_means(self, means):
        cdef RealRows given = RealRows(means, self.rows.dim)
        cdef RealRow row
        cdef Py_ssize_t j
        if given.size != self.size:
            raise ValueError(f"there must be {self.size} means")
        for j in range(self.size):
            row = given.real_row(j)
            self.rows.kernels.centre_floats(&row, &self.centring, &self.points[j, 0])


cdef class Loading(Job):
    """An item is a tile; see `DenseCells.load`."""

    cdef DenseCells cells
    cdef double[::1] lengths

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t tile
        for tile in range(start, stop):
            self.lengths[tile] = self.cells.load(tile)


cdef class SparseCells(RunningCells):
    """Sparse rows and their cells' sums S, so that a move takes time by the row's entries.

    The gap from a row x to a cell of weight W is |x|^2 - 2 x.S / W + |S|^2 / W^2.
    """

    cdef SparseRows matrix
    cdef double[:, ::1] sums  # [column][cell]
    cdef double[::1] squares  # |S|^2
    cdef double[::1] lengths  # |x|^2
    cdef double[::1] inverses  # 1 / W, and 0 for an empty cell
    cdef Scratch products  # of a worker's row with each cell's sums
    cdef double per_unit  # 1 / gap_unit
    cdef double[:, ::1] candidates  # those of the trials, dense
    cdef Py_ssize_t proposed[MAX_SEED_TRIALS]
    cdef Py_ssize_t row

    def __init__(self, SparseRows rows not None, int size, ThreadPool pool not None):
        cdef Py_ssize_t i
        self.prepare(rows, size, pool)
        self.matrix, self.sums = rows, np.zeros((rows.dim, size))
        self.squares, self.inverses = np.zeros((2, size))
        self.products = Scratch(pool.size, size * sizeof(double))
        cdef double tile_entries = LANES * (1 + rows.values.shape[0] / rows.starts.shape[0])
        self.seed_cost = tile_entries * ENTRY_NS
        self.offer_cost = tile_entries * (ENTRY_NS + size * ENTRY_CELL_NS)
        self.candidates = np.zeros((MAX_SEED_TRIALS, rows.dim))
        self.lengths, self.gap_unit = np.empty(rows.size), 1e-300
        for i in range(rows.size):
            self.lengths[i] = rows.along(i, NULL)
            self.gap_unit = max(self.gap_unit, self.lengths[i])
        self.per_unit = 1 / self.gap_unit

    cdef void clear(self) noexcept nogil:
        RunningCells.clear(self)
        memset(&self.sums[0, 0], 0, self.sums.shape[0] * self.size * sizeof(double))
        memset(&self.squares[0], 0, self.size * sizeof(double))

    cdef inline void fetch_after(self, Py_ssize_t i) noexcept nogil:
        self.matrix.fetch(self.matrix.row(min(i + ROWS_AHEAD, self.rows.size - 1)))

    cdef void focus(self, Py_ssize_t i) noexcept nogil:
        self.row = i
        self.fetch_after(i)

    cdef inline double gap_of(self, Py_ssize_t i, int cell, double product) noexcept nogil:
        cdef double inverse = self.inverses[cell]
        cdef double gap = self.lengths[i] + inverse * (inverse * self.squares[cell] - 2 * product)
        return max(0.0, gap) * self.per_unit

    cdef double gap(self, int cell) noexcept nogil:
        cdef Entries row = self.matrix.entries(self.row)
        cdef double product = 0
        cdef Py_ssize_t at
        for at in range(row.count):
            product += row.values[at] * self.sums[row.columns[at], cell]
        return self.gap_of(self.row, cell, product)

    cdef void add(self, int cell, double weight) noexcept nogil:
        cdef Entries row = self.matrix.entries(self.row)
        cdef double product = 0
        cdef Py_ssize_t at
        for at in range(row.count):
            product += row.values[at] * self.sums[row.columns[at], cell]
            self.sums[row.columns[at], cell] += weight * row.values[at]
        self.squares[cell] += weight * (2 * product + weight * self.lengths[self.row])
        RunningCells.add(self, cell, weight)
        self.inverses[cell] = 1 / self.weights[cell]

    cdef void find_offers(
        self, Py_ssize_t tile, const float* weights, const int32_t* labels, Offers* offers,
        int worker,
    ) noexcept nogil:
        cdef Entries row
        cdef Py_ssize_t i
        cdef double* products = <double*>self.products.of(worker)
        cdef double cost, divisor
        cdef int lane, cell
        for lane in range(min(<Py_ssize_t>LANES, self.rows.size - tile * LANES)):
            i = tile * LANES + lane
            self.fetch_after(i)
            row = self.matrix.entries(i)
            self.rows.kernels.entry_products(
                row.columns, row.values, row.count, &self.sums[0, 0], self.size, products
            )
            offers.costs[lane], offers.cells[lane] = INFINITY, 0
            for cell in range(self.size):
                cost = self.gap_of(i, cell, products[cell])
                if cell == labels[lane]:
                    offers.own[lane] = <float>cost
                    continue
                divisor = 1 + weights[lane] * self.inverse_weights[cell]
                if cost < offers.costs[lane] * divisor:
                    offers.costs[lane], offers.cells[lane] = <float>(cost / divisor), cell

    cdef void propose(self, int trial) noexcept nogil:
        cdef Entries last = self.matrix.entries(self.proposed[trial])
        cdef Py_ssize_t at
        for at in range(last.count):
            self.candidates[trial, last.columns[at]] = 0
        self.matrix.add(self.row, 1, &self.candidates[trial, 0])
        self.proposed[trial] = self.row

    cdef float try_seed(
        self, Py_ssize_t tile, int trial, const float* before, float* after
    ) noexcept nogil:
        cdef double gap, total = 0
        cdef Py_ssize_t lane, i
        for lane in range(min(<Py_ssize_t>LANES, self.rows.size - tile * LANES)):
            i = tile * LANES + lane
            self.fetch_after(i)
            gap = self.lengths[i] + self.lengths[self.proposed[trial]]
            gap -= 2 * self.matrix.along(i, &self.candidates[trial, 0])
            after[lane] = min(before[lane], <float>(max(0.0, gap) * self.per_unit))
            total += after[lane] * self.row_weights[i]
        return <float>total

    def means(self):
        means = np.empty((self.size, self.rows.dim))
        cdef double[:, ::1] out = means
        cdef Py_ssize_t first = 0, cell, c
        while first < self.rows.dim:
            for cell in range(self.size):
                for c in range(first, min(first + COLUMNS_AT_ONCE, self.rows.dim)):
                    out[cell, c] = self.sums[c, cell] * self.inverses[cell]
            first += COLUMNS_AT_ONCE
        return means

    def set_means(self, const double[:, ::1] means):
        cdef Py_ssize_t first = 0, cell, c
        if means.shape[0] != self.size or means.shape[1] != self.rows.dim:
            raise ValueError(f"there must be {self.size} means of {self.rows.dim} components")
        while first < self.rows.dim:
            for cell in range(self.size):
                for c in range(first, min(first + COLUMNS_AT_ONCE, self.rows.dim)):
                    self.sums[c, cell] = means[cell, c]
            first += COLUMNS_AT_ONCE
        for cell in range(self.size):
            self.squares[cell] = self.rows.kernels.inner(
                &means[cell, 0], &means[cell, 0], self.rows.dim
            )
        self.inverses[:] = 1
