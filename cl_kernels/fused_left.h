// The layers before a fused block's product. make_left leaves their result in local memory as
// PIXELS rows of K channels.
//
// Defines: those of sliding.h, for the depthwise filter or the global window; ALIGNED;
//   AVERAGES                 1 for global average pooling, 0 for a depthwise convolution
//   DEPTHWISE                its weights' Planes; with DEPTHWISE_BIAS and DEPTHWISE_ACTIVATION(x)
//   STRIP                    the neighbouring pixels that one work-item filters; divides TILE_X
//   EXPAND                   present if a pointwise layer comes first: the Planes of its
//                            (CHANNELS, K) weights; with EXPAND_BIAS, EXPAND_ACTIVATION(x), and
//                            EXPAND_M, the pixels of a work-item
// A bias is given by its offset, and is absent if that is negative.

#include "activations.h"
#include "sliding.h"

#define PIXELS (TILE_Y * TILE_X)
#define PATCH_Y ((TILE_Y - 1) * STRIDE_Y + FILTER_Y)
#define PATCH_X ((TILE_X - 1) * STRIDE_X + FILTER_X)
// An odd stride puts successive rows in different banks.
#define LEFT_STRIDE (K / VEC | 1)

#define SHARE_OUT(job, jobs) for (uint job = get_local_id(0); job < (jobs); job += GROUP_SIZE)
#define BIAS_AT(bias, offset, c) ((offset) < 0 ? (vec)0 : LOAD(T, bias + (offset) + (c), ALIGNED))

// A work-item's `count` rows, spread evenly from `first` over the `rows` of a local matrix, times
// one vector of columns of the weights, over `depth` vectors of k.
INLINE void multiply_rows(vec *sums, const int count, const local vec *matrix, uint first,
                          const uint rows, const int stride, INPUT(T) weights, const int step,
                          int depth) {
    UNROLL for (int i = 0; i < count; i++) {
        sums[i] = 0;
    }
    UNROLL_BY(4) for (int k = 0; k < depth; k++) {
        vec b[VEC];
        UNROLL for (int d = 0; d < VEC; d++) {
            b[d] = LOAD(T, weights + (k * VEC + d) * step, ALIGNED);
        }
        UNROLL for (int i = 0; i < count; i++) {
            const uint row = first + i * CEIL_DIV(rows, count);
            const Lanes a = {matrix[(rows % count == 0 ? row : min(row, rows - 1)) * stride + k]};
            UNROLL for (int d = 0; d < VEC; d++) {
                sums[i] += a.lane[d] * b[d];
            }
        }
    }
}

#if AVERAGES
#  define LEFT_PARAMS INPUT(T) src
#  define LEFT_ARGS src
#  define PATCH_SIZE 0
#  define EXPANDED_SIZE 0

INLINE void make_left(local vec *left, local vec *scratch, LEFT_PARAMS, Corner tile) {
    SHARE_OUT(c, K / VEC) {
        vec total = 0;
        UNROLL_BY(8) for (int y = 0; y < IN_Y; y++) {
            vec line = 0;
            UNROLL_BY(8) for (int x = 0; x < IN_X; x++) {
                line += LOAD(T, src + pixel_nhwc(tile.image, y, x) + c * VEC, ALIGNED);
            }
            total += line;
        }
        left[c] = total / (real)(IN_Y * IN_X);
    }
}
#else

// Where in the image pixel (y, x) of a tile's patch lies, and whether it is inside.
INLINE Corner in_patch(Corner tile, int y, int x) {
    return (Corner){tile.image, tile.y * STRIDE_Y - PAD_Y + y, tile.x * STRIDE_X - PAD_X + x};
}

INLINE bool in_image(Corner at) {
    return (uint)at.y < IN_Y && (uint)at.x < IN_X;
}

INLINE vec load_pixel(INPUT(T) src, Corner at, uint c) {
    return in_image(at) ? LOAD(T, src + pixel_nhwc(at.image, at.y, at.x) + c * VEC, ALIGNED)
                        : (vec)0;
}

#  ifdef EXPAND
#    define LEFT_PARAMS                                                                            \
        INPUT(T)                                                                                   \
        src, INPUT(T) filters, INPUT(T) filter_bias, INPUT(T) expansion, INPUT(T) expansion_bias
