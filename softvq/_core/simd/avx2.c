/* AVX2 with FMA: Haswell, Zen and later. */
#define VECTOR_BYTES 32
#include "plain.h"
#ifdef HAVE_AVX2
#include "x86.h"

#define AVX2 TARGET("avx2,fma,popcnt,bmi,bmi2")
#define VECTOR_TARGET AVX2
#include "lookup.h"

#define LOAD(p) _mm256_loadu_si256((const __m256i *)(p))
#define STORE(p, v) _mm256_storeu_si256((__m256i *)(p), v)
#define LOAD_HALF(p) _mm_loadu_si128((const __m128i *)(p))

/* NIBBLE_GAP[a][b] is the Hamming distance between the nibbles a and b. */
#define ONES(x) (((x) & 1) + ((x) >> 1 & 1) + ((x) >> 2 & 1) + ((x) >> 3))
#define FOUR(a, b) ONES((a) ^ (b)), ONES((a) ^ (b + 1)), ONES((a) ^ (b + 2)), ONES((a) ^ (b + 3))
#define GAPS(a) {FOUR(a, 0), FOUR(a, 4), FOUR(a, 8), FOUR(a, 12)}
static const uint8_t NIBBLE_GAP[16][16] = {
    GAPS(0), GAPS(1), GAPS(2),  GAPS(3),  GAPS(4),  GAPS(5),  GAPS(6),  GAPS(7),
    GAPS(8), GAPS(9), GAPS(10), GAPS(11), GAPS(12), GAPS(13), GAPS(14), GAPS(15)};

static int usable(void) { return has_avx2(); }

/* The table of distances to a nibble, in both halves of a vector. */
AVX2 INLINE __m256i gaps_to(ptrdiff_t nibble_times_16) {
    return _mm256_broadcastsi128_si256(LOAD_HALF((const uint8_t *)NIBBLE_GAP + nibble_times_16));
}

/* The other tables find Hamming distances by counting bits. Here they take a look-up scheme of
 * their own, which shares only the above with this file and is read more easily apart. */
#include "avx2_hamming.h"

AVX2 static void load_bytes(const uint32_t *const *rows, int words, int lanes, void *tile) {
    transpose_by_8(rows, words, lanes, tile);
    expand(words, lanes, tile);
}

AVX2 static void dot(const void *tile, int words, int lanes, const int8_t *weights,
                     const int32_t *bias, const int32_t *ids, int n, int32_t *scores) {
    for (int g = 0; g < lanes; g += 16)
        for (int j = 0; j < n; j += 4) {
            const int8_t *code[4];
            int32_t *out = scores + j * LANES + g;
            FOR(c, 4) {
                int32_t id = ids[least_of(j + c, n - 1)];
                code[c] = weights + id * WEIGHT_STRIDE(words);
                FOR(h, 2) STORE(out + c * LANES + 8 * h, _mm256_set1_epi32(bias[id]));
            }
            for (ptrdiff_t q = 0; q < 8 * words;) {
                ptrdiff_t stop = least_of(8 * words, (int)q + 128); /* what 16 bits can sum */
                __m256i sum[4][2], x[2];
                FOR(c, 4) FOR(h, 2) sum[c][h] = _mm256_setzero_si256();
                do {
                    FOR(h, 2) x[h] = LOAD((const uint32_t *)tile + q * LANES + g + 8 * h);
                    FOR(c, 4) {
                        int32_t four;
                        memcpy(&four, code[c] + 4 * q, 4);
                        __m256i y = _mm256_set1_epi32(four);
                        FOR(h, 2) {
                            __m256i pairs = _mm256_maddubs_epi16(x[h], y);
                            /* Through the intrinsic, gcc 12 keeps two copies of every sum. */
                            __asm__("vpaddw %1, %0, %0" : "+x"(sum[c][h]) : "x"(pairs));
                        }
                    }
                } while (++q < stop);
                FOR(c, 4) FOR(h, 2) {
                    int32_t *eight = out + c * LANES + 8 * h;
                    STORE(eight,
                          _mm256_add_epi32(LOAD(eight),
                                           _mm256_madd_epi16(sum[c][h], _mm256_set1_epi16(1))));
                }
            }
        }
}

