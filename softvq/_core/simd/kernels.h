/* The micro-kernels: one table per instruction set, each with the same results.
 *
 * A row of bits is `words` uint32; bit k is bit k % 32 of word k / 32 and padding is zero.
 * Search works on a tile of up to LANES rows. Vector lanes run across the rows, so there is no
 * horizontal sum, and the codevectors are read in place through a list of ids, so a short list of
 * candidates is as efficient as the whole codebook. A `load_*` kernel lays the tile out as the
 * matching score kernel likes; scores are [codevector][LANES]. `rows` always holds LANES valid
 * pointers, of which the first `lanes` count.
 */
#ifndef SOFTVQ_KERNELS_H
#define SOFTVQ_KERNELS_H
#include <stddef.h>
#include <stdint.h>

enum {
    LANES = 64,
    BLOCK = 96,         /* most codevectors in one call of a score kernel */
    COLUMN_BLOCK = 128, /* a table with a column per codevector is padded to a multiple of this */
    SHORT_BLOCK = 256,  /* codevectors in one set of tables for rows of up to 16 bits */
    SHORT_TABLE = 64,   /* entries of a codevector there: 16 for each nibble */
    SHORT_ROWS = 1024,  /* most rows in one call */
};

#define LEVELS 127.0 /* steps to a unit in a byte weight */
#define TO_WHOLE 6755399441055744.0 /* 1.5 * 2^52: adding and subtracting it rounds a double */

/* Byte weights of a codevector: 32 a word, padded with zeros to an even number of words. */
#define WEIGHT_STRIDE(words) (((ptrdiff_t)(words) + 1) / 2 * 64)
/* Where bit k's weight lies. This order lets one shift and one mask expand four bits to bytes. */
#define WEIGHT_INDEX(k) (((k) & ~31) | ((k) & 7) << 2 | ((k) >> 3 & 3))

typedef struct {
    const char *name;
    int (*usable)(void);
    /* Rough nanoseconds to compare a row with a codevector, per word, per set bit or per
     * component. They size the tasks of threads and pick the cheapest of equivalent paths. */
    double hamming_cost, dot_cost, sparse_cost, real_cost;

    /* scores = Hamming distance. The tile has room for LANES * 8 * words bytes. */
    void (*load_bits)(const uint32_t *const *rows, int words, int lanes, void *tile);
    void (*hamming)(const void *tile, int words, int lanes, const uint32_t *codes,
                    const int32_t *ids, int n, int32_t *scores);
    /* scores = bias + the weights at the set bits. LANES * WEIGHT_STRIDE(words) bytes. */
    void (*load_bytes)(const uint32_t *const *rows, int words, int lanes, void *tile);
    void (*dot)(const void *tile, int words, int lanes, const int8_t *weights, const int32_t *bias,
                const int32_t *ids, int n, int32_t *scores);
    /* scores = tile[dim] + code[dim] + sum of tile[k] * code[k]; the tile is [dim + 1][LANES] and
     * a code has dim + 1 floats. The only kernel whose rounding may differ: it is a filter. */
    void (*real_dot)(const float *tile, int dim, int lanes, const float *codes, const int32_t *ids,
                     int n, float *scores);
    /* Merge keys into best[depth][LANES], which is ascending; depth is 1, 2 or a multiple of 4.
     * Key j is (score << up & ~mask) | (first + j), so a minimum finds the lowest index on a tie.
     * The scores are overwritten. */
    void (*select)(int32_t *scores, int n, int lanes, int up, int32_t mask, int first, int depth,
                   int32_t *best);

    /* out[32 * words] = the weighted sum of the rows `ids`; returns the sum of the weights. */
    double (*sum_bits)(const uint32_t *rows, int words, const double *weights, const int32_t *ids,
                       ptrdiff_t n, double *out);
    /* The sum of `values` at the set bits. Callers make it exact, so that its order is free. */
    double (*masked_sum)(const uint32_t *row, int words, const double *values);
    void (*masked_add)(const uint32_t *row, int words, double value, double *out);
    /* out[n] = Hamming distances from x to n vectors held as planes[bytes][stride], for bytes
     * under 32; n is a multiple of 64. */
    void (*hamming_bytes)(const uint8_t *planes, ptrdiff_t stride, int bytes, const uint8_t *x,
                          ptrdiff_t n, uint8_t *out);
    /* out[n] = Hamming distances from one row to n vectors held as columns[words][stride]. */
    void (*hamming_columns)(const uint32_t *columns, ptrdiff_t stride, int words,
                            const uint32_t *row, ptrdiff_t n, int32_t *out);
    /* List the i with values[i] < limits[i] + slack; all are under 128, n is a multiple of 64
     * and `out` has room for n + 16. */
    ptrdiff_t (*list_below)(const uint8_t *values, const uint8_t *limits, int slack, ptrdiff_t n,
                            int32_t *out);

    /* The rest are written once, in plain.h and short.h, and compiled for each instruction set. */
    int (*list_bits)(const uint32_t *row, int words, int32_t *out);
    void (*sparse_dot)(const int32_t *bits, int n_set, const int8_t *columns, const int32_t *bias,
                       int dim, int n, int32_t *scores);
    int32_t (*next_key)(const int32_t *scores, int n, int up, int32_t after);
    double (*square_gap)(const double *a, double times_a, const double *b, double times_b, int dim);
    double (*outvoted)(const double *a, double times_a, double weight_a, const double *b,
                       double times_b, double weight_b, int dim);
    void (*mark_within)(const int32_t *scores, int n, int lanes, const int32_t *limits,
                        uint32_t *found);
    void (*cheap_merges)(const float *scores, int n, const int32_t *ids, const float *shares,
                         const float *limits, const float *offsets, uint32_t *found);
    ptrdiff_t (*cheapest_merge)(const int32_t *distances, const double *weights, double weight,
                                ptrdiff_t n, double *costs);
    void (*short_tables)(const double *centroids, int n, int dim, int binary, int16_t *tables);
    void (*short_step)(const uint32_t *rows, const double *weights, int n, const int16_t *tables,
                       int size, double *sums, double *totals);
} Kernels;

/* The tables that this build holds, slowest first, ending in NULL. */
extern const Kernels *const svq_tables[];

#endif
