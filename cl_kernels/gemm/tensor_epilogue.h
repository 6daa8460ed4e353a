// The epilogue of gemm_tensor_core.cl. A warp's accumulators leave through local memory, a piece
// of a slab at a time, to be finished and stored as whole vectors. Tensor cores idle meanwhile, so
// the bias and the addend are fetched ahead: those of the first pieces, before the products.

#include "gemm_epilogue.h"
#include "tensor_stage.h"

#define PIECE_N (WARP_N % TILE_K == 0 ? TILE_K : WARP_N % 32 == 0 ? 32 : 16)
#define PIECE_STRIDE (PIECE_N + 64 / VEC)
#define PIECE_FLOATS (16 * PIECE_STRIDE)
#define SLICE_FLOATS (GROUP_SIZE / WARP * PIECE_FLOATS)
#define PIECES (SLABS * WARP_N / PIECE_N)
// The warps that have summed a piece share out its vectors.
#define PIECE_VECS (16 * PIECE_N / VEC)
#define PIECE_SHARE CEIL_DIV(PIECE_VECS, SLICES *WARP)
// Warps of several slabs, or in groups of over eight, have few registers to spare.
#define PIECES_AHEAD (SLABS > 1 || GROUP_SIZE > 256 ? 1 : PIECES < 4 ? PIECES : 4)
#define PIN_CHUNK(chunk) (chunk = JOIN(as_, VEC_BITS(T))(pinned(as_uint4(chunk))))

// Where a warp's first slab starts, and a work-item's place among those that finish it.
typedef struct {
    int batch, m, n;
    uint slice, lane;
} Place;

// The (column, row) of a work-item's i-th vector in a piece, and of a piece's corner.
INLINE int2 vector_at(Place place, int i) {
    const uint vector = (i * SLICES + place.slice) * WARP + place.lane;
    return (int2)(vector % (PIECE_N / VEC) * VEC, vector / (PIECE_N / VEC));
}

INLINE int2 piece_at(Place place, int piece) {
    return (int2)(place.n + piece / SLABS * PIECE_N, place.m + piece % SLABS * WARPS_M * 16);
}

INLINE bool is_stored(int2 vector, int2 at) {
    return (PIECE_VECS % (SLICES * WARP) == 0 || vector.y < 16) &&
           (KNOWN(M % TILE_M == 0) || at.y < M) && (N % TILE_N == 0 || at.x < N);
}

// A piece's vectors all lie in the same columns, so only their addends differ.
typedef struct {
    Terms terms[PIECES][PIECE_SHARE];
} TileTerms;

INLINE void fetch_piece(EPILOGUE_PARAMS, TileTerms *all, Place place, const int piece) {
    Terms *terms = all->terms[piece];
    UNROLL for (int i = 0; i < PIECE_SHARE; i++) {
        const int2 vector = vector_at(place, i), at = piece_at(place, piece) + vector;
        if (i > 0 || piece % SLABS > 0) {
            terms[i] = all->terms[piece - piece % SLABS][0];
        } else {
            const int n = N % TILE_N == 0 || at.x < N ? at.x : 0;
            fetch_columns(EPILOGUE_ARGS, terms, place.batch, n);
#ifdef BIAS_OFFSET
            PIN_CHUNK(terms->bias);
#endif
        }
#ifdef ADDEND_ROWS
        terms[i].addend = 0;
        if (is_stored(vector, at))
            fetch_addend(EPILOGUE_ARGS, terms + i, place.batch, at.y, at.x);
        PIN_CHUNK(terms[i].addend);
#endif
    }
}

// Of each 16x8 block of accumulators, a lane holds two neighbours in row lane / 4, and two 8 rows
// below. In TF32, load_right has dealt out the columns so that four blocks make four neighbours.
INLINE void write_piece(local float *piece, const float *acc, uint lane) {
    piece += lane / 4 * PIECE_STRIDE;
#if TF32
    UNROLL for (int i = 0; i < 4; i++) {
        *(local float4 *)(piece + i / 2 * 8 * PIECE_STRIDE + i % 2 * 16 + lane % 4 * 4) =
            (float4)(acc[i], acc[i + 4], acc[i + 8], acc[i + 12]);
    }
#else
    UNROLL for (int i = 0; i < PIECE_N / 2; i += 2) {
        *(local float2 *)(piece + i % 4 * 4 * PIECE_STRIDE + i / 4 * 8 + lane % 4 * 2) =
            (float2)(acc[i], acc[i + 1]);
    }
#endif
}

// `scratch` is that of this warp in the first slice.
INLINE WITH_BARRIER void finish_tile(EPILOGUE_PARAMS, local float *scratch,
                                     float acc[SLABS][WARP_N / 2], TileTerms *all, Place place) {
    UNROLL for (int piece = 0; piece < PIECES; piece++) {
        SLICES > 1 || piece == 0 ? barrier(CLK_LOCAL_MEM_FENCE) : sync_warp();
        write_piece(scratch + place.slice * SLICE_FLOATS,
                    acc[piece % SLABS] + piece / SLABS * PIECE_N / 2, place.lane);
        if (piece + PIECES_AHEAD < PIECES)
            fetch_piece(EPILOGUE_ARGS, all, place, piece + PIECES_AHEAD);
        SLICES > 1 ? barrier(CLK_LOCAL_MEM_FENCE) : sync_warp();
        Lanes totals[PIECE_SHARE];
        UNROLL for (int i = 0; i < PIECE_SHARE; i++) {
            const int2 vector = vector_at(place, i);
            const local float *own = scratch + vector.y % 16 * PIECE_STRIDE + vector.x;
            totals[i].all = *(const local vec *)own;
            UNROLL for (int slice = 1; slice < SLICES; slice++) {
                totals[i].all += *(const local vec *)(own + slice * SLICE_FLOATS);
            }
        }
        // Or else each load would wait inside the branch of its vector.
        UNROLL for (int i = 0; i < PIECE_SHARE * VEC; i++) {
            PIN(totals[i / VEC].lane[i % VEC]);
        }
        UNROLL for (int i = 0; i < PIECE_SHARE; i++) {
            const int2 vector = vector_at(place, i), at = piece_at(place, piece) + vector;
            if (is_stored(vector, at))
                finish_with(dst, totals[i].all, all->terms[piece] + i, place.batch, at.y, at.x);
        }
    }
}
