/* The AVX-512 table, which the AMX one extends. */
#ifndef SOFTVQ_AVX512_H
#define SOFTVQ_AVX512_H
#include "kernels.h"
#include "x86.h"

#ifdef SOFTVQ_AVX512_MODEL /* the instructions in software, to test the kernels without them */
#include "avx512_model.h"
#else
#define AVX512_FEATURES                                                          \
    "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,avx512vpopcntdq,avx512bitalg," \
    "avx512vbmi2,fma,popcnt,bmi,bmi2"
#define AMX_FEATURES "amx-tile,amx-int8," AVX512_FEATURES

/* sum += the products of x's unsigned bytes with y's signed ones, four to a lane. Through the
 * intrinsic, gcc 12 copies every sum in and out of the instruction. */
#define ADD_PRODUCTS(sum, x, y) __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(y))
#define ADD_PAIR_PRODUCTS(sum, x, y) __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(y))
#define ADD_WORDS(sum, x) __asm__("vpaddd %1, %0, %0" : "+v"(sum) : "v"(x))

INLINE int has_avx512(void) {
    return has_avx2() && system_saves(0xe6) &&
           cpu_has(7, EBX, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL) &&
           cpu_has(7, ECX,
                   bit_AVX512VNNI | bit_AVX512VPOPCNTDQ | bit_AVX512BITALG | bit_AVX512VBMI2);
}
#endif

extern const Kernels svq_avx512;

#endif
