// The second half of a transposed convolution. A product has given every input pixel its patch
// of the output, laid out (group, filter y, filter x, channel). Each output pixel sums the patches
// that cover it, so no two work-items write the same place.
//
// Defines: T; ACTIVATION; NCHW, for the output; BIAS, 1 if there is one; ALIGNED;
//   BLOCK_C, BLOCK_X     the channels of one group, and the pixels of one line, that a work-item
//   takes
// `dst_strides` is (image, y, x, channel).

#include "activations.h"
#include "addressing.h"
#include "window.h"

#if BIAS
#  define BIAS_PARAM INPUT(T) bias, const int bias_offset,
#else
#  define BIAS_PARAM
#endif

// One axis: (input extent, output extent, filter size, stride, dilation, pad before, 0, 0).
typedef int8 Axis;

// The input position whose `tap` lands on output position `at`, or -1.
INLINE int source_of(Axis axis, int at, int tap) {
    const int reach = at + axis.s5 - tap * axis.s4, source = reach / axis.s3;
    return reach >= 0 && source * axis.s3 == reach && source < axis.s0 ? source : -1;
}

kernel void overlap_add(INPUT(REAL) patches, const Planes planes, BIAS_PARAM OUTPUT(T) dst,
                        const int dst_offset, const int4 dst_strides, const Axis ys, const Axis xs,
                        const int depth, const Window window) {
    if (!in_window(window, get_global_id(0)))
        return;
    const int4 block = window_step(window, get_global_id(0));
    const int blocks = CEIL_DIV(depth, BLOCK_C), group = block.x / blocks;
    const int c0 = block.x % blocks * BLOCK_C, image = block.z / ys.s1, y = block.z % ys.s1;
    patches += (index_t)group * ys.s2 * xs.s2 * depth + c0;
    dst += dst_offset + (index_t)image * dst_strides.s0 + (index_t)y * dst_strides.s1;

    for (int x = block.y * BLOCK_X; x < min((block.y + 1) * BLOCK_X, xs.s1); x++) {
        vec sums[BLOCK_C / VEC] = {0};
        for (int fy = 0; fy < ys.s2; fy++) {
            const int row = source_of(ys, y, fy);
            for (int fx = 0; row >= 0 && fx < xs.s2; fx++) {
                const int column = source_of(xs, x, fx);
                if (column < 0)
                    continue;
                const index_t at = row_in_plane(planes, (index_t)image * ys.s0 + row, column) +
                                   (fy * xs.s2 + fx) * depth;
                UNROLL for (int c = 0; c < BLOCK_C; c += VEC) {
                    if (c0 + c < depth)
                        sums[c / VEC] += LOAD_SOME(REAL, patches + at + c, depth - c0 - c, ALIGNED);
                }
            }
        }
        for (int c = c0; c < min(c0 + BLOCK_C, depth); c += VEC) {
            const index_t channel = group * depth + c;
            const index_t to = (index_t)x * dst_strides.s2 + channel * dst_strides.s3;
            vec result = sums[(c - c0) / VEC];
#if BIAS
            result += LOAD_SOME(T, bias + bias_offset + channel, depth - c, false);
#endif
            result = ACTIVATION(result);
            if (NCHW)
                SCATTER(T, result, dst + to, dst_strides.s3, depth - c);
            else
                STORE_SOME(T, result, dst + to, depth - c, ALIGNED);
        }
    }
}
