define spir_kernel void @k(ptr addrspace(1) %a, i32 %n) {
entry:
  %is_empty = icmp eq i32 %n, 0
  br i1 %is_empty, label %end, label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %sum = phi i32 [0, %entry], [%more, %loop]
  %at = getelementptr i32, ptr addrspace(1) %a, i32 %i
  %x = load i32, ptr addrspace(1) %at
  %more = add i32 %sum, %x
  %next = add i32 %i, %x
  %is_last = icmp uge i32 %next, %n
  br i1 %is_last, label %end, label %loop
end:
  %total = phi i32 [0, %entry], [%more, %loop]
  store i32 %total, ptr addrspace(1) %a
  ret void
}
