//! Commands that move bytes, each done to a buffer and to a copy on the host. They need no compiler.

use std::ops::Range;

use anyhow::Result;

use super::{
    Check,
    needs::Need::Version,
    rig::{Rig, compare},
};
use crate::opencl::{Buffer, Rectangle};

pub const CHECKS: &[Check] = &[
    Check { name: "writes and reads", needs: &[], run: |rig| mirrored(rig, write_and_read) },
    Check { name: "copies", needs: &[], run: |rig| mirrored(rig, copy) },
    Check { name: "fills", needs: &[Version(1, 2)], run: |rig| mirrored(rig, fill) },
    Check { name: "rectangles", needs: &[Version(1, 1)], run: |rig| mirrored(rig, rectangle) },
    Check { name: "maps", needs: &[], run: |rig| mirrored(rig, map) },
    Check { name: "sub-buffers", needs: &[Version(1, 1)], run: |rig| mirrored(rig, sub_buffer) },
];

/// Odd, as the offsets and lengths mostly are, since hardware prefers whole words.
const BYTES: usize = 200_003;
const COMMANDS: usize = 16;

fn mirrored(rig: &mut Rig, command: fn(&mut Rig, &Buffer, &mut [u8]) -> Result<()>) -> Result<()> {
    let mut mirror: Vec<u8> = rig.random(BYTES);
    let buffer = rig.upload(&mirror)?;
    for _ in 0..COMMANDS {
        command(rig, &buffer, &mut mirror)?;
    }
    compare("byte", &rig.download(&buffer, BYTES)?, |index| mirror[index])
}

/// A stretch of the buffer, as likely to be a few bytes as many thousands.
fn stretch(rig: &mut Rig) -> Range<usize> {
    let longest = 1 << rig.random.u32(..16);
    let length = rig.random.usize(1..=longest);
    let start = rig.random.usize(..=BYTES - length);
    start..start + length
}

fn write_and_read(rig: &mut Rig, buffer: &Buffer, mirror: &mut [u8]) -> Result<()> {
    let written = stretch(rig);
    rig.random.fill(&mut mirror[written.clone()]);
    rig.session.write_at(buffer, written.start, &mirror[written])?;
    let read = stretch(rig);
    let mut bytes = vec![0; read.len()];
    rig.session.read_at(buffer, read.start, &mut bytes)?;
    compare("byte", &bytes, |index| mirror[read.start + index])
}

fn copy(rig: &mut Rig, buffer: &Buffer, mirror: &mut [u8]) -> Result<()> {
    let target = stretch(rig);
    let offset = rig.random.usize(..8);
    let bytes: Vec<u8> = rig.random(offset + target.len());
    let source = rig.upload(&bytes)?;
    rig.session.copy((&source, offset), (buffer, target.start), target.len())?;
    mirror[target].copy_from_slice(&bytes[offset..]);
    Ok(())
}

fn fill(rig: &mut Rig, buffer: &Buffer, mirror: &mut [u8]) -> Result<()> {
    let size = 1 << rig.random.u32(..8);
    let pattern: Vec<u8> = rig.random(size);
    let count = rig.random.usize(1..300);
    let start = rig.random.usize(..BYTES / size - count) * size;
    rig.session.fill(buffer, &pattern, start, count * size)?;
    mirror[start..][..count * size].copy_from_slice(&pattern.repeat(count));
    Ok(())
}

fn rectangle(rig: &mut Rig, buffer: &Buffer, mirror: &mut [u8]) -> Result<()> {
    let [column, row, width, height, padding] = [(); 5].map(|()| rig.random.usize(1..100));
    let pitch = column + width + padding;
    let rows: Vec<u8> = rig.random(width * height);
    rig.session.write_rectangle(buffer, &Rectangle { column, row, width, height, pitch }, &rows)?;
    for (line, bytes) in mirror[row * pitch + column..].chunks_mut(pitch).zip(rows.chunks(width)) {
        line[..width].copy_from_slice(bytes);
    }
    Ok(())
}

fn map(rig: &mut Rig, buffer: &Buffer, mirror: &mut [u8]) -> Result<()> {
    let mapped = stretch(rig);
    let bytes: Vec<u8> = rig.random(mapped.len());
    rig.session.with_mapped(buffer, mapped.start, mapped.len(), |view| {
        compare("mapped byte", view, |index| mirror[mapped.start + index]).map(|()| view.copy_from_slice(&bytes))
    })??;
    mirror[mapped].copy_from_slice(&bytes);
    Ok(())
}

fn sub_buffer(rig: &mut Rig, buffer: &Buffer, mirror: &mut [u8]) -> Result<()> {
    let alignment = (rig.properties.number("CL_DEVICE_MEM_BASE_ADDR_ALIGN") as usize / 8).max(1);
    let written = stretch(rig);
    let origin = written.start / alignment * alignment;
    let part = rig.session.sub_buffer(buffer, origin, written.end - origin)?;
    rig.random.fill(&mut mirror[written.clone()]);
    Ok(rig.session.write_at(&part, written.start - origin, &mirror[written])?)
}