AVX2 static void real_dot(const float *tile, int dim, int lanes, const float *codes,
                          const int32_t *ids, int n, float *scores) {
    for (int g = 0; g < lanes; g += 16)
        for (int j = 0; j < n; j += 6) {
            const float *code[6];
            __m256 sum[6][2], x[2];
            FOR(c, 6) {
                code[c] = codes + (ptrdiff_t)ids[least_of(j + c, n - 1)] * (dim + 1);
                FOR(h, 2) sum[c][h] = _mm256_loadu_ps(tile + dim * LANES + g + 8 * h) +
                                      _mm256_set1_ps(code[c][dim]);
            }
            ptrdiff_t k = 0;
            do {
                FOR(h, 2) x[h] = _mm256_loadu_ps(tile + k * LANES + g + 8 * h);
                FOR(c, 6) FOR(h, 2)
                    sum[c][h] = _mm256_fmadd_ps(x[h], _mm256_set1_ps(code[c][k]), sum[c][h]);
            } while (++k < dim);
            FOR(c, 6) FOR(h, 2) _mm256_storeu_ps(scores + (j + c) * LANES + g + 8 * h, sum[c][h]);
        }
}

/* `sift` and `thin` are as in avx512.c; 16 rows are two vectors here. */
AVX2 INLINE void sift(const int L, const int raw, const int spill, int32_t *keys, int n, int up,
                      int32_t mask, int first, int32_t *best) {
    __m256i held[4][2], index = _mm256_set1_epi32(first);
    FOR(l, L) FOR(h, 2) held[l][h] = LOAD(best + l * LANES + 8 * h);
    for (int j = 0; j < n; j++) {
        FOR(h, 2) {
            __m256i key = LOAD(keys + j * LANES + 8 * h);
            if (raw)
                key = (_mm256_sllv_epi32(key, _mm256_set1_epi32(up)) & _mm256_set1_epi32(~mask)) |
                      index;
            FOR(l, L) {
                __m256i larger = _mm256_max_epi32(held[l][h], key);
                held[l][h] = _mm256_min_epi32(held[l][h], key);
                key = larger;
            }
            if (spill) STORE(keys + j * LANES + 8 * h, key);
        }
        index = _mm256_add_epi32(index, _mm256_set1_epi32(1));
    }
    FOR(l, L) FOR(h, 2) STORE(best + l * LANES + 8 * h, held[l][h]);
}

AVX2 INLINE int thin(int32_t *keys, int n, const int32_t *worst) {
    __m256i limit_a = LOAD(worst), limit_b = LOAD(worst + 8);
    int kept = 0;
    for (int j = 0; j < n; j++) {
        __m256i a = LOAD(keys + j * LANES), b = LOAD(keys + j * LANES + 8);
        STORE(keys + kept * LANES, a);
        STORE(keys + kept * LANES + 8, b);
        kept +=
            !!_mm256_movemask_epi8(_mm256_cmpgt_epi32(limit_a, a) | _mm256_cmpgt_epi32(limit_b, b));
    }
    return kept;
}

AVX2 static void select_keys(int32_t *scores, int n, int lanes, int up, int32_t mask, int first,
                             int depth, int32_t *best) {
    SELECT_BY_LEVELS
}

/* All ones in the doubles that stand for the set bits of nibble v of a word. */
AVX2 INLINE __m256d nibble_mask(__m256i word, int v) {
    __m256i bits = _mm256_setr_epi64x(1LL << 4 * v, 2LL << 4 * v, 4LL << 4 * v, 8LL << 4 * v);
    return _mm256_castsi256_pd(_mm256_cmpeq_epi64(word & bits, bits));
}

AVX2 static double masked_sum(const uint32_t *row, int words, const double *values) {
    __m256d sum[4];
    FOR(v, 4) sum[v] = _mm256_setzero_pd();
    for (int w = 0; w < words; w++)
        FOR(v, 8) sum[v % 4] += _mm256_and_pd(nibble_mask(_mm256_set1_epi32((int)row[w]), v),
                                              _mm256_loadu_pd(values + 32 * w + 4 * v));
    __m256d four = sum[0] + sum[1] + (sum[2] + sum[3]);
    return four[0] + four[1] + (four[2] + four[3]);
}

AVX2 static void masked_add(const uint32_t *row, int words, double value, double *out) {
    for (int w = 0; w < words; w++) {
        __m256i word = _mm256_set1_epi32((int)row[w]);
        FOR(v, 8) {
            double *four = out + 32 * w + 4 * v;
            _mm256_storeu_pd(four, _mm256_loadu_pd(four) +
                                       _mm256_and_pd(nibble_mask(word, v), _mm256_set1_pd(value)));
        }
    }
}

