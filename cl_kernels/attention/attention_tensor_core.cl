// Attention on NVIDIA's tensor cores: F16, with float scores and accumulators.
//
// A work-group takes 16 * WARPS rows of one head, and TILE_VALUES of the result's columns. Tiles of
// keys and values stream through a ring of STAGES buffers by asynchronous copies. The values run
// one stage behind their keys, so that with WARPGROUPS the tensor cores work during the softmax:
//
//     stage          keys 0        keys 1, values 0        keys 2, values 1        values 2
//     tensor cores   scores 0      scores 1   acc 0        scores 2   acc 1        acc 2
//     the rest         softmax 0            softmax 1               softmax 2
//
// Defines: those of attention.h; WARPS, a multiple of 4; STAGES; WARPGROUPS, 1 for Hopper's wgmma
// and 0 for mma.sync; TILE_KEYS and TILE_VALUES, multiples of 16, or of 64 with WARPGROUPS.
// VEC is 8, and divides HEAD_SIZE and VALUE_SIZE.

#include "attention_fragments.h"

#define TILE_ROWS (16 * WARPS)
#define SLICES CEIL_DIV(VALUE_SIZE, TILE_VALUES)
#define SCORES (TILE_KEYS / 2)

// A positive scale keeps the scores in order, so it can wait for the multiply-add before exp2.
// Masked scores may be the lowest float, which must meet the peak before it meets log2(e).
#define SCALES_LATE (!MASKED && !CAPPED && SCALE > 0)

// The results leave through local memory, to be stored as whole vectors.
#define RESULT_BYTES (TILE_VALUES * 2 + 16)

// A lane's two rows.
typedef struct {
    float peak[2], total[2], shrink[2];
    int2 visible[2];
    MaskRow mask[2];
} Rows;

INLINE void load_queries(uint *queries, INPUT(T) row, int which, uint lane) {
    UNROLL for (int column = 0; column < DEPTH; column += 8) {
        INPUT(T) pair = row + column + lane % 4 * 2;
        queries[column / 4 + which] = column >= HEAD_SIZE ? 0
                                      : ALIGNED           ? *(const global uint *)pair
                                                          : upsample(pair[1], pair[0]);
    }
}

// Four lanes copy a row to its place in the first block of 64 columns, and in the later ones.
INLINE void copy_queries(local uchar *to, INPUT(T) row, uint lane) {
    UNROLL for (int first = 0; first < DEPTH / VEC; first += 4) {
        const uint chunk = first + lane % 4;
        const bool valid = chunk * VEC < HEAD_SIZE;
        *(local Stored *)(to + chunk / 8 * QUERY_BLOCK_BYTES + (chunk % 8 ^ lane / 4) * 16) =
            valid ? LOAD_BITS(T, row + chunk * VEC, ALIGNED) : (Stored)0;
    }
}

#define FOUR_half(p) vloada_half4(0, (const global half *)(p))
#define FOUR_float(p) (*(const global float4 *)(p))
#define FOUR_uchar(p) convert_float4(*(const global uchar4 *)(p))

// The mask's entries for a lane's scores, whose first key is k. `in_fours` says that they all
// exist, and lie in aligned vectors.
INLINE void load_mask(float *entries, const Rows *rows, int k, int keys, int step, bool in_fours) {
    if (in_fours) {
        UNROLL for (int i = 0; i < SCORES; i += 8) {
            UNROLL for (int r = 0; r < 2; r++) {
                const float4 four = JOIN(FOUR_, MASK_T)(rows->mask[r] + k + KEY_OF(i));
                float *own = entries + i + 2 * r;
                own[0] = four.x, own[1] = four.y, own[4] = four.z, own[5] = four.w;
            }
        }
    } else {
        UNROLL for (int i = 0; i < SCORES; i++) {
            const uint at = min(k + KEY_OF(i), keys - 1) * step;
            entries[i] = LOAD_SCALAR(MASK_T, rows->mask[ROW_OF(i)] + at);
        }
    }
}

