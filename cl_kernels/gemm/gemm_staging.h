// How a work-group shares out the fetching of a TILE_M x TILE_K left tile and a TILE_K x TILE_N
// right tile. Both are cut into chunks of one vector, which the GROUP_SIZE work-items take in
// turn, so that neighbouring work-items read neighbouring memory. Past K, both sides are zero.
//
// Defines: MOST_K, which is K, or a large odd number if that is an argument; LHS_HAS_TAPS, 1 if
// there are several.

#include "gemm_operands.h"

#define LEFT_SHARE CEIL_DIV(TILE_M *TILE_K / VEC, GROUP_SIZE)
// A row of 12 or 24 chunks is taken in blocks of eight, so that no warp's copy straddles two lines.
#define ROW_CHUNKS (TILE_N / VEC)
#define BLOCK_CHUNKS (ROW_CHUNKS % 12 == 0 ? 8 : ROW_CHUNKS)
#define RIGHT_CHUNKS (TILE_K * CEIL_DIV(ROW_CHUNKS, BLOCK_CHUNKS) * BLOCK_CHUNKS)
#define RIGHT_SHARE CEIL_DIV(RIGHT_CHUNKS, GROUP_SIZE)
// A kernel that fetches several tiles at a time says how many values of k they hold.
#ifndef ROUND_K
#  define ROUND_K TILE_K
#endif
#define RAGGED_K (MOST_K % ROUND_K != 0 || MOST_K == 0)

// LHS_IN_CHUNKS says that every chunk of the left side is one vector of neighbours. If not, as in a
// first layer with three channels, it is gathered. Neighbouring work-items then take neighbouring
// rows, and a short loop over K unrolls, so that each element's place in the filter is a constant.
#if !LHS_IN_CHUNKS && LHS_HAS_TAPS && MOST_K <= 192
#  define K_LOOP UNROLL
#else
#  define K_LOOP UNROLL_BY(1)
#endif

// The (vector, row) within its tile of a work-item's i-th chunk. The row may be past the last.
INLINE int2 left_chunk(uint item, int i) {
    const uint chunk = item + i * GROUP_SIZE;
    if (!LHS_IN_CHUNKS && TILE_M % GROUP_SIZE == 0)
        return (int2)(i * GROUP_SIZE / TILE_M, item + i * GROUP_SIZE % TILE_M);
    return (int2)(chunk % (TILE_K / VEC), chunk / (TILE_K / VEC));
}

INLINE int2 right_chunk(uint item, int i) {
    const uint chunk = item + i * GROUP_SIZE;
    if (BLOCK_CHUNKS == ROW_CHUNKS)
        return (int2)(chunk % ROW_CHUNKS, chunk / ROW_CHUNKS);
    return (int2)(chunk / (8 * TILE_K) * 8 + chunk % 8, chunk / 8 % TILE_K);
}

#define IN_LEFT_TILE(at) (TILE_M * TILE_K / VEC % GROUP_SIZE == 0 || (at).y < TILE_M)
#define IN_RIGHT_TILE(at)                                                                          \
    ((RIGHT_CHUNKS % GROUP_SIZE == 0 || (at).y < TILE_K) &&                                        \
     (BLOCK_CHUNKS == ROW_CHUNKS || (at).x < ROW_CHUNKS))

// Where a work-item's chunks come from, worked out before the loop over K.
typedef struct {
    Row left[LEFT_SHARE];
    index_t right[RIGHT_SHARE];
} Sources;

typedef struct {
    Stored left[LEFT_SHARE], right[RIGHT_SHARE];
} Fetched;

INLINE Sources sources_of(TABLE_PARAM int batch, int m0, int n0, uint item) {
    Sources sources;
    UNROLL for (int i = 0; i < LEFT_SHARE; i++) {
        sources.left[i] = lhs_row(TABLE_ARG batch, min(m0 + left_chunk(item, i).y, M - 1));
    }
    UNROLL for (int i = 0; i < RIGHT_SHARE; i++) {
        sources.right[i] = rhs_column(batch, n0 + right_chunk(item, i).x * VEC);
    }
    return sources;
}

// Where element k of a row lies, or IN_PADDING if it is zero.
INLINE index_t lhs_element(Row row, uint k) {
    const index_t start = lhs_tap(row, LHS_TAPS == 1 ? 0 : k / LHS_RUN);
    const bool is_zero = (LHS_HAS_PADDING && start == IN_PADDING) || (RAGGED_K && k >= K);
    return is_zero ? IN_PADDING : start + (index_t)(LHS_TAPS == 1 ? k : k % LHS_RUN) * LHS_STEP;
}

#define LHS_MAY_BE_ZERO (LHS_HAS_PADDING || RAGGED_K)

INLINE Stored left_chunk_at(INPUT(LHS_T) lhs, Row row, int k) {
    VEC_BITS(LHS_T) bits = 0;
    if (LHS_IN_CHUNKS) {
        const index_t at = lhs_element(row, k);
        if (!LHS_MAY_BE_ZERO || at != IN_PADDING)
            bits = LOAD_BITS(LHS_T, lhs + at, LHS_ALIGNED);
    } else {
        union {
            VECTOR_AND_LANES(BITS(LHS_T));
        } gathered;
        UNROLL for (int i = 0; i < VEC; i++) {
            const index_t at = lhs_element(row, k + i);
            gathered.lane[i] = !LHS_MAY_BE_ZERO || at != IN_PADDING ? lhs[at] : 0;
        }
        bits = gathered.all;
    }
#if LHS_CONVERTS
    return ENCODE(T, DECODE(LHS_T, bits));
#else
    return bits;
#endif
}

INLINE void fetch(Fetched *fetched, INPUT(LHS_T) lhs, INPUT(T) rhs, const Sources *sources,
                  uint item, int k0) {
    UNROLL for (int i = 0; i < LEFT_SHARE; i++) {
        const int2 at = left_chunk(item, i);
        if (IN_LEFT_TILE(at))
            fetched->left[i] = left_chunk_at(lhs, sources->left[i], k0 + at.x * VEC);
    }
    UNROLL for (int i = 0; i < RIGHT_SHARE; i++) {
        const int2 at = right_chunk(item, i);
        const int k = k0 + at.y;
        fetched->right[i] = 0;
        if (IN_RIGHT_TILE(at) && (!RAGGED_K || k < K))
            fetched->right[i] = LOAD_BITS(T, rhs + sources->right[i] + rhs_row(k), RHS_ALIGNED);
    }
}
