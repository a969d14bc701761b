// The operations that the library rests on. Each device's code generator gives them their meaning.
//
// All else is plain LLVM: arithmetic, atomics, and intrinsics reached through __builtin_elementwise_* and the like.
#pragma once

// Defines one overload of a built-in. Write the scalar only, with any result pointer in `private`: the other vector
// sizes and address spaces are generated from it.
#define OVERLOAD __attribute__((overloadable))
#define INLINE static inline __attribute__((always_inline))
// A rare path. It stays a call, and runs one work-item at a time.
#define COLD __attribute__((noinline, cold))
#define PURE __attribute__((const))

// Constants of the device and the build options, folded before any optimisation.
PURE uint __weft_sub_group_size(void);
PURE bool __weft_has_fma(void);
// The options ask for the speed of `mad`, and this GPU has no `fma` that is as fast.
PURE bool __weft_fma_is_mad(void);
PURE bool __weft_has_dot(void);
PURE bool __weft_is_gpu(void);
// Some image of the launch has textures.
PURE bool __weft_has_textures(void);
PURE bool __weft_relaxed_math(void);
PURE bool __weft_flush_denormals(void);

// The launch. A global id includes the global offset. An unused dimension has size 1 and id 0.
#define AXES(name) PURE ulong name##_x(void); PURE ulong name##_y(void); PURE ulong name##_z(void);
AXES(__weft_global_id)
AXES(__weft_local_id)
AXES(__weft_group_id)
AXES(__weft_global_size)
AXES(__weft_local_size)
AXES(__weft_enqueued_local_size)
AXES(__weft_group_count)
AXES(__weft_global_offset)
#undef AXES
PURE ulong __weft_dimensions(void);
PURE global void *__weft_printf_buffer(void);
PURE global void *__weft_globals(void);

// A sub-group is a run of __weft_sub_group_size() consecutive local linear ids. Only a group's last may be shorter.
PURE ulong __weft_sub_group_id(void);
PURE ulong __weft_sub_group_local_id(void);

// Each waits for its work-items, and orders all their memory accesses.
void __weft_barrier(void);
void __weft_sub_group_barrier(void);

// Among the active work-items of a sub-group:
// a bit for each that passed true;
ulong __weft_ballot(bool);
// the value of the one with that index, modulo the sub-group size, or any value if it is not active;
//     T __weft_shuffle_<T>(T, uint), for T in i8, i16, i32, i64, f16, f32 and f64
// all their values, combined in any order.
//     T __weft_reduce_<op>_<T>(T), for op in add, mul, and, or, xor, smin, smax, umin, umax, fadd, fmul, fmin and fmax

// 1 / sqrt(x) within 2 ulp, and right for every special value.
PURE float __weft_rsqrt(float);
// For a normal x, with a relative error under 2^-11.
PURE float __weft_rsqrt_estimate(float);
PURE float __weft_recip_estimate(float);

// Where __weft_has_dot(), the dot product of two words' bytes: all signed, all unsigned, or only the first one's signed.
PURE int __weft_sdot(int, int);
PURE int __weft_udot(int, int);
PURE int __weft_sudot(int, int);

// Where __weft_has_textures(), a linear sample of a 2D texture, by its handle.
PURE float4 __weft_sample_texture(ulong, float, float);

// A count that never falls among the work-items of a scope.
ulong __weft_clock_device(void);
ulong __weft_clock_work_group(void);
ulong __weft_clock_sub_group(void);

// Where a generic pointer points.
PURE bool __weft_is_global(generic void *);
PURE bool __weft_is_local(generic void *);
PURE bool __weft_is_private(generic void *);
