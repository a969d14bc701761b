; The first address is narrowed, and the second follows it. The one that is kept as a value stays whole.
define spir_kernel void @k(ptr addrspace(1) %a, ptr addrspace(1) %kept, i64 %i) {
  %first = getelementptr i32, ptr addrspace(1) %a, i64 %i
  %x = load i32, ptr addrspace(1) %first
  %second = getelementptr i8, ptr addrspace(1) %first, i64 8
  store i32 %x, ptr addrspace(1) %second
  %third = getelementptr i16, ptr addrspace(1) %a, i64 %i
  store i16 0, ptr addrspace(1) %third
  store ptr addrspace(1) %third, ptr addrspace(1) %kept
  ret void
}