// Turns scores into terms. Only a tile `on_edge` has keys that some row does not see.
INLINE void softmax(float *scores, const float *entries, Rows *rows, int k, bool on_edge) {
    UNROLL for (int i = 0; i < SCORES; i++) {
        if (!SCALES_LATE)
            scores[i] = APPLY_CAP(SCALE * scores[i]);
        if (MASKED)
            scores[i] = APPLY_MASK(scores[i], entries[i]);
    }
    if (on_edge) {
        UNROLL for (int i = 0; i < SCORES; i++) {
            const int2 seen = rows->visible[ROW_OF(i)] - k;
            scores[i] = KEY_OF(i) >= seen.x && KEY_OF(i) < seen.y ? scores[i] : -INFINITY;
        }
    }
    const float factor = SCALES_LATE ? SCALE * M_LOG2E_F : M_LOG2E_F;
    float shift[2];
    UNROLL for (int r = 0; r < 2; r++) {
        float2 peaks = rows->peak[r];
        UNROLL for (int i = 2 * r; i < SCORES; i += 4) {
            peaks = fmax(peaks, (float2)(scores[i], scores[i + 1]));
        }
        float peak = fmax(peaks.x, peaks.y);
        peak = fmax(peak, from_lane(peak, 1));
        peak = fmax(peak, from_lane(peak, 2));
        shift[r] = SHIFT(peak);
        rows->shrink[r] = quick_exp2((rows->peak[r] - shift[r]) * factor);
        rows->total[r] *= rows->shrink[r];
        rows->peak[r] = peak;
    }
    UNROLL for (int i = 0; i < SCORES; i++) {
        const float own = shift[ROW_OF(i)];
        scores[i] = quick_exp2(SCALES_LATE ? fma(scores[i], factor, -own * factor)
                                           : (scores[i] - own) * factor);
        rows->total[ROW_OF(i)] += scores[i];
    }
}

INLINE void round_terms(uint *terms, const float *scores) {
    UNROLL for (int i = 0; i < SCORES / 2; i++) {
        terms[i] = to_halves(scores[2 * i], scores[2 * i + 1]);
    }
}

