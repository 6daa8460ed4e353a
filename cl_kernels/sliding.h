// A filter sliding over a batch of images, with its geometry baked in.
//
// Defines, each as _Y and _X: IN and OUT, the extents; FILTER, STRIDE, DILATION; PAD, the
// convolution padding before the image. IMAGE is the input's Planes, and CHANNELS its depth.

#include "addressing.h"

#define SPAN_Y ((FILTER_Y - 1) * DILATION_Y + 1)
#define SPAN_X ((FILTER_X - 1) * DILATION_X + 1)

// The image of an output pixel, and where its filter's first tap falls.
typedef struct {
    int image, y, x;
} Corner;

// `pixel` counts through all the output images.
INLINE Corner corner_of(uint pixel) {
    const uint line = pixel / OUT_X;
    return (Corner){line / OUT_Y, (int)(line % OUT_Y) * STRIDE_Y - PAD_Y,
                    (int)(pixel % OUT_X) * STRIDE_X - PAD_X};
}

// Whether a position that some tap reads is in the image. The compiler drops the tests of sides
// that no tap crosses.
INLINE bool has_row(int y) {
    return (PAD_Y == 0 || y >= 0) && ((OUT_Y - 1) * STRIDE_Y + SPAN_Y - PAD_Y <= IN_Y || y < IN_Y);
}

INLINE bool has_column(int x) {
    return (PAD_X == 0 || x >= 0) && ((OUT_X - 1) * STRIDE_X + SPAN_X - PAD_X <= IN_X || x < IN_X);
}

// In NHWC, a plane is one line of an image and a row is one pixel.
INLINE index_t pixel_nhwc(int image, int y, int x) {
    return row_in_plane(IMAGE, (index_t)image * IN_Y + y, x);
}

INLINE index_t line_nchw(int image, int channel, int y) {
    return row_in_plane(IMAGE, (index_t)image * CHANNELS + channel, y);
}
