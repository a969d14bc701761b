//! The files that hold the records. They are written through a shared mapping, so a record costs no call of the
//! system, and a process that crashes or is killed loses none.
//!
//! A segment is named `PROCESS-TIME`. Each record follows its length, which is written last; a length of 0 is the end.

use std::{fs, io, path::Path};

use weft_os::{clock::host_time, fork::PerProcess, memory::MappedFile, sync::Mutex};

use crate::Record;

const SEGMENT_SIZE: usize = 1 << 20;
const LENGTH_SIZE: usize = size_of::<u32>();

#[derive(Default)]
struct Writer {
    segment: Option<MappedFile>,
    used: usize,
    has_failed: bool,
}

impl Writer {
    fn append(&mut self, folder: &Path, record: &[u8]) -> io::Result<()> {
        let size = LENGTH_SIZE + record.len();
        self.segment.take_if(|segment| self.used + size > segment.bytes().len());
        let segment = match &mut self.segment {
            Some(segment) => segment,
            none => {
                let path = folder.join(format!("{}-{:020}", std::process::id(), host_time()));
                self.used = 0;
                none.insert(MappedFile::create(&path, size.max(SEGMENT_SIZE))?)
            }
        };
        let (length, body) = segment.bytes()[self.used..][..size].split_at_mut(LENGTH_SIZE);
        body.copy_from_slice(record);
        length.copy_from_slice(&(record.len() as u32).to_le_bytes());
        self.used += size;
        Ok(())
    }
}

/// Does nothing unless the process is being profiled.
pub fn write(record: &Record<'_>) {
    static WRITER: PerProcess<Mutex<Writer>> = PerProcess::new();
    let Some(folder) = &weft_settings::get().profile else { return };
    let Ok(bytes) = postcard::to_stdvec(record) else { return };
    let mut writer = WRITER.get_or_init(Mutex::default).lock();
    if !writer.has_failed
        && let Err(error) = writer.append(folder, &bytes)
    {
        writer.has_failed = true;
        let sentence = format!("weft: the profile ends here, since {} takes no more: {error}\n", folder.display());
        weft_os::stdio::print_error(&sentence);
    }
}

/// Gives `visit` each record with the id of its process. Those of one process come in order.
pub fn read(folder: &Path, mut visit: impl FnMut(u32, Record<'_>)) -> io::Result<()> {
    let names = folder.read_dir()?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    for name in names {
        let Some(process) = name.split_once('-').and_then(|(process, _)| process.parse().ok()) else { continue };
        let bytes = fs::read(folder.join(name))?;
        let mut rest = bytes.as_slice();
        while let Some((&length, after)) = rest.split_first_chunk()
            && let Some((body, after)) = after.split_at_checked(u32::from_le_bytes(length) as usize)
            && let Ok(record) = postcard::from_bytes(body)
        {
            visit(process, record);
            rest = after;
        }
    }
    Ok(())
}
