define spir_kernel void @k(ptr addrspace(1) %out, float %x) {
  %whole = fptosi float %x to i32
  store i32 %whole, ptr addrspace(1) %out
  store i32 poison, ptr addrspace(1) %out
  ret void
}
