//! The answer to a clGet*Info call.

use weft_runtime::cl::{self, cl_bool, cl_uint};
use weft_runtime::{Error, Result, ensure, error, headroom};

use crate::pointer::{Out, OutArray};

/// The call's last three parameters: `param_value_size`, `param_value` and `param_value_size_ret`.
#[derive(Clone, Copy)]
pub struct Answer {
    capacity: usize,
    value: OutArray<u8>,
    size: Out<usize>,
}

/// Defines a clGet*Info call, which adds the three parameters of an [`Answer`] to those given and passes all on to
/// a plain function.
macro_rules! query {
    (
        $name:literal,
        $entry:ident = $function:ident($subject:ident: $subject_type:ty $(, $parameter:ident: $type:ty)*)
    ) => {
        pub unsafe extern "C" fn $entry(
            $subject: $subject_type,
            $($parameter: $type,)*
            capacity: usize,
            value: $crate::pointer::OutArray<u8>,
            size: $crate::pointer::Out<usize>,
        ) -> weft_runtime::cl::cl_int {
            // SAFETY: the application has room for `capacity` bytes.
            let answer = unsafe { $crate::answer::Answer::new(capacity, value, size) };
            $crate::entry::call($name, $subject, || $function($subject, $($parameter,)* answer))
        }
    };
}

pub(crate) use query;

impl Answer {
    /// # Safety
    /// Unless `value` is null, it must point to room for `capacity` bytes.
    pub unsafe fn new(capacity: usize, value: OutArray<u8>, size: Out<usize>) -> Self {
        Self { capacity, value, size }
    }

    /// The bytes that there is room for, or `None` if only the answer's size is wanted.
    pub fn capacity(self) -> Option<usize> {
        (!self.value.is_null()).then_some(self.capacity)
    }

    /// Says how large the answer is, and checks that it fits if it is wanted.
    pub fn reserve(self, size: usize) -> Result<()> {
        let capacity = self.capacity().unwrap_or(usize::MAX);
        ensure!(size <= capacity, CL_INVALID_VALUE, "the answer has {size} bytes, and there is room for {capacity}");
        self.size.write(size);
        Ok(())
    }

    pub fn list<T: Copy>(self, values: &[T]) -> Result<()> {
        self.reserve(size_of_val(values))?;
        // SAFETY: they fit the capacity, for which the maker of `self` vouches.
        unsafe { self.value.cast().write(values) };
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
        let text = text.as_ref();
        headroom::check_for_copy(text.len())?;
        self.list(&[text, &[0]].concat())
    }

    /// Names with a space between.
    pub fn names<'a>(self, names: impl IntoIterator<Item = (&'a str, cl::cl_version)>) -> Result<()> {
        let names: Vec<_> = names.into_iter().map(|(name, _)| name).collect();
        self.text(names.join(" "))
    }

    pub fn versioned_names<'a>(self, names: impl IntoIterator<Item = (&'a str, cl::cl_version)>) -> Result<()> {
        let entry = |(name, version): (&str, _)| {
            let mut bytes = name.bytes().take(cl::CL_NAME_VERSION_MAX_NAME_SIZE - 1);
            cl::cl_name_version { version, name: std::array::from_fn(|_| bytes.next().unwrap_or(0)) }
        };
        let entries: Vec<_> = names.into_iter().map(entry).collect();
        self.list(&entries)
    }
}

pub fn unknown(name: cl_uint) -> Error {
    error!(CL_INVALID_VALUE, "{name:#x} is not a query that Weft answers here").into_probe()
}

/// `bits` where a condition holds, and zeros where it does not.
pub fn only_if<T: Default>(condition: bool, bits: T) -> T {
    if condition { bits } else { T::default() }
}

/// `CL_MAKE_VERSION`.
pub const fn version(major: u32, minor: u32, patch: u32) -> cl::cl_version {
    const PATCH_BITS: u32 = 12;
    const MINOR_BITS: u32 = 10;
    (major << MINOR_BITS | minor) << PATCH_BITS | patch
}
