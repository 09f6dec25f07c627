/* Checks every usable table against the portable one and against plain loops, without Python,
 * so that it can run on another architecture under an emulator. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"

enum { MAX_WORDS = 70, MAX_BITS = 32 * MAX_WORDS, CODES = 100, DEPTH = 12 };

static uint32_t rows[LANES][MAX_WORDS], codes[CODES * MAX_WORDS], tile[LANES * (MAX_BITS + 64)];
static int8_t weights[CODES * (MAX_BITS + 32)];
static int32_t bias[CODES], ids[BLOCK], scores[BLOCK * LANES];
static int checks, failures;

static uint32_t noise(void) { return (uint32_t)rand() << 16 ^ (uint32_t)rand(); }
static int bit(const uint32_t *row, int b) { return row[b / 32] >> b % 32 & 1; }

static void expect(int holds, const Kernels *kernels, const char *kernel, int words) {
    checks++;
    if (!holds) failures++, printf("%s: %s is wrong at %d words\n", kernels->name, kernel, words);
}

static void check_bits(const Kernels *kernels, int words, int lanes, int n) {
    const uint32_t *pointers[LANES];
    int right = 1;
    for (int i = 0; i < LANES; i++) pointers[i] = rows[i];
    kernels->load_bits(pointers, words, lanes, tile);
    kernels->hamming(tile, words, lanes, codes, ids, n, scores);
    for (int j = 0; j < n; j++)
        for (int i = 0; i < lanes; i++) {
            int distance = 0;
            for (int w = 0; w < words; w++)
                distance += __builtin_popcount(rows[i][w] ^ codes[ids[j] * words + w]);
            right &= scores[j * LANES + i] == distance;
        }
    expect(right, kernels, "hamming", words);

    for (int j = 0; j < CODES; j++)
        for (int b = 0; b < WEIGHT_STRIDE(words); b++)
            weights[j * WEIGHT_STRIDE(words) + b] =
                b < 32 * words ? (int8_t)(rand() % 255 - 127) : 0;
    kernels->load_bytes(pointers, words, lanes, tile);
    kernels->dot(tile, words, lanes, weights, bias, ids, n, scores);
    right = 1;
    for (int j = 0; j < n; j++)
        for (int i = 0; i < lanes; i++) {
            int score = bias[ids[j]];
            for (int b = 0; b < 32 * words; b++)
                score += bit(rows[i], b) * weights[ids[j] * WEIGHT_STRIDE(words) + WEIGHT_INDEX(b)];
            right &= scores[j * LANES + i] == score;
        }
    expect(right, kernels, "dot", words);

    static double sums[MAX_BITS];
    right = kernels->sum_bits(codes, words, NULL, NULL, ids, n, sums) == n;
    for (int b = 0; b < 32 * words; b++) {
        for (int j = 0; j < n; j++) sums[b] -= bit(codes + ids[j] * words, b);
        right &= sums[b] == 0;
    }
    expect(right, kernels, "sum_bits", words);
}

/* The kernels that keep the minimum in registers, where a table has them. */
static void check_nearest(const Kernels *kernels, int words, int lanes, int n) {
    static uint8_t shares[CODES * MAX_BITS], tables[CODES * MAX_WORDS * TABLE_BYTES];
    const uint32_t *pointers[LANES];
    int32_t keys[2][LANES], small_bias[CODES];
    int handicap = rand() % 9, right[2] = {1, 1};
    for (int i = 0; i < LANES; i++) pointers[i] = rows[i];
    for (int i = 0; i < CODES * 32 * words; i++) shares[i] = (uint8_t)(rand() % (SHARE_STEPS + 1));
    for (int j = 0; j < CODES; j++) small_bias[j] = rand() % 20;
    if (kernels->hamming_nearest) {
        kernels->load_bits(pointers, words, lanes, tile);
        kernels->hamming_nearest(tile, words, lanes, codes, ids, n, handicap, keys[0]);
    }
    if (kernels->lookup_nearest) {
        for (int j = 0; j < CODES; j++)
            kernels->fill_tables(shares + j * 32 * words, words, tables + j * words * TABLE_BYTES);
        kernels->load_nibbles(pointers, words, lanes, tile);
        kernels->lookup_nearest(tile, words, lanes, tables, small_bias, ids, n, handicap, keys[1]);
        kernels->lookup(tile, words, lanes, tables, small_bias, ids, n, scores);
    }
    for (int i = 0; i < lanes; i++) {
        int32_t least[2] = {INT32_MAX, INT32_MAX};
        for (int j = 0; j < n; j++) {
            int score[2] = {0, small_bias[ids[j]]};
            for (int b = 0; b < 32 * words; b++) {
                int slope = SHARE_STEPS / 2 - shares[ids[j] * 32 * words + b];
                score[0] += bit(rows[i], b) != bit(codes + ids[j] * words, b);
                score[1] += bit(rows[i], b) * slope - (slope < 0 ? slope : 0);
            }
            if (kernels->lookup) right[1] &= scores[j * LANES + i] == score[1];
            for (int kind = 0; kind < 2; kind++) {
                int32_t key = (score[kind] + (j ? 0 : handicap)) << PLACE_BITS | j;
                if (key < least[kind]) least[kind] = key;
            }
        }
        if (kernels->hamming_nearest) right[0] &= keys[0][i] == least[0];
        if (kernels->lookup_nearest) right[1] &= keys[1][i] == least[1];
    }
    expect(right[0], kernels, "hamming_nearest", words);
    expect(right[1], kernels, "lookup_nearest", words);
}

