// The part of OpenCL C that generated kernels use, in GNU C. A vector of three lanes is one of four.
//
// Macros stand for overloaded functions, and leave the work to runtime.c, so that a kernel compiles quickly.

#include "runtime.h"

#define kernel
#define global
#define local
#define private
#define constant const
#define bool _Bool
#define true 1
#define false 0
#define INT_MIN (-0x7fffffff - 1)

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint, atomic_uint;
typedef int atomic_int;
typedef unsigned long ulong, size_t, uintptr_t;

#define VECTOR(T, lanes) T __attribute__((vector_size(sizeof(T) * (lanes + (lanes == 3)))))
#define VECTORS(T)                \
    typedef VECTOR(T, 2) T##2;    \
    typedef VECTOR(T, 4) T##4;    \
    typedef VECTOR(T, 8) T##8;    \
    typedef VECTOR(T, 16) T##16;  \
    typedef T##4 T##3;
VECTORS(char) VECTORS(uchar) VECTORS(short) VECTORS(ushort) VECTORS(int) VECTORS(uint) VECTORS(long) VECTORS(ulong)
VECTORS(float) VECTORS(double)

#define KINDS(T, flags) T: sizeof(T) | flags, T##2: sizeof(T) | flags, T##4: sizeof(T) | flags, \
    T##8: sizeof(T) | flags, T##16: sizeof(T) | flags
#define KIND(x) _Generic(x, KINDS(char, SIGNED), KINDS(uchar, 0), KINDS(short, SIGNED), KINDS(ushort, 0), \
    KINDS(int, SIGNED), KINDS(uint, 0), KINDS(long, SIGNED), KINDS(ulong, 0), \
    KINDS(float, FLOATING), KINDS(double, FLOATING))

// The type without its qualifiers.
#define PLAIN(x) typeof(((void)0, x))

// The translation writes these.
#define AS(T, x) ({ __auto_type a_ = (x); ((union { typeof(a_) from; T to; }){a_}).to; })
#define CONVERT(T, x) __builtin_convertvector(x, T)
#define SPLAT(T, x) ((x) - (T){0})
#define LITERAL(T, ...) ((T){__VA_ARGS__})
#define SWIZZLE(x, lanes, ...) ({ __auto_type v_ = (x); (VECTOR(PLAIN(v_[0]), lanes)){__VA_ARGS__}; })

#define EACH_LANE(operation, a, b) \
    ({ __auto_type a_ = (a); typeof(a_) b_ = (b); each_lane(operation, KIND(a_), &a_, &b_, sizeof a_); a_; })
#define min(a, b) EACH_LANE(MIN, a, b)
#define max(a, b) EACH_LANE(MAX, a, b)
#define fmin min
#define fmax max
#define clamp(a, low, high) min(max(a, low), high)
#define rotate(a, b) EACH_LANE(ROTATE, a, b)
#define mul_hi(a, b) EACH_LANE(MUL_HI, a, b)
#define add_sat(a, b) EACH_LANE(ADD_SAT, a, b)
#define sub_sat(a, b) EACH_LANE(SUB_SAT, a, b)
#define hadd(a, b) EACH_LANE(HADD, a, b)
// Of unsigned types only.
#define abs_diff(a, b) ({ __auto_type x_ = (a); typeof(x_) y_ = (b); sub_sat(max(x_, y_), min(x_, y_)); })
#define BYTE_PRODUCT(first, second, at) ((first)(a_ >> 8 * at) * (second)(b_ >> 8 * at))
#define PACKED_DOT(first, second, a, b) ({ unsigned both_[] = {(a), (b)}, a_ = both_[0], b_ = both_[1]; \
    BYTE_PRODUCT(first, second, 0) + BYTE_PRODUCT(first, second, 1) + BYTE_PRODUCT(first, second, 2) + BYTE_PRODUCT(first, second, 3); })
