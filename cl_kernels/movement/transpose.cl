// A copy between tensors whose last axes differ, as from NCHW to NHWC.
//
// The source's last axis is x and the output's is y; two views lead to each (x, y) matrix. A tile
// of VEC x VEC is read as vectors along x, turned in registers, and written as vectors along y.
//
// Defines: T, an integer as wide as the elements; SRC_ALIGNED, DST_ALIGNED;
//   BLOCK                the elements along each axis that a work-item takes
//   TILE_X, TILE_Y       VEC, or the whole extent if that is less, as with three channels
//   DENSE                1 if the output's rows are TILE_Y apart, and a tile's are aligned vectors

#include "addressing.h"
#include "vectors.h"
#include "window.h"

INLINE void turn_tile(INPUT(T) src, int src_step, OUTPUT(T) dst, int dst_step, int width,
                      int height) {
    Lanes rows[VEC];
    UNROLL for (int y = 0; y < VEC; y++) {
        rows[y].all =
            LOAD_SOME(T, src + (index_t)min(y, height - 1) * src_step, width, SRC_ALIGNED);
    }
    if (DENSE && width == VEC) {
        UNROLL for (int first = 0; first < VEC * TILE_Y; first += VEC) {
            Lanes run;
            UNROLL for (int i = 0; i < VEC; i++) {
                run.lane[i] = rows[(first + i) % TILE_Y].lane[(first + i) / TILE_Y];
            }
            STORE(T, run.all, dst + first, true);
        }
        return;
    }
    UNROLL for (int x = 0; x < TILE_X; x++) {
        Lanes column;
        UNROLL for (int y = 0; y < VEC; y++) {
            column.lane[y] = rows[y].lane[x];
        }
        if (x < width)
            STORE_SOME(T, column.all, dst + (index_t)x * dst_step, height, DST_ALIGNED);
    }
}

kernel void transpose(INPUT(T) src, const StridedView src_matrices, const int src_step,
                      OUTPUT(T) dst, const StridedView dst_matrices, const int dst_step,
                      const int2 size, const Window window) {
    if (!in_window(window, get_global_id(0)))
        return;
    const int4 block = window_step(window, get_global_id(0));
    const int2 first = block.xy * BLOCK, end = min(first + BLOCK, size);
    src += strided_offset(src_matrices, block.z);
    dst += strided_offset(dst_matrices, block.z);
    for (int y = first.y; y < end.y; y += VEC) {
        for (int x = first.x; x < end.x; x += VEC) {
            const index_t from = (index_t)y * src_step + x, to = (index_t)x * dst_step + y;
            if (x + TILE_X <= end.x && y + TILE_Y <= end.y)
                turn_tile(src + from, src_step, dst + to, dst_step, TILE_X, TILE_Y);
            else
                turn_tile(src + from, src_step, dst + to, dst_step, min(end.x - x, TILE_X),
                          min(end.y - y, TILE_Y));
        }
    }
}