/* Small whole numbers, so that no kernel rounds. */
static void check_reals(const Kernels *kernels, int dim, int lanes, int n) {
    static float x[(MAX_WORDS + 1) * LANES], c[CODES * (MAX_WORDS + 1)], found[2][BLOCK * LANES];
    int right = 1;
    for (int i = 0; i < (dim + 1) * LANES; i++) x[i] = (float)(rand() % 99 - 49);
    for (int i = 0; i < (dim + 1) * CODES; i++) c[i] = (float)(rand() % 99 - 49);
    kernels->real_dot(x, dim, lanes, c, ids, n, found[0]);
    svq_tables[0]->real_dot(x, dim, lanes, c, ids, n, found[1]);
    for (int j = 0; j < n; j++)
        right &= !memcmp(found[0] + j * LANES, found[1] + j * LANES, 4 * lanes);
    expect(right, kernels, "real_dot", dim);
}

/* Whole numbers, so that the scores are known. Some codevectors are nearly alike, and some rows too
 * long. The nearest must be nominated, and nothing that is far beyond it. */
static void check_narrow(const Kernels *kernels, int dim, int lanes, int n) {
    static float x[MAX_WORDS * LANES];
    static int32_t p[NARROW_KEYS][MAX_WORDS], codes[NARROW_KEYS * (MAX_WORDS + 1)];
    static int32_t pairs[MAX_WORDS * LANES];
    static Nominees found;
    const int top = (int)(NARROW_REACH / sqrt(dim)) - 1, group = NARROW_STEP * (1 + (dim + 1) / 2);
    const int padded = (n + NARROW_STEP - 1) & -NARROW_STEP;
    int right = 1;
    memset(codes, 0, sizeof codes);
    for (int i = 0; i < dim * LANES; i++)
        x[i] = (float)(i % LANES == 5 ? 20000 : rand() % (top + 1) - top / 2);
    for (int j = 0; j < padded; j++) {
        int32_t *code = codes + j / NARROW_STEP * group + j % NARROW_STEP, norm = 0;
        for (int k = 0; k < dim && j < n; k++) {
            p[j][k] = j % 7 == 6 ? p[j - 5][k] + rand() % 2 : rand() % (2 * top + 1) - top;
            code[NARROW_STEP * (1 + k / 2)] |= (int32_t)((-p[j][k] & 0xffffu) << 16 * (k % 2));
            norm += p[j][k] * p[j][k];
        }
        code[0] = j < n ? norm / 2 : INT32_MAX;
    }
    kernels->narrow_nearest(x, dim, lanes, 2, codes, padded, pairs, &found);
    for (int i = 0; i < lanes; i++) {
        double gaps[NARROW_KEYS] = {0}, least = INFINITY, margin = 2 * sqrt(dim);
        int listed = 0;
        for (int j = 0; j < n; j++) {
            for (int k = 0; k < dim; k++) gaps[j] += pow(2 * x[k * LANES + i] - p[j][k], 2);
            least = fmin(least, gaps[j] = sqrt(gaps[j]));
        }
        for (int j = 0; j < n && i != 5; j++) {
            int is_listed = listed < found.counts[i] && found.codes[listed][i] == j;
            right &= is_listed ? gaps[j] < least + 2 * margin + 32 : gaps[j] > least + margin;
            listed += is_listed;
        }
        right &= listed == found.counts[i];
    }
    expect(right, kernels, "narrow_nearest", dim);
}

