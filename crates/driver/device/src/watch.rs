//! What the runtime tells a back end of a launch that is to be checked.

use std::alloc::Layout;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use weft_abi::check::Checks;

use crate::finding::Observer;

pub struct Watch {
    pub checks: Checks,
    /// `None` for an argument that is no pointer, is null, or points into memory of the application's own.
    pub arguments: Vec<Option<Reach>>,
    /// What else the kernel may reach, by pointers that it finds in memory.
    pub others: Vec<Reach>,
    pub observer: Arc<dyn Observer>,
}

/// A buffer or an SVM allocation. Of a `local` argument only the size counts.
#[derive(Clone, Default)]
pub struct Reach {
    pub addresses: Range<u64>,
    pub is_read_only: bool,
    pub is_write_only: bool,
    /// With the offset at which the object starts there. `None` if all of it counts as written.
    pub written: Option<(Arc<Written>, u64)>,
}

/// Which bytes of a buffer have been written: one byte for each, which kernels set too. None is ever unset.
pub struct Written {
    bytes: Box<[AtomicU8]>,
    /// All before this one are written, whatever `bytes` says.
    prefix: AtomicU64,
}

impl Written {
    /// `None` if there is no memory for it. Its pages cost nothing until they are touched.
    pub fn new(size: u64) -> Option<Self> {
        let length = usize::try_from(size).ok().filter(|&length| length > 0)?;
        // SAFETY: the layout's size is not zero.
        let start = unsafe { std::alloc::alloc_zeroed(Layout::array::<AtomicU8>(length).ok()?) };
        let bytes = std::ptr::slice_from_raw_parts_mut(start.cast::<AtomicU8>(), length);
        // SAFETY: it has just been allocated with a box's layout, and zero is an `AtomicU8`.
        (!start.is_null()).then(|| Self { bytes: unsafe { Box::from_raw(bytes) }, prefix: AtomicU64::new(0) })
    }

    fn at(&self, bytes: Range<u64>) -> &[AtomicU8] {
        &self.bytes[bytes.start as usize..bytes.end as usize]
    }

    pub fn is_complete(&self) -> bool {
        self.prefix.load(Relaxed) == self.bytes.len() as u64
    }

    pub fn note(&self, bytes: Range<u64>) {
        if bytes == (0..self.bytes.len() as u64) {
            self.prefix.store(bytes.end, Relaxed);
        } else if !self.is_complete() {
            self.at(bytes).iter().for_each(|byte| byte.store(u8::MAX, Relaxed));
        }
    }

    /// Notes a copy to `bytes` from `start` in another buffer. What is unwritten there counts as no write.
    pub fn note_copy(&self, bytes: Range<u64>, source: &Self, start: u64) {
        let from = start..start + (bytes.end - bytes.start);
        if source.has_all(from.clone()) {
            return self.note(bytes);
        }
        let pairs = self.at(bytes).iter().zip(source.at(from));
        pairs.filter(|(_, from)| from.load(Relaxed) != 0).for_each(|(to, _)| to.store(u8::MAX, Relaxed));
    }

    /// Whether all up to the end of these bytes are written. Each call goes on from where the last one stopped.
    fn has_all(&self, bytes: Range<u64>) -> bool {
        let known = self.prefix.load(Relaxed).min(bytes.end);
        let more = self.at(known..bytes.end).iter().take_while(|byte| byte.load(Relaxed) != 0).count();
        self.prefix.fetch_max(known + more as u64, Relaxed);
        known + more as u64 == bytes.end
    }

    /// The address of the shadow of some bytes, unless they need none.
    pub fn shadow(&self, bytes: Range<u64>) -> Option<u64> {
        (!self.has_all(bytes.clone())).then(|| self.at(bytes).as_ptr() as u64)
    }
}
