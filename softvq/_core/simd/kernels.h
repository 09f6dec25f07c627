/* The micro-kernels: one table per instruction set, each with the same results.
 *
 * A row of bits is `words` uint32; bit k is bit k % 32 of word k / 32 and padding is zero.
 * Search works on a tile of up to LANES rows. Vector lanes run across the rows, so there is no
 * horizontal sum, and the codevectors are read in place through a list of ids, so a short list of
 * candidates is as efficient as the whole codebook. A `load_*` kernel lays the tile out as the
 * matching score kernel likes; scores are [codevector][LANES]. `rows` always holds LANES valid
 * pointers, of which the first `lanes` count.
 *
 * A *key* is a score with a codevector's index in its low bits. A *filter* is a kernel whose
 * rounding may differ between tables: its caller allows for that, and measures again what is close.
 * A row of bytes is padded to a multiple of BYTE_PADDING, and read as *quads* of four bytes.
 */
#ifndef SOFTVQ_KERNELS_H
#define SOFTVQ_KERNELS_H
#include <stddef.h>
#include <stdint.h>

#include "sliced.h"

enum {
    LANES = 64,
    BLOCK = 96,         /* most codevectors in one call of a score kernel */
    COLUMN_BLOCK = 128, /* a table with a column per codevector is padded to a multiple of this */
    SHORT_BLOCK = 256,  /* codevectors in one set of tables for rows of up to 16 bits */
    SHORT_TABLE = 64,   /* entries of a codevector there: 16 for each nibble */
    SHORT_ROWS = 1024,  /* most rows in one call */
    SHARE_STEPS = 14,   /* steps from 0 to 1 in a share: 8 nibbles' scores then fit a byte */
    TABLE_BYTES = 128,  /* of a codevector's look-up tables, for each word */
    PLACE_BITS = 15,    /* of a key from a `*_nearest` kernel, for the place in the list */
    BYTE_TOP = 127,     /* the largest value in a row of bytes: more would saturate on AVX2 */
    BYTE_PADDING = 16,
    SPAN_KEYS = 2048,   /* indices that a key of `lower_bounds` can hold */
    PAIR_ROWS = 6,      /* rows in a register block of the distance kernels */
    CLOSE_ROWS = 16,    /* rows in one call of `list_close` */
    PANEL_BYTES = 64,   /* of one component of a panel's codevectors there */
    NARROW_KEYS = 256,  /* most codevectors in one call of `narrow_nearest` */
    NARROW_STEP = 4,    /* their number is a multiple of this */
    BEAM_STEP = 64,     /* that of `extend_code` is a multiple of this */
};

/* The greatest lengths of a codevector and of a row in `narrow_nearest`. Scores then fit int32. */
enum { NARROW_REACH = 1 << 14, NARROW_ROW_REACH = 6 * NARROW_REACH };

/* Centred and scaled values are clipped here, so that their squares are finite floats. */
#define FARTHEST 1e15f

enum { AS_FLOAT16, AS_FLOAT32, AS_FLOAT64, AS_UINT8, AS_INT8 };

/* A row of real numbers: `dim` values of one of the types above, each times `scale`. */
typedef struct {
    const void *values;
    double scale;
    int type, dim;
} RealRow;

/* A row x is centred as (x - centre) * scale. `float_centre`, if not NULL, holds the same values,
 * and says that float32 rows may be centred in float32, which is faster. */
typedef struct {
    const double *centre;
    const float *float_centre;
    double scale;
} Centring;

/* Row i is at data + index[i] * stride, or without an index at data + i * stride. */
typedef struct {
    const uint8_t *data;
    const int32_t *index;
    ptrdiff_t stride;
    int dim;
} ByteMatrix;

/* A run of memory. */
typedef struct { const char *start; ptrdiff_t size; } Span;

/* The bytes q stand for the vector low + step * q, which is within `error` of the original. */
typedef struct { float low, step, error; } Grid;

/* The two sides of a lower bound on a squared distance; search/byte_filter.pyx derives it. */
typedef struct {
    float norm[LANES], step[LANES], low[LANES], error[LANES], length[LANES];
} RowTerms;
typedef struct { float norm, step, sum, length, error; } CodeTerms;

