//! `weft install` and `weft uninstall`: copy the driver to a lasting place and register it there.

mod registry;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, bail, ensure};
use weft_vendors::{Entry, SYSTEM_DIRECTORY};

use crate::{
    installation::{self, COMPILER, DRIVER},
    terminal::print_progress,
};

const REGISTRATION: &str = "weft.icd";

/// Register Weft for every program on the system, or in a conda or virtual environment
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sudo weft install
  weft install --env
  weft install --prefix ~/project/.venv

The driver and its compiler are copied to lib/weft under /usr/local or the environment. On Windows they go to
Program Files, and the registry names them.")]
pub struct Install {
    #[command(flatten)]
    destination: Destination,
}

/// Remove what `weft install` added, and nothing else
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sudo weft uninstall\n  weft uninstall --env")]
pub struct Uninstall {
    #[command(flatten)]
    destination: Destination,
}

#[derive(clap::Args)]
#[group(multiple = false)]
struct Destination {
    /// In the active environment (VIRTUAL_ENV or CONDA_PREFIX)
    #[arg(long)]
    env: bool,
    /// In the environment at this folder
    #[arg(long, value_name = "FOLDER")]
    prefix: Option<PathBuf>,
    /// For the system whose root is this folder, such as an image being built
    #[arg(long, value_name = "FOLDER")]
    root: Option<PathBuf>,
}

struct Layout {
    /// Where the copies lie.
    folder: PathBuf,
    /// The driver's path as the registrations give it.
    driver: PathBuf,
    registrations: Vec<PathBuf>,
}

impl Destination {
    fn ensure_default(&self) -> Result<()> {
        let is_default = !self.env && self.prefix.is_none() && self.root.is_none();
        ensure!(
            is_default,
            "Windows registers drivers only for the whole system: for an environment, pip install Weft's wheel"
        );
        Ok(())
    }

    fn layout(&self) -> Result<Layout> {
        let active = || ["VIRTUAL_ENV", "CONDA_PREFIX"].iter().filter_map(env::var_os).find(|path| !path.is_empty());
        let prefix = match &self.prefix {
            _ if self.env => {
                active().context("no environment is active: neither VIRTUAL_ENV nor CONDA_PREFIX is set")?.into()
            }
            Some(prefix) => prefix.clone(),
            None => return system_layout(self.root.as_deref().unwrap_or(Path::new("/"))),
        };
        let prefix = prefix.canonicalize().with_context(|| format!("{} is not there", prefix.display()))?;
        let is_conda = prefix.join("conda-meta").is_dir();
        ensure!(
            is_conda || prefix.join("pyvenv.cfg").is_file(),
            "{} is no conda or virtual environment",
            prefix.display()
        );
        // conda's loader reads the environment's own folder, and the one in PyOpenCL's wheel reads the one that it is in.
        let pythons =
            prefix.join("lib").read_dir().into_iter().flatten().flatten().filter(|item| !item.path().is_symlink());
        let packages = pythons.map(|python| python.path().join("site-packages")).filter(|folder| folder.is_dir());
        // In a conda environment, PyOpenCL is likelier to come without a loader of its own.
        let has_loader = |folder: &PathBuf| {
            let mut items = folder.read_dir().into_iter().flatten().flatten();
            items.any(|item| item.file_name().as_encoded_bytes().starts_with(b"libOpenCL"))
        };
        let wheels = packages.map(|folder| folder.join("pyopencl/.libs")).filter(|at| !is_conda || has_loader(at));
        let folders = is_conda.then(|| prefix.join("etc/OpenCL/vendors")).into_iter().chain(wheels);
        let registrations: Vec<_> = folders.map(|folder| folder.join(REGISTRATION)).collect();
        ensure!(!registrations.is_empty(), "{} has no site-packages folder", prefix.display());
        Ok(Layout { folder: prefix.join("lib/weft"), driver: prefix.join("lib/weft").join(DRIVER), registrations })
    }
}

