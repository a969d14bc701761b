//! No write raises a signal here, and no thread has a mask.

use std::io;

pub fn without_write_signals<T>(write: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    write()
}

pub fn unblock_for_helper() {}
