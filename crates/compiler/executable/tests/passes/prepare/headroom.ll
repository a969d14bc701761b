; Only the array with one element for each work-item of a sub-group grows.
@sums = internal addrspace(3) global [32 x float] poison, align 4
@other = internal addrspace(3) global [16 x float] poison, align 4

define spir_kernel void @k() {
  store float 0.0, ptr addrspace(3) @sums
  store float 0.0, ptr addrspace(3) @other
  ret void
}
