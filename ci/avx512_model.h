/* AVX-512 in software, from SIMDe, so that avx512.c and amx.c can be tested on a processor with
 * only AVX2. avx512.h includes this file when SOFTVQ_AVX512_MODEL is defined. Below are the
 * intrinsics that SIMDe 0.7.4 lacks; a new kernel that uses another will fail to compile until it
 * is added. */
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#define AVX512_FEATURES "avx2,fma,popcnt,bmi,bmi2"
#define AMX_FEATURES AVX512_FEATURES
#define ADD_WORDS(sum, x) (sum = _mm512_add_epi32(sum, x))
#define ADD_PRODUCTS(sum, x, y) (sum = _mm512_dpbusd_epi32(sum, x, y))
#define ADD_PAIR_PRODUCTS(sum, x, y) (sum = _mm512_add_epi32(sum, simde_mm512_madd_epi16(x, y)))

static inline int has_avx512(void) { return has_avx2(); }

/* Define `model_NAME`, whose result r has n lanes of type T, lane i being the expression LANE. */
#define BY_LANE(name, V, T, n, parameters, LANE)  \
    static inline V model_##name parameters {     \
        T r[n];                                   \
        V result;                                 \
        for (int i = 0; i < n; i++) r[i] = LANE;  \
        memcpy(&result, r, sizeof result);        \
        return result;                            \
    }

BY_LANE(alignr_epi32, __m512i, int32_t, 16, (__m512i a, __m512i b, int by),
        ((__v16si)(i + by < 16 ? b : a))[(i + by) % 16])
BY_LANE(cvtepi64_pd, __m512d, double, 8, (__m512i a), (double)((__v8di)a)[i])
BY_LANE(cvtepu8_epi32, __m512i, int32_t, 16, (__m128i a), ((__v16qu)a)[i])
BY_LANE(cvtepu8_epi64, __m512i, int64_t, 8, (__m128i a), ((__v16qu)a)[i])
/* SIMDe's are not always fused. */
BY_LANE(fmadd_ps, __m512, float, 16, (__m512 a, __m512 b, __m512 c), fmaf(a[i], b[i], c[i]))
BY_LANE(fmadd_pd, __m512d, double, 8, (__m512d a, __m512d b, __m512d c), fma(a[i], b[i], c[i]))

static inline __m512i model_maskz_compress_epi8(uint64_t mask, __m512i a) {
    __v64qi kept = {0};
    for (int i = 0, n = 0; i < 64; i++)
        if (mask >> i & 1) kept[n++] = ((__v64qi)a)[i];
    return (__m512i)kept;
}

static inline double model_reduce_add_pd(__m512d a) {
    return ((a[0] + a[4]) + (a[2] + a[6])) + ((a[1] + a[5]) + (a[3] + a[7]));
}

#undef _mm512_alignr_epi32
#undef _mm512_cmplt_epi32_mask
#undef _mm512_fmadd_ps
#undef _mm512_fmadd_pd
#define _mm512_alignr_epi32 model_alignr_epi32
#define _mm512_cmplt_epi32_mask(a, b) _mm512_cmpgt_epi32_mask(b, a)
#define _mm512_cvtepi64_pd model_cvtepi64_pd
#define _mm512_cvtepu8_epi32 model_cvtepu8_epi32
#define _mm512_cvtepu8_epi64 model_cvtepu8_epi64
#define _mm512_fmadd_ps model_fmadd_ps
#define _mm512_fmadd_pd model_fmadd_pd
#define _mm512_maskz_compress_epi8 model_maskz_compress_epi8
#define _mm512_reduce_add_pd model_reduce_add_pd
