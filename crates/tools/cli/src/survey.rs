//! Every driver within reach and what it offers, for `weft info` and `weft peak`.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use weft_probe::{Device, Outcome, Platform, Probe, Task};
use weft_vendors::{Entry, SYSTEM_DIRECTORY, Search};

use crate::installation;

pub struct Driver {
    pub entry: Entry,
    /// False for this copy of Weft, where programs would not find it.
    pub registered: bool,
    pub outcome: Outcome,
}

/// A device under the number by which the commands know it.
pub struct Listed<'a> {
    /// "PLATFORM.DEVICE".
    pub number: String,
    pub driver: &'a Driver,
    pub platform: &'a Platform,
    pub device: &'a Device,
    /// Its index among all the driver's devices.
    pub index: usize,
}

impl Driver {
    pub fn library(&self) -> Option<&Path> {
        self.entry.library.as_deref().ok()
    }

    pub fn error(&self) -> Option<String> {
        self.entry.library.as_ref().err().map(ToString::to_string).or_else(|| self.outcome.error())
    }
}

/// Asks each driver in a process of its own. Unless a variable narrows the search, Weft is among them.
pub fn drivers(task: Task, limit: Duration) -> Result<Vec<Driver>> {
    let search = Search::new(Path::new(SYSTEM_DIRECTORY), |name| std::env::var_os(name));
    let mut entries: Vec<_> = search.entries().0.into_iter().map(|entry| (entry, true)).collect();
    let mut seen = Vec::<PathBuf>::new();
    entries.retain(|(entry, _)| {
        let Ok(library) = &entry.library else { return true };
        let library = library.canonicalize().unwrap_or_else(|_| library.clone());
        let is_new = !seen.contains(&library);
        seen.push(library);
        is_new
    });
    let narrowed = search.vendors.is_some() || search.directory != Path::new(SYSTEM_DIRECTORY);
    if !narrowed && !seen.iter().any(|library| library.ends_with(installation::DRIVER)) {
        entries.extend(installation::driver().ok().map(|driver| (Entry::of_library(driver), false)));
    }
    weft_probe::in_parallel(&entries, |(entry, registered)| {
        let outcome = match &entry.library {
            Ok(library) => Probe::driver(library, task.clone(), limit).run()?,
            Err(_) => Outcome::default(),
        };
        Ok(Driver { entry: entry.clone(), registered: *registered, outcome })
    })
}

pub fn platforms(drivers: &[Driver]) -> impl Iterator<Item = (&Driver, &Platform)> {
    drivers.iter().flat_map(|driver| driver.outcome.platforms.iter().map(move |platform| (driver, platform)))
}

pub fn devices(drivers: &[Driver]) -> Vec<Listed<'_>> {
    let mut listed = Vec::<Listed>::new();
    for (platform_index, (driver, platform)) in platforms(drivers).enumerate() {
        for (device_index, device) in platform.devices.iter().enumerate() {
            let index = listed.iter().filter(|earlier| std::ptr::eq(earlier.driver, driver)).count();
            listed.push(Listed { number: format!("{platform_index}.{device_index}"), driver, platform, device, index });
        }
    }
    listed
}
