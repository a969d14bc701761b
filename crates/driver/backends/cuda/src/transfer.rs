//! Copies and fills.

use weft_device::{Fill, Place, Result, Side, Transfer};

use crate::{
    api::{Copy3d, CopySide, Handle},
    gpu::{Entered, Gpu},
};

/// CUDA takes a copy of this many bytes from any memory with the command itself.
const INLINE_LIMIT: u64 = 64 << 10;
/// CUDA refuses a wider pitch.
const PITCH_LIMIT: u64 = i32::MAX as u64;

/// CUDA makes its caller wait for such a copy, and for all before it in the stream, even if both sides are pinned.
pub fn is_within_host(gpu: &Gpu, transfer: &Transfer) -> bool {
    gpu.blocks.is_on_host(transfer.source.start) && gpu.blocks.is_on_host(transfer.target.start)
}

/// Whether CUDA takes the copy without holding up the caller. It stages other memory through pinned buffers of its own.
pub fn is_asynchronous(gpu: &Gpu, transfer: &Transfer) -> bool {
    match (transfer.source.start, transfer.target.start) {
        _ if is_within_host(gpu, transfer) => false,
        (Place::Device(_), Place::Device(_)) => true,
        (Place::Host(_), _) if matches!(transfer.extent, [..=INLINE_LIMIT, 1, 1]) => true,
        (Place::Host(address), _) | (_, Place::Host(address)) => gpu.blocks.is_known(address),
    }
}

/// # Safety
/// Both boxes stay valid until the stream has run the copy.
pub unsafe fn copy(cuda: &Entered, stream: Handle, transfer: &Transfer) -> Result<()> {
    let Transfer { source, target, extent: extent @ [width, rows, slices] } = *transfer;
    let sides = [source, target];
    let rows_fit = sides.iter().all(|side| (width..=PITCH_LIMIT).contains(&side.row_pitch));
    if rows == 1 && slices > 1 {
        let [source, target] = sides.map(|side| Side { row_pitch: side.slice_pitch, ..side });
        // SAFETY: the same bytes, with each slice as a row.
        return unsafe { copy(cuda, stream, &Transfer { source, target, extent: [width, slices, 1] }) };
    }
    if rows == 1 || !rows_fit {
        return source.rows(extent).zip(target.rows(extent)).try_for_each(|(from, to)| {
            // SAFETY: the caller vouches for each row.
            cuda.check(unsafe { (cuda.copy)(to, from, width as usize, stream) }, "copy")
        });
    }
    // CUDA counts the distance between slices in rows.
    let is_whole = slices > 1
        && sides
            .iter()
            .all(|side| side.slice_pitch.is_multiple_of(side.row_pitch) && side.slice_pitch / side.row_pitch >= rows);
    let (calls, depth) = if is_whole { (1, slices) } else { (slices, 1) };
    (0..calls).try_for_each(|slice| {
        let [source, target] = sides.map(|side| {
            let height = if is_whole { side.slice_pitch / side.row_pitch } else { rows };
            CopySide::new(side.start.address() + slice * side.slice_pitch, side.row_pitch, height)
        });
        let description = Copy3d { source, target, extent: [width, rows, depth].map(|size| size as usize) };
        // SAFETY: the caller vouches for the boxes.
        cuda.check(unsafe { (cuda.copy_box)(&description, stream) }, "copy a box")
    })
}

/// Writes the pattern once, or along the first row where CUDA can, and then doubles what is filled along each axis.
///
/// # Safety
/// The box stays valid until the stream has run the fill.
pub unsafe fn fill(cuda: &Entered, stream: Handle, Fill { target, extent, pattern }: &Fill) -> Result<()> {
    let address = target.start.address();
    let width = extent[0];
    let repeats = |period: usize| pattern.chunks(period).all(|chunk| chunk == &pattern[..chunk.len()]);
    let mut filled = [width, 1, 1];
    // SAFETY: the caller vouches for the row, and CUDA has read a small source by the time it returns.
    let status = unsafe {
        if repeats(1) {
            (cuda.set_bytes)(address, pattern[0], width as usize, stream)
        } else if repeats(4) && (address | width).is_multiple_of(4) {
            let word = u32::from_ne_bytes(std::array::from_fn(|index| pattern[index % pattern.len()]));
            (cuda.set_words)(address, word, width as usize / 4, stream)
        } else {
            filled[0] = width.min(INLINE_LIMIT / 4);
            let start = pattern.repeat(filled[0] as usize / pattern.len());
            (cuda.copy)(address, start.as_ptr() as u64, start.len(), stream)
        }
    };
    cuda.check(status, "fill")?;
    for (axis, pitch) in [1, target.row_pitch, target.slice_pitch].into_iter().enumerate() {
        while filled[axis] < extent[axis] {
            let mut part = filled;
            part[axis] = filled[axis].min(extent[axis] - filled[axis]);
            let next = Side { start: target.start.offset(filled[axis] * pitch), ..*target };
            // SAFETY: both parts lie in the box.
            unsafe { copy(cuda, stream, &Transfer { source: *target, target: next, extent: part }) }?;
            filled[axis] += part[axis];
        }
    }
    Ok(())
}