/* Count W words of every row, a word to a vector. */
AVX2 INLINE void count_words(const int W, int w, const uint32_t *const *rows, const uint8_t *times,
                             int n, double *out) {
    const __m256i spread =
        _mm256_setr_epi64x(0, 0x0101010101010101, 0x0202020202020202, 0x0303030303030303);
    const __m256i bit = _mm256_set1_epi64x((long long)0x8040201008040201u);
    __m256i counts[8];
    uint8_t bytes[256];
    FOR(v, W) counts[v] = _mm256_setzero_si256();
    for (int i = 0; i < n; i++) {
        __m256i step = _mm256_set1_epi8((char)times[i]);
        FOR(v, W) {
            __m256i x = _mm256_shuffle_epi8(_mm256_set1_epi32((int)rows[i][w + v]), spread);
            counts[v] = _mm256_add_epi8(counts[v], _mm256_cmpeq_epi8(x & bit, bit) & step);
        }
    }
    FOR(v, W) STORE(bytes + 32 * v, counts[v]);
    for (int k = 0; k < 32 * W; k++) out[32 * w + k] += bytes[k];
}

/* A carry-save adder on each bit: sum + a + b becomes sum + 2 * the result. */
AVX2 INLINE __m256i add_two(__m256i *sum, __m256i a, __m256i b) {
    __m256i half = a ^ b, carry = (a & b) | (half & *sum);
    *sum ^= half;
    return carry;
}

