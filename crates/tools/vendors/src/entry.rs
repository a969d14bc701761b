//! One registration: an .icd file, or a library that a variable names.

use std::{
    fs::File,
    io::{ErrorKind, Read},
    path::{Path, PathBuf},
};

use serde::Serialize;

/// An .icd file holds one path, so a longer one is something else.
const SIZE_LIMIT: u64 = 16 << 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// The .icd file, where there is one.
    pub file: Option<PathBuf>,
    /// What to hand to `dlopen`.
    pub library: Result<PathBuf, EntryError>,
    pub stray_text: Vec<StrayText>,
}

/// Why an .icd file names no library.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum EntryError {
    #[error("this user may not read it")]
    Forbidden,
    #[error("it is a link to a file that is gone")]
    Dangling,
    #[error("it cannot be read: {0}")]
    Unreadable(String),
    #[error("it names no library")]
    Empty,
    #[error("it is a library, where a text file with the library's name belongs")]
    Library,
    #[error("it is not one line of plain text")]
    NotText,
}

/// What Weft's loader forgives in an .icd file, and others take for part of the library's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum StrayText {
    ByteOrderMark,
    CarriageReturn,
    Blanks,
    /// Empty lines or comments before the name.
    LinesBefore,
    /// Any line after the name, which only the Khronos loader minds.
    LinesAfter,
}

impl Entry {
    pub fn of_library(library: impl Into<PathBuf>) -> Self {
        Self { file: None, library: Ok(library.into()), stray_text: Vec::new() }
    }

    pub fn read(file: &Path) -> Self {
        let (library, stray_text) = match contents(file).and_then(|bytes| parse(&bytes)) {
            Ok((library, stray_text)) => (Ok(library), stray_text),
            Err(error) => (Err(error), Vec::new()),
        };
        Self { file: Some(file.into()), library, stray_text }
    }

    /// The path by which a person knows this registration.
    pub fn name(&self) -> &Path {
        self.file.as_deref().or(self.library.as_deref().ok()).unwrap_or(Path::new(""))
    }
}

fn contents(file: &Path) -> Result<Vec<u8>, EntryError> {
    let classify = |error: std::io::Error| match error.kind() {
        ErrorKind::PermissionDenied => EntryError::Forbidden,
        ErrorKind::NotFound if file.is_symlink() => EntryError::Dangling,
        _ => EntryError::Unreadable(error.to_string()),
    };
    // Opening a pipe would wait for a writer.
    if !file.metadata().map_err(classify)?.is_file() {
        return Err(EntryError::NotText);
    }
    let mut bytes = Vec::new();
    File::open(file).and_then(|opened| opened.take(SIZE_LIMIT).read_to_end(&mut bytes)).map_err(classify)?;
    Ok(bytes)
}

fn parse(bytes: &[u8]) -> Result<(PathBuf, Vec<StrayText>), EntryError> {
    if bytes.starts_with(b"\x7fELF") {
        return Err(EntryError::Library);
    }
    if bytes.contains(&0) || bytes.len() as u64 == SIZE_LIMIT {
        return Err(EntryError::NotText);
    }
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let lines: Vec<_> = text.strip_suffix(b"\n").unwrap_or(text).split(|&byte| byte == b'\n').collect();
    let at = lines
        .iter()
        .position(|line| !matches!(line.trim_ascii().first(), None | Some(b'#')))
        .ok_or(EntryError::Empty)?;
    let line = lines[at].strip_suffix(b"\r").unwrap_or(lines[at]);
    let name = line.trim_ascii();
    let found = [
        (text.len() != bytes.len(), StrayText::ByteOrderMark),
        (line.len() != lines[at].len(), StrayText::CarriageReturn),
        (name.len() != line.len(), StrayText::Blanks),
        (at > 0, StrayText::LinesBefore),
        (at + 1 < lines.len(), StrayText::LinesAfter),
    ];
    Ok((weft_os::path::from_bytes(name), found.into_iter().filter_map(|(is, stray)| is.then_some(stray)).collect()))
}

#[cfg(test)]
mod tests {
    use super::{StrayText::*, *};

    #[test]
    fn files_as_people_save_them_name_the_same_library() {
        let cases: [(&[u8], &[StrayText]); 7] = [
            (b"/a b/lib.so", &[]),
            (b"/a b/lib.so\n", &[]),
            (b"/a b/lib.so\r\n", &[CarriageReturn]),
            (b"\xef\xbb\xbf/a b/lib.so\n", &[ByteOrderMark]),
            (b" /a b/lib.so\t\n", &[Blanks]),
            (b"# caf\xe9\n\n/a b/lib.so\n", &[LinesBefore]),
            (b"/a b/lib.so\n\n", &[LinesAfter]),
        ];
        for (bytes, stray_text) in cases {
            assert_eq!(parse(bytes), Ok(("/a b/lib.so".into(), stray_text.to_vec())), "{}", bytes.escape_ascii());
        }
    }

    #[test]
    fn files_that_name_no_library_say_why() {
        assert_eq!(parse(b" \r\n"), Err(EntryError::Empty));
        assert_eq!(parse(b"\x7fELF\x02"), Err(EntryError::Library));
        assert_eq!(parse(b"\xff\xfel\0i\0b\0"), Err(EntryError::NotText));
    }
}
