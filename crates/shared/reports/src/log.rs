//! The file that carries entries from the checked processes to the command. Both come from one build.
//!
//! An entry is one write in append mode, so those of several processes do not mix. A zero byte ends it.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Write},
    path::Path,
};

use crate::Entry;

/// It keeps no file open, since programs close files that they do not know of.
pub fn append(path: &Path, entry: &Entry) -> io::Result<()> {
    let bytes = postcard::to_stdvec_cobs(entry).map_err(io::Error::other)?;
    let mut file = File::options().append(true).open(path)?;
    weft_os::signal::without_write_signals(|| file.write_all(&bytes))
}

/// Follows a file while it grows.
pub struct Reader {
    file: BufReader<File>,
    /// The start of an entry that is still being written.
    pending: Vec<u8>,
}

impl Reader {
    pub fn new(file: File) -> Self {
        Self { file: BufReader::new(file), pending: Vec::new() }
    }

    /// The next whole entry, if there is one yet.
    pub fn next_entry(&mut self) -> io::Result<Option<Entry>> {
        loop {
            self.file.read_until(0, &mut self.pending)?;
            if self.pending.last() != Some(&0) {
                return Ok(None);
            }
            // A writer that ran out of room has left half an entry, and has printed the whole.
            if let Ok(entry) = postcard::from_bytes_cobs(&mut std::mem::take(&mut self.pending)) {
                return Ok(Some(entry));
            }
        }
    }
}
