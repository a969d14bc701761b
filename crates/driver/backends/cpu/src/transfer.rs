//! Copies and fills, shared among threads when they are large.

use std::ptr;

use weft_abi::cpu::Range;
use weft_device::{Fill, Result, Side, Transfer};

use crate::{
    cells::Cells,
    scheduler::{Task, Team, Work},
    workspace::Workspace,
};

/// The bytes of a row in one cell, a multiple of every pattern's length.
const PIECE: u64 = 16 << 10;
/// Below this, one thread has moved the bytes before another could start.
const SHARED_NANOSECONDS: u64 = 15_000;
/// Estimates of what one thread takes to start a row, and of the bytes that it then moves in a nanosecond.
const ROW_NANOSECONDS: u64 = 5;
const BYTES_PER_NANOSECOND: u64 = 16;

/// A guess at the time that one thread takes over a box.
pub fn nanoseconds([width, rows, slices]: [u64; 3]) -> u64 {
    rows * slices * (ROW_NANOSECONDS + width / BYTES_PER_NANOSECOND)
}

/// # Safety
/// Both boxes lie in live memory that nothing else is using.
pub unsafe fn copy(transfer: &Transfer, team: &Team, workspace: &mut Workspace) -> Result<()> {
    for_each_row(transfer.extent, team, workspace, |at, length| {
        // SAFETY: the caller vouches for the boxes, and each piece is visited once.
        unsafe { ptr::copy(address(&transfer.source, at), address(&transfer.target, at), length) }
    })
}

/// # Safety
/// The box lies in live memory that nothing else is using.
pub unsafe fn fill(fill: &Fill, team: &Team, workspace: &mut Workspace) -> Result<()> {
    let pattern = &*fill.pattern;
    let is_one_byte = pattern.iter().all(|&byte| byte == pattern[0]);
    let block: [u8; 128] = std::array::from_fn(|index| pattern[index & (pattern.len() - 1)]);
    for_each_row(fill.extent, team, workspace, |at, length| {
        let target = address(&fill.target, at);
        // SAFETY: the caller vouches for the box, and all these writes are within the row.
        unsafe {
            if is_one_byte {
                return target.write_bytes(pattern[0], length);
            }
            let blocks = length / block.len();
            let rest = length % block.len();
            for index in 0..blocks {
                target.cast::<[u8; 128]>().add(index).write(block);
            }
            ptr::copy_nonoverlapping(block.as_ptr(), target.add(length - rest), rest);
        }
    })
}

fn address(side: &Side, [x, y, z]: [u64; 3]) -> *mut u8 {
    (side.start.address() + x + y * side.row_pitch + z * side.slice_pitch) as *mut u8
}

/// Calls `visit` with the start and the length of every piece of every row.
fn for_each_row(
    extent: [u64; 3],
    team: &Team,
    workspace: &mut Workspace,
    visit: impl Fn([u64; 3], usize) + Sync,
) -> Result<()> {
    let visit_box = |Range { start, end }| {
        for z in start[2]..end[2] {
            for y in start[1]..end[1] {
                visit([start[0], y, z], (end[0] - start[0]) as usize);
            }
        }
    };
    let whole = Range { start: [0; 3], end: extent };
    let nanoseconds = nanoseconds(extent);
    if nanoseconds < SHARED_NANOSECONDS || team.size == 1 {
        visit_box(whole);
        return Ok(());
    }
    let cells = Cells::new(whole, [PIECE, 1, 1]);
    let work: Work = &|run, _, _| {
        cells.boxes(run).for_each(visit_box);
        Ok(())
    };
    team.run(Task { cells: cells.count(), nanoseconds: Some(nanoseconds), max_threads: u64::MAX, work }, workspace)?;
    Ok(())
}
