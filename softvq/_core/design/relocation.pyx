"""Relocation: moving codevectors from cells that are cheap to merge to cells that gain by a cut.

Modified LBG (Patanè & Russo 2001) and the default method use it; trial_cuts.pyx prices the cuts.
With L neighbours for each cell it takes O(M L D + M log M) time, and O(M + D) memory.
"""

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from softvq._core.rows.reals cimport RealRows
from softvq._core.runtime.cpu cimport RealRow
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool

import numpy as np

# These shares of the cells are tried for a cut: those with the most error, and the loosest of the
# others. A loose cell may be two small clusters.
cdef double COSTLY_SHARE = 0.22, LOOSE_SHARE = 0.1
cdef double CARVINGS_PER_CELL = 0.05  # on average at most, since each holds two means in memory
cdef int64_t PLACE_MASK = (1 << 29) - 1  # the bits of a double's fraction that a float32 lacks


def choose_trials(
    const double[::1] weights, const double[::1] errors, int max_carvings, double least_error
):
    """The cells whose cuts are worth trying, and how many of the last ones are to be *carved*.

    A cell with several times the mean error may hold many clusters, as the bin of leftover rows
    does in sparse data. It gets a carving for each time beyond the first. A cell is tried only
    if its error is above `least_error`.
    """
    cdef Py_ssize_t size = errors.shape[0], n_worthy = 0, n, i, count
    for i in range(size):
        n_worthy += errors[i] > least_error
    cdef Py_ssize_t n_costly = min(n_worthy, <Py_ssize_t>(COSTLY_SHARE * size) + 2)
    cdef Py_ssize_t n_cuts = min(n_worthy, n_costly + <Py_ssize_t>(LOOSE_SHARE * size) + 2)
    cdef Py_ssize_t room = n_cuts + max_carvings + <Py_ssize_t>(CARVINGS_PER_CELL * size)
    cdef const int64_t[::1] by_error = ordered(&errors[0], size, -1), by_looseness
    cdef double[::1] looseness = np.empty(size)
    cdef double total = 0
    tried = np.empty(room, np.int32)
    cdef int32_t[::1] cells = tried
    for i in range(size):
        total += errors[i]
        looseness[i] = errors[by_error[i]] / max(weights[by_error[i]], 1e-300)
    by_looseness = ordered(&looseness[0] + n_costly, n_worthy - n_costly, -1)
    for i in range(n_cuts):
        cells[i] = by_error[i if i < n_costly else n_costly + by_looseness[i - n_costly]]
    n = n_cuts
    for i in range(n_worthy):
        count = min(max_carvings, <int>(errors[by_error[i]] * (size / max(total, 1e-290)) - 1))
        if count <= 0 or n + count > room:
            break
        cells[n:n + count] = by_error[i]
        n += count
    return tried[:n], n - n_cuts


def discount_repeats(const int32_t[::1] cut, double[::1] gains, halves, Py_ssize_t size):
    """Keep two cuts that take the same rows off one of `size` cells from both counting; in place.

    The lesser gain falls as far as its lighter half is nearer to the other's than to its own
    heavier half.
    """
    cdef RealRows means = RealRows(halves.reshape(2 * len(halves), -1), halves.shape[2])
    cdef int32_t[::1] last = np.full(size, -1, np.int32), before = np.empty(len(cut), np.int32)
    cdef const double[::1] whole = np.array(gains)
    cdef double[::1] lighter = np.empty(means.dim)
    cdef Py_ssize_t t, other, lesser
    cdef RealRow row
    cdef double apart, reach
    for t in range(cut.shape[0]):
        if whole[t] <= 0:  # Its halves may not be set.
            continue
        other = before[t] = last[cut[t]]
        last[cut[t]] = t
        while other >= 0:
            lesser = t if whole[t] <= whole[other] else other
            row = means.real_row(2 * lesser + 1)
            means.kernels.widen(&row, &lighter[0])
            row = means.real_row(2 * (t + other - lesser) + 1)
            apart = means.kernels.row_gap(&row, &lighter[0])
            row = means.real_row(2 * lesser)
            reach = means.kernels.row_gap(&row, &lighter[0])
            if apart < reach:
                gains[lesser] = min(gains[lesser], whole[lesser] * (apart / reach))
            other = before[other]


