"""A search by Hamming radius that sorts the rows by some of their bits, and compares within runs.

The *masks* are such that any two rows within the radius agree on all the bits of one of them;
_search/blocks.py makes them. For each mask, the rows are dealt into *partitions* that fit the
cache, by the first bits of a hash of their masked bits. A partition is sorted into *buckets* by the
next bits, so that rows which agree are one run. A pair is reported under the first mask on which it
agrees, and so only once.

Rows are 64-bit words here. The memory is one more copy of them, with their numbers.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from softvq._core.runtime.cpu cimport (
    CLOSE_ROWS,
    Kernels,
    active,
    count_bits,
    lowest_bit,
    prefetch_row,
)
from softvq._core.runtime.thread_pool cimport Job, ThreadPool
from softvq._core.search.matches cimport Matching, Sink

import numpy as np

cdef enum:
    MAX_COMPARED = 1024  # The codevectors in one call of the kernel.

cdef Py_ssize_t PARTITION_BYTES = 2**16  # It and its sorted copy stay in the second-level cache.
cdef int MAX_PARTITION_BITS = 11  # Dealing into more would miss that cache at every row.
cdef int STRIPES_A_THREAD = 2
cdef Py_ssize_t PAIRS_TO_POLL = 2**26  # In a crowded run, a thread looks for Ctrl-C this often.


cdef inline uint64_t word_at(const void* row, Py_ssize_t w) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, <const char*>row + 8 * w, 8)
    return word


cdef inline uint64_t masked_hash(const void* row, const uint64_t* mask, int words) noexcept nogil:
    """Its leading bits depend on all of the row's masked bits."""
    cdef uint64_t state = 0, word
    cdef int w
    for w in range(words):
        word = word_at(row, w) & mask[w]
        state = (state ^ word ^ (state ^ word) >> 32) * 0x9E3779B97F4A7C15ULL
    return state


cdef inline int distance_between(const uint64_t* a, const uint64_t* b, int words) noexcept nogil:
    cdef int distance = 0, w
    for w in range(words):
        distance += count_bits(a[w] ^ b[w])
    return distance


cdef inline void deal_run(
    const uint64_t* rows, Py_ssize_t start, Py_ssize_t stop, const uint64_t* mask, int words,
    int shift, int64_t* cursors, uint8_t* records,
) noexcept nogil:
    """Write each row and its number at its partition's cursor. Without `records`, only count."""
    cdef Py_ssize_t i, partition
    cdef uint8_t* record
    cdef int32_t number
    cdef int w
    if records == NULL:
        for i in range(start, stop):
            cursors[masked_hash(rows + i * words, mask, words) >> shift] += 1
        return
    for i in range(start, stop):
        partition, number = masked_hash(rows + i * words, mask, words) >> shift, i
        record = records + cursors[partition] * (8 * words + 4)
        cursors[partition] += 1
        prefetch_row(record + 64, 8 * words)  # The processor cannot follow so many streams.
        for w in range(words):
            memcpy(record + 8 * w, rows + i * words + w, 8)
        memcpy(record + 8 * words, &number, 4)


