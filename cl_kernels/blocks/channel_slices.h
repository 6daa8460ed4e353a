// How squeeze.cl and excite.cl share out a batch of NHWC images.
//
// A work-group takes a *slice* of LANES vectors of channels, in a *part* of one image's pixels. Its
// TEAM work-items lie in ROWS rows, which take the pixels in turn:
//
//                  slice 0     slice 1
//       pixel 0    0 1 2 3  |  0 1 2 3      for LANES = 4 and TEAM = 8
//       pixel 1    4 5 6 7  |  4 5 6 7
//       pixel 2    0 1 2 3  |  0 1 2 3
//
// Defines: T; TEAM and LANES, powers of two; ALIGNED, 1 if every row of every tensor starts on a
// vector's boundary; CROSSES_PLANES, 1 if an image has padding between its lines.

#include "addressing.h"
#include "vectors.h"
#include "window.h"

#define ROWS (TEAM / LANES)
#define SLICE (LANES * VEC)

// (channels, hidden units, pixels of an image, pixels of a part). Channels fill whole vectors.
typedef int4 Sizes;

// The pixels of a work-item, counted through the whole batch, are first, first + ROWS, ... < end.
typedef struct {
    int first, end, channel;
} Share;

// `step` is (slice, part, image). A work-item past the last channel has no pixels.
INLINE Share share_of(int4 step, Sizes sizes, uint member) {
    const int channel = step.x * SLICE + member % LANES * VEC, image = step.z * sizes.s2;
    const int end = channel < sizes.s0 ? min((step.y + 1) * sizes.s3, sizes.s2) : 0;
    return (Share){image + step.y * sizes.s3 + member / LANES, image + end, channel};
}

INLINE index_t pixel_at(Planes planes, int pixel) {
    return CROSSES_PLANES ? row_across_planes(planes, pixel) : row_in_plane(planes, 0, pixel);
}

// The total for one channel of a slice, once each work-item has put its vector in `vectors`.
INLINE real sum_of_rows(const local vec *vectors, int channel) {
    real total = 0;
    UNROLL_BY(8) for (int row = 0; row < ROWS; row++) {
        total += ((const local real *)vectors)[row * SLICE + channel];
    }
    return total;
}
