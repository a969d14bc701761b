//! The application's own calls that led into the driver.

use std::{ffi::c_void, path::PathBuf};

use weft_os::library;
use weft_reports::{Frame, Side};

use super::quotes::quote_file;

/// The frames that are kept, with the driver's and the loader's.
const MAX_DEPTH: usize = 48;
/// The application's frames that are shown.
const SHOWN_DEPTH: usize = 6;
/// So many are shown of a program that has no lines, such as an interpreter.
const SHOWN_WITHOUT_LINES: usize = 2;

/// Return addresses, the innermost first. They are cheap to take, and are looked up only for a report.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Stack(Box<[usize]>);

/// A return address, with its library and its offset there.
struct Call {
    address: usize,
    library: PathBuf,
    offset: usize,
}

impl Stack {
    pub fn here() -> Self {
        let mut addresses = Vec::with_capacity(MAX_DEPTH);
        // SAFETY: the system's unwinder is safe among threads. The crate's own lock could be left held by a fork.
        unsafe {
            backtrace::trace_unsynchronized(|frame| {
                addresses.push(frame.ip().addr());
                addresses.len() < MAX_DEPTH
            });
        }
        Self(addresses.into())
    }

    fn calls(&self) -> impl Iterator<Item = Call> {
        let own = library::holding(Self::here as *const () as usize).map(|(file, _)| file);
        let calls = self.0.iter().filter_map(|&address| {
            let (library, offset) = library::holding(address)?;
            Some(Call { address, library, offset })
        });
        let is_between = move |call: &Call| {
            let name = call.library.file_name().unwrap_or_default().to_string_lossy();
            let is_loader =
                ["libopencl", "libweft", "opencl"].iter().any(|start| name.to_lowercase().starts_with(start));
            own.as_ref() == Some(&call.library) || is_loader
        };
        calls.skip_while(is_between).take(SHOWN_DEPTH)
    }

    pub fn side(&self, label: &str) -> Side {
        let mut frames: Vec<_> = self.calls().flat_map(|call| call.frames()).collect();
        let up_to_main = frames.iter().position(|frame| frame.function == "main").map(|index| index + 1);
        let has_lines = frames.first().is_some_and(|frame| frame.line > 0);
        frames.truncate(up_to_main.unwrap_or(if has_lines { SHOWN_DEPTH } else { SHOWN_WITHOUT_LINES }));
        Side { label: label.into(), size: None, work_item: None, frames }
    }
}

impl Call {
    /// One for each function that was inlined there.
    fn frames(&self) -> Vec<Frame> {
        let library = self.library.file_name().unwrap_or_default().to_string_lossy();
        let bare = Frame {
            function: String::new(),
            file: format!("{library}+{:#x}", self.offset),
            line: 0,
            column: 0,
            quote: None,
        };
        let mut frames = Vec::new();
        backtrace::resolve(self.address as *mut c_void, |symbol| {
            let mut frame = bare.clone();
            frame.function = symbol.name().map(|name| format!("{name:#}")).unwrap_or_default();
            if let Some((file, line)) = symbol.filename().zip(symbol.lineno()) {
                let column = symbol.colno().unwrap_or(0);
                frame = Frame {
                    file: file.display().to_string(),
                    line,
                    column,
                    quote: quote_file(file, line, column),
                    ..frame
                };
            }
            frames.push(frame);
        });
        if frames.is_empty() { vec![bare] } else { frames }
    }
}
