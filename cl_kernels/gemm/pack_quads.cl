// Lays out the right side of an 8-bit product for gemm_lowp.cl, and folds into one offset a column
// all that does not depend on the left side: bias - left zero * sum over k of (b - right zero).
//
//     offset a        offset b        ...     a panel of `width` columns, in 32-bit words;
//     a0 a1 a2 a3     b0 b1 b2 b3     ...     bytes are made signed, and are zero
//     a4  0  0  0     b4  0  0  0     ...     past K and past the last column
//
// Where gemm_lowp.cl pads each run of K, the places that it reads twice hold the right zero.
//
// StridedViews find a source element as in pack_panels.cl. A work-item takes one column.
//
// Defines: T, the stored type; FLIP, 0x80 if that is unsigned; HAS_BIAS.

#include "addressing.h"
#include "vectors.h"
#include "window.h"

#if HAS_BIAS
#  define BIAS_PARAM INPUT(int) bias, const StridedView bias_batches,
#else
#  define BIAS_PARAM
#endif

// Which of the source's values of k belongs at a place in the padded runs; -1 if none does.
INLINE int source_of(int place, int4 runs) {
    if (runs.s0 == runs.s1)
        return place;
    const int run = place / runs.s1, own = place % runs.s1, last_load = runs.s1 - runs.s2;
    const int loaded = own < last_load ? own : own - (runs.s1 - runs.s0);
    return own < last_load || loaded >= last_load ? run * runs.s0 + loaded : -1;
}

// `sizes` is (columns, the padded K, a panel's width, panels), `runs` is (a run's length, that when
// padded, the bytes of a load, 0), and `zeros` is (left, right).
kernel void pack_quads(INPUT(T) src, const StridedView batches, const StridedView columns,
                       const StridedView depths, BIAS_PARAM OUTPUT(int) dst, const Planes panels,
                       const int4 sizes, const int4 runs, const int2 zeros, const Window window) {
    if (!in_window(window, get_global_id(0)))
        return;
    const int4 step = window_step(window, get_global_id(0));
    const int column = step.x, batch = step.y, width = sizes.s2;
    const int depth = column < sizes.s0 ? sizes.s1 : 0;
    src += strided_offset(batches, batch) + strided_offset(columns, min(column, sizes.s0 - 1));
    dst += row_in_plane(panels, (index_t)batch * sizes.s3 + column / width, 0) + column % width;

    uint total = 0;
    for (int quad = 0; quad < panels.s2 - 1; quad++) {
        uint word = 0;
        for (int k = 4 * quad; k < min(4 * quad + 4, depth); k++) {
            const int source = source_of(k, runs);
            const uchar bits = source < 0 ? zeros.s1 : src[strided_offset(depths, source)] ^ FLIP;
            word |= (uint)bits << k % 4 * 8;
            total += as_char(bits) - zeros.s1;
        }
        dst[(index_t)(quad + 1) * panels.s1] = word;
    }
    uint offset = -zeros.s0 * total;
#if HAS_BIAS
    offset += bias[strided_offset(bias_batches, batch) + min(column, sizes.s0 - 1)];
#endif
    *dst = offset;
}