cdef class MergePricing(Job):
    """An item is a cell; see `cheapest_merges`."""

    cdef RealRows means
    cdef const double[::1] weights
    cdef const int32_t[:, :] neighbours
    cdef double[::1] costs
    cdef int32_t[::1] partners
    cdef Scratch scratch
    cdef bint binary

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef double* own = <double*>self.scratch.of(worker)
        cdef RealRow row
        cdef Py_ssize_t a, i
        cdef int32_t b
        cdef double cost
        for a in range(start, stop):
            if self.weights[a] == 0:
                self.costs[a], self.partners[a] = 0, a
                continue
            self.costs[a], row = INFINITY, self.means.real_row(a)
            self.means.kernels.widen(&row, own)
            for i in range(self.neighbours.shape[1]):
                b = self.neighbours[a, i]
                if b != a and self.weights[b] > 0:
                    cost = self.price(own, self.weights[a], b)
                    if cost < self.costs[a]:
                        self.costs[a], self.partners[a] = cost, b

    cdef double price(self, double* own, double weight, Py_ssize_t b) noexcept nogil:
        """The rise in error on merging cell b with the mean `own`, of this weight.

        `own` has room for two means; the second is overwritten.
        """
        cdef RealRow other = self.means.real_row(b)
        cdef double its_weight = self.weights[b]
        if not self.binary:
            return self.means.kernels.row_gap(&other, own) / (1 / weight + 1 / its_weight)
        self.means.kernels.widen(&other, own + other.dim)
        return self.means.kernels.outvoted(
            own, 2 * weight, weight, own + other.dim, 2 * its_weight, its_weight, other.dim
        )


def cheapest_merges(means, weights, neighbours, bint binary, ThreadPool pool):
    """Each cell's cheapest merge with a neighbour: cost and partner. An empty cell is its own."""
    cdef MergePricing job = MergePricing()
    job.means = RealRows(means, means.shape[1])
    job.weights, job.neighbours, job.binary = weights, neighbours, binary
    job.costs = costs = np.empty(len(means))
    job.partners = partners = np.zeros(len(means), np.int32)
    job.scratch = Scratch(pool.size, 2 * means.shape[1] * sizeof(double))
    pool.run(job, len(means), neighbours.shape[1] * (5 + 0.1 * means.shape[1]))
    return costs, partners


cdef class MoveMaking(Job):
    """An item is a move; see `make_moves`."""

    cdef RealRows means, halves
    cdef const double[::1] weights
    cdef const Py_ssize_t[::1] freed, merge_targets, places
    cdef const int32_t[::1] cut
    cdef Scratch scratch

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef int dim = self.means.dim, c
        cdef double* merged = <double*>self.scratch.of(worker)
        cdef Py_ssize_t i, freed, target, place
        cdef double together
        cdef RealRow row
        for i in range(start, stop):
            freed, target, place = self.freed[i], self.merge_targets[i], self.places[i]
            together = self.weights[freed] + self.weights[target]
            if together > 0:
                row = self.means.real_row(target)
                self.means.kernels.widen(&row, merged)
                self.means.kernels.widen(&row, merged + dim)
                row = self.means.real_row(freed)
                self.means.kernels.add_deviation(
                    &row, self.weights[freed] / together, merged + dim, merged
                )
                if self.means.row_bytes == dim * <Py_ssize_t>sizeof(double):
                    memcpy(<void*>self.means.row(target), merged, self.means.row_bytes)
                else:
                    for c in range(dim):
                        (<float*>self.means.row(target))[c] = <float>merged[c]
            self.copy(2 * place + 1, freed)
            if i == 0 or not self.is_repeat(i):
                self.copy(2 * place, self.cut[place])

    cdef inline void copy(self, Py_ssize_t half, Py_ssize_t cell) noexcept nogil:
        memcpy(<void*>self.means.row(cell), self.halves.row(half), self.means.row_bytes)

    cdef inline bint is_repeat(self, Py_ssize_t i) noexcept nogil:
        """Whether move i cuts the same cell as the move before it."""
        return self.cut[self.places[i]] == self.cut[self.places[i - 1]]


