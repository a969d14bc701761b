//! Finds `weft-compiler`.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{BufRead, BufReader},
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    sync::OnceLock,
};

use crate::Failure;

pub struct Executable {
    pub path: PathBuf,
    /// Changes whenever the file does.
    pub identity: [u8; 32],
}

impl Executable {
    pub fn find() -> Result<Self, Failure> {
        static PATH: OnceLock<Option<PathBuf>> = OnceLock::new();
        let path = PATH.get_or_init(|| match &weft_settings::get().compiler {
            Some(chosen) => std::path::absolute(chosen).ok(),
            None => own_file().map(|file| file.with_file_name("weft-compiler")),
        });
        let path = path.clone().ok_or_else(|| {
            Failure::new("the compiler cannot be found without /proc: set WEFT_COMPILER to the path of weft-compiler")
        })?;
        let file = fs::metadata(&path).map_err(|error| {
            Failure::new(format!(
                "the compiler {} is missing ({error}): it belongs beside libweft.so, or where WEFT_COMPILER says",
                path.display()
            ))
        })?;
        let facts = [file.ino() as i64, file.len() as i64, file.mtime(), file.ctime(), file.ctime_nsec()];
        Ok(Self { path, identity: blake3::hash(facts.map(i64::to_le_bytes).as_flattened()).into() })
    }
}

/// The library or the program that holds this code. Unlike `dladdr`'s, this path is absolute and free of links.
fn own_file() -> Option<PathBuf> {
    let address = own_file as *const () as usize;
    let mappings = BufReader::new(File::open("/proc/self/maps").ok()?);
    mappings.split(b'\n').map_while(Result::ok).find_map(|line| {
        let (numbers, path) = line.split_at(line.iter().position(|&byte| byte == b'/')?);
        let mut bounds = str::from_utf8(numbers).ok()?.split(['-', ' ']).map(|hex| usize::from_str_radix(hex, 16).ok());
        (bounds.next()??..bounds.next()??).contains(&address).then(|| Path::new(OsStr::from_bytes(path)).to_owned())
    })
}
