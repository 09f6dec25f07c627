from softvq._core.rows.base cimport Rows
from softvq._core.runtime.cpu cimport AS_FLOAT32, Centring, Kernels, RealRow
from softvq._core.runtime.thread_pool cimport ThreadPool


cdef class RealCodevectors:
    cdef const Kernels* kernels
    cdef object owner
    cdef const char* data
    cdef Py_ssize_t size, stride
    cdef int dim, type
    cdef const double[::1] centre
    cdef const float[::1] float_centre
    cdef double largest_of_centre
    cdef Centring centring

    cdef int admit(self, Rows rows) except -1
    cdef int find_centre(self, ThreadPool pool) except -1
    cdef double usual_norm(self, double largest) noexcept nogil
    cdef bint within(self, const double* row, double largest) noexcept nogil

    cdef inline Centring centring_of_codes(self) noexcept nogil:
        """For -2 c, the form in which the products take a codevector."""
        return Centring(self.centring.centre, self.centring.float_centre, -2 * self.centring.scale)

    cdef inline RealRow row(self, Py_ssize_t j) noexcept nogil:
        return RealRow(self.data + j * self.stride, 1, self.type, self.dim)

    cdef inline double distance(self, const double* row, Py_ssize_t j) noexcept nogil:
        cdef const char* code = self.data + j * self.stride
        if self.type == AS_FLOAT32:
            return self.kernels.float_gap(row, <const float*>code, self.dim)
        return self.kernels.square_gap(row, 1, <const double*>code, 1, self.dim)
