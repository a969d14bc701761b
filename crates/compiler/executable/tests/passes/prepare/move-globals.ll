@first = addrspace(1) global i8 1
@second = addrspace(1) global i32 7

define spir_kernel void @k() {
  store i32 8, ptr addrspace(1) @second
  ret void
}