#define dot_4x8packed_ss_int(a, b) PACKED_DOT(signed char, signed char, a, b)
#define dot_4x8packed_su_int(a, b) PACKED_DOT(signed char, unsigned char, a, b)
#define dot_4x8packed_us_int(a, b) PACKED_DOT(unsigned char, signed char, a, b)
#define dot_4x8packed_uu_uint(a, b) PACKED_DOT(unsigned char, unsigned char, a, b)
#define popcount(a) EACH_LANE(POPCOUNT, a, a_)
#define clz(a) EACH_LANE(CLZ, a, a_)
#define floor(a) EACH_LANE(FLOOR, a, a_)
// Of scalars only.
#define abs(a) ((uint)__builtin_labs(a))
#define bitselect(a, b, c) ({ __auto_type c_ = (c); (a) & ~c_ | (b) & c_; })
#define convert_uchar_sat(a) ((uchar)clamp(a, 0, 255))

// Of vectors only.
#define any(x) ({ __auto_type v_ = (x); count_negative_lanes(&v_, sizeof v_[0], sizeof v_) > 0; })
#define all(x) \
    ({ __auto_type v_ = (x); count_negative_lanes(&v_, sizeof v_[0], sizeof v_) * sizeof v_[0] == sizeof v_; })
#define select(a, b, mask) ({ __auto_type a_ = (a); __auto_type b_ = (b); __auto_type c_ = (mask); \
    select_lanes(&a_, &b_, &c_, sizeof a_[0], sizeof a_); a_; })

#define VLOAD(lanes, index, pointer) ({ __auto_type p_ = (pointer) + (size_t)(index) * lanes; \
    VECTOR(PLAIN(*p_), lanes) v_ = {0}; __builtin_memcpy(&v_, p_, lanes * sizeof *p_); v_; })
#define VSTORE(lanes, value, index, pointer) \
    ({ __auto_type v_ = (value); __builtin_memcpy((pointer) + (size_t)(index) * lanes, &v_, lanes * sizeof v_[0]); })
#define vload2(...) VLOAD(2, __VA_ARGS__)
#define vload3(...) VLOAD(3, __VA_ARGS__)
#define vload4(...) VLOAD(4, __VA_ARGS__)
#define vload8(...) VLOAD(8, __VA_ARGS__)
#define vload16(...) VLOAD(16, __VA_ARGS__)
#define vstore2(...) VSTORE(2, __VA_ARGS__)
#define vstore3(...) VSTORE(3, __VA_ARGS__)
#define vstore4(...) VSTORE(4, __VA_ARGS__)
#define vstore8(...) VSTORE(8, __VA_ARGS__)

// The images are square, and the sampler argument clamps to their edge.
#define read_only
typedef const uchar4 *image2d_t;
typedef int sampler_t;
#define get_image_width(image) IMAGE_SIDE
#define read_imageui(image, sampler, at) ({ int2 at_ = clamp(at, SPLAT(int2, 0), SPLAT(int2, IMAGE_SIDE - 1)); \
    CONVERT(uint4, (image)[at_[1] * IMAGE_SIDE + at_[0]]); })

enum { CLK_ADDRESS_CLAMP_TO_EDGE = 2, CLK_ADDRESS_CLAMP = 4, CLK_FILTER_LINEAR = 0x20 };
static inline float4 read_imagef(image2d_t image, sampler_t linear, float2 at) {
    float4 sum = {0};
    for (int corner = 0; corner < 4; corner++) {
        float weight = 1;
        int index = 0;
        for (int axis = 1; axis >= 0; axis--) {
            int pixel = (int)__builtin_floorf(at[axis] - 0.5f) + (corner >> axis & 1);
            int inside = pixel < 0 ? 0 : pixel < IMAGE_SIDE ? pixel : IMAGE_SIDE - 1;
            weight *= pixel != inside && linear & CLK_ADDRESS_CLAMP ? 0 : 1 - __builtin_fabsf(pixel + 0.5f - at[axis]);
            index = index * IMAGE_SIDE + inside;
        }
        for (int channel = 0; channel < 4; channel++) sum[channel] += weight * image[index][channel] / 255;
    }
    return sum;
}

#define get_global_id(axis) (+here->global_id[axis])
#define get_local_id(axis) (+here->local_id[axis])
#define get_group_id(axis) (+here->group_id[axis])
#define get_local_size(axis) (+here->local_size[axis])
#define get_num_groups(axis) (+here->num_groups[axis])
#define get_sub_group_id() (+here->sub_group_id)
#define get_sub_group_local_id() (+here->sub_group_local_id)
#define get_sub_group_size() (+here->sub_group_size)
#define get_num_sub_groups() (+here->num_sub_groups)
#define get_global_size(axis) (+launch.size[axis])
#define get_global_offset(axis) (+launch.offset[axis])

