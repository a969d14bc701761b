//! The commands that set OpenCL up, and the loader, on set-ups built in temporary folders.
//!
//! They need a C compiler, the OpenCL headers, ocl-icd and clinfo, and the rest of `cargo build`'s output.

mod doctor;
mod hardware;
mod info;
mod install;
mod loader;
mod scene;

/// Ends a test that only root can set up, and says so even when the output is captured.
#[macro_export]
macro_rules! needs_root {
    () => {
        if !$crate::scene::is_root() {
            let line = format!("SKIPPED {}: it needs root\n", std::thread::current().name().unwrap_or_default());
            return drop(std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()));
        }
    };
}
