// Max and average pooling, global included, in either layout.
//
// A work-item computes BLOCK_X pixels of one output line, for a vector of channels. Those are
// neighbours in NHWC; in NCHW, VEC is 1. Each window is clipped to the image, so that the loops
// need no guard, and each of its lines is reduced first, which keeps long sums accurate.
//
// Defines: those of sliding.h; T; NCHW; ALIGNED; DST, the output's Planes;
//   MAXIMUM                 1 for max pooling, 0 for the average
//   COUNTS_PADDING          1 if the average's divisor includes the convolution padding
//   PAD_END_Y, PAD_END_X    the convolution padding after the image

#include "sliding.h"
#include "vectors.h"
#include "window.h"

#define NEUTRAL (MAXIMUM ? (vec)(-INFINITY) : (vec)0)

INLINE vec combine(vec a, vec b) {
#if MAXIMUM
    return b > a || b != b ? b : a; // Unlike fmax, this keeps NaN.
#else
    return a + b;
#endif
}

// The first tap at or after position `from`, and the end of those before position `to`.
INLINE int2 taps_between(int start, const int filter, const int dilation, int from, int to) {
    return (int2)(CEIL_DIV(max(from - start, 0), dilation),
                  min(filter, CEIL_DIV(to - start, dilation)));
}

INLINE vec pool_at(INPUT(T) src, Corner at, int c, int count) {
    const int2 ys = taps_between(at.y, FILTER_Y, DILATION_Y, 0, IN_Y);
    const int2 xs = taps_between(at.x, FILTER_X, DILATION_X, 0, IN_X);
    vec result = NEUTRAL;
    for (int fy = ys.lo; fy < ys.hi; fy++) {
        vec line = NEUTRAL;
        for (int fx = xs.lo; fx < xs.hi; fx++) {
            const int y = at.y + fy * DILATION_Y, x = at.x + fx * DILATION_X;
            const index_t i = NCHW ? line_nchw(at.image, c, y) + x : pixel_nhwc(at.image, y, x) + c;
            line = combine(line, LOAD_SOME(T, src + i, count, ALIGNED));
        }
        result = combine(result, line);
    }
    if (MAXIMUM)
        return result;
    if (!COUNTS_PADDING)
        return result / (real)((ys.hi - ys.lo) * (xs.hi - xs.lo));
    // Taps that ceil_mode puts beyond the padding never count.
    return result / (real)(taps_between(at.y, FILTER_Y, DILATION_Y, at.y, IN_Y + PAD_END_Y).hi *
                           taps_between(at.x, FILTER_X, DILATION_X, at.x, IN_X + PAD_END_X).hi);
}

kernel void pooling(INPUT(T) src, OUTPUT(T) dst) {
    if (!in_window(WINDOW, get_global_id(0)))
        return;
    const int4 block = window_step(WINDOW, get_global_id(0));
    // The window's fastest range follows the tensor's last axis.
    const int c0 = (NCHW ? block.y : block.x) * BLOCK_C, x0 = (NCHW ? block.x : block.y) * BLOCK_X;
    const int image = block.z / OUT_Y, y = block.z % OUT_Y;
    for (int x = x0; x < min(x0 + BLOCK_X, OUT_X); x++) {
        const Corner at = corner_of(block.z * OUT_X + x);
        for (int c = c0; c < min(c0 + BLOCK_C, CHANNELS); c += VEC) {
            const int count = LANES_BEFORE(CHANNELS, c);
            const index_t i = NCHW ? row_in_plane(DST, (index_t)image * CHANNELS + c, y) + x
                                   : row_in_plane(DST, block.z, x) + c;
            const vec result = pool_at(src, at, c, count);
            STORE_SOME(T, result, dst + i, count, ALIGNED);
        }
    }
}
