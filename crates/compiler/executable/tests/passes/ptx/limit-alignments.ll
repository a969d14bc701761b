; Only the first vector is as aligned as it claims.
define spir_kernel void @k(ptr addrspace(1) %floats) {
  %aligned = getelementptr float, ptr addrspace(1) %floats, i64 4
  %vector = load <4 x float>, ptr addrspace(1) %aligned, align 16
  %misaligned = getelementptr float, ptr addrspace(1) %floats, i64 2
  store <4 x float> %vector, ptr addrspace(1) %misaligned, align 16
  ret void
}
