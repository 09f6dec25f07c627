from softvq._core.search.codevectors cimport RealCodevectors
from softvq._core.search.scorer cimport Scorer, Work


cdef class EuclideanScorer(Scorer):
    cdef RealCodevectors codevectors
    cdef float[:, ::1] codes
    cdef double scale, growth, slack
    cdef int dim

    cdef void fill(self, Py_ssize_t j, const double* sums, double weight) noexcept nogil

    cdef inline double* wide_row(self, Work* work) noexcept nogil:
        return <double*>(<char*>work.tile + self.room) - self.dim
