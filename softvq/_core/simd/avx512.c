/* AVX-512 with VNNI and vector popcount: Ice Lake, Zen 4 and later. */
#define VECTOR_BYTES 64
#include "plain.h"
#ifdef HAVE_AVX512
#include "avx512.h"

#define AVX512 TARGET(AVX512_FEATURES)
#define VECTOR_TARGET AVX512
#include "lookup.h"

#define LOAD(p) _mm512_loadu_si512(p)
#define STORE(p, v) _mm512_storeu_si512(p, v)

/* Run a register block of G vectors of 16 rows by C codevectors over all n codevectors. A block
 * past the end repeats the last codevector; BLOCK is a multiple of every C, so its scores fit. */
#define BLOCKS(kernel, ...)                                              \
    switch ((lanes + 15) / 16) {                                         \
    case 1: for (int j = 0; j < n; j += 8) kernel(1, 8, j, __VA_ARGS__); break; \
    case 2: for (int j = 0; j < n; j += 8) kernel(2, 8, j, __VA_ARGS__); break; \
    case 3: for (int j = 0; j < n; j += 4) kernel(3, 4, j, __VA_ARGS__); break; \
    default: for (int j = 0; j < n; j += 4) kernel(4, 4, j, __VA_ARGS__);       \
    }

static int usable(void) { return has_avx512(); }

AVX512 static void load_bits(const uint32_t *const *rows, int words, int lanes, void *tile) {
    transpose_by_8(rows, words, lanes, tile);
}

/* sum[c][g] = the distances from G vectors of rows to the C codevectors from ids[j] on. */
AVX512 INLINE void hamming_sums(const int G, const int C, int j, const uint32_t *tile, int words,
                                const uint32_t *codes, const int32_t *ids, int n,
                                __m512i sum[8][4]) {
    const uint32_t *code[8];
    __m512i x[4];
    FOR(g, G) x[g] = LOAD(tile + 16 * g);
    FOR(c, C) {
        code[c] = codes + (ptrdiff_t)ids[least_of(j + c, n - 1)] * words;
        FOR(g, G) sum[c][g] = _mm512_popcnt_epi32(x[g] ^ _mm512_set1_epi32((int)code[c][0]));
    }
    for (ptrdiff_t w = 1; w < words; w++) {
        FOR(g, G) x[g] = LOAD(tile + w * LANES + 16 * g);
        FOR(c, C) {
            __m512i y = _mm512_set1_epi32((int)code[c][w]);
            FOR(g, G) ADD_WORDS(sum[c][g], _mm512_popcnt_epi32(x[g] ^ y));
        }
    }
}

AVX512 INLINE void hamming_block(const int G, const int C, int j, const uint32_t *tile, int words,
                                 const uint32_t *codes, const int32_t *ids, int n,
                                 int32_t *scores) {
    __m512i sum[8][4];
    hamming_sums(G, C, j, tile, words, codes, ids, n, sum);
    FOR(c, C) FOR(g, G) STORE(scores + (j + c) * LANES + 16 * g, sum[c][g]);
}

AVX512 static void hamming(const void *tile, int words, int lanes, const uint32_t *codes,
                           const int32_t *ids, int n, int32_t *scores) {
    BLOCKS(hamming_block, tile, words, codes, ids, n, scores)
}

AVX512 INLINE void nearest_vectors(const int G, const int C, const uint32_t *tile, int words,
                                   const uint32_t *codes, const int32_t *ids, int n, int handicap,
                                   int32_t *keys) {
    __m512i sum[8][4], best[4];
    FOR(g, G) best[g] = _mm512_set1_epi32(INT32_MAX);
    for (int j = 0; j < n; j += C) {
        hamming_sums(G, C, j, tile, words, codes, ids, n, sum);
        FOR(c, C) {
            int place = least_of(j + c, n - 1);
            __m512i low = _mm512_set1_epi32(place ? place : handicap << PLACE_BITS);
            FOR(g, G) best[g] = _mm512_min_epi32(
                best[g], _mm512_add_epi32(_mm512_slli_epi32(sum[c][g], PLACE_BITS), low));
        }
    }
    FOR(g, G) STORE(keys + 16 * g, best[g]);
}

