//! Everything that the rules may ask about the machine.

mod hardware;
mod libraries;
mod loader;
mod machine;
mod program;
mod tree;
mod trials;

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
pub use hardware::{Gpu, Hardware, Node, Vendor};
pub use libraries::{Libraries, contains};
pub use loader::{Loader, LoaderKind};
pub use machine::{Distribution, Machine, Sandbox};
pub use program::Program;
pub use tree::Tree;
pub use trials::{Family, Laboratory, Together, Trial};
use weft_vendors::{Entry, SYSTEM_DIRECTORY, Search};

use crate::probe::{Device, End};

pub struct Facts {
    pub tree: Tree,
    pub machine: Machine,
    pub hardware: Hardware,
    pub libraries: Libraries,
    pub program: Option<Program>,
    /// The libOpenCL that programs get.
    pub loader: Option<Loader>,
    /// Where that loader looks, given the variables.
    pub search: Search,
    pub laboratory: Laboratory,
    /// Each registered driver, alone.
    pub trials: Vec<Trial>,
    pub together: Together,
}

/// A variable of this process, unless it is unset. It may be empty.
pub fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

impl Facts {
    pub fn gather(root: &Path, program: Option<&OsString>, limit: Duration) -> Result<Self> {
        let tree = Tree::new(root);
        let machine = Machine::read(&tree);
        // Loading a driver can create device nodes, so the hardware comes first.
        let hardware = Hardware::read(&tree, &machine);
        let program = program.map(|name| Program::examine(name)).transpose()?;
        let libraries = Libraries::read(&tree, program.as_ref());
        let laboratory = Laboratory::new(program.as_ref(), limit);
        let loader = Loader::find(&tree, &libraries, program.as_ref(), &laboratory)?;

        let mut search = Search::new(&default_directory(&tree, loader.as_ref()), |name| std::env::var_os(name));
        if let Some(loader) = &loader {
            loader.restrict(&mut search);
        }
        let mut entries = search.entries().0;
        if let Some(folder) = loader.as_ref().and_then(|loader| loader.bundled_directory.clone()) {
            entries.extend(entries_in(folder));
        }
        let trials = laboratory.try_each(entries, |name| libraries.resolve(&tree, name, loader.as_ref()))?;
        let together = laboratory.try_together(&trials, loader.as_ref(), tree.is_live())?;
        Ok(Self { tree, machine, hardware, libraries, program, loader, search, laboratory, trials, together })
    }

    /// Where this loader looks when no variable says otherwise.
    pub fn default_directory(&self) -> PathBuf {
        default_directory(&self.tree, self.loader.as_ref())
    }

    /// Whether a variable hides the registered drivers.
    pub fn is_narrowed(&self) -> bool {
        let looked_in = self.search.vendors.as_ref().unwrap_or(&self.search.directory);
        *looked_in != self.default_directory()
    }

    /// The devices that ran the kernel. Some may come up more than once.
    pub fn working(&self) -> impl Iterator<Item = &Device> {
        let outcomes = self.trials.iter().map(|trial| &trial.outcome).chain(&self.together.through_loader);
        outcomes
            .filter(|outcome| outcome.end == End::Finished)
            .flat_map(|o| o.devices())
            .filter(|device| device.works())
    }

    /// Whether some driver ran the kernel on one of this vendor's GPUs.
    pub fn serves(&self, vendor: Vendor) -> bool {
        self.working().any(|device| vendor.made(&device.properties))
    }

    pub fn driver(&self, family: Family) -> Option<&Trial> {
        self.trials.iter().find(|trial| trial.family == family)
    }
}

fn default_directory(tree: &Tree, loader: Option<&Loader>) -> PathBuf {
    loader.and_then(|loader| loader.directory.clone()).unwrap_or_else(|| tree.path(SYSTEM_DIRECTORY))
}

/// The registrations in one folder.
pub fn entries_in(directory: PathBuf) -> Vec<Entry> {
    Search { filenames: Vec::new(), vendors: None, directory }.entries().0
}
