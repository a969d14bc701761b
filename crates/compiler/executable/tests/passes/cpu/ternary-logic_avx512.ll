; A majority, whose truth table is 0xe8.
define <16 x i32> @k(<16 x i32> %a, <16 x i32> %b, <16 x i32> %c) {
  %both = and <16 x i32> %a, %b
  %either = or <16 x i32> %a, %b
  %decided = and <16 x i32> %either, %c
  %majority = or <16 x i32> %both, %decided
  ret <16 x i32> %majority
}
