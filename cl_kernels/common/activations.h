// The members of ActivationFunction that OpenCL C lacks. A kernel's ACTIVATION(x) composes them.
//
// They compare and select where fmax or clamp would do, because those drop NaN.

#include "division.h"
#include "transcendentals.h"

INLINE vec act_relu(vec x) {
    return x < (vec)0 ? (vec)0 : x;
}

INLINE vec act_clamp(vec x, real lower, real upper) {
    x = x < (vec)lower ? (vec)lower : x;
    return x > (vec)upper ? (vec)upper : x;
}

INLINE vec act_leaky_relu(vec x, real alpha) {
    return x < (vec)0 ? alpha * x : x;
}

INLINE vec act_linear(vec x, real alpha, real beta) {
    return alpha * x + beta;
}

INLINE vec act_sigmoid(vec x) {
    return quick_sigmoid(x);
}

INLINE vec act_hard_sigmoid(vec x, real alpha, real beta) {
    return act_clamp(alpha * x + beta, 0, 1);
}

INLINE vec act_swish(vec x) {
    return x * act_sigmoid(x);
}

INLINE vec act_hard_swish(vec x) {
    return x * act_hard_sigmoid(x, (real)1 / 6, 0.5f);
}

INLINE vec act_elu(vec x, real alpha) {
    return x < (vec)0 ? alpha * expm1(x) : x;
}

INLINE vec act_gelu(vec x) {
    return x * normal_cdf(x);
}

// Written so that exp never overflows.
INLINE vec act_softplus(vec x) {
    return act_relu(x) + log1p(exp(-fabs(x)));
}

// (1 + tanh(u)) / 2 is sigmoid(2 u).
INLINE vec act_gelu_tanh(vec x) {
    return x *
           act_sigmoid(sqrt((real)8 / acos((real)-1)) * (x + (real)44715 / 1000000 * x * x * x));
}

INLINE vec act_reciprocal(vec x) {
    return exact_divide(1, x);
}

INLINE vec act_square(vec x) {
    return x * x;
}
