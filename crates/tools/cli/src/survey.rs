//! Every driver within reach and what it offers, for `weft info`, `weft peak` and `weft selftest`.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, ensure};
use weft_probe::{Device, Outcome, Platform, Probe, Task};
use weft_vendors::{Entry, SYSTEM_DIRECTORY, Search};

use crate::{installation, terminal};

/// How long a driver may take to list its devices.
const LISTING_LIMIT: Duration = Duration::from_secs(10);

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

/// The drivers for a command that runs kernels, with a warning for each that is broken.
pub fn drivers_to_try(limit: Duration) -> Result<Vec<Driver>> {
    let drivers = drivers(Task::List, LISTING_LIMIT.min(limit))?;
    for driver in &drivers {
        if let Some(error) = driver.error() {
            terminal::warn(format_args!("{} is left out: {error}", driver.entry.name().display()));
        }
    }
    Ok(drivers)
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

/// The devices that `--device` names, or all.
pub fn choose<'a>(drivers: &'a [Driver], patterns: &[String]) -> Result<Vec<Listed<'a>>> {
    let mut devices = devices(drivers);
    ensure!(!devices.is_empty(), "there is no OpenCL device; `weft doctor` can say why");
    let matches = |listed: &Listed, pattern: &String| {
        if pattern.contains('.') && pattern.parse::<f32>().is_ok() {
            return listed.number == *pattern;
        }
        let names = [listed.device.properties.name(), listed.platform.properties.name()];
        names.iter().any(|name| name.to_lowercase().contains(&pattern.to_lowercase()))
    };
    for pattern in patterns {
        let found = devices.iter().any(|listed| matches(listed, pattern));
        ensure!(found, "no device matches {pattern:?}; `weft info` lists them");
    }
    devices.retain(|listed| patterns.is_empty() || patterns.iter().any(|pattern| matches(listed, pattern)));
    Ok(devices)
}
