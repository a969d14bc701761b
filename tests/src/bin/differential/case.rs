//! A kernel with its launch and its arguments, all of which its text gives: a parameter's name says what it gets.

use std::ops::Range;

use crate::{
    launch::Launch,
    memory::{INEXACT, INPUTS, Memory, OUTPUTS, VICTIM},
};

/// Each output starts at a multiple of this among the results.
const ALIGNMENT: usize = 128;

/// The parameters that are no plain buffers. Numbers come twice: a driver may make constants of integers, but not of a
/// vector or a struct.
const OTHER_PARAMETERS: [&str; 17] = [
    "read_only image2d_t in_image",
    "read_only image2d_t in_colors",
    "sampler_t in_sampler",
    "global uint *mirror_again",
    "global const uint *quads_again",
    "global uint *mirror_last",
    "global const uint *in_uint_last",
    "global const uint *in_uint_middle",
    "ulong mirror_address",
    "local uint *tile0",
    "int n_",
    "int stride_",
    "uint wrap_",
    "int key_",
    "int4 numbers",
    "settings given",
    "float scale",
];

/// The declarations of all that a kernel may take, with their names. The last is one that every kernel has.
pub fn parameters() -> impl Iterator<Item = (String, String)> {
    let inputs = INPUTS.iter().map(|input| format!("global const {} *{}", input.element, input.name));
    let outputs = OUTPUTS.iter().map(|output| format!("global {} *{}", output.element, output.name));
    let declarations = OTHER_PARAMETERS.map(String::from).into_iter().chain(inputs).chain(outputs);
    declarations.map(|declaration| (name_in(&declaration).to_owned(), declaration))
}

fn name_in(declaration: &str) -> &str {
    declaration.trim().rsplit([' ', '*']).next().unwrap_or_default()
}

pub enum Argument {
    Buffer(&'static Memory),
    /// An SVM pointer, so many bytes into the memory.
    Pointer(&'static Memory, usize),
    /// The memory's address as a `ulong`.
    Address(&'static Memory),
    Image,
    /// The same pixels as normalized numbers.
    Colors,
    /// It takes whole coordinates, and clamps them to the edge.
    Sampler,
    /// So many bytes.
    Local(usize),
    /// A type, and the words of its value.
    Value(&'static str, Vec<u32>),
}

impl Argument {
    fn named(name: &str, launch: &Launch) -> Option<Self> {
        let numbers = [launch.n, launch.stride, launch.shortfall.wrapping_neg(), launch.key].map(|it| it as u32);
        if let Some(at) = ["n_", "stride_", "wrap_", "key_"].iter().position(|&number| number == name) {
            return Some(Self::Value("int", vec![numbers[at]]));
        }
        match name {
            "in_image" => Some(Self::Image),
            "in_colors" => Some(Self::Colors),
            "in_sampler" => Some(Self::Sampler),
            "tile0" => Some(Self::Local(4 * launch.group_size())),
            "numbers" => Some(Self::Value("int4", numbers.into())),
            "given" => Some(Self::Value("settings", numbers.into())),
            "scale" => Some(Self::Value("float", vec![1.1f32.to_bits()])),
            _ => Memory::named(name).map(Self::Buffer).or_else(|| Self::second_way(name, launch)),
        }
    }

    fn second_way(name: &str, launch: &Launch) -> Option<Self> {
        let (name, way) = name.rsplit_once('_')?;
        let memory = Memory::named(name)?;
        match way {
            "again" => Some(Self::Buffer(memory)),
            "last" => Some(Self::Pointer(memory, memory.size(launch) - memory.unit)),
            "middle" => Some(Self::Pointer(memory, memory.size(launch) / 2)),
            "address" => Some(Self::Address(memory)),
            _ => None,
        }
    }

    pub fn memory(&self) -> Option<&'static Memory> {
        match self {
            Self::Buffer(memory) | Self::Pointer(memory, _) | Self::Address(memory) => Some(memory),
            Self::Image | Self::Colors | Self::Sampler | Self::Local(_) | Self::Value(..) => None,
        }
    }
}

pub struct Case {
    pub source: String,
    pub launch: Launch,
    pub arguments: Vec<Argument>,
}

impl Case {
    pub fn parse(source: String) -> Self {
        let launch = Launch::parse(&source);
        let list = source.split_once("void generated(").and_then(|(_, rest)| rest.split_once(')'));
        let (list, _) = list.expect("a kernel named `generated`");
        let argument = |name| Argument::named(name, &launch).unwrap_or_else(|| panic!("no argument is named {name}"));
        let arguments = list.split(',').map(name_in).map(argument).collect();
        Self { source, launch, arguments }
    }

    /// The memory that the kernel may write, and the place of each among the results.
    pub fn outputs(&self) -> impl Iterator<Item = (&'static Memory, Range<usize>)> {
        let is_named = |output: &&Memory| self.arguments.iter().any(|argument| argument.memory() == Some(output));
        OUTPUTS.iter().filter(is_named).scan(0usize, |end, output| {
            let start = end.next_multiple_of(ALIGNMENT);
            *end = start + output.size(&self.launch);
            Some((output, start..*end))
        })
    }

    /// The results of a kernel that does nothing.
    pub fn first_contents(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (output, range) in self.outputs() {
            bytes.resize(range.start, 0);
            bytes.extend(output.contents(range.len()));
        }
        bytes
    }

    /// Where the results that OpenCL defines differ, if they do.
    pub fn difference(&self, wanted: &[u8], got: &[u8]) -> Option<String> {
        self.compare(wanted, got, |output| ![INEXACT, VICTIM].contains(&output.name))
    }

    /// The same for the results that it leaves open.
    pub fn inexact_difference(&self, wanted: &[u8], got: &[u8]) -> Option<String> {
        self.compare(wanted, got, |output| output.name == INEXACT)
    }

    fn compare(&self, wanted: &[u8], got: &[u8], counts: fn(&Memory) -> bool) -> Option<String> {
        let number = |bytes: &[u8]| bytes.iter().rev().fold(0u64, |value, &byte| value << 8 | u64::from(byte));
        let mut sentences = Vec::new();
        for (Memory { name, unit, .. }, range) in self.outputs().filter(|(output, _)| counts(output)) {
            let [wanted, got] = [wanted, got].map(|results| results[range.clone()].chunks(*unit).map(number));
            let wrong: Vec<_> = wanted.zip(got).enumerate().filter(|(_, (wanted, got))| wanted != got).collect();
            if let Some((index, (wanted, got))) = wrong.first() {
                let others: Vec<_> = wrong.iter().skip(1).take(6).map(|(index, _)| index).collect();
                let count = wrong.len();
                let sentence = format!("{name}[{index}] is {got:#x}, not {wanted:#x} ({count} wrong, next {others:?})");
                sentences.push(sentence);
            }
        }
        (!sentences.is_empty()).then(|| sentences.join("; "))
    }
}
