// The PTX of persistent_gpu.cl.

#include "ptx.h"

// Adds one, or wraps round to 0 from `last`. Returns the old value.
INLINE uint count_round(global uint *counter, uint last) {
    uint old;
    __asm__ volatile("atom.relaxed.gpu.global.inc.u32 %0, [%1], %2;"
                     : "=r"(old)
                     : "l"(counter), "r"(last));
    return old;
}

// The same, after what this work-group wrote before its last barrier can be seen by all others.
INLINE void publish_count(global uint *counter, uint last) {
    __asm__ volatile("red.release.gpu.global.inc.u32 [%0], %1;" ::"l"(counter), "r"(last)
                     : "memory");
}

// Both are multiples of 16.
INLINE void prefetch_bytes(ulong address, uint count) {
    __asm__ volatile(HOPPER "cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address),
                     "r"(count));
}

// Tells the compiler that a whole warp has one value, as wgmma's operands must.
INLINE uint from_first_lane(uint own) {
    __asm__ volatile("shfl.sync.idx.b32 %0, %0, 0, 31, 0xffffffff;" : "+r"(own));
    return own;
}

// One of a work-group's 16 barriers, for `count` work-items in whole warps.
INLINE void sync_some(uint number, uint count) {
    __asm__ volatile("bar.sync %0, %1;" ::"r"(number), "r"(count) : "memory");
}

// A phase starts at once, and waits just before it first touches memory. The work-group's first
// warp waits until `done` has reached `least`, and tells the others through the local `seen`.
typedef struct {
    global uint *done;
    uint least, seen;
} Await;

// The runtime replaces the comment with the phases, which read these registers. As a string here,
// they would take the compiler minutes.
INLINE void run_phase(uint kernel_number, uint arguments, uint group, uint item, uint size,
                      uint memory, uint barrier_number, Await await) {
    __asm__ volatile("{ .reg .u32 %%phase_kernel, %%phase_arguments, %%phase_group, %%phase_item;"
                     ".reg .u32 %%phase_size, %%phase_memory, %%phase_barrier;"
                     ".reg .u64 %%phase_done; .reg .u32 %%phase_least, %%phase_seen, %%phase_warp;"
                     "mov.u32 %%phase_kernel, %0; mov.u32 %%phase_arguments, %1;"
                     "mov.u32 %%phase_group, %2; mov.u32 %%phase_item, %3;"
                     "mov.u32 %%phase_size, %4; mov.u32 %%phase_memory, %5;"
                     "mov.u32 %%phase_barrier, %6; mov.u64 %%phase_done, %7;"
                     "mov.u32 %%phase_least, %8; mov.u32 %%phase_seen, %9;"
                     "mov.u32 %%phase_warp, %10;\n"
                     "// The phases.\n}" ::"r"(kernel_number),
                     "r"(arguments), "r"(group), "r"(item), "r"(size), "r"(memory),
                     "r"(barrier_number), "l"(await.done), "r"(await.least), "r"(await.seen),
                     "r"(from_first_lane((uint)get_local_id(0) / WARP))
                     : "memory");
}
