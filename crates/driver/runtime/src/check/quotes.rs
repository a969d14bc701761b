//! Finds the line that a report points at, in a program's own text or in a file.

use std::{fs::File, io::Read, path::Path, sync::Arc};

use weft_abi::check;
use weft_reports::{Frame, Quote};

/// The bytes of a line that are shown on each side of the place. Generated sources can be one line.
const CONTEXT: usize = 100;
const TAB: &str = "    ";
/// A larger file is quoted only up to here.
const MAX_FILE_SIZE: u64 = 64 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The texts that a program was made from and that are in no file, under the names that the compiler gave them.
#[derive(Clone, Default)]
pub struct Sources(Vec<(Arc<str>, Arc<[u8]>)>);

impl Sources {
    /// The name of the text from clCreateProgramWithSource. In a linked program, each unit has it.
    pub const UNNAMED: &str = "<source>";

    /// It keeps nothing unless kernels are checked.
    pub fn add(&mut self, name: &[u8], text: &[u8]) {
        if !weft_settings::get().checks.in_kernels().is_empty() {
            let source = (String::from_utf8_lossy(name).into(), text.into());
            self.0.retain(|known| *known != source);
            self.0.push(source);
        }
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub(super) fn frame(&self, frame: &check::Frame) -> Frame {
        let check::Frame { function, file, line, column } = frame.clone();
        // Several units, or several parts of one, may have a line of that name and number.
        let candidates = self.0.iter().flat_map(|(name, text)| find_lines(name, text, frame));
        let own = candidates.min_by_key(|line| !line.is_in_function).map(|line| quote(line.text, column));
        let quote = own.or_else(|| quote_file(Path::new(&file), line, column));
        Frame { function, file, line, column, quote }
    }
}

/// The lines as a compiler counts them.
fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ended_by_newlines = text.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    ended_by_newlines.flat_map(|line| line.split(|&byte| byte == b'\r'))
}

/// The number and the file in `#line 7 "a.cl"`, or in a preprocessor's `# 7 "a.cl"`.
fn line_directive(line: &[u8]) -> Option<(u32, Option<&str>)> {
    let rest = str::from_utf8(line.trim_ascii().strip_prefix(b"#")?).ok()?.trim_start();
    let rest = rest.strip_prefix("line").unwrap_or(rest);
    Some((rest.split_whitespace().next()?.parse().ok()?, rest.split('"').nth(1)))
}

struct Candidate<'a> {
    text: &'a [u8],
    /// As far as braces tell, it lies in the definition of the frame's function.
    is_in_function: bool,
}

/// The lines of one text that a frame may mean.
fn find_lines<'a>(name: &str, text: &'a [u8], frame: &check::Frame) -> Vec<Candidate<'a>> {
    let mut file = name;
    let mut number = 1u32;
    let mut depth = 0usize;
    let mut is_in_function = false;
    let mut candidates = Vec::new();
    for line in lines(text) {
        if let Some((next, named)) = line_directive(line) {
            number = next;
            file = named.unwrap_or(file);
            continue;
        }
        let mut words = line.split(|&byte| !is_in_word(byte));
        is_in_function |= depth == 0 && words.any(|word| word == frame.function.as_bytes());
        if number == frame.line && file.trim_start_matches("./") == frame.file.trim_start_matches("./") {
            candidates.push(Candidate { text: line, is_in_function });
        }
        let count = |sign| line.iter().filter(|&&byte| byte == sign).count();
        depth = (depth + count(b'{')).saturating_sub(count(b'}'));
        is_in_function &= depth > 0 || count(b';') + count(b'}') == 0;
        number = number.saturating_add(1);
    }
    candidates
}

pub(super) fn quote_file(path: &Path, line: u32, column: u32) -> Option<Quote> {
    // A module may name anything as its file, such as a pipe.
    path.is_file().then_some(())?;
    let mut text = Vec::new();
    File::open(path).ok()?.take(MAX_FILE_SIZE).read_to_end(&mut text).ok()?;
    Some(quote(lines(&text).nth((line as usize).checked_sub(1)?)?, column))
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Marks the word or the sign at `column`, which counts bytes from 1. Without a column, it marks the first.
fn quote(line: &[u8], column: u32) -> Quote {
    let indent = line.len() - line.trim_ascii_start().len();
    let at = (column as usize).checked_sub(1).unwrap_or(indent).min(line.len());
    let (before, after) = line.split_at(at);
    let before = before.strip_prefix(BYTE_ORDER_MARK).unwrap_or(before);
    let after = after.trim_ascii_end();
    let shown_before = &before[before.len().saturating_sub(CONTEXT)..];
    let shown_after = &after[..after.len().min(CONTEXT)];
    let ellipsis = |shown: &[u8], whole: &[u8]| if shown.len() < whole.len() { "..." } else { "" };
    let start = format!("{}{}", ellipsis(shown_before, before), printable(shown_before));
    Quote {
        text: format!("{start}{}{}", printable(shown_after), ellipsis(shown_after, after)),
        start: start.chars().count(),
        width: shown_after.iter().take_while(|&&byte| is_in_word(byte)).count().max(1),
    }
}

fn printable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\t', TAB).replace(char::is_control, " ")
}
