// Attention on a CPU: a work-item takes a block of rows of one head, and shares nothing.
//
// Each row of queries is a lane. So the softmax never looks across lanes, and only the queries and
// the results are transposed, once. Both products are the same register tile of STRIP broadcast
// values by VECTORS vectors:
//
//     scores [keys][lanes]    =  keys [keys][depth]       x  queries [depth][lanes]
//     acc    [columns][lanes] +=  values [keys][columns]^T  x  scores  [keys][lanes]
//
// Each tile of keys and values is copied once, as reals, and all the block's rows pass over it.
//
// Defines: those of attention.h; STRIP, VECTORS; TILE_KEYS, a multiple of VEC and of STRIP;
// TILE_ROWS, a multiple of VEC, and the most that `block_rows` may be. VEC is at least 4.

#include "attention.h"

#define HEAD_VECTORS CEIL_DIV(HEAD_SIZE, VEC)
#define VALUE_STRIPS CEIL_DIV(VALUE_SIZE, STRIP)
#define VALUE_VECTORS CEIL_DIV(STRIP *VALUE_STRIPS, VEC)
#define LANE(v, i) ((const real *)&(v))[i]

// The `count` keys from `first`. Columns past a head's last are zero.
typedef struct {
    vec keys[TILE_KEYS][HEAD_VECTORS], values[TILE_KEYS][VALUE_VECTORS];
    int first, count;
} Tile;

// VEC rows. Lanes past the block's last row repeat it.
typedef struct {
    vec query[HEAD_VECTORS * VEC], acc[VALUE_VECTORS * VEC];
    vec total, peak;
    int2 visible[VEC];
    MaskRow mask[VEC];
} Rows;

// Each round sorts the even lanes of two vectors from the odd ones. Oclgrind crashes on `.even`.
INLINE void transpose_square(vec square[VEC]) {
    UNROLL_BY(1) for (int round = 1; round < VEC; round *= 2) {
        vec sorted[VEC];
        UNROLL for (int i = 0; i < VEC; i++) {
            const Lanes low = {square[2 * i % VEC]}, high = {square[2 * i % VEC + 1]};
            Lanes both;
            UNROLL for (int x = 0; x < VEC / 2; x++) {
                both.lane[x] = low.lane[2 * x + 2 * i / VEC];
                both.lane[VEC / 2 + x] = high.lane[2 * x + 2 * i / VEC];
            }
            sorted[i] = both.all;
        }
        UNROLL for (int i = 0; i < VEC; i++) square[i] = sorted[i];
    }
}

// Fills the last strip by repeating the last key, whose spare scores are replaced.
INLINE void pack(Tile *tile, INPUT(T) key, index_t key_stride, INPUT(T) value,
                 index_t value_stride) {
    UNROLL_BY(1) for (int k = 0; k < CEIL_DIV(tile->count, STRIP) * STRIP; k++) {
        const int row = tile->first + min(k, tile->count - 1);
        UNROLL for (int n = 0; n < HEAD_VECTORS; n++) {
            tile->keys[k][n] = load_columns(key + row * key_stride, n * VEC, HEAD_SIZE);
        }
        UNROLL for (int n = 0; n < VALUE_VECTORS; n++) {
            tile->values[k][n] = load_columns(value + row * value_stride, n * VEC, VALUE_SIZE);
        }
    }
}

// sums[r][n] = the sum over k of a[r * a_steps.x + k * a_steps.y] * b[n * b_steps.x + k *
// b_steps.y]
INLINE void multiply(vec sums[STRIP][VECTORS], const real *a, const int2 a_steps, const vec *b,
                     const int2 b_steps, int depth, const int width) {
    UNROLL for (int i = 0; i < STRIP * VECTORS; i++) sums[i / VECTORS][i % VECTORS] = 0;
    UNROLL_BY(2) for (int k = 0; k < depth; k++, a += a_steps.y, b += b_steps.y) {
        UNROLL for (int i = 0; i < STRIP * VECTORS; i++) {
            const int r = i / VECTORS, n = i % VECTORS;
            if (n < width)
                sums[r][n] += a[r * a_steps.x] * b[n * b_steps.x];
        }
    }
}

