//! Handles: the address of an object in an `Arc`, of which the application's references together hold one count.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;

use weft_runtime::cl::{self, cl_int, cl_uint};
use weft_runtime::{Error, Header, Object, Result, check, ensure, headroom};

use crate::entry::call;
use crate::pointer::InArray;

/// A handle that the application passed to this call: null, or that of an object which it keeps alive meanwhile. The
/// object may be of another kind than `T`, or another driver's.
#[repr(transparent)]
pub struct Handle<T>(*const T);

/// A handle on its way to the application. It proves nothing, so it leads to no object.
#[repr(transparent)]
pub struct RawHandle<T>(*const T);

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> Clone for RawHandle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for RawHandle<T> {}

// SAFETY: it is never dereferenced.
unsafe impl<T> Send for RawHandle<T> {}

/// An object, for the length of a call.
pub struct Borrowed<T>(ManuallyDrop<Arc<T>>);

impl<T> Deref for Borrowed<T> {
    type Target = Arc<T>;

    fn deref(&self) -> &Arc<T> {
        &self.0
    }
}

impl<T: Object> RawHandle<T> {
    pub const NULL: Self = Self(std::ptr::null());

    /// The handle of an object, with no new reference.
    pub fn of(object: &Arc<T>) -> Self {
        Self(Arc::as_ptr(object))
    }

    pub fn of_optional(object: Option<&Arc<T>>) -> Self {
        object.map_or(Self::NULL, Self::of)
    }

    pub fn of_all(objects: &[Arc<T>]) -> Vec<Self> {
        objects.iter().map(Self::of).collect()
    }

    /// Gives the application a reference.
    pub fn retained(object: Arc<T>) -> Self {
        let handle = Self::of(&object);
        // SAFETY: the application's first reference gets this count of the `Arc`.
        if unsafe { object.header().retain() } {
            if check::watches_host() {
                check::note_first_reference(&object);
            }
            std::mem::forget(object);
        }
        handle
    }
}

impl<T: Object> Handle<T> {
    pub const NULL: Self = Self(std::ptr::null());

    /// # Safety
    /// `field` must be from a struct that the application passed to this call, and declared as a handle there.
    pub unsafe fn from_field(field: *mut c_void) -> Self {
        Self(field.cast())
    }

    pub fn raw(self) -> RawHandle<T> {
        RawHandle(self.0)
    }

    /// The object, if this is the handle of one of Weft's of the right kind.
    #[inline]
    pub fn peek(self) -> Option<Borrowed<T>> {
        if self.0.is_null() || !self.0.is_aligned() {
            return None;
        }
        // SAFETY: an object of any driver begins with the address of its dispatch table.
        let first_word = unsafe { *self.0.cast::<usize>() };
        if !Header::is_dispatch_table(first_word) {
            return None;
        }
        // SAFETY: the table is Weft's, so this is an `Object`, which begins with its header.
        let header = unsafe { &*self.0.cast::<Header>() };
        if !header.is::<T>() {
            return None;
        }
        // SAFETY: the tag is that of a `T`, every object is in an `Arc`, and the count is borrowed, not taken.
        Some(Borrowed(ManuallyDrop::new(unsafe { Arc::from_raw(self.0) })))
    }

    #[inline]
    pub fn get(self) -> Result<Borrowed<T>> {
        let invalid = || Error::new(T::INVALID, format_args!("{:p} is no {} of Weft's", self.0, T::NAME));
        let object = self.peek().ok_or_else(invalid)?;
        // The platform and its devices have no threads or locks of their own.
        let survives_fork = matches!(T::INVALID, cl::CL_INVALID_PLATFORM | cl::CL_INVALID_DEVICE);
        ensure!(
            survives_fork || !object.header().is_inherited(),
            CL_OUT_OF_RESOURCES,
            "the {} was made before this process was forked, which needs a context of its own",
            T::NAME
        );
        Ok(object)
    }

    /// For a parameter that may be null.
    pub fn get_optional(self) -> Result<Option<Borrowed<T>>> {
        (!self.0.is_null()).then(|| self.get()).transpose()
    }

    /// The object, which then lives on even if the application releases it.
    pub fn to_arc(self) -> Result<Arc<T>> {
        Ok(self.get()?.clone())
    }

    pub fn retain(self) -> Result<()> {
        RawHandle::retained(self.to_arc()?);
        Ok(())
    }

    /// A forked child frees none of its parent's objects, and no error troubles the application's destructors.
    ///
    /// # Safety
    /// The object may be freed. So nothing may be borrowed from the handle, which must not be used after a success.
    pub unsafe fn release(self) -> Result<()> {
        if self.peek().is_some_and(|object| object.header().is_inherited()) {
            return Ok(());
        }
        let object = self.get()?;
        // SAFETY: with the application's last reference goes the count of the `Arc` that the first was given.
        match unsafe { object.header().release() } {
            Some(0) => {
                if check::watches_host() {
                    check::note_last_release(&object);
                }
                drop(ManuallyDrop::into_inner(object.0));
            }
            Some(_) => {}
            None => return Err(Error::new(T::INVALID, format_args!("the {} has been released already", T::NAME))),
        }
        Ok(())
    }
}

/// What the queries report. An object that only other objects hold still has a reference, in the application's eyes.
pub fn reference_count<T: Object>(object: &Arc<T>) -> cl_uint {
    object.header().references().max(1)
}

pub fn to_arcs<T: Object, C: FromIterator<Arc<T>>>(handles: &[Handle<T>]) -> Result<C> {
    headroom::check_for_copy(size_of_val(handles))?;
    handles.iter().map(|handle| handle.to_arc()).collect()
}

impl<T: Object> InArray<Handle<T>> {
    /// The objects of a list that must be null exactly when its count is 0.
    ///
    /// # Safety
    /// As for [`Self::slice`].
    pub unsafe fn objects(self, count: cl_uint, name: &str) -> Result<Vec<Arc<T>>> {
        // SAFETY: the caller's promise is the same.
        to_arcs(unsafe { self.list(count, name) }?)
    }

    /// The objects of a list that must have one.
    ///
    /// # Safety
    /// As for [`Self::slice`].
    pub unsafe fn nonempty_objects(self, count: cl_uint, name: &str) -> Result<Vec<Arc<T>>> {
        // SAFETY: the caller's promise is the same.
        to_arcs(unsafe { self.nonempty_list(count, name) }?)
    }
}

pub extern "C" fn retain<T: Object>(object: Handle<T>) -> cl_int {
    call("clRetain", object, || object.retain())
}

pub unsafe extern "C" fn release<T: Object>(object: Handle<T>) -> cl_int {
    // SAFETY: nothing is borrowed, and `call` uses the handle again only after an error.
    call("clRelease", object, || unsafe { object.release() })
}
