"""An auction for the places in cells of limited size (Bertsekas & Castañón 1989).

A row bids for the cell whose charge is least; `shortlists.pyx` defines charges. It bids the price
at which its second choice would do as well, and a *step* more. A full cell keeps the highest bids,
and the lowest of those is its price. So prices only rise, and every row that has a place is within
a step of its best. A bid takes O(log C) time for a cap of C, and memory is O(N + M).
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport calloc, free, realloc

from softvq._core.runtime.cpu cimport prefetch_row
from softvq._core.runtime.thread_pool cimport Job, ThreadPool
from softvq._core.search.shortlists cimport LISTED, Shortlist, Shortlists

import numpy as np

# A row stops bidding when a cell off its list may be cheaper by so many steps.
cdef double MAX_REGRET_STEPS = 3
cdef Py_ssize_t BIDS_AT_ONCE = 2**16  # Ctrl-C is noticed after this many.
cdef Py_ssize_t ROWS_AHEAD = 8  # The list of a waiting row is fetched so many turns before its own.
cdef int MAX_SETTLING_PASSES = 16


cdef struct Bid:
    double amount
    int32_t row


cdef struct Cell:
    Bid* bids  # Once the cell is full, they are a heap with the lowest first.
    int32_t count, room


cdef struct Choice:
    int place  # on the row's list; -1 if that has run out
    double amount  # that it bids


cdef inline Choice choose(
    const Shortlist* own, double bound, const double* prices, double step
) noexcept nogil:
    cdef double best = INFINITY, second = bound + MAX_REGRET_STEPS * step, limit = second, charge
    cdef int chosen = 0, place
    for place in range(LISTED):
        charge = own.costs[place] + prices[own.cells[place]]
        chosen = place if charge < best else chosen
        second = min(max(charge, best), second)
        best = min(charge, best)
    second = best if second == INFINITY else second  # There is only one cell.
    charge = prices[own.cells[chosen]] + (second - best + step)
    return Choice(chosen if best <= limit else -1, charge)


cdef inline void sift(Bid* heap, Py_ssize_t n, Py_ssize_t at, Bid bid) noexcept nogil:
    """Put a bid in the heap's place `at`, or as far below that as it belongs."""
    cdef Py_ssize_t child = 2 * at + 1
    while child < n:
        child += heap[min(child + 1, n - 1)].amount < heap[child].amount
        if heap[child].amount >= bid.amount:
            break
        heap[at], at, child = heap[child], child, 2 * child + 1
    heap[at] = bid


cdef class Choosing(Job):
    """All rows choose at once. An item is a row."""

    cdef Auction auction
    cdef double step
    cdef double[::1] amounts

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Choice choice
        cdef Py_ssize_t i
        for i in range(start, stop):
            choice = self.auction.choice_of(i, self.step)
            self.amounts[i] = choice.amount
            self.auction.note(i, choice)


