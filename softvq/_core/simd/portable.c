/* Plain C for any little-endian processor, and the definition of what each kernel computes. */
#include "portable.h"

#include "plain.h"

#define EACH_BYTE 0x0101010101010101u

static int usable(void) { return 1; }

static void load_bits(const uint32_t *const *rows, int words, int lanes, void *tile) {
    transpose(rows, words, lanes, tile);
}

INLINE uint32_t count_by_byte(uint32_t x) {
    x -= x >> 1 & 0x55555555u;
    x = (x & 0x33333333u) + (x >> 2 & 0x33333333u);
    return (x + (x >> 4)) & 0x0f0f0f0fu;
}

static void hamming(const void *tile, int words, int lanes, const uint32_t *codes,
                    const int32_t *ids, int n, int32_t *scores) {
    const uint32_t *x = tile;
    int width = whole_groups(lanes);
    for (int j = 0; j < n; j++, scores += LANES) {
        const uint32_t *code = codes + (ptrdiff_t)ids[j] * words;
        memset(scores, 0, sizeof(int32_t) * width);
        for (int from = 0; from < words; from += 31) { /* as many as a byte can count */
            uint32_t counts[LANES] = {0};
            for (int w = from; w < least_of(words, from + 31); w++)
                for (int i = 0; i < width; i++)
                    counts[i] += count_by_byte(x[w * LANES + i] ^ code[w]);
            for (int i = 0; i < width; i++) {
                uint32_t pairs = (counts[i] & 0x00ff00ffu) + (counts[i] >> 8 & 0x00ff00ffu);
                scores[i] += (int32_t)((pairs & 0xffff) + (pairs >> 16));
            }
        }
    }
}

/* tile[lane][32 * words] of 0 or -1 */
static void load_bytes(const uint32_t *const *rows, int words, int lanes, void *tile) {
    uint32_t *out = tile;
    for (int lane = 0; lane < lanes; lane++)
        for (int w = 0; w < words; w++)
            for (int j = 0; j < 8; j++) *out++ = (rows[lane][w] >> j & 0x01010101u) * 255;
}

static void dot(const void *tile, int words, int lanes, const int8_t *weights, const int32_t *bias,
                const int32_t *ids, int n, int32_t *scores) {
    int dim = 32 * words;
    for (int j = 0; j < n; j++)
        for (int lane = 0; lane < lanes; lane++) {
            const int8_t *x = (const int8_t *)tile + (ptrdiff_t)lane * dim;
            const int8_t *w = weights + ids[j] * WEIGHT_STRIDE(words);
            int32_t score = bias[ids[j]];
            for (int from = 0; from < dim; from += 256) {
                int16_t sum = 0;
                for (int k = from; k < least_of(dim, from + 256); k++) sum += (int8_t)(x[k] & w[k]);
                score += sum;
            }
            scores[j * LANES + lane] = score;
        }
}

static void real_dot(const float *tile, int dim, int lanes, const float *codes, const int32_t *ids,
                     int n, float *scores) {
    for (int j = 0; j < n; j++)
        for (int g = 0; g < lanes; g += 32) {
            const float *code = codes + (ptrdiff_t)ids[j] * (dim + 1);
            float sums[32];
            for (int i = 0; i < 32; i++) sums[i] = tile[dim * LANES + g + i] + code[dim];
            for (int k = 0; k < dim; k++)
                for (int i = 0; i < 32; i++) sums[i] += tile[k * LANES + g + i] * code[k];
            memcpy(scores + j * LANES + g, sums, sizeof sums);
        }
}

void portable_select(int32_t *restrict scores, int n, int lanes, int up, int32_t mask, int first,
                     int depth, int32_t *restrict best) {
    int width = whole_groups(lanes);
    for (int j = 0; j < n; j++, scores += LANES) {
        int enters = 0;
        for (int i = 0; i < width; i++) {
            scores[i] = ((int32_t)((uint32_t)scores[i] << up) & ~mask) | (first + j);
            enters |= scores[i] < best[(depth - 1) * LANES + i];
        }
        for (int level = 0; enters && level < depth; level++)
            for (int i = 0; i < width; i++) {
                int32_t held = best[level * LANES + i], key = scores[i];
                best[level * LANES + i] = least_of(held, key);
                scores[i] = held < key ? key : held;
            }
    }
}

double portable_masked_sum(const uint32_t *row, int words, const double *values) {
    return plain_masked_sum(row, words, values);
}

void portable_masked_add(const uint32_t *row, int words, double value, double *out) {
    plain_masked_add(row, words, value, out);
}

static void count_batch(const uint32_t *const *rows, const uint8_t *times, int n, int words,
                        double *out) {
    for (int w = 0; w < words; w++) {
        uint32_t counts[8] = {0};
        for (int i = 0; i < n; i++)
            for (int j = 0; j < 8; j++) counts[j] += (rows[i][w] >> j & 0x01010101u) * times[i];
        for (int byte = 0; byte < 4; byte++)
            for (int j = 0; j < 8; j++)
                out[32 * w + 8 * byte + j] += (int)(counts[j] >> 8 * byte & 255);
    }
}

double portable_sum_bits(const uint32_t *rows, int words, const int32_t *index,
                         const double *weights, const int32_t *ids, ptrdiff_t n, double *out) {
    return sum_in_batches(rows, words, index, weights, ids, n, out, count_batch,
                          portable_masked_add);
}

