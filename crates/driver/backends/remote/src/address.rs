//! An entry of WEFT_REMOTES, as the command that reaches its server.

/// Applications read a device's name into 128 bytes.
const LABEL_LIMIT: usize = 48;

#[derive(Debug, PartialEq, Eq)]
pub struct Address {
    /// The program and its arguments.
    pub words: Vec<String>,
    /// Names the server in its devices' names and in messages.
    pub label: String,
}

impl Address {
    pub fn parse(entry: &str) -> Result<Self, String> {
        let Self { words, mut label } = match (entry.strip_prefix("ssh://"), entry.strip_prefix("exec:")) {
            (Some(destination), _) => Self::over_ssh(destination)?,
            (_, Some(command)) => Self::by_command(command)?,
            _ => return Err("it is neither ssh://[user@]host[:port][/path/to/weft] nor exec:COMMAND ARGS".into()),
        };
        label.truncate(label.floor_char_boundary(LABEL_LIMIT));
        Ok(Self { words, label })
    }

    fn by_command(command: &str) -> Result<Self, String> {
        // Where a backslash separates folders it escapes nothing. No variable holds a NUL, so that can stand in for it.
        let command = if weft_os::IS_WINDOWS { command.replace('\\', "\0") } else { command.into() };
        let words = shlex::split(&command).ok_or("a quote in the command is never closed")?;
        let words: Vec<_> = words.iter().map(|word| word.replace('\0', "\\")).collect();
        if words.is_empty() {
            return Err("the command is empty".into());
        }
        let without_folders: Vec<_> =
            words.iter().filter_map(|word| word.rsplit(std::path::is_separator).next()).collect();
        Ok(Self { label: without_folders.join(" "), words })
    }

    fn over_ssh(destination: &str) -> Result<Self, String> {
        let (authority, path) = destination.split_at(destination.find('/').unwrap_or(destination.len()));
        let (user, place) = authority.rsplit_once('@').map_or((None, authority), |(user, place)| (Some(user), place));
        let (host, port) = match place.rsplit_once(':').filter(|_| !place.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse::<u16>().map_err(|_| format!("'{port}' is no port"))?)),
            None => (place, None),
        };
        let host = host.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(host);
        // The user's ssh configuration may put both into a shell command.
        for (what, name) in [("host", Some(host)), ("user", user)] {
            let is_plain = |letter: char| letter.is_alphanumeric() || "._-:%@+".contains(letter);
            if let Some(name) =
                name.filter(|name| name.is_empty() || name.starts_with('-') || !name.chars().all(is_plain))
            {
                return Err(format!("'{name}' is no {what} name"));
            }
        }
        // The server's shell reads the command, and leaves a word that begins with ~/ in the home folder.
        let program = match (path, path.strip_prefix("/~/")) {
            ("" | "/", _) => "weft".into(),
            (_, Some(in_home)) => format!("~/{}", quote(in_home)?),
            _ => quote(path)?,
        };
        let mut words: Vec<_> =
            ["ssh", "-T", "-o", "BatchMode=yes", "-o", "RemoteCommand=none"].map(String::from).into();
        words.extend(user.into_iter().flat_map(|user| ["-l".into(), user.into()]));
        words.extend(port.into_iter().flat_map(|port| ["-p".into(), port.to_string()]));
        words.extend(["--".into(), host.into(), format!("{program} serve --stdio")]);
        Ok(Self { words, label: place.into() })
    }
}

fn quote(path: &str) -> Result<String, String> {
    shlex::try_quote(path).map(String::from).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ssh_tail(entry: &str) -> Vec<String> {
        Address::parse(entry).unwrap().words.split_off(6)
    }

    #[test]
    fn every_part_of_an_ssh_address_is_a_word_of_its_own() {
        assert_eq!(ssh_tail("ssh://box"), ["--", "box", "weft serve --stdio"]);
        assert_eq!(
            ssh_tail("ssh://me@[::1]:22/~/bin/weft"),
            ["-l", "me", "-p", "22", "--", "::1", "~/bin/weft serve --stdio"]
        );
        assert_eq!(ssh_tail("ssh://[::1]/my $apps/weft"), ["--", "::1", "'/my $apps/weft' serve --stdio"]);
    }

    #[test]
    fn a_name_never_becomes_an_option_or_a_command() {
        for entry in
            ["ssh://-oProxyCommand=x", "ssh://-v@box", "ssh://a b", "ssh://`id`", "ssh://", "ssh://box:x", "box"]
        {
            assert!(Address::parse(entry).is_err(), "{entry}");
        }
    }

    #[test]
    fn a_command_is_split_into_words_with_no_shell() {
        let address = Address::parse("exec:'/my apps/run' $HOME \"a b\"").unwrap();
        assert_eq!(address.words, ["/my apps/run", "$HOME", "a b"]);
        assert_eq!(address.label, "run $HOME a b");
        assert!(Address::parse("exec:run 'open").is_err() && Address::parse("exec: ").is_err());
    }
}