INLINE void score_keys(vec scores[][VECTORS], const Rows *rows, const Tile *tile, int count,
                       const int width) {
    UNROLL_BY(1) for (int k = 0; k < count; k += STRIP) {
        vec sums[STRIP][VECTORS];
        multiply(sums, (const real *)tile->keys[k], (int2)(HEAD_VECTORS * VEC, 1), rows->query,
                 (int2)(sizeof(Rows) / sizeof(vec), 1), HEAD_SIZE, width);
        UNROLL for (int i = 0; i < STRIP * VECTORS; i++) {
            const int r = i / VECTORS, n = i % VECTORS;
            if (n < width)
                scores[k + r][n] = sums[r][n];
        }
    }
}

// Adds the values, weighted by the terms, to accumulators that first shrink.
INLINE void weigh_values(Rows *rows, const vec terms[][VECTORS], const vec shrink[VECTORS],
                         const Tile *tile, int count, const int width) {
    UNROLL_BY(1) for (int column = 0; column < VALUE_SIZE; column += STRIP) {
        vec sums[STRIP][VECTORS];
        multiply(sums, (const real *)tile->values + column, (int2)(1, VALUE_VECTORS * VEC),
                 terms[0], (int2)(1, VECTORS), count, width);
        UNROLL for (int i = 0; i < STRIP * VECTORS; i++) {
            const int r = i / VECTORS, n = i % VECTORS;
            if (n < width)
                rows[n].acc[column + r] = rows[n].acc[column + r] * shrink[n] + sums[r][n];
        }
    }
}

INLINE vec mask_at(MaskRow mask, index_t step, int k, int keys) {
    if (step == 1)
        return LOAD_SOME(MASK_T, mask + k, keys - k, false);
    return GATHER(MASK_T, mask + k * step, step, keys - k);
}

// This and the next two take one vector of rows, whose scores are VECTORS apart. A mask of padding
// is the same for all rows, and leaves most keys as they are.
INLINE void apply_mask(vec *scores, const Rows *rows, int first, int count, int step, bool shared) {
    UNROLL_BY(1) for (int start = 0; start < count; start += VEC) {
        vec entries[VEC];
        UNROLL_BY(1) for (int i = 0; i < (shared ? 1 : VEC); i++) {
            entries[i] = mask_at(rows->mask[i], step, first + start, first + count);
        }
        if (!shared)
            transpose_square(entries);
        else if (all(LEAVES_SCORE(entries[0])))
            continue;
        UNROLL_BY(1) for (int k = 0; k < min(VEC, count - start); k++) {
            const vec entry = shared ? (vec)(LANE(entries[0], k)) : entries[k];
            scores[(start + k) * VECTORS] = APPLY_MASK(scores[(start + k) * VECTORS], entry);
        }
    }
}

INLINE void hide(vec *scores, const Rows *rows, int first, int count) {
    const int seen = rows->visible[VEC - 1].x <= first ? max(rows->visible[0].y - first, 0) : 0;
    if (seen >= count) // All the rows see all the keys.
        return;
    Lanes from, to;
    UNROLL for (int i = 0; i < VEC; i++) {
        from.lane[i] = rows->visible[i].x - first;
        to.lane[i] = rows->visible[i].y - first;
    }
    for (int k = seen; k < count; k++) {
        const vec key = k;
        scores[k * VECTORS] =
            key >= from.all && key < to.all ? scores[k * VECTORS] : (vec)(-INFINITY);
    }
}

// Turns the scores into terms under the rows' new peak. Returns what the earlier terms shrink by.
INLINE vec exponentiate(vec *scores, Rows *rows, int count) {
    UNROLL_BY(1) for (int k = count; k % STRIP != 0; k++) scores[k * VECTORS] = -INFINITY;
    vec peak = rows->peak;
    UNROLL_BY(1) for (int k = 0; k < count; k += STRIP) {
        vec highest = -INFINITY; // Apart, so that no strip waits for the one before it.
        UNROLL for (int r = 0; r < STRIP; r++) highest = MAX_OF(scores[(k + r) * VECTORS], highest);
        peak = MAX_OF(highest, peak);
    }
    const vec shift = SHIFT(peak), shrink = quick_exp(rows->peak - shift);
    vec total = 0;
    UNROLL_BY(2) for (int k = 0; k < count; k++) {
        total += scores[k * VECTORS] = quick_exp(scores[k * VECTORS] - shift);
    }
    rows->total = rows->total * shrink + total;
    rows->peak = peak;
    return shrink;
}

