// Pixels that are not in their image.

constant sampler_t unclamped = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
constant sampler_t clamped = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

kernel void write_past_a_row(write_only image2d_t canvas) {
    write_imagei(canvas, (int2)(ID % 8 + WRONG(1, 0), ID / 8), 1); //~ out-of-bounds
}

kernel void read_above_the_top(global int *out, read_only image2d_t picture) {
    out[ID] = read_imagei(picture, (int2)(ID % 8, ID / 8 - WRONG(1, 0))).x; //~ out-of-bounds
}

kernel void sampler_does_not_clamp(global int *out, read_only image2d_t picture) {
    out[ID] = read_imagei(picture, WRONG(unclamped, clamped), (int2)(ID, 0)).x; //~ out-of-bounds
}

kernel void read_behind_a_volume(global int *out, read_only image3d_t volume) {
    out[ID] = read_imagei(volume, (int4)(0, 0, ID % WRONG(3, 2), 0)).x; //~ out-of-bounds
}