/* Also on whole numbers. */
static void check_extension(const Kernels *kernels, int n) {
    static float c[3][2 * BEAM_STEP];
    const float *terms[3] = {c[0], c[1], c[2]};
    const Kernels *both[2] = {kernels, svq_tables[0]};
    int32_t scores[2][2 * BEAM_STEP], keys[2];
    for (int i = 0; i < 3 * 2 * BEAM_STEP; i++) c[i % 3][i / 3] = (float)(rand() % 9);
    for (int t = 0; t < 2; t++)
        keys[t] = both[t]->extend_code(-3, terms, 1 + n % 3, 2 * BEAM_STEP, 7, scores[t]);
    expect(keys[0] == keys[1] && !memcmp(scores[0], scores[1], sizeof scores[0]), kernels,
           "extend_code", n);
}

/* `byte_dot` with the largest values that the table claims to take, and the bounds made from it. */
static void check_byte_product(const Kernels *kernels, int quads, int lanes, int n) {
    enum { MOST = 16 * MAX_WORDS + 64 };
    static uint32_t x[LANES][MOST / 4];
    static int8_t w[CODES * MOST];
    const uint32_t *pointers[LANES];
    ptrdiff_t stride = (4 * quads + 63) & ~63;
    int right = 1;
    for (int i = 0; i < LANES; i++) {
        pointers[i] = x[i];
        for (int b = 0; b < 4 * quads; b++)
            ((uint8_t *)x[i])[b] =
                (uint8_t)(i ? rand() % (kernels->row_top + 1) : kernels->row_top);
    }
    for (int j = 0; j < CODES; j++)
        for (int b = 0; b < stride; b++) {
            int size = j < 2 ? j * 2 * kernels->weight_top : rand() % (2 * kernels->weight_top + 1);
            w[j * stride + b] = (int8_t)(b < 4 * quads ? size - kernels->weight_top : 0);
        }
    memset(tile, 0x55, sizeof tile);
    kernels->load_quads(pointers, quads, lanes, stride, tile);
    kernels->byte_dot(tile, quads, lanes, w, stride, bias, ids, n, scores,
                      (Span){(char *)x, sizeof x});
    for (int j = 0; j < n; j++)
        for (int i = 0; i < lanes; i++) {
            int score = bias[ids[j]];
            for (int b = 0; b < 4 * quads; b++)
                score += ((uint8_t *)x[i])[b] * w[ids[j] * stride + b];
            right &= scores[j * LANES + i] == score;
        }
    expect(right, kernels, "byte_dot", quads);

    static int32_t copy[BLOCK * LANES], best[2][LANES];
    static CodeTerms code_terms[BLOCK];
    static RowTerms row_terms;
    uint32_t marks[2][LANES];
    for (size_t i = 0; i < sizeof row_terms / 4; i++)
        ((float *)&row_terms)[i] = (float)(rand() % 9);
    for (size_t i = 0; i < sizeof code_terms / 4; i++)
        ((float *)code_terms)[i] = (float)(rand() % 9);
    for (int i = 0; i < BLOCK * LANES; i++) copy[i] = scores[i] = rand() % 999;
    for (int i = 0; i < LANES; i++) best[0][i] = best[1][i] = INT32_MAX;
    kernels->lower_bounds(scores, n, &row_terms, code_terms, 7, best[0]);
    svq_tables[0]->lower_bounds(copy, n, &row_terms, code_terms, 7, best[1]);
    expect(!memcmp(scores, copy, sizeof copy) && !memcmp(best[0], best[1], sizeof best[0]), kernels,
           "lower_bounds", 0);
    kernels->mark_within(scores, 1 + n % 32, scores + LANES, marks[0]);
    svq_tables[0]->mark_within(scores, 1 + n % 32, scores + LANES, marks[1]);
    expect(!memcmp(marks[0], marks[1], sizeof marks[0]), kernels, "mark_within", 0);
}

