"""The loop of the optimal scalar quantizer: the best intervals at a price per interval.

It is dynamic programming over the sorted values, in O(N log N) time and O(N) memory. The search for
the price (Aggarwal, Schieber & Tokuyama 1994) is in `softvq._methods.scalar`.

An interval's error is a small difference of large prefix sums, so those must not hold values much
farther out than its own. Within an *island*, a run of values without a wide gap, sums start afresh
about its middle. An interval across a wide gap has a large error, and for it sums from zero
outwards are precise enough.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t

import numpy as np

cdef double WIDE_GAP = 2.0**-10  # of the size of the values on either side

cdef enum:
    SPLITTER = (1 << 27) + 1  # multiplying by it helps to split a double into halves of 26 bits
    SCALARS_AT_ONCE = 4096  # Ctrl-C is noticed after this many.


cdef struct DoubleDouble:
    # A number in twice a double's precision.
    double high, low


cdef struct Moments:
    DoubleDouble total, squares


cdef inline DoubleDouble add(DoubleDouble a, double high, double low) noexcept nogil:
    """a + high + low, by Knuth's two-sum."""
    cdef double total = a.high + high, part = total - a.high
    low += a.low + (a.high - (total - part)) + (high - part)
    return DoubleDouble(total + low, low - (total + low - total))


cdef inline DoubleDouble times(DoubleDouble a, DoubleDouble b) noexcept nogil:
    """a * b, by Dekker's exact product of the high halves."""
    cdef double a1 = SPLITTER * a.high, b1 = SPLITTER * b.high, product = a.high * b.high
    a1, b1 = a1 - (a1 - a.high), b1 - (b1 - b.high)
    cdef double a2 = a.high - a1, b2 = b.high - b1
    return DoubleDouble(
        product, a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2 + (a.high * b.low + a.low * b.high)
    )


cdef inline Moments add_value(Moments sums, double x, double origin, double weight) noexcept nogil:
    """`sums` with the weighted x - origin, and its square, added."""
    cdef DoubleDouble value = add(DoubleDouble(x, 0), -origin, 0)
    cdef DoubleDouble term = times(value, DoubleDouble(weight, 0))
    sums.total = add(sums.total, term.high, term.low)
    term = times(term, value)
    sums.squares = add(sums.squares, term.high, term.low)
    return sums


@cython.final
cdef class Intervals:
    """Prefix sums of ascending weighted values, from which any interval's error takes O(1)."""

    cdef double[:, :, ::1] store  # the memory of `outward` and `within`
    cdef Moments* outward  # [i]: the sums up to value i, less those up to zero
    cdef Moments* within  # [i + 1]: those of its island, up to and with value i
    cdef double[::1] weights  # [i]: the weight before value i
    cdef double[::1] best  # [i]: the least error + price * count of the first i values
    cdef int32_t[::1] islands  # where each value's island starts
    cdef Py_ssize_t n

    def __init__(self, const double[::1] values, const double[::1] weights):
        cdef Py_ssize_t n = values.shape[0], zero = np.searchsorted(values, 0), start = 0, end, i
        cdef Moments sums
        self.n, self.best, self.islands = n, np.zeros(n + 1), np.empty(n, np.int32)
        self.weights, self.store = np.append(0, np.cumsum(weights)), np.zeros((2, n + 1, 4))
        self.outward, self.within = <Moments*>&self.store[0, 0, 0], <Moments*>&self.store[1, 0, 0]
        for i in range(zero, n):
            self.outward[i + 1] = add_value(self.outward[i], values[i], 0, weights[i])
        for i in range(zero - 1, -1, -1):
            self.outward[i] = add_value(self.outward[i + 1], values[i], 0, -weights[i])
        for end in range(1, n + 1):
            if end < n and values[end] - values[end - 1] <= WIDE_GAP * abs(values[end]):
                continue
            sums = self.within[0]
            for i in range(start, end):
                sums = add_value(sums, values[i], values[(start + end) // 2], weights[i])
                self.within[i + 1], self.islands[i] = sums, start
            start = end

    def total_error(self):
        """The squared error of all values about their mean."""
        return self.error(0, self.n)

    cdef inline double error(self, Py_ssize_t start, Py_ssize_t stop) noexcept:
        """The squared error of values[start:stop] about their mean."""
        cdef Py_ssize_t island = self.islands[stop - 1]
        cdef const Moments* sums = self.within if island <= start else self.outward
        cdef const Moments* a = sums + (0 if island == start else start)
        cdef const Moments* b = sums + stop
        cdef double weight = self.weights[stop] - self.weights[start]
        if stop == start + 1:
            return 0
        cdef DoubleDouble total = add(b.total, -a.total.high, -a.total.low)
        cdef DoubleDouble squares = add(b.squares, -a.squares.high, -a.squares.low)
        squares = times(squares, DoubleDouble(weight, 0))
        total = times(total, total)
        return max(0.0, (squares.high - total.high + (squares.low - total.low)) / weight)

    cdef inline bint beats(self, Py_ssize_t late, Py_ssize_t early, Py_ssize_t stop) noexcept:
        """Whether a last interval that ends at `stop` is better begun at `late` than `early`."""
        return self.best[late] + self.error(late, stop) < self.best[early] + self.error(early, stop)

    def cheapest(self, double price):
        """The bounds of the intervals with the least error + price * count, and their error.

        Once a later start beats an earlier one it does so for good (the quadrangle inequality),
        so a queue of starts, each with the first end for which it is best, takes O(n log n).
        """
        cdef int32_t[::1] starts = np.zeros(self.n + 1, np.int32)
        cdef int32_t[::1] best_from = np.zeros(self.n + 1, np.int32)
        cdef int32_t[::1] last_start = np.zeros(self.n + 1, np.int32)
        cdef Py_ssize_t head = 0, tail = 0, n = self.n, i, low, high, step
        for i in range(1, n + 1):
            while head < tail and best_from[head + 1] <= i:
                head += 1
            last_start[i] = starts[head]
            self.best[i] = self.best[last_start[i]] + self.error(last_start[i], i) + price
            if i == n:
                break
            while tail >= head and self.beats(i, starts[tail], max(best_from[tail], i + 1)):
                tail -= 1
            low = high = i + 1
            if tail >= head:  # gallop, then bisect, to where i takes over
                low, step = max(best_from[tail], i + 1), 1
                while low + step <= n and not self.beats(i, starts[tail], low + step):
                    low, step = low + step, 4 * step
                high = min(low + step, n + 1)
                while high - low > 1:
                    if self.beats(i, starts[tail], (low + high) // 2):
                        high = (low + high) // 2
                    else:
                        low = (low + high) // 2
            if high <= n:
                tail += 1
                starts[tail], best_from[tail] = i, high
            if i % SCALARS_AT_ONCE == 0:
                PyErr_CheckSignals()
        cdef double error = 0
        bounds = [n]
        while n:
            error += self.error(last_start[n], n)
            n = last_start[n]
            bounds.append(n)
        return np.array(bounds[::-1]), error
