// exp, erf and tanh for activations and softmax. A CPU runtime's own are library routines of dozens
// of instructions a vector, or one lane at a time, so floats get these short branch-free forms
// there. The coefficients of exp and erf are minimax fits of the relative error. NVIDIA's GPUs get
// the two that follow a product, where they could take longer than the tensor cores did.

#include "vectors.h"

#define SINGLE_float 1
#if JOIN(SINGLE_, REAL) && (defined(__x86_64__) || defined(__aarch64__))

// Within 4 ulp, but 0 below 1e-38 and infinite above 2e38: exp(x) = 2^n exp(x - n ln 2).
INLINE vec quick_exp(vec x) {
    x = x < (vec)-88 ? (vec)-88 : x;
    x = x > (vec)89 ? (vec)89 : x;
    // The sum's low bits are n + 127, the exponent field of 2^n.
    const float rounder = 0x1.8p23f + 127;
    const vec biased = x * M_LOG2E_F + rounder, n = biased - rounder;
    const vec scale = WIDE(as_float)(WIDE(as_int)(biased) << 23);
    // The first part of ln 2 has few bits, so that its product with n is exact.
    const vec r = x - n * 0x1.62e4p-1f - n * 0x1.7f7d1cp-20f;
    const vec high = (0.00829031412f * r + 0.0418979339f) * r + 0.166676357f;
    return scale * (((high * r + 0.499991506f) * r + 0.999999702f) * r + 1);
}

// Within 7 ulp: an odd rational function, up to where its rounding could pass 1.
INLINE vec quick_erf(vec x) {
    const vec t = x * x;
    const vec p = ((2.0460277e-6f * t + 0.000284843612f) * t + 0.00377255259f) * t + 0.052769307f;
    const vec q = ((3.80477832e-5f * t + 0.00116385845f) * t + 0.0149832033f) * t + 0.114182748f;
    const vec ratio = ((p * t + 0.190593809f) * t + 1.12837911f) / ((q * t + 0.502242088f) * t + 1);
    const vec sign = WIDE(as_float)((WIDE(as_int)(x) & INT_MIN) | as_int(1.0f));
    return t > (vec)(3.6f * 3.6f) ? sign : x * ratio;
}

// Within 5 ulp: the Taylor series near 0, where 1 - 2 / (exp(2 x) + 1) would cancel.
INLINE vec quick_tanh(vec x) {
    const vec t = x * x;
    const vec high = (-1382.0f / 155925 * t + 62.0f / 2835) * t - 17.0f / 315;
    const vec series = x * (((high * t + 2.0f / 15) * t - 1.0f / 3) * t + 1);
    const VECTOR(int, VEC) sign = WIDE(as_int)(x) & INT_MIN;
    const vec size = 1 - 2 / (quick_exp(2 * WIDE(as_float)(WIDE(as_int)(x) ^ sign)) + 1);
    return t > (vec)0.16f ? WIDE(as_float)(WIDE(as_int)(size) | sign) : series;
}

#else

INLINE vec quick_exp(vec x) {
    return exp(x);
}

INLINE vec quick_erf(vec x) {
    return erf(x);
}

INLINE vec quick_tanh(vec x) {
    return tanh(x);
}

#endif

#if JOIN(SINGLE_, REAL) && defined(__NV_CL_C_VERSION)

INLINE vec quick_sigmoid(vec x) {
    Lanes lanes = {x * -M_LOG2E_F};
    UNROLL for (int i = 0; i < VEC; i++) {
        lanes.lane[i] = quick_reciprocal(1 + quick_exp2(lanes.lane[i]));
    }
    return lanes.all;
}

// Within 2e-7. The polynomial is the binary logarithm of the tail beyond |x|, and falls for ever.
INLINE vec normal_cdf(vec x) {
    const vec t = fabs(x);
    vec p = ((-9.38197729e-7f * t + 1.67725902e-5f) * t - 8.24248127e-5f) * t - 0.000371834612f;
    p = (((p * t + 0.00734149897f) * t - 0.0526634939f) * t - 0.459162921f) * t - 1.1511091f;
    Lanes tail = {p * t - 1};
    UNROLL for (int i = 0; i < VEC; i++) {
        tail.lane[i] = quick_exp2(tail.lane[i]);
    }
    return x < (vec)0 ? tail.all : 1 - tail.all;
}

#else

INLINE vec quick_sigmoid(vec x) {
    return (real)1 / ((real)1 + quick_exp(-x));
}

INLINE vec normal_cdf(vec x) {
    return (real)0.5f * ((real)1 + quick_erf(x * sqrt((real)0.5f)));
}

#endif
