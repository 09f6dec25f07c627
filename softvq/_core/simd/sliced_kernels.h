/* The kernels that sliced.h declares and explains. Part of common.h. */
#include "plain.h"

#if defined(__GNUC__) || defined(__clang__)
typedef uint64_t Slice __attribute__((vector_size(VECTOR_BYTES), may_alias));
#else
typedef uint64_t Slice;
#endif
enum { SLICE_BYTES = sizeof(Slice), SLICE_CODES = 8 * sizeof(Slice) };

/* Never out of order, and equal for equal fractions, since a division is correctly rounded
 * everywhere. Unequal fractions get unequal scores if `either` is at most 4,096. */
INLINE int32_t jaccard_score(int32_t both, int32_t either) {
    const float tiny = 1e-30f; /* changes only 0, which must not divide */
    return (int32_t)((float)(either - both) / ((float)either + tiny) * JACCARD_LEVELS);
}

INLINE int32_t score_of(int jaccard, int32_t both, int32_t total) {
    return jaccard ? jaccard_score(both, total - both) : total - 2 * both;
}

/* In every byte position, bit s of v[t] changes places with bit t of v[s]. */
INLINE void transpose_bits(Slice v[8]) {
    const uint64_t masks[3] = {0x5555555555555555u, 0x3333333333333333u, 0x0f0f0f0f0f0f0f0fu};
    FOR(stage, 3) FOR(s, 8) {
        int step = 1 << stage;
        if (s & step) continue;
        Slice swapped = (v[s] >> step ^ v[s + step]) & masks[stage];
        v[s + step] ^= swapped;
        v[s] ^= swapped << step;
    }
}

KERNEL void slice(const uint32_t *codes, int words, int n, void *memory, int32_t *ones) {
    Slice *block = memory;
    for (int j = 0; j < n; j++) {
        const uint32_t *code = codes + (ptrdiff_t)j * words;
        int32_t count = 0;
        for (int w = 0; w < words; w++) count += svq_popcount32(code[w]);
        ones[j] = count;
    }
    for (int w = 0; w < words; w++) {
        uint32_t column[SLICE_CODES] = {0};
        for (int j = 0; j < n; j++) column[j] = codes[(ptrdiff_t)j * words + w];
        for (int b = 0; b < 4; b++) {
            Slice *eight = block + 32 * (ptrdiff_t)w + 8 * b;
            for (int j = 0; j < SLICE_CODES; j++)
                ((uint8_t *)eight)[j] = (uint8_t)(column[j] >> 8 * b);
            transpose_bits(eight);
        }
    }
}

/* A full adder: add a and b to `sum`. Slices go by pointer, since vectors as arguments would tie
 * these functions to one instruction set. */
INLINE void add_slices(Slice *sum, const Slice *a, const Slice *b, Slice *carry) {
    Slice before = *sum, half = *a ^ *b;
    *sum = half ^ before;
    *carry = ((before ^ *a) & half) ^ *a; /* one instruction where there is ternary logic */
}

/* Add a group of slices to the three lowest binary digits of the counts. */
INLINE void add_group(Slice digits[8], const int32_t *offsets, const char *block, Slice *carry) {
    Slice twos[2], fours[2];
    FOR(f, 2) {
        FOR(t, 2) add_slices(digits, (const Slice *)(block + offsets[4 * f + 2 * t]),
                             (const Slice *)(block + offsets[4 * f + 2 * t + 1]), twos + t);
        add_slices(digits + 1, twos, twos + 1, fours + f);
    }
    add_slices(digits + 2, fours, fours + 1, carry);
}

enum { MAX_COUNTED = 248 }; /* whole groups that a byte can count */

/* The binary digits of each codevector's count: in how many of the n slices its bit is set. */
INLINE void add_up(const int32_t *offsets, int n, const char *block, Slice digits[8]) {
    const int32_t *at = offsets;
    Slice zero = {0};
    FOR(d, 8) digits[d] = zero;
    if ((n + SLICE_GROUP - 1) & SLICE_GROUP) { /* the rest come in pairs of groups */
        add_group(digits, at, block, digits + 3);
        at += SLICE_GROUP;
    }
    for (; at < offsets + n; at += 2 * SLICE_GROUP) {
        Slice eights[2], carry;
        FOR(e, 2) add_group(digits, at + e * SLICE_GROUP, block, eights + e);
        add_slices(digits + 3, eights, eights + 1, &carry);
        FOR(d, 4) {
            Slice next = digits[4 + d] & carry;
            digits[4 + d] ^= carry;
            carry = next;
        }
    }
}