INLINE WITH_BARRIER void await_stage(void) {
    AWAIT_COPIES(STAGES - 2);
    if (WARPGROUPS)
        publish_tiles();
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE void put_results(local uchar *results, const float *acc, const Rows *rows, Extents extents,
                        uint lane) {
    UNROLL for (int r = 0; r < 2; r++) {
        float total = rows->total[r];
        total += from_lane(total, 1);
        total += from_lane(total, 2);
        const float factor = 1 / total;
        local uint *own = (local uint *)(results + (lane / 4 + 8 * r) * RESULT_BYTES) + lane % 4;
        UNROLL for (int i = 0; i < TILE_VALUES / 2; i += 4) {
            const uint pair = to_halves(acc[i + 2 * r] * factor, acc[i + 2 * r + 1] * factor);
            own[i] = gives_zeros(extents, total) ? 0 : pair;
        }
    }
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
attention_tensor_core(ATTENTION_PARAMS, const Window window) {
    local uchar ring[MAX_OF(STAGES * STAGE_BYTES + QUERY_BYTES, TILE_ROWS * RESULT_BYTES)]
        __attribute__((aligned(1024)));
    const int4 step = window_step(window, get_group_id(0));
    const int item = step.z, head = step.y / SLICES, first_column = step.y % SLICES * TILE_VALUES;
    // Causal rows have more keys the lower they lie, and the longest work should start first.
    const int first_row = (CEIL_DIV(ROWS, TILE_ROWS) - 1 - step.x) * TILE_ROWS;
    const uint id = get_local_id(0) % GROUP_SIZE, warp = id / WARP, lane = id % WARP;
    key += head_start(key_heads, item, head);
    value += head_start(value_heads, item, head) + first_column;

    const int2 top = visible_keys(extents, first_row);
    const int2 bottom = visible_keys(extents, min(first_row + TILE_ROWS, ROWS) - 1);
    const int start = top.x / TILE_KEYS * TILE_KEYS, end = bottom.y;

    // The stage that holds the keys from `first`.
#define STAGE(first) (ring + (uint)((first) - start) / TILE_KEYS % STAGES * STAGE_BYTES)
#define START_STAGE(first)                                                                         \
    do {                                                                                           \
        if ((first) < end)                                                                         \
            start_tile(STAGE(first), key, key_heads.s3, first, end, DEPTH, HEAD_SIZE, id);         \
        if ((first) > start && (first) - TILE_KEYS < end)                                          \
            start_tile(STAGE(first) + KEY_BYTES, value, value_heads.s3, (first) - TILE_KEYS, end,  \
                       TILE_VALUES, VALUE_SIZE - first_column, id);                                \
        commit_copies();                                                                           \
    } while (0)
    UNROLL for (int ahead = 0; ahead < STAGES - 1; ahead++) {
        START_STAGE(start + ahead * TILE_KEYS);
    }

    Rows rows;
    uint queries[DEPTH / 4], terms[SCORES / 2];
    float acc[TILE_VALUES / 2], scores[SCORES], entries[SCORES];
    UNROLL for (int r = 0; r < 2; r++) {
        // Spare rows repeat the last one, and are not stored.
        const int row = min(first_row + (int)(warp * 16 + lane / 4) + 8 * r, ROWS - 1);
        INPUT(T) own = query + row_start(query_heads, item, head, row);
        local uchar *place = ring + STAGES * STAGE_BYTES;
        if (LOCAL_QUERIES) {
            copy_queries(place + (warp * 16 + lane / 4 + 8 * r) * ROW_BYTES, own, lane);
            queries[0] = shared_address(place) + warp / 4 * 64 * ROW_BYTES;
        } else {
            load_queries(queries, own, r, lane);
        }
        rows.peak[r] = -INFINITY;
        rows.total[r] = 0;
        rows.visible[r] = visible_keys(extents, row);
        rows.mask[r] = MASK_ROW(item, head, row);
    }
    UNROLL for (int i = 0; i < TILE_VALUES / 2; i++) {
        acc[i] = 0;
    }
#if MASKED
    const bool in_fours =
        MASK_STEP == 1 && (mask_heads.s0 | mask_heads.s1 | mask_heads.s2 | mask_heads.s3) % 4 == 0;
#else
    const bool in_fours = false;
#endif

    // What follows the start of a tile's scores, while `pending` later products run.
#define FINISH_SCORES(first, pending)                                                              \
    do {                                                                                           \
        const int k = (first) + lane % 4 * 4;                                                      \
        if (MASKED)                                                                                \
            load_mask(entries, &rows, k, KEYS, MASK_STEP,                                          \
                      in_fours && (first) + TILE_KEYS <= KEYS);                                    \
        START_STAGE((first) + (STAGES - 1) * TILE_KEYS);                                           \
        AWAIT_RESULTS(pending, scores);                                                            \
        softmax(scores, entries, &rows, k, (first) < bottom.x || (first) + TILE_KEYS > top.y);     \
    } while (0)

    if (start < end) {
        await_stage();
        score(scores, queries, shared_address(ring), lane);
        FINISH_SCORES(start, 0);
        round_terms(terms, scores);
        int first = start + TILE_KEYS;
        UNROLL_BY(1) for (; first < end; first += TILE_KEYS) {
            await_stage();
            score(scores, queries, shared_address(STAGE(first)), lane);
            accumulate(acc, terms, shared_address(STAGE(first)), lane);
            FINISH_SCORES(first, 1);
            // Peaks soon stop rising. The branch also keeps ptxas from waiting before the softmax.
            if (in_any_lane(rows.shrink[0] != 1 || rows.shrink[1] != 1)) {
                AWAIT_RESULTS(0, acc);
                UNROLL for (int i = 0; i < TILE_VALUES / 2; i++) {
                    acc[i] *= rows.shrink[ROW_OF(i)];
                }
            }
            AWAIT_RESULTS(0, acc);
            round_terms(terms, scores);
        }
        await_stage();
        accumulate(acc, terms, shared_address(STAGE(first)), lane);
        AWAIT_RESULTS(0, acc);
    }

    barrier(CLK_LOCAL_MEM_FENCE);
    local uchar *results = ring + warp * 16 * RESULT_BYTES;
    put_results(results, acc, &rows, extents, lane);
    sync_warp();
    UNROLL for (int i = 0; i < 16 * TILE_VALUES / VEC; i += WARP) {
        const uint down = (i + lane) / (TILE_VALUES / VEC),
                   chunk = (i + lane) % (TILE_VALUES / VEC);
        const int row = first_row + warp * 16 + down, column = first_column + chunk * VEC;
        if (row >= ROWS || column >= VALUE_SIZE)
            continue;
        const uint4 result = *(local uint4 *)(results + down * RESULT_BYTES + chunk * 16);
        OUTPUT(T) to = dst + row_start(dst_heads, item, head, row) + column;
        if (ALIGNED)
            *(global uint4 *)to = result;
        else
            VSTORE(as_ushort8(result), to);
    }
}
