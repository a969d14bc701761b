//! Runs a kernel on each driver alone, and then on all together.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::Result;
use tempfile::TempDir;
use weft_probe::{Exit, Outcome, Probe, Target, Task};
use weft_vendors::Entry;

use super::{Loader, Program, sysroot::name_of, variable};

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Nvidia,
    Rocm,
    Rusticl,
    Clover,
    IntelGpu,
    Mali,
    Adreno,
    Pocl,
    Weft,
    /// Microsoft's layer over Direct3D.
    On12,
    Other,
}

const FAMILIES: [(&str, Family); 14] = [
    ("libnvidia-opencl", Family::Nvidia),
    ("libamdocl", Family::Rocm),
    ("libRusticlOpenCL", Family::Rusticl),
    ("libMesaOpenCL", Family::Clover),
    ("libigdrcl", Family::IntelGpu),
    ("libmali", Family::Mali),
    ("libOpenCL_adreno", Family::Adreno),
    ("libpocl", Family::Pocl),
    ("libweft", Family::Weft),
    ("nvopencl", Family::Nvidia),
    ("amdocl", Family::Rocm),
    ("igdrcl", Family::IntelGpu),
    ("OpenCLOn12", Family::On12),
    ("weft.dll", Family::Weft),
];

pub struct Trial {
    pub entry: Entry,
    /// What was opened; None where the entry names nothing.
    pub library: Option<PathBuf>,
    pub family: Family,
    pub outcome: Outcome,
    duration: Duration,
}

impl Trial {
    pub fn name(&self) -> std::path::Display<'_> {
        self.entry.name().display()
    }

    pub fn lists_devices(&self) -> bool {
        self.outcome.devices().next().is_some()
    }

    /// Whether it loaded, and came to the end without offering a device.
    pub fn is_empty(&self) -> bool {
        self.outcome.exit == Exit::Finished && !self.outcome.mapped.is_empty() && !self.lists_devices()
    }

    /// The reason of the first device on which the kernel failed.
    pub fn failure(&self) -> Option<&str> {
        self.outcome.devices().find_map(|device| Some(device.kernel.as_ref()?.as_ref().err()?.reason.as_str()))
    }
}

/// All the drivers in one process.
#[derive(Default)]
pub struct JointTrial {
    /// What a program sees. It is not tried beside a driver that is known to crash or hang.
    pub through_loader: Option<Outcome>,
    /// The indices of the trials of drivers that work alone and fail together, and how.
    pub clash: Option<(Vec<usize>, Outcome)>,
}

/// Makes probes that resemble the program under examination.
pub struct Prober {
    limit: Duration,
    preload: Vec<PathBuf>,
    library_path: Option<OsString>,
    /// Stands in for the user's cache folder, so that the doctor leaves nothing there.
    caches: Option<TempDir>,
    /// The user's cache folder, where it cannot be written. Then it stays in use, so that the drivers' trouble shows.
    pub unwritable_cache: Option<PathBuf>,
}

impl Prober {
    pub fn new(program: Option<&Program>, limit: Duration) -> Self {
        let cache =
            ["POCL_CACHE_DIR", "XDG_CACHE_HOME", "HOME"].into_iter().filter_map(variable).find(|path| !path.is_empty());
        let unwritable_cache = cache.map(PathBuf::from).filter(|folder| !can_create(folder));
        let program = program.filter(|program| !program.is_32_bit);
        // The C library is here already, a sanitizer must come first or not at all, and the loader has its own trial.
        let left_out = ["libc.so", "libasan", "libtsan", "libOpenCL", "opencl"];
        let mut preload = program.map(|program| program.libraries.clone()).unwrap_or_default();
        preload.retain(|path| !left_out.iter().any(|start| name_of(path).starts_with(start)));
        Self {
            limit,
            preload,
            library_path: program.map(Program::library_path),
            caches: tempfile::tempdir().ok().filter(|_| unwritable_cache.is_none()),
            unwritable_cache,
        }
    }

    /// A probe with nothing of the program in it.
    pub fn plain(&self, target: Target, task: Task, limit: Duration) -> Probe {
        self.caches.iter().fold(Probe::new(target, task, limit), |probe, folder| probe.caches_in(folder.path()))
    }

    pub fn probe(&self, target: Target, task: Task) -> Probe {
        self.like_the_program(self.plain(target, task, self.limit))
    }

