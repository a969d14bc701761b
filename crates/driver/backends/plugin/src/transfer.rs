//! Copies and fills, made of a device's reads and writes.

use weft_device::{Fill, Place, Result, Transfer};

use crate::calls::Calls;

/// The most bytes that pass through the host at once. Every pattern's length divides it.
const CHUNK: u64 = 1 << 20;

/// The offset and the size of each chunk of a row.
fn chunks(width: u64) -> impl Iterator<Item = (u64, u64)> {
    (0..width).step_by(CHUNK as usize).map(move |offset| (offset, CHUNK.min(width - offset)))
}

/// # Safety
/// Both boxes are valid, and nothing else is using them.
pub unsafe fn copy(calls: &Calls, transfer: &Transfer) -> Result<()> {
    let &Transfer { source, target, extent: extent @ [width, ..] } = transfer;
    let mut rows = source.rows(extent).zip(target.rows(extent));
    match (source.start, target.start) {
        (Place::Host(_), Place::Host(_)) => {
            // SAFETY: the caller's promise.
            unsafe { transfer.run_on_host() };
            Ok(())
        }
        // SAFETY: the caller vouches for each row.
        (Place::Host(_), _) => rows.try_for_each(|(from, to)| unsafe { calls.write(to, from as *const u8, width) }),
        // SAFETY: as above.
        (_, Place::Host(_)) => rows.try_for_each(|(from, to)| unsafe { calls.read(from, to as *mut u8, width) }),
        _ => {
            let mut passing = vec![0; width.min(CHUNK) as usize];
            for (from, to) in rows {
                for (offset, size) in chunks(width) {
                    // SAFETY: the chunk lies in both rows, and fits the vector.
                    unsafe {
                        calls.read(from + offset, passing.as_mut_ptr(), size)?;
                        calls.write(to + offset, passing.as_ptr(), size)?;
                    }
                }
            }
            Ok(())
        }
    }
}

/// # Safety
/// The box is valid, and nothing else is using it.
pub unsafe fn fill(calls: &Calls, fill: &Fill) -> Result<()> {
    if let Place::Host(_) = fill.target.start {
        // SAFETY: the caller's promise.
        unsafe { fill.run_on_host() };
        return Ok(());
    }
    let [width, ..] = fill.extent;
    let repeats = fill.pattern.repeat(width.min(CHUNK) as usize / fill.pattern.len());
    for row in fill.target.rows(fill.extent) {
        // SAFETY: the chunk lies in the row, and the repeats cover it.
        chunks(width).try_for_each(|(offset, size)| unsafe { calls.write(row + offset, repeats.as_ptr(), size) })?;
    }
    Ok(())
}
