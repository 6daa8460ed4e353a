// Vectors of VEC lanes of REAL, and their moves to and from any stored type.
//
// Defines: T, the main stored type; REAL, the type of arithmetic; VEC, one of 1, 2, 4, 8 and 16.
// The moves are macros because OpenCL C has no other way to take a type.

#include "base.h"

#define float1 float
#define double1 double
#define uchar1 uchar
#define char1 char
#define ushort1 ushort
#define int1 int
#define long1 long
#define VECTOR(type, n) JOIN(type, n)

// REAL is an integer type for copies and for integer arithmetic.
#define FLOATING_float 1
#define FLOATING_double 1
#define FLOATING JOIN(FLOATING_, REAL)
#define DOUBLE_double 1

// Mesa moves a vector to scratch memory if it is read as another type. So there a union's lanes are
// the vector itself, which Clang can index, and halves are converted one at a time.
#define BY_LANES (UNOPTIMIZED_SPIRV && VEC > 1)
#if BY_LANES
#  define VECTOR_AND_LANES(type) VECTOR(type, VEC) all, lane
#else
#  define VECTOR_AND_LANES(type)                                                                   \
      VECTOR(type, VEC) all;                                                                       \
      type lane[VEC]
#endif

typedef REAL real;
typedef VECTOR(REAL, VEC) vec;
typedef union {
    VECTOR_AND_LANES(REAL);
} Lanes;

// PoCL's vload for Arm joins a vector from two halves, which takes instructions and registers.
#ifdef __aarch64__
#  define VLOAD_N(n, p)                                                                            \
      ({                                                                                           \
        __typeof__(JOIN(vload, n)(0, p)) whole_;                                                   \
        __builtin_memcpy(&whole_, p, sizeof(whole_));                                              \
        whole_;                                                                                    \
      })
#else
#  define VLOAD_N(n, p) JOIN(vload, n)(0, p)
#endif

#if VEC == 1
#  define WIDE(name) name
#  define VLOAD(p) (*(p))
#  define VSTORE(v, p) (*(p) = (v))
#else
#  define WIDE(name) JOIN(name, VEC)
#  define VLOAD(p) VLOAD_N(VEC, p)
#  define VSTORE(v, p) WIDE(vstore)(v, 0, p)
#endif
#define TO_VEC(v) WIDE(JOIN(convert_, REAL))(v)

// Half is only stored, so it moves as its bits; these conversions need no extension.
typedef VECTOR(ushort, VEC) half_bits;

// PoCL converts halves in software on Arm, where Clang's own type takes one instruction.
#if defined(__aarch64__) && defined(__FLT16_MAX__)
#  define NATIVE_HALVES 1
#  if VEC == 1
typedef _Float16 half_vec;
#    define CONVERT_LANES(v, type) ((type)(v))
#  else
typedef _Float16 __attribute__((ext_vector_type(VEC))) half_vec;
#    define CONVERT_LANES(v, type) __builtin_convertvector(v, type)
#  endif
#else
#  define NATIVE_HALVES 0
#endif

#ifdef __NV_CL_C_VERSION
#  include "warp.h"
#endif

#if FLOATING
INLINE vec from_half(half_bits bits) {
#  if NATIVE_HALVES
    return CONVERT_LANES(__builtin_astype(bits, half_vec), vec);
#  elif BY_LANES
    vec values = 0;
    UNROLL for (int i = 0; i < VEC; i++) {
        const ushort lane = bits[i];
        values[i] = vload_half(0, (const half *)&lane);
    }
    return values;
#  else
    return TO_VEC(WIDE(vload_half)(0, (const half *)&bits));
#  endif
}

INLINE half_bits to_half(vec values) {
    half_bits bits = 0;
#  if NATIVE_HALVES
    bits = __builtin_astype(CONVERT_LANES(values, half_vec), half_bits);
#  elif defined(__NV_CL_C_VERSION) && VEC == 8 && !JOIN(DOUBLE_, REAL)
    bits = as_ushort8((uint4)(to_halves(values.s0, values.s1), to_halves(values.s2, values.s3),
                              to_halves(values.s4, values.s5), to_halves(values.s6, values.s7)));
#  elif BY_LANES
    UNROLL for (int i = 0; i < VEC; i++) {
        ushort lane;
        vstore_half(values[i], 0, (half *)&lane);
        bits[i] = lane;
    }
#  else
    WIDE(vstore_half)(values, 0, (half *)&bits);
#  endif
    return bits;
}

// Adding 1.5 * 2^23 rounds a float to a whole number in its low bits, and leaves the bits of all
// others in order. This is much faster than a saturating conversion, but NaN gives either limit.
#  define ROUNDER ((VECTOR(int, VEC))0x4b400000)
#  define TO_LEVELS(type, v, lowest)                                                               \
      WIDE(convert_##type)(clamp(WIDE(as_int)(WIDE(convert_float)(v) + 0x1.8p23f),                 \
                                 ROUNDER + (lowest), ROUNDER + (lowest) + 255))