cdef class Dealing(Job):
    """Deals rows into partitions. An item is a stripe of the rows, counted and then placed."""

    cdef const uint64_t[:, ::1] rows
    cdef const uint64_t* mask
    cdef uint8_t[:, ::1] records  # A row and its number, by partition.
    cdef int64_t[:, ::1] cursors  # [stripe][partition]
    cdef int64_t[::1] starts  # of the partitions
    cdef int bits
    cdef bint is_placing

    def __init__(self, rows, int bits, ThreadPool pool):
        stripes = max(1, min(STRIPES_A_THREAD * pool.size, len(rows) >> bits + 4))
        self.rows, self.bits = rows, bits
        self.records = np.empty((len(rows), 8 * rows.shape[1] + 4), np.uint8)
        self.cursors = np.empty((stripes, (1 << bits) + 16), np.int64)  # 16: cache lines apart
        self.starts = np.empty((1 << bits) + 1, np.int64)

    cdef int deal(self, const uint64_t* mask, ThreadPool pool) except -1:
        cdef Py_ssize_t stripes = self.cursors.shape[0], placed = 0, partition, stripe
        cdef double cost = self.rows.shape[0] * self.rows.shape[1] / <double>stripes
        self.mask, self.is_placing = mask, False
        self.cursors[:, :] = 0
        pool.run(self, stripes, cost)
        for partition in range(1 << self.bits):
            self.starts[partition] = placed
            for stripe in range(stripes):
                placed += self.cursors[stripe, partition]
                self.cursors[stripe, partition] = placed - self.cursors[stripe, partition]
        self.starts[1 << self.bits], self.is_placing = placed, True
        return pool.run(self, stripes, 2 * cost)

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t n = self.rows.shape[0], stripes = self.cursors.shape[0], stripe, first, end
        cdef const uint64_t* rows = &self.rows[0, 0]
        cdef uint8_t* records = &self.records[0, 0] if self.is_placing else NULL
        cdef int words = self.rows.shape[1], shift = 64 - self.bits
        cdef int64_t* cursors
        for stripe in range(start, stop):
            first, end = n * stripe // stripes, n * (stripe + 1) // stripes
            cursors = &self.cursors[stripe, 0]
            if words == 1:  # The compiler unrolls the loops for the usual widths.
                deal_run(rows, first, end, self.mask, 1, shift, cursors, records)
            elif words == 4:
                deal_run(rows, first, end, self.mask, 4, shift, cursors, records)
            else:
                deal_run(rows, first, end, self.mask, words, shift, cursors, records)

    cdef inline Py_ssize_t count(self, Py_ssize_t partition) noexcept nogil:
        return self.starts[partition + 1] - self.starts[partition]


cdef struct Sorted:
    # The rows of a partition in the order of their buckets.
    uint64_t* columns  # [word][stride]; after the words comes bucket << 32 | the row's number
    Py_ssize_t count, stride
    uint32_t* bounds  # Bucket b lies from bounds[b] to bounds[b + 1].
    uint32_t* buckets  # of the rows as they were dealt


cdef inline void sort_records(
    const uint8_t* records, const uint64_t* mask, int words, int used_bits, int bits, Sorted out
) noexcept nogil:
    """A counting sort by the `bits` of the hash that follow the partition's `used_bits`."""
    cdef Py_ssize_t size = 8 * words + 4, i, place
    cdef uint32_t* cursors = out.bounds + 1
    cdef uint32_t bucket, number, placed = 0
    cdef int w
    memset(out.bounds, 0, 4 * ((<size_t>1 << bits) + 1))
    for i in range(out.count):
        bucket = masked_hash(records + i * size, mask, words) << used_bits >> 64 - bits
        out.buckets[i] = bucket
        cursors[bucket] += 1
    for i in range(<Py_ssize_t>1 << bits):
        cursors[i], placed = placed, placed + cursors[i]
    for i in range(out.count):
        bucket = out.buckets[i]
        place = cursors[bucket]
        cursors[bucket] = place + 1
        for w in range(words):
            out.columns[w * out.stride + place] = word_at(records + i * size, w)
        memcpy(&number, records + i * size + 8 * words, 4)
        out.columns[words * out.stride + place] = <uint64_t>bucket << 32 | number


