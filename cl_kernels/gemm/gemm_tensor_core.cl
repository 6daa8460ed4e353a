// GEMM on NVIDIA's tensor cores, F16 or TF32 with float accumulators: the TENSOR_CORE variant.
//
// A work-group computes tiles of TILE_M x TILE_N. Their operands stream through a ring of STAGES
// buffers by asynchronous copies. If there are GROUPS, each of them takes every GROUPS-th tile, and
// the ring runs on from one to the next, so that only the first waits for memory:
//
//     copies      a0 a1 a2 a3 b0 b1          b2 b3 c0 c1
//     products          a0 a1 a2 a3 finish a b0 b1 b2 b3 finish b
//
// A small product would leave the device waiting on one long chain of k. So SLICES grids of warps,
// each with its own ring, take the stages in turn, and their accumulators are added at the end.
//
// Defines: those of gemm_operands.h and gemm_epilogue.h. A vector is one chunk and TILE_K is one
// row. GROUP_SIZE is the size of one slice. GROUPS is 0 if each tile has its own group,
// as it must with several slices.

#define ROUND_K (SLICES * TILE_K)

#include "tensor_epilogue.h"
#include "window.h"

#define ROUNDS MAX_OF(CEIL_DIV(K, ROUND_K), 1)
// The epilogue borrows the stage that was multiplied last, or all of them if no tile follows.
#define SCRATCH_BYTES (CEIL_DIV(SLICE_FLOATS * 4, 1024) * 1024)
#define STAGE_BYTES (GROUPS ? MAX_OF(TILES_BYTES, SCRATCH_BYTES) : TILES_BYTES)
#define USED_STAGES                                                                                \
    (!GROUPS && MOST_K < STAGES * ROUND_K ? MAX_OF(CEIL_DIV(MOST_K, ROUND_K), 1) : STAGES)

// Given stages to spare, a warpgroup starts its next products before the last have finished.
#define IN_FLIGHT (WARPGROUPS && STAGES > 3)
#define AHEAD (STAGES - 1 - IN_FLIGHT)

// The tile whose operands are being copied, which may lie ahead of the one being multiplied.
typedef struct {
    uint id;
    int m0, n0;
    Sources sources;
} Loading;

INLINE Loading loading_of(TABLE_PARAM uint id, uint item) {
    const int4 tile = window_step(WINDOW, GROUPS ? min(id, (uint)WINDOW.s7 - 1) : id);
    const int m0 = tile.y * TILE_M, n0 = tile.x * TILE_N;
    return (Loading){id, m0, n0, sources_of(TABLE_ARG tile.z, m0, n0, item)};
}

// Starts the copies for the stage that is `step` rounds from the start of a tile.
INLINE void start_step(TABLE_PARAM local uchar *stage, INPUT(LHS_T) lhs, INPUT(T) rhs,
                       Loading *loading, uint step, uint slice, uint item) {
    // A general kernel subtracts, as the rounds ahead are few.
    uint round = GROUPS && KNOWN(1) ? step % ROUNDS : step;
    while (GROUPS && round >= ROUNDS)
        round -= ROUNDS;
    if (GROUPS && round == 0 && step > 0)
        *loading = loading_of(TABLE_ARG loading->id + GROUPS, item);
    if (GROUPS ? in_window(WINDOW, loading->id) : round < ROUNDS)
        start_stage(stage, lhs, rhs, &loading->sources, item, loading->m0, loading->n0,
                    round * ROUND_K + slice * TILE_K);
    commit_copies();
}

kernel __attribute__((reqd_work_group_size(SLICES * GROUP_SIZE, 1, 1))) void
gemm_tensor_core(TABLE_PARAM INPUT(LHS_T) lhs, INPUT(T) rhs, EPILOGUE_PARAMS) {
    local uchar rings[SLICES * MAX_OF(USED_STAGES * STAGE_BYTES, SCRATCH_BYTES)]
        __attribute__((aligned(1024)));
    const uint own = get_local_id(0) % (SLICES * GROUP_SIZE), slice = own / GROUP_SIZE;
    const uint item = own % GROUP_SIZE, warp = item / WARP, lane = item % WARP;
    local uchar *ring = rings + slice * USED_STAGES * STAGE_BYTES;

    uint id = get_group_id(0), stage = 0;
    Loading loading = loading_of(TABLE_ARG id, item);
    UNROLL_BY(KNOWN(1) ? AHEAD : 1) for (uint step = 0; step < AHEAD; step++) {
        start_step(TABLE_ARG ring + step * STAGE_BYTES, lhs, rhs, &loading, step, slice, item);
    }
    do {
        const int4 tile = window_step(WINDOW, id);
        const Place place = {tile.z, tile.y * TILE_M + warp % WARPS_M * 16,
                             tile.x * TILE_N + warp / WARPS_M * WARP_N, slice, lane};
        TileTerms terms;
        UNROLL for (int piece = 0; piece < PIECES_AHEAD; piece++) {
            fetch_piece(EPILOGUE_ARGS, &terms, place, piece);
        }
        float acc[SLABS][WARP_N / 2];
        UNROLL for (int i = 0; i < SLABS * WARP_N / 2; i++) {
            acc[i / (WARP_N / 2)][i % (WARP_N / 2)] = 0;
        }

        uint last = 0;
        K_LOOP for (uint t = 0; t < ROUNDS; t++) {
            AWAIT_COPIES(AHEAD - 1);
            if (WARPGROUPS)
                publish_tiles();
            barrier(CLK_LOCAL_MEM_FENCE);
            // wgmma returns at once, so it goes first; mma.sync does not, so the copies do.
            if (WARPGROUPS)
                multiply(acc, shared_address(ring) + stage * STAGE_BYTES, warp, lane);
            const uint next = stage + AHEAD - (stage + AHEAD < STAGES ? 0 : STAGES);
            start_step(TABLE_ARG ring + next * STAGE_BYTES, lhs, rhs, &loading, t + AHEAD, slice,
                       item);
            if (WARPGROUPS)
                AWAIT_PRODUCTS(IN_FLIGHT);
            else
                multiply(acc, shared_address(ring) + stage * STAGE_BYTES, warp, lane);
            last = stage;
            stage = stage + 1 < STAGES ? stage + 1 : 0;
        }
        if (WARPGROUPS) {
            AWAIT_PRODUCTS(0);
            UNROLL for (int i = 0; i < SLABS * WARP_N / 2; i++) {
                PIN(acc[i / (WARP_N / 2)][i % (WARP_N / 2)]);
            }
        }
        local float *scratch = (local float *)(rings + (GROUPS ? last * STAGE_BYTES : 0));
        finish_tile(EPILOGUE_ARGS, scratch + warp * PIECE_FLOATS, acc, &terms, place);
    } while (GROUPS && in_window(WINDOW, id += GROUPS));
}
