/* The searches of product and residual codes. Part of common.h. */
#include "plain.h"

INLINE int32_t greatest_of(int32_t a, int32_t b) { return a > b ? a : b; }

enum { WIDE = VECTOR_BYTES / 4, NARROW_LANES = 2 * WIDE };

INLINE int32_t narrow_key(int32_t score, int32_t index) { return (score & -NARROW_KEYS) | index; }

INLINE void keep_two(int32_t key, int32_t *first, int32_t *second) {
    *second = least_of(*second, greatest_of(*first, key));
    *first = least_of(*first, key);
}

/* At least the square root of x, and at most 7% more. Unlike sqrtf, it vectorises. */
INLINE float root_or_more(float x) { return float_of_bits((bits_of_float(x) >> 1) + 0x1fc00001); }

/* Round NARROW_LANES rows of a tile to pairs, and sum their squares. A row with a pair too long for
 * 16 bits gets any pairs at all, and an infinite sum. */
INLINE void round_to_pairs(const float *tile, int dim, float scale, int32_t *restrict pairs,
                           float *restrict norms) {
    const float to_whole = 0x1.8p23f; /* Adding it leaves the nearest integer in the low bits. */
    ROLLED for (int i = 0; i < NARROW_LANES; i++) norms[i] = 0;
    for (ptrdiff_t k = 0; k < dim; k += 2, pairs += NARROW_LANES) {
        const float *low = tile + k * LANES, *high = k + 1 < dim ? low + LANES : low;
        const float high_scale = k + 1 < dim ? scale : 0;
        FOR(h, 2) ROLLED for (int i = h * WIDE; i < (h + 1) * WIDE; i++) {
            float a = low[i] * scale + to_whole, b = high[i] * high_scale + to_whole;
            pairs[i] = (int32_t)((bits_of_float(a) & 0xffff) | bits_of_float(b) << 16);
            a -= to_whole, b -= to_whole;
            float squares = a * a + b * b;
            norms[i] += squares < (float)INT16_MAX * INT16_MAX ? squares : INFINITY;
        }
        UNJAMMED();
    }
}

/* All scores of NARROW_LANES rows, and their two least keys. Only the best of each group of
 * NARROW_STEP codes is ranked as it comes, and the winning group is opened at the end. Each loop
 * over i is exactly one vector, so that the small arrays live in registers. */
KERNEL inline void two_least(const int32_t *restrict pairs, int n_pairs,
                             const int32_t *restrict codes, int n,
                             int32_t (*restrict scores)[NARROW_LANES], int32_t *restrict least,
                             int32_t *restrict next) {
    int32_t won[NARROW_STEP][NARROW_LANES];
    FOR(h, 2) ROLLED for (int i = h * WIDE; i < (h + 1) * WIDE; i++) least[i] = next[i] = INT32_MAX;
    for (int j = 0; j < n; j += NARROW_STEP, codes += NARROW_STEP * (n_pairs + 1)) {
        score_pairs(pairs, n_pairs, codes, (int32_t *)(scores + j));
        FOR(h, 2) ROLLED for (int i = h * WIDE; i < (h + 1) * WIDE; i++) {
            int32_t best = scores[j][i];
            FOR(c, NARROW_STEP - 1) best = least_of(best, scores[j + c + 1][i]);
            keep_two(narrow_key(best, j), least + i, next + i);
        }
    }
    for (int i = 0; i < NARROW_LANES; i++) {
        FOR(c, NARROW_STEP) won[c][i] = scores[(least[i] & (NARROW_KEYS - 1)) + c][i];
        UNJAMMED();
    }
    ROLLED for (int i = 0; i < NARROW_LANES; i++) {
        int32_t group = least[i] & (NARROW_KEYS - 1), best = INT32_MAX, other = next[i];
        FOR(c, NARROW_STEP) keep_two(narrow_key(won[c][i], group + c), &best, &other);
        least[i] = best, next[i] = other;
    }
}

/* A rounded row q and a rounded code p are at a distance d, with d^2 / 2 = |q|^2 / 2 + score, but
 * for the half that the score may have lost. Rounding moved each by just over half a unit in each
 * component, so the true distance is within e = 1.02 sqrt(dim) of d. A code can therefore beat the
 * one at d only from within d + 2 e, where scores are higher by 2 e (d + e). */
KERNEL void narrow_nearest(const float *tile, int dim, int lanes, float scale, const int32_t *codes,
                           int n, int32_t *restrict pairs, Nominees *restrict out) {
    const float e = 1.02f * sqrtf((float)dim), norm_growth = 1 + (float)(dim + 8) * 0x1p-23f;
    for (int g = 0; g < lanes; g += NARROW_LANES) {
        int32_t scores[NARROW_KEYS][NARROW_LANES], least[NARROW_LANES], next[NARROW_LANES];
        int32_t limits[NARROW_LANES], *counts = out->counts + g, any_close = 0;
        float norms[NARROW_LANES];
        round_to_pairs(tile + g, dim, scale, pairs, norms);
        /* Subspaces of the usual width get a loop of their own, with the rows in registers. */
        if (dim == 8) two_least(pairs, 4, codes, n, scores, least, next);
        else two_least(pairs, (dim + 1) / 2, codes, n, scores, least, next);
        ROLLED for (int i = 0; i < NARROW_LANES; i++) {
            int32_t fits = norms[i] * norm_growth < (float)NARROW_ROW_REACH * NARROW_ROW_REACH;
            int32_t top = fits ? least[i] | (NARROW_KEYS - 1) : 0;
            float d = root_or_more((fits ? norms[i] * norm_growth : 0) + 2 * (float)(top + 1));
            limits[i] = top + 2 + (int32_t)(2 * e * (d + e));
            counts[i] = fits + (fits & (narrow_key(next[i], 0) <= limits[i]));
            any_close |= counts[i] >> 1;
        }
        for (int i = 0; i < NARROW_LANES; i++) out->codes[0][g + i] = (uint8_t)least[i];
        for (int i = 0; any_close && i < NARROW_LANES; i++) {
            if (counts[i] < 2) continue;
            int count = 0;
            for (int j = 0; j < n; j += NARROW_STEP) FOR(c, NARROW_STEP)
                if (scores[j + c][i] <= limits[i]) out->codes[count++][g + i] = (uint8_t)(j + c);
            counts[i] = count;
        }
    }
}

KERNEL int32_t extend_code(float error, const float *const *terms, int n_terms, int n, int up,
                           int32_t *restrict scores) {
    enum { VECTORS = BEAM_STEP / WIDE };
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