/* The counts of up to 8 words from w on of n < 256 rows, as the planes of their binary digits. */
AVX2 INLINE void count_in_planes(const uint32_t *const *rows, int n, int w, int words,
                                 uint32_t planes[8][8]) {
    __m256i present = _mm256_cmpgt_epi32(_mm256_set1_epi32(words - w),
                                         _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    __m256i digit[8];
    FOR(d, 8) digit[d] = _mm256_setzero_si256();
    for (int i = 0; i < n; i += 8) {
        __m256i x[8];
        if (i + 8 <= n && w + 8 <= words)
            FOR(r, 8) x[r] = LOAD(rows[i + r] + w);
        else
            FOR(r, 8)
                x[r] = i + r < n ? _mm256_maskload_epi32((const int *)rows[i + r] + w, present)
                                 : _mm256_setzero_si256();
        FOR(d, 3) FOR(r, 4 >> d) x[r] = add_two(digit + d, x[2 * r], x[2 * r + 1]);
        FOR(d, 5) x[0] = add_two(digit + 3 + d, x[0], _mm256_setzero_si256());
    }
    FOR(d, 8) STORE(planes[d], digit[d]);
}

/* Rows that count once are first added up in planes, which then count as rows of 1, 2, 4, ... */
AVX2 static void count_batch(const uint32_t *const *rows, const uint8_t *times, int n, int words,
                             double *out) {
    const uint32_t *single[255], *left[255 + 8];
    uint8_t left_times[255 + 8];
    uint32_t planes[8][8];
    int n_single = 0, n_several = 0, n_planes = 0;
    for (int i = 0; i < n; i++)
        if (times[i] == 1) single[n_single++] = rows[i];
        else left[n_several] = rows[i], left_times[n_several++] = times[i];
    for (; n_single >> n_planes; n_planes++) {
        left[n_several + n_planes] = planes[n_planes];
        left_times[n_several + n_planes] = (uint8_t)(1 << n_planes);
    }
    for (int w = 0; w < words; w += 8) {
        count_in_planes(single, n_single, w, words, planes);
        if (w + 8 <= words) count_words(8, 0, left, left_times, n_several + n_planes, out + 32 * w);
        else
            for (int v = 0; v < words - w; v++)
                count_words(1, v, left, left_times, n_several + n_planes, out + 32 * w);
        for (int i = 0; i < n_several && w + 8 < words; i++) left[i] += 8;
    }
}

AVX2 static double sum_bits(const uint32_t *rows, int words, const int32_t *index,
                            const double *weights, const int32_t *ids, ptrdiff_t n, double *out) {
    return sum_in_batches(rows, words, index, weights, ids, n, out, count_batch, masked_add);
}

AVX2 static void hamming_bytes(const uint8_t *planes, ptrdiff_t stride, int bytes, const uint8_t *x,
                               ptrdiff_t n, uint8_t *out) {
    const __m256i nibble = _mm256_set1_epi8(15);
    for (int b = 0; b < bytes; b++) {
        __m256i low = gaps_to(x[b] << 4 & 240), high = gaps_to(x[b] & 240);
        for (ptrdiff_t i = 0; i < n; i += 32) {
            __m256i y = LOAD(planes + b * stride + i);
            __m256i sum =
                _mm256_add_epi8(_mm256_shuffle_epi8(low, y & nibble),
                                _mm256_shuffle_epi8(high, _mm256_srli_epi16(y, 4) & nibble));
            STORE(out + i, b ? _mm256_add_epi8(sum, LOAD(out + i)) : sum);
        }
    }
}

AVX2 static ptrdiff_t list_below(const uint8_t *values, const uint8_t *limits, int slack,
                                 ptrdiff_t n, int32_t *out) {
    ptrdiff_t count = 0;
    for (ptrdiff_t i = 0; i < n; i += 64) {
        uint32_t below[2];
        FOR(h, 2) below[h] = (uint32_t)_mm256_movemask_epi8(_mm256_cmpgt_epi8(
            _mm256_add_epi8(LOAD(limits + i + 32 * h), _mm256_set1_epi8((char)slack)),
            LOAD(values + i + 32 * h)));
        count += list_word(below[0] | (uint64_t)below[1] << 32, (int)i, out + count);
    }
    return count;
}

/* The Hamming distances of V vectors of 8 columns, over as many words as a byte can count. */
AVX2 INLINE void column_gaps(const int V, const uint32_t *columns, ptrdiff_t stride, int from,
                             int to, const uint32_t *row, int32_t *out) {
    const __m256i nibble = _mm256_set1_epi8(15), ones = gaps_to(0);
    __m256i count[4];
    FOR(v, V) count[v] = _mm256_setzero_si256();
    for (ptrdiff_t w = from; w < to; w++)
        FOR(v, V) {
            __m256i x = LOAD(columns + w * stride + 8 * v) ^ _mm256_set1_epi32((int)row[w]);
            __m256i low = _mm256_shuffle_epi8(ones, x & nibble);
            __m256i high = _mm256_shuffle_epi8(ones, _mm256_srli_epi16(x, 4) & nibble);
            count[v] = _mm256_add_epi8(count[v], _mm256_add_epi8(low, high));
        }
    FOR(v, V) {
        __m256i sum = _mm256_madd_epi16(_mm256_maddubs_epi16(count[v], _mm256_set1_epi8(1)),
                                        _mm256_set1_epi16(1));
        STORE(out + 8 * v, from ? _mm256_add_epi32(sum, LOAD(out + 8 * v)) : sum);
    }
}

AVX2 static void hamming_columns(const uint32_t *columns, ptrdiff_t stride, int words,
                                 const uint32_t *row, ptrdiff_t n, int32_t *out) {
    ptrdiff_t whole = n & ~(ptrdiff_t)7;
    for (int from = 0; from < words; from += 16) {
        int to = least_of(words, from + 16);
        ptrdiff_t i = 0;
        for (; i + 32 <= whole; i += 32)
            column_gaps(4, columns + i, stride, from, to, row, out + i);
        for (; i < whole; i += 8) column_gaps(1, columns + i, stride, from, to, row, out + i);
    }
    plain_hamming_columns(columns + whole, stride, words, row, n - whole, out + whole);
}

/* Each byte's bits are counted by two look-ups, and then each word's bytes are added up. */
AVX2 INLINE uint32_t mark_close(const uint64_t *rows, const uint64_t *code, ptrdiff_t stride,
                                int words, int radius, int lanes) {
    const __m256i zero = _mm256_setzero_si256();
    __m256i excess[4], any = zero; /* negative where a row is close */
    uint32_t marks = 0;
    FOR(q, 4) excess[q] = _mm256_set1_epi64x(-1 - radius);
    for (int from = 0; from < words; from += 31) { /* as many as a byte can count */
        Bytes counts[4] = {{0}};
        for (int w = from; w < least_of(words, from + 31); w++) {
            __m256i y = _mm256_set1_epi64x((int64_t)code[w * stride]);
            FOR(q, 4) {
                Bytes x = (Bytes)(LOAD(rows + w * stride + 4 * q) ^ y);
                counts[q] += look_up((Bytes)gaps_to(0), x & 15);
                counts[q] += look_up((Bytes)gaps_to(0), (Bytes)((Halves)x >> 4) & 15);
            }
        }
        FOR(q, 4) excess[q] += _mm256_sad_epu8((__m256i)counts[q], zero);
    }
    FOR(q, 4) if (4 * q < lanes) any |= excess[q];
    if (!_mm256_movemask_pd((__m256d)any)) return 0;
    FOR(q, 4) if (4 * q < lanes) marks |= (uint32_t)_mm256_movemask_pd((__m256d)excess[q]) << 4 * q;
    return marks;
}

AVX2 static int list_close(const uint64_t *rows, const uint64_t *codes, ptrdiff_t stride,
                           int words, int n, int radius, int triangle, uint32_t *out) {
    RETURN_CLOSE(mark_close);
}

/* With bytes up to 127 and weights up to 64, two quads' products fit 16 bits before they widen. */
AVX2 static void byte_dot(const void *tile, int quads, int lanes, const int8_t *weights,
                          ptrdiff_t stride, const int32_t *bias, const int32_t *ids, int n,
                          int32_t *scores, Span ahead) {
    const __m256i ones = _mm256_set1_epi16(1);
    const ptrdiff_t step =
        fetch_step(ahead, (ptrdiff_t)(lanes + 15) / 16 * ((n + 3) / 4) * (quads / 2));
    for (int g = 0; g < lanes; g += 16)
        for (int j = 0; j < n; j += 4) {
            const uint8_t *group = (const uint8_t *)tile + g * stride;
            const int8_t *code[4];
            __m256i sum[4][2], x[2][2], y[2];
            FOR(c, 4) {
                int32_t id = ids[least_of(j + c, n - 1)];
                code[c] = weights + id * stride;
                FOR(h, 2) sum[c][h] = _mm256_set1_epi32(bias[id]);
            }
            ptrdiff_t q = 0;
            do {
                svq_prefetch_far(ahead.start += step);
                FOR(s, 2) FOR(h, 2) x[s][h] = LOAD(group + 64 * (q + s) + 32 * h);
                FOR(c, 4) {
                    FOR(s, 2) y[s] = _mm256_set1_epi32(quad_at(code[c], q + s));
                    FOR(h, 2) {
                        __m256i a, b; /* from intrinsics, gcc 12 reorders this until sums spill */
                        __asm__("vpmaddubsw %5, %3, %1; vpmaddubsw %6, %4, %2; vpaddw %2, %1, %1;"
                                "vpmaddwd %7, %1, %1; vpaddd %1, %0, %0"
                                : "+x"(sum[c][h]), "=&x"(a), "=x"(b)
                                : "x"(x[0][h]), "x"(x[1][h]), "x"(y[0]), "x"(y[1]), "m"(ones));
                    }
                }
            } while ((q += 2) < quads);
            FOR(c, 4) FOR(h, 2) STORE(scores + (j + c) * LANES + g + 8 * h, sum[c][h]);
        }
}

AVX2 INLINE void score_pairs(const int32_t *pairs, int n_pairs, const int32_t *codes,
                             int32_t *scores) {
    __m256i sum[NARROW_STEP][2];
    FOR(c, NARROW_STEP) FOR(h, 2) sum[c][h] = _mm256_set1_epi32(codes[c]);
    ptrdiff_t k = 0;
    do {
        codes += NARROW_STEP;
        FOR(c, NARROW_STEP) FOR(h, 2) {
            __m256i products =
                _mm256_madd_epi16(LOAD(pairs + 16 * k + 8 * h), _mm256_set1_epi32(codes[c]));
            /* Through the intrinsic, gcc 12 keeps two copies of every sum. */
            __asm__("vpaddd %1, %0, %0" : "+x"(sum[c][h]) : "x"(products));
        }
    } while (++k < n_pairs);
    FOR(c, NARROW_STEP) FOR(h, 2) STORE(scores + 16 * c + 8 * h, sum[c][h]);
}

#define KERNEL AVX2 static
#define TRANSPOSE transpose_by_8_into
#define MULTIPLY_ADD fmaf
#include "common.h"

FLOAT_DISTANCES(__m256, 2, _mm256_set1_ps, _mm256_fmadd_ps, _mm256_sqrt_ps)
DOUBLE_DISTANCES(__m256d, 2, _mm256_set1_pd, _mm256_fmadd_pd, _mm256_sqrt_pd)

const Kernels svq_avx2 = {
    .name = "avx2", .usable = usable,
    .hamming_cost = 0.045, .dot_cost = 0.18, .lookup_cost = 0.06, .sparse_cost = 0.017,
    .real_cost = 0.02, .byte_cost = 0.008, .close_cost = 0.14,
    .row_top = BYTE_TOP, .weight_top = 64,
    .load_bits = load_nibbles, .hamming = hamming, .load_bytes = load_bytes, .dot = dot,
    .real_dot = real_dot, .select = select_keys, .hamming_nearest = hamming_nearest,
    .sum_bits = sum_bits, .masked_sum = masked_sum, .masked_add = masked_add,
    .hamming_bytes = hamming_bytes, .hamming_columns = hamming_columns, .list_below = list_below,
    .list_close = list_close,
    COMMON_ENTRIES, LOOKUP_ENTRIES,
};
#endif
