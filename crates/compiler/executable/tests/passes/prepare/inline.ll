; Both ask to stay functions, but a query must be in the kernel.
declare i64 @__weft_global_id_x()

define internal i64 @id() noinline {
  %id = call i64 @__weft_global_id_x()
  ret i64 %id
}

define internal i64 @twice(i64 %x) noinline {
  %sum = add i64 %x, %x
  ret i64 %sum
}

define spir_kernel void @k(ptr addrspace(1) %out) {
  %id = call i64 @id()
  %result = call i64 @twice(i64 %id)
  store i64 %result, ptr addrspace(1) %out
  ret void
}
