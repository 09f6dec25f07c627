from libc.stdint cimport int32_t

from softvq._core.runtime.cpu cimport Kernels, prefetch_row


cdef const void* checked_matrix(array, Py_ssize_t columns, int alignment) except NULL
cdef const void* checked_rows(array, Py_ssize_t columns, Py_ssize_t* stride) except NULL
cdef const void* checked_vector(name, array, dtype, Py_ssize_t length) except? NULL


cdef class Rows:
    cdef const Kernels* kernels
    cdef object owners  # keeps alive the arrays that the pointers are into
    cdef const char* data
    cdef const double* weights  # NULL if all are 1
    cdef const int32_t* index  # if given, row i is row index[i] of the data
    cdef const double* scales  # of real rows, if given: a factor for each row of the data
    cdef int type  # of real rows: how their values are stored
    cdef Py_ssize_t row_bytes  # that a row takes up
    cdef Py_ssize_t stride  # bytes from one row of the data to the next; no fewer than that
    cdef readonly Py_ssize_t size  # the number of rows
    cdef readonly int dim, width  # the components of a row, and the sums of a cluster

    cdef int hold(
        self, array, const void* data, Py_ssize_t row_bytes, weights, index=*
    ) except -1

    cdef inline Py_ssize_t place(self, Py_ssize_t i) noexcept nogil:
        return i if self.index == NULL else self.index[i]

    cdef inline const char* row(self, Py_ssize_t i) noexcept nogil:
        return self.data + self.place(i) * self.stride

    cdef inline double scale(self, Py_ssize_t i) noexcept nogil:
        return 1.0 if self.scales == NULL else self.scales[self.place(i)]

    cdef inline void prefetch(self, Py_ssize_t i) noexcept nogil:
        prefetch_row(self.row(i), self.row_bytes)

    cdef inline double weight(self, Py_ssize_t i) noexcept nogil:
        return 1.0 if self.weights == NULL else self.weights[i]

    cdef double total(self, const int32_t* ids, Py_ssize_t n, double* sums) noexcept nogil
    cdef double rough_total(self, const int32_t* ids, Py_ssize_t n, double* sums) noexcept nogil
    cdef void add(self, Py_ssize_t i, double times, double* sums) noexcept nogil
    cdef void mean(self, const double* sums, double weight, double* out) noexcept nogil
    cdef double scatter(
        self, const int32_t* ids, Py_ssize_t n, const double* sums, double weight,
        const double* mean, double* gaps,
    ) noexcept nogil
    cdef void project(
        self, const int32_t* ids, Py_ssize_t n, const double* origin, const double* axis,
        double* out,
    ) noexcept nogil
    cdef void combine(
        self, const int32_t* ids, Py_ssize_t n, const double* times, const double* origin,
        double* out,
    ) noexcept nogil
    cdef double merge_cost(
        self, const double* a, double weight_a, const double* b, double weight_b
    ) noexcept nogil
    cdef double binary_merge_cost(
        self, const double* a, double weight_a, const double* b, double weight_b
    ) noexcept nogil