/* The same counts, as a byte for each codevector. */
INLINE void count_slices(const int32_t *offsets, int n, const char *block, Slice counts[8]) {
    Slice digits[8];
    add_up(offsets, n, block, digits);
    transpose_bits(digits);
    FOR(d, 8) counts[d] = digits[d];
}

/* Whether any of the counts is at least `least`, which is from 0 to 255. */
INLINE int any_reaches(const Slice digits[8], int least) {
    Slice zero = {0}, reaches = ~zero; /* judging by the digits so far, from the lowest */
    uint64_t parts[SLICE_BYTES / 8], any = 0;
    FOR(d, 8) {
        Slice is_zero = zero + ((uint64_t)(least >> d & 1) - 1);
        reaches = (reaches & digits[d]) | (is_zero & (reaches | digits[d]));
    }
    memcpy(parts, &reaches, sizeof parts);
    for (int i = 0; i < SLICE_BYTES / 8; i++) any |= parts[i];
    return any != 0;
}

/* Turn a block's counts into scores, and return the least. With `many`, `scores` holds counts that
 * are to be added. */
INLINE int32_t score_counts(const int jaccard, const int many, const Slice counts[8], int n_set,
                            const int32_t *restrict ones, int32_t *restrict scores) {
    const uint8_t *both = (const uint8_t *)counts;
    int32_t least = INT32_MAX;
    ROLLED for (int j = 0; j < SLICE_CODES; j++) {
        scores[j] = score_of(jaccard, (many ? scores[j] : 0) + both[j], n_set + ones[j]);
        least = least_of(least, scores[j]);
    }
    return least;
}

/* With `many`, the row has more set bits than a byte can count. */
INLINE int32_t score_blocks(const int jaccard, const int many, const int32_t *offsets, int n_set,
                            const char *block, int words, const int32_t *restrict ones,
                            int n, int32_t *restrict scores) {
    int32_t least = INT32_MAX;
    for (; n > 0; n -= SLICE_CODES) {
        Slice counts[8];
        const uint8_t *both = (const uint8_t *)counts;
        int from = 0;
        for (; many && n_set - from > MAX_COUNTED; from += MAX_COUNTED) {
            count_slices(offsets + from, MAX_COUNTED, block, counts);
            for (int j = 0; j < SLICE_CODES; j++) scores[j] = (from ? scores[j] : 0) + both[j];
        }
        count_slices(offsets + from, n_set - from, block, counts);
        least = least_of(least, score_counts(jaccard, many, counts, n_set, ones, scores));
        block += (32 * (ptrdiff_t)words + 1) * SLICE_BYTES;
        ones += SLICE_CODES, scores += SLICE_CODES;
    }
    return least;
}

KERNEL int32_t sliced_score(const int32_t *offsets, int n_set, const void *blocks, int words,
                            const int32_t *ones, int n, int jaccard, int32_t *scores) {
#define SCORE_BLOCKS(jaccard, many) \
    score_blocks(jaccard, many, offsets, n_set, blocks, words, ones, n, scores)
    if (n_set > MAX_COUNTED) return jaccard ? SCORE_BLOCKS(1, 1) : SCORE_BLOCKS(0, 1);
    return jaccard ? SCORE_BLOCKS(1, 0) : SCORE_BLOCKS(0, 0);
}

