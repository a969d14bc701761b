//! The pointers that the application passes. Any may be null, and none need be aligned unless it is an array.

use std::ffi::{CStr, c_char, c_void};

use weft_runtime::{Result, ensure, error};

/// Points to what the call reads.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct In<T>(*const T);

/// Points to what the call writes.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Out<T>(*mut T);

/// A pointer that Weft only passes on: user data, or memory that a command will use.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Address(*mut c_void);

// SAFETY: it is never dereferenced here, and the specification lets callbacks run on any thread.
unsafe impl Send for Address {}
// SAFETY: as above.
unsafe impl Sync for Address {}

impl Address {
    pub const NULL: Self = Self(std::ptr::null_mut());

    pub fn new(address: u64) -> Self {
        Self(address as *mut c_void)
    }

    pub fn get(self) -> u64 {
        self.0 as u64
    }
}

impl<T: Copy> In<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn address(self) -> usize {
        self.0.addr()
    }

    /// For a parameter whose type depends on another.
    pub fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }

    pub fn read(self) -> Option<T> {
        // SAFETY: the caller of the entry point vouches for a pointer that is not null.
        (!self.is_null()).then(|| unsafe { self.0.read_unaligned() })
    }

    /// A parameter that must not be null.
    pub fn require(self, name: &str) -> Result<T> {
        self.read().ok_or_else(|| error!(CL_INVALID_VALUE, "{name} is null"))
    }

    /// An array, with the count that the application gave for it. Null is empty.
    pub fn slice(&self, count: usize) -> &[T] {
        let is_possible = count.checked_mul(size_of::<T>()).is_some_and(|size| size <= isize::MAX as usize);
        // SAFETY: the caller of the entry point vouches for the array, which outlives this parameter.
        if self.is_null() || !is_possible { &[] } else { unsafe { std::slice::from_raw_parts(self.0, count) } }
    }

    /// An array that must be null exactly when its count is 0.
    pub fn list(&self, count: u32, name: &str) -> Result<&[T]> {
        ensure!(count == 0 || !self.is_null(), CL_INVALID_VALUE, "{name} is null, but its count is {count}");
        ensure!(count != 0 || self.is_null(), CL_INVALID_VALUE, "{name} is not null, but its count is 0");
        Ok(self.slice(count as usize))
    }

    /// An array that must have an element.
    pub fn filled_list(&self, count: u32, name: &str) -> Result<&[T]> {
        ensure!(count != 0 && !self.is_null(), CL_INVALID_VALUE, "{name} is null or empty");
        self.list(count, name)
    }

    /// The elements from here on. The caller must stop at the terminator that the specification promises.
    pub fn endless(self) -> impl Iterator<Item = T> {
        (0..).map_while(move |index| if self.is_null() { None } else { In(self.0.wrapping_add(index)).read() })
    }
}

impl<T: Copy + Default + PartialEq + std::fmt::LowerHex> In<T> {
    /// A list of names and values with its terminator, or nothing for null. A repeated name gets the code `invalid`.
    pub fn properties(self, invalid: i32) -> Result<Vec<T>> {
        let (mut words, mut list) = (self.endless(), Vec::new());
        while let Some(name) = words.next() {
            if list.iter().step_by(2).any(|&earlier| earlier == name) {
                return Err(weft_runtime::Error::new(invalid, format_args!("the property {name:#x} is given twice")));
            }
            list.push(name);
            if name == T::default() {
                break;
            }
            list.extend(words.next());
        }
        Ok(list)
    }
}

impl In<c_char> {
    /// A string without its terminator. Null is empty.
    pub fn text(&self) -> &[u8] {
        // SAFETY: the caller of the entry point vouches for the string, which outlives this parameter.
        if self.is_null() { &[] } else { unsafe { CStr::from_ptr(self.0) }.to_bytes() }
    }
}

impl In<[usize; 3]> {
    /// An origin or a region.
    pub fn triple(self, name: &str) -> Result<[u64; 3]> {
        Ok(self.require(name)?.map(|size| size as u64))
    }
}

impl<T: Copy> Out<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// For a parameter that is also read.
    pub fn as_input(self) -> In<T> {
        In(self.0)
    }

    /// Does nothing for null.
    pub fn write(self, value: T) {
        self.write_all(&[value]);
    }

    /// The application must have said that there is room for them all.
    pub fn write_all(self, values: &[T]) {
        if !self.is_null() {
            // SAFETY: the caller of the entry point vouches for the room, which is no part of Weft's memory.
            unsafe { self.0.cast::<u8>().copy_from_nonoverlapping(values.as_ptr().cast(), size_of_val(values)) };
        }
    }

    /// Gives as many as there is room for, and says how many there are.
    pub fn write_some(self, room: u32, values: &[T], count: Out<u32>) {
        self.write_all(&values[..values.len().min(room as usize)]);
        count.write(values.len() as u32);
    }
}
