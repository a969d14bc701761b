; The group is 16 by 1 by 1.
declare i64 @__weft_local_size_x()
declare i64 @__weft_local_id_x()
declare i64 @__weft_local_id_y()

define spir_kernel void @k(ptr addrspace(1) %out) {
  %size = call i64 @__weft_local_size_x()
  %x = call i64 @__weft_local_id_x()
  %y = call i64 @__weft_local_id_y()
  %row = mul i64 %y, %size
  %id = add i64 %row, %x
  store i64 %id, ptr addrspace(1) %out
  ret void
}
