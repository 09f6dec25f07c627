"""The noise of SA, simulated annealing by stochastic relaxation (Zeger & Gersho 1989).

O(M D) time, in place. SA's loop is in `softvq._methods.sa`, and its pass over short rows of bits
in sa_short.pyx.
"""

from libc.stdint cimport int16_t, uint64_t
from libc.string cimport memcpy

from softvq._core.runtime.rng cimport random_bits, scramble
from softvq._core.runtime.thread_pool cimport Job, ThreadPool

cdef enum:
    NOISE_RUN = 256  # So many components' noise is drawn first, so that the adding vectorises.


cdef class Perturbation(Job):
    """An item is a centroid. Each has its own random stream, so threads change no result."""

    cdef double[:, ::1] centroids
    cdef double amplitude, low, high
    cdef uint64_t seed

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t dim = self.centroids.shape[1], piece, first, count, j, c
        cdef uint64_t state, bits
        cdef int16_t noise[NOISE_RUN]
        cdef double* out
        cdef double step = self.amplitude / 2.0**15
        cdef double low = self.low, high = self.high
        for j in range(start, stop):
            state = scramble(self.seed + j)
            for piece in range((dim + NOISE_RUN - 1) // NOISE_RUN):
                first = piece * NOISE_RUN
                count, out = min(<Py_ssize_t>NOISE_RUN, dim - first), &self.centroids[j, first]
                for c in range(0, count, 4):  # 64 random bits serve four components
                    bits = random_bits(&state)
                    memcpy(noise + c, &bits, 8)
                for c in range(count):
                    out[c] = max(low, min(high, out[c] + (noise[c] + 0.5) * step))


def perturb(centroids, double amplitude, uint64_t seed, double low, double high, ThreadPool pool):
    """Add uniform noise within the amplitude, in place, and clip to [low, high]."""
    cdef Perturbation job = Perturbation()
    job.centroids, job.amplitude, job.seed = centroids, amplitude, seed
    job.low, job.high = low, high
    pool.run(job, len(centroids), centroids.shape[1])
