define spir_kernel void @k(ptr addrspace(1) %out, i64 %index) {
  %votes = alloca [8 x i32], align 8
  call void @llvm.memset.p0.i64(ptr align 8 %votes, i8 0, i64 8, i1 false)
  %vote = getelementptr i32, ptr %votes, i64 %index
  store i32 1, ptr %vote, align 4
  %byte = getelementptr i8, ptr %votes, i64 %index
  %narrow = load i8, ptr %byte, align 1
  store i8 %narrow, ptr addrspace(1) %out
  %wide = load double, ptr %votes, align 8
  store volatile double %wide, ptr addrspace(1) %out
  ret void
}
