define spir_kernel void @k(ptr addrspace(1) %out, i8 %a, i8 %b, i32 %wide) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %larger = call i8 @llvm.umax.i8(i8 %a, i8 %b)
  %smaller = call i8 @llvm.umin.i8(i8 %b, i8 %a)
  %difference = sub i8 %larger, %smaller
  store volatile i8 %difference, ptr addrspace(1) %out
  %exact = sitofp i8 %a to float
  %rounded = sitofp i32 %wide to float
  %is_early = icmp ult i32 %i, 255
  %next = add i32 %i, 1
  %is_less = fcmp olt float %exact, %rounded
  %goes_on = and i1 %is_early, %is_less
  br i1 %goes_on, label %loop, label %done
done:
  ret void
}
