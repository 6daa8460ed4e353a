// The second half of squeeze-and-excite, from the partial products of squeeze.cl:
//
//     hidden = HIDDEN_ACTIVATION(sum of the image's partials + hidden_biases)
//     gates  = GATE_ACTIVATION(hidden * weights + gate_biases)
//     dst    = ACTIVATION(src * gates + residual)
//
// A work-group computes all of `hidden`, but only the gates of its own slice of channels. The
// weights are packed, with a row for each hidden unit.
//
// Defines: those of channel_slices.h; MOST_UNITS, a power of two; HAS_HIDDEN_BIASES,
// HAS_GATE_BIASES and HAS_RESIDUAL.

#include "activations.h"
#include "channel_slices.h"

// For the hidden layer, the work-items lie in rows of COLUMNS units, and the rows share the
// partials.
#define COLUMNS (MOST_UNITS < TEAM ? MOST_UNITS : TEAM)
#define SHARERS (TEAM / COLUMNS)

INLINE real first_lane(vec x) {
    const Lanes lanes = {x};
    return lanes.lane[0];
}

// `count` is the number of an image's partials, and `offsets` are those of the two biases.
kernel __attribute__((reqd_work_group_size(TEAM, 1, 1))) void
excite(INPUT(T) src, const Planes src_planes, INPUT(float) partials, INPUT(T) weights,
       const Planes weight_planes,
#if HAS_HIDDEN_BIASES
       INPUT(T) hidden_biases,
#endif
#if HAS_GATE_BIASES
       INPUT(T) gate_biases,
#endif
#if HAS_RESIDUAL
       INPUT(T) residual, const Planes residual_planes,
#endif
       OUTPUT(T) dst, const Planes dst_planes, const Sizes sizes, const int count,
       const int2 offsets, const Window window) {
    local real hidden[SHARERS * MOST_UNITS];
    local vec sums[TEAM];
    local vec gates[LANES];
    const int4 step = window_step(window, get_group_id(0));
    const int member = get_local_id(0), channels = sizes.s0, units = sizes.s1;
    const Share share = share_of(step, sizes, member);

    partials += (index_t)step.z * count * units;
    for (int unit = member % COLUMNS; unit < units; unit += COLUMNS) {
        real total = 0;
        UNROLL_BY(4) for (int i = member / COLUMNS; i < count; i += SHARERS) {
            total += partials[i * units + unit];
        }
        hidden[member / COLUMNS * MOST_UNITS + unit] = total;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int unit = member; unit < units; unit += TEAM) {
        real total = 0;
        UNROLL for (int i = 0; i < SHARERS; i++) {
            total += hidden[i * MOST_UNITS + unit];
        }
#if HAS_HIDDEN_BIASES
        total += LOAD_SCALAR(T, hidden_biases + offsets.s0 + unit);
#endif
        hidden[unit] = first_lane(HIDDEN_ACTIVATION((vec)total));
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    vec sum = 0;
    weights += min(share.channel, channels - VEC);
    UNROLL_BY(2) for (int unit = member / LANES; unit < units; unit += ROWS) {
        sum += hidden[unit] * LOAD(T, weights + row_in_plane(weight_planes, 0, unit), ALIGNED);
    }
    sums[member] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int channel = member; channel < SLICE; channel += TEAM) {
        real total = sum_of_rows(sums, channel);
#if HAS_GATE_BIASES
        total +=
            LOAD_SCALAR(T, gate_biases + offsets.s1 + min(step.x * SLICE + channel, channels - 1));
#endif
        ((local real *)gates)[channel] = first_lane(GATE_ACTIVATION((vec)total));
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const vec gate = gates[member % LANES];
    UNROLL_BY(4) for (int pixel = share.first; pixel < share.end; pixel += ROWS) {
        vec result = gate * LOAD(T, src + pixel_at(src_planes, pixel) + share.channel, ALIGNED);
#if HAS_RESIDUAL
        result += LOAD(T, residual + pixel_at(residual_planes, pixel) + share.channel, ALIGNED);
#endif
        STORE(T, ACTIVATION(result), dst + pixel_at(dst_planes, pixel) + share.channel, ALIGNED);
    }
}
