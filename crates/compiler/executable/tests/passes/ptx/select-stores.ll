define spir_kernel void @k(ptr addrspace(1) %out, i1 %is_first, float %x) {
entry:
  %a = alloca float
  %b = alloca float
  store float 1.0, ptr %a
  store float 2.0, ptr %b
  br i1 %is_first, label %join, label %second
second:
  br label %join
join:
  %p = phi ptr [%a, %entry], [%b, %second]
  store float %x, ptr %p
  %left = load float, ptr %a
  %right = load float, ptr %b
  %difference = fsub float %left, %right
  store float %difference, ptr addrspace(1) %out
  ret void
}
