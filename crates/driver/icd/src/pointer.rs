//! The pointers that the application passes, each with a type that says what the specification promises of it.
//!
//! Any may be null. Only C makes one, as an entry point's argument. Where the type alone tells how much memory lies
//! behind the pointer, its methods are safe. Where another argument tells, they are unsafe, and the entry point says which.

use std::ffi::{CStr, c_char, c_void};
use std::fmt::LowerHex;

use weft_runtime::cl::{cl_int, cl_uint};
use weft_runtime::{Error, Result, ensure, error};

/// Points to one value that the call reads. It need not be aligned.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct In<T>(*const T);

/// Points to one value that the call writes. It need not be aligned.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Out<T>(*mut T);

/// Points to values that the call reads, whose number is another argument.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct InArray<T>(*const T);

/// Points to values that the call writes, whose greatest number is another argument. It need not be aligned.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct OutArray<T>(*mut T);

/// Points to a string that ends with a NUL.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

/// Points to names, each followed by its value, and then the name 0.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Properties<T>(InArray<T>);

/// A pointer that this crate only passes on: user data, or memory that a command will use.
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
    pub fn read(self) -> Option<T> {
        // SAFETY: the application promises a `T` behind a pointer that is not null.
        (!self.0.is_null()).then(|| unsafe { self.0.read_unaligned() })
    }

    /// A parameter that must not be null.
    pub fn require(self, name: &str) -> Result<T> {
        self.read().ok_or_else(|| error!(CL_INVALID_VALUE, "{name} is null"))
    }
}

/// An origin or a region.
pub type Triple = In<[usize; 3]>;

impl Triple {
    pub fn sizes(self, name: &str) -> Result<[u64; 3]> {
        Ok(self.require(name)?.map(|size| size as u64))
    }
}

impl<T: Copy> Out<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// Does nothing for null.
    pub fn write(self, value: T) {
        if !self.is_null() {
            // SAFETY: the application promises room for a `T` behind a pointer that is not null.
            unsafe { self.0.write_unaligned(value) };
        }
    }
}

impl<T: Copy> InArray<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn address(self) -> usize {
        self.0.addr()
    }

    /// For a parameter whose type depends on another.
    pub fn cast<U>(self) -> InArray<U> {
        InArray(self.0.cast())
    }

    /// The value at an index, or `None` for null. It need not be aligned.
    ///
    /// # Safety
    /// Unless the pointer is null, it must point to more than `index` values.
    pub unsafe fn get(self, index: usize) -> Option<T> {
        // SAFETY: the caller vouches for that value.
        (!self.is_null()).then(|| unsafe { self.0.add(index).read_unaligned() })
    }

    /// Null is empty, and so is a count that no array can have.
    ///
    /// # Safety
    /// Unless the pointer is null, it must point to `count` aligned values, which nothing changes during the call.
    pub unsafe fn slice(&self, count: usize) -> &[T] {
        let is_possible = count.checked_mul(size_of::<T>()).is_some_and(|size| size <= isize::MAX as usize);
        if self.is_null() || !is_possible {
            return &[];
        }
        // SAFETY: the caller vouches for the values, and the slice cannot outlive the entry point's parameter.
        unsafe { std::slice::from_raw_parts(self.0, count) }
    }

    /// An array that must be null exactly when its count is 0.
    ///
    /// # Safety
    /// As for [`Self::slice`].
    pub unsafe fn list(&self, count: cl_uint, name: &str) -> Result<&[T]> {
        ensure!(count == 0 || !self.is_null(), CL_INVALID_VALUE, "{name} is null, but its count is {count}");
        ensure!(count != 0 || self.is_null(), CL_INVALID_VALUE, "{name} is not null, but its count is 0");
        // SAFETY: the caller's promise is the same.
        Ok(unsafe { self.slice(count as usize) })
    }

    /// An array that must have a value.
    ///
    /// # Safety
    /// As for [`Self::slice`].
    pub unsafe fn nonempty_list(&self, count: cl_uint, name: &str) -> Result<&[T]> {
        ensure!(count != 0 && !self.is_null(), CL_INVALID_VALUE, "{name} is null or empty");
        // SAFETY: the caller's promise is the same.
        Ok(unsafe { self.slice(count as usize) })
    }
}