#  define TO_INTEGER(type, v) JOIN(WIDE(convert_##type), _sat_rte)(v)
#else
#  define TO_INTEGER(type, v) WIDE(convert_##type)(v)
#endif

// For each stored type: the type that moves, and its conversions. A real number rounds and
// saturates on its way to an integer; an integer wraps round.
#define BITS_half ushort
#define BITS_float float
#define BITS_double double
#define BITS_uchar uchar
#define BITS_char char
#define BITS_ushort ushort
#define BITS_int int
#define BITS_long long
#define DECODE_half(bits) from_half(bits)
#define DECODE_float(bits) TO_VEC(bits)
#define DECODE_double(bits) TO_VEC(bits)
#define DECODE_uchar(bits) TO_VEC(bits)
#define DECODE_char(bits) TO_VEC(bits)
#define DECODE_ushort(bits) TO_VEC(bits)
#define DECODE_int(bits) TO_VEC(bits)
#define DECODE_long(bits) TO_VEC(bits)
#define ENCODE_half(v) to_half(v)
#define ENCODE_float(v) WIDE(convert_float)(v)
#define ENCODE_double(v) WIDE(convert_double)(v)
#define ENCODE_uchar(v) TO_INTEGER(uchar, v)
#define ENCODE_char(v) TO_INTEGER(char, v)
#define ENCODE_ushort(v) TO_INTEGER(ushort, v)
#define ENCODE_int(v) TO_INTEGER(int, v)
#define ENCODE_long(v) TO_INTEGER(long, v)
// The quantised types.
#define BITS_quchar uchar
#define BITS_qchar char
#define DECODE_quchar(bits) TO_VEC(bits)
#define DECODE_qchar(bits) TO_VEC(bits)
#define ENCODE_quchar(v) TO_LEVELS(uchar, v, 0)
#define ENCODE_qchar(v) TO_LEVELS(char, v, -128)
#define BITS(type) JOIN(BITS_, type)
#define VEC_BITS(type) VECTOR(BITS(type), VEC)
#define DECODE(type, bits) JOIN(DECODE_, type)(bits)
#define ENCODE(type, v) JOIN(ENCODE_, type)(v)

// A vector of the kernel's main type T, as it lies in memory.
typedef VEC_BITS(T) Stored;

// Kernels declare a buffer as `INPUT(type) name` or `OUTPUT(type) name`.
#define INPUT(type) const global BITS(type) *restrict
#define OUTPUT(type) global BITS(type) *restrict

// One element, as a real.
#if NATIVE_HALVES
#  define SCALAR_half(p) ((float)__builtin_astype(*(p), _Float16))
#  define PUT_half(v, p) (*(p) = __builtin_astype((_Float16)(v), ushort))
#else
#  define SCALAR_half(p) vload_half(0, (const global half *)(p))
#  define PUT_half(v, p) vstore_half(v, 0, (global half *)(p))
#endif
#define SCALAR_float(p) (*(p))
#define SCALAR_double(p) (*(p))
#define LOAD_SCALAR(type, p) ((real)JOIN(SCALAR_, type)(p))
#define PUT_float(v, p) (*(p) = (v))
#define PUT_double(v, p) (*(p) = (v))
#define STORE_SCALAR(type, v, p) JOIN(PUT_, type)(v, p)

// A whole vector. `aligned` promises that p lies on a vector's boundary, without which some GPU
// compilers move one lane at a time.
#define ON_BOUNDARY(aligned) (!HOST_POINTERS && (aligned))
#define LOAD_BITS(type, p, aligned) (ON_BOUNDARY(aligned) ? LOAD_WHOLE(type, p) : VLOAD(p))
#define LOAD(type, p, aligned) DECODE(type, LOAD_BITS(type, p, aligned))
#define STORE(type, v, p, aligned)                                                                 \
    (ON_BOUNDARY(aligned) ? (void)STORE_WHOLE(type, ENCODE(type, v), p)                            \
                          : (void)STORE_BITS(type, ENCODE(type, v), p))
#define WHOLE(type, p) (*(global VEC_BITS(type) *)(p))
// NVIDIA's compiler moves at most four lanes at a time, so 16 bytes of narrow lanes move as words.
#ifdef __NV_CL_C_VERSION
#  define IN_WORDS(type) (sizeof(VEC_BITS(type)) == 16 && VEC > 4)
#  define WORDS_OR_LANES(type)                                                                     \
      union {                                                                                      \
          uint4 words;                                                                             \
          VEC_BITS(type) all;                                                                      \
      }
#  define LOAD_WHOLE(type, p)                                                                      \
      (IN_WORDS(type)                                                                              \
           ? ((WORDS_OR_LANES(type)){.words = as_words(*(const global uint4 *)(p))}).all           \
           : WHOLE(type, p))
#  define STORE_WHOLE(type, bits, p)                                                               \
      (IN_WORDS(type) ? (void)(*(global uint4 *)(p) =                                              \
                                   as_words(((WORDS_OR_LANES(type)){.all = (bits)}).words))        \
                      : (void)(WHOLE(type, p) = (bits)))
