/* What the x86 tables share: the checks of CPUID and XCR0, and the frame of `select`. */
#ifndef SOFTVQ_X86_H
#define SOFTVQ_X86_H
#include <cpuid.h>
#include <immintrin.h>

#include "platform.h"

enum { EAX, EBX, ECX, EDX };

INLINE int cpu_has(unsigned leaf, int reg, uint32_t bits) {
    unsigned r[4];
    return __get_cpuid_count(leaf, 0, r + EAX, r + EBX, r + ECX, r + EDX) && (r[reg] & bits) == bits;
}

INLINE int system_saves(uint32_t registers) {
    uint32_t low, high;
    if (!cpu_has(1, ECX, bit_OSXSAVE)) return 0;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return (low & registers) == registers;
}

INLINE int has_avx2(void) {
    return system_saves(0x6) && cpu_has(1, ECX, bit_AVX | bit_FMA | bit_POPCNT) &&
           cpu_has(7, EBX, bit_AVX2 | bit_BMI | bit_BMI2);
}

/* The body of `select`, from a `sift` and a `thin` that work on 16 rows. */
#define SELECT_BY_LEVELS                                                                  \
    for (int g = 0; g < lanes; g += 16) {                                                 \
        if (depth == 1) sift(1, 1, 0, scores + g, n, up, mask, first, best + g);          \
        else if (depth == 2) sift(2, 1, 0, scores + g, n, up, mask, first, best + g);     \
        else sift(4, 1, 1, scores + g, n, up, mask, first, best + g);                     \
        int left = n;                                                                     \
        if (depth > 4 && first > 16 * depth) /* by now most keys are of no use */         \
            left = thin(scores + g, n, best + (depth - 1) * LANES + g);                   \
        for (int level = 4; level < depth; level += 4)                                    \
            sift(4, 0, 1, scores + g, left, 0, 0, 0, best + level * LANES + g);           \
    }

#endif