fn system_layout(root: &Path) -> Result<Layout> {
    ensure!(root.is_dir(), "{} is not a folder", root.display());
    let folder = Path::new("/usr/local/lib/weft");
    let inside = |path: &Path| path.components().skip(1).fold(root.to_path_buf(), |inside, part| inside.join(part));
    let registrations = vec![inside(Path::new(SYSTEM_DIRECTORY)).join(REGISTRATION)];
    Ok(Layout { folder: inside(folder), driver: folder.join(DRIVER), registrations })
}

impl Layout {
    /// The registrations that are there already, which must all be this command's own.
    fn existing(&self) -> Result<Vec<&PathBuf>> {
        let existing: Vec<_> = self.registrations.iter().filter(|file| file.symlink_metadata().is_ok()).collect();
        for file in &existing {
            match Entry::read(file).library {
                Ok(library) if library == self.driver => {}
                Ok(library) => bail!(
                    "{} was not written by `weft install`, and is left alone: it names {}. \
                     If a package put it there, use the package manager",
                    file.display(),
                    library.display()
                ),
                Err(error) => bail!("{} is left alone: {error}", file.display()),
            }
        }
        Ok(existing)
    }
}

pub fn install(arguments: Install) -> Result<ExitCode> {
    if weft_os::IS_WINDOWS {
        arguments.destination.ensure_default()?;
        return registry::install().map(|()| ExitCode::SUCCESS);
    }
    let layout = arguments.destination.layout()?;
    layout.existing()?;
    // A driver that only its owner can reach would work only under sudo.
    weft_os::file::make_new_files_public();
    let source = installation::folder()?;
    let open =
        |name| fs::File::open(source.join(name)).with_context(|| format!("{} is missing", source.join(name).display()));
    for (name, mut file) in [(COMPILER, open(COMPILER)?), (DRIVER, open(DRIVER)?)] {
        installation::write_whole(&layout.folder.join(name), &mut file, 0o755).map_err(suggest_rights)?;
    }
    let line = [layout.driver.as_os_str().as_encoded_bytes(), b"\n"].concat();
    for file in &layout.registrations {
        installation::write_whole(file, &mut line.as_slice(), 0o644).map_err(suggest_rights)?;
        print_progress(format_args!("Registered {} in {}", layout.driver.display(), file.display()));
    }
    Ok(ExitCode::SUCCESS)
}

pub fn uninstall(arguments: Uninstall) -> Result<ExitCode> {
    if weft_os::IS_WINDOWS {
        arguments.destination.ensure_default()?;
        return registry::uninstall().map(|()| ExitCode::SUCCESS);
    }
    let layout = arguments.destination.layout()?;
    let copies = [DRIVER, COMPILER].map(|name| layout.folder.join(name));
    let files: Vec<_> = layout.existing()?.into_iter().chain(copies.iter().filter(|file| file.exists())).collect();
    if files.is_empty() {
        print_progress(format_args!("Weft is not installed there."));
    }
    for file in files {
        fs::remove_file(file)
            .with_context(|| format!("{} cannot be removed", file.display()))
            .map_err(suggest_rights)?;
        print_progress(format_args!("Removed {}", file.display()));
        // These go only if they are empty.
        let is_ours = |folder: &&Path| ["weft", ".libs", "pyopencl"].iter().any(|name| folder.ends_with(name));
        file.ancestors().skip(1).take(2).take_while(is_ours).for_each(|folder| _ = fs::remove_dir(folder));
    }
    Ok(ExitCode::SUCCESS)
}

fn suggest_rights(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref::<std::io::Error>().map(std::io::Error::kind) {
        Some(std::io::ErrorKind::PermissionDenied) => {
            anyhow::anyhow!("{error:#}. Use sudo, or --env for an environment; `weft run` needs no installing")
        }
        _ => error,
    }
}
