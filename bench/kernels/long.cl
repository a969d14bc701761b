// 64-bit integers.

kernel void splitmix(global ulong *out, ulong seed, int draws) {
    ulong state = seed + get_global_id(0), digest = 0;
    for (int i = 0; i < draws; i++) {
        ulong z = state += 0x9e3779b97f4a7c15;
        z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
        z = (z ^ z >> 27) * 0x94d049bb133111eb;
        digest += popcount(z ^ z >> 31) + rotate(z, 17ul);
    }
    out[get_global_id(0)] = digest;
}

// a * b / 2^64 modulo m, where inverse * m is 1 modulo 2^64.
ulong montgomery(ulong a, ulong b, ulong m, ulong inverse) {
    ulong high = mul_hi(a, b), borrow = mul_hi(a * b * inverse, m);
    return high < borrow ? high - borrow + m : high - borrow;
}

kernel void mod_pow(global ulong *out, global const ulong *base, ulong exponent, ulong m, ulong inverse) {
    ulong power = base[get_global_id(0)], result = 1;
    for (; exponent; exponent >>= 1) {
        if (exponent & 1) result = montgomery(result, power, m, inverse);
        power = montgomery(power, power, m, inverse);
    }
    out[get_global_id(0)] = result;
}

kernel void collatz(global uint *steps, ulong first) {
    uint count = 0;
    for (ulong n = first + get_global_id(0); n != 1; count++) n = n % 2 ? 3 * n + 1 : n / 2;
    steps[get_global_id(0)] = count;
}
