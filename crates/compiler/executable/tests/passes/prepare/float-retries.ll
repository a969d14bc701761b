; The loop becomes one addition, with its order and its old value.
define spir_kernel void @k(ptr addrspace(1) %word, float %amount) {
entry:
  %first = load i32, ptr addrspace(1) %word
  br label %retry
retry:
  %bits = phi i32 [ %first, %entry ], [ %found, %retry ]
  %old = bitcast i32 %bits to float
  %sum = fadd float %amount, %old
  %new = bitcast float %sum to i32
  %result = cmpxchg ptr addrspace(1) %word, i32 %bits, i32 %new acq_rel monotonic
  %found = extractvalue { i32, i1 } %result, 0
  %won = extractvalue { i32, i1 } %result, 1
  br i1 %won, label %done, label %retry
done:
  %out = getelementptr float, ptr addrspace(1) %word, i64 1
  store float %old, ptr addrspace(1) %out
  ret void
}