AVX512 static void hamming_nearest(const void *tile, int words, int lanes, const uint32_t *codes,
                                   const int32_t *ids, int n, int handicap, int32_t *keys) {
    switch ((lanes + 15) / 16) {
    case 1: nearest_vectors(1, 8, tile, words, codes, ids, n, handicap, keys); break;
    case 2: nearest_vectors(2, 8, tile, words, codes, ids, n, handicap, keys); break;
    case 3: nearest_vectors(3, 4, tile, words, codes, ids, n, handicap, keys); break;
    default: nearest_vectors(4, 4, tile, words, codes, ids, n, handicap, keys);
    }
}

AVX512 INLINE Bytes table_at(const uint8_t *entries) {
    return (Bytes)_mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)entries));
}

AVX512 INLINE Bytes look_up(Bytes table, Bytes indices) {
    return (Bytes)_mm512_shuffle_epi8((__m512i)table, (__m512i)indices);
}

AVX512 static void load_nibbles(const uint32_t *const *rows, int words, int lanes, void *tile) {
    transpose_by_8(rows, words, lanes, tile);
    split_nibbles(words, lanes, tile);
}

AVX512 static void load_bytes(const uint32_t *const *rows, int words, int lanes, void *tile) {
    transpose_by_8(rows, words, lanes, tile);
    expand(words, lanes, tile);
}

AVX512 INLINE void dot_block(const int G, const int C, int j, const uint32_t *tile, int words,
                             const int8_t *weights, const int32_t *bias, const int32_t *ids, int n,
                             int32_t *scores) {
    const int8_t *code[8];
    __m512i sum[8][4], x[4];
    FOR(c, C) {
        int32_t id = ids[least_of(j + c, n - 1)];
        code[c] = weights + id * WEIGHT_STRIDE(words);
        FOR(g, G) sum[c][g] = _mm512_set1_epi32(bias[id]);
    }
    ptrdiff_t q = 0;
    do {
        FOR(g, G) x[g] = LOAD(tile + q * LANES + 16 * g);
        FOR(c, C) {
            __m512i y = _mm512_set1_epi32(quad_at(code[c], q));
            FOR(g, G) ADD_PRODUCTS(sum[c][g], x[g], y);
        }
    } while (++q < 8 * words);
    FOR(c, C) FOR(g, G) STORE(scores + (j + c) * LANES + 16 * g, sum[c][g]);
}

AVX512 static void dot(const void *tile, int words, int lanes, const int8_t *weights,
                       const int32_t *bias, const int32_t *ids, int n, int32_t *scores) {
    BLOCKS(dot_block, tile, words, weights, bias, ids, n, scores)
}

AVX512 INLINE void real_block(const int G, const int C, int j, const float *tile, int dim,
                              const float *codes, const int32_t *ids, int n, float *scores) {
    const float *code[8];
    __m512 sum[8][4], x[4];
    FOR(c, C) {
        code[c] = codes + (ptrdiff_t)ids[least_of(j + c, n - 1)] * (dim + 1);
        FOR(g, G)
            sum[c][g] = _mm512_loadu_ps(tile + dim * LANES + 16 * g) + _mm512_set1_ps(code[c][dim]);
    }
    ptrdiff_t k = 0;
    do {
        FOR(g, G) x[g] = _mm512_loadu_ps(tile + k * LANES + 16 * g);
        FOR(c, C)
            FOR(g, G) sum[c][g] = _mm512_fmadd_ps(x[g], _mm512_set1_ps(code[c][k]), sum[c][g]);
    } while (++k < dim);
    FOR(c, C) FOR(g, G) _mm512_storeu_ps(scores + (j + c) * LANES + 16 * g, sum[c][g]);
}

AVX512 static void real_dot(const float *tile, int dim, int lanes, const float *codes,
                            const int32_t *ids, int n, float *scores) {
    BLOCKS(real_block, tile, dim, codes, ids, n, scores)
}

