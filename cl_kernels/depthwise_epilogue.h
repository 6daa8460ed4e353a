// What the depthwise kernels do with finished sums: dst = ACTIVATION(sums + bias).
//
// Defines: T; DST, the output's Planes; BIAS_OFFSET, present if there is a bias; ALIGNED;
// STORED_COLUMNS, the output's last extent, or more if it has padding for a whole last vector.

#include "activations.h"
#include "sums.h"

#ifdef BIAS_OFFSET
#  define EPILOGUE_PARAMS INPUT(T) bias, OUTPUT(T) dst
#  define EPILOGUE_ARGS bias, dst
#  define LOAD_BIAS(c, step, count)                                                                \
      ((step) ? LOAD_SOME(T, bias + BIAS_OFFSET + (c), count, ALIGNED)                             \
              : (vec)LOAD_SCALAR(T, bias + BIAS_OFFSET + (c)))
#else
#  define EPILOGUE_PARAMS OUTPUT(T) dst
#  define EPILOGUE_ARGS dst
#  define LOAD_BIAS(c, step, count) ((vec)0)
#endif

INLINE void finish(global BITS(T) * to, sum_vec sums, vec offsets, int count) {
    const vec result = ACTIVATION(widen(sums) + offsets);
    STORE_SOME(T, result, to, count, ALIGNED);
}
