//! The libraries that a program would have in its process before any driver.

use std::{
    env,
    ffi::OsStr,
    fs,
    io::Read,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use object::{
    Endianness, FileKind,
    elf::{DT_RPATH, DT_RUNPATH, FileHeader64, SHT_DYNAMIC},
    read::elf::{Dyn, FileHeader, SectionHeader},
};

use super::{contains, sysroot::name_of};

/// Prints the compiled modules through which Python reaches OpenCL, without importing them.
const FIND_MODULES: &str = "\
import glob, importlib.util as u
for name, module in ('numpy', '*core/_multiarray_umath*.so'), ('pyopencl', '_cl*.so'), ('dpctl', 'libDPCTLSyclInterface.so'):
    for folder in getattr(u.find_spec(name), 'submodule_search_locations', None) or []:
        for path in glob.glob(glob.escape(folder) + '/' + module): print(path)
";

const FIND_LOADER: &str = "\
import glob, importlib.util as u
for folder in getattr(u.find_spec('pyopencl'), 'submodule_search_locations', None) or []:
    for path in glob.glob(glob.escape(folder) + '.libs/opencl*.dll'): print(path)
";

#[derive(Default)]
pub struct Program {
    /// As the user gave it.
    pub name: String,
    /// The executable; for a script, its interpreter.
    pub path: PathBuf,
    /// The conda or virtual environment that it belongs to.
    pub environment: Option<PathBuf>,
    pub is_32_bit: bool,
    /// Whether it opens libOpenCL.so at run time, and never the name with a version.
    pub wants_unversioned: bool,
    /// The folders that it adds to the dynamic linker's path.
    pub run_paths: Vec<PathBuf>,
    pub libraries: Vec<PathBuf>,
    /// What the dynamic linker says that it cannot find.
    pub linker_errors: Vec<String>,
}

impl Program {
    pub fn examine(name: &OsStr) -> Result<Self> {
        if weft_os::IS_WINDOWS {
            return Self::of_windows(name);
        }
        let path = interpreter_of(locate(name)?)?;
        let real = path.canonicalize()?;
        let bytes = fs::read(&real).with_context(|| format!("{} cannot be read", real.display()))?;
        let kind = FileKind::parse(&*bytes).ok();
        ensure!(matches!(kind, Some(FileKind::Elf32 | FileKind::Elf64)), "{} is no program or script", path.display());
        let is_environment = |prefix: &&Path| prefix.join("conda-meta").is_dir() || prefix.join("pyvenv.cfg").is_file();
        let mut program = Self {
            name: name.to_string_lossy().into_owned(),
            environment: path.ancestors().nth(2).filter(is_environment).map(Into::into),
            is_32_bit: kind == Some(FileKind::Elf32),
            wants_unversioned: contains(&bytes, "libOpenCL.so\0") && !contains(&bytes, "libOpenCL.so.1"),
            run_paths: run_paths(&bytes, &real).unwrap_or_default(),
            path,
            ..Self::default()
        };
        program.add_dependencies(&real)?;
        if name_of(&real).starts_with("python") {
            // Not in the current folder, where a file of the user's could stand in for a module.
            let mut python = Command::new(&program.path);
            let output = python.args(["-B", "-c", FIND_MODULES]).current_dir("/").stdin(Stdio::null()).output()?;
            for module in String::from_utf8_lossy(&output.stdout).lines() {
                program.add_dependencies(Path::new(module))?;
            }
        }
        Ok(program)
    }

    /// Its folder comes first among the places for DLLs. PyOpenCL's wheel has its loader in a folder of its own.
    fn of_windows(name: &OsStr) -> Result<Self> {
        let path = locate(Path::new(name).with_added_extension("exe").as_ref()).or_else(|_| locate(name))?;
        let bits = super::bits(&path).with_context(|| format!("{} is no program", path.display()))?;
        let mut libraries = Vec::new();
        if name_of(&path).to_lowercase().starts_with("python") {
            let output = Command::new(&path)
                .args(["-I", "-B", "-X", "utf8", "-c", FIND_LOADER])
                .stdin(Stdio::null())
                .output()?;
            libraries.extend(String::from_utf8_lossy(&output.stdout).lines().map(PathBuf::from));
        }
        let run_paths = path.parent().filter(|_| bits == 64).into_iter().map(PathBuf::from).collect();
        Ok(Self {
            name: name.to_string_lossy().into_owned(),
            is_32_bit: bits == 32,
            run_paths,
            libraries,
            path,
            ..Self::default()
        })
    }

    /// LD_LIBRARY_PATH for a process that is to find what the program finds.
    pub fn library_path(&self) -> std::ffi::OsString {
        let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let inherited = env::split_paths(&inherited).filter(|folder| !folder.as_os_str().is_empty());
        env::join_paths(self.run_paths.iter().cloned().chain(inherited)).unwrap_or_default()
    }

    fn add_dependencies(&mut self, file: &Path) -> Result<()> {
        let mut ldd = Command::new("ldd");
        let output = ldd.arg(file).env("LD_LIBRARY_PATH", self.library_path()).output().context("ldd cannot be run")?;
        for line in String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).lines().map(str::trim) {
            if line.contains("not found") {
                self.linker_errors.push(line.into());
            } else if let Some((path, _address)) = line.split_once(" => ").and_then(|(_, rest)| rest.rsplit_once(" ("))
            {
                self.libraries.push(path.into());
            }
        }
        Ok(())
    }
}

fn locate(name: &OsStr) -> Result<PathBuf> {
    let runs = |path: &PathBuf| path.metadata().is_ok_and(|file| weft_os::file::is_executable(&file));
    let found = if name.to_string_lossy().contains(std::path::is_separator) {
        Some(PathBuf::from(name)).filter(|path| path.is_file())
    } else {
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).map(|folder| folder.join(name)).find(runs)
    };
    Ok(std::path::absolute(found.with_context(|| format!("there is no program {}", name.display()))?)?)
}

/// Follows a script's first line.
fn interpreter_of(path: PathBuf) -> Result<PathBuf> {
    let mut start = Vec::new();
    fs::File::open(&path)?.take(512).read_to_end(&mut start)?;
    let start = String::from_utf8_lossy(&start);
    let Some(line) = start.lines().next().and_then(|line| line.strip_prefix("#!")) else { return Ok(path) };
    let mut words = line.split_whitespace();
    let interpreter = words.find(|word| !word.ends_with("/env") && !word.starts_with('-') && !word.contains('='));
    locate(interpreter.with_context(|| format!("{} names no interpreter", path.display()))?.as_ref())
}

fn run_paths(bytes: &[u8], program: &Path) -> Option<Vec<PathBuf>> {
    let header = FileHeader64::<Endianness>::parse(bytes).ok()?;
    let endian = header.endian().ok()?;
    let sections = header.sections(endian, bytes).ok()?;
    let section = sections.iter().find(|section| section.sh_type(endian) == SHT_DYNAMIC)?;
    let (items, link) = section.dynamic(endian, bytes).ok()??;
    let strings = sections.strings(endian, bytes, link).ok()?;
    let item = items.iter().find(|item| matches!(item.tag32(endian), Some(DT_RPATH | DT_RUNPATH)))?;
    let origin = program.parent()?.to_string_lossy();
    let list = String::from_utf8_lossy(item.string(endian, strings).ok()?);
    let folders = list.split(':').map(|folder| folder.replace("${ORIGIN}", "$ORIGIN").replace("$ORIGIN", &origin));
    Some(folders.filter_map(|folder| Path::new(&folder).canonicalize().ok()).collect())
}
