// Sums of 8-bit products, four at a time. A *quad* is four values of k in one 32-bit word:
// unsigned on the left side, signed on the right. Each lane of a vector has its own right quad.
//
//     dot_add(left, right, sums)     sums += left . right, for each of PARTS parts of the quads
//     left_part, right_part          cut out a part, which a kernel does once for many products
//     add_bytes(quads, sums)         sums += the bytes of each left quad
//
// Defines: VEC; DOT, one of the names below.

#include "vectors.h"

#define DOT_PORTABLE 1
#define DOT_SIMD 2 // x86's instructions where the compiler has them, or else the portable form
#define DOT_DP4A 3
#define DOT_MMA 4 // the kernel multiplies on tensor cores

#if DOT >= DOT_DP4A
#  include "ptx.h"
#elif DOT == DOT_SIMD && defined(__AVX512VNNI__)
#  define HAS_VNNI
#elif DOT == DOT_SIMD && VEC == 16 && defined(__AVX512BW__)
#  define MULTIPLY_PAIRS __builtin_ia32_pmaddwd512
#elif DOT == DOT_SIMD && VEC == 8 && defined(__AVX2__)
#  define MULTIPLY_PAIRS __builtin_ia32_pmaddwd256
#elif DOT == DOT_SIMD && VEC == 4 && defined(__SSE2__)
#  define MULTIPLY_PAIRS __builtin_ia32_pmaddwd128
#endif

#define EVEN_BYTES 0x00ff00ff
#define ONES 0x01010101

typedef VECTOR(int, VEC) ivec;
typedef union {
    ivec all;
    int lane[VEC];
} IntLanes;

#ifdef MULTIPLY_PAIRS
// pmaddwd multiplies 16-bit lanes and adds each pair: the even bytes, and then the odd ones.
#  define PARTS 2

typedef __attribute__((ext_vector_type(2 * VEC))) short Shorts;
typedef union {
    ivec words;
    Shorts shorts;
} Pairs;

INLINE uint4 left_part(uint4 quads, const int part) {
    return part ? as_uint4(as_ushort8(quads) >> 8) : quads & EVEN_BYTES;
}

INLINE ivec right_part(ivec quads, const int part) {
    const Pairs pairs = {quads};
    return ((Pairs){.shorts = (part ? pairs.shorts : pairs.shorts << 8) >> 8}).words;
}
#else
#  define PARTS 1
#  define left_part(quads, part) (quads)
#  define right_part(quads, part) (quads)
#endif

INLINE ivec dot_add(uint left, ivec right, ivec sums) {
#if DOT >= DOT_DP4A
    IntLanes result = {sums};
    UNROLL for (int i = 0; i < VEC; i++) {
        result.lane[i] = dp4a(left, ((IntLanes){right}).lane[i], result.lane[i]);
    }
    sums = result.all;
#elif defined(HAS_VNNI)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"((ivec)left), "v"(right));
#elif defined(MULTIPLY_PAIRS)
    sums += MULTIPLY_PAIRS(((Pairs){(ivec)left}).shorts, ((Pairs){right}).shorts);
    // Otherwise the compiler adds the products to each other first, and runs out of registers.
    __asm__ volatile("" : "+v"(sums));
#else
    UNROLL for (int shift = 0; shift < 32; shift += 8) {
        sums += (int)(left >> shift & 0xff) * (right << (24 - shift) >> 24);
    }
#endif
    return sums;
}

INLINE int4 add_bytes(uint4 quads, int4 sums) {
#if DOT >= DOT_DP4A
    return (int4)(dp4a(quads.x, ONES, sums.x), dp4a(quads.y, ONES, sums.y),
                  dp4a(quads.z, ONES, sums.z), dp4a(quads.w, ONES, sums.w));
#else
    const uint4 pairs = (quads & EVEN_BYTES) + (quads >> 8 & EVEN_BYTES);
    return sums + as_int4((pairs & 0xffff) + (pairs >> 16));
#endif
}
