"""One round of annealing on a partition into groups of k rows or more.

The steps are: swap two rows, move a row, dissolve a group into its neighbours, and split a new
group off the rows that others can spare. Each is judged by its exact change in cost, which is the
squared error plus the groups' penalties for blanking cells and for being unsafe. A penalty is
never negative, so a step that the error alone rules out is not tried; the others are made, priced,
and undone if they cost too much or leave a group with fewer than k people. Blocks of nearby groups
anneal apart, so a round takes time linear in the rows.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport qsort

from softvq._core.runtime.rng cimport random_bits, scramble
from softvq._core.runtime.thread_pool cimport Job, ThreadPool
from softvq.privacy._members cimport Members

import numpy as np

from softvq.privacy._columns import GAP_DISTANCE
from softvq.privacy._order import ranks

cdef enum:
    N_NEIGHBOURS = 16  # A group trades with this many groups, itself included.
    N_NOISES = 1024
    MAX_CHECKED_ROWS = 64  # Larger groups are slow to check, so only mending checks their safety.

# For each offer per row, a group is dissolved or split this often. Both cost many offers.
cdef double REBUILDS_PER_OFFER = 0.06
# A known number that is published as a gap costs its squared z-score, and this much more.
cdef double NUMBER_BLANK_COST = 0.5
# A blanked category costs so much that a lower error seldom pays for it.
cdef double CATEGORY_BLANK_COST = 20.0

# Quantiles of the exponential law: a step stands if it costs less than temperature × one of them.
cdef double[::1] NOISE = -np.log((np.arange(N_NOISES) + 0.5) / N_NOISES)


cdef struct Step:
    double cost
    int64_t row, source, target


cdef int cheaper(const void* a, const void* b) noexcept nogil:
    cdef const Step* x = <const Step*>a
    cdef const Step* y = <const Step*>b
    if x.cost != y.cost:
        return -1 if x.cost < y.cost else 1
    return -1 if x.row < y.row else x.row > y.row


cdef struct BlockState:
    Py_ssize_t first_row, end_row, first_slot, end_slot, spare
    uint64_t random


cdef inline double squared(const double* x, const double* y, Py_ssize_t width) noexcept nogil:
    cdef double even = 0, odd = 0
    cdef Py_ssize_t j
    for j in range(0, width, 2):
        even += (x[j] - y[j]) * (x[j] - y[j])
        odd += (x[j + 1] - y[j + 1]) * (x[j + 1] - y[j + 1])
    return even + odd


cdef class Round(Job):
    # A "home" is a group as the round found it: home h is the rows starts[h]:starts[h + 1].
    # Partners for a step are drawn from nearby homes, whose rows never change, so the lists of
    # neighbours hold for the whole round. A "slot" is the label of a group as it is now; the rows
    # a:b of a block own the slots a // k:b // k, enough for any partition.
    cdef const double[:, ::1] points, amounts
    cdef const int64_t[:, ::1] sensitive, categories
    cdef const int64_t[::1] starts, bounds, spare, tries, gap_axes
    cdef const double[::1] heat
    cdef double[:, ::1] centers
    cdef double[::1] errors, penalties, reciprocals, parts  # `parts` sums a person's amounts.
    cdef int64_t[::1] labels, sizes, exposed  # `exposed` is a row that a group gives away, or -1.
    cdef int64_t[:, ::1] near
    cdef double[:, ::1] scratch
    cdef Py_ssize_t k, width, sweeps
    cdef uint64_t seed
    cdef double dominance, unsafe_cost, gap_distance
    cdef bint people_repeat, has_rules, has_gaps, mending
    cdef Members members  # This is None unless people repeat, or `has_rules`.

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t index, first, end, home, row, count, _
        cdef BlockState block
        for index in range(start, stop):
            first, end = self.bounds[index], self.bounds[index + 1]
            block.first_row, block.end_row = self.starts[first], self.starts[end]
            block.first_slot, block.end_slot = block.first_row // self.k, block.end_row // self.k
            block.spare, block.random = self.spare[index], scramble(self.seed + index)
            for home in range(first, end):
                for row in range(self.starts[home], self.starts[home + 1]):
                    self.labels[row] = block.first_slot + home - first
                    if self.members is not None:
                        self.members.add(row, self.labels[row])
            self.tally(&block)
            count = min(<Py_ssize_t>N_NEIGHBOURS, end - first)
            for home in range(first, end):
                if self.tries[home]:
                    self.find_near(home, first, end, count)
            for _ in range(self.sweeps):
                for home in range(first, end):
                    if count > 1:
                        self.trade(&block, home, count, first, end)
                    self.rebuild(&block, home, count)
            self.tally(&block)

    cdef void tally(self, BlockState* block) noexcept nogil:
        """Sizes, centres and costs from the labels, without the steps' rounding errors."""
        cdef Py_ssize_t slot, row
        for slot in range(block.first_slot, block.end_slot):
            self.sizes[slot], self.errors[slot] = 0, 0
        for row in range(block.first_row, block.end_row):
            self.join(row, self.labels[row])
        for row in range(block.first_row, block.end_row):
            self.errors[self.labels[row]] += self.distance(row, self.labels[row])
        for slot in range(block.first_slot, block.end_slot):
            self.reprice(slot)

    cdef double blanking_cost(self, Py_ssize_t slot) noexcept nogil:
        """What a group loses in the columns that it must publish as gaps, beyond its error."""
        cdef const double* center = &self.centers[slot, 0]
        cdef double cost = 0, gap_share
        cdef Py_ssize_t j
        for j in range(self.gap_axes.shape[0]):
            gap_share = center[self.gap_axes[j]] / self.gap_distance if self.gap_axes[j] >= 0 else 0
            if gap_share * self.sizes[slot] > 0.5:  # One row or more has a gap.
                cost += center[j] * center[j] + NUMBER_BLANK_COST * (1 - gap_share)
        return cost * self.sizes[slot]

    cdef Py_ssize_t n_mixed(self, Py_ssize_t slot, const int64_t* codes, int stride) noexcept nogil:
        """How many of a group's codes in one column are above 0; or -1 if all are equal."""
        cdef Py_ssize_t first = self.members.first[slot], row = first, count = 0
        cdef bint mixed = False
        while row >= 0:
            mixed |= codes[row * stride] != codes[first * stride]
            count += codes[row * stride] > 0
            row = self.members.following[row]
        return count if mixed else -1

    cdef double missing_cover(self, Py_ssize_t slot, Py_ssize_t j) noexcept nogil:
        """The share that the others lack of what would hide one person's amount, or 0."""
        cdef Py_ssize_t row = self.members.first[slot], top = row
        cdef double total = 0, largest = 0, part
        while self.people_repeat and row >= 0:
            self.parts[self.members.people[row]] += fabs(self.amounts[row, j])
            row = self.members.following[row]
        row = top
        while row >= 0:
            part = self.amounts[row, j]
            total += fabs(part)
            if self.people_repeat and part > 0:
                part = self.parts[self.members.people[row]]
            if part > largest:
                largest, top = part, row
            row = self.members.following[row]
        row = self.members.first[slot]
        while self.people_repeat and row >= 0:
            self.parts[self.members.people[row]] = 0
            row = self.members.following[row]
        if largest <= self.dominance * total:
            return 0
        self.exposed[slot] = top
        return (largest - self.dominance * total) / largest / (1 - self.dominance)

    cdef double rules_cost(self, Py_ssize_t slot) noexcept nogil:
        """The cost of each rule of safety that a group breaks, and of its mixed categories."""
        cdef Py_ssize_t j, n_blanks = 0, row = self.members.first[slot]
        cdef double risk = 0, missing
        cdef int n = self.sensitive.shape[1]
        for j in range(n):
            if self.sensitive[row, j] >= 0 and self.n_mixed(slot, &self.sensitive[0, j], n) < 0:
                risk += <double>self.sizes[slot] / self.k  # Merging two of these gains nothing.
                self.exposed[slot] = row
        for j in range(self.amounts.shape[1]):
            missing = self.missing_cover(slot, j)
            risk += missing + (missing > 0)  # Part of the cover earns only part of the relief.
        n = self.categories.shape[1] if self.mending else 0
        for j in range(n):
            n_blanks += max(0, self.n_mixed(slot, &self.categories[0, j], n))
        return self.unsafe_cost * risk + CATEGORY_BLANK_COST * n_blanks

    cdef inline double reprice(self, Py_ssize_t slot) noexcept nogil:
        """Bring a group's penalty up to date, and return how much it rose."""
        cdef double before = self.penalties[slot]
        self.penalties[slot] = self.blanking_cost(slot) if self.has_gaps else 0
        self.exposed[slot] = -1
        if self.has_rules and self.sizes[slot]:
            if self.mending or self.sizes[slot] <= MAX_CHECKED_ROWS:
                self.penalties[slot] += self.rules_cost(slot)
        return self.penalties[slot] - before

    cdef inline bint stands(self, Py_ssize_t one, Py_ssize_t other, double budget) noexcept nogil:
        """Whether two changed groups have k people and penalties under `budget`, then booked."""
        cdef double before = self.penalties[one], other_before = self.penalties[other]
        cdef int64_t exposed = self.exposed[one], other_exposed = self.exposed[other]
        if self.has_k_people(one) and self.has_k_people(other):
            if before + self.reprice(one) < budget:
                if self.penalties[one] + other_before + self.reprice(other) < budget:
                    return True
        self.penalties[one], self.penalties[other] = before, other_before
        self.exposed[one], self.exposed[other] = exposed, other_exposed
        return False

    cdef void find_near(
        self, Py_ssize_t home, Py_ssize_t first, Py_ssize_t end, Py_ssize_t count
    ) noexcept nogil:
        """List the `count` nearest homes, nearest first; the home itself leads."""
        cdef double[N_NEIGHBOURS] best
        cdef int64_t* near = &self.near[home, 0]
        cdef const double* centers = &self.centers[self.labels[self.starts[first]], 0]
        cdef const double* own = centers + (home - first) * self.width
        cdef Py_ssize_t other, at
        cdef double distance
        near[0], best[0] = home, -1
        for at in range(1, count):
            best[at] = INFINITY
        for other in range(first, end):
            distance = squared(own, centers + (other - first) * self.width, self.width)
            if distance < best[count - 1] and other != home:
                at = count - 1
                while distance < best[at - 1]:
                    near[at], best[at] = near[at - 1], best[at - 1]
                    at -= 1
                near[at], best[at] = other, distance

    cdef inline double distance(self, Py_ssize_t row, Py_ssize_t slot) noexcept nogil:
        return squared(&self.points[row, 0], &self.centers[slot, 0], self.width)

    cdef inline double joining_cost(self, Py_ssize_t row, Py_ssize_t slot) noexcept nogil:
        return self.distance(row, slot) * (1 - self.reciprocals[self.sizes[slot] + 1])

    cdef inline double leaving_gain(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t slot = self.labels[row]
        return self.distance(row, slot) * (1 + self.reciprocals[self.sizes[slot] - 1])

    cdef inline void pull(self, Py_ssize_t slot, Py_ssize_t row, double share) noexcept nogil:
        cdef double* center = &self.centers[slot, 0]
        cdef const double* x = &self.points[row, 0]
        cdef Py_ssize_t j
        for j in range(self.width):
            center[j] += (x[j] - center[j]) * share

    cdef inline void join(self, Py_ssize_t row, Py_ssize_t slot) noexcept nogil:
        self.labels[row] = slot
        self.sizes[slot] += 1
        self.pull(slot, row, self.reciprocals[self.sizes[slot]])

    cdef inline void move(self, Py_ssize_t row, Py_ssize_t slot) noexcept nogil:
        cdef Py_ssize_t source = self.labels[row]
        self.sizes[source] -= 1
        self.pull(source, row, -self.reciprocals[self.sizes[source]])
        self.join(row, slot)
        if self.members is not None:
            self.members.remove(row, source)
            self.members.add(row, slot)

    cdef inline bint has_k_people(self, Py_ssize_t slot) noexcept nogil:
        """For a slot that is known to have k rows."""
        return not self.people_repeat or self.members.has_people(slot, self.k, -1)

    cdef inline bint can_spare(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t slot = self.labels[row]
        return self.sizes[slot] > self.k and (
            not self.people_repeat or self.members.has_people(slot, self.k, row)
        )

    cdef inline Py_ssize_t row_of(self, Py_ssize_t home, uint64_t bits) noexcept nogil:
        """A row of the home, chosen by the low 20 bits."""
        cdef uint64_t size = self.starts[home + 1] - self.starts[home]
        return self.starts[home] + ((bits & 0xFFFFF) * size >> 20)

    cdef void trade(
        self, BlockState* block, Py_ssize_t home, Py_ssize_t count, Py_ssize_t first, Py_ssize_t end
    ) noexcept nogil:
        """Offer the home's rows to nearby groups: in a swap, or outright if one can be spared."""
        cdef Py_ssize_t _, a, b, other, mine, theirs, j
        cdef uint64_t bits, rank
        cdef double allowed, along, apart, along_odd, apart_odd, step, swap, outright, penalty
        cdef const double *x
        cdef const double *y
        cdef const double *p
        cdef const double *q
        for _ in range(self.tries[home]):
            # One draw serves the whole offer: 20 bits for each row, 14 for the other home and 10
            # for the noise. A product of two draws favours near homes; one time in eight, the
            # list starts with the home itself. Bits 3 to 5 serve as coins too.
            bits = random_bits(&block.random)
            rank = (bits >> 40 & 127) * (bits >> 47 & 127)
            other = self.near[home, (rank * (count - 1) >> 14) + (bits & 7 != 0)]
            if self.mending and bits & 16:  # What a group lacks may lie anywhere in its block.
                other = first + ((bits >> 40 & 0x3FFF) * (end - first) >> 14)
            a, b = self.row_of(home, bits), self.row_of(other, bits >> 20)
            if self.exposed[self.labels[a]] >= 0 and bits & 32:
                a = self.exposed[self.labels[a]]  # The row at risk is the likeliest to gain.
            mine, theirs = self.labels[a], self.labels[b]
            if mine == theirs:
                continue
            penalty = self.penalties[mine] + self.penalties[theirs]
            allowed = NOISE[bits >> 54] * self.heat[home] * self.heat[other] + penalty
            if penalty > 0 and bits & 8:  # Taking a row in may help as much as giving one away.
                a, b, mine, theirs = b, a, theirs, mine
            x, y = &self.points[a, 0], &self.points[b, 0]
            p, q = &self.centers[mine, 0], &self.centers[theirs, 0]
            # Swapping x and y adds 2 (x - y)·(p - q) - |x - y|² (1 / m + 1 / n) to the error of
            # groups with centres p and q and sizes m and n. Odd columns sum apart, for speed.
            along = apart = along_odd = apart_odd = 0
            for j in range(0, self.width, 2):
                step = x[j] - y[j]
                along += step * (p[j] - q[j])
                apart += step * step
                step = x[j + 1] - y[j + 1]
                along_odd += step * (p[j + 1] - q[j + 1])
                apart_odd += step * step
            swap = 2 * (along + along_odd) - (apart + apart_odd) * (
                self.reciprocals[self.sizes[mine]] + self.reciprocals[self.sizes[theirs]]
            )
            if self.sizes[mine] > self.k:
                outright = self.joining_cost(a, theirs) - self.leaving_gain(a)
                if outright < allowed and (outright < swap or penalty > 0) and self.can_spare(a):
                    self.move(a, theirs)
                    if self.stands(mine, theirs, allowed - outright):
                        continue
                    self.move(a, mine)
            if swap < allowed:
                self.move(a, theirs)
                self.move(b, mine)
                if not self.stands(mine, theirs, allowed - swap):
                    self.move(a, mine)
                    self.move(b, theirs)

    cdef void rebuild(self, BlockState* block, Py_ssize_t home, Py_ssize_t count) noexcept nogil:
        """Now and then, try to dissolve a group of the home's or to split a new one off."""
        cdef uint64_t bits = random_bits(&block.random)
        cdef Py_ssize_t row = self.row_of(home, bits)
        cdef Py_ssize_t size = self.starts[home + 1] - self.starts[home]
        cdef double allowed = NOISE[bits >> 54] * self.heat[home] * self.heat[home]
        if (bits >> 20 & 0xFFFF) * size < REBUILDS_PER_OFFER * 65536 * self.tries[home]:
            if bits >> 36 & 1:
                self.dissolve(block, home, count, self.labels[row], allowed)
            elif block.spare:
                self.split_off(block, home, count, row, allowed)

    cdef inline Step* steps(self, BlockState* block) noexcept nogil:
        return <Step*>&self.scratch[block.first_row, 0]

    cdef void undo(self, const Step* steps, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t at
        for at in range(count - 1, -1, -1):
            self.move(steps[at].row, steps[at].source)

    cdef bint settle(self, Step* steps, Py_ssize_t count, double allowed) noexcept nogil:
        """Keep the moves if they raise the penalties by less than `allowed`; else undo them."""
        cdef Py_ssize_t at
        for at in range(count):
            steps[at].target = self.labels[steps[at].row]
            allowed -= self.reprice(steps[at].source) + self.reprice(steps[at].target)
        if allowed <= 0:
            self.undo(steps, count)
            for at in range(count):
                self.reprice(steps[at].source)
                self.reprice(steps[at].target)
        return allowed > 0

    cdef void dissolve(
        self, BlockState* block, Py_ssize_t home, Py_ssize_t count, Py_ssize_t slot, double allowed
    ) noexcept nogil:
        """Send each row of a group to the nearby group that takes it most cheaply."""
        cdef Step* steps = self.steps(block)
        cdef Py_ssize_t size = 0, at, row, rank, other, target
        cdef double cost, least
        for rank in range(count):
            other = self.near[home, rank]
            for row in range(self.starts[other], self.starts[other + 1]):
                if self.labels[row] == slot:
                    steps[size].row, steps[size].source = row, slot
                    allowed += self.distance(row, slot)
                    size += 1
        if size < self.sizes[slot]:  # some of its rows come from homes that are not near
            return
        for at in range(size):
            least, target = allowed + self.penalties[slot], -1
            for rank in range(count):
                other = self.labels[self.row_of(self.near[home, rank], random_bits(&block.random))]
                if other != slot:
                    cost = self.joining_cost(steps[at].row, other)
                    if cost < least:
                        least, target = cost, other
            if target < 0:
                self.undo(steps, at)
                return
            allowed -= least
            self.move(steps[at].row, target)
        block.spare += self.settle(steps, size, allowed)

    cdef void split_off(
        self, BlockState* block, Py_ssize_t home, Py_ssize_t count, Py_ssize_t seed, double allowed
    ) noexcept nogil:
        """Form a group round the row `seed`, of k rows from groups that have more than k."""
        cdef Step* steps = self.steps(block)
        cdef Py_ssize_t offers = 0, taken = 0, slot = block.first_slot, at, row, rank, other
        for rank in range(count):
            other = self.near[home, rank]
            for row in range(self.starts[other], self.starts[other + 1]):
                if self.sizes[self.labels[row]] > self.k:
                    steps[offers].row, steps[offers].source = row, self.labels[row]
                    offers += 1
        if offers < 2 * self.k:
            return
        while slot < block.end_slot and self.sizes[slot]:
            slot += 1
        if slot == block.end_slot:
            return
        for at in range(offers):
            row = steps[at].row
            steps[at].cost = squared(&self.points[row, 0], &self.points[seed, 0], self.width)
            steps[at].cost -= self.leaving_gain(row)
        qsort(steps, offers, sizeof(Step), cheaper)
        for at in range(offers):
            row = steps[at].row
            if taken == self.k or self.people_repeat and self.members.has_person_of(slot, row):
                continue
            if self.can_spare(row):
                allowed -= self.joining_cost(row, slot) - self.leaving_gain(row)
                self.move(row, slot)
                steps[taken] = steps[at]
                taken += 1
        if taken == self.k and allowed > 0:
            block.spare -= self.settle(steps, taken, allowed)
        else:
            self.undo(steps, taken)


def anneal_round(
    problem, starts, bounds, spare, tries, temperatures,
    double unsafe_cost, bint mending, Py_ssize_t sweeps, uint64_t seed, ThreadPool pool,
):
    """Anneal the groups `starts[g]:starts[g + 1]`, and return each row's label.

    Block b is the groups `bounds[b]:bounds[b + 1]`, and may gain `spare[b]` more. In each sweep,
    group g makes `tries[g]` offers. Two groups trade at the geometric mean of their temperatures.
    Also returned for each label, used or not: its centre, error, penalty, and whether it is unsafe.
    """
    cdef Round job = Round()
    points, job.dominance = problem.points, problem.dominance
    n_rows, n_blocks = len(points), len(bounds) - 1
    n_slots, block_rows = n_rows // problem.k, np.diff(starts[bounds])
    labels, centers = np.empty(n_rows, np.int64), np.zeros((n_slots, points.shape[1]))
    (errors, penalties), exposed = np.zeros((2, n_slots)), np.full(n_slots, -1, np.int64)
    job.points, job.starts, job.bounds, job.spare, job.tries = points, starts, bounds, spare, tries
    job.labels, job.centers, job.errors, job.penalties = labels, centers, errors, penalties
    job.k, job.width, job.sweeps, job.seed = problem.k, points.shape[1], sweeps, seed
    job.amounts, job.sensitive = problem.amounts, problem.sensitive
    job.gap_axes, job.gap_distance, job.unsafe_cost = problem.gap_axes, GAP_DISTANCE, unsafe_cost
    job.categories, job.exposed, job.mending = problem.categories, exposed, mending
    job.has_gaps, job.parts = (problem.gap_axes >= 0).any(), np.zeros(n_rows)
    job.has_rules = mending or problem.amounts.size or problem.sensitive.size
    job.people_repeat = problem.people is not None
    if job.people_repeat:  # Each block numbers its people apart, so that threads share none.
        people = ranks([np.repeat(np.arange(n_blocks), block_rows), problem.people])
        job.members = Members(people, n_slots)
    else:
        job.members = Members(np.arange(n_rows), n_slots) if job.has_rules else None
    job.reciprocals = np.append(0, 1 / np.arange(1, block_rows.max() + 2))
    job.heat = np.sqrt(temperatures)
    job.sizes = np.zeros(n_slots, np.int64)
    job.near = np.empty((len(tries), N_NEIGHBOURS), np.int64)
    job.scratch = np.empty((n_rows, sizeof(Step) // sizeof(double)))
    pool.run(job, n_blocks, (sweeps * tries.sum() + n_rows) * (job.width + 20) / n_blocks)
    return labels, centers, errors, penalties, exposed >= 0
