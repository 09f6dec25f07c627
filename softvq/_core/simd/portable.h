/* Portable kernels that other tables borrow where the compiler vectorises them well enough. */
#ifndef SOFTVQ_PORTABLE_H
#define SOFTVQ_PORTABLE_H
#include "kernels.h"

void portable_select(int32_t *scores, int n, int lanes, int up, int32_t mask, int first, int depth,
                     int32_t *best);
double portable_sum_bits(const uint32_t *rows, int words, const int32_t *index,
                         const double *weights, const int32_t *ids, ptrdiff_t n, double *out);
double portable_masked_sum(const uint32_t *row, int words, const double *values);
void portable_masked_add(const uint32_t *row, int words, double value, double *out);
ptrdiff_t portable_list_below(const uint8_t *values, const uint8_t *limits, int slack, ptrdiff_t n,
                              int32_t *out);
int portable_list_close(const uint64_t *rows, const uint64_t *codes, ptrdiff_t stride, int words,
                        int n, int radius, int triangle, uint32_t *out);

#endif
