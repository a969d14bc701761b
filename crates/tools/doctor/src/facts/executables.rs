//! Windows's programs and DLLs: what they are built for, and what they need.

use std::{
    fs,
    path::{Path, PathBuf},
};

use object::{
    FileKind, LittleEndian,
    read::pe::{ImageNtHeaders, PeFile},
};

use super::Libraries;

/// `None` for a file that is neither.
pub fn bits(path: &Path) -> Option<u32> {
    match FileKind::parse(&*fs::read(path).ok()?).ok()? {
        FileKind::Pe32 => Some(32),
        FileKind::Pe64 => Some(64),
        _ => None,
    }
}

/// The DLLs that a 64-bit file names, apart from the sets of functions that Windows resolves by itself.
fn imports(path: &Path) -> Vec<String> {
    fn names<Headers: ImageNtHeaders>(bytes: &[u8]) -> Option<Vec<String>> {
        let table = PeFile::<Headers>::parse(bytes).ok()?.import_table().ok()??;
        let names = table.descriptors().ok()?.flatten().flat_map(|entry| table.name(entry.name.get(LittleEndian)));
        Some(names.map(|name| String::from_utf8_lossy(name).into_owned()).collect())
    }
    let mut names = names::<object::pe::ImageNtHeaders64>(&fs::read(path).unwrap_or_default()).unwrap_or_default();
    names.retain(|name| !["api-ms-", "ext-ms-"].iter().any(|set| name.to_lowercase().starts_with(set)));
    names
}

/// What a file needs, directly or through DLLs that are not the system's.
#[derive(Default)]
pub struct Dependencies {
    pub found: Vec<PathBuf>,
    /// Each with the file that names it.
    pub missing: Vec<(String, PathBuf)>,
}

impl Dependencies {
    pub fn of(file: &Path, libraries: &Libraries) -> Self {
        let system = weft_os::library::system_folder();
        let mut all = Self::default();
        let mut unread = vec![file.to_path_buf()];
        while let Some(importer) = unread.pop() {
            for name in imports(&importer) {
                let beside = Some(file.with_file_name(&name)).filter(|path| path.exists());
                match beside.or_else(|| libraries.find(&name)) {
                    None => all.missing.push((name, importer.clone())),
                    Some(path) if all.found.contains(&path) => {}
                    Some(path) => {
                        unread.extend((!path.starts_with(&system)).then(|| path.clone()));
                        all.found.push(path);
                    }
                }
            }
        }
        all
    }
}
