//! Floats whose rounding OpenCL leaves to the driver. The oracle has no say, but all versions of a kernel must agree.

use super::{Generator, types::FLOAT};
use crate::{capabilities::Capability, marks, memory::INEXACT};

impl Generator<'_> {
    pub fn relaxed(&mut self) -> String {
        let first = self.inexact(2, "gid");
        let more = match self.rng.u32(..4) {
            0 => format!("total = total * scale + {};", self.inexact(2, "gid + 1")),
            _ => {
                let count = self.pick(&["stride + 5", "key % 16 + 2", "8", "gid % 7"]);
                let index = self.pick(&["gid + j", "gid * 8 + j", "j", "(gid + j) & 4095"]);
                let fold = self.pick(&["total +=", "total +=", "total -=", "total = total * 0.7f +"]);
                format!("for (int j = 0; j < {count}; j++) {fold} {};", self.inexact(2, index))
            }
        };
        let more = marks::statement(&more);
        format!("#ifdef __OPENCL_VERSION__\n{{\nfloat total = {first};\n{more}{INEXACT}[gid] += total;\n}}\n#endif")
    }

    /// A value that is far from overflow.
    fn inexact(&mut self, depth: u32, index: &str) -> String {
        if depth == 0 {
            return match self.rng.u32(..8) {
                0 => "scale".into(),
                1 => self.pick(&["(float)n", "(float)stride", "(float)gid", "(float)get_global_size(0)"]).into(),
                2 => format!("{:?}f", self.rng.f32() * 3.0),
                // Only tuned code knows that all work-items read one element.
                3 => format!("in_float[({index}) * (stride / 8)]"),
                _ => format!("in_float[{index}]"),
            };
        }
        let shallower = self.rng.u32(..depth);
        let (a, b) = (self.inexact(depth - 1, index), self.inexact(shallower, index));
        let text = match self.rng.u32(..16) {
            0 | 1 => format!("({a} / {})", self.pick(&["n", "(stride + 3)", "scale", "3.0f"])),
            2 => format!("({a} / (fabs({b}) + 1))"),
            3 => {
                // Tuned code has both factors of the second product as constants.
                let factors = if self.chance(50) { format!("{a}, scale") } else { "(float)n, 0.1f".into() };
                format!("{}({factors}, {b})", self.pick(&["mad", "mad", "fma"]))
            }
            4 | 10 => {
                let functions = ["sqrt", "rsqrt", "log", "native_sqrt", "native_rsqrt", "native_recip", "native_log"];
                format!("{}(fabs({a}) + {})", self.pick(&functions), self.pick(&["1", "n"]))
            }
            5 => format!(
                "{}(clamp({a} / 64, -3.0f, 3.0f))",
                self.pick(&["sin", "cos", "exp", "native_exp", "native_sin"])
            ),
            6 => format!("dot((float4)({a}, {b}, scale, 0.3f), vload4(0, in_float + ({index})))"),
            7 => format!("pow(fabs({a}) / 4096 + 1, {})", self.pick(&["2.0f", "0.5f", "(float)(stride % 3)"])),
            // OpenCL leaves open which zero is the greater, and what a conversion gives out of range. Weft's CPU does not.
            14 if self.device.has(Capability::Cpu) => {
                let zero = self.pick(&["0.0f", "-0.0f", "(float)(stride / 8)", "(float)(stride / 8)"]);
                let mut zeros = [format!("-({a} * (stride / 8))"), zero.into()];
                self.rng.shuffle(&mut zeros);
                format!("(float)(as_uint({}({})) >> 31)", self.pick(&["fmin", "fmax"]), zeros.join(", "))
            }
            15 if self.device.has(Capability::Cpu) => {
                let narrow = self.pick(&["uchar", "char", "short", "ushort"]);
                match self.chance(70) {
                    true => format!("(float)({narrow})clamp({a} * 900, -1e9f, 1e9f)"),
                    false => format!("(float)({narrow})123456.0f"),
                }
            }
            8 | 9 => format!("({a} * {b} * scale)"),
            _ => format!("({a} {} {b})", self.pick(&["+", "-"])),
        };
        marks::expression(FLOAT, &text)
    }
}
