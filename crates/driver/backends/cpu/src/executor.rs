//! Gives each kind of command to the code that runs it.

use weft_device::{Command, Result};

use crate::{
    launch::{self, ArgumentBlock},
    scheduler::{Execute, Team},
    transfer,
    workspace::Workspace,
};

pub struct Executor {
    team: Team,
    arguments: ArgumentBlock,
    workspace: Workspace,
}

impl Executor {
    pub fn new(team: Team) -> Self {
        Self { team, arguments: ArgumentBlock::default(), workspace: Workspace::default() }
    }
}

impl Execute for Executor {
    #[inline]
    fn nanoseconds(command: &Command) -> Option<u64> {
        match command {
            Command::Marker => Some(0),
            Command::Transfer(transfer) => Some(transfer::nanoseconds(transfer.extent)),
            Command::Fill(fill) => Some(transfer::nanoseconds(fill.extent)),
            Command::Launch(launch) => launch::nanoseconds(launch),
            Command::Call(_) => None,
        }
    }

    #[inline]
    unsafe fn execute(&mut self, command: Command) -> Result<()> {
        let Self { team, arguments, workspace } = self;
        match command {
            Command::Marker => Ok(()),
            // SAFETY: the caller vouches for the boxes.
            Command::Transfer(transfer) => unsafe { transfer::copy(&transfer, team, workspace) },
            // SAFETY: the caller vouches for the box.
            Command::Fill(fill) => unsafe { transfer::fill(&fill, team, workspace) },
            Command::Launch(launch) => {
                // SAFETY: the caller vouches for the code, and for what it reaches.
                let outcome = unsafe { launch::run(&launch, team, arguments, workspace) };
                workspace.trim();
                outcome
            }
            Command::Call(function) => {
                function();
                Ok(())
            }
        }
    }
}
