//! A small cache of what is costly to make, which evicts the least recently used.

use std::sync::Arc;

use weft_device::Result;
use weft_os::float::in_default_environment;
use weft_os::sync::Mutex;

/// An entry may serve more than the request that it was made for, so it is found by a test and not by a key.
pub struct Cache<T, const CAPACITY: usize> {
    /// The most recently used is first, so a loop of equal launches tests one entry.
    entries: Mutex<Vec<Arc<T>>>,
    /// Held while an entry is made, so that each is made once. Hits do not wait for it.
    making: Mutex<()>,
}

impl<T, const CAPACITY: usize> Default for Cache<T, CAPACITY> {
    fn default() -> Self {
        Self { entries: Mutex::default(), making: Mutex::default() }
    }
}

impl<T, const CAPACITY: usize> Cache<T, CAPACITY> {
    #[inline]
    pub fn find(&self, serves: impl Fn(&T) -> bool) -> Option<Arc<T>> {
        let mut entries = self.entries.lock();
        let index = entries.iter().position(|entry| serves(entry))?;
        if index > 0 {
            entries[..=index].rotate_right(1);
        }
        Some(entries[0].clone())
    }

    pub fn insert(&self, entry: T) -> Arc<T> {
        let entry = Arc::new(entry);
        let mut entries = self.entries.lock();
        entries.insert(0, entry.clone());
        let evicted = if entries.len() > CAPACITY { entries.pop() } else { None };
        // Its end may call a GPU's driver or a server.
        drop(entries);
        drop(evicted);
        entry
    }

    #[inline]
    pub fn find_or_make(&self, serves: impl Fn(&T) -> bool, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        self.find(&serves).map_or_else(|| self.miss(serves, make), Ok)
    }

    /// A GPU's compiler may run on this thread, which may be the application's.
    #[cold]
    fn miss(&self, serves: impl Fn(&T) -> bool, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let _making = self.making.lock();
        match self.find(serves) {
            Some(made_meanwhile) => Ok(made_meanwhile),
            None => Ok(self.insert(in_default_environment(make)?)),
        }
    }

    /// Whether no entry has been made, or is being made.
    pub fn is_untouched(&self) -> bool {
        self.making.try_lock().is_some() && self.entries.lock().is_empty()
    }

    /// Makes an entry on speculation, if the cache is untouched. A failure is left for a real request to meet.
    pub fn prefill(&self, make: impl FnOnce() -> Result<T>) {
        let Some(_making) = self.making.try_lock() else { return };
        let is_empty = self.entries.lock().is_empty();
        if is_empty && let Ok(entry) = make() {
            self.insert(entry);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[test]
    fn only_the_least_recently_used_entry_is_made_again() {
        let cache = Cache::<u32, 2>::default();
        let made = RefCell::new(Vec::new());
        for wanted in [1, 2, 1, 3, 1, 2] {
            let make = || {
                made.borrow_mut().push(wanted);
                Ok(wanted)
            };
            assert_eq!(*cache.find_or_make(|&entry| entry == wanted, make).unwrap(), wanted);
        }
        assert_eq!(made.into_inner(), [1, 2, 3, 2]);
    }
}
