// The factors and running sums of a product: `vec`, or the bits of halves when HALF_SUMS is 1.
//
// Only multiply_add runs in half. Epilogues work on the widened result.

#include "vectors.h"

#if HALF_SUMS
#  pragma OPENCL EXTENSION cl_khr_fp16 : enable
#  define SUM ushort
#  define AS_FACTOR(type, loaded) (loaded)
#else
#  define SUM REAL
#  define AS_FACTOR(type, loaded) DECODE(type, loaded)
#endif

// NVIDIA's compiler accepts half vectors, and then fails on many uses of them.
#if HALF_SUMS && defined(__NV_CL_C_VERSION)
#  define HALF_BY_PTX 1
#  include "ptx.h"
#endif

typedef SUM sum_t;
typedef VECTOR(SUM, VEC) sum_vec;
typedef union {
    sum_vec all;
    sum_t lane[VEC];
#if HALF_BY_PTX
    uint pair[CEIL_DIV(VEC, 2)];
#endif
} SumLanes;

// One stored element, in every lane.
#define SPREAD(bits) AS_FACTOR(T, (Stored)(bits))

// SCALAR_FMA asks for one fma a lane, which suits Bifrost's scalar units.
INLINE sum_vec multiply_add(sum_vec a, sum_vec b, sum_vec sums) {
    const SumLanes left = {a}, right = {b};
    SumLanes result = {sums};
#if HALF_BY_PTX
    UNROLL for (int i = 0; i < CEIL_DIV(VEC, 2); i++) {
        result.pair[i] = fma_halves(left.pair[i], right.pair[i], result.pair[i]);
    }
#elif HALF_SUMS
    result.all = WIDE(as_ushort)(WIDE(as_half)(a) * WIDE(as_half)(b) + WIDE(as_half)(sums));
#elif SCALAR_FMA
    UNROLL for (int i = 0; i < VEC; i++) {
        result.lane[i] = fma(left.lane[i], right.lane[i], result.lane[i]);
    }
#else
    result.all = a * b + sums;
#endif
    return result.all;
}

INLINE vec widen(sum_vec sums) {
#if HALF_SUMS
    return from_half(sums);
#else
    return sums;
#endif
}
