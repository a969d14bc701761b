define spir_kernel void @k(ptr addrspace(1) %out, i32 %id) {
  %once = alloca i32
  %counter = alloca i32
  store volatile i32 %id, ptr %once
  store volatile i32 0, ptr %counter
  %own = load volatile i32, ptr %once
  store volatile i32 %own, ptr %counter
  %last = load volatile i32, ptr %counter
  store i32 %last, ptr addrspace(1) %out
  ret void
}
