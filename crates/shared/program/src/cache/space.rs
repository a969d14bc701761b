//! Keeps the cache within its size.
//!
//! The tally file is one byte long for each block in use, so processes add to it by appending, without a lock. The
//! one that takes it past the limit removes the entries that were used longest ago, and counts afresh.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
    time::{Duration, SystemTime},
};

use weft_os::file::open_nonblocking;

/// Begins the name of an entry that is being written.
pub const PARTIAL_PREFIX: &str = "partial-";
const TALLY: &str = "tally";
pub const BLOCK: u64 = 4096;
/// A partial entry that is older than this has lost its writer.
const ABANDONED: Duration = Duration::from_secs(3600);

/// Counts a new entry.
pub fn account(folder: &Path, size: u64, limit: u64) -> io::Result<()> {
    let path = folder.join(TALLY);
    let mut tally = open_nonblocking(File::options().append(true).create(true), &path)?;
    let before = tally.metadata()?.len();
    let blocks = size.div_ceil(BLOCK);
    tally.write_all(&vec![0; blocks as usize])?;
    // A new tally may stand beside old entries. The tally takes a block itself.
    if before == 0 || before + blocks + 1 > limit / BLOCK {
        let kept = trim(folder, limit / BLOCK * 3 / 4)?;
        let added_meanwhile = tally.metadata()?.len().saturating_sub(before + blocks);
        // Windows does not shorten a file that is open for appending.
        open_nonblocking(File::options().write(true), &path)?.set_len(kept + added_meanwhile)?;
    }
    Ok(())
}

/// Removes entries until at most `wanted` blocks are in use, and returns how many are. Other files are left alone.
fn trim(folder: &Path, wanted: u64) -> io::Result<u64> {
    let mut entries = Vec::new();
    for file in fs::read_dir(folder)?.flatten() {
        let Ok((used, size)) = last_use_and_size(&file) else { continue };
        let name = file.file_name();
        if blake3::Hash::from_hex(name.as_encoded_bytes()).is_ok() {
            entries.push((used, size.div_ceil(BLOCK), file.path()));
        } else if name.to_string_lossy().starts_with(PARTIAL_PREFIX) && used.elapsed().is_ok_and(|age| age > ABANDONED)
        {
            let _ = fs::remove_file(file.path());
        }
    }
    entries.sort_unstable();
    let mut total: u64 = entries.iter().map(|(_, blocks, _)| blocks).sum();
    for (_, blocks, path) in entries {
        if total <= wanted {
            break;
        }
        // Another process may have been first.
        let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        total -= blocks;
    }
    Ok(total)
}

fn last_use_and_size(entry: &fs::DirEntry) -> io::Result<(SystemTime, u64)> {
    let metadata = entry.metadata()?;
    if !metadata.is_dir() {
        return Ok((metadata.modified()?, metadata.len()));
    }
    let sizes = fs::read_dir(entry.path())?.flatten().flat_map(|file| file.metadata()).map(|file| file.len());
    Ok((metadata.modified()?, BLOCK + sizes.sum::<u64>()))
}