/* Pass n keys of 16 rows through L sorted levels. With `raw` they are scores yet to become keys;
 * with `spill` what falls out replaces them, for the next levels. */
AVX512 INLINE void sift(const int L, const int raw, const int spill, int32_t *keys, int n, int up,
                        int32_t mask, int first, int32_t *best) {
    __m512i held[4], index = _mm512_set1_epi32(first);
    FOR(l, L) held[l] = LOAD(best + l * LANES);
    for (int j = 0; j < n; j++) {
        __m512i key = LOAD(keys + j * LANES);
        if (raw) {
            key =
                (_mm512_sllv_epi32(key, _mm512_set1_epi32(up)) & _mm512_set1_epi32(~mask)) | index;
            index = _mm512_add_epi32(index, _mm512_set1_epi32(1));
        }
        FOR(l, L) {
            __m512i larger = _mm512_max_epi32(held[l], key);
            held[l] = _mm512_min_epi32(held[l], key);
            key = larger;
        }
        if (spill) STORE(keys + j * LANES, key);
    }
    FOR(l, L) STORE(best + l * LANES, held[l]);
}

/* Drop the keys that none of the 16 rows can use; returns how many are left. */
AVX512 INLINE int thin(int32_t *keys, int n, const int32_t *worst) {
    __m512i limit = LOAD(worst);
    int kept = 0;
    for (int j = 0; j < n; j++) {
        __m512i key = LOAD(keys + j * LANES);
        STORE(keys + kept * LANES, key);
        kept += _mm512_cmplt_epi32_mask(key, limit) != 0;
    }
    return kept;
}

AVX512 static void select_keys(int32_t *scores, int n, int lanes, int up, int32_t mask, int first,
                               int depth, int32_t *best) {
    SELECT_BY_LEVELS
}

AVX512 static double masked_sum(const uint32_t *row, int words, const double *values) {
    __m512d sum[4];
    FOR(b, 4) sum[b] = _mm512_setzero_pd();
    for (int w = 0; w < words; w++)
        FOR(b, 4) sum[b] = _mm512_mask_add_pd(sum[b], ((const uint8_t *)row)[4 * w + b], sum[b],
                                              _mm512_loadu_pd(values + 32 * w + 8 * b));
    return _mm512_reduce_add_pd(sum[0] + sum[1] + (sum[2] + sum[3]));
}

AVX512 static void masked_add(const uint32_t *row, int words, double value, double *out) {
    for (int b = 0; b < 4 * words; b++) {
        __m512d old = _mm512_loadu_pd(out + 8 * b);
        _mm512_storeu_pd(out + 8 * b, _mm512_mask_add_pd(old, ((const uint8_t *)row)[b], old,
                                                         _mm512_set1_pd(value)));
    }
}

/* Count W words of every row, two words to a vector. */
AVX512 INLINE void count_words(const int W, int w, const uint32_t *const *rows,
                               const uint8_t *times, int n, double *out) {
    __m512i counts[4];
    uint8_t bytes[256];
    FOR(v, (W + 1) / 2) counts[v] = _mm512_setzero_si512();
    for (int i = 0; i < n; i++) {
        __m512i step = _mm512_set1_epi8((char)times[i]);
        FOR(v, (W + 1) / 2) {
            uint64_t bits = 0;
            memcpy(&bits, rows[i] + w + 2 * v, W == 1 ? 4 : 8);
            counts[v] = _mm512_mask_add_epi8(counts[v], bits, counts[v], step);
        }
    }
    FOR(v, (W + 1) / 2) STORE(bytes + 64 * v, counts[v]);
    for (int k = 0; k < 32 * W; k += 8) {
        __m512i eight = _mm512_cvtepu8_epi64(_mm_loadl_epi64((const __m128i *)(bytes + k)));
        _mm512_storeu_pd(out + 32 * w + k,
                         _mm512_loadu_pd(out + 32 * w + k) + _mm512_cvtepi64_pd(eight));
    }
}

