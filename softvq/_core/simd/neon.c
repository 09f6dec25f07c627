/* NEON with the dot-product extension: Apple silicon, Graviton 2 and later. */
#include "plain.h"
#ifdef HAVE_NEON
#include <arm_neon.h>

#include "portable.h"

#ifdef __ARM_FEATURE_DOTPROD
#define NEON
static int usable(void) { return 1; }
#else
#include <sys/auxv.h>
#ifdef __clang__
#define NEON TARGET("dotprod")
#else
#define NEON TARGET("arch=armv8.2-a+dotprod")
#endif
static int usable(void) { return getauxval(AT_HWCAP) >> 20 & 1; /* HWCAP_ASIMDDP */ }
#endif

#define VECTOR_TARGET
#include "lookup.h"

INLINE Bytes table_at(const uint8_t *entries) { return (Bytes)vld1q_u8(entries); }

INLINE Bytes look_up(Bytes table, Bytes indices) {
    return (Bytes)vqtbl1q_u8((uint8x16_t)table, (uint8x16_t)indices);
}

static void load_nibbles(const uint32_t *const *rows, int words, int lanes, void *tile) {
    transpose(rows, words, lanes, tile);
    split_nibbles(words, lanes, tile);
}

static void load_bits(const uint32_t *const *rows, int words, int lanes, void *tile) {
    transpose(rows, words, lanes, tile);
}

/* Register blocks are 4 codevectors by 4 vectors of 4 rows. */
NEON static void hamming(const void *tile, int words, int lanes, const uint32_t *codes,
                         const int32_t *ids, int n, int32_t *scores) {
    for (int g = 0; g < lanes; g += 16)
        for (int j = 0; j < n; j += 4) {
            const uint32_t *code[4];
            uint32x4_t sum[4][4], x[4];
            FOR(c, 4) {
                code[c] = codes + (ptrdiff_t)ids[least_of(j + c, n - 1)] * words;
                FOR(v, 4) sum[c][v] = vdupq_n_u32(0);
            }
            for (int w = 0; w < words; w++) {
                FOR(v, 4) x[v] = vld1q_u32((const uint32_t *)tile + w * LANES + g + 4 * v);
                FOR(c, 4) FOR(v, 4) {
                    uint8x16_t differ =
                        vreinterpretq_u8_u32(veorq_u32(x[v], vld1q_dup_u32(code[c] + w)));
                    sum[c][v] = vdotq_u32(sum[c][v], vcntq_u8(differ), vdupq_n_u8(1));
                }
            }
            FOR(c, 4) FOR(v, 4)
                vst1q_s32(scores + (j + c) * LANES + g + 4 * v, vreinterpretq_s32_u32(sum[c][v]));
        }
}

static void load_bytes(const uint32_t *const *rows, int words, int lanes, void *tile) {
    transpose(rows, words, lanes, tile);
    expand(words, lanes, tile);
}

/* The lane of a dot product must be a literal. */
#define DOT_STEP(lane)                                                                  \
    FOR(v, 4) {                                                                         \
        int8x16_t x = vld1q_s8((const int8_t *)tile + 4 * ((q + lane) * LANES + g + 4 * v)); \
        FOR(c, 4) sum[c][v] = vdotq_laneq_s32(sum[c][v], x, y[c], lane);                \
    }

NEON static void dot(const void *tile, int words, int lanes, const int8_t *weights,
                     const int32_t *bias, const int32_t *ids, int n, int32_t *scores) {
    for (int g = 0; g < lanes; g += 16)
        for (int j = 0; j < n; j += 4) {
            const int8_t *code[4];
            int32x4_t sum[4][4];
            int8x16_t y[4];
            FOR(c, 4) {
                int32_t id = ids[least_of(j + c, n - 1)];
                code[c] = weights + id * WEIGHT_STRIDE(words);
                FOR(v, 4) sum[c][v] = vdupq_n_s32(bias[id]);
            }
            for (ptrdiff_t q = 0; q < 8 * words; q += 4) {
                FOR(c, 4) y[c] = vld1q_s8(code[c] + 4 * q);
                DOT_STEP(0) DOT_STEP(1) DOT_STEP(2) DOT_STEP(3)
            }
            FOR(c, 4) FOR(v, 4) vst1q_s32(scores + (j + c) * LANES + g + 4 * v, sum[c][v]);
        }
}

static void real_dot(const float *tile, int dim, int lanes, const float *codes, const int32_t *ids,
                     int n, float *scores) {
    for (int g = 0; g < lanes; g += 16)
        for (int j = 0; j < n; j += 4) {
            const float *code[4];
            float32x4_t sum[4][4], x[4];
            FOR(c, 4) {
                code[c] = codes + (ptrdiff_t)ids[least_of(j + c, n - 1)] * (dim + 1);
                FOR(v, 4) sum[c][v] = vaddq_f32(vld1q_f32(tile + dim * LANES + g + 4 * v),
                                                vdupq_n_f32(code[c][dim]));
            }
            for (ptrdiff_t k = 0; k < dim; k++) {
                FOR(v, 4) x[v] = vld1q_f32(tile + k * LANES + g + 4 * v);
                FOR(c, 4) FOR(v, 4) sum[c][v] = vfmaq_n_f32(sum[c][v], x[v], code[c][k]);
            }
            FOR(c, 4) FOR(v, 4) vst1q_f32(scores + (j + c) * LANES + g + 4 * v, sum[c][v]);
        }
}

