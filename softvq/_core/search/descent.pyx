"""Greedy descent through a tree of binary codevectors."""

from libc.stdint cimport INT32_MAX, int32_t, uint32_t, uint64_t

from softvq._core.runtime.cpu cimport count_bits
from softvq._core.runtime.thread_pool cimport Job, ThreadPool

import numpy as np


cdef class Descending(Job):
    cdef const uint32_t[:, ::1] rows, codes
    cdef const int32_t[::1] first_child
    cdef int32_t[::1] leaves, distances

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t words = self.rows.shape[1], i, w
        cdef const uint32_t* x
        cdef const uint32_t* code
        cdef int32_t node, child, least = 0, distance
        for i in range(start, stop):
            node, x = 0, &self.rows[i, 0]
            while self.first_child[node] < self.first_child[node + 1]:
                least = INT32_MAX
                for child in range(self.first_child[node], self.first_child[node + 1]):
                    code = &self.codes[child - 1, 0]
                    distance = count_bits(x[words - 1] ^ code[words - 1]) if words % 2 else 0
                    for w in range(0, words - 1, 2):
                        distance += count_bits(
                            <uint64_t>(x[w + 1] ^ code[w + 1]) << 32 | (x[w] ^ code[w])
                        )
                    if distance < least:
                        least, node = distance, child
            self.leaves[i], self.distances[i] = node, least


def descend(rows, codes, first_child, ThreadPool pool):
    """Each row's leaf and its distance to it.

    Node 0 is the root, node i has the code i - 1, and its children are the nodes from
    `first_child[i]` to `first_child[i + 1]`.
    """
    cdef Descending job = Descending()
    job.rows, job.codes, job.first_child = rows, codes, first_child
    job.leaves = leaves = np.empty(len(rows), np.int32)
    job.distances = distances = np.empty(len(rows), np.int32)
    pool.run(job, len(rows), 40 * rows.shape[1])
    return leaves, distances
