//! The queue of a thread of the runtime's own, which starts when it is first needed and never ends.

use std::{io, mem};

use weft_os::sync::{Condvar, Mutex};

pub(crate) struct Mailbox<T> {
    has_thread: Mutex<bool>,
    messages: Mutex<Vec<T>>,
    posted: Condvar,
}

impl<T> Mailbox<T> {
    pub fn new() -> Self {
        Self { has_thread: Mutex::new(false), messages: Mutex::new(Vec::new()), posted: Condvar::new() }
    }

    /// Makes sure that the thread exists.
    pub fn start(&self, name: &str, stack_size: usize, serve: fn()) -> io::Result<()> {
        let mut has_thread = self.has_thread.lock();
        if !*has_thread {
            weft_os::thread::spawn(name, stack_size, serve)?;
            *has_thread = true;
        }
        Ok(())
    }

    pub fn post(&self, message: T) {
        self.messages.lock().push(message);
        self.posted.notify_one();
    }

    /// All that has been posted, in order.
    pub fn take(&self) -> Vec<T> {
        mem::take(&mut self.messages.lock())
    }

    /// As [`Self::take`], once there is something.
    pub fn wait(&self) -> Vec<T> {
        let mut messages = self.messages.lock();
        self.posted.wait_while(&mut messages, |messages| messages.is_empty());
        mem::take(&mut messages)
    }
}
