//! The overloads of the extensions' functions that clang 19 does not declare. shim/extensions.h asks for them by name.
//!
//! ```text
//! intel_sub_group_block_read_us2   =>   ushort2,const global ushort *
//!                                       ushort2,read_only image2d_t,int2
//! ```

use weft_program::Capabilities;

const VECTOR_SIZES: [&str; 6] = ["", "2", "3", "4", "8", "16"];
const NARROW_INTEGERS: [&str; 4] = ["char", "uchar", "short", "ushort"];
const WIDE_INTEGERS: [&str; 4] = ["int", "uint", "long", "ulong"];

/// A line for each overload that a device has: the types of its result and its parameters, between commas.
pub fn overloads(name: &str, capabilities: &Capabilities) -> String {
    let lines = if let Some(function) = name.strip_prefix("intel_sub_group_") {
        capabilities.has("cl_intel_subgroups").then(|| intel_sub_group(function, capabilities))
    } else if let Some(function) = name.strip_prefix("work_group_") {
        capabilities.has("cl_khr_work_group_uniform_arithmetic").then(|| uniform_arithmetic(function, capabilities))
    } else {
        None
    };
    lines.flatten().unwrap_or_default().join("\n")
}

fn floats(capabilities: &Capabilities) -> impl Iterator<Item = &'static str> {
    let half = capabilities.has("cl_khr_fp16").then_some("half");
    let double = capabilities.has("cl_khr_fp64").then_some("double");
    [half, Some("float"), double].into_iter().flatten()
}

/// The end of a name such as `scan_inclusive_add`.
fn operator(function: &str) -> Option<&str> {
    ["reduce_", "scan_inclusive_", "scan_exclusive_"].iter().find_map(|start| function.strip_prefix(start))
}

fn uniform_arithmetic(function: &str, capabilities: &Capabilities) -> Option<Vec<String>> {
    let types = match operator(function)? {
        "logical_and" | "logical_or" | "logical_xor" => vec!["int"],
        "and" | "or" | "xor" => WIDE_INTEGERS.to_vec(),
        "mul" => WIDE_INTEGERS.into_iter().chain(floats(capabilities)).collect(),
        _ => return None,
    };
    Some(types.iter().map(|ty| format!("{ty},{ty}")).collect())
}

fn intel_sub_group(function: &str, capabilities: &Capabilities) -> Option<Vec<String>> {
    // The extensions ask for no vectors of `long`, `half` or `double`. Programs shuffle them all the same.
    let elements = NARROW_INTEGERS.into_iter().chain(WIDE_INTEGERS).chain(floats(capabilities));
    let shuffled = elements.flat_map(|element| VECTOR_SIZES.map(|size| format!("{element}{size}")));
    Some(match function {
        "shuffle" | "shuffle_xor" => shuffled.map(|ty| format!("{ty},{ty},uint")).collect(),
        "shuffle_up" | "shuffle_down" => shuffled.map(|ty| format!("{ty},{ty},{ty},uint")).collect(),
        "broadcast" => NARROW_INTEGERS.map(|ty| format!("{ty},{ty},uint")).into(),
        _ => match operator(function) {
            Some("add" | "min" | "max") => NARROW_INTEGERS.map(|ty| format!("{ty},{ty}")).into(),
            _ => block(function.strip_prefix("block_")?)?,
        },
    })
}

/// From a name such as `read_us4`.
fn block(function: &str) -> Option<Vec<String>> {
    let stem = function.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let size = &function[stem.len()..];
    let (direction, suffix) = stem.split_once('_').unwrap_or((stem, "ui"));
    let element = match (suffix, size) {
        ("uc", "" | "2" | "4" | "8" | "16") => "uchar",
        ("us", "" | "2" | "4" | "8" | "16") => "ushort",
        ("ui", "" | "2" | "4" | "8") => "uint",
        ("ul", "" | "2" | "4" | "8") => "ulong",
        _ => return None,
    };
    let (qualifier, access) = match direction {
        "read" => ("const ", "read_only"),
        "write" => ("", "write_only"),
        _ => return None,
    };
    let pointers = ["global", "local"].map(|space| format!("{qualifier}{space} {element} *"));
    let images = [access, "read_write"].map(|access| format!("{access} image2d_t,int2"));
    let line = |place| match direction {
        "read" => format!("{element}{size},{place}"),
        _ => format!("void,{place},{element}{size}"),
    };
    Some(pointers.into_iter().chain(images).map(line).collect())
}
