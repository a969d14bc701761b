; The last operand that is no literal is hidden. Doubles are rounded correctly anyway.
define spir_kernel void @k(ptr addrspace(1) %out, float %x, float %y, double %z) {
  %quotient = fdiv float %x, %y
  %third = fdiv float %quotient, 3.0
  %root = call float @llvm.sqrt.f32(float %third)
  store float %root, ptr addrspace(1) %out
  %exact = fdiv double 1.0, %z
  store double %exact, ptr addrspace(1) %out
  ret void
}
