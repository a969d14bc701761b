; A sign that is stored or read as bits changes in integer code, also behind a choice. One for arithmetic stays.
declare float @llvm.fabs.f32(float)

define spir_kernel void @k(ptr addrspace(1) %out, float %x, i1 %c, <2 x float> %pair) {
  %negated = fneg float %x
  %chosen = select i1 %c, float %negated, float %x
  store float %chosen, ptr addrspace(1) %out
  %size = call float @llvm.fabs.f32(float %x)
  %bits = bitcast float %size to i32
  store i32 %bits, ptr addrspace(1) %out
  %factor = fneg float %x
  %product = fmul float %factor, %x
  store float %product, ptr addrspace(1) %out
  %both = fneg <2 x float> %pair
  store <2 x float> %both, ptr addrspace(1) %out
  ret void
}
