//! The program binary: what CL_PROGRAM_BINARIES gives and clCreateProgramWithBinary takes.
//!
//! Every later release must load what an earlier one saved. docs/building-programs.md has the layout.

use crate::{Description, Kind, Program};

const MAGIC: &[u8; 8] = b"\x7fWEFT\r\n\0";
const VERSION: u32 = 1;
const HEADER_SIZE: usize = 24;
const CHECKSUM_SIZE: usize = blake3::OUT_LEN;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidBinary {
    #[error("the binary is not one of Weft's")]
    Foreign,
    #[error("the binary has format {0}, and this release of Weft reads formats up to {VERSION}")]
    Version(u32),
    #[error("the binary has {found} bytes where {expected} are expected")]
    Length { found: usize, expected: u64 },
    #[error("the binary is corrupt: its checksum does not match")]
    Checksum,
    #[error("the binary has the unknown type {0}")]
    Kind(u32),
}

fn kind_number(kind: Kind) -> u32 {
    match kind {
        Kind::Object => 1,
        Kind::Library => 2,
        Kind::Executable => 4,
    }
}

impl Program {
    pub fn binary_size(&self) -> usize {
        HEADER_SIZE + self.bitcode().len() + CHECKSUM_SIZE
    }

    pub fn to_binary(&self) -> Vec<u8> {
        let mut binary = Vec::with_capacity(self.binary_size());
        binary.extend(MAGIC);
        binary.extend(VERSION.to_le_bytes());
        binary.extend(kind_number(self.kind()).to_le_bytes());
        binary.extend((self.bitcode().len() as u64).to_le_bytes());
        binary.extend(self.bitcode());
        binary.extend(*blake3::hash(&binary).as_bytes());
        binary
    }

    /// Checks a binary, without starting the compiler. Pass the result to [`crate::build`] to get its kernels.
    pub fn from_binary(binary: &[u8]) -> Result<Self, InvalidBinary> {
        let too_short = InvalidBinary::Length { found: binary.len(), expected: (HEADER_SIZE + CHECKSUM_SIZE) as u64 };
        let rest = binary.strip_prefix(MAGIC).ok_or(InvalidBinary::Foreign)?;
        let (version, rest) = rest.split_first_chunk().ok_or(too_short.clone())?;
        let version = u32::from_le_bytes(*version);
        if version != VERSION {
            return Err(InvalidBinary::Version(version));
        }
        let (kind, rest) = rest.split_first_chunk().ok_or(too_short.clone())?;
        let (length, _) = rest.split_first_chunk().ok_or(too_short)?;
        let expected = u64::from_le_bytes(*length).saturating_add((HEADER_SIZE + CHECKSUM_SIZE) as u64);
        if expected != binary.len() as u64 {
            return Err(InvalidBinary::Length { found: binary.len(), expected });
        }
        let (checked, checksum) = binary.split_at(binary.len() - CHECKSUM_SIZE);
        if blake3::hash(checked) != *checksum {
            return Err(InvalidBinary::Checksum);
        }
        let number = u32::from_le_bytes(*kind);
        let kind = [Kind::Object, Kind::Library, Kind::Executable].into_iter().find(|&k| kind_number(k) == number);
        Ok(Self::new(kind.ok_or(InvalidBinary::Kind(number))?, checked[HEADER_SIZE..].to_vec(), Description::default()))
    }
}
