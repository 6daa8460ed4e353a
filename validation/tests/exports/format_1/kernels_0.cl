#define WIDE_INDICES 0
#define HOST_POINTERS 0
#define T float
#define LANES 4
#define snake k0_snake
#define index_t k0_index_t
#define Planes k0_Planes
#define row_in_plane k0_row_in_plane
#define row_across_planes k0_row_across_planes
#define Walk k0_Walk
#define walk_to k0_walk_to
#define walk_step k0_walk_step
#define prefetch_span k0_prefetch_span
#define Window k0_Window
#define in_window k0_in_window
#define window_step k0_window_step
#ifndef CUSTOM_H
#define CUSTOM_H
// What comes before the source of a user's own kernel. These names, with Window, in_window and
// window_step, are public: docs/adding-an-operator.md describes them, and they keep their meaning.

#ifndef ADDRESSING_H
#define ADDRESSING_H
// Where elements lie. Both types arrive as defines, which the compiler folds, or as arguments.

#ifndef BASE_H
#define BASE_H
// What every kernel uses. Defines:
//   WIDE_INDICES     1 where 64-bit index arithmetic is the faster
//   HOST_POINTERS    1 where a buffer may be a caller's array, aligned only to its elements

#ifdef cl_khr_fp64
#  pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define INLINE static inline __attribute__((always_inline))
#define PRAGMA(text) _Pragma(#text)
#define UNROLL _Pragma("unroll")
#define UNROLL_BY(count) PRAGMA(unroll count)
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define MAX_OF(a, b) ((a) > (b) ? (a) : (b))

#if WIDE_INDICES
typedef long index_t;
#else
typedef int index_t;
#endif
#endif

// A tensor as rows that run on from plane to plane:
// (offset of the first element, row stride, rows in a plane, cross-plane padding).
//
//     . . . . . .   top
//     . 0 0 0 0 .
//     . 1 1 1 1 .
//     . . . . . .   bottom  }  the cross-plane padding is
//     . . . . . .   top     }  bottom + top rows
//     . 2 2 2 2 .
//     . 3 3 3 3 .
//     . . . . . .   bottom
typedef int4 Planes;

// `row` may be negative, or past the plane's last, to reach into the padding.
INLINE index_t row_in_plane(Planes planes, index_t plane, index_t row) {
    return planes.s0 + (plane * (planes.s2 + planes.s3) + row) * planes.s1;
}

// `row` counts through all planes.
INLINE index_t row_across_planes(Planes planes, uint row) {
    const uint planes_crossed = row / (uint)planes.s2;
    return planes.s0 + (index_t)(row + planes_crossed * planes.s3) * planes.s1;
}

// Any strided view: (extent, stride) pairs, innermost first, with the offset in the last field.
// The outermost axis needs no extent, so a zero there ends the list.
typedef int16 Walk;

// Where the walk's i-th element lies.
INLINE index_t walk_to(Walk walk, uint i) {
    index_t offset = walk.sf;
    UNROLL for (int axis = 0; axis < 6; axis++) {
        if (walk.s0 == 0)
            break;
        offset += (index_t)(i % (uint)walk.s0) * walk.s1;
        i /= (uint)walk.s0;
        walk = walk.s23456789abcdefff;
    }
    return offset + (index_t)i * walk.s1;
}

// The distance between neighbours on the innermost axis.
INLINE int walk_step(Walk walk) {
    return walk.s1;
}

// Asks a CPU for the cache lines of `bytes` from p, which may lie outside any buffer. OpenCL's own
// prefetch does nothing on PoCL.
INLINE void prefetch_span(const global void *p, const int bytes) {
#if defined(__x86_64__) || defined(__aarch64__)
    UNROLL for (int line = 0; line < bytes; line += 64) {
        __builtin_prefetch((const void *)((size_t)p + line), 0, 2);
    }
#endif
}
#endif
#ifndef WINDOW_H
#define WINDOW_H
// A kernel's window: (first x, first y, first z, 0, count x, count y, count z, steps), in steps.
// Launches have one dimension, which every device supports; the kernel unfolds it here.



typedef int8 Window;

// The last work-group may reach past the window.
INLINE bool in_window(Window window, uint id) {
    return id < (uint)window.s7;
}

// The (x, y, z) of the window's id-th step, x changing fastest.
INLINE int4 window_step(Window window, uint id) {
    const uint line = id / (uint)window.s4;
    return window.lo + (int4)(id % (uint)window.s4, line % (uint)window.s5, line / window.s5, 0);
}
#endif

// A tensor is two parameters, so that how its elements lie stays the library's business.
#define TENSOR(type, name) global type *name, const Planes name##_planes
#define AT(name, plane, row, column) (name + row_in_plane(name##_planes, plane, row) + (column))

// n neighbours of type half or float, as floats. Half needs no extension.
#define FLOATS(n) JOIN(FLOATS_, n)
#define READ(type, n, p) JOIN(READ_, type)(n)(0, p)
#define WRITE(type, n, values, p) JOIN(WRITE_, type)(n)(values, 0, p)

#define READ_float(n) vload##n
#define READ_half(n) vload_half##n
#define WRITE_float(n) vstore##n
#define WRITE_half(n) vstore_half##n
#define FLOATS_1 float
#define FLOATS_2 float2
#define FLOATS_4 float4
#define FLOATS_8 float8
#define FLOATS_16 float16
#define vload1(offset, p) ((p)[offset])
#define vstore1(value, offset, p) ((p)[offset] = (value))
#define vload_half1 vload_half
#define vstore_half1 vstore_half
#endif
#line 1 "snake"
kernel void snake(TENSOR(T, src), TENSOR(T, alpha), TENSOR(T, dst), const float epsilon,
                  const Window window) {
    if (!in_window(window, get_global_id(0)))
        return;
    const int4 step = window_step(window, get_global_id(0));
    const int channel = step.x * LANES;
    const FLOATS(LANES) x = READ(T, LANES, AT(src, step.z, step.y, channel));
    const FLOATS(LANES) a = READ(T, LANES, AT(alpha, 0, 0, channel));
    const FLOATS(LANES) wave = sin(a * x);
    WRITE(T, LANES, x + wave * wave / (a + epsilon), AT(dst, step.z, step.y, channel));
}


#undef WIDE_INDICES
#undef HOST_POINTERS
#undef T
#undef LANES
#undef snake
#undef index_t
#undef Planes
#undef row_in_plane
#undef row_across_planes
#undef Walk
#undef walk_to
#undef walk_step
#undef prefetch_span
#undef Window
#undef in_window
#undef window_step
#undef CUSTOM_H
#undef ADDRESSING_H
#undef BASE_H
#undef INLINE
#undef PRAGMA
#undef UNROLL
#undef UNROLL_BY
#undef PASTE
#undef JOIN
#undef CEIL_DIV
#undef MAX_OF
#undef WINDOW_H
#undef TENSOR
#undef AT
#undef FLOATS
#undef READ
#undef WRITE
#undef READ_float
#undef READ_half
#undef WRITE_float
#undef WRITE_half
#undef FLOATS_1
#undef FLOATS_2
#undef FLOATS_4
#undef FLOATS_8
#undef FLOATS_16
#undef vload1
#undef vstore1
#undef vload_half1
#undef vstore_half1