impl InArray<u8> {
    /// The bytes before the first NUL. Null is empty.
    ///
    /// # Safety
    /// Unless the pointer is null, there must be a NUL, and nothing may change the bytes during the call.
    pub unsafe fn until_nul(&self) -> &[u8] {
        // SAFETY: the caller vouches for the string.
        if self.is_null() { &[] } else { unsafe { CStr::from_ptr(self.0.cast()) }.to_bytes() }
    }
}

impl<T: Copy> OutArray<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// For a parameter whose type depends on another.
    pub fn cast<U>(self) -> OutArray<U> {
        OutArray(self.0.cast())
    }

    /// For a parameter that is also read.
    pub fn as_input(self) -> InArray<T> {
        InArray(self.0)
    }

    /// Does nothing for null.
    ///
    /// # Safety
    /// Unless the pointer is null, it must point to room for all the values.
    pub unsafe fn write(self, values: &[T]) {
        if !self.is_null() {
            // SAFETY: the caller vouches for the room, which is the application's and so apart from `values`.
            unsafe { self.0.cast::<u8>().copy_from_nonoverlapping(values.as_ptr().cast(), size_of_val(values)) };
        }
    }
}

/// The three parameters of a call that lists things: `num_entries`, the list, and where the number of things goes.
#[derive(Clone, Copy)]
pub struct Listing<T> {
    capacity: cl_uint,
    entries: OutArray<T>,
    count: Out<cl_uint>,
}

impl<T: Copy> Listing<T> {
    /// # Safety
    /// Unless `entries` is null, it must point to room for `capacity` values.
    pub unsafe fn new(capacity: cl_uint, entries: OutArray<T>, count: Out<cl_uint>) -> Self {
        Self { capacity, entries, count }
    }

    /// Checks that a list, if there is one, can take an entry.
    pub fn check_capacity(self) -> Result<()> {
        ensure!(self.entries.is_null() || self.capacity != 0, CL_INVALID_VALUE, "there is a list, but no room in it");
        Ok(())
    }

    /// Checks that the call asks for something.
    pub fn check_wanted(self) -> Result<()> {
        let is_wanted = !self.entries.is_null() || !self.count.is_null();
        ensure!(is_wanted, CL_INVALID_VALUE, "both the list and its count are null");
        Ok(())
    }

    /// Gives as many values as there is room for, and says how many there are.
    pub fn write_some(self, values: &[T]) {
        let fitting = values.len().min(self.capacity as usize);
        // SAFETY: whoever made `self` vouches for the capacity.
        unsafe { self.entries.write(&values[..fitting]) };
        self.count.write(values.len() as cl_uint);
    }

    /// For new objects, which are given all or not at all. `create` is called only if there is a list.
    pub fn write_all(self, total: usize, name: &str, create: impl FnOnce() -> Result<Vec<T>>) -> Result<()> {
        if self.entries.is_null() {
            self.count.write(total as cl_uint);
            return Ok(());
        }
        let capacity = self.capacity as usize;
        ensure!(total <= capacity, CL_INVALID_VALUE, "there are {total} {name}, and room for {capacity}");
        self.write_some(&create()?);
        Ok(())
    }
}

impl Text {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// Without the NUL. Null is empty.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the application promises a string, and the slice cannot outlive the entry point's parameter.
        if self.is_null() { &[] } else { unsafe { CStr::from_ptr(self.0) }.to_bytes() }
    }
}

/// The value that a list from [`Properties::read`] gives a name.
pub fn property(list: &[u64], name: u64) -> Option<u64> {
    list.as_chunks().0.iter().find_map(|&[listed, value]| (listed == name).then_some(value))
}

impl<T: Copy + Default + PartialEq + LowerHex> Properties<T> {
    /// The list with its terminator, or nothing for null. A repeated name gets the code `invalid`.
    pub fn read(self, invalid: cl_int) -> Result<Vec<T>> {
        let mut list = Vec::new();
        // SAFETY: the terminator has not been read, so a name comes next.
        while let Some(name) = unsafe { self.0.get(list.len()) } {
            if list.iter().step_by(2).any(|&earlier| earlier == name) {
                return Err(Error::new(invalid, format_args!("the property {name:#x} is given twice")));
            }
            list.push(name);
            if name == T::default() {
                break;
            }
            // SAFETY: a value follows each name but the terminator.
            list.extend(unsafe { self.0.get(list.len()) });
        }
        Ok(list)
    }
}
