"""The codebook step under Jaccard distance: move each codevector towards its cell's median.

The true median is NP-hard to find. But a row that has `both` bits in common with the codevector,
of `either`, gains about 1 / either if it has a bit that is added, and loses both / either^2 if it
has not. So the bits whose flip promises a gain are put in order, each prefix of these flips is
measured exactly, and the best is made. The cell's similarity never falls.

A step takes O(N D) time, and O(N + D) memory beyond the codebook.
"""

from libc.stdint cimport int32_t, uint32_t
from libc.stdlib cimport qsort
from libc.string cimport memset

from softvq._core.rows.base cimport Rows
from softvq._core.rows.cells cimport Cells
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool
from softvq._core.search.sliced_scorer cimport SlicedKernels, sliced_of

cdef int MAX_FLIPS = 512  # in one step: more may save steps, but a row costs a division for each
cdef int ROWS_AHEAD = 4  # how far ahead rows are fetched


cdef struct Flip:
    double gain
    int32_t bit
    int32_t sign  # 1 sets the bit, and -1 clears it


cdef struct Overlap:
    int32_t both, either


cdef int by_gain(const void* a, const void* b) noexcept nogil:
    """For qsort: the largest gain first, and on a tie the lowest bit."""
    cdef const Flip* x = <const Flip*>a
    cdef const Flip* y = <const Flip*>b
    if x.gain != y.gain:
        return -1 if x.gain > y.gain else 1
    return x.bit - y.bit


cdef inline double similarity(int32_t both, int32_t either) noexcept nogil:
    return <double>both / either if either else 1


cdef inline int has_bit(const uint32_t* words, int bit) noexcept nogil:
    return words[bit >> 5] >> (bit & 31) & 1


cdef class MedianStep(Job):
    """An item is a cell."""

    cdef Rows rows
    cdef Cells cells
    cdef const SlicedKernels* sliced
    cdef uint32_t[:, ::1] codes
    cdef Scratch overlaps  # of each row with its codevector, in the order of the cells
    cdef Scratch scratch
    cdef int words

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Flip* flips = <Flip*>self.scratch.of(worker)
        cdef double* totals = <double*>(flips + self.rows.width)
        cdef Py_ssize_t cell
        cdef int n_flips
        for cell in range(start, stop):
            if self.cells.count(cell):
                n_flips = self.propose(cell, flips, totals)
                qsort(flips, n_flips, sizeof(Flip), by_gain)
                self.make_best(cell, flips, min(n_flips, MAX_FLIPS), totals)

    cdef inline Overlap* overlaps_of(self, Py_ssize_t cell) noexcept nogil:
        return <Overlap*>self.overlaps.of(0) + self.cells.first[cell]

    cdef int propose(self, Py_ssize_t cell, Flip* flips, double* votes) noexcept nogil:
        """Note the rows' overlaps; list the flips that promise a gain, and count them.

        Setting a bit gains about `votes[bit] - against`, and clearing it the opposite.
        """
        cdef const uint32_t* code = &self.codes[cell, 0]
        cdef const int32_t* ids = self.cells.ids(cell)
        cdef const uint32_t* row
        cdef Overlap* overlaps = self.overlaps_of(cell)
        cdef int32_t* bits = <int32_t*>flips  # borrows the room of `flips` until they are listed
        cdef int words = self.words, n_flips = 0, n_set, both, either, bit, sign
        cdef int code_ones = self.sliced.count_shared(code, code, words)
        cdef double against = 0, gain, loss
        cdef Py_ssize_t n = self.cells.count(cell), i
        memset(votes, 0, self.rows.width * sizeof(double))
        for i in range(n):
            self.rows.prefetch(ids[min(i + ROWS_AHEAD, n - 1)])
            row = <const uint32_t*>self.rows.row(ids[i])
            n_set = self.sliced.count_shared(row, row, words)
            overlaps[i].both = both = self.sliced.count_shared(row, code, words)
            overlaps[i].either = either = n_set + code_ones - both
            gain = self.rows.weight(ids[i]) / max(1, either)
            loss = gain * both / max(1, either)
            against += loss
            if n_set > 2 * words:  # a dense row; both branches give the same sums
                self.rows.kernels.masked_add(row, words, gain + loss, votes)
            else:
                for bit in range(self.rows.kernels.list_bits(row, words, bits)):
                    votes[bits[bit]] += gain + loss
        for bit in range(self.rows.dim):
            sign = 1 - 2 * has_bit(code, bit)
            if sign * (votes[bit] - against) > 0:
                flips[n_flips] = Flip(sign * (votes[bit] - against), bit, sign)
                n_flips += 1
        return n_flips

    cdef void make_best(
        self, Py_ssize_t cell, const Flip* flips, int n_flips, double* totals
    ) noexcept nogil:
        """Make the best number of these flips, or clear all bits if that suits the rows better."""
        cdef uint32_t* code = &self.codes[cell, 0]
        cdef const int32_t* ids = self.cells.ids(cell)
        cdef const Overlap* overlaps = self.overlaps_of(cell)
        cdef const uint32_t* row
        cdef int code_ones = self.sliced.count_shared(code, code, self.words)
        cdef int best = 0, both, either, f, has
        cdef double weight, empty_rows = 0
        cdef Py_ssize_t i
        memset(totals, 0, (n_flips + 1) * sizeof(double))
        for i in range(self.cells.count(cell)):
            row, weight = <const uint32_t*>self.rows.row(ids[i]), self.rows.weight(ids[i])
            both, either = overlaps[i].both, overlaps[i].either
            totals[0] += weight * similarity(both, either)
            if both == 0 and either == code_ones:
                empty_rows += weight
            for f in range(n_flips):
                has = has_bit(row, flips[f].bit)
                both += flips[f].sign * has
                either += flips[f].sign * (1 - has)
                totals[f + 1] += weight * similarity(both, either)
        for f in range(n_flips + 1):
            if totals[f] > totals[best]:
                best = f
        for f in range(best):
            code[flips[f].bit >> 5] ^= 1u << (flips[f].bit & 31)
        if empty_rows > totals[best]:
            memset(code, 0, 4 * self.words)


def step(Rows rows not None, Cells cells not None, codevectors, ThreadPool pool not None):
    """Better codevectors for these cells; the same ones for those that are empty."""
    cdef MedianStep job = MedianStep()
    if codevectors.shape != (cells.size, rows.stride // 4) or len(cells.order) != rows.size:
        raise ValueError("the cells must hold all rows, and each needs a codevector as wide")
    job.rows, job.cells, job.sliced = rows, cells, sliced_of(rows.kernels)
    job.codes = improved = codevectors.copy()
    job.words = codevectors.shape[1]
    job.overlaps = Scratch(1, rows.size * sizeof(Overlap))
    job.scratch = Scratch(pool.size, (rows.width + 1) * (sizeof(Flip) + sizeof(double)))
    pool.run(job, cells.size, rows.width + (40 + 3.0 * job.words) * rows.size / cells.size)
    return improved
