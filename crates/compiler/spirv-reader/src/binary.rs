//! The binary form: the header, and instructions as runs of words.

use spirv::Op;

use crate::error::{Error, Result, refuse};

const HEADER_WORDS: usize = 5;
const VERSION_WORD: usize = 1;
const NEWEST_MINOR_VERSION: u8 = 4;

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub op: Op,
    /// In words from the start of the module.
    position: usize,
    words: &'a [u32],
}

/// The operands of an instruction that are yet to be read.
#[derive(Clone)]
pub struct Operands<'a>(&'a [u32]);

/// Checks the header, and gives the words in this machine's byte order.
pub fn words(bytes: &[u8]) -> Result<Vec<u32>, Error> {
    let (chunks, rest) = bytes.as_chunks();
    let decode = match chunks.first() {
        Some(&first) if u32::from_le_bytes(first) == spirv::MAGIC_NUMBER => u32::from_le_bytes,
        Some(&first) if u32::from_be_bytes(first) == spirv::MAGIC_NUMBER => u32::from_be_bytes,
        _ => return Err(Error("the module does not begin with the magic number".into())),
    };
    if !rest.is_empty() || chunks.len() < HEADER_WORDS {
        return Err(Error(format!("{} bytes are not a header followed by whole words", bytes.len())));
    }
    let words: Vec<u32> = chunks.iter().copied().map(decode).collect();
    let [_, major, minor, _] = words[VERSION_WORD].to_be_bytes();
    if major != 1 || minor > NEWEST_MINOR_VERSION {
        return Err(Error(format!("version {major}.{minor} is not supported; 1.0 to 1.{NEWEST_MINOR_VERSION} are")));
    }
    Ok(words)
}

/// The instructions in turn, up to the first that is faulty.
pub fn split(words: &[u32]) -> impl Iterator<Item = Result<Instruction<'_>, Error>> {
    let at = |position: usize| (position < words.len()).then(|| instruction_at(words, position));
    std::iter::successors(at(HEADER_WORDS), move |last| {
        let last = last.as_ref().ok()?;
        at(last.position + 1 + last.words.len())
    })
}

fn instruction_at(words: &[u32], position: usize) -> Result<Instruction<'_>, Error> {
    // The high half of an instruction's first word is its length, and the low half its opcode.
    let length = (words[position] >> u16::BITS) as usize;
    let code = u32::from(words[position] as u16);
    let op = Op::from_u32(code).ok_or_else(|| Error(format!("opcode {code} at word {position} is unknown")))?;
    let mut instruction = Instruction { op, position, words: &[] };
    instruction.words = words
        .get(position + 1..position + length)
        .ok_or_else(|| instruction.error(&format!("a length of {length} words does not fit the module")))?;
    Ok(instruction)
}

pub fn instructions(words: &[u32]) -> Result<Vec<Instruction<'_>>, Error> {
    let instructions: Vec<_> = split(words).collect::<Result<_, _>>()?;
    if !instructions.iter().any(|instruction| instruction.op == Op::MemoryModel) {
        return Err(Error("the module has no OpMemoryModel".into()));
    }
    Ok(instructions)
}

impl<'a> Instruction<'a> {
    /// Gives the operands to `reader`, and puts the instruction's name on its error.
    pub fn read<T>(&self, reader: impl FnOnce(&mut Operands<'a>) -> Result<T>) -> Result<T, Error> {
        reader(&mut Operands(self.words)).map_err(|clause| self.error(&clause))
    }

    pub fn error(&self, clause: &str) -> Error {
        Error(format!("Op{:?} at word {}: {clause}", self.op, self.position))
    }
}

impl<'a> Operands<'a> {
    pub fn optional(&mut self) -> Option<u32> {
        self.0.split_off_first().copied()
    }

    pub fn word(&mut self) -> Result<u32> {
        self.optional().ok_or_else(|| "an operand is missing".into())
    }

    /// The word after the result's type and id, where a call has its function and OpExtInst its instruction set.
    pub fn peek_after_result(&self) -> Option<u32> {
        self.0.get(2).copied()
    }

    pub fn rest(&mut self) -> &'a [u32] {
        std::mem::take(&mut self.0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A number of a type that has this many bits.
    pub fn literal(&mut self, bits: u32) -> Result<u64> {
        let low = u64::from(self.word()?);
        let high = if bits > u32::BITS { u64::from(self.word()?) } else { 0 };
        Ok(high << u32::BITS | low)
    }

    pub fn string(&mut self) -> Result<String> {
        let mut bytes = Vec::new();
        while let Some(word) = self.optional() {
            for byte in word.to_le_bytes() {
                if byte == 0 {
                    return Ok(String::from_utf8_lossy(&bytes).into_owned());
                }
                bytes.push(byte);
            }
        }
        refuse!("a string has no end")
    }

    /// A value of one of the specification's enumerations.
    pub fn enumerant<T>(&mut self, from_word: fn(u32) -> Option<T>) -> Result<T> {
        let word = self.word()?;
        let enumeration = std::any::type_name::<T>().trim_start_matches("spirv::");
        from_word(word).ok_or_else(|| format!("{enumeration} {word} is unknown"))
    }
}
