/* The kernels that are written once, without intrinsics, and compiled for each instruction set.
 * The source fixes the order of floating-point operations, so every set gives the same bits, except
 * in the kernels that kernels.h calls filters.
 *
 * A table's file includes this after it defines
 *     KERNEL        the attributes of a kernel
 *     TRANSPOSE     `transpose_into`, or a faster equal
 *     MULTIPLY_ADD  a * b + c in float32, fused or not
 *     score_pairs   scores[NARROW_STEP][two vectors] for one group of the codes of `narrow_nearest`
 *                   and pairs[n_pairs][two vectors]; its sums may wrap around
 * It then calls FLOAT_DISTANCES and DOUBLE_DISTANCES (see pairwise.h), and puts COMMON_ENTRIES in
 * its table. */
#include "reals.h" /* first, since bytes.h builds on it */

#include "bytes.h"
#include "codes.h"
#include "merges.h"
#include "moves.h"
#include "pairwise.h"
#include "search.h"
#include "shares.h"
#include "short.h"
#include "sliced_kernels.h"

#define COMMON_ENTRIES                                                                            \
    REAL_ENTRIES, BYTE_ENTRIES, MERGE_ENTRIES, PAIRWISE_ENTRIES, SEARCH_ENTRIES, SHARE_ENTRIES,   \
    SHORT_ENTRIES, SLICED_ENTRIES, MOVE_ENTRIES, CODE_ENTRIES
