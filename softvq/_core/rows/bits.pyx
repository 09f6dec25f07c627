"""Rows of bits, with and without gaps."""

from libc.float cimport DBL_MIN
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from softvq._core.rows.base cimport Rows, checked_matrix


cdef void project_short(
    const uint32_t* rows, int nibbles, const int32_t* ids, Py_ssize_t n, const double* axis,
    double base, double* out,
) noexcept nogil:
    """`Rows.project` for rows of one word, where a table per nibble beats a kernel call per row."""
    cdef double table[8][16]
    cdef double projection
    cdef Py_ssize_t i
    cdef int q, bit, value
    for q in range(nibbles):
        table[q][0] = 0
        for bit in range(4):
            for value in range(1 << bit):
                table[q][1 << bit | value] = table[q][value] + axis[4 * q + bit]
    for i in range(n):
        projection = 0
        for q in range(nibbles):
            projection += table[q][rows[ids[i]] >> 4 * q & 15]
        out[i] = projection - base


cdef void combine_short(
    const uint32_t* rows, int nibbles, const int32_t* ids, Py_ssize_t n, const double* times,
    double* out,
) noexcept nogil:
    """Add times[i] * row to `out`, for rows of one word, by way of totals for each nibble."""
    cdef double table[8][16]
    cdef Py_ssize_t i
    cdef int q, bit, value
    memset(table, 0, nibbles * sizeof(table[0]))
    for i in range(n):
        for q in range(nibbles):
            table[q][rows[ids[i]] >> 4 * q & 15] += times[i]
    for q in range(nibbles):
        for bit in range(3, -1, -1):
            for value in range(1 << bit):
                out[4 * q + bit] += table[q][1 << bit | value]
                table[q][value] += table[q][1 << bit | value]