AVX512 static void count_batch(const uint32_t *const *rows, const uint8_t *times, int n, int words,
                               double *out) {
    int w = 0;
    for (; w + 8 <= words; w += 8) count_words(8, w, rows, times, n, out);
    for (; w + 2 <= words; w += 2) count_words(2, w, rows, times, n, out);
    if (w < words) count_words(1, w, rows, times, n, out);
}

AVX512 static double sum_bits(const uint32_t *rows, int words, const int32_t *index,
                              const double *weights, const int32_t *ids, ptrdiff_t n, double *out) {
    return sum_in_batches(rows, words, index, weights, ids, n, out, count_batch, masked_add);
}

AVX512 static void hamming_bytes(const uint8_t *planes, ptrdiff_t stride, int bytes,
                                 const uint8_t *x, ptrdiff_t n, uint8_t *out) {
    for (ptrdiff_t i = 0; i < n; i += 64) {
        __m512i sum = _mm512_setzero_si512();
        for (int b = 0; b < bytes; b++)
            sum = _mm512_add_epi8(sum, _mm512_popcnt_epi8(LOAD(planes + b * stride + i) ^
                                                          _mm512_set1_epi8((char)x[b])));
        STORE(out + i, sum);
    }
}

AVX512 static ptrdiff_t list_below(const uint8_t *values, const uint8_t *limits, int slack,
                                   ptrdiff_t n, int32_t *out) {
    uint8_t order[64];
    ptrdiff_t count = 0;
    for (int i = 0; i < 64; i++) order[i] = (uint8_t)i;
    for (ptrdiff_t i = 0; i < n; i += 64) {
        uint64_t below = _mm512_cmplt_epu8_mask(
            LOAD(values + i), _mm512_add_epi8(LOAD(limits + i), _mm512_set1_epi8((char)slack)));
        __m512i places = _mm512_maskz_compress_epi8(below, LOAD(order));
        ptrdiff_t end = count + svq_popcount(below);
        do {
            STORE(out + count,
                  _mm512_add_epi32(_mm512_cvtepu8_epi32(_mm512_castsi512_si128(places)),
                                   _mm512_set1_epi32((int)i)));
            places = _mm512_alignr_epi32(places, places, 4);
        } while ((count += 16) < end);
        count = end;
    }
    return count;
}

AVX512 static void hamming_columns(const uint32_t *columns, ptrdiff_t stride, int words,
                                   const uint32_t *row, ptrdiff_t n, int32_t *out) {
    plain_hamming_columns(columns, stride, words, row, n, out);
}

AVX512 INLINE uint32_t mark_close(const uint64_t *rows, const uint64_t *code, ptrdiff_t stride,
                                  int words, int radius, int lanes) {
    __m512i sum[2] = {_mm512_setzero_si512(), _mm512_setzero_si512()};
    uint32_t marks = 0;
    for (int w = 0; w < words; w++) {
        __m512i y = _mm512_set1_epi64((int64_t)code[w * stride]);
        FOR(h, 2) sum[h] += _mm512_popcnt_epi64(LOAD(rows + w * stride + 8 * h) ^ y);
    }
    FOR(h, 2) if (8 * h < lanes)
        marks |= (uint32_t)_mm512_cmpgt_epi64_mask(_mm512_set1_epi64(radius + 1), sum[h]) << 8 * h;
    return marks;
}

AVX512 static int list_close(const uint64_t *rows, const uint64_t *codes, ptrdiff_t stride,
                             int words, int n, int radius, int triangle, uint32_t *out) {
    RETURN_CLOSE(mark_close);
}

