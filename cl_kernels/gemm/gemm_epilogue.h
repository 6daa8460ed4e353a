// What every GEMM variant does with a vector of finished accumulators:
//
//     dst = ACTIVATION(ALPHA * scales * acc + bias + BETA * addend)
//
// To requantise, the scales map accumulators to levels, ACTIVATION adds the zero point, and the
// store rounds and saturates.
//
// Defines:
//   DST, DST_T       the output's Planes and type. Its rows run on across padded planes (GEMM3D).
//   DST_ROWS         present if only some rows are written: a StridedView to each
//   GROUPED          1 if batches lie side by side in the output's rows, 0 if one after another
//   STORED_N         N, or more if the output has padding for a whole last vector
//   SCALES_OFFSET    present if there are scales, one value a column
//   BIAS_OFFSET      present if there is a bias, one value a column
//   ADDEND_ROWS      present if there is an addend: a StridedView to each row, whose elements are
//                    ADDEND_STEP apart. A beta of 0 has none, so it reads nothing.
//   ADDEND_IS_DST    1 if the addend is the output's old value

#include "addressing.h"
#include "vectors.h"
#if FLOATING
#  include "activations.h"
#endif

#ifdef SCALES_OFFSET
#  define SCALES_PARAM INPUT(T) scales,
#  define SCALES_ARG scales,
#else
#  define SCALES_PARAM
#  define SCALES_ARG
#endif
#ifdef BIAS_OFFSET
#  define BIAS_PARAM INPUT(T) bias,
#  define BIAS_ARG bias,
#else
#  define BIAS_PARAM
#  define BIAS_ARG
#endif
#if defined(ADDEND_ROWS) && !ADDEND_IS_DST
#  define ADDEND_PARAM INPUT(T) addend,
#  define ADDEND_ARG addend,
#  define ADDEND addend
#else
#  define ADDEND_PARAM
#  define ADDEND_ARG
#  define ADDEND dst
#endif
#define EPILOGUE_PARAMS SCALES_PARAM BIAS_PARAM ADDEND_PARAM OUTPUT(DST_T) dst
#define EPILOGUE_ARGS SCALES_ARG BIAS_ARG ADDEND_ARG dst

#ifdef DST_ROWS
#  define DST_ROW(row) strided_offset(DST_ROWS, row)
#else
#  define DST_ROW(row) row_across_planes(DST, row)
#endif

#define OUTPUT_ROW(batch, m) (GROUPED ? (m) : (batch) * M + (m))
#define OUTPUT_COLUMN(batch, n) (GROUPED ? (batch) * N + (n) : (n))

// Starts to fetch what finishing `count` columns of row m will touch.
INLINE void prefetch_row(EPILOGUE_PARAMS, int batch, int m, int n, const int count) {
    const int row = OUTPUT_ROW(batch, m), column = OUTPUT_COLUMN(batch, n);
    prefetch_span(dst + DST_ROW(row) + column, count * sizeof(*dst));
#ifdef ADDEND_ROWS
    if (ADDEND_STEP == 1)
        prefetch_span(ADDEND + strided_offset(ADDEND_ROWS, row) + column, count * sizeof(*ADDEND));
#endif
}

// What a vector of accumulators is finished with, as it lies in memory.
typedef struct {
    Stored scales, bias, addend;
} Terms;

// These three are for columns n to n + VEC of row m. The caller has checked that m < M and n < N.
INLINE void fetch_columns(EPILOGUE_PARAMS, Terms *terms, int batch, int n) {
    const index_t column = OUTPUT_COLUMN(batch, n);
    const int count = LANES_BEFORE(N, n);
#ifdef SCALES_OFFSET
    terms->scales = LOAD_SOME_BITS(T, scales + SCALES_OFFSET + column, count, SCALES_ALIGNED);
#endif
#ifdef BIAS_OFFSET
    terms->bias = LOAD_SOME_BITS(T, bias + BIAS_OFFSET + column, count, BIAS_ALIGNED);
#endif
}

INLINE void fetch_addend(EPILOGUE_PARAMS, Terms *terms, int batch, int m, int n) {
#ifdef ADDEND_ROWS
    const index_t column = OUTPUT_COLUMN(batch, n);
    const index_t at = strided_offset(ADDEND_ROWS, OUTPUT_ROW(batch, m)) + column * ADDEND_STEP;
    const int count = LANES_BEFORE(N, n);
    terms->addend = ADDEND_STEP == 1 ? LOAD_SOME_BITS(T, ADDEND + at, count, ADDEND_ALIGNED)
                                     : GATHER_BITS(T, ADDEND + at, ADDEND_STEP, count);
#endif
}

INLINE void finish_with(OUTPUT(DST_T) dst, vec acc, const Terms *terms, int batch, int m, int n) {
    vec result = ALPHA * acc;
#ifdef SCALES_OFFSET
    result *= DECODE(T, terms->scales);
#endif
#ifdef BIAS_OFFSET
    result += DECODE(T, terms->bias);
#endif
#ifdef ADDEND_ROWS
    result += BETA * DECODE(T, terms->addend);
#endif
    result = ACTIVATION(result);
    const index_t column = OUTPUT_COLUMN(batch, n);
    STORE_SOME(DST_T, result, dst + DST_ROW(OUTPUT_ROW(batch, m)) + column,
               LANES_BEFORE(STORED_N, n), DST_ALIGNED);
}

INLINE void finish(EPILOGUE_PARAMS, vec acc, int batch, int m, int n) {
    Terms terms;
    fetch_columns(EPILOGUE_ARGS, &terms, batch, n);
    fetch_addend(EPILOGUE_ARGS, &terms, batch, m, n);
    finish_with(dst, acc, &terms, batch, m, n);
}
