//! Gives each kind of command to the code that runs it.

use std::time::Duration;

use weft_device::{Command, Error, ErrorKind, Fill, Launch, Result, Transfer};

use crate::{
    launch::{self, ArgumentBlock},
    recording::Recording,
    scheduler::{Execute, Team},
    transfer,
    workspace::Workspace,
};

pub struct Executor {
    team: Team,
    arguments: ArgumentBlock,
    pub workspace: Workspace,
}

impl Executor {
    pub fn new(team: Team) -> Self {
        Self { team, arguments: ArgumentBlock::default(), workspace: Workspace::default() }
    }

    /// # Safety
    /// Nothing else may be using the boxes.
    #[inline]
    pub unsafe fn copy(&mut self, transfer: &Transfer) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { transfer::copy(transfer, &self.team, &mut self.workspace) }
    }

    /// # Safety
    /// Nothing else may be using the box.
    #[inline]
    pub unsafe fn fill(&mut self, fill: &Fill) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { transfer::fill(fill, &self.team, &mut self.workspace) }
    }

    /// Returns the time that it took, summed over the threads.
    ///
    /// # Safety
    /// As for [`weft_device::Stream::submit`].
    #[inline]
    pub unsafe fn launch(&mut self, launch: &Launch) -> Result<Duration> {
        // SAFETY: the caller vouches for the code, and for what it reaches.
        let outcome = unsafe { launch::run(launch, &self.team, &mut self.arguments, &mut self.workspace) };
        self.workspace.trim();
        outcome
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
            Command::Replay(recording) => recording.downcast_ref().and_then(Recording::nanoseconds),
        }
    }

    #[inline]
    unsafe fn execute(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Marker => Ok(()),
            // SAFETY: the caller vouches for the boxes.
            Command::Transfer(transfer) => unsafe { self.copy(&transfer) },
            // SAFETY: the caller vouches for the box.
            Command::Fill(fill) => unsafe { self.fill(&fill) },
            // SAFETY: the caller vouches for the code, and for what it reaches.
            Command::Launch(launch) => unsafe { self.launch(&launch) }.map(drop),
            Command::Call(function) => {
                function();
                Ok(())
            }
            Command::Replay(recording) => match recording.downcast_ref::<Recording>() {
                // SAFETY: the caller vouches for every step.
                Some(recording) => unsafe { recording.replay(self) },
                None => Err(Error::new(ErrorKind::Resources, "the commands were recorded for another device")),
            },
        }
    }
}
