"""The nearest of a few short real codevectors, by measuring them all.

That takes less time than to nominate some and measure those. The arithmetic is that of
`RealCodevectors.distance`, with the vector lanes across the rows.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t

from softvq._core.runtime.cpu cimport AS_FLOAT32, AS_FLOAT64, LANES
from softvq._core.search.scorer cimport Shortcut, Work

import numpy as np

MAX_FEW_COMPONENTS = 15  # `distance` adds up longer vectors in another order.

ctypedef fused Real:
    float
    double


cdef inline bint load(const Real* kind, Work* work, int dim, double* tile) noexcept nogil:
    """Fill tile[component][lane], and return whether all values are in range."""
    cdef bint in_range = True
    cdef double value
    cdef int lane, c
    for lane in range(LANES):
        for c in range(dim):
            value = (<const Real*>work.rows[lane])[c] * work.scales[lane]
            tile[c * LANES + lane] = value
            in_range &= fabs(value) <= work.largest
    return in_range


cdef class FewCodevectors(Shortcut):
    """It declines rows that are out of range, and those that are not float32 or float64."""

    cdef const double[:, ::1] codevectors

    def __init__(self, codevectors):
        if codevectors.shape[1] > MAX_FEW_COMPONENTS:
            raise ValueError(f"the codevectors may have at most {MAX_FEW_COMPONENTS} components")
        self.codevectors = np.ascontiguousarray(codevectors, float)
        self.room = codevectors.shape[1] * LANES * sizeof(double)

    cdef bint find(self, Work* work, void* room, int32_t* labels, double* distances) noexcept nogil:
        cdef double gaps[LANES]
        cdef double least[LANES]
        cdef double nearest[LANES]  # As doubles, they take the same lanes as the distances.
        cdef double* tile = <double*>room
        cdef int dim = self.codevectors.shape[1], lane, j, c
        cdef double value, step
        if not (
            work.type == AS_FLOAT32 and load(<const float*>NULL, work, dim, tile)
            or work.type == AS_FLOAT64 and load(<const double*>NULL, work, dim, tile)
        ):
            return False
        for lane in range(LANES):
            least[lane], nearest[lane], gaps[lane] = INFINITY, 0, 0
        for j in range(self.codevectors.shape[0]):
            for c in range(dim):
                value = self.codevectors[j, c]
                for lane in range(LANES):
                    step = tile[c * LANES + lane] - value
                    gaps[lane] += step * step
            value = j
            for lane in range(LANES):
                nearest[lane] = value if gaps[lane] < least[lane] else nearest[lane]
            for lane in range(LANES):
                least[lane], gaps[lane] = min(least[lane], gaps[lane]), 0
        for lane in range(work.lanes):
            labels[lane], distances[lane] = <int32_t>nearest[lane], least[lane]
        return True