#    define LEFT_ARGS src, filters, filter_bias, expansion, expansion_bias
#    define PATCH_STRIDE (CHANNELS / VEC | 1)
#    define PATCH_SIZE (PATCH_Y * PATCH_X * PATCH_STRIDE)
#    define EXPANDED_SIZE (PATCH_Y * PATCH_X * K / VEC)
#    define FILTER_INPUT(y, x, c) expanded[((y) * PATCH_X + (x)) * (K / VEC) + (c)]

// The first pointwise layer over the tile's whole patch, so neighbouring tiles repeat its rim.
INLINE void expand(local vec *expanded, local vec *patch, LEFT_PARAMS, Corner tile) {
    const uint pixels = PATCH_Y * PATCH_X, team = CEIL_DIV(pixels, EXPAND_M);
    SHARE_OUT(job, pixels * (CHANNELS / VEC)) {
        const uint c = job % (CHANNELS / VEC), pixel = job / (CHANNELS / VEC);
        patch[pixel * PATCH_STRIDE + c] =
            load_pixel(src, in_patch(tile, pixel / PATCH_X, pixel % PATCH_X), c);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    SHARE_OUT(job, team * (K / VEC)) {
        const uint c = job % (K / VEC), first = job / (K / VEC);
        const vec bias = BIAS_AT(expansion_bias, EXPAND_BIAS, c * VEC);
        vec sums[EXPAND_M];
        multiply_rows(sums, EXPAND_M, patch, first, pixels, PATCH_STRIDE,
                      expansion + EXPAND.s0 + c * VEC, EXPAND.s1, CHANNELS / VEC);
        UNROLL for (int i = 0; i < EXPAND_M; i++) {
            const uint pixel = first + i * team;
            // The depthwise layer pads with zeros, not with the expansion of zeros.
            const bool inside = in_image(in_patch(tile, pixel / PATCH_X, pixel % PATCH_X));
            if (pixels % EXPAND_M == 0 || pixel < pixels)
                expanded[pixel * (K / VEC) + c] =
                    inside ? EXPAND_ACTIVATION(sums[i] + bias) : (vec)0;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}
#  else
#    define LEFT_PARAMS INPUT(T) src, INPUT(T) filters, INPUT(T) filter_bias
#    define LEFT_ARGS src, filters, filter_bias
#    define PATCH_SIZE 0
#    define EXPANDED_SIZE 0
#    define FILTER_INPUT(y, x, c) load_pixel(src, in_patch(tile, y, x), c)
#  endif

#  define STRIP_INPUTS ((STRIP - 1) * STRIDE_X + FILTER_X)

INLINE void make_left(local vec *left, local vec *expanded, LEFT_PARAMS, Corner tile) {
#  ifdef EXPAND
    expand(expanded, left, LEFT_ARGS, tile);
#  endif
    SHARE_OUT(job, PIXELS / STRIP * (K / VEC)) {
        const uint c = job % (K / VEC), first = job / (K / VEC) * STRIP;
        const int y0 = first / TILE_X * STRIDE_Y, x0 = first % TILE_X * STRIDE_X;
        vec sums[STRIP];
        UNROLL for (int i = 0; i < STRIP; i++) {
            sums[i] = BIAS_AT(filter_bias, DEPTHWISE_BIAS, c * VEC);
        }
        UNROLL for (int fy = 0; fy < FILTER_Y; fy++) {
            vec line[STRIP_INPUTS];
            UNROLL for (int x = 0; x < STRIP_INPUTS; x++) {
                line[x] = FILTER_INPUT(y0 + fy, x0 + x, c);
            }
            UNROLL for (int fx = 0; fx < FILTER_X; fx++) {
                const vec weight =
                    LOAD(T, filters + row_in_plane(DEPTHWISE, fy, fx) + c * VEC, ALIGNED);
                UNROLL for (int i = 0; i < STRIP; i++) {
                    sums[i] += line[i * STRIDE_X + fx] * weight;
                }
            }
        }
        UNROLL for (int i = 0; i < STRIP; i++) {
            left[(first + i) * LEFT_STRIDE + c] = DEPTHWISE_ACTIVATION(sums[i]);
        }
    }
}
#endif
