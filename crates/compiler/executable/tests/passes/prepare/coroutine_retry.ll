; It expects what it has just read, so it stays a plain loop.
define spir_kernel void @k(ptr addrspace(1) %word) {
entry:
  br label %try
try:
  %seen = load volatile i32, ptr addrspace(1) %word
  %result = cmpxchg ptr addrspace(1) %word, i32 %seen, i32 1 monotonic monotonic
  %succeeded = extractvalue { i32, i1 } %result, 1
  br i1 %succeeded, label %done, label %try
done:
  ret void
}
