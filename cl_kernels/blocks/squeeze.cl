// The first half of squeeze-and-excite: the mean of each channel, times the first layer's weights.
//
// Both steps are linear. So each work-group multiplies what its own pixels add to the means of its
// own channels, and none waits for another. excite.cl sums these partial products:
//
//     partials[image, part, slice, unit] = sum over the slice's channels c of
//         weights[unit, c] * (sum over the part's pixels p of src[image, p, c]) / pixels
//
// Defines: those of channel_slices.h.

#include "channel_slices.h"

kernel __attribute__((reqd_work_group_size(TEAM, 1, 1))) void
squeeze(INPUT(T) src, const Planes src_planes, INPUT(T) weights, const Planes weight_planes,
        OUTPUT(float) partials, const Sizes sizes, const int slices, const int parts,
        const Window window) {
    local vec sums[TEAM];
    local vec means[LANES];
    const int4 step = window_step(window, get_group_id(0));
    const int member = get_local_id(0);
    const Share share = share_of(step, sizes, member);

    vec sum = 0;
    UNROLL_BY(4) for (int pixel = share.first; pixel < share.end; pixel += ROWS) {
        sum += LOAD(T, src + pixel_at(src_planes, pixel) + share.channel, ALIGNED);
    }
    sums[member] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int channel = member; channel < SLICE; channel += TEAM)
        ((local real *)means)[channel] = sum_of_rows(sums, channel) / sizes.s2;
    barrier(CLK_LOCAL_MEM_FENCE);

    partials += (index_t)((step.z * parts + step.y) * slices + step.x) * sizes.s1;
    for (int unit = member; unit < sizes.s1; unit += TEAM) {
        INPUT(T) row = weights + row_across_planes(weight_planes, unit);
        Lanes products;
        products.all = 0;
        // A lane past the last channel loads too, so that no branch keeps the loads apart.
        UNROLL for (int lane = 0; lane < LANES; lane++) {
            const int channel = step.x * SLICE + lane * VEC;
            const vec terms = means[lane] * LOAD(T, row + min(channel, sizes.s0 - VEC), ALIGNED);
            products.all += channel < sizes.s0 ? terms : (vec)0;
        }
        real total = 0;
        UNROLL for (int i = 0; i < VEC; i++) {
            total += products.lane[i];
        }
        partials[unit] = total;
    }
}
