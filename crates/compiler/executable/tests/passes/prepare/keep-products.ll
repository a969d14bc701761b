declare spir_func i64 @_Z6mul_himm(i64, i64)
declare spir_func i64 @_Z6mul_hill(i64, i64)

define spir_kernel void @k(ptr addrspace(1) %out, i64 %a, i64 %b) {
  %unsigned = call spir_func i64 @_Z6mul_himm(i64 %a, i64 %b)
  %signed = call spir_func i64 @_Z6mul_hill(i64 %unsigned, i64 %b)
  store i64 %signed, ptr addrspace(1) %out
  ret void
}
