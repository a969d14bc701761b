; An argument needs no hiding, and a power of two no division. Another constant stays hidden.
declare float @__weft_opaque_4x0(float)

define spir_kernel void @k(ptr addrspace(1) %out, float %x, float %y) {
  %unknown = call float @__weft_opaque_4x0(float %y)
  %first = fdiv float %x, %unknown
  %four = call float @__weft_opaque_4x0(float 4.0)
  %second = fdiv float %first, %four
  %three = call float @__weft_opaque_4x0(float 3.0)
  %third = fdiv float %second, %three
  store float %third, ptr addrspace(1) %out
  ret void
}
