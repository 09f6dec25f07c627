"""Annealing the true Hamming distortion of short vectors, one codevector at a time.

A step takes a codevector out and puts it back by the Boltzmann rule: where it was, one or two bit
flips away, or on a random row. An option's *gain* is the fall in error from having a codevector
there rather than none. Only rows that are at most one bit farther from the codevector than from
their nearest can gain from two flips, so all options are priced exactly from that short list.

A step scans the N rows twice, and the M codevectors for each row of its cell. Memory is O(N + M).
"""

from libc.stdint cimport int32_t, uint8_t, uint64_t

from softvq._core.runtime.cpu cimport Kernels, active, count_bits, lowest_bit
from softvq._core.runtime.rng cimport decay, random_below, random_unit

import numpy as np

cdef enum:
    INTEGER_BITS = 64
    MAX_OPTIONS = 2 + INTEGER_BITS * (INTEGER_BITS + 1) // 2
    FAR_BITS = 100  # No two vectors are this far apart.
    MAX_LAG = 10  # An option so many temperatures below the best gain is never drawn.


cdef planes_of(values, int n_bytes):
    """planes[b, i] is byte b of values[i]; padded to a multiple of 64, for `hamming_bytes`."""
    planes = np.zeros((n_bytes, len(values) + 63 & ~63), np.uint8)
    planes[:, :len(values)] = values[:, None].view(np.uint8)[:, :n_bytes].T
    return planes