cdef class Comparing(Matching):
    """An item is a partition under the mask in hand."""

    cdef const Kernels* kernels
    cdef Dealing rows, codes  # They are one if the rows meet each other.
    cdef const uint64_t[:, ::1] masks
    cdef Py_ssize_t turn  # The number of the mask in hand.
    cdef int words, radius
    cdef bint out_of_memory

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        cdef Py_ssize_t partition
        for partition in range(start, stop):
            if self.rows.count(partition) and self.codes.count(partition):
                self.search(partition, worker)
        self.hand_over(worker)

    cdef void search(self, Py_ssize_t partition, int worker) noexcept nogil:
        """Sort both sides into one set of columns, and compare them."""
        cdef Py_ssize_t n_rows = self.rows.count(partition), n_codes = self.codes.count(partition)
        cdef Py_ssize_t total = n_rows if self.is_triangle else n_rows + n_codes
        # The kernel reads past the last row. An odd number of lines spreads columns over the cache.
        cdef Py_ssize_t stride = total + CLOSE_ROWS + 15 & -16 | 8, w
        cdef int bits = 1
        cdef Sorted rows, codes
        while bits < 31 and <Py_ssize_t>2 << bits < max(n_rows, n_codes):
            bits += 1
        cdef char* memory = <char*>malloc(
            64 + 8 * (self.words + 1) * stride + 4 * (total + (<size_t>1 << bits) + 1)
        )
        if memory == NULL:
            self.out_of_memory = self.sink.is_closed = True
            return
        rows.columns = <uint64_t*>(<size_t>memory + 63 & -64)
        rows.count, rows.stride = n_rows, stride
        rows.buckets = <uint32_t*>(rows.columns + (self.words + 1) * stride)
        rows.bounds = rows.buckets + total
        for w in range(self.words):
            memset(rows.columns + w * stride + total, 0, 8 * CLOSE_ROWS)
        self.sort(self.rows, partition, bits, rows)
        codes = rows
        if not self.is_triangle:  # Only the codevectors' bounds are needed from here on.
            codes.columns, codes.count = rows.columns + n_rows, n_codes
            self.sort(self.codes, partition, bits, codes)
        self.compare(&rows, &codes, worker)
        free(memory)

    cdef void sort(self, Dealing side, Py_ssize_t partition, int bits, Sorted out) noexcept nogil:
        cdef const uint8_t* records = &side.records[side.starts[partition], 0]
        cdef const uint64_t* mask = &self.masks[self.turn, 0]
        if self.words == 1:
            sort_records(records, mask, 1, side.bits, bits, out)
        elif self.words == 4:
            sort_records(records, mask, 4, side.bits, bits, out)
        else:
            sort_records(records, mask, self.words, side.bits, bits, out)

    cdef void compare(self, const Sorted* rows, const Sorted* codes, int worker) noexcept nogil:
        """Each tile of rows meets the codevectors of all the buckets that it reaches into."""
        cdef uint32_t found[MAX_COMPARED]
        cdef const uint64_t* tags = rows.columns + self.words * rows.stride
        cdef Py_ssize_t row = 0, unpolled = 0, first, end
        cdef uint32_t marks
        cdef int lanes, n, f
        while row < rows.count and not self.is_over():
            lanes = min(<Py_ssize_t>CLOSE_ROWS, rows.count - row)
            first = row + 1 if self.is_triangle else codes.bounds[tags[row] >> 32]
            end = codes.bounds[(tags[row + lanes - 1] >> 32) + 1]
            unpolled += CLOSE_ROWS * (end - first)
            while first < end:
                n = min(<Py_ssize_t>MAX_COMPARED, end - first)
                for f in range(
                    self.kernels.list_close(
                        rows.columns + row, codes.columns + first, rows.stride, self.words, n,
                        self.radius, self.is_triangle and first == row + 1, found,
                    )
                ):
                    marks = found[f] & (1 << lanes) - 1
                    while marks:
                        self.report_once(
                            rows.columns + row + lowest_bit(marks),
                            codes.columns + first + (found[f] >> CLOSE_ROWS), rows.stride, worker,
                        )
                        marks &= marks - 1
                first += n
            if unpolled > PAIRS_TO_POLL:
                unpolled = 0
                self.interrupted(worker)
            row += CLOSE_ROWS

    cdef inline void report_once(
        self, const uint64_t* row, const uint64_t* code, Py_ssize_t stride, int worker
    ) noexcept nogil:
        """Report a match if the mask in hand is the first on which it agrees."""
        cdef const uint64_t* mask = &self.masks[0, 0]
        cdef Py_ssize_t turn, tag = self.words * stride
        cdef uint64_t unequal
        cdef int distance = 0, w
        for turn in range(self.turn + 1):
            unequal = 0
            for w in range(self.words):
                unequal |= (row[w * stride] ^ code[w * stride]) & mask[turn * self.words + w]
            if (unequal == 0) != (turn == self.turn):
                return
        for w in range(self.words):
            distance += count_bits(row[w * stride] ^ code[w * stride])
        self.report(worker, <uint32_t>row[tag], <uint32_t>code[tag], distance)