/* For each row of a tile: the squared distance to its own cell's mean, the other cell that is
 * cheapest to join, and what that costs for each unit of the row's weight. */
typedef struct { float own[LANES], costs[LANES]; int32_t cells[LANES]; } Offers;

/* For each row of a tile: how many codevectors may be its nearest, and those in ascending order. A
 * count of 0 says that any may be. */
typedef struct { int32_t counts[LANES]; uint8_t codes[NARROW_KEYS][LANES]; } Nominees;

/* Distances from n rows to LANES codevectors c, as scores[n][LANES], times `unit`; squared unless
 * `root`. A row is dim numbers and its squared length, and rows and scores have room for a multiple
 * of PAIR_ROWS. A panel is [dim + 1][PANEL_BYTES], of -2 c and then |c|^2; panels and scores are
 * aligned to 64 bytes. A distance that cancellation has spoilt is 0, and its row is `doubtful`. */
typedef void Distances(const void *panels, int dim, const void *rows, int n, int root, double unit,
                       void *scores, uint8_t *doubtful);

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
    double hamming_cost, dot_cost, lookup_cost, sparse_cost, real_cost, byte_cost, close_cost;
    /* The largest byte of a row, and size of a weight, that `byte_dot` takes: at least BYTE_TOP
     * and 64. */
    int row_top, weight_top;

    /* ---- Scoring a tile. Each table has its own, but for `load_quads` (bytes.h) and the
     * distances (pairwise.h). */

    /* scores = Hamming distance. The tile has room for LANES * 8 * words bytes. */
    void (*load_bits)(const uint32_t *const *rows, int words, int lanes, void *tile);
    void (*hamming)(const void *tile, int words, int lanes, const uint32_t *codes,
                    const int32_t *ids, int n, int32_t *scores);
    /* scores = bias + the weights at the set bits. The tile is LANES * WEIGHT_STRIDE(words). */
    void (*load_bytes)(const uint32_t *const *rows, int words, int lanes, void *tile);
    void (*dot)(const void *tile, int words, int lanes, const int8_t *weights, const int32_t *bias,
                const int32_t *ids, int n, int32_t *scores);
    /* scores = tile[dim] + code[dim] + sum of tile[k] * code[k]; the tile is [dim + 1][LANES] and
     * a code has dim + 1 floats. A filter. */
    void (*real_dot)(const float *tile, int dim, int lanes, const float *codes, const int32_t *ids,
                     int n, float *scores);
    /* scores = bias + the product of a row of bytes with a codevector's weights. These are `stride`
     * bytes apart, a multiple of 64, and padded with zeros. The tile, of LANES * stride bytes, is
     * [LANES / 16][stride / 4][16] quads, so that 16 rows are one run of memory. While it
     * multiplies, a kernel may fetch the memory `ahead` into the second-level cache; an empty
     * span must still start at memory in use, as fetching from elsewhere can be slow. */
    void (*load_quads)(const uint32_t *const *rows, int quads, int lanes, ptrdiff_t stride,
                       void *tile);
    void (*byte_dot)(const void *tile, int quads, int lanes, const int8_t *weights,
                     ptrdiff_t stride, const int32_t *bias, const int32_t *ids, int n,
                     int32_t *scores, Span ahead);
    Distances *float_distances, *double_distances;
    /* Merge keys into best[depth][LANES], which is ascending; depth is 1, 2 or a multiple of 4.
     * Key j is (score << up & ~mask) | (first + j), so a minimum finds the lowest index on a tie.
     * The scores are overwritten. */
    void (*select)(int32_t *scores, int n, int lanes, int up, int32_t mask, int first, int depth,
                   int32_t *best);

    /* ---- Scoring with each row's minimum in registers, and by look-ups. A table may leave
     * `hamming_nearest` NULL, or the four of lookup.h, or both. */

    /* keys[LANES] = score << PLACE_BITS | place, of the first best of the n codevectors `ids`;
     * `handicap` is added to the score of ids[0]. n and all scores are under 2^15 - 1. */
    void (*hamming_nearest)(const void *tile, int words, int lanes, const uint32_t *codes,
                            const int32_t *ids, int n, int handicap, int32_t *keys);
    /* `lookup_nearest` is the same for scores of bias + table entries, and `lookup` gives all the
     * scores. The tile is as large as that of `load_bits`. */
    void (*load_nibbles)(const uint32_t *const *rows, int words, int lanes, void *tile);
    void (*fill_tables)(const uint8_t *shares, int words, uint8_t *tables);
    void (*lookup)(const void *tile, int words, int lanes, const uint8_t *tables,
                   const int32_t *bias, const int32_t *ids, int n, int32_t *scores);
    void (*lookup_nearest)(const void *tile, int words, int lanes, const uint8_t *tables,
                           const int32_t *bias, const int32_t *ids, int n, int handicap,
                           int32_t *keys);

    /* ---- Rows of bits outside a tile. Each table has its own, or borrows from portable.h. */

    /* out[32 * words] = the weighted sum of the rows `ids`; returns the sum of the weights.
     * With an index, row i is the one at index[i]. */
    double (*sum_bits)(const uint32_t *rows, int words, const int32_t *index, const double *weights,
                       const int32_t *ids, ptrdiff_t n, double *out);
    /* The sum of `values` at the set bits. Callers make it exact, so that its order is free. */
    double (*masked_sum)(const uint32_t *row, int words, const double *values);
    /* out += value at the set bits. */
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
    /* Compare CLOSE_ROWS rows with n < 2^15 codevectors. Both are columns[words][stride] of 64-bit
     * words. For each j that has rows within `radius`, list j << CLOSE_ROWS | a bit for each such
     * row; return how many j. With `triangle`, codevector j meets only the rows up to j. */
    int (*list_close)(const uint64_t *rows, const uint64_t *codes, ptrdiff_t stride, int words,
                      int n, int radius, int triangle, uint32_t *out);

    /* The rest are written once for all tables; see common.h. Those without a comment here have
     * one where they are defined. */

    /* ---- search.h */
    int (*list_bits)(const uint32_t *row, int words, int32_t *out);
    void (*sparse_dot)(const int32_t *bits, int n_set, const int8_t *columns, const int32_t *bias,
                       int dim, int n, int32_t *scores);
    void (*row_scores)(const float *row, float norm, int dim, const float *codes, ptrdiff_t n,
                       float *scores);
    int32_t (*next_key)(const int32_t *scores, int n, int up, int32_t after);
    void (*mark_within)(const int32_t *scores, int n, const int32_t *limits, uint32_t *found);

    /* ---- codes.h */
    /* The nominees among n codevectors p, which are rounded to integers, for a tile of
     * [dim][LANES] times `scale`. A *pair* is two int16 in an int32, the first in the low half.
     * `codes` is [n / NARROW_STEP][1 + pairs][NARROW_STEP]: |p|^2 / 2 rounded down, and then -p in
     * pairs. INT32_MAX and zeros are never nominated. `pairs` is room for LANES rows of pairs. */
    void (*narrow_nearest)(const float *tile, int dim, int lanes, float scale, const int32_t *codes,
                           int n, int32_t *pairs, Nominees *out);
    /* scores[j] = the bits of max(0, error + the sum of terms[t][j]), shifted down by `up`.
     * Returns their least key, as `next_key` has them. */
    int32_t (*extend_code)(float error, const float *const *terms, int n_terms, int n, int up,
                           int32_t *scores);

    /* ---- merges.h */
    double (*square_gap)(const double *a, double times_a, const double *b, double times_b, int dim);
    double (*outvoted)(const double *a, double times_a, double weight_a, const double *b,
                       double times_b, double weight_b, int dim);
    void (*cheap_merges)(const float *scores, int n, const int32_t *ids,
                         const float *inverse_weights, const float *limits, const float *offsets,
                         uint32_t *found);
    ptrdiff_t (*cheapest_merge)(const int32_t *distances, const double *weights, double weight,
                                ptrdiff_t n, double *costs);

    /* ---- moves.h */
    void (*find_offers)(const float *tile, int dim, const float *means,
                        const float *inverse_weights, int n, const float *weights,
                        const int32_t *labels, Offers *offers);
    float (*try_seed)(const float *tile, int dim, const float *point, const float *weights,
                      const float *before, float *after);
    float (*single_gap)(const float *a, const float *b, int dim);
    void (*pull)(const float *row, float share, int dim, float *mean);
    void (*entry_products)(const int32_t *columns, const double *values, ptrdiff_t count,
                           const double *table, ptrdiff_t n, double *out);

    /* ---- shares.h */
    void (*harden)(const double *mean, float *centroid, int dim, float momentum,
                   const uint8_t *thresholds, uint8_t *shares, uint8_t *code);
    void (*divide)(const double *sums, double weight, int n, double *means);
    void (*share_sums)(const uint8_t *shares, int n, int32_t *squares, int32_t *excess);

    /* ---- short.h */
    void (*short_tables)(const double *centroids, int n, int dim, int binary, int16_t *tables);
    void (*short_step)(const uint32_t *rows, const double *weights, int n, const int16_t *tables,
                       int size, double *sums, double *totals);

    /* ---- reals.h */
    /* out = the row, as doubles. */
    void (*widen)(const RealRow *row, double *out);
    /* Squared distances, summed in the order of `square_gap`. */
    double (*row_gap)(const RealRow *row, const double *point);
    double (*float_gap)(const double *a, const float *b, int dim);
    /* a . b */
    double (*inner)(const double *a, const double *b, int dim);
    /* (row - origin) . axis */
    double (*row_along)(const RealRow *row, const double *origin, const double *axis);
    /* out += times * (row - origin) */
    void (*add_deviation)(const RealRow *row, double times, const double *origin, double *out);
    /* high + low += times * row, and out = (high + low) / weight, in twice a double's precision. */
    void (*add_exactly)(const RealRow *row, double times, double *high, double *low);
    void (*divide_exactly)(const double *high, const double *low, double weight, int dim,
                           double *out);
    /* Make each column's range take in the row. A NaN stays in `high`. */
    void (*extend_range)(const RealRow *row, double *low, double *high);
    /* out = (row - offset) * scale, rounded half up, within 0 and BYTE_TOP; NaN gives 0. */
    void (*round_to_bytes)(const RealRow *row, const double *offset, double scale, uint8_t *out);
    /* out = the centred row, within FARTHEST of zero; NaN gives -FARTHEST. Returns |out|^2. */
    float (*centre_floats)(const RealRow *row, const Centring *centring, float *out);
    double (*centre_doubles)(const RealRow *row, const Centring *centring, double *out);
    /* The same into the tile of `real_dot`, for rows with the type and width of `form`. */
    void (*load_reals)(const RealRow *form, const void *const *rows, const double *scales,
                       int lanes, const Centring *centring, float *tile);

    /* ---- bytes.h */
    /* |row - centre|^2 */
    int64_t (*byte_norm)(const uint8_t *row, int dim, int centre);
    /* out += times * row */
    void (*add_bytes)(const uint8_t *row, int dim, double times, double *out);
    /* As `sum_bits`. */
    double (*sum_bytes)(const ByteMatrix *rows, const double *weights, const int32_t *ids,
                        ptrdiff_t n, double *out);
    /* out[i] = row ids[i] . axis, which holds whole numbers up to 2^30. */
    void (*project_bytes)(const ByteMatrix *rows, const int32_t *ids, ptrdiff_t n,
                          const double *axis, double *out);
    /* out = the sum of times[i] * (row ids[i] - origin), in float32's precision. */
    void (*combine_bytes)(const ByteMatrix *rows, const int32_t *ids, ptrdiff_t n,
                          const double *times, const double *origin, double *out);
    /* Round n <= 2^16 floats to bytes up to `top`, on a grid that spans them and zero. If
     * `symmetric`, zero is the byte top / 2. */
    Grid (*quantize)(const float *x, int n, int top, int symmetric, uint8_t *out);
    /* Turn the scores of `byte_dot` into the bits of float lower bounds, and keep each lane's least
     * key, score & -SPAN_KEYS | first + j. A filter. */
    void (*lower_bounds)(int32_t *scores, int n, const RowTerms *rows, const CodeTerms *codes,
                         int first, int32_t *best);

    /* ---- sliced.h */
    SlicedKernels sliced;
} Kernels;

/* The tables that this build holds, slowest first, ending in NULL. */
extern const Kernels *const svq_tables[];

#endif
