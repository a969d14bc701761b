//! `weft completions` and `weft manual`, both made from the command's own definition.

use std::{io::Write, process::ExitCode};

use anyhow::Result;
use clap::Command;
use clap_mangen::{
    Man,
    roff::{Roff, bold, roman},
};

/// Print the script that completes weft's arguments in a shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  weft completions bash > ~/.local/share/bash-completion/completions/weft
  weft completions fish > ~/.config/fish/completions/weft.fish")]
pub struct Completions {
    shell: clap_complete::Shell,
}

/// Print the manual page
#[derive(clap::Args)]
#[command(after_help = "Example:\n  weft manual | man -l -")]
pub struct Manual {}

pub fn completions(arguments: Completions, command: &Command) -> Result<ExitCode> {
    // The generator would offer hidden commands too, and panics when its reader goes away.
    let mut visible = Command::new("weft").version(env!("CARGO_PKG_VERSION")).subcommands(public(command).cloned());
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut visible, "weft", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

fn public(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|command| !command.is_hide_set())
}

/// One page, with a section for each command and one for the variables.
pub fn manual(command: &Command) -> Result<ExitCode> {
    let out = &mut std::io::stdout().lock();
    let page = Man::new(command.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    let mut roff = Roff::new();
    for part in public(command) {
        let name = format!("weft {}", part.get_name());
        let help = part.clone().bin_name(&name).render_help().to_string();
        roff.control("SH", [name.to_uppercase().as_str()]).control("nf", []);
        help.lines().for_each(|line| _ = roff.text([roman(line)]));
        roff.control("fi", []);
    }
    roff.control("SH", ["ENVIRONMENT"]);
    for variable in weft_settings::VARIABLES {
        roff.control("TP", []).text([bold(variable.name)]).text([roman(variable.meaning)]);
    }
    roff.to_writer(out)?;
    Ok(ExitCode::SUCCESS)
}
