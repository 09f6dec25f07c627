"""Weighted rows of each kind, behind the few operations that the design methods need.

A cluster is held as its weight and `width` sums; a point, such as a mean, has `dim` components
in a buffer of `width` whose tail is zero. Weights are multiples of one power of two and total at
most 2**53 of them, so sums of bits are exact in any order.
"""

from libc.math cimport fma
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from softvq._core.cpu cimport active, prefetch

ctypedef fused real:
    float
    double


cdef class Rows:
    cdef int hold(self, array, const void* data, Py_ssize_t stride, weights) except -1:
        cdef const double[::1] view = weights
        self.k = active()
        self.owners = (array, weights)
        self.data, self.stride, self.size = <const char*>data, stride, len(array)
        self.weights = NULL if weights is None else <double*>&view[0]
        return 0

    cdef double total(self, const int32_t* ids, Py_ssize_t n, double* sums) noexcept nogil:
        """Set the sums of the rows `ids`, and return their weight."""

    cdef void add(self, Py_ssize_t i, double times, double* sums) noexcept nogil:
        """Add a multiple of row i to the sums."""

    cdef void mean(self, const double* sums, double weight, double* out) noexcept nogil:
        cdef int c
        for c in range(self.dim):
            out[c] = sums[c] / weight

    cdef double scatter(
        self, const int32_t* ids, Py_ssize_t n, const double* sums, double weight,
        const double* mean,
    ) noexcept nogil:
        """The squared error of a cluster about its mean."""

    cdef void project(
        self, const int32_t* ids, Py_ssize_t n, const double* origin, const double* axis,
        double* out,
    ) noexcept nogil:
        """out[i] = (row - origin) . axis. The axis holds whole numbers up to 2**30."""

    cdef void combine(
        self, const int32_t* ids, Py_ssize_t n, const double* times, const double* origin,
        double* out,
    ) noexcept nogil:
        """out = the sum of times[i] * (row - origin)."""

    cdef double merge_cost(
        self, const double* a, double weight_a, const double* b, double weight_b
    ) noexcept nogil:
        """The rise in squared error. With one division, equal costs of whole sums stay equal."""
        return self.k.square_gap(a, weight_b, b, weight_a, self.dim) / (
            weight_a * weight_b * (weight_a + weight_b)
        )

    cdef double binary_error(self, const double* sums, double weight) noexcept nogil:
        """The Hamming error of a cluster of bits about its binary centroid."""


cdef class BitRows(Rows):
    cdef int words

    def __init__(self, const uint32_t[:, ::1] words, int dim, weights=None):
        self.hold(words, &words[0, 0], 4 * words.shape[1], weights)
        self.words, self.dim, self.width = words.shape[1], dim, 32 * words.shape[1]

    cdef double total(self, const int32_t* ids, Py_ssize_t n, double* sums) noexcept nogil:
        return self.k.sum_bits(<const uint32_t*>self.data, self.words, self.weights, ids, n, sums)

    cdef void add(self, Py_ssize_t i, double times, double* sums) noexcept nogil:
        self.k.masked_add(<const uint32_t*>self.row(i), self.words, times, sums)

    cdef double scatter(
        self, const int32_t* ids, Py_ssize_t n, const double* sums, double weight,
        const double* mean,
    ) noexcept nogil:
        cdef double part[4]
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
        for i in range(n):
            out[i] = self.k.masked_sum(<const uint32_t*>self.row(ids[i]), self.words, axis) - base

    cdef void combine(
        self, const int32_t* ids, Py_ssize_t n, const double* times, const double* origin,
        double* out,
    ) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t i
        memset(out, 0, self.width * sizeof(double))
        for i in range(n):
            self.k.masked_add(<const uint32_t*>self.row(ids[i]), self.words, times[i], out)
            total += times[i]
        for i in range(self.dim):
            out[i] -= total * origin[i]

    cdef double binary_error(self, const double* sums, double weight) noexcept nogil:
        cdef double error = 0
        cdef int c
        for c in range(self.dim):
            error += min(sums[c], weight - sums[c])
        return error


