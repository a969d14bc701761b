define spir_kernel void @k(ptr addrspace(1) noalias %a) {
  %at = getelementptr i32, ptr addrspace(1) %a, i32 1
  %x = load i32, ptr addrspace(1) %at
  store i32 %x, ptr addrspace(1) %a
  ret void
}
