//! Where a loader looks for drivers.

use std::{
    ffi::OsString,
    io,
    path::{Path, PathBuf},
};

use weft_os::IS_WINDOWS;

use crate::Entry;

/// On Windows it stands for all that [`crate::registry`] finds.
pub const SYSTEM_DIRECTORY: &str =
    if IS_WINDOWS { r"HKLM\SOFTWARE\Khronos\OpenCL\Vendors" } else { "/etc/OpenCL/vendors" };

/// The places to look, as the loader variables set them.
#[derive(Clone, Debug, PartialEq)]
pub struct Search {
    /// OCL_ICD_FILENAMES: libraries that come first, and beside the others.
    pub filenames: Vec<PathBuf>,
    /// OCL_ICD_VENDORS: a directory, one .icd file or one library, in place of `directory`.
    pub vendors: Option<PathBuf>,
    /// OPENCL_VENDOR_PATH, or else the loader's own directory.
    pub directory: PathBuf,
}

impl Search {
    /// Reads the variables through `lookup`; an empty one counts as unset.
    pub fn new(default_directory: &Path, lookup: impl Fn(&str) -> Option<OsString>) -> Self {
        let get = |name| lookup(name).filter(|value| !value.is_empty());
        let filenames = get("OCL_ICD_FILENAMES").unwrap_or_default();
        Self {
            filenames: std::env::split_paths(&filenames).filter(|path| !path.as_os_str().is_empty()).collect(),
            vendors: get("OCL_ICD_VENDORS").map(PathBuf::from),
            directory: get("OPENCL_VENDOR_PATH").map_or_else(|| default_directory.into(), PathBuf::from),
        }
    }

    /// Every registration in order, and the directory that could not be listed, if any.
    pub fn entries(&self) -> (Vec<Entry>, Option<(PathBuf, io::Error)>) {
        let mut entries: Vec<_> = self.filenames.iter().map(Entry::of_library).collect();
        let directory = match &self.vendors {
            Some(path) if !path.is_dir() && !path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
                entries.push(self.single(path));
                return (entries, None);
            }
            Some(path) => path,
            None if IS_WINDOWS && self.directory == Path::new(SYSTEM_DIRECTORY) => {
                entries.extend(crate::registry::libraries().into_iter().map(Entry::of_library));
                return (entries, None);
            }
            None => &self.directory,
        };
        match directory.read_dir() {
            Ok(listing) => {
                let mut files: Vec<_> = listing.flatten().map(|item| item.path()).filter(|path| is_icd(path)).collect();
                files.sort();
                entries.extend(files.iter().map(|file| Entry::read(file)));
                (entries, None)
            }
            Err(error) => (entries, Some((directory.clone(), error))),
        }
    }

    /// The bare name of an .icd file is looked for among the registered ones first.
    fn single(&self, path: &Path) -> Entry {
        if !is_icd(path) {
            return Entry::of_library(path);
        }
        let registered = self.directory.join(path);
        Entry::read(if path.components().count() == 1 && registered.exists() { &registered } else { path })
    }
}

fn is_icd(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "icd")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn libraries(variables: &[(&str, &str)]) -> Vec<String> {
        let directory = tempfile::tempdir().unwrap();
        for (file, text) in [("b.icd", "libb.so"), ("a.icd", "liba.so"), ("c.icd.off", "libc.so")] {
            std::fs::write(directory.path().join(file), text).unwrap();
        }
        let lookup = |name: &str| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into());
        let (entries, _) = Search::new(directory.path(), lookup).entries();
        entries.into_iter().map(|entry| entry.library.unwrap().display().to_string()).collect()
    }

    #[test]
    fn filenames_come_before_the_sorted_directory() {
        assert_eq!(libraries(&[("OCL_ICD_FILENAMES", "x.so::y.so")]), ["x.so", "y.so", "liba.so", "libb.so"]);
    }

    #[test]
    fn vendors_replaces_the_directory_with_a_file_or_a_library() {
        assert_eq!(libraries(&[("OCL_ICD_VENDORS", "b.icd")]), ["libb.so"]);
        assert_eq!(libraries(&[("OCL_ICD_VENDORS", "libz.so.1")]), ["libz.so.1"]);
        assert_eq!(libraries(&[("OCL_ICD_VENDORS", "")]), ["liba.so", "libb.so"]);
    }
}
