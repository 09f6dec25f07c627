"""The loop of Split, or iterative splitting (Wu & Zhang 1991).

Every cut across a cell's principal axis is tried, and the cell whose best cut gains most is split.
O(N D log M) time if the cuts are even. Memory beyond the rows is O(N + D) for each thread.
"""

from libc.stdint cimport int32_t
from libc.string cimport memset

from softvq._core.design.principal_axis cimport COMPONENTS_AT_ONCE, Cutter, SortedCell
from softvq._core.rows.base cimport Rows
from softvq._core.runtime.thread_pool cimport ThreadPool

import heapq

import numpy as np

# The power iteration; see `Cutter`. More rounds and less tolerance give truer axes, more slowly.
cdef int SPLIT_ROUNDS = 50
cdef double SPLIT_TOLERANCE = 2e-3
cdef double AXIS_SHIFT = 0.45  # from one half on, the least eigenvalues would outgrow the largest
cdef double CUT_ROW_NS = 50  # A cut takes about this for each row, and 1 more for each component.

cdef enum:  # the columns of `SplitTree.spans`
    START
    END
    CUT  # the number of rows before the best cut


cdef class SplitTree(Cutter):
    """A tree of cuts. A node's best cut depends on its rows alone, so threads can work ahead."""

    cdef int32_t[::1] order  # the rows, of which each node has a run
    cdef Py_ssize_t[:, ::1] spans  # node i holds order[spans[i, START]:spans[i, END]]
    cdef double[::1] gains  # of each node's best cut
    cdef Py_ssize_t first  # the node that is item 0

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t node
        cdef Py_ssize_t* span
        for node in range(self.first + start, self.first + stop):
            span = &self.spans[node, START]
            self.gains[node] = self.cut(
                &self.order[span[START]], span[END] - span[START], worker, &span[CUT]
            )

    cdef double cut(self, int32_t* ids, Py_ssize_t n, int worker, Py_ssize_t* where) noexcept nogil:
        """Try every cut across the axis, and set `where` to the number of rows before the best.

        Returns its gain, or -1 for a single row.
        """
        cdef Py_ssize_t period = 1 + COMPONENTS_AT_ONCE // self.rows.width, i
        cdef double taken = 0, best = -1, gain
        if n < 2:
            return -1
        cdef SortedCell cell = self.sort_along_axis(ids, n, -1, worker)
        memset(cell.left, 0, self.rows.width * sizeof(double))
        for i in range(n - 1):
            if n > period and i % period == 0 and self.interrupted(worker):
                break
            self.rows.add(ids[i], self.rows.weight(ids[i]), cell.left)
            taken += self.rows.weight(ids[i])
            gain = self.gain(&cell, taken)
            # Equal gains are common with binary centroids: take the cut nearest the middle.
            if i == 0 or gain > best or (gain == best and 2 * taken <= cell.weight):
                best, where[0] = gain, i + 1
        return max(best, 0)


def split_until(Rows rows, Py_ssize_t size, bint binary, ThreadPool pool, progress):
    """Split the cell that gains most until there are `size`; return the rows' labels.

    `progress(done, total)` is told of the cells made.
    """
    cdef SplitTree job = SplitTree()
    cdef Py_ssize_t nodes = 1, made, node, child, total, i
    cdef Py_ssize_t[::1] children = np.zeros(2 * rows.size, np.intp)  # the first of two, or 0
    job.prepare(rows, rows.size, pool)
    job.binary = binary
    job.rounds, job.tolerance, job.shift = SPLIT_ROUNDS, SPLIT_TOLERANCE, AXIS_SHIFT
    job.order = np.arange(rows.size, dtype=np.int32)
    job.spans, job.gains = np.zeros((2 * rows.size, 3), np.intp), np.empty(2 * rows.size)
    job.spans[0, END] = rows.size
    pool.run(job, 1, rows.size * (CUT_ROW_NS + rows.width))
    leaves = [(0.0, 0, 0)]  # a heap of (-gain, start, node)
    for made in range(1, size):
        node = leaves[0][2]
        if children[node] == 0:
            job.first, total = nodes, 0
            # Cut the children of many leaves in one job. Those near the top of the heap are likely
            # to be split soon; cutting others wastes time but changes no result.
            for _, _, node in leaves[:min(1 + (size - made) // 4, 1 + made // 2)]:
                if children[node] == 0 and job.gains[node] >= 0:
                    children[node], nodes = nodes, nodes + 2
                    job.spans[nodes - 2, START] = job.spans[node, START]
                    job.spans[nodes - 2, END] = job.spans[node, START] + job.spans[node, CUT]
                    job.spans[nodes - 1, START] = job.spans[nodes - 2, END]
                    job.spans[nodes - 1, END] = job.spans[node, END]
                    total += job.spans[node, END] - job.spans[node, START]
            cost = total * (CUT_ROW_NS + rows.width) / (nodes - job.first)
            pool.run(job, nodes - job.first, cost)
            progress(made, size)
        node = heapq.heappop(leaves)[2]
        for child in range(children[node], children[node] + 2):
            heapq.heappush(leaves, (-job.gains[child], job.spans[child, START], child))
    cdef int32_t[::1] labels = np.empty(rows.size, np.int32)
    for made in range(size):
        node = leaves[made][2]
        for i in range(job.spans[node, START], job.spans[node, END]):
            labels[job.order[i]] = made
    return np.asarray(labels)
