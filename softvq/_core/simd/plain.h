/* Helpers without intrinsics, from which the tables and the headers of common.h build kernels. */
#ifndef SOFTVQ_PLAIN_H
#define SOFTVQ_PLAIN_H
#include <math.h>
#include <string.h>

#include "kernels.h"
#include "platform.h"

/* Kernels work on groups of 16 rows: the lanes that so many rows take up. */
INLINE int whole_groups(int lanes) { return (lanes + 15) & ~15; }

/* tile[word][pitch]; a word is any four bytes. */
INLINE void transpose_into(const uint32_t *const *rows, int words, int lanes,
                           uint32_t *restrict tile, ptrdiff_t pitch) {
    for (int lane = 0; lane < whole_groups(lanes); lane++)
        for (int w = 0; w < words; w++) memcpy(tile + w * pitch + lane, rows[lane] + w, 4);
}

INLINE void transpose(const uint32_t *const *rows, int words, int lanes, uint32_t *tile) {
    transpose_into(rows, words, lanes, tile, LANES);
}

/* From tile[word][LANES] to tile[8 * word + j][LANES], each entry four bytes of 0 or 1 in the
 * order of WEIGHT_INDEX */
INLINE void expand(int words, int lanes, uint32_t *tile) {
    for (ptrdiff_t w = words - 1; w >= 0; w--) { /* backwards, as it grows in place */
        uint32_t x[LANES];
        int width = whole_groups(lanes);
        memcpy(x, tile + w * LANES, sizeof x);
        for (int j = 0; j < 8; j++) {
            uint32_t *out = tile + (8 * w + j) * LANES;
            for (int i = 0; i < width; i++) out[i] = x[i] >> j & 0x01010101;
            UNJAMMED();
        }
    }
}

/* The bytes to advance at each of `turns` turns of a loop that fetches a line of `span` a turn. */
INLINE ptrdiff_t fetch_step(Span span, ptrdiff_t turns) {
    return span.size >= 64 * turns ? 64 : (span.size + turns - 1) / turns;
}

INLINE int32_t quad_at(const int8_t *bytes, ptrdiff_t q) {
    int32_t quad;
    memcpy(&quad, bytes + 4 * q, 4);
    return quad;
}

/* A weight that a byte counter can add, or 0. */
INLINE int small_weight(double weight) {
    return weight < 128 && weight == (int)weight ? (int)weight : 0;
}

INLINE void plain_masked_add(const uint32_t *row, int words, double value, double *out) {
    for (int w = 0; w < words; w++)
        for (uint64_t x = row[w]; x; x &= x - 1) out[32 * w + svq_lowest_bit(x)] += value;
}

INLINE double plain_masked_sum(const uint32_t *row, int words, const double *values) {
    double sum = 0;
    for (int w = 0; w < words; w++)
        for (uint64_t x = row[w]; x; x &= x - 1) sum += values[32 * w + svq_lowest_bit(x)];
    return sum;
}

/* The frame of `sum_bits`. Rows of small whole weight are gathered into batches that cannot
 * overflow a byte, which `count` adds to `out`; the others go through `add`. */
INLINE double sum_in_batches(
    const uint32_t *rows, int words, const int32_t *index, const double *weights,
    const int32_t *ids, ptrdiff_t n, double *out,
    void (*count)(const uint32_t *const *, const uint8_t *, int, int, double *),
    void (*add)(const uint32_t *, int, double, double *)) {
    const uint32_t *batch[255];
    uint8_t times[255];
    int size = 0, load = 0;
    double total = 0;
    memset(out, 0, sizeof(double) * 32 * words);
    for (ptrdiff_t i = 0; i < n; i++) {
        const uint32_t *row = rows + (ptrdiff_t)(index ? index[ids[i]] : ids[i]) * words;
        double weight = weights ? weights[ids[i]] : 1;
        int small = small_weight(weight);
        svq_prefetch_row(row, 4 * (ptrdiff_t)words);
        if (!small || n == 1) {
            add(row, words, weight, out);
            total += weight;
            continue;
        }
        if (load + small > 255) {
            count(batch, times, size, words, out);
            total += load;
            size = load = 0;
        }
        batch[size] = row, times[size++] = (uint8_t)small, load += small;
    }
    if (size) count(batch, times, size, words, out);
    return total + load;
}

