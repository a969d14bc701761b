//! The thread that calls the application back, so that no device waits for it and it may call anything.

use weft_os::fork::PerProcess;

use crate::mailbox::Mailbox;

type Callback = Box<dyn FnOnce() + Send>;

/// As much as the main thread usually has, since the code that runs here is the application's.
const STACK_SIZE: usize = 8 << 20;

fn mailbox() -> &'static Mailbox<Callback> {
    static MAILBOX: PerProcess<Mailbox<Callback>> = PerProcess::new();
    MAILBOX.get_or_init(Mailbox::new)
}

/// Makes sure that the thread exists.
pub fn start() -> std::io::Result<()> {
    mailbox().start("weft-callbacks", STACK_SIZE, serve)
}

/// Runs a callback after all those posted before it, once the thread has been started.
pub fn post(callback: impl FnOnce() + Send + 'static) {
    mailbox().post(Box::new(callback));
}

fn serve() {
    loop {
        mailbox().wait().into_iter().for_each(|callback| callback());
    }
}