cdef int check_widths(rows, codes, masks) except -1:
    if not (len(rows) and len(codes) and rows.shape[1] == codes.shape[1] == masks.shape[1] > 0):
        raise ValueError("there must be rows and codevectors, of the width of the masks")
    return 0


def match(
    rows, codes, bint is_triangle, masks, int radius, Sink sink not None, ThreadPool pool not None,
    progress,
):
    """As `radius_scan.match`, for the pairs that agree on one of the masks."""
    cdef Comparing job = Comparing()
    cdef Py_ssize_t total = len(codes) if is_triangle else len(rows) + len(codes)
    check_widths(rows, codes, masks)
    job.kernels, job.masks, job.words, job.radius = active(), masks, masks.shape[1], radius
    job.is_triangle = is_triangle
    job.connect(sink, len(codes if is_triangle else rows), len(codes), pool)
    bits = int(total * (8 * job.words + 4) // PARTITION_BYTES).bit_length()
    bits = max(1, min(bits, MAX_PARTITION_BITS))
    job.codes = Dealing(codes, bits, pool)
    job.rows = job.codes if is_triangle else Dealing(rows, bits, pool)
    while job.turn < len(masks) and not sink.is_closed:
        job.codes.deal(&job.masks[job.turn, 0], pool)
        if not is_triangle:
            job.rows.deal(&job.masks[job.turn, 0], pool)
        pool.run(job, 1 << bits, (3.0 + job.words) * total / (1 << bits))
        job.turn += 1
        progress(job.turn / <double>len(masks))
    if job.out_of_memory:
        raise MemoryError("no room to sort the rows")


cdef struct Run:
    uint64_t key
    int32_t first, count  # of its codevectors
    int64_t pairs


def count_pairs(
    const uint64_t[:, ::1] rows, const uint64_t[:, ::1] codes, const uint64_t[:, ::1] masks,
    int radius,
):
    """What `match` would meet, added up over the masks: the pairs that agree; those of the most
    crowded run; and about how many match, judging by the first codevector of each run.
    """
    check_widths(np.asarray(rows), np.asarray(codes), np.asarray(masks))
    cdef int words = masks.shape[1], bits = int(4 * codes.shape[0]).bit_length()
    cdef uint8_t[::1] memory = np.empty(sizeof(Run) << bits, np.uint8)
    cdef Run* table = <Run*>&memory[0]
    cdef Run* run
    cdef int64_t pairs = 0, crowded = 0, matches = 0, most
    cdef Py_ssize_t turn, i
    for turn in range(masks.shape[0]):
        memset(table, 0, memory.shape[0])
        most = 0
        for i in range(codes.shape[0]):
            run = find_run(table, bits, masked_hash(&codes[i, 0], &masks[turn, 0], words))
            run.first = run.first if run.count else i
            run.count += 1
        for i in range(rows.shape[0]):
            run = find_run(table, bits, masked_hash(&rows[i, 0], &masks[turn, 0], words))
            if run.count:
                run.pairs += run.count
                pairs, most = pairs + run.count, max(most, run.pairs)
                if distance_between(&rows[i, 0], &codes[run.first, 0], words) <= radius:
                    matches += run.count
        crowded += most
    return pairs, crowded, matches


cdef inline Run* find_run(Run* table, int bits, uint64_t key) noexcept nogil:
    """The run with this key in a hash table with open addressing. It is empty if it is new."""
    cdef uint64_t place = key >> 64 - bits
    while table[place].count and table[place].key != key:
        place = place + 1 & (<uint64_t>1 << bits) - 1
    table[place].key = key
    return table + place