/* List base + the positions of x's set bits. It writes four at a time, and so up to four too
 * many, since a loop of one mispredicts on nearly every word. */
INLINE int list_word(uint64_t x, int base, int32_t *out) {
    int count = svq_popcount(x);
    do {
        FOR(i, 4) {
            *out++ = base + svq_lowest_bit(x | (uint64_t)1 << 63);
            x &= x - 1;
        }
    } while (x);
    return count;
}

/* Hamming distances from one row to n vectors held as columns[words][stride] */
INLINE void plain_hamming_columns(const uint32_t *columns, ptrdiff_t stride, int words,
                                  const uint32_t *row, ptrdiff_t n, int32_t *restrict out) {
    for (ptrdiff_t from = 0; from < n; from += 1024) {
        ptrdiff_t to = n < from + 1024 ? n : from + 1024;
        for (ptrdiff_t i = from; i < to; i++) out[i] = 0;
        for (int w = 0; w < words; w++)
            for (ptrdiff_t i = from; i < to; i++)
                out[i] += svq_popcount32(columns[w * stride + i] ^ row[w]);
    }
}

/* The frame of `list_close`. `mark` gives the bits of the rows that are close to one codevector,
 * and may leave out those from `lanes` on. */
typedef uint32_t MarkClose(const uint64_t *rows, const uint64_t *code, ptrdiff_t stride, int words,
                           int radius, int lanes);

INLINE int list_marked(MarkClose *mark, const uint64_t *restrict rows, const uint64_t *codes,
                       ptrdiff_t stride, const int words, int n, int radius, int triangle,
                       uint32_t *restrict out) {
    int count = 0, j = 0;
    if (triangle && n >= CLOSE_ROWS - 1) {
        FOR(i, CLOSE_ROWS - 1) {
            uint32_t marks = mark(rows, codes + i, stride, words, radius, i + 1) & ((2u << i) - 1);
            if (marks) out[count++] = (uint32_t)i << CLOSE_ROWS | marks;
        }
        j = CLOSE_ROWS - 1, triangle = 0;
    }
    for (; j < n; j++) {
        uint32_t marks = mark(rows, codes + j, stride, words, radius, CLOSE_ROWS);
        if (marks && (!triangle || (marks &= (2u << j) - 1)))
            out[count++] = (uint32_t)j << CLOSE_ROWS | marks;
    }
    return count;
}

/* Hashes of the usual widths get loops of their own, which keep the rows in registers. */
#define RETURN_CLOSE(mark)                                                                        \
    if (words == 1) return list_marked(mark, rows, codes, stride, 1, n, radius, triangle, out);   \
    if (words == 2) return list_marked(mark, rows, codes, stride, 2, n, radius, triangle, out);   \
    if (words == 4) return list_marked(mark, rows, codes, stride, 4, n, radius, triangle, out);   \
    return list_marked(mark, rows, codes, stride, words, n, radius, triangle, out)

/* The sum of TERM(k) over the components, in a fixed order that vectorises. */
#define RETURN_SUM(TERM)                                                                          \
    double sum = 0;                                                                               \
    int k = 0;                                                                                    \
    if (dim >= 16) {                                                                              \
        double part[16] = {0};                                                                    \
        for (; k + 16 <= dim; k += 16)                                                            \
            for (int i = 0; i < 16; i++) part[i] += TERM(k + i);                                  \
        for (int i = 0; i < 4; i++) sum += (part[i] + part[i + 8]) + (part[i + 4] + part[i + 12]); \
    }                                                                                             \
    for (; k < dim; k++) sum += TERM(k);                                                          \
    return sum

INLINE double square(double x) { return x * x; }

/* The sum of 16 numbers, which are overwritten. */
INLINE float sum_of_16(float *part) {
    ROLLED for (int i = 0; i < 4; i++)
        part[i] = (part[i] + part[i + 8]) + (part[i + 4] + part[i + 12]);
    return (part[0] + part[2]) + (part[1] + part[3]);
}

#endif
