//! Finds `weft-compiler`.

use std::{fs, path::PathBuf};

use weft_os::fork::PerProcess;

use crate::Failure;

pub const COMPILER: &str = if weft_os::IS_WINDOWS { "weft-compiler.exe" } else { "weft-compiler" };
pub const DRIVER: &str = if weft_os::IS_WINDOWS { "weft.dll" } else { "libweft.so" };

pub struct Executable {
    pub path: PathBuf,
    /// Changes whenever the file does.
    pub identity: [u8; 32],
}

impl Executable {
    pub fn find() -> Result<Self, Failure> {
        static PATH: PerProcess<Option<PathBuf>> = PerProcess::new();
        let path = PATH.get_or_init(|| match &weft_settings::get().compiler {
            Some(chosen) => std::path::absolute(chosen).ok(),
            None => weft_os::library::own_file().map(|file| file.with_file_name(COMPILER)),
        });
        let path = path.clone().ok_or_else(|| {
            Failure::new("the compiler cannot be found without /proc: set WEFT_COMPILER to the path of weft-compiler")
        })?;
        let file = fs::metadata(&path).map_err(|error| {
            Failure::new(format!(
                "the compiler {} is missing ({error}): it belongs beside {DRIVER}, or where WEFT_COMPILER says",
                path.display()
            ))
        })?;
        let fingerprint = weft_os::file::fingerprint(&file);
        Ok(Self { path, identity: blake3::hash(fingerprint.map(i64::to_le_bytes).as_flattened()).into() })
    }
}
