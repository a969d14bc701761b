//! The disk cache of the compiler's replies.
//!
//! An entry is a file named by its key, written whole under another name and then renamed, so any number of
//! processes share the folder without a lock. Every failure is a miss.

mod key;
mod space;

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    time::Duration,
};

pub use self::key::{Key, key};
use tempfile::NamedTempFile;
use weft_os::fork::PerProcess;

use crate::protocol::{FRAME_LIMIT, FileState, Reply};

/// An entry's time of last use is kept to within this.
const USE_PRECISION: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Cache {
    pub folder: PathBuf,
    pub limit: u64,
}

/// Where the cache is, whether or not that folder exists.
fn folder() -> Option<PathBuf> {
    Some(weft_os::path::cache_home()?.join("weft"))
}

fn checksum(key: &Key, contents: &[u8]) -> blake3::Hash {
    blake3::keyed_hash(key.as_bytes(), contents)
}

/// Reads a plain file, and never waits on a pipe.
fn read_plain(path: &Path) -> Option<(fs::Metadata, Vec<u8>)> {
    let mut file = weft_os::file::open_nonblocking(File::options().read(true), path).ok()?;
    let metadata =
        file.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() <= FRAME_LIMIT as u64)?;
    // Decoding will copy it.
    weft_os::allocator::has_room_for(2 * metadata.len() as usize).then_some(())?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).ok()?;
    Some((metadata, bytes))
}

fn is_unchanged(state: &FileState) -> bool {
    let path = weft_os::path::from_bytes(&state.path);
    match state.digest {
        Some(digest) => read_plain(&path).is_some_and(|(_, text)| blake3::hash(&text) == digest),
        None => !path.exists(),
    }
}

impl Cache {
    pub fn new(folder: PathBuf, limit: u64) -> Self {
        Self { folder, limit }
    }

    pub fn shared() -> Option<&'static Self> {
        static CACHE: PerProcess<Option<Cache>> = PerProcess::new();
        let limit = weft_settings::get().cache_size;
        CACHE.get_or_init(|| folder().filter(|_| limit > 0).map(|folder| Self { folder, limit })).as_ref()
    }

    fn path(&self, key: &Key) -> PathBuf {
        self.folder.join(key.to_hex().as_str())
    }

    /// A stored reply, if every file that it depends on is as it was.
    pub fn reply(&self, key: &Key) -> Option<Reply> {
        match postcard::from_bytes(&self.load(key)?).ok()? {
            Reply::Translated(translated) if !translated.files.iter().all(is_unchanged) => None,
            reply => Some(reply),
        }
    }

    pub fn load(&self, key: &Key) -> Option<Vec<u8>> {
        let (metadata, mut bytes) = read_plain(&self.path(key))?;
        // An entry holds machine code, so another user's is not trusted.
        let is_ours = weft_os::file::is_own(&metadata);
        let stored = bytes.split_off(bytes.len().checked_sub(blake3::OUT_LEN)?);
        if !is_ours || checksum(key, &bytes) != *stored {
            tracing::debug!("the cache entry {} is corrupt or another user's, and will be rebuilt", key.to_hex());
            return None;
        }
        if metadata.modified().ok()?.elapsed().is_ok_and(|age| age > USE_PRECISION) {
            _ = weft_os::file::touch(&self.path(key));
        }
        Some(bytes)
    }

    pub fn store(&self, key: &Key, contents: &[u8]) {
        if let Err(error) = weft_os::signal::without_write_signals(|| self.write(key, contents)) {
            tracing::debug!("nothing is cached in {}: {error}", self.folder.display());
        }
    }

    /// Makes an entry that is a folder with one plain file, for another program to read. Returns the file's path.
    pub fn store_named(&self, key: &Key, name: &str, contents: &[u8]) -> io::Result<PathBuf> {
        let folder = self.path(key);
        let path = folder.join(name);
        if read_plain(&path).is_some_and(|(metadata, bytes)| weft_os::file::is_own(&metadata) && bytes == contents) {
            _ = weft_os::file::touch(&folder);
            return Ok(path);
        }
        let size = contents.len() as u64 + space::BLOCK;
        let mut file = self.begin_entry(size)?;
        file.write_all(contents)?;
        weft_os::file::create_private_folder(&folder)?;
        file.persist(&path)?;
        space::account(&self.folder, size, self.limit).inspect_err(|_| _ = fs::remove_dir_all(folder))?;
        Ok(path)
    }

    fn begin_entry(&self, size: u64) -> io::Result<NamedTempFile> {
        if size > self.limit / 2 {
            return Err(io::Error::other(format!("an entry of {size} bytes is too large for WEFT_CACHE_SIZE")));
        }
        let create = || tempfile::Builder::new().prefix(space::PARTIAL_PREFIX).tempfile_in(&self.folder);
        create().or_else(|_| {
            weft_os::file::create_private_folder(&self.folder)?;
            create()
        })
    }

    fn write(&self, key: &Key, contents: &[u8]) -> io::Result<()> {
        let size = (contents.len() + blake3::OUT_LEN) as u64;
        let mut file = self.begin_entry(size)?;
        file.write_all(contents)?;
        file.write_all(checksum(key, contents).as_bytes())?;
        file.persist(self.path(key))?;
        // An entry that is not counted would let the cache outgrow its limit.
        space::account(&self.folder, size, self.limit).inspect_err(|_| _ = fs::remove_file(self.path(key)))
    }
}
