// The 8-bit GEMM, with exact 32-bit accumulators. With za and zb the two sides' zero points,
//
//     bias + sum (a - za) (b - zb)  =  offset + sum a b - zb sum a
//
// where pack_quads.cl has folded each column's offset. Convolution padding reads as za. If za is a
// tensor, the offsets are packed for a za of 1, and multiplied here.
//
// A run that is no multiple of LHS_UNIT is padded to the next, and K counts the padded runs. Its
// last load moves back to end where the run ends, so nothing outside the run is read. The values
// that come twice meet weights of zb, which cancel them:
//
//     loads      a0 a1 a2 a3    a2 a3 a4 a5
//     weights    b0 b1 b2 b3    zb zb b4 b5
//
// A work-item keeps TILE_M rows by TILE_VECS vectors of accumulators in registers. It stages DEPTH
// values of each row in private memory; if that is the whole of K, once for all the columns of its
// block.
//
// On tensor cores the lanes of a warp share a tile, and no local memory is needed. Four lanes stage
// successive parts of a row, and own successive vectors of its accumulators; their rows are 8
// apart:
//
//     row 0    0  1  2  3
//     row 1    4  5  6  7
//     ...
//     row 8    0  1  2  3
//
// Defines: those of gemm_operands.h, gemm_epilogue.h and dot.h, and
//   MOST_DEPTH            at least DEPTH, and a constant
//   ONE_STEP, RAGGED_K    1 if one staging takes all of K; 1 if the last reaches past K
//   LHS_ZERO, LHS_FLIP    za as stored, and the bits that make a quad of the left side unsigned
//   ZERO_OFFSET           present if za is a tensor, which LHS_ZERO then gives way to
//   LHS_UNIT              the bytes of the left side that move in one load: 1, 4, 8 or 16
//   UNIT_ALIGNED          1 if every load starts at a multiple of that
//   PADDED_RUN            present if runs are padded: their length then
//   BYTE_PATCHES          1 if a row is a short patch of an image, staged at once and by bytes
//   ROW_LOOP              1 if the rows share their staging code, which for bytes is long
//   RHS_ZERO              zb, as packed
//   AHEAD                 how many bytes ahead a CPU prefetches the right side, or 0
//   QUAD_UNROLL, STEP_UNROLL    the quads, and the stagings, in one pass of their loops

#include "dot.h"
#include "gemm_epilogue.h"
#include "gemm_operands.h"
#include "window.h"

#define LANES_M (DOT == DOT_MMA ? 8 : 1)
#define LANES_N (DOT == DOT_MMA ? 4 : 1)
#define TILE_ROWS (TILE_M * LANES_M)
#define VEC_STEP (VEC * LANES_N)
#define TILE_N (TILE_VECS * VEC_STEP)
#define STEP_K (DEPTH * LANES_N)
// Staging goes by pieces of 16 bytes.
#define PIECES CEIL_DIV(DEPTH, 16)
#define MOST_PIECES CEIL_DIV(MOST_DEPTH, 16)

#define UNIT_1 uchar
#define UNIT_4 uint
#define UNIT_8 uint2
#define UNIT_16 uint4
typedef JOIN(UNIT_, LHS_UNIT) Unit;
#if LHS_UNIT == 1 || ON_BOUNDARY(UNIT_ALIGNED)
#  define LOAD_UNIT(p) (*(const global Unit *)(p))
#else
#  define LOAD_UNIT(p) JOIN(as_, JOIN(UNIT_, LHS_UNIT))(JOIN(vload, LHS_UNIT)(0, p))
#endif

#ifdef PADDED_RUN
#  define IN_RUN(place) min((uint)(place), (uint)(LHS_RUN - LHS_UNIT))
#else
#  define PADDED_RUN LHS_RUN
#  define IN_RUN(place) (place)
#endif

#ifdef ZERO_OFFSET
#  define ZERO_PARAM INPUT(uchar) zero_point,
#  define GIVEN_ZERO zero_point[ZERO_OFFSET]
#  define OFFSET_FACTOR(zero) ((int)(uchar)((zero) ^ LHS_FLIP) - LEFT_SHIFT)
#else
#  define ZERO_PARAM
#  define GIVEN_ZERO LHS_ZERO
#  define OFFSET_FACTOR(zero) 1
#endif

typedef struct {
    union {
        uint4 pieces[MOST_PIECES];
        uint quads[4 * MOST_PIECES];
    } parts[TILE_M][PARTS];
    int totals[TILE_M];
} Staged;

// A row's values from k0 + staged on, as stored. Past DEPTH and past K they will flip to 0.
INLINE Unit load_unit(INPUT(LHS_T) lhs, uchar zero, Row row, uint k0, uint staged) {
    const uint k = k0 + staged;
    const index_t tap = lhs_tap(row, LHS_TAPS == 1 ? 0 : k / PADDED_RUN);
    const index_t in_tap = (index_t)IN_RUN(LHS_TAPS == 1 ? k : k % PADDED_RUN) * LHS_STEP;
    if ((DEPTH % 16 != 0 && staged >= DEPTH) || (RAGGED_K && k >= K))
        return (Unit)LHS_FLIP;
    if (LHS_HAS_PADDING && tap == IN_PADDING)
        return (Unit)(zero * (uint)ONES);
    return LOAD_UNIT(lhs + tap + in_tap);
}

