define <8 x i32> @k(<8 x i32> %words, <8 x i8> %bytes) {
  %narrow = trunc <8 x i32> %words to <8 x i8>
  %high = lshr <8 x i8> %narrow, splat (i8 4)
  %from_words = zext <8 x i8> %high to <8 x i32>
  %other = lshr <8 x i8> %bytes, splat (i8 4)
  %from_bytes = zext <8 x i8> %other to <8 x i32>
  %sum = add <8 x i32> %from_words, %from_bytes
  ret <8 x i32> %sum
}
