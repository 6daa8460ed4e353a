// NVIDIA's tensor-core, half and 8-bit instructions. All inline PTX is here and in warp.h.

#include "warp.h"

// An address in local memory, as PTX counts it.
INLINE uint shared_address(const local void *p) {
    return (uint)(ulong)p;
}

// Starts a copy of 16 bytes to local memory, or of zeros if not `valid`.
INLINE void copy_async(uint to, const global void *from, bool valid, const bool through_l1) {
    if (through_l1)
        __asm__ volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                         "r"(valid ? 16 : 0));
    else
        __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                         "r"(valid ? 16 : 0));
}

// The same if it is `wanted`, without the branch that the compiler would make.
#define COPY_IF(CACHE)                                                                             \
    __asm__ volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0; @p cp.async." CACHE                    \
                     ".shared.global [%0], [%1], 16, %2; }" ::"r"(to),                             \
                     "l"(from), "r"(valid ? 16 : 0), "r"((uint)wanted))
INLINE void copy_async_if(bool wanted, uint to, const global void *from, bool valid,
                          const bool through_l1) {
    if (through_l1)
        COPY_IF("ca");
    else
        COPY_IF("cg");
}

// Keeps the compiler from moving the load of 16 bytes down to their use.
INLINE uint4 pinned(uint4 words) {
    uint x = words.x, y = words.y, z = words.z, w = words.w;
    __asm__ volatile("" : "+r"(x), "+r"(y), "+r"(z), "+r"(w));
    return (uint4)(x, y, z, w);
}

INLINE void commit_copies(void) {
    __asm__ volatile("cp.async.commit_group;" ::: "memory");
}

#define AWAIT_COPIES(pending) __asm__ volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory")

// Four 8x8 blocks of halves, each lane naming one row of one block. FORM may be ".trans".
#define LOAD_BLOCKS(r, address, FORM)                                                              \
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4" FORM ".shared.b16 {%0, %1, %2, %3}, [%4];"    \
                     : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])                              \
                     : "r"(address))

INLINE void load_chunk(uint words[4], uint address) {
    __asm__ volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(address));
}

