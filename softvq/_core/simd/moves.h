/* Hartigan's method in float32. Part of common.h.
 *
 * A tile is that of `load_reals`. Distances are sums of squared differences, in a fixed order and
 * without fused multiply-add, so that every table makes the same moves. */
#include "plain.h"

INLINE float float_square(float x) { return x * x; }

/* gaps = the squared distance from each lane's row to a point. */
INLINE void tile_gaps(const float *tile, int dim, const float *point, float *restrict gaps) {
    for (int i = 0; i < LANES; i++) gaps[i] = 0;
    for (ptrdiff_t k = 0; k < dim; k++) {
        for (int i = 0; i < LANES; i++) gaps[i] += float_square(tile[k * LANES + i] - point[k]);
        UNJAMMED();
    }
}

/* is_first ? a : b, without the branches and masked stores that gcc makes of that. */
INLINE float chosen(int is_first, float a, float b) {
    uint32_t differ = (bits_of_float(a) ^ bits_of_float(b)) & -(uint32_t)is_first;
    return float_of_bits(bits_of_float(b) ^ differ);
}

/* Find the cheapest of n cells for each row, other than its own. A row of weight w pays
 * gap / (1 + w / W) for each unit of w to join a cell of weight W. */
KERNEL void find_offers(const float *tile, int dim, const float *means,
                        const float *inverse_weights, int n, const float *weights,
                        const int32_t *labels, Offers *restrict offers) {
    float gaps[LANES], own[LANES], least[LANES], divisors[LANES];
    int32_t cells[LANES];
    for (int i = 0; i < LANES; i++) own[i] = 0, least[i] = INFINITY, divisors[i] = 1, cells[i] = 0;
    for (int j = 0; j < n; j++) {
        tile_gaps(tile, dim, means + (ptrdiff_t)j * dim, gaps);
        for (int i = 0; i < LANES; i++) {
            float divisor = 1 + weights[i] * inverse_weights[j];
            int wins = (labels[i] != j) & (gaps[i] * divisors[i] < least[i] * divisor);
            own[i] = chosen(labels[i] == j, gaps[i], own[i]);
            least[i] = chosen(wins, gaps[i], least[i]);
            divisors[i] = chosen(wins, divisor, divisors[i]);
            cells[i] ^= (cells[i] ^ j) & -wins;
        }
    }
    for (int i = 0; i < LANES; i++) {
        offers->own[i] = own[i], offers->cells[i] = cells[i];
        offers->costs[i] = least[i] / divisors[i];
    }
}

/* after = the less of `before` and the squared distance to `point`; returns its weighted sum. */
KERNEL float try_seed(const float *tile, int dim, const float *point, const float *weights,
                      const float *before, float *restrict after) {
    float gaps[LANES], part[16];
    tile_gaps(tile, dim, point, gaps);
    for (int i = 0; i < LANES; i++) {
        after[i] = gaps[i] < before[i] ? gaps[i] : before[i];
        gaps[i] = after[i] * weights[i];
    }
    ROLLED for (int i = 0; i < 16; i++)
        part[i] = (gaps[i] + gaps[i + 16]) + (gaps[i + 32] + gaps[i + 48]);
    return sum_of_16(part);
}

/* |a - b|^2 */
KERNEL float single_gap(const float *a, const float *b, int dim) {
    float sum = 0;
    int k = 0;
    if (dim >= 16) {
        float part[16] = {0};
        for (; k + 16 <= dim; k += 16)
            ROLLED for (int i = 0; i < 16; i++) part[i] += float_square(a[k + i] - b[k + i]);
        sum = sum_of_16(part);
    }
    for (; k < dim; k++) sum += float_square(a[k] - b[k]);
    return sum;
}

/* Move a mean this share of the way to a row. */
KERNEL void pull(const float *row, float share, int dim, float *restrict mean) {
    for (int k = 0; k < dim; k++) mean[k] += share * (row[k] - mean[k]);
}

/* `entry_products` for WIDTH <= n columns at a time, whose sums stay in registers. */
INLINE void products_by(const int WIDTH, const int32_t *columns, const double *values,
                        ptrdiff_t count, const double *table, ptrdiff_t n, double *restrict out) {
    for (ptrdiff_t next = 0; next < n; next += WIDTH) {
        ptrdiff_t first = next + WIDTH <= n ? next : n - WIDTH;
        double sums[32] = {0};
        for (ptrdiff_t at = 0; at < count; at++) {
            const double *run = table + columns[at] * n + first;
            for (int j = 0; j < WIDTH; j++) sums[j] += values[at] * run[j];
            UNJAMMED();
        }
        memcpy(out + first, sums, WIDTH * sizeof(double));
    }
}

/* out[n] = the product of a sparse row with a table of n columns. */
KERNEL void entry_products(const int32_t *columns, const double *values, ptrdiff_t count,
                           const double *table, ptrdiff_t n, double *restrict out) {
    if (n >= 32) products_by(32, columns, values, count, table, n, out);
    else if (n >= 8) products_by(8, columns, values, count, table, n, out);
    else if (n >= 4) products_by(4, columns, values, count, table, n, out);
    else products_by(1, columns, values, count, table, n, out);
}

#define MOVE_ENTRIES                                                                              \
    .find_offers = find_offers, .try_seed = try_seed, .single_gap = single_gap, .pull = pull,     \
    .entry_products = entry_products
