// A kernel's window: (first x, first y, first z, 0, count x, count y, count z, steps), in steps.
// Launches have one dimension, which every device supports; the kernel unfolds it here.

#include "base.h"

typedef int8 Window;

// The last work-group may reach past the window.
INLINE bool in_window(Window window, uint id) {
    return id < (uint)window.s7;
}

// The (x, y, z) of the window's id-th step, x changing fastest.
//
// The remainders come from the quotients, not from %. PoCL 5 and 6 note by its address that a value
// is the same in a whole work-group, then rewrite a % whose quotient is used too. Whatever is next
// allocated there is not kept for each work-item across a barrier. NVIDIA's compiler needs the
// %, from which it learns the range of x and y: without it, a large F32 product takes 4% longer.
INLINE int4 window_step(Window window, uint id) {
    const uint y = id / (uint)window.s4, z = y / (uint)window.s5;
#ifdef __NV_CL_C_VERSION
    return window.lo + (int4)(id % (uint)window.s4, y % (uint)window.s5, z, 0);
#else
    return window.lo + (int4)(id - y * window.s4, y - z * window.s5, z, 0);
#endif
}
