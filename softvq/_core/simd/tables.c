/* The dispatch table: a new instruction set is one file and one entry here. */
#include "kernels.h"
#include "platform.h"

extern const Kernels svq_portable, svq_avx2, svq_avx512, svq_neon;
extern Kernels svq_amx; /* completed from the AVX-512 table when it proves usable */

const Kernels *const svq_tables[] = {
    &svq_portable,
#ifdef HAVE_NEON
    &svq_neon,
#endif
#ifdef HAVE_AVX2
    &svq_avx2,
#endif
#ifdef HAVE_AVX512
    &svq_avx512,
#endif
#ifdef HAVE_AMX
    &svq_amx,
#endif
    NULL,
};
