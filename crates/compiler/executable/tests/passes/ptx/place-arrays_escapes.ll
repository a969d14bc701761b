define spir_kernel void @k(ptr addrspace(1) %out, i64 %index) {
  %votes = alloca [8 x i32], align 4
  %vote = getelementptr i32, ptr %votes, i64 %index
  store i32 1, ptr %vote, align 4
  store ptr %vote, ptr addrspace(1) %out
  ret void
}
