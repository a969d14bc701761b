define spir_kernel void @k(ptr addrspace(1) %flag, ptr addrspace(3) %count) {
  %seen = load atomic i32, ptr addrspace(1) %flag acquire, align 4
  %old = atomicrmw add ptr addrspace(3) %count, i32 %seen seq_cst
  store atomic i32 %old, ptr addrspace(1) %flag seq_cst, align 4
  ret void
}
