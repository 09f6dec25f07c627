"""Simulated annealing on which cells to blank; `_suppression.py` sets the problem up.

Each unit (one person's rows of one combination of categories) lies in one of the classes that it
is eligible for. A class is either empty or has k people. A step moves one unit, then mends the
classes that this leaves short, by filling or by emptying them. It stands or is undone as a whole.
"""

from libc.stdint cimport int64_t, uint8_t, uint64_t

from softvq._core.runtime.rng cimport decay, random_below, random_unit
from softvq.privacy._members cimport Members

import numpy as np

cdef enum:
    MAX_BROKEN = 3  # full classes that one step may take needed units from, and must then mend
    WINDOW = 12  # times k: the eligible units that are looked at to fill a class
    NO_UNIT = -1


cdef class Search:
    """The state of the search. Every unit starts in the class that `classes` gives it.

    Parameters
    ----------
    classes : ndarray
        Each unit's class, updated in place.
    options, eligible : (starts, entries)
        For each unit its classes, fewest blanks first; and for each class its units.
    blanks : ndarray
        The blank cells in a row of each class.
    safe : ndarray of uint8
        The classes that need no people from the units.
    unit_moments, class_moments : ndarray
        The count, the sum of squares and the sums of the rows' points: of each unit, and of the
        rows in each class that belong to no unit.
    unexplained : ndarray
        The share of a class's squared error that is left when it is cut into 0, 1, ... groups.
    people : ndarray
        Each unit's person, numbered from 0.
    """

    cdef int64_t[::1] classes, sizes, moved, sources
    cdef const int64_t[::1] option_starts, options, eligible_starts, eligible, blanks
    cdef uint8_t[::1] safe
    cdef const double[:, ::1] unit_moments
    cdef double[:, ::1] class_moments
    cdef const double[::1] unexplained
    cdef double[::1] errors
    cdef Members members
    cdef bint people_repeat
    cdef Py_ssize_t k
    # Of the step under way: its moves so far, its first unit, and the classes it may yet break.
    cdef Py_ssize_t n_moved, pinned, breaks
    cdef double added_blanks, added_error
    cdef uint64_t random

    def __init__(
        self, classes, options, eligible, blanks, safe, unit_moments, class_moments, unexplained,
        people, Py_ssize_t k, uint64_t seed,
    ):
        cdef Py_ssize_t unit
        self.classes, self.blanks, self.safe = classes, blanks, safe
        self.option_starts, self.options = options
        self.eligible_starts, self.eligible = eligible
        self.unit_moments, self.class_moments = unit_moments, class_moments
        self.unexplained, self.k, self.random = unexplained, k, seed
        self.members = Members(people, len(blanks))
        self.people_repeat = len(np.unique(people)) < len(people)
        self.sizes, self.errors = np.zeros(len(blanks), np.int64), np.zeros(len(blanks))
        # The log of a step's moves. A step that would outgrow it is given up.
        self.moved, self.sources = np.empty((2, 4 * len(classes)), np.int64)
        for unit in range(len(classes)):
            self.members.add(unit, self.classes[unit])
            self.tally(unit, self.classes[unit], 1)

    cdef void tally(self, Py_ssize_t unit, Py_ssize_t where, int sign) noexcept nogil:
        """Count a unit into a class, or out of it, and estimate the class's error anew."""
        cdef double* totals = &self.class_moments[where, 0]
        cdef const double* own = &self.unit_moments[unit, 0]
        cdef double explained = 0, error = 0
        cdef Py_ssize_t j, n_groups
        self.sizes[where] += sign
        totals[0] += sign * own[0]
        totals[1] += sign * own[1]
        for j in range(2, self.unit_moments.shape[1]):
            totals[j] += sign * own[j]
            explained += totals[j] * totals[j]
        if totals[0] > 0:
            n_groups = min(<Py_ssize_t>totals[0] // self.k, self.unexplained.shape[0] - 1)
            error = (totals[1] - explained / totals[0]) * self.unexplained[n_groups]
        self.added_blanks += sign * own[0] * self.blanks[where]
        self.added_error += error - self.errors[where]
        self.errors[where] = error

    cdef void transfer(self, Py_ssize_t unit, Py_ssize_t target) noexcept nogil:
        self.members.remove(unit, self.classes[unit])
        self.tally(unit, self.classes[unit], -1)
        self.classes[unit] = target
        self.members.add(unit, target)
        self.tally(unit, target, 1)

    cdef void move(self, Py_ssize_t unit, Py_ssize_t target) noexcept nogil:
        self.moved[self.n_moved], self.sources[self.n_moved] = unit, self.classes[unit]
        self.n_moved += 1
        self.transfer(unit, target)

    cdef void undo(self, Py_ssize_t n_kept) noexcept nogil:
        while self.n_moved > n_kept:
            self.n_moved -= 1
            self.transfer(self.moved[self.n_moved], self.sources[self.n_moved])

    cdef inline bint is_full(self, Py_ssize_t where, Py_ssize_t without) noexcept nogil:
        """Whether the class has k people, not counting the unit `without`."""
        if self.safe[where]:
            return True
        if self.sizes[where] - (without != NO_UNIT) < self.k:
            return False
        return not self.people_repeat or self.members.has_people(where, self.k, without)

    cdef inline bint is_short(self, Py_ssize_t where) noexcept nogil:
        return self.sizes[where] > 0 and not self.is_full(where, NO_UNIT)

    cdef bint fill(self, Py_ssize_t where, bint may_break, Py_ssize_t window) noexcept nogil:
        """Bring a class to k people, cheapest units first, and take any others that gain by it.

        With `may_break`, it may leave other classes short. Returns whether the class is full.
        """
        cdef Py_ssize_t first = self.eligible_starts[where]
        cdef Py_ssize_t count = self.eligible_starts[where + 1] - first
        cdef Py_ssize_t offset = random_below(&self.random, count), at, unit, source
        cdef int64_t never = 1LL << 62, price = -never, next_price, cost
        cdef bint full = self.is_full(where, NO_UNIT)
        while price < (0 if full else never):
            next_price = never
            for at in range(offset, offset + min(count, window)):
                unit = self.eligible[first + (at if at < count else at - count)]
                source = self.classes[unit]
                if source == where or unit == self.pinned:
                    continue
                cost = self.blanks[where] - self.blanks[source]
                cost *= <int64_t>self.unit_moments[unit, 0]
                if cost > price:
                    next_price = min(next_price, cost)
                    continue
                if cost >= 0 and (
                    full or self.people_repeat and self.members.has_person_of(where, unit)
                ):
                    continue
                if not self.is_full(source, unit) and self.is_full(source, NO_UNIT):
                    if full or not may_break or not self.breaks:
                        continue
                    self.breaks -= 1
                self.move(unit, where)
                full = full or self.is_full(where, NO_UNIT)
            price = next_price
        return full

    cdef bint empty(self, Py_ssize_t where) noexcept nogil:
        """Send each unit of a class to the cheapest full class, or else fill a new one for it."""
        cdef Py_ssize_t unit, first, end, at, target
        while self.sizes[where]:
            unit = self.members.first[where]
            first, end = self.option_starts[unit], self.option_starts[unit + 1]
            at = first
            while at < end and not self.is_full(self.options[at], NO_UNIT):
                at += 1
            target = self.options[at] if at < end else self.random_option(unit)
            if target == where or not self.has_room():
                return False
            self.move(unit, target)
            if at == end and not self.fill(target, True, WINDOW * self.k):
                return False
        return True

    cdef inline bint has_room(self) noexcept nogil:
        """Whether the log of moves could take one more move, and a `fill` after it."""
        return self.n_moved + self.classes.shape[0] < self.moved.shape[0]

    cdef inline Py_ssize_t random_option(self, Py_ssize_t unit) noexcept nogil:
        """One of the unit's classes. A product of two draws favours those with few blanks."""
        cdef Py_ssize_t first = self.option_starts[unit]
        cdef double share = random_unit(&self.random)
        share *= random_unit(&self.random)
        return self.options[first + <Py_ssize_t>(share * (self.option_starts[unit + 1] - first))]

    cdef bint try_step(self, Py_ssize_t unit) noexcept nogil:
        """Move a unit and mend what that leaves short. Returns whether all could be mended."""
        cdef Py_ssize_t target = self.random_option(unit), at = 0, source, before
        if target == self.classes[unit]:
            return False
        self.pinned, self.breaks = unit, random_below(&self.random, MAX_BROKEN + 1)
        self.move(unit, target)
        if self.is_short(target) and not self.fill(target, True, WINDOW * self.k):
            return False
        while at < self.n_moved:
            source, before = self.sources[at], self.n_moved
            at += 1
            if not self.is_short(source):
                continue
            if random_below(&self.random, 2) and self.has_room():
                if self.fill(source, False, WINDOW * self.k):
                    continue
                self.undo(before)
            if not self.empty(source):
                return False
        return True

    def anneal(self, const int64_t[::1] starts, double temperature, double error_weight):
        """Try one step from each unit of `starts`, or from another unit of its class.

        A step costs the cells that it blanks, plus `error_weight` times the error that it adds.
        """
        cdef Py_ssize_t at, unit
        cdef double cost
        with nogil:
            for at in range(starts.shape[0]):
                unit = starts[at]
                # Units that were blanked only to make up a class get their turn in this way.
                while self.members.following[unit] >= 0 and random_below(&self.random, 3) == 0:
                    unit = self.members.following[unit]
                self.n_moved, self.added_blanks, self.added_error = 0, 0, 0
                if self.try_step(unit):
                    cost = self.added_blanks + error_weight * self.added_error
                    if cost <= 0 or (
                        cost < 16 * temperature
                        and random_unit(&self.random) < decay(cost / temperature)
                    ):
                        continue
                self.undo(0)

    def require_people(self, Py_ssize_t where):
        """Stop taking a class as safe. If it is short, fill it; every unit must be eligible."""
        cdef Py_ssize_t smallest
        self.safe[where], self.pinned, self.n_moved = False, NO_UNIT, 0
        while self.is_short(where) and not self.fill(where, False, self.classes.shape[0]):
            # No class can spare a unit, so the smallest one comes whole.
            sizes = np.array(self.sizes)
            sizes[where] = 0
            smallest = np.where(sizes > 0, sizes, len(self.classes) + 1).argmin()
            while self.sizes[smallest]:
                self.transfer(self.members.first[smallest], where)