// Rounds a float to the ten bits of fraction that tensor cores read. They would only truncate it.
INLINE uint to_tf32(uint bits) {
    uint rounded;
    __asm__("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(as_float(bits)));
    return rounded;
}

// a * b + c, on two halves at once.
INLINE uint fma_halves(uint a, uint b, uint c) {
    __asm__("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
    return c;
}

#define ACC_4(s, i) "+f"(s[i]), "+f"(s[i + 1]), "+f"(s[i + 2]), "+f"(s[i + 3])
#define ACC_16(s, i) ACC_4(s, i), ACC_4(s, i + 4), ACC_4(s, i + 8), ACC_4(s, i + 12)

// A warp's 16x8 acc += (16x16) (16x8).
INLINE void mma_16x8(float *acc, const uint a[4], const uint b[2]) {
    __asm__ volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                     "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : ACC_4(acc, 0)
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// The same, or with `tf32` for (16x8) (8x8), where each word is one value.
INLINE void multiply_16x8(float *acc, const uint a[4], const uint b[2], const bool tf32) {
    if (!tf32)
        mma_16x8(acc, a, b);
    else
        __asm__ volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
                         "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                         : ACC_4(acc, 0)
                         : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// sum += four unsigned bytes of `a` times four signed bytes of `b`.
INLINE int dp4a(uint a, int b, int sum) {
    __asm__("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

// A warp's 16x8 acc += (16x32) (32x8), for bytes as in dp4a. A lane has two words of an upper and
// a lower row, and two accumulators of each, which it keeps four apart.
INLINE void mma_16x8_bytes(int *upper, int *lower, const uint *a_upper, const uint *a_lower, int b0,
                           int b1) {
    __asm__ volatile("mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 "
                     "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+r"(upper[0]), "+r"(upper[4]), "+r"(lower[0]), "+r"(lower[4])
                     : "r"(a_upper[0]), "r"(a_lower[0]), "r"(a_upper[1]), "r"(a_lower[1]), "r"(b0),
                       "r"(b1));
}

INLINE int sum_of_four_lanes(int own) {
    UNROLL for (int distance = 1; distance < 4; distance *= 2) {
        int other;
        __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;"
                         : "=r"(other)
                         : "r"(own), "r"(distance));
        own += other;
    }
    return own;
}

// Hopper's warpgroup instructions, in which four warps multiply straight from local memory. They
// exist only for the target sm_90a, which the OpenCL compiler cannot be asked for. So they are
// compiled as comments, and the runtime enables them in the resulting PTX.
#define HOPPER "//sm_90a "

// A tile of 128-byte swizzled rows, whose blocks of 64 columns are `block_bytes` apart.
INLINE ulong tile_descriptor(uint address, uint block_bytes) {
    const ulong swizzled = 1, eight_rows = 1024;
    return address / 16 | (ulong)(block_bytes / 16) << 16 | eight_rows / 16 << 32 | swizzled << 62;
}

// Makes this work-item's writes to local memory visible to the warpgroup instructions.
INLINE void publish_tiles(void) {
    __asm__ volatile(HOPPER "fence.proxy.async.shared::cta;" ::: "memory");
}

INLINE void begin_products(void) {
    __asm__ volatile(HOPPER "wgmma.fence.sync.aligned;" ::: "memory");
}

INLINE void commit_products(void) {
    __asm__ volatile(HOPPER "wgmma.commit_group.sync.aligned;" ::: "memory");
}

#define AWAIT_PRODUCTS(pending)                                                                    \
    __asm__ volatile(HOPPER "wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory")

// Keeps the compiler from touching a sum on the wrong side of a wait.
#define PIN(sum) __asm__ volatile("" : "+f"(sum)::"memory")

// The accumulators of a product of N columns, as they are named in an instruction and in C.
#define NAMES_32 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define NAMES_64                                                                                   \
    NAMES_32 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_96                                                                                   \
    NAMES_64 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define NAMES_128                                                                                  \
    NAMES_96 ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define NAMES_192                                                                                  \
    NAMES_128 ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79"   \
              ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define NAMES_256                                                                                  \
    NAMES_192 ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, " \
              "%110, %111"                                                                         \
              ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, "   \
              "%125, %126, %127"
#define RESULTS_32(acc) ACC_16(acc, 0)
#define RESULTS_64(acc) RESULTS_32(acc), ACC_16(acc, 16)
#define RESULTS_96(acc) RESULTS_64(acc), ACC_16(acc, 32)
#define RESULTS_128(acc) RESULTS_96(acc), ACC_16(acc, 48)
#define RESULTS_192(acc) RESULTS_128(acc), ACC_16(acc, 64), ACC_16(acc, 80)
#define RESULTS_256(acc) RESULTS_192(acc), ACC_16(acc, 96), ACC_16(acc, 112)
// The instruction's two descriptors follow them.
#define TILES_32 "%16, %17"
#define TILES_64 "%32, %33"
#define TILES_96 "%48, %49"
#define TILES_128 "%64, %65"
#define TILES_192 "%96, %97"
#define TILES_256 "%128, %129"
#define SHAPE(N) "m64n" #N "k16.f32.f16.f16 {" NAMES_##N "}, "

// A warpgroup's 64xN acc += (64x16) (16xN). MODE is ADD or REPLACE, and ORDER says whether the rows
// of b's tile are its rows or its columns.
#define WGMMA(N, acc, a, b, MODE, ORDER)                                                           \
    __asm__ volatile(HOPPER "wgmma.mma_async.sync.aligned." SHAPE(N)                               \
                         JOIN(TILES_, N) ", " WGMMA_##MODE ", 1, 1, 0, " WGMMA_##ORDER ";"         \
                     : JOIN(RESULTS_, N)(acc)                                                      \
                     : "l"(a), "l"(b))

// The same with the left side in four registers, laid out as for mma_16x8.
#define WGMMA_FROM_REGISTERS(N, acc, a, b, MODE, ORDER)                                            \
    __asm__ volatile(HOPPER "wgmma.mma_async.sync.aligned." SHAPE(N) JOIN(OPERANDS_, N)            \
                         WGMMA_##MODE ", 1, 1, " WGMMA_##ORDER ";"                                 \
                     : JOIN(RESULTS_, N)(acc)                                                      \
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b))
#define OPERANDS_64 "{%32, %33, %34, %35}, %36, "
#define OPERANDS_128 "{%64, %65, %66, %67}, %68, "
#define OPERANDS_192 "{%96, %97, %98, %99}, %100, "
#define OPERANDS_256 "{%128, %129, %130, %131}, %132, "
#define WGMMA_REPLACE "0"
#define WGMMA_ADD "1"
#define WGMMA_B_BY_COLUMNS "0"
#define WGMMA_B_BY_ROWS "1"
