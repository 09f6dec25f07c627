"""A `LinearMap` by a product of bytes: about three times as quick, and good to two digits."""

from libc.stdint cimport int8_t, int32_t, uint8_t, uint32_t

from softvq._core.rows.linear_map cimport LinearMap
from softvq._core.rows.reals cimport RealRows
from softvq._core.runtime.cpu cimport BLOCK, LANES, Grid, RowList, Span

import numpy as np

# Columns and rows are rounded to so many steps on each side of zero, which every `byte_dot` takes.
cdef enum:
    COLUMN_STEPS = 63
    ROW_STEPS = 64


cdef struct Rounded:
    # What follows the floats of a block. After it come the rows as bytes.
    float steps[BLOCK]
    float doubts[BLOCK]
    int32_t offsets[BLOCK]


cdef class ByteMap(LinearMap):
    """As there, the matrix's columns lie across the lanes, so they are the unsigned side."""

    cdef uint8_t[:, ::1] quads
    cdef const float[::1] steps
    cdef Py_ssize_t stride, floats_room
    cdef float column_doubt  # the squared error of the columns, over their squared length

    def __init__(self, matrix, bias=0, centre=None, double scale=1):
        cdef const uint32_t* columns[LANES]
        cdef Py_ssize_t tile, lane
        super().__init__(matrix, bias, centre, scale)
        self.stride, self.floats_room = self.dim + 63 & -64, self.room + 63 & -64
        self.room = self.floats_room + sizeof(Rounded) + BLOCK * self.stride
        exact = np.asarray(self.tiles)[:, :self.dim].swapaxes(1, 2).reshape(-1, self.dim)
        self.steps = steps = np.maximum(np.abs(exact).max(axis=1) / COLUMN_STEPS, np.float32(1e-30))
        units = exact / steps[:, None]
        whole = np.rint(units)
        errors, lengths = np.square(units - whole).sum(axis=1), np.square(units).sum(axis=1)
        self.column_doubt = errors.sum() / max(lengths.sum(), 1)
        shifted = np.zeros((len(exact), self.stride), np.uint8)
        shifted[:, :self.dim] = whole + COLUMN_STEPS
        cdef const uint8_t[:, ::1] stored = shifted
        self.quads = np.zeros((len(self.tiles), LANES * self.stride), np.uint8)
        for tile in range(self.quads.shape[0]):
            for lane in range(LANES):
                columns[lane] = <const uint32_t*>&stored[tile * LANES + lane, 0]
            self.kernels.load_quads(
                <RowList>columns, self.stride // 4, LANES, self.stride, &self.quads[tile, 0]
            )

    cdef inline Rounded* rounded(self, const float* block) noexcept nogil:
        return <Rounded*>(<char*>block + self.floats_room)

    cdef void load(self, RealRows rows, Py_ssize_t first, int n, float* block) noexcept nogil:
        cdef Rounded* rounded = self.rounded(block)
        cdef int dim = self.dim, i, c, total, squares
        cdef uint8_t* row
        cdef Grid grid
        LinearMap.load(self, rows, first, n, block)
        for i in range(n):
            row, total, squares = <uint8_t*>(rounded + 1) + i * self.stride, 0, 0
            grid = self.kernels.quantize(block + i * (dim + 1), dim, 2 * ROW_STEPS, True, row)
            for c in range(dim):
                row[c] -= ROW_STEPS
                total += <int8_t>row[c]
                squares += <int8_t>row[c] * <int8_t>row[c]
            for c in range(dim, self.stride):
                row[c] = 0
            rounded.steps[i], rounded.offsets[i] = grid.step, -COLUMN_STEPS * total
            rounded.doubts[i] = grid.error * grid.error
            rounded.doubts[i] += self.column_doubt * squares * grid.step * grid.step

    cdef void fill(
        self, const float* block, int n, int start, int stop, float* out, Py_ssize_t stride
    ) noexcept nogil:
        cdef const Rounded* rounded = self.rounded(block)
        cdef int32_t scores[BLOCK * LANES]
        cdef int at = start, lanes, i, lane
        cdef const float* bias
        cdef const float* steps
        cdef float* results
        cdef float step
        while at < stop:
            lanes = min(<int>LANES, stop - at)
            self.kernels.byte_dot(
                &self.quads[at // LANES, 0], self.stride // 4, lanes, <const int8_t*>(rounded + 1),
                self.stride, rounded.offsets, self.every, n, scores, Span(<const char*>block, 0),
            )
            bias, steps = &self.tiles[at // LANES, self.dim, 0], &self.steps[at]
            for i in range(n):
                results, step = out + i * stride + at - start, rounded.steps[i]
                for lane in range(lanes):
                    results[lane] = bias[lane] + step * steps[lane] * scores[i * LANES + lane]
            at += lanes

    cdef float doubt(self, const float* block, int i) noexcept nogil:
        return self.rounded(block).doubts[i]
