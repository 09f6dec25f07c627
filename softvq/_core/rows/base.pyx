"""Weighted rows, behind the few operations that the design methods need.

A cluster is held as its weight and `width` sums; a point, such as a mean, has `dim` components
in a buffer of `width` whose tail is zero. Weights are multiples of one power of two and total at
most 2**53 of them, so sums of bits are exact in any order.
"""

from cpython.buffer cimport (
    PyBUF_STRIDES,
    PyBuffer_IsContiguous,
    PyBuffer_Release,
    PyObject_GetBuffer,
)
from libc.stdint cimport int32_t

from softvq._core.runtime.cpu cimport active

import numpy as np


cdef const void* address(name, array, int alignment) except NULL:
    """Where an array's data starts, once it is known to be contiguous and aligned."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef const void* start = view.buf
    cdef bint contiguous = PyBuffer_IsContiguous(&view, b"C")
    PyBuffer_Release(&view)
    if not contiguous or <size_t>start % alignment:
        raise ValueError(f"{name} must be contiguous, and aligned to {alignment} bytes")
    return start


cdef const void* checked_matrix(array, Py_ssize_t columns, int alignment) except NULL:
    """The address of one or more rows, which the caller must keep alive."""
    shape = array.shape
    if len(shape) != 2 or shape[1] != columns or 0 in shape:
        raise ValueError(f"expected rows of {columns} columns, not an array of shape {shape}")
    return address("rows", array, alignment)


cdef const void* checked_rows(array, Py_ssize_t columns, Py_ssize_t* stride) except NULL:
    """`checked_matrix`, for rows that may have gaps between them. It also sets their `stride`."""
    cdef Py_ssize_t itemsize = array.itemsize
    stride[0] = columns * itemsize
    if array.ndim == 2 and len(array) > 1 and array.strides[0] > stride[0]:
        stride[0] = array.strides[0]
        if stride[0] % itemsize == 0:
            array = array[:1]
    return checked_matrix(array, columns, itemsize)


cdef const void* checked_vector(name, array, dtype, Py_ssize_t length) except? NULL:
    """The address of an optional vector, which the caller must keep alive."""
    if array is None:
        return NULL
    array = np.asarray(memoryview(array))
    if array.dtype != dtype or array.shape != (length,):
        raise ValueError(
            f"{name} must be {length} of {np.dtype(dtype)}, not {array.shape} of {array.dtype}"
        )
    return address(name, array, array.itemsize)


cdef class Rows:
    """The interface that each kind of row implements: bits, bits with gaps, reals and bytes."""

    cdef int hold(
        self, array, const void* data, Py_ssize_t row_bytes, weights, index=None
    ) except -1:
        """Point at the rows of `array`, which start at `data`, and check the weights and index."""
        self.kernels = active()
        self.owners = (array, weights, index)
        self.data, self.row_bytes, self.stride = <const char*>data, row_bytes, row_bytes
        self.size = len(array if index is None else index)
        if index is not None:
            self.index = <const int32_t*>checked_vector("index", index, np.int32, self.size)
            if not (self.size and 0 <= index.min() <= index.max() < len(array)):
                raise ValueError(f"the index must name one or more of the {len(array)} rows")
        self.weights = <const double*>checked_vector("weights", weights, np.float64, self.size)
        return 0

    @property
    def array(self):
        """The matrix that the rows are read from: all of it, even if an index picks some."""
        return self.owners[0]

    @property
    def is_indexed(self):
        return self.index != NULL

    @property
    def is_plain(self):
        """Whether the rows are those of `array`, as they stand."""
        return self.index == NULL and self.scales == NULL

    cdef double total(self, const int32_t* ids, Py_ssize_t n, double* sums) noexcept nogil:
        """Set the sums of the rows `ids`, and return their weight."""

    cdef double rough_total(self, const int32_t* ids, Py_ssize_t n, double* sums) noexcept nogil:
        """`total`, for an estimate: the last bits may depend on the order of the rows."""
        return self.total(ids, n, sums)

    cdef void add(self, Py_ssize_t i, double times, double* sums) noexcept nogil:
        """Add a multiple of row i to the sums."""

    cdef void mean(self, const double* sums, double weight, double* out) noexcept nogil:
        """Set `out` to the mean of a cluster with these sums and this weight."""
        self.kernels.divide(sums, weight, self.dim, out)

    cdef double scatter(
        self, const int32_t* ids, Py_ssize_t n, const double* sums, double weight,
        const double* mean, double* gaps,
    ) noexcept nogil:
        """The squared error of a cluster about its mean.

        If `gaps` is given, kinds of row that can lie far out set `gaps[id]` to each row's squared
        distance.
        """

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
        """The rise in squared error on merging the clusters with sums a and b.

        There is one division, so that equal costs of whole sums stay equal.
        """
        return self.kernels.square_gap(a, weight_b, b, weight_a, self.dim) / (
            weight_a * weight_b * (weight_a + weight_b)
        )

    cdef double binary_merge_cost(
        self, const double* a, double weight_a, const double* b, double weight_b
    ) noexcept nogil:
        """For bits, the rise in Hamming error about binary centroids."""
