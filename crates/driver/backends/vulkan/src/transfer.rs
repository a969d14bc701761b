//! Copies and fills. Host memory that the GPU cannot reach goes through staging buffers, a piece at a time.

use ash::vk;
use weft_device::{Error, ErrorKind, Fill, Place, Result, Side, Transfer};

use crate::batch::MAX_STAGING;
use crate::executor::Executor;
use crate::memory::Spot;

/// The most of a fill's pattern that is written out on the host.
const PATTERN_SIZE: u64 = 256 << 10;

/// The most regions in one command.
const MAX_REGIONS: usize = 4096;

/// The offset of each row of a box in its buffer.
fn offsets(start: Spot, side: Side, extent: [u64; 3]) -> impl Iterator<Item = u64> {
    Side { start: Place::Device(start.offset), ..side }.rows(extent)
}

fn locate(executor: &Executor, place: Place) -> Result<Spot> {
    let unknown = || Error::new(ErrorKind::Resources, format!("{place:x?} is in no buffer of this device"));
    executor.gpu.heap.find(place).ok_or_else(unknown)
}

fn copy_regions(executor: &mut Executor, ends: [Spot; 2], regions: impl Iterator<Item = [u64; 3]>) -> Result<()> {
    let mut regions = regions.map(|[src_offset, dst_offset, size]| vk::BufferCopy { src_offset, dst_offset, size });
    loop {
        let some: Vec<_> = regions.by_ref().take(MAX_REGIONS).collect();
        if some.is_empty() {
            return Ok(());
        }
        executor.batch()?.copy(ends[0].buffer, ends[1].buffer, &some);
    }
}

fn copy_directly(executor: &mut Executor, &Transfer { source, target, extent }: &Transfer) -> Result<()> {
    let from = locate(executor, source.start)?;
    let to = locate(executor, target.start)?;
    let rows = offsets(from, source, extent).zip(offsets(to, target, extent));
    copy_regions(executor, [from, to], rows.map(|(from, to)| [from, to, extent[0]]))
}

/// Boxes of at most `limit` bytes that make up a transfer.
fn pieces(whole: Transfer, limit: u64) -> impl Iterator<Item = Transfer> {
    let [width, rows, slices] = whole.extent;
    let step = [limit.min(width), (limit / width).max(1), (limit / (width * rows)).max(1)];
    let along = move |axis: usize| (0..whole.extent[axis]).step_by(step[axis] as usize);
    along(2).flat_map(move |z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z]))).map(move |[x, y, z]| {
        let moved =
            |side: Side| Side { start: side.start.offset(x + y * side.row_pitch + z * side.slice_pitch), ..side };
        let extent = [step[0].min(width - x), step[1].min(rows - y), step[2].min(slices - z)];
        Transfer { source: moved(whole.source), target: moved(whole.target), extent }
    })
}

pub fn copy(executor: &mut Executor, transfer: &Transfer) -> Result<()> {
    let &Transfer { source, target, extent } = transfer;
    let is_far = |side: Side| matches!(side.start, Place::Host(_)) && executor.gpu.heap.find(side.start).is_none();
    let uploads = is_far(source);
    let downloads = is_far(target);
    if let (Place::Host(_), Place::Host(_)) = (source.start, target.start) {
        executor.drain();
        // SAFETY: the runtime has checked both boxes, and all earlier commands have ended.
        unsafe { transfer.run_on_host() };
        return Ok(());
    }
    if !uploads && !downloads {
        return pieces(*transfer, executor.longest_transfer()).try_for_each(|piece| {
            executor.expect_transfer(piece.extent.iter().product());
            copy_directly(executor, &piece)
        });
    }
    if uploads && executor.is_downloading(source.span(extent)) {
        executor.drain();
    }
    for piece in pieces(*transfer, MAX_STAGING) {
        let [width, rows, slices] = piece.extent;
        let start = Place::Host(executor.room(width * rows * slices)?.host);
        let staging = Side { start, row_pitch: width, slice_pitch: width * rows };
        let inward = Transfer { target: staging, ..piece };
        let outward = Transfer { source: staging, ..piece };
        if uploads {
            // SAFETY: the room is this piece's alone, and no earlier command still writes the source.
            unsafe { inward.run_on_host() };
            copy_directly(executor, &outward)?;
        } else {
            copy_directly(executor, &inward)?;
            executor.batch()?.downloads.push(outward);
        }
    }
    Ok(())
}

pub fn fill(executor: &mut Executor, &Fill { target, extent, ref pattern }: &Fill) -> Result<()> {
    let to = locate(executor, target.start)?;
    let width = extent[0];
    let repeated = || pattern.iter().copied().cycle();
    let word = [0, 1, 2, 3].map(|index| pattern[index % pattern.len()]);
    let is_one_word = pattern.iter().eq(word.iter().cycle().take(pattern.len()));
    if is_one_word && extent[1..] == [1, 1] && (to.offset | width).is_multiple_of(4) {
        let step = executor.longest_transfer();
        for start in (0..width).step_by(step as usize) {
            let size = step.min(width - start);
            executor.expect_transfer(size);
            executor.batch()?.fill(Spot { offset: to.offset + start, ..to }, size, u32::from_ne_bytes(word));
        }
        return Ok(());
    }
    executor.expect_transfer(extent.iter().product());
    let size = width.min(PATTERN_SIZE);
    let room = executor.room(size)?;
    // SAFETY: the room is mapped, has that size, and is this command's alone.
    let bytes = unsafe { std::slice::from_raw_parts_mut(room.host as *mut u8, size as usize) };
    bytes.iter_mut().zip(repeated()).for_each(|(byte, value)| *byte = value);
    let from = locate(executor, Place::Host(room.host))?;
    let row = |start| (0..width).step_by(size as usize).map(move |x| [from.offset, start + x, size.min(width - x)]);
    copy_regions(executor, [from, to], offsets(to, target, extent).flat_map(row))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(transfer: Transfer) -> Vec<(u64, u64)> {
        let rows = transfer.source.rows(transfer.extent).zip(transfer.target.rows(transfer.extent));
        rows.flat_map(|(from, to)| (0..transfer.extent[0]).map(move |x| (from + x, to + x))).collect()
    }

    #[test]
    fn pieces_cover_a_box_exactly_and_keep_to_the_limit() {
        let side = |start, row_pitch, slice_pitch| Side { start: Place::Host(start), row_pitch, slice_pitch };
        let whole = Transfer { source: side(3, 11, 70), target: side(1000, 7, 40), extent: [7, 5, 3] };
        for limit in 1..120 {
            assert!(pieces(whole, limit).all(|piece| piece.extent.iter().product::<u64>() <= limit));
            assert_eq!(pieces(whole, limit).flat_map(bytes).collect::<Vec<_>>(), bytes(whole));
        }
    }
}
