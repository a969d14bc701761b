; The second product has no leave to be fused.
define spir_kernel void @k(ptr addrspace(1) %out, float %a, float %b, float %c) {
  %product = fmul contract float %a, %b
  %difference = fsub contract float %product, %c
  %exact = fmul float %difference, %b
  %sum = fadd contract float %exact, %c
  %quarter = fdiv arcp float %sum, 4.0
  store float %quarter, ptr addrspace(1) %out
  ret void
}
