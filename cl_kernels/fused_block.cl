// Several layers in one launch, ending in a pointwise product. What lies between them never
// leaves local memory.
//
//     separable           depthwise -> pointwise
//     inverted residual   pointwise (expand) -> depthwise -> pointwise
//     classifier head     global average -> fully connected
//
// A work-group owns TILE_Y x TILE_X pixels and TILE_N outputs. It first makes the whole left side
// of its product, all K channels of those pixels (fused_left.h). The weights then stream from
// global memory straight to registers, as each is used by few work-items. With few pixels, SLICES
// teams share out K, and their sums are added in a fixed order.
//
// Defines: those of gemm_epilogue.h and fused_left.h; WEIGHTS, the Planes of the (K, N)
// weights; ITEM_M, the pixels of a work-item; GROUP_SIZE, which may be any. VEC is 4 and divides K.

#include "fused_left.h"
#include "gemm_epilogue.h"
#include "window.h"

#define TILE_VECS (TILE_N / VEC)
#define TEAM_M CEIL_DIV(PIXELS, ITEM_M)
#define SLICE_VECS CEIL_DIV(K / VEC, SLICES)
#define PARTIALS_SIZE (SLICES > 1 ? SLICES * PIXELS * TILE_VECS : 0)

INLINE void finish_pixel(EPILOGUE_PARAMS, vec sums, Corner tile, uint pixel, int n) {
    const int y = tile.y + pixel / TILE_X, x = tile.x + pixel % TILE_X;
    if (y < OUT_Y && x < OUT_X && n < N)
        finish(EPILOGUE_ARGS, sums, 0, (tile.image * OUT_Y + y) * OUT_X + x, n);
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
fused_block(LEFT_PARAMS, INPUT(T) weights, EPILOGUE_PARAMS) {
    local vec left[MAX_OF(PIXELS * LEFT_STRIDE, PATCH_SIZE)];
    local vec scratch[MAX_OF(MAX_OF(EXPANDED_SIZE, PARTIALS_SIZE), 1)];
    const int4 step = window_step(WINDOW, get_group_id(0));
    const uint tile_rows = CEIL_DIV(OUT_Y, TILE_Y);
    const Corner tile = {step.z / tile_rows, step.z % tile_rows * TILE_Y, step.y * TILE_X};
    const int n0 = step.x * TILE_N;

    make_left(left, scratch, LEFT_ARGS, tile);
    barrier(CLK_LOCAL_MEM_FENCE);

    SHARE_OUT(job, TILE_VECS * TEAM_M * SLICES) {
        const uint column = job % TILE_VECS, first = job / TILE_VECS % TEAM_M;
        const uint slice = job / (TILE_VECS * TEAM_M), k = slice * SLICE_VECS;
        const int n = n0 + column * VEC;
        const int depth = K / VEC % SLICES == 0 ? SLICE_VECS : min(SLICE_VECS, K / VEC - (int)k);
        vec sums[ITEM_M];
        multiply_rows(sums, ITEM_M, left + k, first, PIXELS, LEFT_STRIDE,
                      weights + row_in_plane(WEIGHTS, 0, k * VEC) + min(n, (N - 1) / VEC * VEC),
                      WEIGHTS.s1, depth);
        UNROLL for (int i = 0; i < ITEM_M; i++) {
            const uint pixel = first + i * TEAM_M;
            if (PIXELS % ITEM_M != 0 && pixel >= PIXELS)
                continue;
            if (SLICES == 1)
                finish_pixel(EPILOGUE_ARGS, sums[i], tile, pixel, n);
            else
                scratch[(slice * PIXELS + pixel) * TILE_VECS + column] = sums[i];
        }
    }

#if SLICES > 1
    barrier(CLK_LOCAL_MEM_FENCE);
    SHARE_OUT(job, PIXELS * TILE_VECS) {
        vec total = 0;
        UNROLL for (int slice = 0; slice < SLICES; slice++) {
            total += scratch[slice * PIXELS * TILE_VECS + job];
        }
        finish_pixel(EPILOGUE_ARGS, total, tile, job / TILE_VECS, n0 + job % TILE_VECS * VEC);
    }
#endif
}
