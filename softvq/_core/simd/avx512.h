/* The AVX-512 table, which the AMX one extends. */
#ifndef SOFTVQ_AVX512_H
#define SOFTVQ_AVX512_H
#include "kernels.h"
#include "x86.h"

#define AVX512_FEATURES                                                          \
    "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,avx512vpopcntdq,avx512bitalg," \
    "avx512vbmi2,fma,popcnt,bmi,bmi2"

extern const Kernels svq_avx512;

#endif
