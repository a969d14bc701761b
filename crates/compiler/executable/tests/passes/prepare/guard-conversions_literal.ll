define spir_kernel void @k(ptr addrspace(1) %out, float %x) {
  %spoilt = insertelement <2 x float> poison, float %x, i32 1
  store <2 x float> %spoilt, ptr addrspace(1) %out
  store <2 x float> <float poison, float 1.0>, ptr addrspace(1) %out
  %whole = insertelement <2 x float> <float 1.0, float poison>, float %x, i32 1
  store <2 x float> %whole, ptr addrspace(1) %out
  ret void
}
