; The second load shares the first one's address. The store does not, since it may be made without either.
define spir_kernel void @k(ptr addrspace(1) %a, i32 %i, i1 %reads) {
entry:
  br i1 %reads, label %read, label %write
read:
  %left = add i32 %i, -1
  %left.wide = zext i32 %left to i64
  %left.at = getelementptr i32, ptr addrspace(1) %a, i64 %left.wide
  %x = load i32, ptr addrspace(1) %left.at
  %right = add i32 %i, 1
  %right.wide = zext i32 %right to i64
  %right.at = getelementptr i32, ptr addrspace(1) %a, i64 %right.wide
  %y = load i32, ptr addrspace(1) %right.at
  %sum = add i32 %x, %y
  br label %write
write:
  %result = phi i32 [0, %entry], [%sum, %read]
  %own.wide = zext i32 %i to i64
  %own.at = getelementptr i32, ptr addrspace(1) %a, i64 %own.wide
  store i32 %result, ptr addrspace(1) %own.at
  ret void
}
