//! Handles: the address of an object in an `Arc`, of which the application's references together hold one count.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;

use weft_runtime::cl::{self, cl_int};
use weft_runtime::{Error, Header, Object, Result, fork};

use crate::entry::call;
use crate::pointer::In;

#[repr(transparent)]
pub struct Handle<T>(*const T);

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

// SAFETY: objects are `Send` and `Sync`.
unsafe impl<T: Object> Send for Handle<T> {}

/// An object, for the length of a call.
pub struct Borrowed<T>(ManuallyDrop<Arc<T>>);

impl<T> Deref for Borrowed<T> {
    type Target = Arc<T>;

    fn deref(&self) -> &Arc<T> {
        &self.0
    }
}

impl<T: Object> Handle<T> {
    pub const NULL: Self = Self(std::ptr::null());

    /// The handle of an object, with no new reference.
    pub fn of(object: &Arc<T>) -> Self {
        Self(Arc::as_ptr(object))
    }

    pub fn of_optional(object: Option<&Arc<T>>) -> Self {
        object.map_or(Self::NULL, Self::of)
    }

    /// A handle that the application passed inside a struct.
    pub fn from_field(field: *mut std::ffi::c_void) -> Self {
        Self(field.cast())
    }

    /// Gives the application a reference.
    pub fn give(object: Arc<T>) -> Self {
        let handle = Self::of(&object);
        if header(&*object).retain() {
            std::mem::forget(object);
        }
        handle
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// The object, if this is the handle of one of Weft's of the right kind.
    #[inline]
    pub fn peek(self) -> Option<Borrowed<T>> {
        // SAFETY: the handle of any driver's object points to a dispatch table's address. Where that is Weft's, the
        // object has a header, and where that has the tag, it is a `T` in an `Arc` that the application keeps alive.
        unsafe {
            let is_ours = !self.is_null() && self.0.is_aligned() && Header::is_dispatch_table(*self.0.cast::<usize>());
            (is_ours && (*self.0.cast::<Header>()).is::<T>())
                .then(|| Borrowed(ManuallyDrop::new(Arc::from_raw(self.0))))
        }
    }

    #[inline]
    pub fn get(self) -> Result<Borrowed<T>> {
        // The platform and its devices only describe themselves, which is safe in a forked child.
        if !matches!(T::INVALID, cl::CL_INVALID_PLATFORM | cl::CL_INVALID_DEVICE) {
            fork::check()?;
        }
        self.peek().ok_or_else(|| Error::new(T::INVALID, format_args!("{:p} is no {} of Weft's", self.0, T::NAME)))
    }

    /// For a parameter that may be null.
    pub fn get_optional(self) -> Result<Option<Borrowed<T>>> {
        (!self.is_null()).then(|| self.get()).transpose()
    }

    pub fn share(self) -> Result<Arc<T>> {
        Ok(self.get()?.clone())
    }

    pub fn references(self) -> Result<u32> {
        // An object that only other objects hold still has a reference, in the application's eyes.
        Ok(header(&**self.get()?).references().max(1))
    }

    pub fn retain(self) -> Result<()> {
        Self::give(self.share()?);
        Ok(())
    }

    /// In a forked child nothing is freed, and no error troubles the application's destructors.
    pub fn release(self) -> Result<()> {
        if fork::happened() {
            return Ok(());
        }
        let object = self.get()?;
        match header(&**object).release() {
            Some(0) => drop(ManuallyDrop::into_inner(object.0)),
            Some(_) => {}
            None => return Err(Error::new(T::INVALID, format_args!("the {} has been released already", T::NAME))),
        }
        Ok(())
    }
}

fn header<T: Object>(object: &T) -> &Header {
    // SAFETY: an `Object` begins with its header.
    unsafe { &*std::ptr::from_ref(object).cast() }
}

pub fn share_all<T: Object, C: FromIterator<Arc<T>>>(handles: &[Handle<T>]) -> Result<C> {
    handles.iter().map(|handle| handle.share()).collect()
}

pub fn handles_of<T: Object>(objects: &[Arc<T>]) -> Vec<Handle<T>> {
    objects.iter().map(Handle::of).collect()
}

impl<T: Object> In<Handle<T>> {
    /// A list that must be null exactly when its count is 0.
    pub fn objects(self, count: u32, name: &str) -> Result<Vec<Arc<T>>> {
        share_all(self.list(count, name)?)
    }
}

pub extern "C" fn retain<T: Object>(object: Handle<T>) -> cl_int {
    call("clRetain", object, || object.retain())
}

pub extern "C" fn release<T: Object>(object: Handle<T>) -> cl_int {
    call("clRelease", object, || object.release())
}
