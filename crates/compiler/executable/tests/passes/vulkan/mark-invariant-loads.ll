; Only the loads that can reach nothing but constant or read-only memory are marked.
define spir_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) noalias readonly %in, ptr addrspace(2) %table, i1 %which) {
  %next = getelementptr i32, ptr addrspace(1) %in, i64 1
  %within = select i1 %which, ptr addrspace(1) %in, ptr addrspace(1) %next
  %either = select i1 %which, ptr addrspace(1) %in, ptr addrspace(1) %out
  %a = load i32, ptr addrspace(1) %within
  %b = load i32, ptr addrspace(2) %table
  %c = load i32, ptr addrspace(1) %either
  %d = load volatile i32, ptr addrspace(1) %in
  ret void
}
