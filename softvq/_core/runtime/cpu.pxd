# The declarations of simd/kernels.h, which says what each kernel does.

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t


cdef extern from "simd/platform.h" nogil:
    int count_bits "svq_count_bits"(uint64_t x)
    int lowest_bit "svq_lowest_bit"(uint64_t x)
    void prefetch_row "svq_prefetch_row"(const void* row, ptrdiff_t size)


cdef extern from "simd/kernels.h" nogil:
    enum:
        LANES
        BLOCK
        COLUMN_BLOCK
        SHORT_BLOCK
        SHORT_TABLE
        SHORT_ROWS
        SHARE_STEPS
        TABLE_BYTES
        PLACE_BITS
        BYTE_TOP
        BYTE_PADDING
        SPAN_KEYS
        PAIR_ROWS
        CLOSE_ROWS
        PANEL_BYTES
        NARROW_KEYS
        NARROW_STEP
        NARROW_REACH
        BEAM_STEP
        AS_FLOAT16
        AS_FLOAT32
        AS_FLOAT64
        AS_UINT8
        AS_INT8
    const float FARTHEST
    const double LEVELS
    const double TO_WHOLE
    ptrdiff_t WEIGHT_STRIDE(int words)
    int WEIGHT_INDEX(int bit)

    ctypedef const uint32_t* const* RowList "const uint32_t *const *"

    ctypedef const void* const* RealRowList "const void *const *"

    ctypedef const float* const* TermList "const float *const *"

    ctypedef struct RealRow:
        const void* values
        double scale
        int type, dim

    ctypedef struct Centring:
        const double* centre
        const float* float_centre
        double scale

    ctypedef struct ByteMatrix:
        const uint8_t* data
        const int32_t* index
        ptrdiff_t stride
        int dim

    ctypedef struct Span:
        const char* start
        ptrdiff_t size

    ctypedef struct Grid:
        float low, step, error

    ctypedef struct RowTerms:
        float norm[LANES]
        float step[LANES]
        float low[LANES]
        float error[LANES]
        float length[LANES]

    ctypedef struct CodeTerms:
        float norm, step, sum, length, error

    ctypedef struct Offers:
        float own[LANES]
        float costs[LANES]
        int32_t cells[LANES]

    ctypedef struct Nominees:
        int32_t counts[LANES]
        uint8_t codes[NARROW_KEYS][LANES]

    ctypedef struct Kernels:
        const char* name
        int usable() nogil
        double hamming_cost, dot_cost, lookup_cost, sparse_cost, real_cost, byte_cost, close_cost
        int row_top, weight_top
        void load_bits(RowList, int, int, void*) nogil
        void hamming(const void*, int, int, const uint32_t*, const int32_t*, int, int32_t*) nogil
        void load_bytes(RowList, int, int, void*) nogil
        void dot(
            const void*, int, int, const int8_t*, const int32_t*, const int32_t*, int, int32_t*
        ) nogil
        void real_dot(const float*, int, int, const float*, const int32_t*, int, float*) nogil
        void select(int32_t*, int, int, int, int32_t, int, int, int32_t*) nogil
        void (*hamming_nearest)(
            const void*, int, int, const uint32_t*, const int32_t*, int, int, int32_t*
        ) noexcept nogil
        void load_nibbles(RowList, int, int, void*) nogil
        void fill_tables(const uint8_t*, int, uint8_t*) nogil
        void lookup(
            const void*, int, int, const uint8_t*, const int32_t*, const int32_t*, int, int32_t*
        ) nogil
        void (*lookup_nearest)(
            const void*, int, int, const uint8_t*, const int32_t*, const int32_t*, int, int,
            int32_t*,
        ) noexcept nogil
        void harden(const double*, float*, int, float, const uint8_t*, uint8_t*, uint8_t*) nogil
        void divide(const double*, double, int, double*) nogil
        void share_sums(const uint8_t*, int, int32_t*, int32_t*) nogil
        double sum_bits(
            const uint32_t*, int, const int32_t*, const double*, const int32_t*, ptrdiff_t, double*
        ) nogil
        double masked_sum(const uint32_t*, int, const double*) nogil
        void masked_add(const uint32_t*, int, double, double*) nogil
        void hamming_bytes(
            const uint8_t*, ptrdiff_t, int, const uint8_t*, ptrdiff_t, uint8_t*
        ) nogil
        ptrdiff_t list_below(const uint8_t*, const uint8_t*, int, ptrdiff_t, int32_t*) nogil
        int list_close(
            const uint64_t*, const uint64_t*, ptrdiff_t, int, int, int, int, uint32_t*
        ) nogil
        int list_bits(const uint32_t*, int, int32_t*) nogil
        void sparse_dot(
            const int32_t*, int, const int8_t*, const int32_t*, int, int, int32_t*
        ) nogil
        void hamming_columns(
            const uint32_t*, ptrdiff_t, int, const uint32_t*, ptrdiff_t, int32_t*
        ) nogil
        void row_scores(const float*, float, int, const float*, ptrdiff_t, float*) nogil
        int32_t next_key(const int32_t*, int, int, int32_t) nogil
        void narrow_nearest(
            const float*, int, int, float, const int32_t*, int, int32_t*, Nominees*
        ) nogil
        int32_t extend_code(float, TermList, int, int, int, int32_t*) nogil
        double square_gap(const double*, double, const double*, double, int) nogil
        double outvoted(const double*, double, double, const double*, double, double, int) nogil
        void mark_within(const int32_t*, int, const int32_t*, uint32_t*) nogil
        void cheap_merges(
            const float*, int, const int32_t*, const float*, const float*, const float*, uint32_t*
        ) nogil
        ptrdiff_t cheapest_merge(const int32_t*, const double*, double, ptrdiff_t, double*) nogil
        void find_offers(
            const float*, int, const float*, const float*, int, const float*, const int32_t*,
            Offers*,
        ) nogil
        float try_seed(const float*, int, const float*, const float*, const float*, float*) nogil
        float single_gap(const float*, const float*, int) nogil
        void pull(const float*, float, int, float*) nogil
        void entry_products(
            const int32_t*, const double*, ptrdiff_t, const double*, ptrdiff_t, double*
        ) nogil
        void short_tables(const double*, int, int, int, int16_t*) nogil
        void short_step(
            const uint32_t*, const double*, int, const int16_t*, int, double*, double*
        ) nogil
        void load_quads(RowList, int, int, ptrdiff_t, void*) nogil
        void byte_dot(
            const void*, int, int, const int8_t*, ptrdiff_t, const int32_t*, const int32_t*, int,
            int32_t*, Span,
        ) nogil
        void float_distances(const void*, int, const void*, int, int, double, void*, uint8_t*) nogil
        void double_distances(
            const void*, int, const void*, int, int, double, void*, uint8_t*
        ) nogil
        void widen(const RealRow*, double*) nogil
        double row_gap(const RealRow*, const double*) nogil
        double float_gap(const double*, const float*, int) nogil
        double inner(const double*, const double*, int) nogil
        double row_along(const RealRow*, const double*, const double*) nogil
        void add_deviation(const RealRow*, double, const double*, double*) nogil
        void add_exactly(const RealRow*, double, double*, double*) nogil
        void divide_exactly(const double*, const double*, double, int, double*) nogil
        void extend_range(const RealRow*, double*, double*) nogil
        void round_to_bytes(const RealRow*, const double*, double, uint8_t*) nogil
        float centre_floats(const RealRow*, const Centring*, float*) nogil
        double centre_doubles(const RealRow*, const Centring*, double*) nogil
        void load_reals(
            const RealRow*, RealRowList, const double*, int, const Centring*, float*
        ) nogil
        int64_t byte_norm(const uint8_t*, int, int) nogil
        void add_bytes(const uint8_t*, int, double, double*) nogil
        double sum_bytes(const ByteMatrix*, const double*, const int32_t*, ptrdiff_t, double*) nogil
        void project_bytes(
            const ByteMatrix*, const int32_t*, ptrdiff_t, const double*, double*
        ) nogil
        void combine_bytes(
            const ByteMatrix*, const int32_t*, ptrdiff_t, const double*, const double*, double*
        ) nogil
        Grid quantize(const float*, int, int, int, uint8_t*) nogil
        void lower_bounds(int32_t*, int, const RowTerms*, const CodeTerms*, int, int32_t*) nogil


cdef const Kernels* active() except NULL
