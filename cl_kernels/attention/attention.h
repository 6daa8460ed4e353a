// What the attention kernels share. For each head they compute
//
//     dst = softmax(SCALE * query key^T, masked) value
//
// one tile of keys at a time. Each row keeps the peak of its scores so far, the total of
// exp(score - peak), and accumulators of the values weighted by those terms. When the peak rises,
// the total and the accumulators shrink to match, so the scores are never stored.
//
// The GROUP query heads that share a head of keys take turns down the rows, so that one pass over
// the keys serves them all: row r is query r / GROUP of the group's head r % GROUP.
//
// Defines:
//   HEAD_SIZE, VALUE_SIZE   the columns of one head of queries and keys, and of values
//   GROUP, SCALE
//   SOFT_CAP                present if tanh squeezes the scaled scores to within this size
//   MASK_T                  present if there is a mask. A float is added to its score, and a
//                           uchar of 0 replaces the score with MASKED_SCORE.
//   ZERO_IF_MASKED          1 if a row whose every key is masked gives zeros, and not NaN
//   ZERO_IF_NAN             1 if a row whose softmax is NaN does so too
//   ALIGNED                 1 if every row of every head starts on a vector's boundary

#include "transcendentals.h"
#include "window.h"

// Where heads lie: (offset, stride of an item, of a head, of a row). Columns are neighbours.
typedef int4 Heads;

// (rows, keys, lowest, highest): query i sees the keys from i + lowest to i + highest.
typedef int4 Extents;
#define ROWS extents.s0
#define KEYS extents.s1

#ifdef MASK_T
#  define MASKED 1
// `mask_steps` is (the items after which the mask repeats, the stride of a key).
#  define MASK_PARAMS INPUT(MASK_T) mask, const Heads mask_heads, const int2 mask_steps,
#  define MASK_ROW(item, head, row) (mask + row_start(mask_heads, (item) % mask_steps.x, head, row))
#  define MASK_STEP mask_steps.y
#  define ROWS_SHARE_MASK (mask_heads.s3 == 0 && (GROUP == 1 || mask_heads.s2 == 0))
#else
#  define MASKED 0
#  define MASK_PARAMS
#  define MASK_T T
#  define MASK_ROW(item, head, row) 0
#  define MASK_STEP 0
#  define ROWS_SHARE_MASK true
#endif

#define ATTENTION_PARAMS                                                                           \
    INPUT(T)                                                                                       \
    query, const Heads query_heads, INPUT(T) key, const Heads key_heads, INPUT(T) value,           \
        const Heads value_heads, MASK_PARAMS OUTPUT(T) dst, const Heads dst_heads,                 \
        const Extents extents

typedef const global BITS(MASK_T) * MaskRow;
#define SCALAR_uchar(p) (*(p))

// For reals and for vectors of them.
#ifdef SOFT_CAP
#  define CAPPED 1
#  define APPLY_CAP(score) (SOFT_CAP * tanh((score) / SOFT_CAP))
#else
#  define CAPPED 0
#  define APPLY_CAP(score) (score)
#endif
#ifdef MASKED_SCORE
#  define APPLY_MASK(score, entry) ((entry) != 0 ? (score) : MASKED_SCORE)
#  define LEAVES_SCORE(entry) ((entry) != 0)
#else
#  define APPLY_MASK(score, entry) ((score) + (entry))
#  define LEAVES_SCORE(entry) ((entry) == 0)
#endif

// What is taken from the scores before exp. Until a row meets a key, its terms must be 0, not NaN.
#define SHIFT(peak) ((peak) == (real)(-INFINITY) ? (real)0 : (peak))

// `head` counts the heads of the keys, here and in row_start.
INLINE index_t head_start(Heads heads, index_t item, index_t head) {
    return heads.s0 + item * heads.s1 + head * heads.s2;
}

INLINE index_t row_start(Heads heads, int item, int head, uint row) {
    return head_start(heads, item, head * GROUP + row % GROUP) + (index_t)(row / GROUP) * heads.s3;
}

// The keys that a row sees, as (first, end). Neither falls from one row to the next.
INLINE int2 visible_keys(Extents extents, uint row) {
    const int position = row / GROUP;
    return (int2)(max(position + extents.s2, 0), min(position + extents.s3 + 1, KEYS));
}

// The vector at `column` of a row of `size` columns, with zeros past the row's end.
INLINE vec load_columns(INPUT(T) row, int column, const int size) {
    if (column + VEC <= size)
        return LOAD(T, row + column, ALIGNED);
    Lanes last;
    last.all = 0;
    UNROLL for (int i = 0; i < size % VEC; i++) {
        if (column < size)
            last.lane[i] = LOAD_SCALAR(T, row + column + i);
    }
    return last.all;
}

// The total is 0 if every key is masked, and NaN if a score is NaN or infinite. With no keys at
// all, the result is an empty sum.
INLINE bool gives_zeros(Extents extents, real total) {
    return KEYS == 0 || (ZERO_IF_MASKED && total == 0) || (ZERO_IF_NAN && total != total);
}