// Adds a tile to `width` vectors of rows, which is VECTORS or 1.
INLINE void attend(Rows *rows, int width, const Tile *tile, int mask_step, bool shared_mask) {
    const int count = min(tile->count, rows[width - 1].visible[VEC - 1].y - tile->first);
    if (count <= 0 || rows->visible[0].x >= tile->first + count)
        return;
    vec scores[TILE_KEYS][VECTORS];
    if (width == 1)
        score_keys(scores, rows, tile, count, 1);
    else
        score_keys(scores, rows, tile, count, VECTORS);
    vec shrink[VECTORS];
    UNROLL_BY(1) for (int n = 0; n < width; n++) {
        for (int k = 0; CAPPED && k < count; k++)
            scores[k][n] = APPLY_CAP(scores[k][n]);
        if (MASKED)
            apply_mask(scores[0] + n, rows + n, tile->first, count, mask_step, shared_mask);
        hide(scores[0] + n, rows + n, tile->first, count);
        shrink[n] = exponentiate(scores[0] + n, rows + n, count);
    }
    if (width == 1)
        weigh_values(rows, scores, shrink, tile, count, 1);
    else
        weigh_values(rows, scores, shrink, tile, count, VECTORS);
}

kernel __attribute__((reqd_work_group_size(1, 1, 1))) void
attention_registers(ATTENTION_PARAMS, const int block_rows, const Window window) {
    const int4 step = window_step(window, get_group_id(0));
    const int item = step.z, head = step.y, first_row = step.x * block_rows;
    const int height = min(block_rows, ROWS - first_row), vectors = CEIL_DIV(height, VEC);

    Rows block[TILE_ROWS / VEC];
    UNROLL_BY(1) for (int n = 0; n < vectors; n++) {
        Rows *rows = block + n;
        UNROLL_BY(1) for (int i = 0; i < VEC; i++) {
            const int row = first_row + min(n * VEC + i, height - 1);
            INPUT(T) own = query + row_start(query_heads, item, head, row);
            UNROLL for (int column = 0; column < HEAD_SIZE; column += VEC) {
                rows->query[column + i] = SCALE * load_columns(own, column, HEAD_SIZE);
            }
            UNROLL for (int column = 0; column < VALUE_VECTORS * VEC; column += VEC) {
                rows->acc[column + i] = 0;
            }
            rows->visible[i] = visible_keys(extents, row);
            rows->mask[i] = MASK_ROW(item, head, row);
        }
        UNROLL_BY(1) for (int column = 0; column < HEAD_SIZE; column += VEC) {
            transpose_square(rows->query + column);
        }
        rows->total = 0;
        rows->peak = -INFINITY;
    }

    Tile tile;
    const int end = block[vectors - 1].visible[VEC - 1].y;
    for (tile.first = block->visible[0].x; tile.first < end; tile.first += TILE_KEYS) {
        tile.count = min(TILE_KEYS, end - tile.first);
        pack(&tile, key + head_start(key_heads, item, head), key_heads.s3,
             value + head_start(value_heads, item, head), value_heads.s3);
        for (int n = 0, width; n < vectors; n += width) {
            width = n + VECTORS <= vectors ? VECTORS : 1;
            attend(block + n, width, &tile, MASK_STEP, ROWS_SHARE_MASK);
        }
    }

    UNROLL_BY(1) for (int n = 0; n < vectors; n++) {
        Rows *rows = block + n;
        UNROLL_BY(1) for (int column = 0; column < VALUE_SIZE; column += VEC) {
            transpose_square(rows->acc + column);
        }
        UNROLL_BY(1) for (int i = 0; i < min(VEC, height - n * VEC); i++) {
            OUTPUT(T) own = dst + row_start(dst_heads, item, head, first_row + n * VEC + i);
            const real total = LANE(rows->total, i);
            UNROLL for (int column = 0; column < VALUE_SIZE; column += VEC) {
                const vec result =
                    gives_zeros(extents, total) ? 0 : rows->acc[column + i] * (1 / total);
                STORE_SOME(T, result, own + column, VALUE_SIZE - column, ALIGNED);
            }
        }
    }
}
