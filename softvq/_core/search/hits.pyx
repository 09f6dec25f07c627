"""Lists of the codevectors that a scan has found for a row. All steps take linear time."""

from libc.stdint cimport INT32_MAX, INT32_MIN, UINT64_MAX, int32_t, int64_t, uint64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy, memset

cdef enum:
    BUCKETS = 1024  # of a histogram, at most
    MAX_INSERTED_HITS = 16  # Up to this many hits are quicker to sort by insertion.


cdef bint reserve(Hits* hits, Py_ssize_t count) noexcept nogil:
    """Make room for `count` hits in all; False if there is no memory."""
    cdef Py_ssize_t room = max(count, hits.room + hits.room // 2)
    cdef Hit* larger
    if count > hits.room:
        larger = <Hit*>realloc(hits.at, room * sizeof(Hit))
        if larger == NULL:
            return False
        hits.at, hits.room = larger, room
    return True


cdef void release(Hits* hits) noexcept nogil:
    free(hits.at)
    hits[0] = Hits(NULL, 0, 0)


cdef inline int shift_for(uint64_t spread, Py_ssize_t n) noexcept nogil:
    """The shift that puts n values from 0 to `spread` into about as many buckets."""
    cdef uint64_t buckets = min(2 * n, <Py_ssize_t>BUCKETS)
    cdef int shift = 0
    while spread >> shift >> 8 >= buckets:
        shift += 8
    while spread >> shift >= buckets:
        shift += 1
    return shift


cdef int32_t score_bound(const Hits* hits, Py_ssize_t k) noexcept nogil:
    """A score that at least k of the hits do not exceed: few more, unless they tie."""
    cdef int32_t counts[BUCKETS]
    cdef const Hit* at = hits.at
    cdef int64_t low = INT32_MAX, high = INT32_MIN
    cdef Py_ssize_t n = hits.count, below = 0, i
    cdef uint64_t place
    cdef int shift, bucket
    for i in range(n):
        low, high = min(low, at[i].score), max(high, at[i].score)
    while True:
        shift, bucket = shift_for(high - low, n), 0
        memset(counts, 0, (((high - low) >> shift) + 1) * sizeof(int32_t))
        for i in range(n):
            place = at[i].score - low
            if place <= <uint64_t>(high - low):
                counts[place >> shift] += 1
        while below + counts[bucket] < k:
            below += counts[bucket]
            bucket += 1
        low += <int64_t>bucket << shift
        high = min(high, low + (<int64_t>1 << shift) - 1)
        if shift == 0 or below + counts[bucket] <= k + k // 16:
            return high


cdef void drop_above(Hits* hits, int32_t limit) noexcept nogil:
    """Keep the hits with a score of at most `limit`, in their order."""
    cdef Hit* at = hits.at
    cdef Py_ssize_t kept = 0, i
    cdef bint keep
    for i in range(hits.count):
        keep = at[i].score <= limit
        at[kept] = at[i]
        kept += keep
    hits.count = kept


cdef inline uint64_t bits_of(const Hit* hit) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &hit.distance, 8)  # from 0 up, doubles sort as their bits
    return bits


cdef void sort_by_distance(Hit* hits, Py_ssize_t n, Hit* spare) noexcept nogil:
    """A stable radix sort, from the leading bits. `spare` has room for n hits."""
    cdef Py_ssize_t i, j
    cdef Hit hit
    if n > MAX_INSERTED_HITS:
        spread_out(hits, n, spare)
    for i in range(1, n):
        if hits[i].distance < hits[i - 1].distance:
            hit, j = hits[i], i
            while j > 0 and hit.distance < hits[j - 1].distance:
                hits[j] = hits[j - 1]
                j -= 1
            hits[j] = hit


cdef void sort_by_distance_and_index(Hit* hits, Py_ssize_t n, Hit* spare) noexcept nogil:
    """For hits that were not listed by index. Their indices stand in for the distances that tie."""
    cdef Py_ssize_t start = 0, end, i
    cdef double distance
    sort_by_distance(hits, n, spare)
    while start < n:
        distance, end = hits[start].distance, start + 1
        while end < n and hits[end].distance == distance:
            end += 1
        if end - start > 1:
            for i in range(start, end):
                hits[i].distance = 2.0**32 + hits[i].index  # With one exponent they spread evenly.
            sort_by_distance(hits + start, end - start, spare)
            for i in range(start, end):
                hits[i].distance = distance
        start = end


cdef void spread_out(Hit* hits, Py_ssize_t n, Hit* spare) noexcept nogil:
    """Sort until no hit is more than MAX_INSERTED_HITS places from its own."""
    cdef int32_t ends[BUCKETS + 1]
    cdef uint64_t low = UINT64_MAX, high = 0, bits
    cdef Py_ssize_t start = 0, i
    cdef int shift, n_buckets, bucket
    for i in range(n):
        # The bits of 0 are far from all others, so it joins the first bucket instead.
        low, high = min(low, bits_of(hits + i) - 1), max(high, bits_of(hits + i))
    if high == 0:
        return
    low += 1
    if low == high:
        for i in range(n):
            if hits[i].distance == 0:
                low = 0
        if low:
            return
    shift = shift_for(high - low, n)
    n_buckets = ((high - low) >> shift) + 1
    memset(ends, 0, (n_buckets + 1) * sizeof(int32_t))
    for i in range(n):
        ends[((max(bits_of(hits + i), low) - low) >> shift) + 1] += 1
    for bucket in range(n_buckets):
        ends[bucket + 1] += ends[bucket]
    for i in range(n):
        bits = (max(bits_of(hits + i), low) - low) >> shift
        spare[ends[bits]] = hits[i]
        ends[bits] += 1
    memcpy(hits, spare, n * sizeof(Hit))
    for bucket in range(n_buckets):
        if ends[bucket] - start > MAX_INSERTED_HITS:
            spread_out(hits + start, ends[bucket] - start, spare)
        start = ends[bucket]