#define UNIT_AT(i) load_unit(lhs, zero, row, k0, first + (i))
#define BYTES_AT(i) as_uint((uchar4)(UNIT_AT(i), UNIT_AT(i + 1), UNIT_AT(i + 2), UNIT_AT(i + 3)))
#define PIECE_1 BYTES_AT(0), BYTES_AT(4), BYTES_AT(8), BYTES_AT(12)
#define PIECE_4 UNIT_AT(0), UNIT_AT(4), UNIT_AT(8), UNIT_AT(12)
#define PIECE_8 UNIT_AT(0), UNIT_AT(8)
#define PIECE_16 UNIT_AT(0)

// A row's 16 values from k0 + first on, made unsigned.
INLINE uint4 load_piece(INPUT(LHS_T) lhs, uchar zero, Row row, uint k0, uint first) {
#if UNOPTIMIZED_SPIRV // Mesa would keep the union in scratch memory.
    return (uint4)(JOIN(PIECE_, LHS_UNIT)) ^ LHS_FLIP;
#else
    union {
        uint4 all;
        Unit units[16 / LHS_UNIT];
    } piece;
    UNROLL for (int i = 0; i < 16 / LHS_UNIT; i++) piece.units[i] = UNIT_AT(i * LHS_UNIT);
    return piece.all ^ LHS_FLIP;
#endif
}

#if BYTE_PATCHES
// A network's first layer gathers single bytes. Most patches lie wholly in the image, and with no
// test between their loads the compiler joins neighbouring ones.
INLINE uint4 load_patch_piece(INPUT(LHS_T) lhs, uchar zero, Row row, uint k0, const uint first) {
    if (lhs_tap(row, 0) == IN_PADDING || lhs_tap(row, LHS_TAPS - 1) == IN_PADDING)
        return load_piece(lhs, zero, row, k0, first);
    uint quads[4] = {0};
    UNROLL for (uint k = first; k < first + 16; k++) {
        const uchar bits = k < K ? lhs[lhs_tap_inside(row, k / LHS_RUN) + k % LHS_RUN] : LHS_FLIP;
        quads[k % 16 / 4] |= (uint)bits << k % 4 * 8;
    }
    return (uint4)(quads[0], quads[1], quads[2], quads[3]) ^ LHS_FLIP;
}
#  define LOAD_PIECE(lhs, zero, row, k0, first) load_patch_piece(lhs, zero, row, k0, first)
#  define OVER_PIECES UNROLL
#else
#  define LOAD_PIECE(lhs, zero, row, k0, first) load_piece(lhs, zero, row, k0, first)
#  define OVER_PIECES UNROLL_BY(2)
#endif

#if ROW_LOOP
#  define OVER_ROWS UNROLL_BY(1)
#else
#  define OVER_ROWS UNROLL
#endif

INLINE void stage(Staged *left, INPUT(LHS_T) lhs, uchar zero, const Row rows[TILE_M], uint k0) {
    OVER_ROWS for (int i = 0; i < TILE_M; i++) {
        int4 totals = 0;
        OVER_PIECES for (int p = 0; p < PIECES; p++) {
            const uint4 piece = LOAD_PIECE(lhs, zero, rows[i], k0, 16 * p);
            UNROLL for (int part = 0; part < PARTS; part++) {
                left->parts[i][part].pieces[p] = left_part(piece, part);
            }
            totals = add_bytes(piece, totals);
        }
        if (RHS_ZERO != 0)
            left->totals[i] += totals.x + totals.y + totals.z + totals.w;
    }
}

