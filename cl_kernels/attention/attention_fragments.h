// The two products of attention_tensor_core.cl, and the tiles in local memory that they read.
//
// A stage holds a tile of keys and then one of values, each as blocks of 64 columns whose rows are
// swizzled as in tensor_stage.h. The left sides and the results stay in registers, but that
// warpgroups read long queries from local memory, after the stages.
//
// A warp has 16 rows. Of every 16 columns of a result, a lane holds eight accumulators:
//
//                      columns 2q, 2q + 1    columns 2q + 8, 2q + 9      q is lane % 4
//     row lane / 4            0, 1                   4, 5
//     8 rows below            2, 3                   6, 7
//
// Taken in pairs, that is also how a left side lies, so the scores feed the second product where
// they are. The order of the keys is free, and they are staged so that a lane's four columns are
// the keys 4q to 4q + 3. It then reads its part of a mask as one vector.

#include "attention.h"
#include "ptx.h"

#define GROUP_SIZE (WARPS * WARP)
#define DEPTH (CEIL_DIV(HEAD_SIZE, 16) * 16)
#define ROW_BYTES 128
#define BLOCK_BYTES (TILE_KEYS * ROW_BYTES)
#define KEY_BYTES (CEIL_DIV(DEPTH, 64) * BLOCK_BYTES)
#define STAGE_BYTES (KEY_BYTES + CEIL_DIV(TILE_VALUES, 64) * BLOCK_BYTES)
#define LOCAL_QUERIES (WARPGROUPS && DEPTH > 128)
#define QUERY_BLOCK_BYTES (16 * WARPS * ROW_BYTES)
#define QUERY_BYTES (LOCAL_QUERIES ? CEIL_DIV(DEPTH, 64) * QUERY_BLOCK_BYTES : 0)

// Of a lane's i-th accumulator: which of its two rows, and how far past 4q its key is.
#define ROW_OF(i) ((i) / 2 % 2)
#define KEY_OF(i) ((i) / 8 * 16 + (i) / 4 % 2 * 2 + (i) % 2)

// Where a chunk of eight columns lies in a tile.
INLINE uint swizzled(uint row, uint chunk) {
    return chunk / 8 * BLOCK_BYTES + row * ROW_BYTES + (chunk % 8 ^ row % 8) * 16;
}

// Starts to copy `width` columns of the keys from `first`, with zeros past `end` and `columns`.
INLINE void start_tile(local uchar *tile, INPUT(T) head, uint stride, int first, int end,
                       const int width, int columns, uint id) {
    const uint row = id / 8, chunk = id % 8;
    const int own = first + (row & ~14 | (row & 6) << 1 | (row & 8) >> 2);
    INPUT(T) from = head + (ulong)own * stride + chunk * VEC;
    UNROLL for (int down = 0; down < TILE_KEYS; down += GROUP_SIZE / 8) {
        UNROLL for (int across = 0; across < width; across += 64) {
            if (row + down >= TILE_KEYS || across + chunk * VEC >= width)
                continue;
            const bool valid = own < end - down && across + chunk * VEC < columns;
            local uchar *to = tile + swizzled(row, chunk) + swizzled(down, across / 8);
            if (ALIGNED)
                copy_async(shared_address(to), from + (ulong)down * stride + across, valid, false);
            else
                *(local Stored *)to =
                    valid ? VLOAD(from + (ulong)down * stride + across) : (Stored)0;
        }
    }
}

#if WARPGROUPS
// These two only start their products: AWAIT_PRODUCTS ends them. With LOCAL_QUERIES, `queries`
// holds the address of the warpgroup's.
INLINE void score(float *scores, const uint *queries, uint stage, uint lane) {
    const ulong keys = tile_descriptor(stage, 16);
    begin_products();
#  if LOCAL_QUERIES
    const ulong rows = tile_descriptor(queries[0], 16);
    WGMMA(TILE_KEYS, scores, rows, keys, REPLACE, B_BY_COLUMNS);
    UNROLL for (int k = 16; k < DEPTH; k += 16) {
        WGMMA(TILE_KEYS, scores, rows + (k / 64 * QUERY_BLOCK_BYTES + k % 64 * 2) / 16,
              keys + swizzled(0, k / 8) / 16, ADD, B_BY_COLUMNS);
    }
#  else
    WGMMA_FROM_REGISTERS(TILE_KEYS, scores, queries, keys, REPLACE, B_BY_COLUMNS);
    UNROLL for (int k = 16; k < DEPTH; k += 16) {
        WGMMA_FROM_REGISTERS(TILE_KEYS, scores, (queries + k / 4), keys + swizzled(0, k / 8) / 16,
                             ADD, B_BY_COLUMNS);
    }
#  endif
    commit_products();
}

INLINE void accumulate(float *acc, const uint *terms, uint stage, uint lane) {
    const ulong values = tile_descriptor(stage + KEY_BYTES, BLOCK_BYTES);
    begin_products();
    UNROLL for (int k = 0; k < TILE_KEYS; k += 16) {
        WGMMA_FROM_REGISTERS(TILE_VALUES, acc, (terms + k / 4), values + swizzled(k, 0) / 16, ADD,
                             B_BY_ROWS);
    }
    commit_products();
}

// Waits until only the last `pending` products are running, after which `results` may be used.
#  define AWAIT_RESULTS(pending, results)                                                          \
      do {                                                                                         \
          AWAIT_PRODUCTS(pending);                                                                 \
          UNROLL for (int i_ = 0; i_ < sizeof(results) / sizeof(float); i_++) PIN(results[i_]);    \
      } while (0)
#else
INLINE void score(float *scores, const uint *queries, uint stage, uint lane) {
    UNROLL for (int i = 0; i < TILE_KEYS / 2; i++) {
        scores[i] = 0;
    }
    UNROLL for (int k = 0; k < DEPTH; k += 16) {
        UNROLL for (int n = 0; n < TILE_KEYS; n += 16) {
            uint b[4];
            LOAD_BLOCKS(b, stage + swizzled(n + lane / 16 * 8 + lane % 8, k / 8 + lane / 8 % 2),
                        "");
            mma_16x8(scores + n / 2, queries + k / 4, b);
            mma_16x8(scores + n / 2 + 4, queries + k / 4, b + 2);
        }
    }
}

INLINE void accumulate(float *acc, const uint *terms, uint stage, uint lane) {
    UNROLL for (int k = 0; k < TILE_KEYS; k += 16) {
        UNROLL for (int n = 0; n < TILE_VALUES; n += 16) {
            uint b[4];
            LOAD_BLOCKS(b, stage + KEY_BYTES + swizzled(k + lane % 16, n / 8 + lane / 16),
                        ".trans");
            mma_16x8(acc + n / 2, terms + k / 4, b);
            mma_16x8(acc + n / 2 + 4, terms + k / 4, b + 2);
        }
    }
}

#  define AWAIT_RESULTS(pending, results)
#endif
