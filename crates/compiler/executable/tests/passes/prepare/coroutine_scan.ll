; Each round reads the next word, so it waits for nothing and stays a plain loop.
define spir_kernel void @k(ptr addrspace(1) %table) {
entry:
  br label %look
look:
  %at = phi i32 [0, %entry], [%next, %look]
  %place = getelementptr i32, ptr addrspace(1) %table, i32 %at
  %seen = load volatile i32, ptr addrspace(1) %place
  %next = add i32 %at, 1
  %found = icmp eq i32 %seen, 0
  br i1 %found, label %done, label %look
done:
  ret void
}
