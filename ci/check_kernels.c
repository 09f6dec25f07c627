/* Checks every usable table against the portable one and against plain loops, without Python,
 * so that it can run on another architecture under an emulator. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"

enum { MOST_WORDS = 70, MOST_BITS = 32 * MOST_WORDS, CODES = 100, DEPTH = 12 };

static uint32_t rows[LANES][MOST_WORDS], codes[CODES * MOST_WORDS], tile[LANES * (MOST_BITS + 64)];
static int8_t weights[CODES * (MOST_BITS + 32)];
static int32_t bias[CODES], ids[BLOCK], scores[BLOCK * LANES];
static int checks, failures;

static uint32_t luck(void) { return (uint32_t)rand() << 16 ^ (uint32_t)rand(); }
static int bit(const uint32_t *row, int k) { return row[k / 32] >> k % 32 & 1; }

static void expect(int holds, const Kernels *k, const char *kernel, int words) {
    checks++;
    if (!holds) failures++, printf("%s: %s is wrong at %d words\n", k->name, kernel, words);
}

static void check_bits(const Kernels *k, int words, int lanes, int n) {
    const uint32_t *pointers[LANES];
    int right = 1;
    for (int i = 0; i < LANES; i++) pointers[i] = rows[i];
    k->load_bits(pointers, words, lanes, tile);
    k->hamming(tile, words, lanes, codes, ids, n, scores);
    for (int j = 0; j < n; j++)
        for (int i = 0; i < lanes; i++) {
            int distance = 0;
            for (int w = 0; w < words; w++) distance += __builtin_popcount(rows[i][w] ^ codes[ids[j] * words + w]);
            right &= scores[j * LANES + i] == distance;
        }
    expect(right, k, "hamming", words);

    for (int j = 0; j < CODES; j++)
        for (int b = 0; b < WEIGHT_STRIDE(words); b++)
            weights[j * WEIGHT_STRIDE(words) + b] = b < 32 * words ? (int8_t)(rand() % 255 - 127) : 0;
    k->load_bytes(pointers, words, lanes, tile);
    k->dot(tile, words, lanes, weights, bias, ids, n, scores);
    right = 1;
    for (int j = 0; j < n; j++)
        for (int i = 0; i < lanes; i++) {
            int score = bias[ids[j]];
            for (int b = 0; b < 32 * words; b++)
                score += bit(rows[i], b) * weights[ids[j] * WEIGHT_STRIDE(words) + WEIGHT_INDEX(b)];
            right &= scores[j * LANES + i] == score;
        }
    expect(right, k, "dot", words);

    static double sums[MOST_BITS];
    right = k->sum_bits(codes, words, NULL, ids, n, sums) == n;
    for (int b = 0; b < 32 * words; b++) {
        for (int j = 0; j < n; j++) sums[b] -= bit(codes + ids[j] * words, b);
        right &= sums[b] == 0;
    }
    expect(right, k, "sum_bits", words);
}

/* Small whole numbers, so that no kernel rounds. */
static void check_reals(const Kernels *k, int dim, int lanes, int n) {
    static float x[(MOST_WORDS + 1) * LANES], c[CODES * (MOST_WORDS + 1)], found[2][BLOCK * LANES];
    int right = 1;
    for (int i = 0; i < (dim + 1) * LANES; i++) x[i] = (float)(rand() % 99 - 49);
    for (int i = 0; i < (dim + 1) * CODES; i++) c[i] = (float)(rand() % 99 - 49);
    k->real_dot(x, dim, lanes, c, ids, n, found[0]);
    svq_tables[0]->real_dot(x, dim, lanes, c, ids, n, found[1]);
    for (int j = 0; j < n; j++) right &= !memcmp(found[0] + j * LANES, found[1] + j * LANES, 4 * lanes);
    expect(right, k, "real_dot", dim);
}

static void check_selection(const Kernels *k, int lanes, int n) {
    static int32_t copy[BLOCK * LANES], best[2][DEPTH * LANES];
    int right = 1;
    for (int i = 0; i < BLOCK * LANES; i++) copy[i] = scores[i] = rand() % 50 - 5;
    for (int i = 0; i < DEPTH * LANES; i++) best[0][i] = best[1][i] = INT32_MAX;
    k->select(scores, n, lanes, 10, 1023, 500, DEPTH, best[0]);
    svq_tables[0]->select(copy, n, lanes, 10, 1023, 500, DEPTH, best[1]);
    for (int l = 0; l < DEPTH; l++) right &= !memcmp(best[0] + l * LANES, best[1] + l * LANES, 4 * lanes);
    expect(right, k, "select", 0);

    uint8_t distances[2][128];
    k->hamming_bytes((uint8_t *)codes, 128, 1 + n % 8, (uint8_t *)rows, 128, distances[0]);
    svq_tables[0]->hamming_bytes((uint8_t *)codes, 128, 1 + n % 8, (uint8_t *)rows, 128, distances[1]);
    expect(!memcmp(distances[0], distances[1], 128), k, "hamming_bytes", 1 + n % 8);
}

static void check_short(const Kernels *k, int dim, int size) {
    static double centroids[CODES * 16], cells[2][CODES * 17];
    static int16_t tables[2][SHORT_TABLE * SHORT_BLOCK];
    const Kernels *both[2] = {k, svq_tables[0]};
    uint32_t x[LANES];
    for (int i = 0; i < size * dim; i++) centroids[i] = rand() % 1001 / 1000.0;
    for (int i = 0; i < LANES; i++) x[i] = luck() >> (32 - dim);
    memset(tables, 0, sizeof tables), memset(cells, 0, sizeof cells);
    for (int t = 0; t < 2; t++) {
        both[t]->short_tables(centroids, size, dim, size % 2, tables[t]);
        both[t]->short_step(x, NULL, LANES, tables[t], size, cells[t], cells[t] + 16 * size);
    }
    expect(!memcmp(cells[0], cells[1], sizeof cells[0]), k, "short_step", 1);
}

/* The arguments name tables that must be usable. */
int main(int argc, char **argv) {
    int found = 0;
    for (const Kernels *const *table = svq_tables; *table; table++) {
        if (!(*table)->usable()) continue;
        for (int a = 1; a < argc; a++) found += !strcmp(argv[a], (*table)->name);
        for (int round = 0; round < 2 * MOST_WORDS; round++) {
            int words = 1 + round % MOST_WORDS, lanes = 1 + rand() % LANES, n = 1 + rand() % BLOCK;
            for (int i = 0; i < LANES * MOST_WORDS; i++) rows[i % LANES][i / LANES] = i % LANES ? luck() : ~0u;
            for (int i = 0; i < CODES * MOST_WORDS; i++) codes[i] = i < words ? 0 : luck();
            for (int j = 0; j < CODES; j++) bias[j] = rand() % 9999;
            for (int j = 0; j < BLOCK; j++) ids[j] = round % 3 ? rand() % CODES : j;
            check_bits(*table, words, lanes, n);
            check_reals(*table, words, lanes, n);
            check_selection(*table, lanes, n);
            check_short(*table, 1 + round % 16, n);
        }
        printf("checked %s\n", (*table)->name);
    }
    if (found != argc - 1) failures++, printf("a table that was asked for is not usable\n");
    printf("%d passed, %d failed\n", checks - failures, failures);
    return failures != 0;
}
