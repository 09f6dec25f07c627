from libc.stdint cimport int32_t

from softvq._core.runtime.cpu cimport RealRow
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from softvq._core.search.codevectors cimport RealCodevectors
from softvq._core.search.scorer cimport Scorer, Work


cdef inline int32_t limit_of(double distance) noexcept nogil:
    """The bits of a float just above a centred and scaled squared distance."""
    cdef float limit = <float>(max(distance, 0.0) * (1 + 2.0**-20) + 1e-30)
    cdef int32_t bits
    memcpy(&bits, &limit, 4)
    return bits


cdef inline void rounding_bounds(
    int dim, int index_bits, double* growth, double* slack
) noexcept nogil:
    """A codevector may be as near as one with a score s if its own is within growth * s +
    slack * |x|^2; see `EuclideanScorer`."""
    cdef double g = (2 * dim + 12) * 2.0**-24
    growth[0] = (1 + 2 * g) / (1 - 2 * g) * (1 + (1 << index_bits) * 2.0**-22)
    slack[0] = 8 * g * (1 + growth[0])


cdef class EuclideanScorer(Scorer):
    cdef RealCodevectors codevectors
    cdef float[:, ::1] codes
    cdef double scale, growth, slack
    cdef int dim

    cdef void fill(self, Py_ssize_t j, const double* sums, double weight) noexcept nogil
    cdef int32_t bound_for(self, float norm, int32_t score) noexcept nogil
    cdef int32_t nearest_to(self, const RealRow* row, double largest, double* wide) noexcept nogil

    cdef inline double* wide_row(self, Work* work) noexcept nogil:
        return <double*>(<char*>work.tile + self.room) - self.dim
