// normalize_rows.cl for NVIDIA's GPUs, and for rows that fit the registers of a part of a warp.
//
// TEAM neighbouring lanes share a row, and each keeps up to KEPT of its vectors. So every load is
// in flight before the first sum, and the sums need no barrier.
//
// Defines: those of normalize_rows.cl, but that rows are whole vectors; KEPT; GROUP_SIZE.

#include "activations.h"
#include "addressing.h"
#include "warp.h"
#include "window.h"

#define FOR_EACH_VECTOR(v, i)                                                                      \
    UNROLL for (int v = 0, i = get_local_id(0) % TEAM * VEC; v < KEPT;                             \
                v++, i += TEAM * VEC) if (i < length)

// The mean of x - centre, or of its square.
INLINE float row_mean(const Stored row[KEPT], int length, float centre, const bool squares) {
    Lanes acc;
    acc.all = 0;
    FOR_EACH_VECTOR(v, i) {
        const vec x = DECODE(T, row[v]) - centre;
        acc.all += squares ? x * x : x;
    }
    float total = 0;
    UNROLL for (int lane = 0; lane < VEC; lane++) {
        total += acc.lane[lane];
    }
    UNROLL for (int distance = TEAM / 2; distance > 0; distance /= 2) {
        total += from_lane(total, distance);
    }
    return total / length;
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
normalize_short_rows(INPUT(T) src, const Planes src_planes,
#ifdef GAMMA_OFFSET
                     INPUT(T) gamma,
#endif
#ifdef BETA_OFFSET
                     INPUT(T) beta,
#endif
                     OUTPUT(T) dst, const Planes dst_planes, const int length, const int rows,
                     const Window window) {
    const int own = (window.s0 + get_group_id(0)) * (GROUP_SIZE / TEAM) + get_local_id(0) / TEAM;
    src += row_across_planes(src_planes, min(own, rows - 1));
    dst += row_across_planes(dst_planes, min(own, rows - 1));

    Stored row[KEPT], factors[KEPT], shifts[KEPT];
    FOR_EACH_VECTOR(v, i) {
        row[v] = LOAD_BITS(T, src + i, ALIGNED);
#ifdef GAMMA_OFFSET
        factors[v] = LOAD_BITS(T, gamma + GAMMA_OFFSET + i, ALIGNED);
#endif
#ifdef BETA_OFFSET
        shifts[v] = LOAD_BITS(T, beta + BETA_OFFSET + i, ALIGNED);
#endif
    }
    const float mean = CENTRED ? row_mean(row, length, 0, false) : 0;
    const float scale = rsqrt(row_mean(row, length, mean, true) + EPSILON);
    FOR_EACH_VECTOR(v, i) {
        vec result = (DECODE(T, row[v]) - mean) * scale;
#ifdef GAMMA_OFFSET
        result *= DECODE(T, factors[v]);
#endif
#ifdef BETA_OFFSET
        result += DECODE(T, shifts[v]);
#endif
        if (own < rows)
            STORE(T, ACTIVATION(result), dst + i, ALIGNED);
    }
}
