"""Packed bytes and centroids to the kernels' words."""

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from softvq._core.rows.reals cimport RealRows
from softvq._core.runtime.cpu cimport RealRow
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool

import numpy as np


cdef class Packing(Job):
    cdef const uint8_t* source
    cdef uint32_t* out
    cdef Py_ssize_t stride
    cdef int n_bits
    cdef bint high_first

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t words = (self.n_bits + 31) // 32, size = (self.n_bits + 7) // 8, i
        cdef uint32_t* out = self.out
        cdef uint32_t x
        if self.stride == 4 * words:
            i = start * words
            memcpy(out + i, self.source + 4 * i, (stop - start) * self.stride)
        else:
            for i in range(start, stop):
                out[(i + 1) * words - 1] = 0
                memcpy(out + i * words, self.source + i * self.stride, size)
        if self.high_first:  # reverse the bits of each byte
            for i in range(start * words, stop * words):
                x = out[i]
                x = (x >> 1 & 0x55555555u) | (x & 0x55555555u) << 1
                x = (x >> 2 & 0x33333333u) | (x & 0x33333333u) << 2
                out[i] = (x >> 4 & 0x0F0F0F0Fu) | (x & 0x0F0F0F0Fu) << 4
        if self.n_bits % 32:
            for i in range(start, stop):
                out[(i + 1) * words - 1] &= (1u << self.n_bits % 32) - 1


def to_words(const uint8_t[:, ::1] packed, int n_bits, bint high_first, ThreadPool pool):
    """Rows of words with the first bit lowest and zero padding.

    `high_first` says that the first bit of a byte of `packed` is its highest.
    """
    cdef Packing job = Packing()
    out = np.empty((packed.shape[0], (n_bits + 31) // 32), np.uint32)
    cdef uint32_t[:, ::1] view = out
    job.source, job.stride, job.out = &packed[0, 0], packed.shape[1], &view[0, 0]
    job.n_bits, job.high_first = n_bits, high_first
    pool.run(job, packed.shape[0], 1 + packed.shape[1] / 4.0)
    return out


cdef class Cutting(Job):
    """An item is a row; see `cut_run`."""

    cdef const uint8_t[::1] source
    cdef uint32_t[:, ::1] out
    cdef Py_ssize_t n_bits

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t words = self.out.shape[1], size = self.source.shape[0], i, w, at
        cdef uint32_t last_mask = 0xFFFFFFFFu >> 32 * words - self.n_bits
        cdef const uint8_t* source = &self.source[0]
        cdef uint32_t* out
        cdef uint64_t piece
        cdef int shift
        for i in range(start, stop):
            out, at, shift = &self.out[i, 0], i * self.n_bits >> 3, i * self.n_bits & 7
            for w in range(words):
                if at + 8 <= size:
                    memcpy(&piece, source + at, 8)
                else:
                    piece = 0
                    memcpy(&piece, source + at, size - at)
                out[w] = <uint32_t>(piece >> shift)
                at += 4
            out[words - 1] &= last_mask


def cut_run(const uint8_t[::1] run, Py_ssize_t n_rows, int n_bits, ThreadPool pool):
    """As `to_words`, from rows that follow one another without padding, the first bit lowest."""
    cdef Cutting job = Cutting()
    if run.shape[0] != (n_rows * n_bits + 7) // 8:
        raise ValueError(f"{run.shape[0]} bytes are not {n_rows} rows of {n_bits} bits")
    job.source, job.n_bits = run, n_bits
    job.out = out = np.empty((n_rows, (n_bits + 31) // 32), np.uint32)
    pool.run(job, n_rows, 1 + n_bits / 32.0)
    return out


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