cdef class BitRows(Rows):
    """Rows of `dim` bits in uint32 words. A cluster's sums are the weights of its ones."""

    cdef int words

    def __init__(self, data, int dim, weights=None, index=None):
        self.words, self.dim = self.words_for(dim), dim
        self.width = 32 * self.words
        if data.dtype != "uint32":
            raise ValueError(f"rows of bits must be uint32, not {data.dtype}")
        self.hold(data, checked_matrix(data, self.words, 4), 4 * self.words, weights, index)

    cdef int words_for(self, int dim) noexcept:
        return (dim + 31) // 32

    cdef double total(self, const int32_t* ids, Py_ssize_t n, double* sums) noexcept nogil:
        return self.kernels.sum_bits(
            <const uint32_t*>self.data, self.words, self.index, self.weights, ids, n, sums
        )

    cdef void add(self, Py_ssize_t i, double times, double* sums) noexcept nogil:
        self.kernels.masked_add(<const uint32_t*>self.row(i), self.words, times, sums)

    cdef double scatter(
        self, const int32_t* ids, Py_ssize_t n, const double* sums, double weight,
        const double* mean, double* gaps,
    ) noexcept nogil:
        # A component with ones of weight s has the error s (W - s) / W.
        cdef double part[4]  # four sums in a fixed order, which vectorises
        cdef int c, i
        part[:] = [0, 0, 0, 0]
        for c in range(0, self.width, 4):
            for i in range(4):
                part[i] += sums[c + i] * (weight - sums[c + i])
        return (part[0] + part[1] + part[2] + part[3]) / weight

    cdef void project(
        self, const int32_t* ids, Py_ssize_t n, const double* origin, const double* axis,
        double* out,
    ) noexcept nogil:
        cdef double base = 0
        cdef Py_ssize_t i
        for i in range(self.dim):
            base += origin[i] * axis[i]
        if self.words == 1 and self.index == NULL:
            project_short(<const uint32_t*>self.data, (self.dim + 3) // 4, ids, n, axis, base, out)
            return
        for i in range(n):
            out[i] = self.kernels.masked_sum(<const uint32_t*>self.row(ids[i]), self.words, axis)
            out[i] -= base

    cdef void combine(
        self, const int32_t* ids, Py_ssize_t n, const double* times, const double* origin,
        double* out,
    ) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t i
        memset(out, 0, self.width * sizeof(double))
        if self.words == 1 and self.index == NULL:
            combine_short(<const uint32_t*>self.data, (self.dim + 3) // 4, ids, n, times, out)
        else:
            for i in range(n):
                BitRows.add(self, ids[i], times[i], out)
        for i in range(n):
            total += times[i]
        for i in range(self.dim):
            out[i] -= total * origin[i]

    cdef double binary_merge_cost(
        self, const double* a, double weight_a, const double* b, double weight_b
    ) noexcept nogil:
        return self.kernels.outvoted(a, 2, weight_a, b, 2, weight_b, self.dim)


cdef class GappedRows(BitRows):
    """Bits with gaps: a row is its known ones, then its known zeros. A gap lies at the mean."""

    cdef int words_for(self, int dim) noexcept:
        return 2 * BitRows.words_for(self, dim)

    cdef inline double known(self, const double* sums, int c) noexcept nogil:
        """The weight of the rows that have no gap at component c."""
        return sums[c] + sums[self.width // 2 + c]

    cdef inline double deviation(self, Py_ssize_t i, int c, double origin) noexcept nogil:
        """Component c of row i less `origin`, or 0 at a gap."""
        cdef const uint32_t* word = <const uint32_t*>self.row(i) + c // 32
        cdef int one = word[0] >> c % 32 & 1, zero = word[self.words // 2] >> c % 32 & 1
        return one - (one + zero) * origin

    cdef void mean(self, const double* sums, double weight, double* out) noexcept nogil:
        cdef int c
        for c in range(self.dim):
            out[c] = sums[c] / self.known(sums, c) if self.known(sums, c) > 0 else 0.5

    cdef double scatter(
        self, const int32_t* ids, Py_ssize_t n, const double* sums, double weight,
        const double* mean, double* gaps,
    ) noexcept nogil:
        cdef double error = 0
        cdef int c
        for c in range(self.dim):
            error += sums[c] * (1 - mean[c])
        return error

    cdef void project(
        self, const int32_t* ids, Py_ssize_t n, const double* origin, const double* axis,
        double* out,
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef int c
        for i in range(n):
            out[i] = 0
            for c in range(self.dim):
                out[i] += self.deviation(ids[i], c, origin[c]) * axis[c]

    cdef void combine(
        self, const int32_t* ids, Py_ssize_t n, const double* times, const double* origin,
        double* out,
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef int c
        memset(out, 0, self.width * sizeof(double))
        for i in range(n):
            for c in range(self.dim):
                out[c] += times[i] * self.deviation(ids[i], c, origin[c])

    cdef double merge_cost(
        self, const double* a, double weight_a, const double* b, double weight_b
    ) noexcept nogil:
        cdef double cost = 0, in_a, in_b, gap
        cdef int c
        for c in range(self.dim):
            in_a, in_b = self.known(a, c), self.known(b, c)
            gap = a[c] * in_b - b[c] * in_a
            if gap != 0:
                cost += gap * gap / (in_a * in_b * (in_a + in_b))
        return cost

    cdef double binary_merge_cost(
        self, const double* a, double weight_a, const double* b, double weight_b
    ) noexcept nogil:
        # Where the clusters' majorities differ, the smaller lead is lost.
        cdef double cost = 0, lead_a, lead_b
        cdef int half = self.width // 2, c
        for c in range(self.dim):
            lead_a, lead_b = a[c] - a[half + c], b[c] - b[half + c]
            cost += max(0, max(min(lead_a, -lead_b), min(lead_b, -lead_a)))
        return cost


cdef class ExtrapolatedRows(GappedRows):
    """Bits with gaps, whose unknown bits are taken to differ as often as the known ones do.

    The plain cost of a merge is the rise in error on the known bits, which is 0 for rows that have
    none in common. That is right for a codebook's error, but it is no measure of likeness.
    """

    cdef double merge_cost(
        self, const double* a, double weight_a, const double* b, double weight_b
    ) noexcept nogil:
        cdef double cost = 0, compared = 0, in_a, in_b, gap, pairs, inverse
        cdef double ward = weight_a * weight_b / (weight_a + weight_b)  # It weighs a known bit.
        cdef int c
        for c in range(self.dim):
            in_a, in_b = self.known(a, c), self.known(b, c)
            gap, pairs = a[c] * in_b - b[c] * in_a, in_a * in_b
            inverse = 1 / (pairs * (in_a + in_b) + DBL_MIN)  # Without pairs, both terms are 0.
            cost += gap * gap * inverse
            compared += pairs * pairs * inverse
        # One more bit that differs by even odds keeps a few equal bits from passing for proof.
        return cost + max(self.dim * ward - compared, 0) * (cost + ward / 2) / (compared + ward)
