// Picks or blends slices along one axis, for gathering, mirrored padding and resizing:
//
//     dst[outer, p, inner] = src[outer, indices[p], inner]
//     dst[outer, p, inner] = sum over t of weights[p, t] * src[outer, indices[p, t], inner]
//
// A negative index counts from the end, and one still out of range is clamped. With FILLS, either
// gives zeros instead. A work-item takes CHUNK inner elements at each of POSITIONS values of p.
//
// It can also take two neighbouring axes at once, such as an image's height and width. Then p
// counts pixels, and the tables hold the entries for each line, followed by those for each column.
//
// Defines: T, DST_T, INDEX_T; ALIGNED; CHUNK, POSITIONS; TAPS, the values of t; AXES, 1 or 2;
// FILLS; BLENDS, 1 if there are weights, and then DEQUANTIZE and QUANTIZE.

#include "addressing.h"
#include "vectors.h"
#include "window.h"

#if BLENDS
#  define WEIGHTS_PARAM INPUT(REAL) weights, const StridedView weight_view,
#  define WEIGHTS_ARG weights, weight_view,
#else
#  define WEIGHTS_PARAM
#  define WEIGHTS_ARG
#endif

#define NOWHERE (-1)

// `axis` is the source's (extent, stride) along it.
INLINE index_t slice_at(INPUT(INDEX_T) indices, StridedView index_view, int i, int2 axis) {
    const INDEX_T given = indices[strided_offset(index_view, i)], extent = axis.s0;
#if FILLS
    return given < 0 || given >= extent ? NOWHERE : (index_t)given * axis.s1;
#else
    return (index_t)clamp(given < 0 ? given + extent : given, (INDEX_T)0, extent - 1) * axis.s1;
#endif
}

// What one position reads along one axis: where each of its slices starts, and its weight.
typedef struct {
    index_t at[TAPS];
    real weight[TAPS];
} Taps;

INLINE void find_taps(Taps *taps, INPUT(INDEX_T) indices, StridedView index_view,
                      WEIGHTS_PARAM int2 axis, int p) {
    for (int t = 0; t < TAPS; t++) {
        taps->at[t] = slice_at(indices, index_view, p * TAPS + t, axis);
#if BLENDS
        taps->weight[t] = weights[strided_offset(weight_view, p * TAPS + t)];
#endif
    }
}

#if BLENDS
INLINE vec blend(INPUT(T) src, const Taps *taps, int count) {
    vec sum = 0;
    for (int t = 0; t < TAPS; t++) {
        if (taps->weight[t] != 0) // An infinity that has no weight must not become NaN.
            sum += taps->weight[t] * DEQUANTIZE(LOAD_SOME(T, src + taps->at[t], count, ALIGNED));
    }
    return sum;
}
#endif

INLINE void move_vector(INPUT(T) src, const Taps *taps, OUTPUT(DST_T) dst, int count) {
#if BLENDS && AXES == 2
    vec sum = 0;
    for (int t = 0; t < TAPS; t++) {
        if (taps[0].weight[t] != 0)
            sum += taps[0].weight[t] * blend(src + taps[0].at[t], taps + 1, count);
    }
    STORE_SOME(DST_T, QUANTIZE(sum), dst, count, ALIGNED);
#elif BLENDS
    const vec sum = blend(src, taps, count);
    STORE_SOME(DST_T, QUANTIZE(sum), dst, count, ALIGNED);
#else
    const index_t at = taps[0].at[0] + (AXES == 2 ? taps[AXES - 1].at[0] : 0);
    vec picked = 0;
    if (!FILLS || at != NOWHERE)
        picked = LOAD_SOME(T, src + at, count, ALIGNED);
    STORE_SOME(DST_T, picked, dst, count, ALIGNED);
#endif
}

// `sizes` is (inner elements, how many of them are neighbours, positions, positions along
// the last of the axes). `axes` has an extent and a stride for each.
kernel void gather(INPUT(T) src, const StridedView src_outer, const StridedView src_inner,
                   const int4 axes, INPUT(INDEX_T) indices, const StridedView index_view,
                   WEIGHTS_PARAM OUTPUT(DST_T) dst, const StridedView dst_outer,
                   const StridedView dst_positions, const StridedView dst_inner, const int4 sizes,
                   const Window window) {
    if (!in_window(window, get_global_id(0)))
        return;
    const int4 block = window_step(window, get_global_id(0));
    const int end = min((block.x + 1) * CHUNK, sizes.s0), run = sizes.s1;
    src += strided_offset(src_outer, block.z);
    dst += strided_offset(dst_outer, block.z);
    for (int i = block.x * CHUNK, length; i < end; i += length) {
        length = min(run - (int)((uint)i % (uint)run), end - i);
        const index_t from = strided_offset(src_inner, i), inner = strided_offset(dst_inner, i);
        for (int p = block.y * POSITIONS; p < min((block.y + 1) * POSITIONS, sizes.s2); p++) {
            const index_t to = inner + strided_offset(dst_positions, p);
            Taps taps[AXES];
#if AXES == 2
            const uint line = (uint)p / sizes.s3, lines = (uint)sizes.s2 / sizes.s3;
            const int column = lines + p - line * sizes.s3;
            find_taps(taps, indices, index_view, WEIGHTS_ARG axes.lo, line);
            find_taps(taps + 1, indices, index_view, WEIGHTS_ARG axes.hi, column);
#else
            find_taps(taps, indices, index_view, WEIGHTS_ARG axes.lo, p);
#endif
            if (length < VEC)
                move_vector(src + from, taps, dst + to, length);
            else // A ragged last vector shifts back.
                for (int j = 0; j < length; j += VEC) {
                    const int start = min(j, length - VEC);
                    move_vector(src + from + start, taps, dst + to + start, VEC);
                }
        }
    }
}
