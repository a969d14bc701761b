// Argument reduction for angles of any size, in integers (Payne and Hanek).
#pragma once

// The binary fraction 2 / pi, after one word of zeros.
static constant ulong two_over_pi[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
    0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
};

// The high word of a pair that is shifted by 0 to 31.
INNER uint words_left(uint high, uint low, uint count) { return high << count | low >> 1 >> (31 - count); }

INNER ulong two_over_pi_from(uint bit) {
    return wide_left((wide)(two_over_pi[bit / 64 + 1], two_over_pi[bit / 64]), bit % 64).hi;
}

// The angle m 2^exponent as a binary fraction of a turn, for an exponent above -62. Earlier bits of the table give
// only whole turns.
INNER wide turns(ulong m, int exponent) {
    uint first = exponent + 62;
    wide sum = wide_product(m, two_over_pi_from(first + 64));
    return wide_sum(sum, (wide)(wide_product(m, two_over_pi_from(first + 128)).hi, m * two_over_pi_from(first)));
}

// The same for a float's 24 bits and an exponent from -30 to 129, in 64 bits of which the last is uncertain. It is short and
// reads no memory, since a GPU's driver copies it into every call.
INNER ulong turns(uint m, int exponent) {
    uint first = exponent + 30, shift = first % 32;
    uint8 words = (uint8)(0, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab);
    words = first & 64 ? words.s23456777 : words;
    uint4 window = first & 128 ? words.hi : first & 32 ? words.s1234 : words.lo;
    ulong high = m * words_left(window.x, window.y, shift);
    ulong middle = (ulong)m * words_left(window.y, window.z, shift);
    ulong low = (ulong)m * words_left(window.z, window.w, shift);
    return (high << 32) + middle + (low >> 32);
}
