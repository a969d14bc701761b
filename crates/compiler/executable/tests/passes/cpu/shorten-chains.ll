define i32 @k(i32 %a, i32 %b, i32 %c, i32 %d) {
  %late = mul i32 %b, %b
  %first = add i32 %a, %late
  %second = add i32 %first, %c
  %third = add i32 %second, %d
  ret i32 %third
}
