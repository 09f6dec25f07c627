/* Hartigan's method in float32. Part of common.h.
 *
 * A tile is that of `load_reals`. Distances are sums of squared differences, in a fixed order and
 * without fused multiply-add, so that every table makes the same moves. */
#include "plain.h"

INLINE float float_square(float x) { return x * x; }

/* gaps = the squared distance from each lane's row to a point. */
INLINE void tile_gaps(const float *tile, int dim, const float *point, float *restrict gaps) {
    for (int i = 0; i < LANES; i++) gaps[i] = float_square(tile[i] - point[0]);
    for (ptrdiff_t k = 1; k < dim; k++) {
        for (int i = 0; i < LANES; i++) gaps[i] += float_square(tile[k * LANES + i] - point[k]);
        UNJAMMED();
    }
}

/* Find the cheapest of n cells for each row, other than its own. A row of weight w pays
 * gap / (1 + w / W) for each unit of w to join a cell of weight W. */
KERNEL void find_offers(const float *tile, int dim, const float *means,
                        const float *inverse_weights, int n, const float *weights,
                        const int32_t *labels, Offers *restrict offers) {
    float gaps[LANES];
    /* Floats from 0 up are in the order of their bits, and gcc makes quicker code of integers. */
    int32_t own[LANES], least[LANES], cells[LANES];
    for (int i = 0; i < LANES; i++) own[i] = cells[i] = 0, least[i] = bits_of_float(INFINITY);
    for (int j = 0; j < n; j++) {
        tile_gaps(tile, dim, means + (ptrdiff_t)j * dim, gaps);
        for (int i = 0; i < LANES; i++) {
            int32_t is_own = -(labels[i] == j);
            int32_t cost = bits_of_float(gaps[i] / (1 + weights[i] * inverse_weights[j]));
            cost |= is_own & INT32_MAX;
            int32_t winner = j & -(cost < least[i]);
            own[i] |= bits_of_float(gaps[i]) & is_own;
            cells[i] = winner > cells[i] ? winner : cells[i];
            least[i] = cost < least[i] ? cost : least[i];
        }
    }
    memcpy(offers->own, own, sizeof own);
    memcpy(offers->costs, least, sizeof least);
    memcpy(offers->cells, cells, sizeof cells);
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

INLINE void add_product(const int WIDTH, double value, const double *run, double *restrict sums) {
    for (int j = 0; j < WIDTH; j++) sums[j] += value * run[j];
    UNJAMMED();
}

/* `entry_products` for WIDTH <= n columns at a time, whose sums stay in registers. */
INLINE void products_by(const int WIDTH, const int32_t *columns, const double *values,
                        ptrdiff_t count, const double *table, ptrdiff_t n, double *restrict out) {
    for (ptrdiff_t next = 0; next < n; next += WIDTH) {
        ptrdiff_t first = next + WIDTH <= n ? next : n - WIDTH;
        double sums[32] = {0}, odd[32] = {0};
        ptrdiff_t at = 0;
        /* Few sums would each wait for the last addition, so the odd entries get their own. */
        for (; WIDTH <= 8 && at + 2 <= count; at += 2) {
            add_product(WIDTH, values[at], table + columns[at] * n + first, sums);
            add_product(WIDTH, values[at + 1], table + columns[at + 1] * n + first, odd);
        }
        for (; at < count; at++)
            add_product(WIDTH, values[at], table + columns[at] * n + first, sums);
        for (int j = 0; WIDTH <= 8 && j < WIDTH; j++) sums[j] += odd[j];
        memcpy(out + first, sums, WIDTH * sizeof(double));
    }
}

/* out[n] = the product of a sparse row with a table of n columns. */
KERNEL void entry_products(const int32_t *columns, const double *values, ptrdiff_t count,
                           const double *table, ptrdiff_t n, double *restrict out) {
    if (n >= 32) products_by(32, columns, values, count, table, n, out);
    else if (n >= 8) products_by(8, columns, values, count, table, n, out);
    else if (n >= 4) products_by(4, columns, values, count, table, n, out);
    else if (n == 3) products_by(3, columns, values, count, table, n, out);
    else if (n == 2) products_by(2, columns, values, count, table, n, out);
    else products_by(1, columns, values, count, table, n, out);
}

#define MOVE_ENTRIES                                                                              \
    .find_offers = find_offers, .try_seed = try_seed, .single_gap = single_gap, .pull = pull,     \
    .entry_products = entry_products
