// dst[i] = ACTIVATION(OPERATION(x0[i], x1[i], ...)), each tensor visited by its own walk.
//
// Broadcasting is a walk with zero strides, and transposing, slicing or reshaping is the identity
// between two different walks. A work-item takes CHUNK elements, cut into runs: stretches in
// which every walk advances by a fixed step.
//
// Defines:
//   EACH_INPUT(f)        f(0) f(1) ... once for each input
//   TYPE_n, DST_T        stored types
//   STEP_n, DST_STEP     1 for neighbours, 0 for a broadcast value, or STRIDED
//   OPERATION            an expression in the vectors x0, x1, ...
//   ALIGNED              1 if every vector of neighbours lies on a vector's boundary

#include "addressing.h"
#include "operations.h"
#include "window.h"
#if FLOATING
#  include "activations.h"
#endif

#define STRIDED 2

// No restrict: dst may be an input.
#define DECLARE(n) const global BITS(TYPE_##n) * src##n, const Walk walk##n,
#define PASS(n) src##n, walk##n,
#define PASS_RUN(n) src##n + walk_to(walk##n, i), walk##n,
#define STEP_OF(step, walk) ((step) == STRIDED ? walk_step(walk) : (step))
#define READ(n)                                                                                    \
    const vec x##n = STEP_##n == 1 ? LOAD_SOME(TYPE_##n, src##n + j, count, ALIGNED)               \
                                   : GATHER(TYPE_##n, src##n + j * STEP_OF(STEP_##n, walk##n),     \
                                            STEP_OF(STEP_##n, walk##n), count);

// `count` elements, at most a vector, from the j-th of a run.
INLINE void compute_lanes(EACH_INPUT(DECLARE) global BITS(DST_T) * dst, const Walk dst_walk,
                          index_t j, int count) {
    EACH_INPUT(READ)
    const vec result = ACTIVATION(OPERATION);
    if (DST_STEP == 1)
        STORE_SOME(DST_T, result, dst + j, count, ALIGNED);
    else
        SCATTER(DST_T, result, dst + j * walk_step(dst_walk), walk_step(dst_walk), count);
}

INLINE void compute_run(EACH_INPUT(DECLARE) global BITS(DST_T) * dst, const Walk dst_walk,
                        int length) {
    index_t j = 0;
    for (; j + VEC <= length; j += VEC)
        compute_lanes(EACH_INPUT(PASS) dst, dst_walk, j, VEC);
    if (VEC > 1 && j < length)
        compute_lanes(EACH_INPUT(PASS) dst, dst_walk, j, length - j);
}

kernel void elementwise(EACH_INPUT(DECLARE) global BITS(DST_T) * dst, const Walk dst_walk,
                        const int size, const int run, const Window window) {
    if (!in_window(window, get_global_id(0)))
        return;
    const int first = (window.s0 + get_global_id(0)) * CHUNK;
    const int end = min(first + CHUNK, size);
    for (int i = first, length; i < end; i += length) {
        length = min(run - (int)((uint)i % (uint)run), end - i);
        compute_run(EACH_INPUT(PASS_RUN) dst + walk_to(dst_walk, i), dst_walk, length);
    }
}
