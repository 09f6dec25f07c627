/* The kernels of sliced.h against plain loops, for check_kernels.c. */
enum { SLICED_CODES = 512 }; /* whole blocks of every table */

static void check_sliced(const Kernels *kernels, int words) {
    static _Alignas(64) char blocks[SLICED_CODES / 8 * (MAX_BITS + 1)];
    static uint32_t many[SLICED_CODES * MAX_WORDS];
    static int32_t ones[SLICED_CODES], found[SLICED_CODES], listed[SLICED_CODES],
        every[SLICED_CODES];
    int32_t offsets[MAX_BITS + SLICE_GROUP];
    const SlicedKernels *s = &kernels->sliced;
    const uint32_t *row = rows[rand() % 4];
    int n = 1 + rand() % SLICED_CODES, block = 8 * s->slice_bytes, n_set = 0;
    memset(blocks, 0, sizeof blocks);
    for (int i = 0; i < n * words; i++) many[i] = i < words ? ~0u : noise();
    for (int j = 0; j < n; j += block)
        s->slice(many + j * words, words, n - j < block ? n - j : block,
                 blocks + j / 8 * (32 * words + 1), ones + j);
    for (int b = 0; b < 32 * words; b++)
        if (bit(row, b)) offsets[n_set++] = b * s->slice_bytes;
    for (int i = 0; i < SLICE_GROUP; i++) offsets[n_set + i] = 32 * words * s->slice_bytes;
    for (int j = 0; j < n; j++) every[j] = j;

    for (int jaccard = 0; jaccard < 2; jaccard++) {
        int32_t least = s->score(offsets, n_set, blocks, words, ones, n, jaccard, found);
        int right = 1;
        s->score_listed(row, many, words, ones, every, n, jaccard, listed);
        for (int j = 0; j < n; j++) {
            int unequal = 0, either = 0;
            for (int w = 0; w < words; w++) {
                unequal += __builtin_popcount(row[w] ^ many[j * words + w]);
                either += __builtin_popcount(row[w] | many[j * words + w]);
            }
            int32_t score =
                jaccard ? (int32_t)((float)unequal / (float)either * JACCARD_LEVELS) : unequal;
            right &= found[j] == score && listed[j] == score && least <= score;
        }
        expect(right, kernels, "sliced score", words);

        int in_block = n < block ? n : block, most_shared = 0;
        for (int j = 0; j < in_block; j++) {
            int shared = s->count_shared(row, many + j * words, words);
            if (shared > most_shared) most_shared = shared;
        }
        right = s->score_sharing(offsets, n_set, blocks, ones, jaccard, most_shared, listed) !=
                INT32_MAX;
        expect(right && !memcmp(found, listed, 4 * in_block), kernels, "score_sharing", words);

        int wanted = 1 + rand() % 30, count = 0;
        int32_t limit = s->bound_least(found, n, wanted);
        int n_within = s->list_within(found, n, limit, listed);
        right = n_within >= (wanted < n ? wanted : n);
        for (int j = 0; j < n; j++)
            if (found[j] <= limit) right &= listed[count++] == j;
        expect(right && count == n_within, kernels, "bound_least or list_within", words);
    }
}