cdef class GappedRows(BitRows):
    """Bits with gaps: a row is its known ones, then its known zeros. A gap lies at the mean."""

    cdef inline double known(self, const double* sums, int c) noexcept nogil:
        return sums[c] + sums[self.width // 2 + c]

    cdef inline double deviation(self, Py_ssize_t i, int c, double origin) noexcept nogil:
        cdef const uint32_t* word = <const uint32_t*>self.row(i) + c // 32
        cdef int one = word[0] >> c % 32 & 1, zero = word[self.words // 2] >> c % 32 & 1
        return one - (one + zero) * origin

    cdef void mean(self, const double* sums, double weight, double* out) noexcept nogil:
        cdef int c
        for c in range(self.dim):
            out[c] = sums[c] / self.known(sums, c) if self.known(sums, c) > 0 else 0.5

    cdef double scatter(
        self, const int32_t* ids, Py_ssize_t n, const double* sums, double weight,
        const double* mean,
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

    cdef double binary_error(self, const double* sums, double weight) noexcept nogil:
        cdef double error = 0
        cdef int c
        for c in range(self.dim):
            error += min(sums[c], sums[self.width // 2 + c])
        return error


cdef inline void add_exactly(const real* x, int dim, double times, double* sums) noexcept nogil:
    # Knuth's two-sum: what each addition loses is kept in the second half of the sums.
    cdef double term, total, part
    cdef int c
    for c in range(dim):
        term = times * x[c]
        total = sums[c] + term
        part = total - sums[c]
        sums[dim + c] += (sums[c] - (total - part)) + (term - part)
        sums[c] = total
    if times != 1:
        for c in range(dim):
            sums[dim + c] += fma(times, x[c], -(times * x[c]))


cdef inline double along(
    const real* x, int dim, const double* origin, const double* axis
) noexcept nogil:
    # With no axis, the squared distance from the origin.
    cdef double part[4]
    cdef double gap
    cdef int c, i
    part[:] = [0, 0, 0, 0]
    for c in range(0, dim - 3, 4):
        for i in range(4):
            gap = x[c + i] - origin[c + i]
            part[i] += gap * (gap if axis == NULL else axis[c + i])
    for c in range(dim & ~3, dim):
        gap = x[c] - origin[c]
        part[0] += gap * (gap if axis == NULL else axis[c])
    return part[0] + part[1] + part[2] + part[3]


cdef inline void add_deviation(
    const real* x, int dim, double times, const double* origin, double* out
) noexcept nogil:
    cdef int c
    for c in range(dim):
        out[c] += times * (x[c] - origin[c])


cdef class RealRows(Rows):
    """Rows of float32 or float64. Sums carry twice a double's precision, as a high and a low
    half, so that a mean does not depend on the order or the chunks in which rows were added."""

    cdef bint single

    def __init__(self, const unsigned char[:, ::1] as_bytes, int dim, weights=None):
        self.hold(as_bytes, &as_bytes[0, 0], as_bytes.shape[1], weights)
        self.dim, self.width, self.single = dim, 2 * dim, self.stride == 4 * dim

    cdef double total(self, const int32_t* ids, Py_ssize_t n, double* sums) noexcept nogil:
        cdef double weight = 0, high
        cdef Py_ssize_t i
        memset(sums, 0, self.width * sizeof(double))
        for i in range(n):
            prefetch(self.row(ids[min(i + 8, n - 1)]))
            RealRows.add(self, ids[i], self.weight(ids[i]), sums)
            weight += self.weight(ids[i])
        for i in range(self.dim):
            high = sums[i] + sums[self.dim + i]
            sums[self.dim + i] -= high - sums[i]
            sums[i] = high
        return weight

    cdef void add(self, Py_ssize_t i, double times, double* sums) noexcept nogil:
        if self.single:
            add_exactly(<const float*>self.row(i), self.dim, times, sums)
        else:
            add_exactly(<const double*>self.row(i), self.dim, times, sums)

    cdef inline double measure(
        self, Py_ssize_t i, const double* origin, const double* axis
    ) noexcept nogil:
        if self.single:
            return along(<const float*>self.row(i), self.dim, origin, axis)
        return along(<const double*>self.row(i), self.dim, origin, axis)

    cdef double scatter(
        self, const int32_t* ids, Py_ssize_t n, const double* sums, double weight,
        const double* mean,
    ) noexcept nogil:
        cdef double error = 0
        cdef Py_ssize_t i
        for i in range(n):
            error += self.weight(ids[i]) * self.measure(ids[i], mean, NULL)
        return error

    cdef void project(
        self, const int32_t* ids, Py_ssize_t n, const double* origin, const double* axis,
        double* out,
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = self.measure(ids[i], origin, axis)

    cdef void combine(
        self, const int32_t* ids, Py_ssize_t n, const double* times, const double* origin,
        double* out,
    ) noexcept nogil:
        cdef Py_ssize_t i
        memset(out, 0, self.width * sizeof(double))
        for i in range(n):
            if self.single:
                add_deviation(<const float*>self.row(ids[i]), self.dim, times[i], origin, out)
            else:
                add_deviation(<const double*>self.row(ids[i]), self.dim, times[i], origin, out)