def make_moves(means, weights, freed, merge_targets, cut, places, halves, ThreadPool pool):
    """Merge the cells `freed` into their targets, and cut the cells `cut[places]`; in place.

    A cut cell takes the heavier of its `halves[places]`, and the freed one the lighter. Moves
    into the same cell must follow one another.
    """
    cdef MoveMaking job = MoveMaking()
    if len(freed) == 0:
        return
    if halves.dtype != means.dtype or means.itemsize < 4 or not means.flags.writeable:
        raise ValueError("the means must be writable floats, and the halves of their dtype")
    job.means = RealRows(means, means.shape[1])
    job.halves = RealRows(halves.reshape(2 * len(halves), means.shape[1]), means.shape[1])
    job.weights, job.freed, job.merge_targets = weights, freed, merge_targets
    job.cut, job.places = cut, places
    job.scratch = Scratch(pool.size, 2 * means.shape[1] * sizeof(double))
    pool.run(job, len(freed), 2 * means.shape[1])


cdef enum:  # what has been done with a cell
    UNTOUCHED
    CARVED  # it has given up slivers, and may give more
    USED


def match_moves(
    const int32_t[::1] cut, const double[::1] gains, const uint8_t[::1] slivers,
    const double[::1] costs, const int32_t[::1] partners, families=None, bint into_cut=False,
):
    """Pay for the best cuts with the cheapest merges while they gain; within `families`, if given.

    No cell is used twice, except that one may give up several `slivers`, cuts that leave most of
    it, and that with `into_cut` a cell may take the rows of the one that is freed to cut it.
    Returns, in the order of the cut cells, each move's place in `cut`, the cell that is freed, the
    one that takes its rows, and the cut cell; and last the total profit.
    """
    cdef Py_ssize_t size = costs.shape[0], n_made = 0, i, t, a, open_cell
    cdef const int64_t[::1] by_cost = ordered(&costs[0], size, 1)
    cdef const int64_t[::1] by_gain = ordered(&gains[0], gains.shape[0], -1)
    cdef const int32_t[::1] family = np.zeros(size, np.int32) if families is None else families
    # For each cell: its state; the cheapest merge of the family of that number; and the merge of
    # its own family that follows its own.
    cdef int32_t[:, ::1] notes = np.zeros((3, size), np.int32)
    cdef int32_t[::1] state = notes[0], cheapest = notes[1], following = notes[2]
    cdef double profit = 0
    moves = np.empty((4, cut.shape[0]), np.intp)
    cdef Py_ssize_t[:, ::1] made = moves
    cheapest[:] = -1
    for i in range(size - 1, -1, -1):
        a = by_cost[i]
        following[a], cheapest[family[a]] = cheapest[family[a]], a
    for i in range(by_gain.shape[0]):
        t = by_gain[i]
        if state[cut[t]] == USED or (state[cut[t]] == CARVED and not slivers[t]):
            continue
        open_cell = cut[t] if into_cut and state[cut[t]] == UNTOUCHED else -1
        state[cut[t]] = CARVED if slivers[t] else USED
        a = cheapest[family[cut[t]]]
        while a >= 0 and (state[a] or (state[partners[a]] and partners[a] != open_cell)):
            a = following[a]
        cheapest[family[cut[t]]] = a
        if a >= 0 and costs[a] < gains[t]:
            state[a] = state[partners[a]] = USED
            made[0, n_made], made[1, n_made] = t, a
            made[2, n_made], made[3, n_made] = partners[a], cut[t]
            profit += gains[t] - costs[a]
            n_made += 1
    return *moves.take(moves[3, :n_made].argsort(kind="stable"), axis=1), profit


def stable_order(const double[::1] values):
    """The order of ascending values, judged in float32's precision; equal ones keep theirs."""
    return ordered(&values[0], values.shape[0], 1)


cdef ordered(const double* values, Py_ssize_t n, double sign):
    """The `stable_order` of n values times `sign`.

    A value's bits and its place make one integer, and such keys sort far faster than doubles do
    in a stable sort.
    """
    keys = np.empty(n, np.int64)
    cdef int64_t[::1] key = keys
    cdef double value
    cdef int64_t bits
    cdef Py_ssize_t i
    for i in range(n):
        value = sign * values[i]
        memcpy(&bits, &value, sizeof(double))
        key[i] = (bits if bits >= 0 else bits ^ INT64_MAX) & ~PLACE_MASK | i
    keys.sort()
    for i in range(n):
        key[i] &= PLACE_MASK
    return keys
