//! The answer to a clGet*Info call.

use weft_runtime::cl::{self, cl_bool, cl_uint};
use weft_runtime::{Error, Result, ensure, error};

use crate::pointer::Out;

/// The call's last three parameters.
#[derive(Clone, Copy)]
pub struct Answer {
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
}

impl Answer {
    pub fn new(room: usize, value: Out<u8>, size: Out<usize>) -> Self {
        Self { room, value, size }
    }

    /// Says how large the answer is, and checks that it fits if it is wanted.
    pub fn reserve(self, size: usize) -> Result<()> {
        let room = self.room;
        ensure!(
            self.value.is_null() || size <= room,
            CL_INVALID_VALUE,
            "the answer has {size} bytes, and there is room for {room}"
        );
        self.size.write(size);
        Ok(())
    }

    /// The elements must be of one of the API's types, which have no padding.
    pub fn list<T: Copy>(self, values: &[T]) -> Result<()> {
        self.reserve(size_of_val(values))?;
        // SAFETY: the bytes are those of the slice.
        self.value.write_all(unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) });
        Ok(())
    }

    pub fn value<T: Copy>(self, value: T) -> Result<()> {
        self.list(&[value])
    }

    pub fn uint(self, value: cl_uint) -> Result<()> {
        self.value(value)
    }

    pub fn ulong(self, value: u64) -> Result<()> {
        self.value(value)
    }

    pub fn size(self, value: impl Into<u64>) -> Result<()> {
        self.value(value.into() as usize)
    }

    pub fn boolean(self, value: bool) -> Result<()> {
        self.value(cl_bool::from(value))
    }

    pub fn text(self, text: impl AsRef<[u8]>) -> Result<()> {
        self.list(&[text.as_ref(), &[0]].concat())
    }

    /// Names with a space between.
    pub fn names<'a>(self, names: impl IntoIterator<Item = (&'a str, cl::cl_version)>) -> Result<()> {
        self.text(names.into_iter().map(|(name, _)| name).collect::<Vec<_>>().join(" "))
    }

    pub fn versioned_names<'a>(self, names: impl IntoIterator<Item = (&'a str, cl::cl_version)>) -> Result<()> {
        let entry = |(name, version): (&str, _)| {
            let mut bytes = name.bytes().take(cl::CL_NAME_VERSION_MAX_NAME_SIZE - 1);
            cl::cl_name_version { version, name: std::array::from_fn(|_| bytes.next().unwrap_or(0)) }
        };
        self.list(&names.into_iter().map(entry).collect::<Vec<_>>())
    }
}

pub fn unknown(name: cl_uint) -> Error {
    error!(CL_INVALID_VALUE, "{name:#x} is not a query that Weft answers here")
}

pub const fn version(major: u32, minor: u32, patch: u32) -> cl::cl_version {
    major << 22 | minor << 12 | patch
}
