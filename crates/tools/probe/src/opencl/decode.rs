//! Turns the bytes of a property into a JSON value.

use std::ffi::CStr;

use serde_json::{Value, json};

use super::version_text;

/// Names for values or bits. Each is `prefix` + its word + `suffix`.
pub struct Names {
    pub prefix: &'static str,
    pub suffix: &'static str,
    pub words: &'static [(u64, &'static str)],
}

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    /// An unsigned number of any width.
    Number,
    Bool,
    Sizes,
    Uints,
    Bytes,
    /// An array of pointers to strings.
    Strings,
    NameVersions,
    Choice(&'static Names),
    /// An array of `intptr_t`, in which a zero stands for none.
    Choices(&'static Names),
    Flags(&'static Names),
    /// A struct of `cl_uint` fields.
    Fields(&'static [&'static str]),
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

pub fn number(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

impl Names {
    fn of(&self, value: u64) -> String {
        match self.words.iter().find(|(known, _)| *known == value) {
            Some((_, word)) => format!("{}{word}{}", self.prefix, self.suffix),
            None => format!("{value:#x}"),
        }
    }
}

impl Kind {
    pub fn decode(self, bytes: &[u8]) -> Value {
        let each = |width| bytes.chunks_exact(width).map(number);
        let pointers = || each(size_of::<usize>());
        match self {
            Self::Text => text(bytes).into(),
            Self::Number => number(bytes).into(),
            Self::Bool => (number(bytes) != 0).into(),
            Self::Sizes => pointers().collect(),
            Self::Uints => each(4).collect(),
            Self::Bytes => bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into(),
            // SAFETY: the driver's strings live as long as its device.
            Self::Strings => pointers().map(|at| unsafe { CStr::from_ptr(at as *const _) }.to_string_lossy()).collect(),
            Self::NameVersions => bytes
                .chunks_exact(size_of::<opencl_sys::cl_name_version>())
                .map(|item| json!({ "name": text(&item[4..]), "version": version_text(number(&item[..4])) }))
                .collect(),
            Self::Choice(names) => names.of(number(bytes)).into(),
            Self::Choices(names) => pointers().filter(|&value| value != 0).map(|value| names.of(value)).collect(),
            Self::Flags(names) => {
                (0..64).map(|bit| 1 << bit).filter(|bit| number(bytes) & bit != 0).map(|bit| names.of(bit)).collect()
            }
            Self::Fields(fields) => fields.iter().copied().zip(each(4)).collect(),
        }
    }
}