cdef class Auction:
    """The rows of `lists`, in cells of at most `cap`.

    `labels` and `costs` are those of each row's last bid. `prices` may be changed before `open`.
    """

    cdef readonly object prices, labels, costs
    cdef readonly Py_ssize_t n_waiting  # the rows that have no place
    cdef Shortlists lists
    cdef ThreadPool pool
    cdef int32_t cap
    cdef Cell* cells
    cdef Py_ssize_t n_cells  # that have been allocated
    cdef double[::1] price_of, cost_of
    cdef const double[::1] bound_of
    cdef int32_t[::1] label_of, queue

    def __init__(self, Shortlists lists not None, Py_ssize_t cap, ThreadPool pool not None):
        if cap < 1:
            raise ValueError("a cell must have room for a row")
        self.lists, self.cap, self.pool = lists, min(cap, lists.n_rows), pool
        self.price_of = self.prices = np.zeros(lists.n_cells)
        self.cost_of = self.costs = np.zeros(lists.n_rows)
        self.label_of = self.labels = np.zeros(lists.n_rows, np.int32)
        self.bound_of, self.queue = lists.bounds, np.empty(lists.n_rows, np.int32)
        self.cells = <Cell*>calloc(lists.n_cells, sizeof(Cell))
        if self.cells == NULL:
            raise MemoryError
        self.n_cells = lists.n_cells

    def __dealloc__(self):
        for j in range(self.n_cells):
            free(self.cells[j].bids)
        free(self.cells)

    cdef inline Choice choice_of(self, Py_ssize_t i, double step) noexcept nogil:
        return choose(self.lists.of + i, self.bound_of[i], &self.price_of[0], step)

    cdef inline void note(self, Py_ssize_t i, Choice choice) noexcept nogil:
        self.label_of[i] = -1 if choice.place < 0 else self.lists.of[i].cells[choice.place]
        self.cost_of[i] = self.lists.of[i].costs[max(choice.place, 0)]

    def waiting(self):
        """The rows that have no place."""
        return np.array(self.queue[:self.n_waiting])

    def counts(self):
        """The rows that have a place in each cell."""
        counts = np.empty(self.n_cells, np.int64)
        cdef int64_t[::1] out = counts
        cdef Py_ssize_t j
        for j in range(self.n_cells):
            out[j] = self.cells[j].count
        return counts

    def open(self, double step):
        """Empty the cells, and let every row make its first bid."""
        cdef Choosing job = Choosing()
        cdef Py_ssize_t i
        cdef int32_t loser
        job.auction, job.step, job.amounts = self, step, np.empty(self.lists.n_rows)
        self.pool.run(job, self.lists.n_rows, 2 * LISTED)
        self.n_waiting = 0
        with nogil:
            for i in range(self.n_cells):
                self.cells[i].count = 0
            for i in range(self.lists.n_rows):
                self.look_for_interrupt(i)
                loser = i if self.label_of[i] < 0 else self.offer(Bid(job.amounts[i], i))
                if loser >= 0:
                    self.queue[self.n_waiting] = loser
                    self.n_waiting += 1

    def bid(self, double step, Py_ssize_t most):
        """Let the waiting rows bid in rounds, until all have a place, or half of them have lists
        that have run out, or they have made about `most` bids. Returns how many they made."""
        cdef Py_ssize_t n_bids = 0, n_stuck = 0, n, turn
        cdef int32_t i
        cdef Choice choice
        with nogil:
            while self.n_waiting > 2 * n_stuck and n_bids <= max(most, 0):
                n, self.n_waiting, n_stuck = self.n_waiting, 0, 0
                for turn in range(n):
                    self.look_for_interrupt(n_bids + turn)
                    i = self.queue[min(turn + ROWS_AHEAD, n - 1)]
                    prefetch_row(self.lists.of + i, sizeof(Shortlist))
                    prefetch_row(&self.bound_of[i], sizeof(double))
                    i = self.queue[turn]
                    choice = self.choice_of(i, step)
                    if choice.place < 0:
                        n_stuck += 1
                    else:
                        self.note(i, choice)
                        i = self.offer(Bid(choice.amount, i))
                    if i >= 0:
                        self.queue[self.n_waiting] = i
                        self.n_waiting += 1
                n_bids += n
        return n_bids

    cdef inline int look_for_interrupt(self, Py_ssize_t turn) except -1 nogil:
        if turn % BIDS_AT_ONCE == BIDS_AT_ONCE - 1:
            with gil:
                PyErr_CheckSignals()
        return 0

    cdef inline int32_t offer(self, Bid bid) except -2 nogil:
        """Make a bid for the row's cell. Returns the row that is then left out, or -1."""
        cdef int32_t label = self.label_of[bid.row], loser = -1
        cdef Cell* cell = self.cells + label
        cdef Py_ssize_t at
        if cell.count == self.cap:
            if bid.amount <= cell.bids[0].amount:
                return bid.row
            loser = cell.bids[0].row
            sift(cell.bids, self.cap, 0, bid)
        else:
            if cell.count == cell.room:
                self.widen(cell)
            cell.bids[cell.count] = bid
            cell.count += 1
            if cell.count < self.cap:
                return -1
            for at in range(self.cap // 2 - 1, -1, -1):
                sift(cell.bids, self.cap, at, cell.bids[at])
        self.price_of[label] = cell.bids[0].amount
        return loser

    cdef int widen(self, Cell* cell) except -1 nogil:
        cdef Py_ssize_t room = min(<Py_ssize_t>self.cap, 2 * <Py_ssize_t>cell.room + 64)
        cdef Bid* bids = <Bid*>realloc(cell.bids, room * sizeof(Bid))
        if bids == NULL:
            with gil:
                raise MemoryError
        cell.bids, cell.room = bids, room
        return 0

    def reserve(self, double floor):
        """Raise every price to at least `floor`. The rows that have bid less lose their places."""
        cdef Cell* cell
        cdef Py_ssize_t j, at, count
        with nogil:
            for j in range(self.n_cells):
                if self.price_of[j] >= floor:
                    continue
                cell, self.price_of[j] = self.cells + j, floor
                count, cell.count = cell.count, 0
                for at in range(count):
                    if cell.bids[at].amount >= floor:
                        cell.bids[cell.count] = cell.bids[at]
                        cell.count += 1
                    else:
                        self.queue[self.n_waiting] = cell.bids[at].row
                        self.n_waiting += 1

    def settle(self):
        """End the auction: whatever the prices, rows move to nearer listed cells that have room."""
        cdef const Shortlist* own
        cdef Py_ssize_t i, n_moved = 1
        cdef int place, turn = 0
        if self.n_waiting:
            raise ValueError("some rows have no place yet")
        while n_moved and turn < MAX_SETTLING_PASSES:
            n_moved, turn = 0, turn + 1
            with nogil:
                for i in range(self.lists.n_rows):
                    self.look_for_interrupt(i)
                    own = self.lists.of + i
                    for place in range(LISTED):
                        if (
                            (own.costs[place] < self.cost_of[i])
                            & (self.cells[own.cells[place]].count < self.cap)
                        ):
                            self.cells[self.label_of[i]].count -= 1
                            self.cells[own.cells[place]].count += 1
                            self.note(i, Choice(place, 0))
                            n_moved += 1
