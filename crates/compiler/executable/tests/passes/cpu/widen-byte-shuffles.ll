; The first two have a source whose indices rise by 15 in 16 lanes. Those of the last rise by whole steps.
define void @k(<32 x i8> %a, <32 x i8> %b, <32 x i1> %m, ptr %out) {
  %bytes = shufflevector <32 x i8> %a, <32 x i8> %b, <32 x i32> <i32 0, i32 3, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 32, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 47>
  store volatile <32 x i8> %bytes, ptr %out
  %mask = shufflevector <32 x i1> %m, <32 x i1> %m, <32 x i32> <i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 0, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 15>
  store volatile <32 x i1> %mask, ptr %out
  %stays = shufflevector <32 x i8> %a, <32 x i8> %b, <32 x i32> <i32 0, i32 3, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 32, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 48>
  store volatile <32 x i8> %stays, ptr %out
  ret void
}
