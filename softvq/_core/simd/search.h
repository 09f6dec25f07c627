/* Small steps of search: scoring sparse rows, and picking among scores. Part of common.h. */
#include "plain.h"

/* The positions of the set bits; `out` has room for 32 * words + 4. */
KERNEL int list_bits(const uint32_t *row, int words, int32_t *out) {
    int n = 0;
    for (int w = 0; w < words; w += 2)
        n += list_word(row[w] | (w + 1 < words ? (uint64_t)row[w + 1] << 32 : 0), 32 * w, out + n);
    return n;
}

/* scores = bias + the weights at `bits`, from columns[n / COLUMN_BLOCK][dim][COLUMN_BLOCK] */
KERNEL void sparse_dot(const int32_t *bits, int n_set, const int8_t *columns,
                       const int32_t *bias, int dim, int n, int32_t *restrict scores) {
    memcpy(scores, bias, sizeof(int32_t) * n);
    for (int first = 0; first < n; first += COLUMN_BLOCK)
        for (int from = 0; from < n_set; from += 256) { /* as many as 16 bits can sum */
            const int8_t *block = columns + (ptrdiff_t)first * dim;
            int16_t sums[COLUMN_BLOCK] = {0};
            for (int i = from; i < least_of(n_set, from + 256); i++) {
                const int8_t *column = block + (ptrdiff_t)bits[i] * COLUMN_BLOCK;
                for (int j = 0; j < COLUMN_BLOCK; j++) sums[j] += column[j];
                UNJAMMED();
            }
            for (int j = 0; j < COLUMN_BLOCK; j++) scores[first + j] += sums[j];
        }
}

/* scores = norm + code[dim] + row . code, for CODES codes of dim + 1 floats. */
INLINE void score_codes(const int CODES, const float *row, float norm, ptrdiff_t dim,
                        const float *codes, float *restrict scores) {
    float part[4][16] = {{0}};
    ptrdiff_t k = 0;
    for (; k + 16 <= dim; k += 16) {
        FOR(c, CODES) ROLLED for (int i = 0; i < 16; i++)
            part[c][i] = MULTIPLY_ADD(row[k + i], codes[c * (dim + 1) + k + i], part[c][i]);
        UNJAMMED();
    }
    FOR(c, CODES) scores[c] = norm + codes[c * (dim + 1) + dim] + (k ? sum_of_16(part[c]) : 0);
    for (; k < dim; k++) FOR(c, CODES) scores[c] += row[k] * codes[c * (dim + 1) + k];
}

/* The scores of `real_dot` for one centred row and all n codes. A filter. */
KERNEL void row_scores(const float *row, float norm, int dim, const float *codes, ptrdiff_t n,
                       float *scores) {
    ptrdiff_t j = 0;
    for (; j + 4 <= n; j += 4) score_codes(4, row, norm, dim, codes + j * (dim + 1), scores + j);
    for (; j < n; j++) score_codes(1, row, norm, dim, codes + j * (dim + 1), scores + j);
}

/* The least key (score << up | j) above `after`, of which there must be one. */
KERNEL int32_t next_key(const int32_t *scores, int n, int up, int32_t after) {
    uint32_t base = (uint32_t)after + 1, least = UINT32_MAX;
    for (int j = 0; j < n; j++) {
        uint32_t excess = ((uint32_t)scores[j] << up | (uint32_t)j) - base;
        least = excess < least ? excess : least;
    }
    return (int32_t)(least + base);
}

/* For each lane, a bit for each of n <= 32 scores that is at most the lane's limit. */
KERNEL void mark_within(const int32_t *scores, int n, const int32_t *limits,
                        uint32_t *restrict found) {
    uint32_t marks[LANES] = {0}; /* of the scores above the limit: AVX2 has > but not <= */
    int32_t limit[LANES];
    memcpy(limit, limits, sizeof limit);
    for (int j = 0; j < n; j++) {
        uint32_t bit = 1u << j;
        for (int i = 0; i < LANES; i++)
            marks[i] |= -(uint32_t)(scores[j * LANES + i] > limit[i]) & bit;
        UNJAMMED();
    }
    for (int i = 0; i < LANES; i++) found[i] = ~marks[i] & 0xffffffffu >> (32 - n);
}

#define SEARCH_ENTRIES                                                                            \
    .list_bits = list_bits, .sparse_dot = sparse_dot, .next_key = next_key,                       \
    .mark_within = mark_within, .row_scores = row_scores
