; A divisor that is a harmless constant gets no guard.
define spir_kernel void @k(ptr addrspace(1) %out, i32 %a, i32 %b) {
  %quotient = sdiv i32 %a, %b
  %remainder = urem i32 %quotient, %b
  %third = sdiv i32 %remainder, 3
  store i32 %third, ptr addrspace(1) %out
  ret void
}