    pub fn like_the_program(&self, probe: Probe) -> Probe {
        let probe = self.library_path.iter().fold(probe, |probe, path| probe.variable("LD_LIBRARY_PATH", path));
        probe.preload(&self.preload)
    }

    /// Tries a driver again in a changed process, to see whether some advice holds.
    pub fn retry(&self, trial: &Trial, change: impl FnOnce(Probe) -> Probe) -> Outcome {
        let Some(library) = &trial.library else { return Outcome::default() };
        let probe = self.plain(Target::Drivers(vec![library.into()]), Task::List, self.limit / 2);
        change(probe).run().unwrap_or_default()
    }

    pub fn try_each(&self, entries: Vec<Entry>, resolve: impl Fn(&Path) -> PathBuf + Sync) -> Result<Vec<Trial>> {
        // A variable may name a library that is registered too, as `weft run` does. Only two files are a fault to report.
        let repeats = |entry: &Entry, earlier: &Entry| {
            entry.library == earlier.library && (earlier.file.is_none() || earlier.file == entry.file)
        };
        let is_new = |&(at, entry): &(usize, &Entry)| !entries[..at].iter().any(|earlier| repeats(entry, earlier));
        let entries: Vec<_> = entries.iter().enumerate().filter(is_new).collect();
        weft_probe::in_parallel(&entries, |&(_, entry)| {
            let library = entry.library.as_deref().ok().map(&resolve);
            let name = library.as_deref().map(name_of).unwrap_or_default();
            let family =
                FAMILIES.iter().find(|(start, _)| name.starts_with(start)).map_or(Family::Other, |pair| pair.1);
            let start = Instant::now();
            let run = |library: &PathBuf| self.probe(Target::Drivers(vec![library.into()]), Task::Exercise).run();
            let outcome = library.as_ref().map(run).transpose()?.unwrap_or_default();
            Ok(Trial { entry: entry.clone(), library, family, outcome, duration: start.elapsed() })
        })
    }

    pub fn try_together(&self, trials: &[Trial], loader: Option<&Loader>, is_live: bool) -> Result<JointTrial> {
        let mut joint = JointTrial::default();
        if trials.iter().any(|trial| trial.outcome.exit != Exit::Finished) {
            // Every program would meet that driver, so it is the one thing to mend first.
            return Ok(joint);
        }
        let working: Vec<_> = (0..trials.len()).filter(|&index| !trials[index].outcome.platforms.is_empty()).collect();
        let time_alone = |members: &[usize]| members.iter().map(|&index| trials[index].duration).sum::<Duration>();
        let try_without_loader = |members: &Vec<usize>, limit: Duration| {
            let libraries = members.iter().filter_map(|&index| trials[index].library.clone().map(Into::into));
            let probe = self.plain(Target::Drivers(libraries.collect()), Task::Exercise, limit + time_alone(members));
            Ok((members.clone(), self.like_the_program(probe).run()?))
        };
        // The loader of a recorded tree would read this machine's registrations.
        let all = match loader.filter(|_| is_live) {
            Some(loader) => {
                let probe = self.plain(
                    Target::Loader(loader.path.clone().into()),
                    Task::Exercise,
                    self.limit + time_alone(&working),
                );
                let home = loader.bundled_directory.iter().filter_map(|folder| folder.parent());
                self.like_the_program(home.fold(probe, |probe, home| probe.variable("PYOPENCL_HOME", home))).run()?
            }
            None if working.len() > 1 => try_without_loader(&working, self.limit)?.1,
            None => return Ok(joint),
        };
        if all.exit == Exit::Finished {
            joint.through_loader = Some(all).filter(|_| is_live && loader.is_some());
            return Ok(joint);
        }
        let pairs = working.iter().flat_map(|&a| working.iter().filter(move |&&b| a < b).map(move |&b| vec![a, b]));
        let pairs: Vec<_> = pairs.filter(|_| working.len() > 2).collect();
        let outcomes = weft_probe::in_parallel(&pairs, |pair| try_without_loader(pair, self.limit / 4))?;
        joint.clash = outcomes.into_iter().find(|(_, outcome)| outcome.exit != Exit::Finished).or(Some((working, all)));
        Ok(joint)
    }
}

/// Whether this user could write in the folder, making it first if need be.
fn can_create(folder: &Path) -> bool {
    let existing = folder.ancestors().find(|path| path.exists()).filter(|path| path.is_dir());
    existing.is_some_and(weft_os::file::may_create_in)
}