static double fraction(void) { return rand() / (double)RAND_MAX - 0.5; }

/* The loops over one real row and over rows of bytes, which must give the portable table's bits. */
static void check_rows(const Kernels *kernels, int dim, int type, int n) {
    enum { MOST = 4 * MAX_WORDS };
    static struct {
        double sums[10][MOST], numbers[8], places[BLOCK];
        float centred[MOST], tile[(MOST + 1) * LANES];
        uint8_t bytes[MOST];
    } found[2];
    static double doubles[MOST], point[MOST], axis[MOST], times[BLOCK], scales[LANES];
    static float floats[MOST], float_point[MOST];
    static uint16_t halves[MOST];
    static uint32_t quads[CODES * MOST / 4];
    const void *values[] = {halves, floats, doubles, codes + MOST, codes + MOST}, *lanes[LANES];
    RealRow row = {values[type], n % 2 ? 1 : 0.3, type, dim};
    Centring centring = {point, n % 4 == 1 ? float_point : NULL, 0.25};
    ByteMatrix matrix = {(uint8_t *)quads, NULL, MOST, dim};
    for (int c = 0; c < dim; c++) {
        floats[c] = (float)(doubles[c] = 300 * fraction()), halves[c] = noise() & 0xdbff;
        point[c] = float_point[c] = (float)fraction(), axis[c] = rint(fraction() * 0x1p31);
    }
    for (int i = 0; i < CODES * MOST / 4; i++) quads[i] = noise() & 0x7f7f7f7f;
    for (int i = 0; i < BLOCK; i++) times[i] = fraction();
    for (int i = 0; i < LANES; i++) lanes[i] = row.values, scales[i] = fraction();
    memset(found, 0, sizeof found);
    for (int t = 0; t < 2; t++) {
        const Kernels *table = t ? svq_tables[0] : kernels;
        double (*sums)[MOST] = found[t].sums, *numbers = found[t].numbers;
        table->widen(&row, sums[0]);
        table->add_deviation(&row, 0.7, point, sums[0]);
        for (int i = 0; i < 4; i++) table->add_exactly(&row, 1 + i * 0.1, sums[1], sums[2]);
        table->divide_exactly(sums[1], sums[2], 4.6, dim, sums[3]);
        table->extend_range(&row, sums[4], sums[5]);
        table->round_to_bytes(&row, point, 0.9, found[t].bytes);
        table->load_reals(&row, lanes, scales, LANES, &centring, found[t].tile);
        numbers[0] = table->row_gap(&row, point);
        numbers[1] = table->float_gap(point, floats, dim);
        numbers[2] = table->row_along(&row, point, axis);
        numbers[3] = table->centre_floats(&row, &centring, found[t].centred);
        numbers[4] = table->centre_doubles(&row, &centring, sums[6]);
        numbers[5] = (double)table->byte_norm(matrix.data, dim, 64);
        numbers[6] = table->sum_bytes(&matrix, NULL, ids, n, sums[7]);
        table->project_bytes(&matrix, ids, n, axis, found[t].places);
        table->combine_bytes(&matrix, ids, n, times, point, sums[8]);
    }
    expect(!memcmp(found, found + 1, sizeof found[0]), kernels, "a loop over rows", dim);

    double error = 0;
    Grid grid = kernels->quantize(floats, dim, kernels->row_top, 0, found[0].bytes);
    for (int c = 0; c < dim; c++)
        error += pow(grid.low + (double)grid.step * found[0].bytes[c] - floats[c], 2);
    expect(sqrt(error) <= grid.error && grid.error < 0.51 * grid.step * sqrt(dim), kernels,
           "quantize", dim);
}