#define MEET(scope, collective, operation, x, lane) \
    ({ __auto_type x_ = (x); (typeof(x_))meet(scope, __COUNTER__, collective, operation, KIND(x_), x_, lane); })
#define barrier(...) meet(WORK_GROUP, __COUNTER__, BARRIER, ADD, 0, 0, 0)
#define work_group_barrier barrier
#define sub_group_barrier(...) meet(SUB_GROUP, __COUNTER__, BARRIER, ADD, 0, 0, 0)
#define sub_group_broadcast(x, lane) MEET(SUB_GROUP, SHUFFLE, ADD, x, lane)
#define sub_group_shuffle sub_group_broadcast
#define work_group_broadcast(x, lane) MEET(WORK_GROUP, SHUFFLE, ADD, x, lane)
#define sub_group_any(x) MEET(SUB_GROUP, REDUCE, MAX, (x) != 0, 0)
#define sub_group_all(x) MEET(SUB_GROUP, REDUCE, MIN, (x) != 0, 0)
#define work_group_any(x) MEET(WORK_GROUP, REDUCE, MAX, (x) != 0, 0)
#define work_group_all(x) MEET(WORK_GROUP, REDUCE, MIN, (x) != 0, 0)
#define sub_group_ballot(x) ((uint4){MEET(ACTIVE_LANES, BALLOT, ADD, (x) != 0, 0)})
// The reductions and scans are added by the translation.

// Work-items take turns on one thread, so memory is always in order. Each atomic operation ends a turn.
#define mem_fence(...) give_way()
#define atomic_work_item_fence(...) give_way()
#define ATOMIC(name, p, x) (give_way(), __atomic_##name(p, x, __ATOMIC_RELAXED))
#define UPDATE(p, x, new) \
    ({ __auto_type p_ = (p); PLAIN(*p_) x_ = (x); give_way(); PLAIN(*p_) old_ = *p_; *p_ = new; old_; })
#define atomic_add(p, x, ...) ATOMIC(fetch_add, p, x)
#define atomic_sub(p, x, ...) ATOMIC(fetch_sub, p, x)
#define atomic_and(p, x, ...) ATOMIC(fetch_and, p, x)
#define atomic_or(p, x, ...) ATOMIC(fetch_or, p, x)
#define atomic_xor(p, x, ...) ATOMIC(fetch_xor, p, x)
#define atomic_xchg(p, x, ...) ATOMIC(exchange_n, p, x)
#define atomic_min(p, x, ...) UPDATE(p, x, x_ < old_ ? x_ : old_)
#define atomic_max(p, x, ...) UPDATE(p, x, x_ > old_ ? x_ : old_)
#define atomic_cmpxchg(p, expected, x) UPDATE(p, x, old_ == (typeof(old_))(expected) ? x_ : old_)
#define atomic_inc(p) atomic_add(p, 1)
#define atomic_dec(p) atomic_sub(p, 1)
#define atom_add atomic_add
#define atom_sub atomic_sub
#define atom_and atomic_and
#define atom_or atomic_or
#define atom_xor atomic_xor
#define atom_min atomic_min
#define atom_max atomic_max
#define atomic_fetch_add_explicit atomic_add
#define atomic_fetch_sub_explicit atomic_sub
#define atomic_fetch_and_explicit atomic_and
#define atomic_fetch_or_explicit atomic_or
#define atomic_fetch_xor_explicit atomic_xor
#define atomic_fetch_min_explicit atomic_min
#define atomic_fetch_max_explicit atomic_max
#define atomic_exchange_explicit atomic_xchg
#define atomic_store_explicit atomic_xchg
#define atomic_load_explicit(p, ...) (give_way(), *(p))
#define atomic_compare_exchange_strong_explicit(p, expected, x, ...) \
    (give_way(), __atomic_compare_exchange_n(p, expected, x, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
#define atomic_compare_exchange_weak_explicit atomic_compare_exchange_strong_explicit
