// The kernels of `weft peak`. It defines SCALAR, TYPE (SCALAR or a vector of it), WIDTH and one of the names below.

// The sum of all lanes, so that none can be left uncomputed.
float total(TYPE value) {
    union { TYPE whole; SCALAR lane[WIDTH]; } parts = {value};
    float sum = 0;
    for (int i = 0; i < WIDTH; i++) sum += (float)parts.lane[i];
    return sum;
}

#ifdef ARITHMETIC
#ifdef INTEGER
// A linear step could be folded with the next.
#define STEP(x) x = x * x + offset;
#define SMALL(x) ((x) >> 24)
#else
#define STEP(x) x = mad(x, scale, offset);
#define SMALL(x) (x)
#endif
#define STEPS STEP(a) STEP(b) STEP(c) STEP(d)

// A number from 0 to 7 in each lane, from that lane's own word in memory.
TYPE field(global const uint *seeds, int index) {
    union { TYPE whole; SCALAR lane[WIDTH]; } parts;
    for (int i = 0; i < WIDTH; i++) parts.lane[i] = (SCALAR)(int)(seeds[get_global_id(0) * WIDTH + i] >> 3 * index & 7);
    return parts.whole;
}

// Four chains of multiply-adds, 32 in all a round. With a factor of -1, a floating-point step turns x into offset - x,
// which is exact in every type. Every operand comes from memory, since a compiler may specialise on arguments and ids,
// and would compute only once what it knows two lanes or two work-items to share.
kernel void measured(global float *out, global const uint *seeds, global const int *factor, int rounds) {
    TYPE a = field(seeds, 0), b = field(seeds, 1), c = field(seeds, 2), d = field(seeds, 3);
    TYPE offset = field(seeds, 4) + (TYPE)((SCALAR)20);
    TYPE scale = (TYPE)((SCALAR)*factor);
    for (int round = 0; round < rounds; round++) {
        STEPS STEPS STEPS STEPS STEPS STEPS STEPS STEPS
    }
    STEPS
    out[get_global_id(0)] = total(SMALL(a + b + c + d));
}
#endif

#ifdef BANDWIDTH
// A group reads one contiguous block, its work-items side by side.
kernel void measured(global float *out, global const TYPE *in) {
    global const TYPE *mine = in + get_group_id(0) * get_local_size(0) * (WORDS / WIDTH) + get_local_id(0);
    TYPE sum = 0;
    for (int i = 0; i < WORDS / WIDTH; i++) sum += mine[i * get_local_size(0)];
    out[get_global_id(0)] = total(sum);
}
#endif

#ifdef COUNT
kernel void measured(global int *count) { count[get_global_id(0)] += COUNT; }
#endif