#if DOT == DOT_MMA
// A lane loads the quads of four neighbouring columns, and gives one to each of four instructions.
// So the two accumulators of a row that it gets from each are neighbours of those from the next.
INLINE void multiply(IntLanes acc[TILE_M][TILE_VECS], const Staged *left, INPUT(int) right,
                     uint lane) {
    right += lane % 4 * (DEPTH / 4) * RHS_STEP + lane / 4 * 4;
    UNROLL for (int q = 0; q < DEPTH / 4; q += 2) {
        UNROLL for (int j = 0; j < TILE_VECS; j++) {
            union {
                int4 all;
                int column[4];
            } b[2];
            UNROLL for (int d = 0; d < 2; d++) {
                INPUT(int) at = right + (q + d) * RHS_STEP + j * VEC_STEP;
                b[d].all = RHS_ALIGNED ? *(const global int4 *)at : vload4(0, at);
            }
            UNROLL for (int i = 0; i < TILE_M; i += 2) {
                UNROLL for (int c = 0; c < 4; c++) {
                    mma_16x8_bytes(acc[i][j].lane + c, acc[i + 1][j].lane + c,
                                   left->parts[i][0].quads + q, left->parts[i + 1][0].quads + q,
                                   b[0].column[c], b[1].column[c]);
                }
            }
        }
    }
}
#  define ROW_TOTAL(own) sum_of_four_lanes(own)
#else
INLINE void multiply(IntLanes acc[TILE_M][TILE_VECS], const Staged *left, INPUT(int) right,
                     uint lane) {
    UNROLL_BY(QUAD_UNROLL) for (index_t q = 0; q < DEPTH / 4; q++) {
        if (AHEAD)
            prefetch_span(right + q * RHS_STEP + AHEAD / sizeof(int), TILE_N * sizeof(int));
        UNROLL for (int part = 0; part < PARTS; part++) {
            ivec b[TILE_VECS];
            UNROLL for (int j = 0; j < TILE_VECS; j++) {
                b[j] =
                    right_part(LOAD_BITS(int, right + q * RHS_STEP + j * VEC, RHS_ALIGNED), part);
            }
            UNROLL for (int i = 0; i < TILE_M; i++) {
                UNROLL for (int j = 0; j < TILE_VECS; j++) {
                    acc[i][j].all = dot_add(left->parts[i][part].quads[q], b[j], acc[i][j].all);
                }
            }
        }
    }
}
#  define ROW_TOTAL(own) (own)
#endif

// `m` is the work-item's first row, and `n` the tile's first column.
INLINE void compute_tile(Staged *left, INPUT(LHS_T) lhs, uchar zero, const Row rows[TILE_M],
                         INPUT(int) rhs, EPILOGUE_PARAMS, int batch, int m, int n, uint lane) {
    const int own_n = lane % LANES_N * VEC;
    rhs += rhs_column(batch, n);
    IntLanes acc[TILE_M][TILE_VECS];
    UNROLL for (int i = 0; i < TILE_M; i++) {
        UNROLL for (int j = 0; j < TILE_VECS; j++) {
            acc[i][j].all =
                OFFSET_FACTOR(zero) * LOAD_BITS(int, rhs + own_n + j * VEC_STEP, RHS_ALIGNED);
        }
        if (!ONE_STEP)
            left->totals[i] = 0;
    }
    UNROLL_BY(STEP_UNROLL) for (uint k = 0; k < (ONE_STEP ? 1 : OPAQUE(K)); k += STEP_K) {
        if (!ONE_STEP)
            stage(left, lhs, zero, rows, k + lane % LANES_N * DEPTH);
        multiply(acc, left, rhs + (index_t)(1 + k / 4) * RHS_STEP, lane);
    }
    UNROLL for (int i = 0; i < TILE_M; i++) {
        const int row = OPAQUE(m) + i * LANES_M;
        const int row_term =
            RHS_ZERO != 0 ? RHS_ZERO * (ROW_TOTAL(left->totals[i]) - LEFT_SHIFT * K) : 0;
        UNROLL for (int j = 0; j < TILE_VECS; j++) {
            const int column = n + own_n + j * VEC_STEP;
            if ((KNOWN(M % TILE_ROWS == 0) || row < M) && (N % TILE_N == 0 || column < N))
                finish(EPILOGUE_ARGS, TO_VEC(acc[i][j].all - row_term), batch, row, column);
        }
    }
}

kernel void gemm_lowp(INPUT(LHS_T) lhs, INPUT(int) rhs, ZERO_PARAM EPILOGUE_PARAMS) {
    const uchar zero = GIVEN_ZERO;
    const uint id = (uint)get_global_id(0) / (LANES_M * LANES_N);
    const uint lane = (uint)get_global_id(0) % (LANES_M * LANES_N);
    if (!in_window(WINDOW, id))
        return;
    const int4 block = window_step(WINDOW, id);
    const int n_end = min((block.x + 1) * BLOCK_N, N), m_end = min((block.y + 1) * BLOCK_M, M);
    UNROLL_BY(1) for (int m0 = block.y * BLOCK_M; m0 < m_end; m0 += TILE_ROWS) {
        const int m = m0 + lane / LANES_N;
        Row rows[TILE_M];
        Staged left;
        // A ragged tile computes its last row again, and stores it once.
        UNROLL for (int i = 0; i < TILE_M; i++) {
            const int row = m + i * LANES_M;
            rows[i] = lhs_row(block.z, KNOWN(M % TILE_ROWS == 0) ? row : min(row, M - 1));
            left.totals[i] = 0;
        }
        if (ONE_STEP)
            stage(&left, lhs, zero, rows, lane % LANES_N * DEPTH);
        UNROLL_BY(1) for (int n = block.x * BLOCK_N; n < n_end; n += TILE_N) {
            compute_tile(&left, lhs, zero, rows, rhs, EPILOGUE_ARGS, block.z, m, n, lane);
        }
    }
}
