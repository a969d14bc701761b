define <8 x i32> @k(<8 x i32> %a, <8 x i32> %b) {
entry:
  %less = icmp slt <8 x i32> %a, %b
  br label %later
later:
  %least = select <8 x i1> %less, <8 x i32> %a, <8 x i32> %b
  ret <8 x i32> %least
}
