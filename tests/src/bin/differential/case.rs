//! What every generated kernel is given, and how its first line describes its launch.

use std::fmt;

use fastrand::Rng;
use weft_tests::{Argument, Cl, Fenced, Local, Range};

/// The elements of each input.
pub const INPUT_LENGTH: usize = 1 << 14;
pub const MAX_ITEMS: usize = 1536;
pub const MAX_GROUP: usize = 256;
pub const INPUT_TYPES: [&str; 5] = ["uint", "uchar", "short", "float", "ulong"];

/// Each output's name and type, the bytes of an element, and the elements that one work-item owns.
pub const OUTPUTS: [(&str, &str, usize, usize); 7] = [
    ("rows", "uint", 4, 4),
    ("quads", "uint", 4, 4),
    ("triples", "uint", 4, 3),
    ("mirror", "uint", 4, 1),
    ("bytes", "uchar", 1, 1),
    ("shorts", "ushort", 2, 1),
    ("longs", "ulong", 8, 1),
];
/// Words that only atomics touch.
const COUNTERS: usize = 32;

pub struct Launch {
    pub range: Range,
    /// Between 1 and the number of work-items.
    pub n: usize,
    /// Up to 7.
    pub stride: usize,
    /// `wrap`, as the kernel sees it, is 2^32 less this.
    pub shortfall: usize,
}

impl Launch {
    fn parse(source: &str) -> Self {
        let field = |name: &str| {
            let words = source.lines().next()?.split(' ');
            let (_, list) = words.filter_map(|word| word.split_once('=')).find(|&(key, _)| key == name)?;
            list.split(',').map(|number| number.parse().ok()).collect::<Option<Vec<usize>>>()
        };
        let needed = |name| field(name).unwrap_or_else(|| panic!("the kernel's first line lacks {name}"));
        let range = Range { global: needed("global"), group: field("group"), offset: field("offset") };
        Self { range, n: needed("n")[0], stride: needed("stride")[0], shortfall: needed("shortfall")[0] }
    }

    pub fn items(&self) -> usize {
        self.range.global.iter().product()
    }

    /// The name and the bytes of each buffer that the kernel writes, and of its elements.
    fn outputs(&self) -> impl Iterator<Item = (&'static str, usize, usize)> {
        let owned = OUTPUTS.map(|(name, _, element, count)| (name, self.items() * count * element, element));
        owned.into_iter().chain([("counters", 4 * COUNTERS, 4)])
    }
}

impl fmt::Display for Launch {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { range: Range { global, group, offset }, n, stride, shortfall } = self;
        write!(formatter, "//")?;
        for (name, sizes) in [("global", Some(global)), ("group", group.as_ref()), ("offset", offset.as_ref())] {
            if let Some(sizes) = sizes {
                write!(formatter, " {name}={}", sizes.iter().map(usize::to_string).collect::<Vec<_>>().join(","))?;
            }
        }
        write!(formatter, " n={n} stride={stride} shortfall={shortfall}")
    }
}

/// The kernel's parameters. The numbers come twice: a driver may make constants of integers, but not of a vector.
pub fn parameters() -> String {
    let outputs: String = OUTPUTS.iter().map(|(name, element, ..)| format!("global {element} *{name}, ")).collect();
    let inputs: String = INPUT_TYPES.iter().map(|name| format!("global const {name} *in_{name}, ")).collect();
    format!(
        "{outputs}global uint *counters,\n{inputs}\nlocal uint *tile0, int n_, int stride_, uint wrap_, int4 numbers"
    )
}

pub struct Bench {
    inputs: Vec<Fenced<u8>>,
    cl: Cl,
}

impl Bench {
    pub fn new(cl: Cl) -> Self {
        let mut rng = Rng::with_seed(1);
        let mut element = |name: &str| {
            // Small numbers make comparisons and loop counts interesting.
            let bits = if rng.u8(..4) == 0 { rng.u64(..16) } else { rng.u64(..) }.to_le_bytes();
            match name {
                "uchar" => bits[..1].to_vec(),
                "short" => bits[..2].to_vec(),
                "uint" => bits[..4].to_vec(),
                "float" => (f32::from(rng.i16(-2000..2000)) / 16.0).to_le_bytes().to_vec(),
                _ => bits.to_vec(),
            }
        };
        let contents = INPUT_TYPES.map(|name| (0..INPUT_LENGTH).flat_map(|_| element(name)).collect::<Vec<u8>>());
        Self { inputs: contents.iter().map(|bytes| cl.fenced(bytes)).collect(), cl }
    }

    /// The bytes of all the outputs, or why there are none.
    pub fn run(&self, source: &str, options: &str) -> Result<Vec<u8>, String> {
        let launch = Launch::parse(source);
        let program = self.cl.try_build(source, &format!("-cl-std=CL3.0 -w {options}"));
        let kernel = program.map_err(|failure| format!("the build failed: {}", failure.log))?.kernel("generated");
        let outputs: Vec<_> = launch.outputs().map(|(_, size, _)| self.cl.fenced(&vec![0x11u8; size])).collect();
        let numbers = [launch.n as i32, launch.stride as i32, -(launch.shortfall as i32), 0];
        let mut arguments: Vec<_> = outputs.iter().chain(&self.inputs).map(|it| &**it as &dyn Argument).collect();
        arguments.extend([&Local(4 * MAX_GROUP) as &dyn Argument, &numbers[0], &numbers[1], &numbers[2], &numbers]);
        kernel.try_run(launch.range, &arguments).map_err(|code| format!("the launch failed with {code}"))?;
        Ok(outputs.iter().flat_map(|output| output.read()).collect())
    }
}

/// Where two sets of results differ, if they do.
pub fn difference<'a>(source: &str, mut wanted: &'a [u8], mut got: &'a [u8]) -> Option<String> {
    let number = |bytes: &[u8]| bytes.iter().rev().fold(0u64, |value, &byte| value << 8 | u64::from(byte));
    let mut sentences = Vec::new();
    for (name, size, element) in Launch::parse(source).outputs() {
        let [wanted, got] = [&mut wanted, &mut got].map(|rest| rest.split_off(..size).expect("all the outputs"));
        let pairs = wanted.chunks(element).map(number).zip(got.chunks(element).map(number)).enumerate();
        let wrong: Vec<_> = pairs.filter(|(_, (wanted, got))| wanted != got).collect();
        if let Some((index, (wanted, got))) = wrong.first() {
            let others: Vec<_> = wrong.iter().skip(1).take(6).map(|(index, _)| index).collect();
            let count = wrong.len();
            sentences.push(format!("{name}[{index}] is {got:#x}, not {wanted:#x} ({count} wrong, next {others:?})"));
        }
    }
    (!sentences.is_empty()).then(|| sentences.join("; "))
}
