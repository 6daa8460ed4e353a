// A matrix in local memory times weights that stream from global memory straight to registers.
//
// The product is cut into jobs. A job is `count` rows of one vector of columns, over one slice of
// k. With TENSOR_CORES a warp does 32 jobs together, in F16 or TF32. The matrix is then kept in
// its own type, and the weights are (columns, k) as the caller has them; otherwise they are packed
// as (k, columns).

#include "addressing.h"
#include "vectors.h"

// The sizes of a product, all known when it is compiled.
typedef struct {
    uint rows, count, columns, depth, slices;
} Product;

// A job's rows are row, row + row_step, ... They, and its column, may lie past the last.
typedef struct {
    uint row, row_step, column, slice;
} Job;

#if TENSOR_CORES
#  include "ptx.h"

typedef Stored Cell;
#  define TO_CELL(v) ENCODE(T, v)
#  define STORED_CELL(bits) (bits)
#  define FROM_CELL(cell) DECODE(T, cell)
// The values of k in a lane's load of 16 bytes, and in a block of four such loads.
#  define LANE_K (16 / (uint)sizeof(BITS(T)))
#  define BLOCK_K (4 * LANE_K)
#  define TF32 (LANE_K == 4)
// Row strides, in cells, that spread a warp's reads, or its writes, over all banks.
#  define READ_STRIDE(k) ((CEIL_DIV(k, BLOCK_K) | 1) * LANE_K)
#  define WRITE_STRIDE(k) ((CEIL_DIV(k, 16) | 1) * 4)

INLINE uint jobs_of(Product p) {
    return WARP * CEIL_DIV(p.columns, 16) * CEIL_DIV(p.rows, 8 * p.count) * p.slices;
}

INLINE Job job_at(Product p, uint job) {
    const uint lane = job % WARP, warp = job / WARP;
    const uint across = CEIL_DIV(p.columns, 16), down = CEIL_DIV(p.rows, 8 * p.count);
    return (Job){warp / across % down * 8 * p.count + lane / 4, 8,
                 warp % across * 16 + lane % 4 * VEC, warp / (across * down)};
}

INLINE uint4 load_words(INPUT(T) from) {
    return ALIGNED ? *(const global uint4 *)from : as_uint4(vload8(0, (const global ushort *)from));
}

INLINE uint4 as_factors(uint4 w) {
    return TF32 ? (uint4)(to_tf32(w.x), to_tf32(w.y), to_tf32(w.z), to_tf32(w.w)) : w;
}

// Two instructions take 16 columns by half a block. Any order of k gives the same sum, so each lane
// loads neighbours of both sides, and the columns are dealt out so that it ends with four
// neighbours.
INLINE void multiply(vec *acc, Product p, Job job, const local Cell *matrix, INPUT(T) weights,
                     Planes planes, uint first_column, uint columns) {
    const uint lane = get_local_id(0) % WARP;
    const uint blocks = CEIL_DIV(CEIL_DIV(p.depth, BLOCK_K), p.slices);
    const uint column = first_column + job.column / 16 * 16 + lane / 8 * 4 + lane / 4 % 2;
    UNROLL_BY(K_UNROLL) for (uint block = 0; block < blocks; block++) {
        const uint k = (job.slice * blocks + block) * BLOCK_K + lane % 4 * LANE_K;
        const bool valid = p.depth % (BLOCK_K * p.slices) == 0 || k < p.depth;
        uint4 b[2];
        UNROLL for (int j = 0; j < 2; j++) {
            INPUT(T)
            from = weights + row_across_planes(planes, min(column + 2 * j, columns - 1)) + k;
            b[j] = valid ? as_factors(load_words(from)) : 0;
        }
        UNROLL for (uint i = 0; i < p.count; i += 2) {
            uint4 a[2];
            UNROLL for (int r = 0; r < 2; r++) {
                const uint row = min(job.row + (i + r) * 8, p.rows - 1);
                const local Cell *from = matrix + row * READ_STRIDE(p.depth) + k / VEC;
                a[r] = valid ? as_factors(*(const local uint4 *)from) : 0;
            }
            float left[] = {acc[i].x, acc[i].y, acc[i + 1].x, acc[i + 1].y};
            float right[] = {acc[i].z, acc[i].w, acc[i + 1].z, acc[i + 1].w};
            UNROLL for (int step = 0; step < 2; step++) {
                const uint2 a0 = step ? a[0].hi : a[0].lo, a1 = step ? a[1].hi : a[1].lo;
                const uint2 b0 = step ? b[0].hi : b[0].lo, b1 = step ? b[1].hi : b[1].lo;
                const uint rows[] = {a0.x, a1.x, a0.y, a1.y}, filters[] = {b0.x, b0.y, b1.x, b1.y};
                multiply_16x8(left, rows, filters, TF32);
                multiply_16x8(right, rows, filters + 2, TF32);
            }
            acc[i] = (vec)(left[0], left[1], right[0], right[1]);
            acc[i + 1] = (vec)(left[2], left[3], right[2], right[3]);
        }
    }
}
#else
typedef vec Cell;
#  define TO_CELL(v) (v)
#  define STORED_CELL(bits) DECODE(T, bits)
#  define FROM_CELL(cell) (cell)
// An odd stride puts successive rows in different banks.
#  define READ_STRIDE(k) ((k) / VEC | 1)
#  define WRITE_STRIDE(k) ((k) / VEC)

INLINE uint jobs_of(Product p) {
    return p.columns / VEC * CEIL_DIV(p.rows, p.count) * p.slices;
}

INLINE Job job_at(Product p, uint job) {
    const uint across = p.columns / VEC, down = CEIL_DIV(p.rows, p.count);
    return (Job){job / across % down, down, job % across * VEC, job / (across * down)};
}

INLINE void multiply(vec *acc, Product p, Job job, const local Cell *matrix, INPUT(T) weights,
                     Planes planes, uint first_column, uint columns) {
    const uint vectors = p.depth / VEC, share = CEIL_DIV(vectors, p.slices), k0 = job.slice * share;
    const int count = vectors % p.slices == 0 ? share : min((int)share, (int)(vectors - k0));
    weights += row_in_plane(planes, 0, k0 * VEC);
    weights += min(first_column + job.column, (columns - 1) / VEC * VEC);
    UNROLL_BY(K_UNROLL) for (int k = 0; k < count; k++) {
        vec b[VEC];
        UNROLL for (int d = 0; d < VEC; d++) {
            b[d] = LOAD(T, weights + (k * VEC + d) * planes.s1, ALIGNED);
        }
        UNROLL for (uint i = 0; i < p.count; i++) {
            const uint row = job.row + i * job.row_step;
            const uint kept = p.rows % p.count == 0 ? row : min(row, p.rows - 1);
            const Lanes a = {matrix[kept * READ_STRIDE(p.depth) + k0 + k]};
            UNROLL for (int d = 0; d < VEC; d++) {
                acc[i] += a.lane[d] * b[d];
            }
        }
    }
}
#endif