/* G groups of 16 rows against all n codevectors, eight at a time. */
AVX512 INLINE void byte_groups(const int G, const uint8_t *tile, int quads, const int8_t *weights,
                               ptrdiff_t stride, const int32_t *bias, const int32_t *ids, int n,
                               int32_t *scores, Span ahead) {
    const ptrdiff_t step = fetch_step(ahead, (ptrdiff_t)(n + 7) / 8 * (quads / 4));
    for (int j = 0; j < n; j += 8) {
        const int8_t *code[8];
        __m512i sum[8][3], x[3];
        FOR(c, 8) {
            int32_t id = ids[least_of(j + c, n - 1)];
            code[c] = weights + id * stride;
            FOR(g, G) sum[c][g] = _mm512_set1_epi32(bias[id]);
        }
        ptrdiff_t q = 0;
        do {
            svq_prefetch_far(ahead.start += step);
            FOR(s, 4) { /* four quads a turn, since not all the pointers fit in registers */
                FOR(g, G) x[g] = LOAD(tile + 16 * g * stride + 64 * (q + s));
                FOR(c, 8) {
                    __m512i y = _mm512_set1_epi32(quad_at(code[c], q + s));
                    FOR(g, G) ADD_PRODUCTS(sum[c][g], x[g], y);
                }
            }
        } while ((q += 4) < quads);
        FOR(c, 8) FOR(g, G) STORE(scores + (j + c) * LANES + 16 * g, sum[c][g]);
    }
}

/* A full tile goes in two halves, so that wide rows stay in the first-level cache. */
AVX512 static void byte_dot(const void *tile, int quads, int lanes, const int8_t *weights,
                            ptrdiff_t stride, const int32_t *bias, const int32_t *ids, int n,
                            int32_t *scores, Span ahead) {
    const uint8_t *rows = tile;
    if (lanes <= 16) byte_groups(1, rows, quads, weights, stride, bias, ids, n, scores, ahead);
    else if (lanes > 32 && lanes <= 48)
        byte_groups(3, rows, quads, weights, stride, bias, ids, n, scores, ahead);
    else for (int g = 0; g < lanes; g += 32) {
        Span half = {ahead.start + g / 32 * (ahead.size / 2), ahead.size / 2};
        byte_groups(2, rows + g * stride, quads, weights, stride, bias, ids, n, scores + g, half);
    }
}

AVX512 INLINE void score_pairs(const int32_t *pairs, int n_pairs, const int32_t *codes,
                               int32_t *scores) {
    __m512i sum[NARROW_STEP][2];
    FOR(c, NARROW_STEP) FOR(h, 2) sum[c][h] = _mm512_set1_epi32(codes[c]);
    ptrdiff_t k = 0;
    do {
        codes += NARROW_STEP;
        FOR(c, NARROW_STEP) FOR(h, 2)
            ADD_PAIR_PRODUCTS(sum[c][h], _mm512_loadu_si512(pairs + 32 * k + 16 * h),
                              _mm512_set1_epi32(codes[c]));
    } while (++k < n_pairs);
    FOR(c, NARROW_STEP) FOR(h, 2) _mm512_storeu_si512(scores + 32 * c + 16 * h, sum[c][h]);
}

#define KERNEL AVX512 static
#define TRANSPOSE transpose_by_8_into
#define MULTIPLY_ADD fmaf
#include "common.h"

FLOAT_DISTANCES(__m512, 4, _mm512_set1_ps, _mm512_fmadd_ps, _mm512_sqrt_ps)
DOUBLE_DISTANCES(__m512d, 4, _mm512_set1_pd, _mm512_fmadd_pd, _mm512_sqrt_pd)

const Kernels svq_avx512 = {
    .name = "avx512", .usable = usable,
    .hamming_cost = 0.017, .dot_cost = 0.08, .lookup_cost = 0.037, .sparse_cost = 0.013,
    .real_cost = 0.01, .byte_cost = 0.0025, .close_cost = 0.035,
    .row_top = 255, .weight_top = 127,
    .load_bits = load_bits, .hamming = hamming, .load_bytes = load_bytes, .dot = dot,
    .real_dot = real_dot, .select = select_keys, .hamming_nearest = hamming_nearest,
    .sum_bits = sum_bits, .masked_sum = masked_sum, .masked_add = masked_add,
    .hamming_bytes = hamming_bytes, .hamming_columns = hamming_columns, .list_below = list_below,
    .list_close = list_close,
    COMMON_ENTRIES, LOOKUP_ENTRIES,
};
#endif
