//! Everything that the rules may ask about the machine.

mod executables;
mod hardware;
mod libraries;
mod loader;
mod machine;
mod program;
mod sysroot;
mod trials;

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
pub use executables::{Dependencies, bits};
pub use hardware::{Gpu, Hardware, Node, Vendor};
pub use libraries::{Libraries, contains};
pub use loader::{Loader, LoaderKind};
pub use machine::{Distribution, Machine, Sandbox};
pub use program::Program;
pub use sysroot::Sysroot;
pub use trials::{Family, JointTrial, Prober, Trial};
use weft_os::IS_WINDOWS;
use weft_probe::{Device, Exit, Outcome};
use weft_vendors::{Entry, SYSTEM_DIRECTORY, Search};

/// What to examine.
pub struct Inquiry<'a> {
    /// The machine's root folder, as an absolute path.
    pub root: &'a Path,
    /// A program whose own loader and libraries are to be used.
    pub program: Option<&'a OsString>,
    /// How long one driver may take.
    pub time_limit: Duration,
    /// Whether the running command has a driver to offer as a remedy.
    pub has_weft: bool,
}

pub struct Facts {
    pub has_weft: bool,
    pub sysroot: Sysroot,
    pub machine: Machine,
    pub hardware: Hardware,
    pub libraries: Libraries,
    pub program: Option<Program>,
    /// The libOpenCL that programs get.
    pub loader: Option<Loader>,
    /// Where that loader looks, given the variables.
    pub search: Search,
    pub prober: Prober,
    /// Each registered driver, alone.
    pub trials: Vec<Trial>,
    pub joint_trial: JointTrial,
}

/// A variable of this process, unless it is unset. It may be empty.
pub fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

impl Facts {
    pub fn gather(inquiry: Inquiry<'_>) -> Result<Self> {
        let Inquiry { root, program, time_limit, has_weft } = inquiry;
        let sysroot = Sysroot::new(root);
        let machine = Machine::read(&sysroot);
        // Loading a driver can create device nodes, so the hardware comes first.
        let hardware = if IS_WINDOWS { Hardware::of_adapters() } else { Hardware::read(&sysroot, &machine) };
        let program = program.map(|name| Program::examine(name)).transpose()?;
        let libraries = Libraries::read(&sysroot, program.as_ref());
        let prober = Prober::new(program.as_ref(), time_limit);
        let loader = Loader::find(&sysroot, &libraries, program.as_ref(), &prober)?;

        let mut search = Search::new(&default_directory(&sysroot, loader.as_ref()), |name| std::env::var_os(name));
        if let Some(loader) = &loader {
            loader.restrict(&mut search, &machine);
        }
        let mut entries = search.entries().0;
        if let Some(folder) = loader.as_ref().and_then(|loader| loader.bundled_directory.clone()) {
            entries.extend(entries_in(folder));
        }
        let trials = prober.try_each(entries, |name| libraries.resolve(&sysroot, name, loader.as_ref()))?;
        let joint_trial = prober.try_together(&trials, loader.as_ref(), sysroot.is_live())?;
        Ok(Self {
            has_weft,
            sysroot,
            machine,
            hardware,
            libraries,
            program,
            loader,
            search,
            prober,
            trials,
            joint_trial,
        })
    }

    /// Where this loader looks when no variable says otherwise.
    pub fn default_directory(&self) -> PathBuf {
        default_directory(&self.sysroot, self.loader.as_ref())
    }

    /// Whether a variable hides the registered drivers.
    pub fn is_narrowed(&self) -> bool {
        let looked_in = self.search.vendors.as_ref().unwrap_or(&self.search.directory);
        *looked_in != self.default_directory()
    }

    /// The devices that ran the kernel. Some may come up more than once.
    pub fn working_devices(&self) -> impl Iterator<Item = &Device> {
        let outcomes = self.trials.iter().map(|trial| &trial.outcome).chain(&self.joint_trial.through_loader);
        outcomes
            .filter(|outcome| outcome.exit == Exit::Finished)
            .flat_map(Outcome::devices)
            .filter(|device| device.works())
    }

    /// Whether some driver ran the kernel on one of this vendor's GPUs.
    pub fn serves(&self, vendor: Vendor) -> bool {
        self.working_devices().any(|device| vendor.made(&device.properties))
    }

    pub fn driver(&self, family: Family) -> Option<&Trial> {
        self.trials.iter().find(|trial| trial.family == family)
    }
}

fn default_directory(sysroot: &Sysroot, loader: Option<&Loader>) -> PathBuf {
    loader.and_then(|loader| loader.directory.clone()).unwrap_or_else(|| sysroot.path(SYSTEM_DIRECTORY))
}

/// The registrations in one folder.
pub fn entries_in(directory: PathBuf) -> Vec<Entry> {
    Search { filenames: Vec::new(), vendors: None, directory }.entries().0
}
