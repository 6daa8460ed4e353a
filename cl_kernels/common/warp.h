// What all NVIDIA's GPUs do in one instruction and OpenCL C cannot say: exchanges between the lanes
// of a warp, and approximations. All 32 lanes must reach an exchange, so none may have returned.

#include "base.h"

#define WARP 32

INLINE void sync_warp(void) {
    __asm__ volatile("bar.warp.sync 0xffffffff;" ::: "memory");
}

// Within 2 ulp. Results below the normal range are 0.
INLINE float quick_exp2(float x) {
    __asm__ volatile("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// Within 1 ulp, and likewise.
INLINE float quick_reciprocal(float x) {
    __asm__("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// From Ampere on, ptxas makes one instruction of this. Earlier GPUs lack that instruction.
INLINE uint to_halves(float low, float high) {
    uint pair;
    __asm__("{ .reg .f16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b}; }"
            : "=r"(pair)
            : "f"(low), "f"(high));
    return pair;
}

// Hides where they came from, so that the compiler cannot give them a type of narrower lanes.
INLINE uint4 as_words(uint4 words) {
    uint x = words.x, y = words.y, z = words.z, w = words.w;
    __asm__("" : "+r"(x), "+r"(y), "+r"(z), "+r"(w));
    return (uint4)(x, y, z, w);
}

// The value of the lane whose number differs from this one's in the bits of `distance`.
INLINE float from_lane(float own, int distance) {
    __asm__ volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, 0xffffffff;" : "+f"(own) : "r"(distance));
    return own;
}

INLINE bool in_any_lane(bool condition) {
    uint found = condition;
    __asm__ volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; vote.sync.any.pred p, p, 0xffffffff; "
                     "selp.u32 %0, 1, 0, p; }"
                     : "+r"(found));
    return found;
}
