"""Packed bytes and centroids to the kernels' words."""

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from softvq._core.rows.reals cimport RealRows
from softvq._core.runtime.cpu cimport RealRow
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool

import numpy as np


cdef class Packing(Job):
    """An item is a row. One starts every `stride` bits of the `size` bytes at `source`."""

    cdef const uint8_t* source
    cdef uint32_t* out
    cdef Py_ssize_t size, stride
    cdef int n_bits
    cdef bint high_first

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t words = (self.n_bits + 31) // 32, i
        cdef uint32_t* out = self.out
        cdef uint32_t x
        if self.stride == 32 * words:
            memcpy(out + start * words, self.source + 4 * start * words, 4 * (stop - start) * words)
        else:
            for i in range(start, stop):
                self.copy_words(i * self.stride, words, out + i * words)
        if self.high_first:  # reverse the bits of each byte
            for i in range(start * words, stop * words):
                x = out[i]
                x = (x >> 1 & 0x55555555u) | (x & 0x55555555u) << 1
                x = (x >> 2 & 0x33333333u) | (x & 0x33333333u) << 2
                out[i] = (x >> 4 & 0x0F0F0F0Fu) | (x & 0x0F0F0F0Fu) << 4
        if self.n_bits % 32:
            for i in range(start, stop):
                out[(i + 1) * words - 1] &= (1u << self.n_bits % 32) - 1

    cdef inline void copy_words(
        self, Py_ssize_t first_bit, Py_ssize_t words, uint32_t* out
    ) noexcept nogil:
        cdef const uint8_t* source = self.source + (first_bit >> 3)
        cdef Py_ssize_t left = self.size - (first_bit >> 3), w
        cdef uint64_t piece
        for w in range(words):
            if 4 * w + 8 <= left:
                memcpy(&piece, source + 4 * w, 8)
            else:
                piece = 0
                memcpy(&piece, source + 4 * w, left - 4 * w)
            out[w] = <uint32_t>(piece >> (first_bit & 7))

    cdef words_of(self, Py_ssize_t n_rows, ThreadPool pool):
        out = np.empty((n_rows, (self.n_bits + 31) // 32), np.uint32)
        cdef uint32_t[:, ::1] view = out
        self.out = &view[0, 0]
        pool.run(self, n_rows, 1 + self.stride / 32.0)
        return out


def to_words(const uint8_t[:, ::1] packed, int n_bits, bint high_first, ThreadPool pool):
    """Rows of words with the first bit lowest and zero padding.

    `high_first` says that the first bit of a byte of `packed` is its highest.
    """
    cdef Packing job = Packing()
    job.source, job.size = &packed[0, 0], packed.shape[0] * packed.shape[1]
    job.stride, job.n_bits, job.high_first = 8 * packed.shape[1], n_bits, high_first
    return job.words_of(packed.shape[0], pool)


def cut_run(const uint8_t[::1] run, Py_ssize_t n_rows, int n_bits, ThreadPool pool):
    """As `to_words`, from rows that follow one another without padding, the first bit lowest."""
    cdef Packing job = Packing()
    if run.shape[0] != (n_rows * n_bits + 7) // 8:
        raise ValueError(f"{run.shape[0]} bytes are not {n_rows} rows of {n_bits} bits")
    job.source, job.size, job.stride, job.n_bits = &run[0], run.shape[0], n_bits, n_bits
    return job.words_of(n_rows, pool)


cdef class Binarising(Job):
    cdef RealRows centroids
    cdef Scratch scratch
    cdef uint32_t[:, ::1] out

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef double* values = <double*>self.scratch.of(worker)  # its padding stays zero
        cdef Py_ssize_t j, w
        cdef RealRow row
        cdef uint32_t word
        cdef int b
        for j in range(start, stop):
            row = self.centroids.real_row(j)
            self.centroids.kernels.widen(&row, values)
            for w in range(self.out.shape[1]):
                word = 0
                for b in range(32):
                    word |= <uint32_t>(values[32 * w + b] > 0.5) << b
                self.out[j, w] = word


def binarise(centroids, ThreadPool pool):
    """Words with the bits set where a centroid is above one half."""
    cdef Binarising job = Binarising()
    job.centroids = RealRows(centroids, centroids.shape[1])
    job.out = out = np.empty((len(centroids), (centroids.shape[1] + 31) // 32), np.uint32)
    job.scratch = Scratch(pool.size, 32 * out.shape[1] * sizeof(double))
    pool.run(job, len(centroids), 0.5 * centroids.shape[1])
    return out
