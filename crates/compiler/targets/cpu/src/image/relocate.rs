//! Each architecture's relocations, as its ELF supplement defines them.

use object::elf::*;
use weft_program::Architecture::{self, Aarch64, Riscv64, X86_64};

/// Aarch64's `adrp` counts in pages of 4 KiB.
const PAGE_BITS: u32 = 12;
/// RISC-V's low 12 bits are signed, so the high ones are rounded to the nearest.
const ROUNDING: i64 = 0x800;

/// Both addresses are offsets in the image, which starts on a page.
pub struct Site {
    pub kind: u32,
    pub place: u64,
    /// With the addend.
    pub target: u64,
}

/// Moves runs of a value's bits into an instruction: each is its lowest bit in the value, its length, and its lowest
/// bit in the instruction.
fn patch(bytes: &mut [u8], place: u64, value: i64, fields: &[(u32, u32, u32)]) {
    let word: &mut [u8; 4] = bytes[place as usize..].first_chunk_mut().expect("a relocation lies in its section");
    let patched = fields.iter().fold(u32::from_le_bytes(*word), |word, &(from, length, to)| {
        let mask = u32::MAX >> (32 - length);
        word & !(mask << to) | ((value >> from) as u32 & mask) << to
    });
    *word = patched.to_le_bytes();
}

/// RISC-V leaves the distance between two labels to the linker, as one that adds or sets and one that subtracts.
/// Returns `None` for any other relocation.
fn apply_label_distance(bytes: &mut [u8], site: &Site) -> Option<()> {
    let set: fn(u64, u64) -> u64 = |_, target| target;
    let (bits, combine): (u32, fn(u64, u64) -> u64) = match site.kind {
        R_RISCV_ADD8..=R_RISCV_ADD64 => (8 << (site.kind - R_RISCV_ADD8), u64::wrapping_add),
        R_RISCV_SUB8..=R_RISCV_SUB64 => (8 << (site.kind - R_RISCV_SUB8), u64::wrapping_sub),
        R_RISCV_SET8..=R_RISCV_SET32 => (8 << (site.kind - R_RISCV_SET8), set),
        R_RISCV_SET6 => (6, set),
        R_RISCV_SUB6 => (6, u64::wrapping_sub),
        _ => return None,
    };
    let field = &mut bytes[site.place as usize..][..bits.div_ceil(8) as usize];
    let old = field.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
    let mask = u64::MAX >> (64 - bits);
    let new = old & !mask | combine(old, site.target) & mask;
    field.copy_from_slice(&new.to_le_bytes()[..field.len()]);
    Some(())
}

/// Returns whether the word there still needs the image's address added. `all` are the sites of the same section,
/// by ascending place.
pub fn apply(architecture: Architecture, bytes: &mut [u8], site: &Site, all: &[Site]) -> Result<bool, String> {
    const WORD: &[(u32, u32, u32)] = &[(0, 32, 0)];
    if architecture == Riscv64 && apply_label_distance(bytes, site).is_some() {
        return Ok(false);
    }
    let distance = |site: &Site| site.target.wrapping_sub(site.place) as i64;
    let target = site.target as i64;
    let place = site.place;
    let within = |bits: u32| match distance(site) {
        near if near >> (bits - 1) == near >> 63 => Ok(near),
        _ => Err("the kernel's code and constants are too large".to_owned()),
    };
    // RISC-V's low half names the instruction that has the high half.
    let paired = || match all.binary_search_by_key(&site.target, |high| high.place) {
        Ok(index) => Ok(distance(&all[index])),
        Err(_) => Err("a relocation has no pair"),
    };
    let (value, fields): (i64, &[_]) = match (architecture, site.kind) {
        (X86_64, R_X86_64_64) | (Aarch64, R_AARCH64_ABS64) | (Riscv64, R_RISCV_64) => {
            bytes[place as usize..][..8].copy_from_slice(&target.to_le_bytes());
            return Ok(true);
        }
        // These are offsets in a section of debug information.
        (X86_64, R_X86_64_32) | (Aarch64, R_AARCH64_ABS32) | (Riscv64, R_RISCV_32) => (target, WORD),
        (X86_64, R_X86_64_PC32 | R_X86_64_PLT32) | (Aarch64, R_AARCH64_PREL32) | (Riscv64, R_RISCV_32_PCREL) => {
            (within(32)?, WORD)
        }
        (Aarch64, R_AARCH64_CALL26 | R_AARCH64_JUMP26) => (within(28)?, &[(2, 26, 0)]),
        (Aarch64, R_AARCH64_ADR_PREL_PG_HI21) => {
            within(32)?;
            ((target >> PAGE_BITS) - (place as i64 >> PAGE_BITS), &[(0, 2, 29), (2, 19, 5)])
        }
        (Aarch64, R_AARCH64_ADD_ABS_LO12_NC | R_AARCH64_LDST8_ABS_LO12_NC) => (target, &[(0, 12, 10)]),
        (Aarch64, R_AARCH64_LDST16_ABS_LO12_NC) => (target, &[(1, 11, 10)]),
        (Aarch64, R_AARCH64_LDST32_ABS_LO12_NC) => (target, &[(2, 10, 10)]),
        (Aarch64, R_AARCH64_LDST64_ABS_LO12_NC) => (target, &[(3, 9, 10)]),
        (Aarch64, R_AARCH64_LDST128_ABS_LO12_NC) => (target, &[(4, 8, 10)]),
        (Riscv64, R_RISCV_PCREL_HI20) => (within(31)? + ROUNDING, &[(12, 20, 12)]),
        (Riscv64, R_RISCV_PCREL_LO12_I) => (paired()?, &[(0, 12, 20)]),
        (Riscv64, R_RISCV_PCREL_LO12_S) => (paired()?, &[(0, 5, 7), (5, 7, 25)]),
        (Riscv64, R_RISCV_CALL | R_RISCV_CALL_PLT) => {
            patch(bytes, place + 4, within(31)?, &[(0, 12, 20)]);
            (distance(site) + ROUNDING, &[(12, 20, 12)])
        }
        (_, kind) => return Err(format!("relocation {kind} of {architecture:?} is not supported")),
    };
    patch(bytes, place, value, fields);
    Ok(false)
}