static void hamming_bytes(const uint8_t *planes, ptrdiff_t stride, int bytes, const uint8_t *x,
                          ptrdiff_t n, uint8_t *restrict out) {
    memset(out, 0, n);
    for (int b = 0; b < bytes; b++)
        for (ptrdiff_t i = 0; i < n; i += 4) {
            uint32_t four, sum;
            memcpy(&four, planes + b * stride + i, 4);
            memcpy(&sum, out + i, 4);
            sum += count_by_byte(four ^ x[b] * 0x01010101u);
            memcpy(out + i, &sum, 4);
        }
}

ptrdiff_t portable_list_below(const uint8_t *values, const uint8_t *limits, int slack, ptrdiff_t n,
                              int32_t *out) {
    ptrdiff_t count = 0;
    for (ptrdiff_t i = 0; i < n; i += 8) {
        uint64_t value, limit;
        memcpy(&value, values + i, 8);
        memcpy(&limit, limits + i, 8);
        uint64_t below =
            ~((value | 128 * EACH_BYTE) - (limit + slack * EACH_BYTE)) & 128 * EACH_BYTE;
        for (; below; below &= below - 1) out[count++] = (int32_t)(i + svq_lowest_bit(below) / 8);
    }
    return count;
}

/* Each row is gathered from the tile a piece at a time, for a product that compilers vectorise. */
static void byte_dot(const void *tile, int quads, int lanes, const int8_t *weights,
                     ptrdiff_t stride, const int32_t *bias, const int32_t *ids, int n,
                     int32_t *scores, Span ahead) {
    (void)ahead;
    enum { PIECE = 256 }; /* quads */
    for (int lane = 0; lane < lanes; lane++) {
        const uint8_t *first = (const uint8_t *)tile + (lane & ~15) * stride + 4 * (lane & 15);
        for (int j = 0; j < n; j++) scores[j * LANES + lane] = bias[ids[j]];
        for (ptrdiff_t from = 0; from < quads; from += PIECE) {
            int16_t x[4 * PIECE];
            int width = 4 * least_of(PIECE, quads - (int)from);
            for (int k = 0; k < width; k += 4) FOR(b, 4) x[k + b] = first[64 * from + 16 * k + b];
            for (int j = 0; j < n; j++) {
                const int8_t *w = weights + ids[j] * stride + 4 * from;
                int32_t sum = 0;
                for (int k = 0; k < width; k++) sum += x[k] * (int16_t)w[k];
                scores[j * LANES + lane] += sum;
            }
        }
    }
}

/* Close rows are rare, so a first pass only looks for the least distance. */
INLINE uint32_t mark_close(const uint64_t *rows, const uint64_t *code, ptrdiff_t stride,
                           int words, int radius, int lanes) {
    int32_t distances[CLOSE_ROWS] = {0}, least = INT32_MAX;
    uint32_t marks = 0;
    for (int w = 0; w < words; w++)
        for (int i = 0; i < lanes; i++)
            distances[i] += svq_popcount(rows[w * stride + i] ^ code[w * stride]);
    for (int i = 0; i < lanes; i++) least = least_of(least, distances[i]);
    for (int i = 0; least <= radius && i < lanes; i++)
        marks |= (uint32_t)(distances[i] <= radius) << i;
    return marks;
}

int portable_list_close(const uint64_t *rows, const uint64_t *codes, ptrdiff_t stride, int words,
                        int n, int radius, int triangle, uint32_t *out) {
    RETURN_CLOSE(mark_close);
}

INLINE void score_pairs(const int32_t *restrict pairs, int n_pairs, const int32_t *restrict codes,
                        int32_t *restrict scores) {
    uint32_t sum[NARROW_STEP][8];
    FOR(c, NARROW_STEP) ROLLED for (int i = 0; i < 8; i++) sum[c][i] = (uint32_t)codes[c];
    for (ptrdiff_t k = 0; k < n_pairs; k++) {
        int16_t x[16], y[2 * NARROW_STEP];
        memcpy(x, pairs + 8 * k, sizeof x);
        memcpy(y, codes + NARROW_STEP * (k + 1), sizeof y);
        ROLLED for (int i = 0; i < 8; i++) FOR(c, NARROW_STEP)
            sum[c][i] += (uint32_t)(x[2 * i] * y[2 * c]) + (uint32_t)(x[2 * i + 1] * y[2 * c + 1]);
        UNJAMMED();
    }
    memcpy(scores, sum, sizeof sum);
}

#define KERNEL static
#define TRANSPOSE transpose_into
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#include "common.h"

/* Without the instruction, a fused multiply-add is a call that takes 15 times as long. So these two
 * kernels round twice, and are the only ones whose last bits differ from the other tables'. */
FLOAT_DISTANCES(float, 8, (float), MULTIPLY_ADD, sqrtf)
DOUBLE_DISTANCES(double, 4, (double), MULTIPLY_ADD, sqrt)

const Kernels svq_portable = {
    .name = "portable", .usable = usable,
    .hamming_cost = 0.3, .dot_cost = 1.3, .sparse_cost = 0.04, .real_cost = 0.08, .byte_cost = 0.07,
    .close_cost = 2,
    .row_top = 255, .weight_top = 127,
    .load_bits = load_bits, .hamming = hamming, .load_bytes = load_bytes, .dot = dot,
    .real_dot = real_dot, .select = portable_select,
    .sum_bits = portable_sum_bits, .masked_sum = portable_masked_sum,
    .masked_add = portable_masked_add, .hamming_bytes = hamming_bytes,
    .hamming_columns = plain_hamming_columns, .list_below = portable_list_below,
    .list_close = portable_list_close,
    COMMON_ENTRIES,
};