KERNEL int32_t score_sharing(const int32_t *offsets, int n_set, const void *block,
                             const int32_t *ones, int jaccard, int min_shared, int32_t *scores) {
    Slice digits[8], counts[8];
    if (n_set > MAX_COUNTED) /* The adding then takes most of the time anyway. */
        return sliced_score(offsets, n_set, block, 0, ones, SLICE_CODES, jaccard, scores);
    add_up(offsets, n_set, block, digits);
    if (min_shared > n_set || (min_shared > 0 && !any_reaches(digits, min_shared)))
        return INT32_MAX;
    transpose_bits(digits);
    FOR(d, 8) counts[d] = digits[d];
    return jaccard ? score_counts(1, 0, counts, n_set, ones, scores)
                   : score_counts(0, 0, counts, n_set, ones, scores);
}

INLINE int32_t shared_bits(const uint32_t *a, const uint32_t *b, int words) {
    int64_t count = words & 1 ? svq_popcount32(a[words - 1] & b[words - 1]) : 0;
    for (ptrdiff_t w = 0; w < words / 2; w++) {
        uint64_t x, y;
        memcpy(&x, a + 2 * w, 8), memcpy(&y, b + 2 * w, 8);
        count += svq_popcount(x & y);
    }
    return (int32_t)count;
}

KERNEL int32_t count_shared(const uint32_t *a, const uint32_t *b, int words) {
    return shared_bits(a, b, words);
}

KERNEL void score_listed(const uint32_t *row, const uint32_t *codes, int words,
                         const int32_t *ones, const int32_t *ids, int n, int jaccard,
                         int32_t *restrict scores) {
    int32_t n_set = shared_bits(row, row, words);
    for (int j = 0; j < n; j++) {
        int32_t both = shared_bits(row, codes + (ptrdiff_t)ids[j] * words, words);
        scores[j] = score_of(jaccard, both, n_set + ones[ids[j]]);
    }
}

/* The count-th least distinct value among the minima of 32 interleaved sets. */
KERNEL int32_t bound_least(const int32_t *scores, int n, int count) {
    int32_t minima[32];
    uint32_t above = 0;
    int whole = n & ~31;
    const int32_t *rest = scores + (whole < n ? whole : 0);
    if (count > 24) return INT32_MAX; /* too few of the minima would differ */
    for (int i = 0; i < 32; i++) minima[i] = (rest[i] | -(i >= n - whole)) & INT32_MAX;
    for (int j = 0; j < whole; j += 32) {
        for (int i = 0; i < 32; i++) minima[i] = least_of(minima[i], scores[j + i]);
        UNJAMMED();
    }
    for (; count > 0; count--) {
        uint32_t least = UINT32_MAX; /* lower minima wrap round, and so are passed over */
        for (int i = 0; i < 32; i++) least = minima[i] - above < least ? minima[i] - above : least;
        if (least >= INT32_MAX - above) return INT32_MAX;
        above += least + 1;
    }
    return (int32_t)above - 1;
}

#define TWO_BITS(i) 1u << (i), 2u << (i)
#define EIGHT_BITS(i) TWO_BITS(i), TWO_BITS(i + 2), TWO_BITS(i + 4), TWO_BITS(i + 6)
#define RETURN_LIST(TEST)                                                                         \
    static const uint32_t bit[32] = {EIGHT_BITS(0), EIGHT_BITS(8), EIGHT_BITS(16),                \
                                     EIGHT_BITS(24)};                                             \
    int count = 0;                                                                                \
    for (int first = 0; first < n; first += 32) {                                                 \
        uint32_t found = 0;                                                                       \
        for (int i = 0; i < 32; i++) found |= bit[i] & -(uint32_t)(TEST(first + i));              \
        if (n - first < 32) found &= (1u << (n - first)) - 1;                                     \
        for (; found; found &= found - 1) out[count++] = first + svq_lowest_bit(found);           \
    }                                                                                             \
    return count

KERNEL int list_within(const int32_t *scores, int n, int32_t limit, int32_t *restrict out) {
#define WITHIN(j) scores[j] <= limit
    RETURN_LIST(WITHIN);
}

KERNEL int list_under(const int32_t *scores, int n, const int32_t *limits,
                      int32_t *restrict out) {
#define UNDER(j) scores[j] < limits[j]
    RETURN_LIST(UNDER);
}

#define SLICED_ENTRIES                                                                            \
    .sliced = {SLICE_BYTES, slice, sliced_score, score_sharing, score_listed, count_shared,       \
               bound_least, list_within, list_under}
