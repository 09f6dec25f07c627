from libc.stdint cimport int32_t

from softvq._core.rows.reals cimport RealRows
from softvq._core.runtime.cpu cimport BLOCK, Centring, Kernels


cdef class LinearMap:
    cdef const Kernels* kernels
    cdef const float[:, :, ::1] tiles
    cdef const double[::1] centre
    cdef const float[::1] float_centre
    cdef Centring centring
    cdef int32_t every[BLOCK]
    cdef int dim, width
    cdef Py_ssize_t room  # the bytes of a block

    cdef int admit(self, RealRows rows) except -1
    cdef void load(self, RealRows rows, Py_ssize_t first, int n, float* block) noexcept nogil
    cdef void fill(
        self, const float* block, int n, int start, int stop, float* out, Py_ssize_t stride
    ) noexcept nogil
    cdef float doubt(self, const float* block, int i) noexcept nogil
