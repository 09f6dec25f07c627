/* Distances from one row of bits to a bit-sliced codebook. The loops are in sliced_kernels.h.
 *
 * A *slice* is one vector register that holds the same bit of 8 * slice_bytes codevectors. A block
 * is their 32 * words slices and then one of zeros. Adding up the slices at a row's set bits, with
 * carry-save adders, counts the bits that the row shares with each codevector. So the time follows
 * the row's set bits, not its width, and one row fills the registers.
 *
 * Codevector j of a block lies in bit j / slice_bytes of byte j % slice_bytes of a slice.
 */
#ifndef SOFTVQ_SLICED_H
#define SOFTVQ_SLICED_H
#include <stdint.h>

#include "platform.h"

enum {
    SLICE_GROUP = 8,          /* a row's list of slices is padded to a multiple of this */
    JACCARD_LEVELS = 1 << 30, /* the score of a Jaccard distance of 1 */
};

typedef struct {
    int slice_bytes;
    /* Fill a zeroed block from up to 8 * slice_bytes codevectors, and count their set bits. */
    void (*slice)(const uint32_t *codes, int words, int n, void *block, int32_t *ones);
    /* Score a row against the blocks of n codevectors, and return the least score. `offsets` are
     * those of its n_set slices, in bytes, padded with that of the zeros. A score is the Hamming
     * distance or, with `jaccard`, that of `jaccard_score`. */
    int32_t (*score)(const int32_t *offsets, int n_set, const void *blocks, int words,
                     const int32_t *ones, int n, int jaccard, int32_t *scores);
    /* The same for one whole block, unless no codevector has `min_shared` of the row's bits. It may
     * then return INT32_MAX, and leave the scores unset. */
    int32_t (*score_sharing)(const int32_t *offsets, int n_set, const void *block,
                             const int32_t *ones, int jaccard, int min_shared, int32_t *scores);
    /* The same scores against the n codevectors `ids`, which are not sliced. */
    void (*score_listed)(const uint32_t *row, const uint32_t *codes, int words, const int32_t *ones,
                         const int32_t *ids, int n, int jaccard, int32_t *scores);
    int32_t (*count_shared)(const uint32_t *a, const uint32_t *b, int words);
    /* The next three read on to a multiple of 32 scores. This one returns a score that at least
     * `count` of the n do not exceed, and seldom many more. */
    int32_t (*bound_least)(const int32_t *scores, int n, int count);
    /* List the j with scores[j] <= limit, or with scores[j] < limits[j]; return how many. */
    int (*list_within)(const int32_t *scores, int n, int32_t limit, int32_t *out);
    int (*list_under)(const int32_t *scores, int n, const int32_t *limits, int32_t *out);
} SlicedKernels;

#define SLICED_OF(kernels) (&(kernels)->sliced)

#endif
