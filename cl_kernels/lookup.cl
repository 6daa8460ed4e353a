// dst = table[src], for 8-bit tensors: any function of one value, at the same cost.
//
// A work-item takes CHUNK elements, cut into runs of neighbours as in elementwise.cl.

#include "addressing.h"
#include "window.h"

// No restrict: dst may be src.
kernel void lookup(const global uchar *src, const Walk src_walk, const global uchar *table,
                   const int table_offset, global uchar *dst, const Walk dst_walk, const int size,
                   const int run, const Window window) {
    if (!in_window(window, get_global_id(0)))
        return;
    const int first = (window.s0 + get_global_id(0)) * CHUNK;
    const int end = min(first + CHUNK, size);
    for (int i = first, length; i < end; i += length) {
        length = min(run - (int)((uint)i % (uint)run), end - i);
        const index_t from = walk_to(src_walk, i), to = walk_to(dst_walk, i);
        for (index_t j = 0; j < length; j++)
            dst[to + j * walk_step(dst_walk)] =
                table[table_offset + src[from + j * walk_step(src_walk)]];
    }
}