/* Define a check that the distance kernel for type T gives the portable table's bits. That one does
 * not fuse its multiply-adds, so one factor is a power of two, which makes every product exact. */
#define CHECK_DISTANCES(kernel, T)                                                                 \
    static void check_##kernel(const Kernels *kernels, int dim, int n) {                           \
        static _Alignas(64) T panels[LANES * (MAX_WORDS + 1)], found[2][BLOCK * LANES];           \
        static T x[BLOCK * (MAX_WORDS + 1)];                                                      \
        uint8_t doubtful[2][BLOCK];                                                                \
        for (int i = 0; i < LANES * (dim + 1); i++) panels[i] = (T)fraction();                     \
        for (int i = 0; i < BLOCK * (dim + 1); i++) x[i] = (T)(1 << rand() % 4) / 4;               \
        kernels->kernel(panels, dim, x, n, n % 2, 4, found[0], doubtful[0]);                       \
        svq_tables[0]->kernel(panels, dim, x, n, n % 2, 4, found[1], doubtful[1]);                 \
        expect(!memcmp(found[0], found[1], sizeof(T) * n * LANES) &&                               \
                   !memcmp(doubtful[0], doubtful[1], n),                                           \
               kernels, #kernel, dim);                                                             \
    }
CHECK_DISTANCES(float_distances, float)
CHECK_DISTANCES(double_distances, double)

static void check_selection(const Kernels *kernels, int lanes, int n) {
    static int32_t copy[BLOCK * LANES], best[2][DEPTH * LANES];
    int right = 1;
    for (int i = 0; i < BLOCK * LANES; i++) copy[i] = scores[i] = rand() % 50 - 5;
    for (int i = 0; i < DEPTH * LANES; i++) best[0][i] = best[1][i] = INT32_MAX;
    kernels->select(scores, n, lanes, 10, 1023, 500, DEPTH, best[0]);
    svq_tables[0]->select(copy, n, lanes, 10, 1023, 500, DEPTH, best[1]);
    for (int l = 0; l < DEPTH; l++)
        right &= !memcmp(best[0] + l * LANES, best[1] + l * LANES, 4 * lanes);
    expect(right, kernels, "select", 0);

    uint8_t distances[2][128];
    kernels->hamming_bytes((uint8_t *)codes, 128, 1 + n % 8, (uint8_t *)rows, 128, distances[0]);
    svq_tables[0]->hamming_bytes((uint8_t *)codes, 128, 1 + n % 8, (uint8_t *)rows, 128,
                                 distances[1]);
    expect(!memcmp(distances[0], distances[1], 128), kernels, "hamming_bytes", 1 + n % 8);
}

