; It expects a value of its own choosing, so it may wait.
define spir_kernel void @k(ptr addrspace(1) %word) {
entry:
  br label %try
try:
  %result = cmpxchg ptr addrspace(1) %word, i32 0, i32 1 monotonic monotonic
  %succeeded = extractvalue { i32, i1 } %result, 1
  br i1 %succeeded, label %done, label %try
done:
  ret void
}
