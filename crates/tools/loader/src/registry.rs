//! The platforms of this process, found once.

use std::{
    cell::Cell,
    cmp::Reverse,
    path::Path,
    ptr::null_mut,
    sync::{Arc, OnceLock},
};

use opencl_sys::{CL_DEVICE_TYPE_GPU, CL_SUCCESS, cl_icd::cl_icd_dispatch};
use weft_vendors::{Driver, Entry, Platform, SYSTEM_DIRECTORY, Search, dispatch_of};

use crate::{Ptr, variable};

pub struct Registry {
    pub platforms: Vec<(Platform, Arc<Driver>)>,
    default: usize,
}

pub fn get() -> &'static Registry {
    static REGISTRY: OnceLock<Registry> = OnceLock::new();
    static EMPTY: Registry = Registry { platforms: Vec::new(), default: 0 };
    thread_local!(static SEARCHING: Cell<bool> = const { Cell::new(false) });
    if let Some(registry) = REGISTRY.get() {
        return registry;
    }
    // A driver that calls the loader while it is being opened would otherwise wait for itself.
    if SEARCHING.replace(true) {
        return &EMPTY;
    }
    let registry = REGISTRY.get_or_init(Registry::discover);
    SEARCHING.set(false);
    registry
}

impl Registry {
    fn discover() -> Self {
        let search = Search::new(Path::new(SYSTEM_DIRECTORY), variable);
        let (entries, unlisted) = search.entries();
        if let Some((directory, error)) = unlisted {
            tracing::warn!("the loader cannot list {}: {error}", directory.display());
        }
        let mut registry = Self { platforms: Vec::new(), default: 0 };
        let (named, registered) = entries.split_at(search.filenames.len());
        registry.add_all(named);
        let first = registry.platforms.len();
        registry.add_all(registered);
        // Programs tend to take the first platform, and ocl-icd has taught them to find the GPUs there.
        if variable("OCL_ICD_PLATFORM_SORT").is_none_or(|order| order != "none") {
            registry.platforms[first..].sort_by_cached_key(|(platform, _)| Reverse(count_gpus(platform)));
        }
        let default = variable("OCL_ICD_DEFAULT_PLATFORM").and_then(|index| index.to_str()?.parse().ok());
        registry.default = default.unwrap_or(0);
        if registry.platforms.is_empty() {
            tracing::warn!("the loader found no platform; `weft doctor` can say why");
        }
        registry
    }

    fn add_all(&mut self, entries: &[Entry]) {
        for entry in entries {
            match self.add(entry) {
                Ok(()) => tracing::debug!("the loader took {}", entry.name().display()),
                Err(reason) => tracing::warn!("the loader skipped {}: {reason}", entry.name().display()),
            }
        }
    }

    fn add(&mut self, entry: &Entry) -> Result<(), Box<dyn std::error::Error>> {
        // SAFETY: whoever registered the library trusts it.
        let driver = Arc::new(unsafe { Driver::open(&entry.library.clone()?) }?);
        let mut platforms = driver.platforms()?;
        platforms.retain(|platform| self.platforms.iter().all(|(known, _)| known.id != platform.id));
        if platforms.is_empty() {
            return Err("its library is registered twice".into());
        }
        self.platforms.extend(platforms.into_iter().map(|platform| (platform, driver.clone())));
        Ok(())
    }

    /// Null where there is none.
    pub fn default_platform(&self) -> Ptr {
        self.platforms.get(self.default).map_or(null_mut(), |(platform, _)| platform.id)
    }

    /// The newest version among the platforms that use `table`.
    pub fn version_of(&self, table: *const cl_icd_dispatch) -> Option<(u32, u32)> {
        // SAFETY: platforms live as long as the process.
        let owners = self.platforms.iter().filter(|(platform, _)| unsafe { dispatch_of(platform.id) } == table);
        owners.map(|(platform, _)| platform.version).max()
    }
}

fn count_gpus(platform: &Platform) -> u32 {
    // SAFETY: platforms live as long as the process, and every table has the slot.
    let get_devices = unsafe { (*dispatch_of(platform.id)).clGetDeviceIDs };
    let mut count = 0;
    // SAFETY: only the count is asked for.
    let status = get_devices.map(|get| unsafe { get(platform.id, CL_DEVICE_TYPE_GPU, 0, null_mut(), &mut count) });
    if status == Some(CL_SUCCESS) { count } else { 0 }
}
