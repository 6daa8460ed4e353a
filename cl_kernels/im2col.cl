// Copies the patch under each output pixel into one row of a matrix, with zeros for the
// convolution padding, so that a convolution becomes a matrix product.
//
// A row holds one patch per group of channels, ordered as that layout's weights are:
//     NHWC   [group][filter y][filter x][channel]
//     NCHW   [group][channel][filter y][filter x]
// A work-item takes PIXELS rows of the matrix, and in them one filter row (NHWC) or channel (NCHW).
//
// Defines: those of sliding.h; T; NCHW; GROUPS; DST, the matrix's Planes, and ROWS, its height.

#include "sliding.h"
#include "vectors.h"
#include "window.h"

#define DEPTH (CHANNELS / GROUPS)

#if NCHW
INLINE void copy_part(INPUT(T) src, OUTPUT(T) row, Corner at, int channel) {
    row += channel * (FILTER_Y * FILTER_X);
    const bool inside = has_row(at.y) && has_row(at.y + SPAN_Y - 1) && has_column(at.x) &&
                        has_column(at.x + SPAN_X - 1);
    if (FILTER_Y == 3 && FILTER_X == 3 && DILATION_X == 1 && inside) {
        UNROLL for (int fy = 0; fy < 3; fy++) {
            const index_t line = line_nchw(at.image, channel, at.y + fy * DILATION_Y);
            vstore3(vload3(0, src + line + at.x), fy, row);
        }
        return;
    }
    for (int fy = 0; fy < FILTER_Y; fy++) {
        for (int fx = 0; fx < FILTER_X; fx++) {
            const int y = at.y + fy * DILATION_Y, x = at.x + fx * DILATION_X;
            *row++ = has_row(y) && has_column(x) ? src[line_nchw(at.image, channel, y) + x] : 0;
        }
    }
}
#else
INLINE void copy_run(INPUT(T) from, OUTPUT(T) to, const int length) {
    int i = 0;
    for (; i + VEC <= length; i += VEC)
        VSTORE(VLOAD(from + i), to + i);
    for (; i < length; i++)
        to[i] = from[i];
}

INLINE void copy_part(INPUT(T) src, OUTPUT(T) row, Corner at, int part) {
    const int group = part / FILTER_Y, y = at.y + part % FILTER_Y * DILATION_Y;
    row += part * (FILTER_X * DEPTH);
    src += group * DEPTH;

    // With nothing between its pixels, a whole filter row is one run: nine floats of an RGB 3x3.
    const bool adjacent = DILATION_X == 1 && IMAGE.s1 == DEPTH;
    if (adjacent && has_row(y) && has_column(at.x) && has_column(at.x + SPAN_X - 1)) {
        copy_run(src + pixel_nhwc(at.image, y, at.x), row, FILTER_X * DEPTH);
        return;
    }
    for (int fx = 0; fx < FILTER_X; fx++, row += DEPTH) {
        const int x = at.x + fx * DILATION_X;
        if (has_row(y) && has_column(x))
            copy_run(src + pixel_nhwc(at.image, y, x), row, DEPTH);
        else
            for (int c = 0; c < DEPTH; c++)
                row[c] = 0;
    }
}
#endif

kernel void im2col(INPUT(T) src, OUTPUT(T) dst) {
    if (!in_window(WINDOW, get_global_id(0)))
        return;
    const int4 step = window_step(WINDOW, get_global_id(0));
    const int end = min((step.y + 1) * PIXELS, ROWS);
    for (int pixel = step.y * PIXELS; pixel < end; pixel++)
        copy_part(src, dst + row_across_planes(DST, pixel), corner_of(pixel), step.x);
}
