//! A [`Command`] as `CreateProcessW` takes it.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    io,
    os::windows::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
};

/// A bare name is looked for on the PATH, and never in the current folder.
pub fn program(command: &Command) -> io::Result<PathBuf> {
    let name = Path::new(command.get_program());
    let folders: Vec<_> = match name.components().count() {
        1 => env::split_paths(&env::var_os("PATH").unwrap_or_default()).filter(|path| path.is_absolute()).collect(),
        _ => vec![PathBuf::new()],
    };
    let paths = folders.into_iter().map(|folder| folder.join(name));
    let found = paths.flat_map(|path| [path.with_added_extension("exe"), path]).find(|path| path.is_file());
    let found = found.ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "No such file or directory"))?;
    // The system would hand one to cmd.exe, which reads the arguments as commands.
    if found.extension().is_some_and(|ending| ["bat", "cmd"].iter().any(|script| ending.eq_ignore_ascii_case(script))) {
        return Err(io::Error::other("it is a batch file: name cmd /c before it"));
    }
    std::path::absolute(found)
}

/// The words, each in the form that C programs take apart again.
pub fn words(command: &Command) -> Vec<u16> {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let mut line = words.map(quoted).collect::<Vec<_>>().join(&u16::from(b' '));
    line.push(0);
    line
}

/// Backslashes are plain, but before a quote.
fn quoted(word: &OsStr) -> Vec<u16> {
    const QUOTE: u16 = b'"' as u16;
    const BACKSLASH: u16 = b'\\' as u16;
    if !word.is_empty() && !word.as_encoded_bytes().iter().any(|byte| byte.is_ascii_whitespace() || *byte == b'"') {
        return word.encode_wide().collect();
    }
    let mut units = vec![QUOTE];
    let mut backslashes = 0;
    for unit in word.encode_wide() {
        if unit == QUOTE {
            units.extend(std::iter::repeat_n(BACKSLASH, backslashes + 1));
        }
        backslashes = if unit == BACKSLASH { backslashes + 1 } else { 0 };
        units.push(unit);
    }
    units.extend(std::iter::repeat_n(BACKSLASH, backslashes));
    units.push(QUOTE);
    units
}

/// This process's variables with the command's changes, in the order of their names.
pub fn environment(command: &Command) -> Vec<u16> {
    let entry = |name: &OsStr, value: &OsStr| [name, value].join(OsStr::new("="));
    let mut entries: BTreeMap<_, OsString> =
        env::vars_os().map(|(name, value)| (name.to_ascii_uppercase(), entry(&name, &value))).collect();
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => entries.insert(name.to_ascii_uppercase(), entry(name, value)),
            None => entries.remove(&name.to_ascii_uppercase()),
        };
    }
    entries.values().flat_map(super::handle::wide).chain([0, 0]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_stays_one_word_whatever_it_holds() {
        let line = words(Command::new("run").args(["", r"C:\a b\", r#"say "x\" & more"#, r"a\b"]));
        assert_eq!(String::from_utf16_lossy(&line), "run \"\" \"C:\\a b\\\\\" \"say \\\"x\\\\\\\" & more\" a\\b\0");
    }
}
