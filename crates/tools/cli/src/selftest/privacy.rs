//! Takes what names a person or a machine out of a driver's text.

use std::env;

use weft_doctor::Machine;

pub struct Censor {
    /// These may have spaces in them, which end any other path.
    folders: Vec<String>,
    names: Vec<String>,
}

impl Censor {
    pub fn new(machine: &Machine) -> Self {
        let folders =
            [env::home_dir(), env::current_dir().ok(), Some(env::temp_dir()), crate::installation::folder().ok()];
        let mut folders: Vec<_> = folders.into_iter().flatten().map(|folder| folder.display().to_string()).collect();
        folders.retain(|folder| folder.contains(' '));
        folders.sort_by_key(|folder| std::cmp::Reverse(folder.len()));

        let host = &machine.host_name;
        let own = [host.split('.').next().unwrap_or_default(), host, &machine.user.name].map(String::from);
        let logins = ["USER", "LOGNAME", "SUDO_USER"].into_iter().filter_map(|name| env::var(name).ok());
        let servers = weft_settings::get().remotes.iter().flat_map(|remotes| words(remotes)).map(String::from);
        let mut names: Vec<_> = own.into_iter().chain(logins).chain(servers).collect();
        names.retain(|name| name.contains(|letter: char| !letter.is_ascii_digit()));
        Self { folders, names }
    }

    /// The text with each path cut to its last part, and without the names of the user, the machine and its servers.
    pub fn apply(&self, text: &str) -> String {
        let text = self.folders.iter().fold(text.to_string(), |text, folder| text.replace(folder, "/…"));
        let text = if weft_os::IS_WINDOWS { text.replace('\\', "/") } else { text };
        let pieces = text.split_inclusive(|letter: char| letter.is_whitespace() || "\"'`()[]<>=:,;".contains(letter));
        let without_folders = pieces.map(|piece| match piece.rsplit_once('/') {
            Some((folders, file)) if folders.len() > 1 && piece.starts_with(['/', '~', '.']) => format!("…/{file}"),
            _ => piece.into(),
        });
        let text: String = without_folders.collect();
        text.split_inclusive(is_separator).map(|piece| self.hide_name(piece)).collect()
    }

    fn hide_name(&self, piece: &str) -> String {
        let word = piece.trim_end_matches(is_separator).trim_end_matches('.');
        if self.names.iter().any(|name| name == word) { piece.replacen(word, "…", 1) } else { piece.into() }
    }
}

fn is_separator(letter: char) -> bool {
    !letter.is_alphanumeric() && !"-_.".contains(letter)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_separator)
}
