/* Loops over rows of bytes. Part of common.h. */

#define FINEST_STEP 1e-20f /* of a grid: its inverse must be a float */

enum {
    STRIP = 512,      /* columns in hand at once: as many as 32 bits can sum in `project_bytes` */
    ROWS_AHEAD = 8,   /* how far ahead rows are fetched: enough to hide a trip to memory */
    MAX_LOAD = 65535 / BYTE_TOP, /* the weight of rows that 16 bits can sum */
};

INLINE const uint8_t *byte_row(const ByteMatrix *rows, int32_t id) {
    return rows->data + (ptrdiff_t)(rows->index ? rows->index[id] : id) * rows->stride;
}

KERNEL void load_quads(const uint32_t *const *rows, int quads, int lanes, ptrdiff_t stride,
                       void *tile) {
    for (int g = 0; g < lanes; g += 16)
        TRANSPOSE(rows + g, quads, 16, (uint32_t *)((uint8_t *)tile + g * stride), 16);
}

KERNEL int64_t byte_norm(const uint8_t *row, int dim, int centre) {
    int64_t total = 0;
    for (int from = 0; from < dim; from += 1 << 15) { /* as many as 32 bits can sum */
        int32_t sum = 0, to = least_of(dim, from + (1 << 15));
        for (int k = from; k < to; k++) {
            int16_t gap = (int16_t)(row[k] - centre);
            sum += gap * gap;
        }
        total += sum;
    }
    return total;
}

KERNEL void add_bytes(const uint8_t *row, int dim, double times, double *restrict out) {
    for (int k = 0; k < dim; k++) out[k] += times * row[k];
}

INLINE void empty_counts(uint16_t *restrict counts, int n, double *restrict out) {
    for (int k = 0; k < n; k++) out[k] += counts[k];
    memset(counts, 0, sizeof(uint16_t) * n);
}

KERNEL double sum_bytes(const ByteMatrix *rows, const double *weights, const int32_t *ids,
                        ptrdiff_t n, double *restrict out) {
    uint16_t counts[4 * STRIP];
    double total = 0;
    memset(out, 0, sizeof(double) * rows->dim);
    for (int from = 0; from < rows->dim; from += 4 * STRIP) {
        int width = least_of(4 * STRIP, rows->dim - from), load = 0;
        memset(counts, 0, sizeof(uint16_t) * width);
        total = 0;
        for (ptrdiff_t i = 0; i < n; i++) {
            const uint8_t *row = byte_row(rows, ids[i]) + from;
            double weight = weights ? weights[ids[i]] : 1;
            uint16_t small = (uint16_t)small_weight(weight);
            if (i + ROWS_AHEAD < n)
                svq_prefetch_row(byte_row(rows, ids[i + ROWS_AHEAD]) + from, width);
            total += weight;
            if (load + small > MAX_LOAD) empty_counts(counts, width, out + from), load = 0;
            load += small;
            if (small) for (int k = 0; k < width; k++) counts[k] += (uint16_t)(small * row[k]);
            else add_bytes(row, width, weight, out + from);
        }
        empty_counts(counts, width, out + from);
    }
    return total;
}

/* The axis is cut into two 16-bit halves, which have a fast and exact product with bytes. */
KERNEL void project_bytes(const ByteMatrix *rows, const int32_t *ids, ptrdiff_t n,
                          const double *axis, double *restrict out) {
    int16_t high[STRIP], low[STRIP];
    memset(out, 0, sizeof(double) * n);
    for (int from = 0; from < rows->dim; from += STRIP) {
        int width = least_of(STRIP, rows->dim - from);
        for (int k = 0; k < width; k++) {
            int32_t whole = (int32_t)axis[from + k], upper = (whole + 32768) >> 16;
            high[k] = (int16_t)upper, low[k] = (int16_t)(whole - upper * 65536);
        }
        for (ptrdiff_t i = 0; i < n; i++) {
            const uint8_t *row = byte_row(rows, ids[i]) + from;
            int32_t by_high = 0, by_low = 0;
            for (int k = 0; k < width; k++)
                by_high += (int16_t)row[k] * high[k], by_low += (int16_t)row[k] * low[k];
            out[i] += 65536.0 * by_high + by_low;
        }
    }
}

/* In float32, with `times` scaled to fit that. Each byte of a quad is masked where it lies, which
 * needs no shuffle, and so its sums are 256 times those of the byte before. */
