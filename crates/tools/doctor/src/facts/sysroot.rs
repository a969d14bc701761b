//! The machine's files: the real ones, or a recorded tree of them.

use std::{
    fs,
    path::{Path, PathBuf},
};

pub struct Sysroot(PathBuf);

/// A folder's items in order; none where it cannot be read.
pub fn list(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder.read_dir().into_iter().flatten().flatten().map(|item| item.path()).collect();
    paths.sort();
    paths
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

impl Sysroot {
    /// Windows has no one root, and no recorded trees.
    pub fn new(root: &Path) -> Self {
        Self(if weft_os::IS_WINDOWS { PathBuf::new() } else { root.into() })
    }

    pub fn is_live(&self) -> bool {
        self.0.parent().is_none()
    }

    /// Where a path of the machine really is. One that is there already stays.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        if path.starts_with(&self.0) { path.into() } else { self.0.join(path.strip_prefix("/").unwrap_or(path)) }
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).exists()
    }

    /// Trimmed, and empty where it cannot be read.
    pub fn text(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&fs::read(self.path(path)).unwrap_or_default()).trim().into()
    }

    /// A number as sysfs writes ids.
    pub fn hex(&self, path: impl AsRef<Path>) -> Option<u32> {
        u32::from_str_radix(self.text(path).trim_start_matches("0x"), 16).ok()
    }

    /// The last part of a link's target.
    pub fn link_name(&self, path: impl AsRef<Path>) -> Option<String> {
        self.path(path).read_link().ok().map(|target| name_of(&target))
    }

    /// The paths that match, where each part of `pattern` may hold one `*`.
    pub fn glob(&self, pattern: &str) -> Vec<PathBuf> {
        pattern.split('/').filter(|part| !part.is_empty()).fold(vec![self.0.clone()], |folders, part| {
            let Some((start, end)) = part.split_once('*') else {
                return folders.iter().map(|folder| folder.join(part)).filter(|path| path.exists()).collect();
            };
            let matches = |path: &PathBuf| name_of(path).strip_prefix(start).is_some_and(|rest| rest.ends_with(end));
            folders.iter().flat_map(|folder| list(folder)).filter(matches).collect()
        })
    }
}