cdef class Annealer:
    """Rows and codevectors, a uint64 each. `codes` are changed in place.

    `nearest` is each row's distance to its nearest codevector.
    """

    cdef const Kernels* kernels
    cdef const uint64_t[::1] rows
    cdef const double[::1] weights
    cdef uint64_t[::1] codes
    cdef uint8_t[:, ::1] row_planes, code_planes
    cdef uint8_t[::1] nearest
    cdef uint8_t[::1] to_rows, to_codes  # the distances of the last scan of each
    cdef int32_t[::1] close  # the rows that may gain from the flips
    cdef int32_t[::1] captured  # those that gain from the jump to a random row
    cdef Py_ssize_t n_close, n_captured
    cdef int dim
    cdef uint64_t state
    cdef double pair_terms[INTEGER_BITS * INTEGER_BITS]  # see `price_flips`; zero between steps
    cdef uint64_t options[MAX_OPTIONS]
    cdef double gains[MAX_OPTIONS]

    def __init__(self, rows, weights, codes, nearest, int dim, uint64_t seed):
        self.kernels, self.dim, self.state = active(), dim, seed
        self.rows, self.weights, self.codes = rows, weights, codes
        self.row_planes = planes_of(rows, (dim + 7) // 8)
        self.code_planes = planes_of(codes, (dim + 7) // 8)
        padded = self.row_planes.shape[1]
        self.nearest = np.zeros(padded, np.uint8)
        self.distances()[:] = nearest
        self.to_rows = np.empty(padded, np.uint8)
        self.to_codes = np.empty(self.code_planes.shape[1], np.uint8)
        self.close, self.captured = np.empty((2, padded + 16), np.int32)

    def sweep(self, double temperature, Py_ssize_t start, Py_ssize_t stop):
        """Give each codevector from `start` to `stop` one step."""
        cdef Py_ssize_t j
        with nogil:
            for j in range(start, stop):
                self.step(j, temperature)

    def distances(self):
        """Each row's distance to its nearest codevector."""
        return np.asarray(self.nearest)[:self.rows.shape[0]]

    cdef Py_ssize_t list_near(self, uint64_t code, int slack, int32_t* out) noexcept nogil:
        """List the rows with a distance to `code` under `nearest` + `slack`, and count them."""
        cdef Py_ssize_t padded = self.row_planes.shape[1], n
        self.kernels.hamming_bytes(
            &self.row_planes[0, 0], padded, self.row_planes.shape[0], <uint8_t*>&code, padded,
            &self.to_rows[0],
        )
        n = self.kernels.list_below(&self.to_rows[0], &self.nearest[0], slack, padded, out)
        while n and out[n - 1] >= self.rows.shape[0]:
            n -= 1
        return n

    cdef inline uint8_t nearest_without(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        """The distance from row i to its nearest codevector other than j."""
        cdef Py_ssize_t padded = self.code_planes.shape[1], other
        cdef uint8_t* distances = &self.to_codes[0]
        cdef uint8_t least = FAR_BITS
        self.kernels.hamming_bytes(
            &self.code_planes[0, 0], padded, self.code_planes.shape[0], <uint8_t*>&self.rows[i],
            padded, distances,
        )
        distances[j] = FAR_BITS
        for other in range(self.codes.shape[0]):
            least = min(least, distances[other])
        return least

    cdef int price_flips(self, Py_ssize_t j) noexcept nogil:
        """Take codevector j out of `nearest`; fill in `options` and `gains`, and count them.

        Flipping bit a gains `one_base + one_flip[a]`. Flipping a and b gains
        `two_base + two_flips[a] + two_flips[b]` and their entry in `pair_terms`.
        """
        cdef double one_flip[INTEGER_BITS]
        cdef double two_flips[INTEGER_BITS]
        # For each bit, the higher ones that some row differs in together with it.
        cdef uint64_t partners[INTEGER_BITS]
        cdef double stay = 0, one_base = 0, two_base = 0, weight, term
        cdef uint64_t code = self.codes[j], differ, rest
        cdef int margin, a, b, count = 1
        cdef Py_ssize_t at, i
        for a in range(self.dim):
            one_flip[a] = two_flips[a] = partners[a] = 0
        self.n_close = self.list_near(code, 2, &self.close[0])
        for at in range(self.n_close):
            i = self.close[at]
            if self.to_rows[i] == self.nearest[i]:
                self.nearest[i] = self.nearest_without(i, j)
            # After f flips, t of them towards it, the row gains max(0, margin - f + 2 t).
            margin, weight = <int>self.nearest[i] - self.to_rows[i], self.weights[i]
            differ = self.rows[i] ^ code
            stay += weight * max(margin, 0)
            one_base += weight * max(margin - 1, 0)
            two_base += weight * max(margin - 2, 0)
            term = weight * (2 if margin == 0 else 1 if margin < 2 else 0)
            while differ:
                a = lowest_bit(differ)
                differ &= differ - 1
                one_flip[a] += weight * min(margin + 1, 2)
                two_flips[a] += weight * max(0, min(margin, 2))
                partners[a] |= differ
                rest = differ
                while rest:
                    self.pair_terms[a * INTEGER_BITS + lowest_bit(rest)] += term
                    rest &= rest - 1
        self.options[0], self.gains[0] = code, stay
        for a in range(self.dim):
            self.options[count], self.gains[count] = code ^ 1ULL << a, one_base + one_flip[a]
            count += 1
            rest = partners[a]  # other pairs are left to two steps of one flip
            while rest:
                b = lowest_bit(rest)
                rest &= rest - 1
                self.options[count] = code ^ 1ULL << a ^ 1ULL << b
                self.gains[count] = (
                    two_base + two_flips[a] + two_flips[b] + self.pair_terms[a * INTEGER_BITS + b]
                )
                self.pair_terms[a * INTEGER_BITS + b] = 0
                count += 1
        return count

    cdef void step(self, Py_ssize_t j, double temperature) noexcept nogil:
        """Move codevector j to an option, drawn with chance about exp(gain / temperature)."""
        cdef int jump = self.price_flips(j), choice = 0, option
        cdef double top = 0, total = 0, weight
        cdef Py_ssize_t at, i
        self.options[jump] = self.rows[random_below(&self.state, self.rows.shape[0])]
        self.gains[jump] = 0
        self.n_captured = self.list_near(self.options[jump], 0, &self.captured[0])
        for at in range(self.n_captured):
            i = self.captured[at]
            self.gains[jump] += self.weights[i] * (self.nearest[i] - self.to_rows[i])
        for option in range(jump + 1):
            top = max(top, self.gains[option])
        for option in range(jump + 1):
            if self.gains[option] >= top - MAX_LAG * temperature:
                weight = decay((top - self.gains[option]) / temperature)
                total += weight
                if random_unit(&self.state) * total < weight:  # a weighted draw in one pass
                    choice = option
        cdef uint64_t code = self.options[choice]
        cdef const int32_t* touched = &self.captured[0] if choice == jump else &self.close[0]
        for at in range(self.n_captured if choice == jump else self.n_close):
            i = touched[at]
            self.nearest[i] = min(self.nearest[i], count_bits(self.rows[i] ^ code))
        self.codes[j] = code
        for at in range(self.code_planes.shape[0]):
            self.code_planes[at, j] = <uint8_t>(code >> 8 * at)
