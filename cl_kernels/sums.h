// The running sums of a product: `vec`, or half vectors when HALF_SUMS is 1.
//
// Only the multiply-adds run in half. Epilogues work on the widened result.

#include "vectors.h"

#if HALF_SUMS
#  pragma OPENCL EXTENSION cl_khr_fp16 : enable
#  define SUM half
#  define half1 half
#else
#  define SUM REAL
#endif

typedef SUM sum_t;
typedef VECTOR(SUM, VEC) sum_vec;
typedef union {
    sum_vec all;
    sum_t lane[VEC];
    half_bits bits;
} SumLanes;

#if HALF_SUMS
#  define AS_FACTOR(type, loaded) as_halves(loaded)

INLINE sum_vec as_halves(half_bits bits) {
    return ((SumLanes){.bits = bits}).all;
}

INLINE vec widen(sum_vec sums) {
    return from_half(((SumLanes){.all = sums}).bits);
}
#else
#  define AS_FACTOR(type, loaded) DECODE(type, loaded)

INLINE vec widen(sum_vec sums) {
    return sums;
}
#endif

// One stored element, in every lane.
#define SPREAD(bits) AS_FACTOR(T, (Stored)(bits))
