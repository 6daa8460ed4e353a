// What every GEMM variant does with a vector of finished sums:
//
//     dst = ACTIVATION(ALPHA * sums + bias + BETA * addend)
//
// Defines:
//   DST, DST_T       the output's Planes and type. Its rows run on across padded planes (GEMM3D).
//   GROUPED          1 if batches lie side by side in the output's rows, 0 if one after another
//   STORED_N         N, or more if the output has padding for a whole last vector
//   BIAS_OFFSET      present if there is a bias, one value a column
//   ADDEND_ROWS      present if there is an addend: a Walk to each row, whose elements are
//                    ADDEND_STEP apart. A beta of 0 has none, so it reads nothing.
//   ADDEND_IS_DST    1 if the addend is the output's old value

#include "activations.h"
#include "addressing.h"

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
#define EPILOGUE_PARAMS BIAS_PARAM ADDEND_PARAM OUTPUT(DST_T) dst
#define EPILOGUE_ARGS BIAS_ARG ADDEND_ARG dst

// Finishes columns n to n + VEC of row m. The caller has checked that m < M and n < N.
INLINE void finish(EPILOGUE_PARAMS, vec sums, int batch, int m, int n) {
    const int row = GROUPED ? m : batch * M + m;
    const index_t column = GROUPED ? batch * N + n : n;
    const int count = LANES_BEFORE(N, n);

    vec result = ALPHA * sums;
#ifdef BIAS_OFFSET
    result += LOAD_SOME(T, bias + BIAS_OFFSET + column, count, BIAS_ALIGNED);
#endif
#ifdef ADDEND_ROWS
    const index_t at = walk_to(ADDEND_ROWS, row) + column * ADDEND_STEP;
    result += BETA * (ADDEND_STEP == 1 ? LOAD_SOME(T, ADDEND + at, count, ADDEND_ALIGNED)
                                       : GATHER(T, ADDEND + at, ADDEND_STEP, count));
#endif
    result = ACTIVATION(result);
    STORE_SOME(DST_T, result, dst + row_across_planes(DST, row) + column, LANES_BEFORE(STORED_N, n),
               DST_ALIGNED);
}