#else
#  define LOAD_WHOLE(type, p) WHOLE(type, p)
#  define STORE_WHOLE(type, bits, p) (WHOLE(type, p) = (bits))
#endif
// PoCL's vstore writes narrow lanes one at a time. A packed struct lets a CPU write them at once.
#if defined(__x86_64__) || defined(__aarch64__)
#  define UNALIGNED(type)                                                                          \
      struct __attribute__((packed, may_alias)) {                                                  \
          type all;                                                                                \
      }
#  define STORE_BITS(type, bits, p) (((global UNALIGNED(VEC_BITS(type)) *)(p))->all = (bits))
#else
#  define STORE_BITS(type, bits, p) VSTORE(bits, p)
#endif

// f(lane, p, step, last) for each lane, as a comma-separated list.
#define LANES_1(f, i, p, step, last) f(i, p, step, last)
#define LANES_2(f, i, p, s, l) LANES_1(f, i, p, s, l), LANES_1(f, i + 1, p, s, l)
#define LANES_4(f, i, p, s, l) LANES_2(f, i, p, s, l), LANES_2(f, i + 2, p, s, l)
#define LANES_8(f, i, p, s, l) LANES_4(f, i, p, s, l), LANES_4(f, i + 4, p, s, l)
#define LANES_16(f, i, p, s, l) LANES_8(f, i, p, s, l), LANES_8(f, i + 8, p, s, l)
#define LANE_AT(i, p, step, last) (p)[(index_t)((i) < (last) ? (i) : (last)) * (step)]

// The first `count` lanes, `step` elements apart. The spare lanes repeat the last one, so nothing
// outside the tensor is read.
#define GATHER_BITS(type, p, step, count)                                                          \
    ((VEC_BITS(type))(JOIN(LANES_, VEC)(LANE_AT, 0, p, step, (count) - 1)))
#define GATHER(type, p, step, count) DECODE(type, GATHER_BITS(type, p, step, count))
#define SCATTER(type, v, p, step, count)                                                           \
    do {                                                                                           \
        const union {                                                                              \
            VECTOR_AND_LANES(BITS(type));                                                          \
        } lanes_ = {ENCODE(type, v)};                                                              \
        UNROLL for (int i_ = 0; i_ < VEC; i_++) if (i_ < (count))(p)[(index_t)i_ * (step)] =       \
            lanes_.lane[i_];                                                                       \
    } while (0)

// The same for neighbours. With AVX-512 it is one instruction under a mask of bytes, which is also
// far quicker to compile than a branch for each lane.
#ifdef __AVX512BW__
typedef char __attribute__((vector_size(64))) Register;
#  define IN_REGISTER(type)                                                                        \
      union {                                                                                      \
          Register bytes;                                                                          \
          VEC_BITS(type) all;                                                                      \
      }
#  define FITS_REGISTER(type) (VEC > 1 && sizeof(VEC_BITS(type)) <= sizeof(Register))
#  define UNDER_MASK(move, p, bytes, count)                                                        \
      __builtin_ia32_##move##dquqi512_mask((void *)(size_t)(p), bytes,                             \
                                           (1ul << max((int)(count), 0) * sizeof *(p)) - 1)
#  define LOAD_FEW(type, p, count)                                                                 \
      ({                                                                                           \
        IN_REGISTER(type) few_ = {.all = (VEC_BITS(type))((p)[(count) - 1])};                      \
        few_.bytes = UNDER_MASK(load, p, few_.bytes, count);                                       \
        FITS_REGISTER(type) ? few_.all : GATHER_BITS(type, p, 1, count);                           \
      })
#  define STORE_FEW(type, v, p, count)                                                             \
      do {                                                                                         \
          if (FITS_REGISTER(type))                                                                 \
              UNDER_MASK(store, p, ((IN_REGISTER(type)){.all = ENCODE(type, v)}).bytes, count);    \
          else                                                                                     \
              SCATTER(type, v, p, 1, count);                                                       \
      } while (0)
#else
#  define LOAD_FEW(type, p, count) GATHER_BITS(type, p, 1, count)
#  define STORE_FEW(type, v, p, count) SCATTER(type, v, p, 1, count)
#endif

// `count` neighbours: a whole vector, or the ragged end of a row.
#define LOAD_SOME_BITS(type, p, count, aligned)                                                    \
    ((count) >= VEC ? LOAD_BITS(type, p, aligned) : LOAD_FEW(type, p, count))
#define LOAD_SOME(type, p, count, aligned) DECODE(type, LOAD_SOME_BITS(type, p, count, aligned))
#define STORE_SOME(type, v, p, count, aligned)                                                     \
    do {                                                                                           \
        if ((count) >= VEC)                                                                        \
            STORE(type, v, p, aligned);                                                            \
        else                                                                                       \
            STORE_FEW(type, v, p, count);                                                          \
    } while (0)

// How many lanes of the vector at `start` lie before `end`; a constant if no vector is ragged.
#define LANES_BEFORE(end, start) ((end) % VEC == 0 ? VEC : (end) - (start))
