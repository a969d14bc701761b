//! The ways in which kernels walk over arrays: along rows, down columns, and around a point of a grid.

use super::{Feature, Generator, types::UINT};
use crate::{marks, memory::INPUT_LENGTH};

impl Generator<'_> {
    /// An element of some input, as a `uint`, with `{}` for its index.
    pub fn reader(&mut self) -> &'static str {
        match self.rng.u32(..8) {
            0 | 1 | 5 if self.has(Feature::Narrow) => "(uint)in_uchar[{}]",
            2 if self.has(Feature::Narrow) => "(uint)in_short[{}]",
            3 if self.has(Feature::Float) => "(uint)(int)(in_float[{}] * 4)",
            4 if self.has(Feature::Long) => "(uint)(in_ulong[{}] >> 8)",
            _ => "in_uint[{}]",
        }
    }

    pub fn stream(&mut self) -> String {
        let (target, reader) = (self.target(), self.reader());
        let read = |index: &str| reader.replace("{}", index);
        let of = self.pick(&["int", "int", "uint", "size_t"]);
        let fold = match self.rng.u32(..3) {
            0 => format!("{target} = {target} * 3u +"),
            _ => format!("{target} {}", self.pick(&["+=", "^="])),
        };
        let longest = INPUT_LENGTH / self.launch.items();
        let row = self.pick(&[4, 8, 9, 16, 33, 64]).min(longest);
        let length = match self.rng.u32(..5) {
            0 => row.to_string(),
            1 => format!("in_uint[gid] % {row}u"),
            2 => format!("{row} - key % 4"),
            _ => format!("{row} - stride / 2"),
        };
        let lines = match self.rng.u32(..19) {
            // A row of pairs for each group.
            _ if self.has_groups() && self.chance(30) => format!(
                "for ({of} j = lid; j < key % 8 + 40; j += size) {fold} {} * {};",
                read("group * 8 + j * 2"),
                read("group * 8 + j * 2 + 1")
            ),
            // An insertion into a short sorted array.
            13 if row <= 9 => format!(
                "{{ uint least[4] = {{~0u, ~0u, ~0u, ~0u}}; for ({of} j = 0; j < {length}; j++) {{ uint next = {}; \
                 if (next >= least[3]) continue; int k = 3; for (; k > 0 && least[k - 1] > next; k--) least[k] = least[k - 1]; \
                 least[k] = next; }} {fold} (least[0] ^ least[1]) + (least[2] ^ least[3]); }}",
                read(&format!("gid * {row} + j"))
            ),
            // An iteration that ends by its data or at a bound.
            12 if row <= 9 => format!(
                "{{ uint state = {}, j = 0; while (j < 200 && state >> 26 != 3) {{ state = state * state + 12345u; j++; }} \
                 {target} ^= j; }}",
                read("gid")
            ),
            0..3 | 12 | 13 => {
                format!("for ({of} j = 0; j < {length}; j++) {fold} {};", read(&format!("gid * {row} + j")))
            }
            3 => {
                format!("for (int j = (int)({length}) - 1; j >= 0; j--) {fold} {};", read(&format!("gid * {row} + j")))
            }
            4 => format!("for ({of} j = gid * {row}; j < gid * {row} + ({length}); j++) {fold} {};", read("j")),
            5 => format!(
                "for ({of} j = 0; j < 16 - stride; j++) stretches[gid * 16 + j] += {};",
                read(&format!("gid * {} + j", row.min(8)))
            ),
            6 => format!("for ({of} j = gid; j < n * 6 + items; j += items) {fold} {};", read("j")),
            7 | 14 | 16..=18 => format!("for ({of} j = 0; j < key % 8 + 20; j++) {fold} {};", read("j * 512 + gid")),
            8 => format!("for ({of} j = 0; j < stride + 2; j++) {fold} {};", read("j * n + x")),
            9 => format!("for ({of} j = 0; j < stride + 2; j++) {fold} {} * {};", read("y * 9 + j"), read("j * n + x")),
            // Many values that the loop does not change.
            10 => {
                let taps: Vec<_> =
                    (0..self.rng.u32(20..40)).map(|tap| format!("in_uint[{tap}] * (j ^ gid + {tap})")).collect();
                format!("for (uint j = 0; j <= stride; j++) {fold} {};", taps.join(" + ").replace("gid", "(uint)gid"))
            }
            _ => format!("{fold} {};", read("x * get_global_size(1) + y")),
        };
        if self.chance(60) { lines } else { self.guarded(&lines) }
    }

    pub fn image(&mut self) -> String {
        let (target, column, row) = (self.target(), self.small_number(false), self.small_number(false));
        if self.chance(50) {
            // At half a pixel's step every filter has exact weights, and a channel is a multiple of 1 / (4 * 255).
            let addressing = if self.chance(50) { "CLK_ADDRESS_CLAMP" } else { "CLK_ADDRESS_CLAMP_TO_EDGE" };
            return self.guarded(&format!(
                "float2 halves = (float2)((float)((int){column} % 140 - 6), (float)((int){row} / 4 % 140 - 2));\n\
                 float4 color = read_imagef(in_colors, CLK_FILTER_LINEAR | {addressing}, halves * 0.5f);\n\
                 {target} += (uint)(color.x * 1020.0f + 0.5f) + (uint)(color.z * 1020.0f + 0.5f) * 3u;"
            ));
        }
        self.guarded(&format!(
            "uint4 pixel = read_imageui(in_image, in_sampler, (int2)((int){column} % 70 - 3, (int){row} / 8 - 1));\n\
             {target} += pixel.x + pixel.y * 3u + pixel.w * get_image_width(in_image);"
        ))
    }

    pub fn stencil(&mut self) -> String {
        let is_line = self.launch.range.global.len() == 1;
        let width = if is_line && self.chance(50) { "n" } else { "get_global_size(0)" };
        let (target, reader, border) = (self.target(), self.reader(), self.rng.u32(..5));
        let coordinate = |id: &str, step: i32, extent: &str| match border {
            _ if step == 0 && width != "n" => id.to_owned(),
            0 => format!("clamp({id} + {step}, 0, {extent} - 1)"),
            1 => format!("min(max({id} + {step}, 0), {extent} - 1)"),
            2 => format!("({id} + {step} + 2 * {extent}) % {extent}"),
            _ => format!("({id} + {step})"),
        };
        let mut taps = String::new();
        for _ in 0..self.rng.u32(2..6) {
            let (across, down) = (self.rng.i32(-2..=2), if is_line { 0 } else { self.rng.i32(-2..=2) });
            let (column, row) = (coordinate("column", across, "width"), coordinate("row", down, "height"));
            let mut tap = reader.replace("{}", &format!("{row} * width + {column}"));
            if border == 3 {
                tap = format!("({column} >= 0 && {column} < width && {row} >= 0 && {row} < height ? {tap} : 1u)");
            }
            taps += &marks::statement(&format!("{target} = {target} * 3u + {tap};"));
        }
        if border == 4 {
            let rows = if is_line { "" } else { " && row >= 2 && row < height - 2" };
            let other = self.expression(UINT, false, 0);
            taps = format!("if (column > 1 && column < width - 2{rows}) {{\n{taps}}} else {target} ^= {other};\n");
        }
        format!("{{\nint column = x, row = y, width = {width}, height = get_global_size(1);\n{taps}}}")
    }
}
