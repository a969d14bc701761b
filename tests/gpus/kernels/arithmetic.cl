// One operation each, so that their machine code can be compared.

#define KERNEL(name, T, result) \
    kernel void name(global T *xs, global const T *ys, global const T *zs) { \
        size_t i = get_global_id(0); \
        T x = xs[i], y = ys[i], z = zs[i]; \
        xs[i] = result; \
    }

KERNEL(float_multiply_add, float4, x * y + z)
KERNEL(float_fma, float4, fma(x, y, z))

#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
KERNEL(half_multiply_add, half4, x * y + z)
#endif

#ifdef cl_khr_fp64
KERNEL(double_division, double, x / y)
KERNEL(double_square_root, double, sqrt(x))
#endif
