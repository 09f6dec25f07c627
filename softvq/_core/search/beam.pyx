"""Beam search for residual codes: the best few partial codes go on from each stage to the next.

Adding codevector c to a sum s changes a row's error by |c|^2 - 2 x.c + 2 s.c. So a row needs one
product with each codevector, and the rest comes from a table of theirs with each other.
"""

from libc.stdint cimport INT32_MAX, int32_t, uint8_t
from libc.string cimport memcpy

from softvq._core.rows.linear_map cimport LinearMap
from softvq._core.rows.reals cimport RealRows
from softvq._core.runtime.cpu cimport BEAM_STEP, BLOCK, FARTHEST, Kernels, TermList
from softvq._core.runtime.scratch cimport Scratch
from softvq._core.runtime.thread_pool cimport Job, ThreadPool

import numpy as np

from softvq._core.rows.byte_map import ByteMap

# The tables' rounding would swamp an error under this share of the row's squared length, so such an
# error is measured from differences.
cdef float MIN_TABLED_ERROR = 1e-4
# Rounding to bytes may move a row by this share of its error. That costs a far smaller share.
cdef float MAX_DOUBT_SHARE = 0.03


cdef class BeamTables:
    """For `stages[stage, codevector]`, which are given as (c - centre) * scale in the first stage
    and as c * scale in the others. With `rounds`, the products of rows are those of bytes."""

    cdef const Kernels* kernels
    cdef LinearMap terms  # |c|^2 - 2 x.c, for the stages after the first
    cdef const float[:, :, ::1] stages
    cdef const float[:, ::1] pairs  # 2 c'.c: for each stage, a row for each c' of the earlier ones
    cdef int count, size, dim, padded, up

    def __init__(self, stages, centre, double scale, bint rounds, ThreadPool pool not None):
        self.stages, (self.count, self.size, self.dim) = stages, stages.shape
        if self.count < 2:
            raise ValueError("a beam search takes at least 2 stages")
        self.padded = self.size + BEAM_STEP - 1 & -<int>BEAM_STEP
        self.up = (self.padded - 1).bit_length()
        later = np.zeros((self.count - 1, self.padded, self.dim), np.float32)
        norms = np.full((self.count - 1, self.padded), np.inf)  # Padding never wins.
        later[:, :self.size] = stages[1:]
        norms[:, :self.size] = np.square(stages[1:]).sum(axis=2, dtype=float)
        kind = ByteMap if rounds else LinearMap
        self.terms = kind(-2 * later.reshape(-1, self.dim).T, norms.ravel(), centre, scale)
        self.kernels, every = self.terms.kernels, stages.reshape(-1, self.dim)
        self.pairs = np.concatenate([
            LinearMap(2 * stage.T).apply(RealRows(every[:before * self.size], self.dim), pool)
            for before, stage in enumerate(later, 1)
        ])

    def search(self, RealRows rows not None, firsts, errors, int beam, int kept, ThreadPool pool):
        """The `kept` best codes of each row, as [row, choice, stage]; the squared error of the
        best, nearly; and the rows for which bytes were too rough.

        `firsts` are each row's nearest in the first stage, at the squared distances `errors`.
        """
        cdef Searching job = Searching()
        self.terms.admit(rows)
        job.tables, job.rows, job.beam = self, rows, beam
        job.firsts = firsts = np.ascontiguousarray(firsts, np.int32)
        job.first_errors = errors
        if firsts.shape != errors.shape or len(firsts) != rows.size:
            raise ValueError("each row needs its first codevectors and their errors")
        if not 1 <= kept <= firsts.shape[1] <= beam:
            raise ValueError(f"the codes kept and given must fit the beam of {beam}")
        if firsts.size and firsts.view(np.uint32).max() >= self.size:
            raise ValueError(f"the first codevectors must be among the {self.size}")
        job.codes = codes = np.empty((rows.size, kept, self.count), np.int32)
        job.errors = left = np.empty(rows.size)
        job.is_rough = is_rough = np.empty(rows.size, np.uint8)
        floats = (BLOCK + beam) * self.padded + self.dim + 1 + (BLOCK + 1) * beam * (self.count + 1)
        job.scratch = Scratch(pool.size, 4 * floats)
        job.lists = Scratch(pool.size, self.count * sizeof(float*) + beam * sizeof(int32_t))
        job.blocks = Scratch(pool.size, self.terms.room)
        cost = self.count * self.padded * self.kernels.real_cost * (self.dim + beam * self.count)
        pool.run(job, (rows.size + BLOCK - 1) // BLOCK, BLOCK * cost)
        return codes, left, np.flatnonzero(is_rough)


cdef struct Beam:
    float* errors  # [entry], ascending
    int32_t* codes  # [entry][stage]


cdef class Searching(Job):
    """A block of rows goes through each stage together, while that stage's tables are cached."""

    cdef BeamTables tables
    cdef RealRows rows
    cdef Scratch scratch, blocks, lists
    cdef uint8_t[::1] is_rough
    cdef double[::1] errors
    cdef const int32_t[:, ::1] firsts
    cdef const double[:, ::1] first_errors
    cdef int32_t[:, :, ::1] codes
    cdef int beam

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t item
        for item in range(start, stop):
            self.search(item * BLOCK, worker)

    cdef void search(self, Py_ssize_t first, int worker) noexcept nogil:
        cdef float* block = <float*>self.blocks.of(worker)
        cdef float* terms = <float*>self.scratch.of(worker)
        cdef const float** lists = <const float**>self.lists.of(worker)
        cdef Py_ssize_t count = self.tables.count, padded = self.tables.padded, i
        cdef Py_ssize_t pitch = self.tables.dim + 1, beam_size = self.beam * (count + 1)
        cdef int n = min(<Py_ssize_t>BLOCK, self.rows.size - first), stage, entry
        cdef int width = self.firsts.shape[1], wider
        cdef int32_t* scores = <int32_t*>(terms + BLOCK * padded)
        cdef float* residual = <float*>(scores + self.beam * padded)
        cdef float* memory = residual + pitch
        cdef double scale = self.tables.terms.centring.scale
        cdef float floors[BLOCK]
        cdef float error
        cdef Beam beams[BLOCK + 1]  # The last is the spare one, into which a row's is extended.
        for i in range(BLOCK + 1):
            beams[i].errors = memory + i * beam_size
            beams[i].codes = <int32_t*>(beams[i].errors + self.beam)
        self.tables.terms.load(self.rows, first, n, block)
        for i in range(pitch):
            residual[i] = 0
        for i in range(n):
            floors[i] = self.tables.kernels.single_gap(block + i * pitch, residual, pitch)
            floors[i] *= MIN_TABLED_ERROR
            for entry in range(width):
                beams[i].codes[entry * count] = self.firsts[first + i, entry]
                beams[i].errors[entry] = min(
                    self.first_errors[first + i, entry] * scale * scale, <double>FARTHEST * FARTHEST
                )
        for stage in range(1, count):
            self.tables.terms.fill(block, n, (stage - 1) * padded, stage * padded, terms, padded)
            wider = min(self.beam, width * self.tables.size)
            wider = wider if stage + 1 < count else self.codes.shape[1]
            for i in range(n):
                lists[0] = terms + i * padded
                self.extend(beams[i], width, beams[BLOCK], wider, stage, lists, scores)
                beams[i], beams[BLOCK] = beams[BLOCK], beams[i]
                if beams[i].errors[0] < floors[i]:
                    self.measure(beams[i], wider, stage, block + i * pitch, residual)
            width = wider
        for i in range(n):
            memcpy(&self.codes[first + i, 0, 0], beams[i].codes, width * count * sizeof(int32_t))
            error = max(beams[i].errors[0], 0)
            self.errors[first + i] = error / scale / scale
            self.is_rough[first + i] = self.tables.terms.doubt(block, i) > MAX_DOUBT_SHARE * error

    cdef inline const float* pairs(self, int stage, int earlier, int32_t code) noexcept nogil:
        return &self.tables.pairs[(stage * (stage - 1) // 2 + earlier) * self.tables.size + code, 0]

    cdef void extend(
        self, Beam old, int width, Beam new, int wider, int stage, const float** terms,
        int32_t* scores,
    ) noexcept nogil:
        """Make `new` the `wider` best ways to add a codevector to one of the `old` codes.

        `terms` starts with the row's own, and has room for one from each stage and then for keys.
        """
        cdef int count = self.tables.count, padded = self.tables.padded, up = self.tables.up
        cdef int entry, best, place, earlier, added
        cdef int32_t* keys = <int32_t*>(terms + count)  # of each old code's best untaken extension
        cdef int32_t key, code
        cdef float error
        for entry in range(width):
            for earlier in range(stage):
                terms[1 + earlier] = self.pairs(stage, earlier, old.codes[entry * count + earlier])
            keys[entry] = self.tables.kernels.extend_code(
                old.errors[entry], <TermList>terms, 1 + stage, padded, up, scores + entry * padded
            )
        for place in range(wider):
            best = 0
            for entry in range(1, width):
                best = entry if keys[entry] < keys[best] else best
            added = keys[best] & (1 << up) - 1
            error = old.errors[best] + terms[0][added]  # A key has lost the error's last bits.
            for earlier in range(stage):
                code = new.codes[place * count + earlier] = old.codes[best * count + earlier]
                error += self.pairs(stage, earlier, code)[added]
            new.codes[place * count + stage], new.errors[place] = added, error
            if place + 1 < wider:
                key = self.tables.kernels.next_key(
                    scores + best * padded, self.tables.size, up, keys[best]
                )
                keys[best] = key if key > keys[best] else INT32_MAX

    cdef void measure(
        self, Beam beam, int width, int stage, const float* row, float* total
    ) noexcept nogil:
        cdef int dim = self.tables.dim, entry, earlier, c
        cdef const float* vector
        for entry in range(width):
            for c in range(dim):
                total[c] = 0
            for earlier in range(stage, -1, -1):
                c = beam.codes[entry * self.tables.count + earlier]
                vector = &self.tables.stages[earlier, c, 0]
                for c in range(dim):
                    total[c] += vector[c]
            beam.errors[entry] = self.tables.kernels.single_gap(row, total, dim)