KERNEL void combine_bytes(const ByteMatrix *rows, const int32_t *ids, ptrdiff_t n,
                          const double *times, const double *origin, double *restrict out) {
    enum { BATCH = 64 }; /* rows summed in float32: more are faster, fewer more precise */
    float sums[4][STRIP];
    memset(out, 0, sizeof(double) * rows->dim);
    for (ptrdiff_t first = 0; first < n; first += BATCH) {
        int count = n - first < BATCH ? (int)(n - first) : BATCH;
        float shares[BATCH] = {0};
        double unit = 0, total = 0;
        for (int i = 0; i < count; i++)
            unit = fabs(times[first + i]) > unit ? fabs(times[first + i]) : unit;
        if (unit == 0) continue;
        for (int i = 0; i < count; i++) total += shares[i] = (float)(times[first + i] / unit);
        for (int from = 0; from < rows->dim; from += 4 * STRIP) {
            int width = least_of(4 * STRIP, rows->dim - from), quads = (width + 3) / 4;
            FOR(b, 4) memset(sums[b], 0, sizeof(float) * quads);
            for (int i = 0; i < count; i += 4) {
                const int8_t *row[4];
                const float *share = shares + i;
                FOR(r, 4) {
                    int32_t id = ids[first + least_of(i + r, count - 1)];
                    row[r] = (const int8_t *)byte_row(rows, id) + from;
                }
#define SHARE(r) share[r] * (float)(quad_at(row[r], q) & BYTE_TOP << 8 * b)
                for (int q = 0; q < quads; q++)
                    FOR(b, 4) sums[b][q] += (SHARE(0) + SHARE(1)) + (SHARE(2) + SHARE(3));
            }
            float merged[4 * STRIP];
            for (int q = 0; q < quads; q++)
                FOR(b, 4) merged[4 * q + b] = sums[b][q] / (float)(1 << 8 * b);
            for (int k = 0; k < width; k++)
                out[from + k] += unit * (merged[k] - total * origin[from + k]);
        }
    }
}

KERNEL Grid quantize(const float *x, int n, int top, int symmetric, uint8_t *restrict out) {
    /* Integer maxima vectorise. As integers, the greatest float is the greatest signed one, and the
     * least float is the greatest unsigned one. */
    int32_t above = 0, squares = 0;
    uint32_t below = 0x80000000u;
    for (int k = 0; k < n; k++) {
        uint32_t bits = bits_of_float(x[k]);
        above = (int32_t)bits > above ? (int32_t)bits : above;
        below = bits > below ? bits : below;
    }
    float high = float_of_bits((uint32_t)above), low = float_of_bits(below);
    if (symmetric) high = high > -low ? high : -low, low = -high;
    float step = (high - low) / (float)top;
    if (step < FINEST_STEP) {
        step = FINEST_STEP;
        if (symmetric) low = -step * (float)(top / 2);
    }
    float to_fixed = 256 / step; /* a place on the grid, with eight bits after the point */
    for (int k = 0; k < n; k++) {
        uint16_t place = (uint16_t)(int32_t)MULTIPLY_ADD(x[k] - low, to_fixed, 128.5f);
        int16_t miss = (int16_t)((place & 255) - 128);
        out[k] = (uint8_t)(place >> 8);
        squares += miss * miss;
    }
    /* Each `miss` is off by half a unit, and by under 0.1 for the rounding of floats. */
    Grid grid = {low, step, step * (sqrtf((float)squares) + 0.6f * sqrtf((float)n)) / 256};
    return grid;
}

KERNEL void lower_bounds(int32_t *restrict scores, int n, const RowTerms *restrict rows,
                         const CodeTerms *restrict codes, int first, int32_t *restrict best) {
    for (int j = 0; j < n; j++, scores += LANES) {
        const CodeTerms code = codes[j];
        for (int i = 0; i < LANES; i++) {
            float bound = rows->norm[i] + code.norm;
            bound = MULTIPLY_ADD(rows->step[i] * (float)scores[i], code.step, bound);
            bound = MULTIPLY_ADD(rows->low[i], code.sum, bound);
            bound = MULTIPLY_ADD(rows->error[i], code.length, bound);
            bound = MULTIPLY_ADD(rows->length[i], code.error, bound);
            scores[i] = (int32_t)bits_of_float(bound);
            best[i] = least_of(best[i], (scores[i] & -SPAN_KEYS) | (first + j));
        }
        UNJAMMED();
    }
}

#define BYTE_ENTRIES                                                                        \
    .load_quads = load_quads, .byte_dot = byte_dot, .byte_norm = byte_norm,                 \
    .sum_bytes = sum_bytes, .project_bytes = project_bytes, .combine_bytes = combine_bytes, \
    .add_bytes = add_bytes, .quantize = quantize, .lower_bounds = lower_bounds
