"""Merging the results of searches among parts of a codebook."""

from libc.stdint cimport int32_t

from softvq._core.runtime.thread_pool cimport Job, ThreadPool


cdef class Merging(Job):
    cdef int32_t[:, ::1] labels
    cdef double[:, ::1] distances
    cdef const int32_t[::1] rows, part
    cdef const int32_t[:, ::1] found
    cdef const double[:, ::1] measured

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t k = self.labels.shape[1], i, new, old, place
        cdef int32_t* labels
        cdef double* distances
        for i in range(start, stop):
            labels, distances = &self.labels[self.rows[i], 0], &self.distances[self.rows[i], 0]
            new = 0  # how many of the found ones stay; as many of the old ones drop out
            while new < self.found.shape[1] and self.measured[i, new] < distances[k - 1 - new]:
                new += 1
            old, place = k - new, k
            while new:
                place -= 1
                if old and distances[old - 1] > self.measured[i, new - 1]:
                    old -= 1
                    labels[place], distances[place] = labels[old], distances[old]
                else:
                    new -= 1
                    labels[place] = self.part[self.found[i, new]]
                    distances[place] = self.measured[i, new]


def merge_nearest(labels, distances, rows, part, found, measured, ThreadPool pool):
    """Keep in `labels` and `distances` the nearest so far, in place and nearest first.

    `found` and `measured` are what `nearest` gave for the distinct `rows` among the codevectors
    `part`. They have no more columns than `labels`.
    """
    cdef Merging job = Merging()
    job.labels, job.distances, job.rows, job.part = labels, distances, rows, part
    job.found, job.measured = found, measured
    pool.run(job, len(rows), 5 + labels.shape[1])
