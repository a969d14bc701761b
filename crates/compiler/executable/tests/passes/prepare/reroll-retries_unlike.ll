; The second attempt adds another amount, so both stay.
define spir_kernel void @k(ptr addrspace(1) %word, float %amount, float %other) {
entry:
  %a = load float, ptr addrspace(1) %word
  %a.bits = bitcast float %a to i32
  %a.sum = fadd float %a, %amount
  %a.new = bitcast float %a.sum to i32
  %first = cmpxchg ptr addrspace(1) %word, i32 %a.bits, i32 %a.new monotonic monotonic
  %b.bits = extractvalue { i32, i1 } %first, 0
  %first.won = icmp eq i32 %b.bits, %a.bits
  br i1 %first.won, label %done, label %again
again:
  %b = bitcast i32 %b.bits to float
  %b.sum = fadd float %b, %other
  %b.new = bitcast float %b.sum to i32
  %second = cmpxchg ptr addrspace(1) %word, i32 %b.bits, i32 %b.new monotonic monotonic
  %c.bits = extractvalue { i32, i1 } %second, 0
  %second.won = extractvalue { i32, i1 } %second, 1
  br i1 %second.won, label %done, label %retry
retry:
  %x.bits = phi i32 [ %c.bits, %again ], [ %found, %retry ]
  %x = bitcast i32 %x.bits to float
  %x.sum = fadd float %x, %amount
  %x.new = bitcast float %x.sum to i32
  %later = cmpxchg ptr addrspace(1) %word, i32 %x.bits, i32 %x.new monotonic monotonic
  %found = extractvalue { i32, i1 } %later, 0
  %lost = icmp ne i32 %found, %x.bits
  br i1 %lost, label %retry, label %done
done:
  %old = phi float [ %a, %entry ], [ %b, %again ], [ %x, %retry ]
  %out = getelementptr float, ptr addrspace(1) %word, i64 1
  store float %old, ptr addrspace(1) %out
  ret void
}