static void hamming_bytes(const uint8_t *planes, ptrdiff_t stride, int bytes, const uint8_t *x,
                          ptrdiff_t n, uint8_t *out) {
    for (ptrdiff_t i = 0; i < n; i += 16) {
        uint8x16_t sum = vdupq_n_u8(0);
        for (int b = 0; b < bytes; b++)
            sum = vaddq_u8(sum,
                           vcntq_u8(veorq_u8(vld1q_u8(planes + b * stride + i), vdupq_n_u8(x[b]))));
        vst1q_u8(out + i, sum);
    }
}

#define BYTE_STEP(lane)                                                  \
    FOR(v, 4) {                                                          \
        int8x16_t x = vld1q_s8(group + 64 * (q + lane) + 16 * v);        \
        FOR(c, 4) sum[c][v] = vdotq_laneq_s32(sum[c][v], x, y[c], lane); \
    }

NEON static void byte_dot(const void *tile, int quads, int lanes, const int8_t *weights,
                          ptrdiff_t stride, const int32_t *bias, const int32_t *ids, int n,
                          int32_t *scores, Span ahead) {
    (void)ahead;
    for (int g = 0; g < lanes; g += 16)
        for (int j = 0; j < n; j += 4) {
            const int8_t *group = (const int8_t *)tile + g * stride, *code[4];
            int32x4_t sum[4][4];
            int8x16_t y[4];
            FOR(c, 4) {
                int32_t id = ids[least_of(j + c, n - 1)];
                code[c] = weights + id * stride;
                FOR(v, 4) sum[c][v] = vdupq_n_s32(bias[id]);
            }
            for (ptrdiff_t q = 0; q < quads; q += 4) {
                FOR(c, 4) y[c] = vld1q_s8(code[c] + 4 * q);
                BYTE_STEP(0) BYTE_STEP(1) BYTE_STEP(2) BYTE_STEP(3)
            }
            FOR(c, 4) FOR(v, 4) vst1q_s32(scores + (j + c) * LANES + g + 4 * v, sum[c][v]);
        }
}

#define PAIR_STEP(c)                                                                           \
    FOR(h, 2) sum[c][h] = vmlal_laneq_s16(vmlal_laneq_s16(sum[c][h], x[h].val[0], y, 2 * c), \
                                          x[h].val[1], y, 2 * c + 1);

INLINE void score_pairs(const int32_t *pairs, int n_pairs, const int32_t *codes, int32_t *scores) {
    int32x4_t sum[NARROW_STEP][2];
    int16x4x2_t x[2];
    FOR(c, NARROW_STEP) FOR(h, 2) sum[c][h] = vdupq_n_s32(codes[c]);
    for (ptrdiff_t k = 0; k < n_pairs; k++) {
        int16x8_t y = vreinterpretq_s16_s32(vld1q_s32(codes + NARROW_STEP * (k + 1)));
        FOR(h, 2) x[h] = vuzp_s16(vreinterpret_s16_s32(vld1_s32(pairs + 8 * k + 4 * h)),
                                  vreinterpret_s16_s32(vld1_s32(pairs + 8 * k + 4 * h + 2)));
        PAIR_STEP(0) PAIR_STEP(1) PAIR_STEP(2) PAIR_STEP(3)
    }
    FOR(c, NARROW_STEP) FOR(h, 2) vst1q_s32(scores + 8 * c + 4 * h, sum[c][h]);
}

#define KERNEL static
#define TRANSPOSE transpose_into
#define MULTIPLY_ADD fmaf
#include "common.h"

#define FMA_FLOATS(a, b, sum) vfmaq_f32(sum, a, b)
#define FMA_DOUBLES(a, b, sum) vfmaq_f64(sum, a, b)
FLOAT_DISTANCES(float32x4_t, 4, vdupq_n_f32, FMA_FLOATS, vsqrtq_f32)
DOUBLE_DISTANCES(float64x2_t, 4, vdupq_n_f64, FMA_DOUBLES, vsqrtq_f64)

/* The costs are estimates from instruction counts. */
const Kernels svq_neon = {
    .name = "neon", .usable = usable,
    .hamming_cost = 0.08, .dot_cost = 0.22, .lookup_cost = 0.12, .sparse_cost = 0.03,
    .real_cost = 0.03, .byte_cost = 0.007, .close_cost = 0.5,
    .row_top = BYTE_TOP, .weight_top = 127,
    .load_bits = load_bits, .hamming = hamming, .load_bytes = load_bytes, .dot = dot,
    .real_dot = real_dot, .select = portable_select,
    .sum_bits = portable_sum_bits, .masked_sum = portable_masked_sum,
    .masked_add = portable_masked_add, .hamming_bytes = hamming_bytes,
    .hamming_columns = plain_hamming_columns, .list_below = portable_list_below,
    .list_close = portable_list_close,
    COMMON_ENTRIES, LOOKUP_ENTRIES,
};
#endif
