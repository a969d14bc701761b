//! The Wine prefix, as one test at a time may change it.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    sync::{Mutex, MutexGuard, PoisonError},
};

use tempfile::TempDir;
use weft_tests::build_folder;
use windows_registry::LOCAL_MACHINE;

pub const VENDORS: &str = r"SOFTWARE\Khronos\OpenCL\Vendors";
pub const VENDORS_32: &str = r"SOFTWARE\WOW6432Node\Khronos\OpenCL\Vendors";
const DISPLAY_CLASS: &str = "{4d36e968-e325-11ce-bfc1-08002be10318}";
const DEVICE: &str = r"SYSTEM\CurrentControlSet\Enum\PCI\VEN_1002&DEV_FFFF";

pub struct Machine {
    folder: TempDir,
    _turn: MutexGuard<'static, ()>,
}

fn adapter_key() -> String {
    format!(r"SYSTEM\CurrentControlSet\Control\Class\{DISPLAY_CLASS}\0099")
}

impl Machine {
    pub fn new() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        skip_unless!(env::var_os("WINEHOMEDIR").is_some(), "it would change a real machine's registry");
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        Self { folder: tempfile::Builder::new().prefix("it's é ").tempdir().unwrap(), _turn: turn }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn register(&self, key: &str, library: &Path, value: u32) {
        LOCAL_MACHINE.create(key).unwrap().set_u32(library.to_str().unwrap(), value).unwrap();
    }

    pub fn registered(&self, key: &str) -> Vec<String> {
        LOCAL_MACHINE.create(key).unwrap().values().unwrap().map(|(name, _)| name).collect()
    }

    /// A Radeon, whose driver has this OpenCL library.
    pub fn add_adapter(&self, library: Option<&Path>) {
        let device = LOCAL_MACHINE.create(format!(r"{DEVICE}\0")).unwrap();
        device.set_string("ClassGUID", DISPLAY_CLASS).unwrap();
        device.set_string("Driver", format!(r"{DISPLAY_CLASS}\0099")).unwrap();
        let driver = LOCAL_MACHINE.create(adapter_key()).unwrap();
        driver.set_string("DriverDesc", "Radeon for tests").unwrap();
        driver.set_string("MatchingDeviceId", r"pci\ven_1002&dev_ffff").unwrap();
        library.inspect(|path| driver.set_multi_string("OpenCLDriverName", &[path.to_str().unwrap()]).unwrap());
    }

    pub fn compile(&self, name: &str, source: &str, flags: &[&str]) -> PathBuf {
        std::fs::write(self.path("source.c"), source).unwrap();
        let output = Command::new("cc").current_dir(&self.folder).args(["source.c", "-o", name]).args(flags).output();
        assert!(output.as_ref().unwrap().status.success(), "{output:?}");
        self.path(name)
    }

    /// As in a fresh terminal, with no loader on the PATH but one in this machine's folder.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_remove("OCL_ICD_VENDORS").env("PATH", self.folder.path()).env("WEFT_DEVICES", "cpu");
        command.current_dir(r"C:\").env("LOCALAPPDATA", self.folder.path()).env_remove("XDG_CACHE_HOME");
        command
    }

    pub fn weft(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(&build_folder().join("weft.exe"));
        command.args(arguments);
        command
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        for key in [VENDORS, VENDORS_32, DEVICE, &adapter_key()] {
            _ = LOCAL_MACHINE.remove_tree(key);
        }
    }
}

/// The exit code, and all that was printed.
pub fn outcome(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}
