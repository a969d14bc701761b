//! The `weft` command.
#![warn(clippy::print_stdout, clippy::print_stderr, reason = "those macros panic when the reader has gone")]

mod check;
mod compile;
mod doctor;
mod info;
mod install;
mod installation;
mod manual;
mod peak;
mod profile;
mod run;
mod selftest;
mod serve;
mod survey;
mod terminal;

use std::{io, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};

/// A portable OpenCL driver, with tools for every vendor's
#[derive(Parser)]
#[command(
    name = "weft",
    version,
    after_help = "\
Examples:
  weft run -- clinfo    run a program on Weft
  weft doctor           find out why OpenCL does not work
  weft peak             measure every device"
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Arguments),
    Check(check::Arguments),
    Doctor(doctor::Arguments),
    Info(info::Arguments),
    Peak(peak::Arguments),
    Selftest(selftest::Arguments),
    Profile(profile::Arguments),
    Compile(compile::Arguments),
    Serve(serve::Arguments),
    Install(install::Install),
    Uninstall(install::Uninstall),
    Completions(manual::Completions),
    Manual(manual::Manual),
    #[command(hide = true)]
    Probe {
        request: String,
    },
}

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Run(arguments) => run::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Doctor(arguments) => doctor::run(arguments),
        Command::Info(arguments) => info::run(arguments),
        Command::Peak(arguments) => peak::run(arguments),
        Command::Selftest(arguments) => selftest::run(arguments),
        Command::Profile(arguments) => profile::run(arguments),
        Command::Compile(arguments) => compile::run(arguments),
        Command::Serve(arguments) => serve::run(arguments),
        Command::Install(arguments) => install::install(arguments),
        Command::Uninstall(arguments) => install::uninstall(arguments),
        Command::Completions(arguments) => manual::completions(arguments, &Arguments::command()),
        Command::Manual(_) => manual::manual(&Arguments::command()),
        Command::Probe { request } => weft_probe::serve(&request).map(|never| match never {}),
    };
    outcome.unwrap_or_else(|error| {
        // A reader such as `head` has all that it wants.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        terminal::warn(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}
