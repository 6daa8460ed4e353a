// One stage of gemm_tensor_core.cl: the left and right tiles for 128 bytes of k, in local memory.
//
// Each row of a stage is eight chunks, and chunk c of row r lies at c ^ (r % 8), so that any eight
// rows of one column are in different banks. In F16:
//
//     left    [TILE_M rows][64 k]              row 0   0 1 2 3 4 5 6 7
//     right   [TILE_N / 64][64 k][64 columns]  row 1   1 0 3 2 5 4 7 6
//
// The warps form a grid of WARPS_M x WARPS_N, and take slabs of 16 rows in turn. With WARPGROUPS
// they multiply by Hopper's wgmma, and otherwise by mma.sync.

#include "gemm_staging.h"
#include "ptx.h"

#define TF32 (VEC == 4)
#define SLABS (TILE_M / 16 / WARPS_M)
#define WARP_N (TILE_N / WARPS_N)
// An instruction takes two chunks of k, and a short K needs no zeros beyond its last.
#define STEP_K (2 * VEC)
#define USED_K (MOST_K < TILE_K ? CEIL_DIV(MOST_K, STEP_K) * STEP_K : TILE_K)

#define ROW_BYTES 128
#define LEFT_BYTES (TILE_M * ROW_BYTES)
#define BLOCK_BYTES (USED_K * ROW_BYTES)
#define TILES_BYTES (LEFT_BYTES + CEIL_DIV(TILE_N, TILE_K) * BLOCK_BYTES)

// Small weights stay in L1 for the next tile, which also spares L2 a crowd on a few lines.
#define SMALL_RHS (MOST_K <= 16384 && K * N <= 16384)
// The taps of a narrow group of channels read parts of the same lines, so L1 keeps those too.
#define SHARED_LINES (LHS_HAS_TAPS && GROUPED)

INLINE uint swizzled(uint row, uint chunk) {
    return row * ROW_BYTES + (chunk ^ row % 8) * 16;
}

INLINE uint right_offset(uint k, uint chunk) {
    return LEFT_BYTES + chunk / 8 * BLOCK_BYTES + swizzled(k, chunk % 8);
}

// Starts the copies. Rows past M and columns past N keep garbage, as their accumulators are never
// stored. Were the last row read in their place, all compute units would queue for its one line.
INLINE void start_stage(local uchar *stage, INPUT(LHS_T) lhs, INPUT(T) rhs, const Sources *sources,
                        uint item, int m0, int n0, int k0) {
    UNROLL for (int i = 0; i < LEFT_SHARE; i++) {
        const int2 at = left_chunk(item, i);
        if (!IN_LEFT_TILE(at) || (USED_K < TILE_K && at.x * VEC >= USED_K))
            continue;
        local uchar *to = stage + swizzled(at.y, at.x);
        if (LHS_IN_CHUNKS && LHS_ALIGNED && !LHS_CONVERTS) {
            const index_t from = lhs_element(sources->left[i], k0 + at.x * VEC);
            const bool valid = !LHS_MAY_BE_ZERO || from != IN_PADDING;
            copy_async_if(KNOWN(M % TILE_M == 0) || at.y < M - m0, shared_address(to),
                          lhs + (valid ? from : 0), valid, SHARED_LINES);
        } else {
            *(local Stored *)to = left_chunk_at(lhs, sources->left[i], k0 + at.x * VEC);
        }
    }
    UNROLL for (int i = 0; i < RIGHT_SHARE; i++) {
        const int2 at = right_chunk(item, i);
        if (!IN_RIGHT_TILE(at) || (USED_K < TILE_K && at.y >= USED_K))
            continue;
        local uchar *to = stage + right_offset(at.y, at.x);
        const bool wanted = N % TILE_N == 0 || at.x * VEC < N - n0;
        const bool valid = !RAGGED_K || k0 + at.y < K;
        INPUT(T) from = rhs + sources->right[i] + (valid ? rhs_row(k0 + at.y) : 0);
        if (RHS_ALIGNED)
            copy_async_if(wanted, shared_address(to), from, valid, SMALL_RHS);
        else if (wanted)
            *(local Stored *)to = valid ? VLOAD(from) : (Stored)0;
    }
}

#if WARPGROUPS
INLINE void multiply(float acc[SLABS][WARP_N / 2], uint stage, uint warp, uint lane) {
    begin_products();
    UNROLL for (int k = 0; k < USED_K; k += STEP_K) {
        const ulong b = tile_descriptor(stage + right_offset(k, 0), BLOCK_BYTES);
        UNROLL for (int i = 0; i < SLABS; i++) {
            const uint row = (i * WARPS_M + warp / 4 * 4) * 16;
            const ulong a = tile_descriptor(stage + row * ROW_BYTES + k * 2, 16);
            WGMMA(TILE_N, acc[i], a, b, ADD, B_BY_ROWS);
        }
    }
    commit_products();
}
#else
// A warp's columns of the right tile, for one instruction's k, as blocks of eight columns.
INLINE void load_right(uint b[WARP_N / 8][2], uint stage, uint k, uint first_chunk, uint lane) {
#  if TF32
    // ldmatrix cannot transpose floats. A lane loads a chunk, one column for each of four blocks.
    const uint chunk = first_chunk + lane / 4 % 2 * 4 + lane / 8;
    UNROLL for (int j = 0; j < WARP_N / 8; j += 4) {
        UNROLL for (int r = 0; r < 2; r++) {
            uint columns[4];
            load_chunk(columns, stage + right_offset(k + 4 * r + lane % 4, chunk + 2 * j));
            UNROLL for (int c = 0; c < 4; c++) {
                b[j + c][r] = to_tf32(columns[c]);
            }
        }
    }
#  else
    UNROLL for (int j = 0; j < WARP_N / 8; j += 2) {
        uint blocks[4];
        LOAD_BLOCKS(blocks, stage + right_offset(k + lane % 16, first_chunk + j + lane / 16),
                    ".trans");
        UNROLL for (int i = 0; i < 4; i++) {
            b[j + i / 2][i % 2] = blocks[i];
        }
    }
#  endif
}

INLINE void multiply(float acc[SLABS][WARP_N / 2], uint stage, uint warp, uint lane) {
    UNROLL for (int k = 0; k < USED_K; k += STEP_K) {
        uint a[SLABS][4], b[WARP_N / 8][2];
        UNROLL for (int i = 0; i < SLABS; i++) {
            const uint row = (i * WARPS_M + warp % WARPS_M) * 16 + lane % 16;
            LOAD_BLOCKS(a[i], stage + swizzled(row, k / VEC + lane / 16), "");
            UNROLL for (int r = 0; r < 4 * TF32; r++) {
                a[i][r] = to_tf32(a[i][r]);
            }
        }
        load_right(b, stage, k, warp / WARPS_M * (WARP_N / VEC), lane);
        UNROLL for (int i = 0; i < SLABS; i++) {
            UNROLL for (int j = 0; j < WARP_N / 8; j++) {
                multiply_16x8(acc[i] + 4 * j, a[i], b[j], TF32);
            }
        }
    }
}
#endif
