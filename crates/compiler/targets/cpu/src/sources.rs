//! The source files that line tables name. A program's text is seldom in a file, so the driver writes a copy of each.

use std::path::Path;

use weft_abi::cpu::SourceFile;
use weft_llvm::{Context, DebugFile};
use weft_program::CpuTarget;

#[derive(Default)]
pub struct Sources {
    /// The name and the folder of each of the module's files.
    pub paths: Vec<(String, String)>,
    pub copies: Vec<SourceFile>,
}

impl Sources {
    pub fn new<'c>(context: &'c Context, files: &[Option<DebugFile<'c>>], target: &CpuTarget) -> Self {
        let mut sources = Self::default();
        for file in files {
            let name = file.map(DebugFile::name).unwrap_or_default();
            let text = file.and_then(|file| file.text(context));
            let Some((text, root)) = text.zip(target.copies_folder.as_ref()) else {
                sources.paths.push((name, String::new()));
                continue;
            };
            let name = Path::new(&name).file_name().unwrap_or_default().to_string_lossy().into_owned();
            // Clang takes a lone CR for the end of a line, and gdb does not.
            let text = text.replace("\r\n", "\n").replace('\r', "\n");
            let folder = weft_program::copies::folder(Path::new(root), &name, text.as_bytes());
            sources.paths.push((name.clone(), folder.to_string_lossy().into_owned()));
            sources.copies.push(SourceFile { name, text });
        }
        sources
    }
}
