/* The kernel of all distances, written once for float and double and for every vector width.
 *
 * Each product is summed from component 0 on, so the shape of the register block changes no result.
 * The rounding errors of one long sum would grow with the dimension. So after every PAIR_STRETCH
 * components the sum moves to a total in memory, and what that addition rounds off stays in the
 * register, as the start of the next stretch (Kahan 1965). */
#include "plain.h"

enum { PAIR_STRETCH = 32 };

/* Define the kernel `name` for numbers of type T. A register block is PAIR_ROWS rows by VECTORS
 * vectors of type V; SPLAT, FMA and SQRT are the operations on V. A squared distance is trusted if
 * it is above TRUSTED times the sum of the two squared lengths, and above TINY. */
#define PAIRWISE_KERNEL(name, T, TRUSTED, TINY, V, VECTORS, SPLAT, FMA, SQRT)                     \
    KERNEL void name(const void *panels, int dim, const void *rows, int n, int root,              \
                     double unit, void *scores, uint8_t *doubtful) {                              \
        enum { WIDTH = sizeof(V) / sizeof(T), PANEL = PANEL_BYTES / sizeof(T) };                  \
        const ptrdiff_t pitch = (ptrdiff_t)dim + 1;                                               \
        for (int g = 0; g < LANES; g += VECTORS * WIDTH)                                          \
            for (int i = 0; i < n; i += PAIR_ROWS) {                                              \
                const T *x = (const T *)rows + i * pitch, *column[VECTORS];                       \
                V sum[PAIR_ROWS][VECTORS], y[VECTORS];                                            \
                FOR(v, VECTORS) {                                                                 \
                    int j = g + v * WIDTH;                                                        \
                    column[v] = (const T *)panels + j / PANEL * PANEL * pitch + j % PANEL;        \
                    FOR(r, PAIR_ROWS) sum[r][v] = SPLAT(0);                                       \
                }                                                                                 \
                T *totals = (T *)scores + i * LANES + g;                                          \
                for (ptrdiff_t k = 0; k < dim;) {                                                 \
                    const ptrdiff_t start = k, stop = least_of(dim, (int32_t)k + PAIR_STRETCH);   \
                    do {                                                                          \
                        FOR(v, VECTORS) y[v] = *(const V *)(column[v] + k * PANEL);               \
                        FOR(r, PAIR_ROWS) {                                                       \
                            V value = SPLAT(x[r * pitch + k]);                                    \
                            FOR(v, VECTORS) sum[r][v] = FMA(value, y[v], sum[r][v]);              \
                        }                                                                         \
                    } while (++k < stop);                                                         \
                    if (start == 0)                                                               \
                        FOR(r, PAIR_ROWS) FOR(v, VECTORS)                                         \
                            ((V *)(totals + r * LANES))[v] = sum[r][v], sum[r][v] = SPLAT(0);     \
                    else                                                                          \
                        FOR(r, PAIR_ROWS) FOR(v, VECTORS) {                                       \
                            V *total = (V *)(totals + r * LANES) + v, before = *total;            \
                            *total = before + sum[r][v];                                          \
                            sum[r][v] = sum[r][v] - (*total - before);                            \
                        }                                                                         \
                }                                                                                 \
            }                                                                                     \
        T norms[LANES];                                                                           \
        for (int j = 0; j < LANES; j += PANEL)                                                    \
            memcpy(norms + j, (const T *)panels + j * pitch + (ptrdiff_t)dim * PANEL,             \
                   PANEL_BYTES);                                                                  \
        for (int i = 0; i < n; i++) {                                                             \
            T *out = (T *)scores + i * LANES, norm = ((const T *)rows)[i * pitch + dim];          \
            int doubts = 0;                                                                       \
            for (int j = 0; j < LANES; j++) {                                                     \
                T lengths = norm + norms[j], square = lengths + out[j];                           \
                int trusted = square > TRUSTED * lengths + TINY;                                  \
                out[j] = trusted ? square : 0, doubts |= !trusted;                                \
            }                                                                                     \
            if (root)                                                                             \
                for (int j = 0; j < LANES; j += WIDTH) *(V *)(out + j) = SQRT(*(V *)(out + j));   \
            for (int j = 0; j < LANES; j++) out[j] = (T)(out[j] * unit);                          \
            doubtful[i] = (uint8_t)doubts;                                                        \
        }                                                                                         \
    }

/* Cancellation may cost a float32 5 of its bits and a float64 8. A stricter rule would measure
 * more distances again, each at about ten times the cost. */
#define FLOAT_DISTANCES(...) PAIRWISE_KERNEL(float_distances, float, 0x1p-5f, 1e-30f, __VA_ARGS__)
#define DOUBLE_DISTANCES(...) \
    PAIRWISE_KERNEL(double_distances, double, 0x1p-8, 1e-290, __VA_ARGS__)
#define PAIRWISE_ENTRIES .float_distances = float_distances, .double_distances = double_distances
