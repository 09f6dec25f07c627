"""The eigenvectors of a symmetric matrix, by Householder's reduction and shifted QR steps.

Both are as in Golub & Van Loan's "Matrix Computations". They take O(D^3) time. LAPACK is quicker,
but its last bits depend on its threads, and training would magnify them.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_EPSILON
from libc.math cimport copysign, fabs, sqrt

from softvq._core.runtime.cpu cimport AS_FLOAT64, Kernels, RealRow, active

import numpy as np


cdef inline void add_times(
    const Kernels* kernels, const double* row, double times, int n, const double* zeros, double* out
) noexcept nogil:
    cdef RealRow added = RealRow(row, 1, AS_FLOAT64, n)
    kernels.add_deviation(&added, times, zeros, out)


cdef int reduce(double[:, ::1] a, double[::1] beside, double[:, ::1] axes) except -1:
    """Make `a` tridiagonal, with `beside` next to its diagonal, and reflect the `axes` alike."""
    cdef const Kernels* kernels = active()
    cdef int dim = a.shape[0], k, i, n
    cdef double[::1] image = np.empty(dim), zeros = np.zeros(dim)
    cdef double[::1] factors = np.zeros(dim)
    cdef double length, along
    cdef double* v
    for k in range(dim - 1):
        PyErr_CheckSignals()
        v, n = &a[k, k + 1], dim - k - 1
        length = copysign(sqrt(kernels.inner(v, v, n)), v[0])
        if fabs(length) < DBL_EPSILON * DBL_EPSILON:
            continue
        v[0] += length  # The reflection is I - factor v v'.
        beside[k], factors[k] = -length, 1 / (length * v[0])
        for i in range(n):
            image[i] = factors[k] * kernels.inner(&a[k + 1 + i, k + 1], v, n)
        along = kernels.inner(&image[0], v, n)
        add_times(kernels, v, -0.5 * factors[k] * along, n, &zeros[0], &image[0])
        for i in range(n):
            add_times(kernels, v, -image[i], n, &zeros[0], &a[k + 1 + i, k + 1])
            add_times(kernels, &image[0], -v[i], n, &zeros[0], &a[k + 1 + i, k + 1])
    for i in range(dim):
        PyErr_CheckSignals()
        for k in range(i - 1, -1, -1):
            v, n = &a[k, k + 1], dim - k - 1
            along = kernels.inner(&axes[i, k + 1], v, n)
            add_times(kernels, v, -factors[k] * along, n, &zeros[0], &axes[i, k + 1])
    return 0


cdef void qr_step(
    double[::1] values, double[::1] beside, double[:, ::1] axes, int low, int high
) noexcept nogil:
    """One step with Wilkinson's shift, on the rows from `low` to `high`."""
    cdef double half = (values[high - 1] - values[high]) / 2, last = beside[high - 1]
    cdef double root = copysign(sqrt(half * half + last * last), half)
    cdef double x = values[low] - values[high] + last * last / (half + root), z = beside[low]
    cdef double c, s, length, p, q, moved
    cdef double* upper
    cdef double* lower
    cdef int k, i, dim = axes.shape[1]
    for k in range(low, high):
        length = sqrt(x * x + z * z)
        c, s = (x / length, z / length) if length else (1.0, 0.0)
        if k > low:
            beside[k - 1] = length
        p, q = values[k], values[k + 1]
        moved = s * (s * (q - p) + 2 * c * beside[k])
        values[k], values[k + 1] = p + moved, q - moved
        x = beside[k] = c * s * (q - p) + (c * c - s * s) * beside[k]
        z = s * beside[k + 1]
        beside[k + 1] *= c
        upper, lower = &axes[k, 0], &axes[k + 1, 0]
        for i in range(dim):
            p, q = upper[i], lower[i]
            upper[i], lower[i] = c * p + s * q, c * q - s * p


def eigen(matrix):
    """The eigenvalues from the largest down, and the eigenvectors as rows."""
    if matrix.ndim != 2 or matrix.shape != matrix.T.shape or not np.isfinite(matrix).all():
        raise ValueError("only a square matrix of finite numbers has eigenvectors")
    unit = float(np.abs(matrix).max()) or 1.0
    reduced, vectors = np.array(matrix, float, order="C") / unit, np.eye(len(matrix))
    cdef double[::1] beside = np.zeros(len(matrix))
    cdef double[:, ::1] axes = vectors
    reduce(reduced, beside, axes)
    cdef double[::1] values = reduced.diagonal().copy()
    cdef int low, high = len(matrix) - 1
    while high > 0:
        PyErr_CheckSignals()
        low = high
        while low > 0 and fabs(beside[low - 1]) > DBL_EPSILON:
            low -= 1
        if low == high:
            high -= 1
        else:
            qr_step(values, beside, axes, low, high)
    order = np.argsort(-np.asarray(values), kind="stable")
    return np.asarray(values)[order] * unit, vectors[order]