/* The radius is about the mean distance, so that half of the pairs are close. */
static void check_close(const Kernels *kernels, int words, int n, int triangle) {
    enum { STRIDE = CLOSE_ROWS + BLOCK };
    static uint64_t columns[MAX_WORDS * STRIDE];
    uint32_t found[BLOCK];
    int radius = 32 * words - rand() % 9, count = 0, right = 1;
    for (int i = 0; i < words * STRIDE; i++) columns[i] = (uint64_t)noise() << 32 | noise();
    const uint64_t *others = columns + (triangle ? 1 : CLOSE_ROWS);
    int n_found = kernels->list_close(columns, others, STRIDE, words, n, radius, triangle, found);
    for (int j = 0; j < n; j++) {
        uint32_t marks = 0;
        for (int i = 0; i < CLOSE_ROWS && (!triangle || i <= j); i++) {
            int distance = 0;
            for (int w = 0; w < words; w++)
                distance += __builtin_popcountll(columns[w * STRIDE + i] ^ others[w * STRIDE + j]);
            marks |= (uint32_t)(distance <= radius) << i;
        }
        if (marks) right &= found[count++] == ((uint32_t)j << CLOSE_ROWS | marks);
    }
    expect(right && count == n_found, kernels, "list_close", words);
}

static void check_short(const Kernels *kernels, int dim, int size) {
    static double centroids[CODES * 16], cells[2][CODES * 17];
    static int16_t tables[2][SHORT_TABLE * SHORT_BLOCK];
    const Kernels *both[2] = {kernels, svq_tables[0]};
    uint32_t x[LANES];
    for (int i = 0; i < size * dim; i++) centroids[i] = rand() % 1001 / 1000.0;
    for (int i = 0; i < LANES; i++) x[i] = noise() >> (32 - dim);
    memset(tables, 0, sizeof tables), memset(cells, 0, sizeof cells);
    for (int t = 0; t < 2; t++) {
        both[t]->short_tables(centroids, size, dim, size % 2, tables[t]);
        both[t]->short_step(x, NULL, LANES, tables[t], size, cells[t], cells[t] + 16 * size);
    }
    expect(!memcmp(cells[0], cells[1], sizeof cells[0]), kernels, "short_step", 1);
}

#include "check_sliced.h"

/* The arguments name tables that must be usable. */
int main(int argc, char **argv) {
    int found = 0;
    for (const Kernels *const *table = svq_tables; *table; table++) {
        if (!(*table)->usable()) continue;
        for (int a = 1; a < argc; a++) found += !strcmp(argv[a], (*table)->name);
        for (int round = 0; round < 2 * MAX_WORDS; round++) {
            int words = 1 + round % MAX_WORDS, lanes = 1 + rand() % LANES, n = 1 + rand() % BLOCK;
            for (int i = 0; i < LANES * MAX_WORDS; i++)
                rows[i % LANES][i / LANES] = i % LANES ? noise() : ~0u;
            for (int i = 0; i < CODES * MAX_WORDS; i++) codes[i] = i < words ? 0 : noise();
            for (int j = 0; j < CODES; j++) bias[j] = rand() % 9999;
            for (int j = 0; j < BLOCK; j++) ids[j] = round % 3 ? rand() % CODES : j;
            check_bits(*table, words, lanes, n);
            check_nearest(*table, words, lanes, n);
            check_sliced(*table, words);
            check_reals(*table, words, lanes, n);
            check_narrow(*table, words, lanes, n);
            check_extension(*table, n);
            check_byte_product(*table, 4 * words, lanes, n);
            check_rows(*table, 4 * words - round % 4, round % 5, n);
            check_float_distances(*table, words, n);
            check_double_distances(*table, words, n);
            check_selection(*table, lanes, n);
            check_close(*table, words, n, round < MAX_WORDS);
            check_short(*table, 1 + round % 16, n);
        }
        printf("checked %s\n", (*table)->name);
    }
    if (found != argc - 1) failures++, printf("a table that was asked for is not usable\n");
    printf("%d passed, %d failed\n", checks - failures, failures);
    return failures != 0;
}
