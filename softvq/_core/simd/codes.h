/* The searches of product and residual codes. Part of common.h. */
#include "plain.h"

INLINE int32_t greatest_of(int32_t a, int32_t b) { return a > b ? a : b; }

INLINE float least_float(float a, float b) { return a < b ? a : b; }

INLINE int32_t narrow_key(float score, int32_t index) {
    return ((int32_t)bits_of_float(score) & -NARROW_KEYS) | index;
}

INLINE void keep_two(int32_t key, int32_t *first, int32_t *second) {
    *second = least_of(*second, greatest_of(*first, key));
    *first = least_of(*first, key);
}

/* The two least keys of 2 * WIDE lanes. Only the best of each group of NARROW_STEP codes is ranked
 * as it comes, and the winning group is opened at the end. Each loop over i is exactly one vector,
 * so that the small arrays live in registers. */
INLINE void two_least(const float *tile, const float *norms, int dim, const float *codes, int n,
                      int32_t *restrict least, int32_t *restrict next) {
    enum { WIDE = VECTOR_BYTES / 4 };
    float scores[NARROW_KEYS][2 * WIDE], won[NARROW_STEP][2 * WIDE];
    int32_t first[2][WIDE], second[2][WIDE];
    FOR(h, 2) ROLLED for (int i = 0; i < WIDE; i++) first[h][i] = second[h][i] = INT32_MAX;
    for (int j = 0; j < n; j += NARROW_STEP, codes += NARROW_STEP * (dim + 1)) {
        float sum[NARROW_STEP][2][WIDE];
        FOR(c, NARROW_STEP) FOR(h, 2) ROLLED for (int i = 0; i < WIDE; i++)
            sum[c][h][i] = codes[c * (dim + 1) + dim];
        ptrdiff_t k = 0;
        do {
            FOR(c, NARROW_STEP) FOR(h, 2) ROLLED for (int i = 0; i < WIDE; i++)
                sum[c][h][i] = MULTIPLY_ADD(tile[k * LANES + h * WIDE + i],
                                            codes[c * (dim + 1) + k], sum[c][h][i]);
        } while (++k < dim);
        FOR(h, 2) ROLLED for (int i = 0; i < WIDE; i++) {
            float best = sum[0][h][i];
            FOR(c, NARROW_STEP) scores[j + c][h * WIDE + i] = sum[c][h][i];
            FOR(c, NARROW_STEP - 1) best = least_float(best, sum[c + 1][h][i]);
            keep_two(narrow_key(best + norms[h * WIDE + i], j), &first[h][i], &second[h][i]);
        }
    }
    FOR(h, 2) ROLLED for (int i = 0; i < WIDE; i++)
        least[h * WIDE + i] = first[h][i], next[h * WIDE + i] = second[h][i];
    for (int i = 0; i < 2 * WIDE; i++) {
        FOR(c, NARROW_STEP) won[c][i] = scores[(least[i] & (NARROW_KEYS - 1)) + c][i];
        UNJAMMED();
    }
    ROLLED for (int i = 0; i < 2 * WIDE; i++) {
        int32_t group = least[i] & (NARROW_KEYS - 1), best = INT32_MAX, other = next[i];
        FOR(c, NARROW_STEP) keep_two(narrow_key(won[c][i] + norms[i], group + c), &best, &other);
        least[i] = best, next[i] = other;
    }
}

KERNEL void narrow_nearest(const float *tile, int dim, int lanes, const float *codes, int n,
                           float growth, float slack, int32_t *restrict labels) {
    float norms[LANES] = {0};
    int32_t least[LANES] = {0}, next[LANES] = {0};
    for (ptrdiff_t k = 0; k < dim; k++) {
        for (int i = 0; i < LANES; i++) norms[i] += tile[k * LANES + i] * tile[k * LANES + i];
        UNJAMMED();
    }
    for (int g = 0; g < lanes; g += VECTOR_BYTES / 2)
        two_least(tile + g, norms + g, dim, codes, n, least + g, next + g);
    for (int i = 0; i < LANES; i++) {
        float score = float_of_bits((uint32_t)greatest_of(least[i] & -NARROW_KEYS, 0));
        int32_t bound = (int32_t)bits_of_float(score * growth + norms[i] * slack + 1e-30f);
        labels[i] = (least[i] & (NARROW_KEYS - 1)) | -((next[i] & -NARROW_KEYS) <= bound);
    }
}

KERNEL int32_t extend_code(float error, const float *const *terms, int n_terms, int n, int up,
                           int32_t *restrict scores) {
    enum { WIDE = VECTOR_BYTES / 4, VECTORS = BEAM_STEP / WIDE };
    int32_t least[WIDE], best = INT32_MAX;
    ROLLED for (int i = 0; i < WIDE; i++) least[i] = INT32_MAX;
    for (int j = 0; j < n; j += BEAM_STEP) {
        float sum[VECTORS][WIDE];
        FOR(v, VECTORS) ROLLED for (int i = 0; i < WIDE; i++) sum[v][i] = error;
        int t = 0;
        do {
            const float *term = terms[t] + j;
            FOR(v, VECTORS) ROLLED for (int i = 0; i < WIDE; i++) sum[v][i] += term[v * WIDE + i];
        } while (++t < n_terms);
        FOR(v, VECTORS) ROLLED for (int i = 0; i < WIDE; i++) {
            int32_t score = greatest_of((int32_t)bits_of_float(sum[v][i]), 0) >> up;
            scores[j + v * WIDE + i] = score;
            least[i] = least_of(least[i], score << up | (j + v * WIDE + i));
        }
    }
    ROLLED for (int i = 0; i < WIDE; i++) best = least_of(best, least[i]);
    return best;
}

#define CODE_ENTRIES .narrow_nearest = narrow_nearest, .extend_code = extend_code
