//! The buffer that printf writes on a device, and its text on the host.
//!
//! The buffer is little-endian 32-bit words. Two make the header: the bytes claimed so far, the header's included, and
//! the buffer's size. Each call then has a record: its size in bytes, and items. A size of 0 ends the records early.
//! An item is a word with its [`Kind`] in the low byte and its size in bytes above, and its bytes, padded to a word.
//! The first item is the format's text, so a buffer can be read without its program.

mod directive;
mod real;

use directive::{Directive, Piece, pieces};

pub const HEADER_SIZE: usize = 8;

/// What an item holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A string without its terminator.
    Text,
    /// One integer or address of this many bytes, or the lanes of a vector of them.
    Integers(u8),
    /// The same for floating point.
    Reals(u8),
}

impl Kind {
    pub const fn code(self) -> u8 {
        match self {
            Self::Text => 0,
            Self::Integers(size) => 0x10 | size,
            Self::Reals(size) => 0x20 | size,
        }
    }

    fn from_code(code: u8) -> Option<Self> {
        match (code >> 4, code & 15) {
            (0, 0) => Some(Self::Text),
            (1, size @ (1 | 2 | 4 | 8)) => Some(Self::Integers(size)),
            (2, size @ (2 | 4 | 8)) => Some(Self::Reals(size)),
            _ => None,
        }
    }
}

/// What to write at the start of a buffer of `size` bytes, a multiple of 4, before a launch.
pub fn header(size: u32) -> [u8; HEADER_SIZE] {
    (HEADER_SIZE as u64 | u64::from(size) << 32).to_le_bytes()
}

/// How much of the buffer, from its start, [`format`] needs after a launch.
pub fn used(header: [u8; HEADER_SIZE]) -> usize {
    let words = u64::from_le_bytes(header);
    (words as u32).min((words >> 32) as u32) as usize
}

/// The output of a launch, from its buffer or the [`used`] part of it. A damaged buffer gives less text.
pub fn format(buffer: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    let end = buffer.first_chunk().map_or(0, |&header| used(header)).min(buffer.len());
    let mut rest = buffer.get(HEADER_SIZE..end).unwrap_or_default();
    while let Some(size) = word(rest)
        && let Some(record) = rest.get(4..size)
    {
        format_record(record, &mut text);
        rest = &rest[size..];
    }
    text
}

/// For each argument that a format consumes, whether it is printed as a string.
pub fn string_arguments(format: &[u8]) -> Vec<bool> {
    let mut strings = Vec::new();
    for piece in pieces(format) {
        if let Piece::Directive(directive) = piece {
            strings.extend(std::iter::repeat_n(false, directive.stars()));
            strings.push(directive.conversion == b's');
        }
    }
    strings
}

fn word(bytes: &[u8]) -> Option<usize> {
    bytes.first_chunk().map(|&word| u32::from_le_bytes(word) as usize)
}

struct Item<'a> {
    kind: Kind,
    bytes: &'a [u8],
}

impl Item<'_> {
    /// The bits of each number.
    fn lanes(&self, size: u8) -> impl Iterator<Item = u64> {
        self.bytes.chunks_exact(size.into()).map(|lane| lane.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }
}

fn format_record(mut record: &[u8], text: &mut Vec<u8>) {
    let mut items = std::iter::from_fn(|| {
        let head = word(record)?;
        let item = Item { kind: Kind::from_code(head as u8)?, bytes: record.get(4..4 + (head >> 8))? };
        record = record.get(4 + item.bytes.len().next_multiple_of(4)..)?;
        Some(item)
    });
    let Some(format) = items.next() else { return };
    for piece in pieces(format.bytes) {
        match piece {
            Piece::Literal(literal) => text.extend(literal),
            Piece::Directive(mut directive) => {
                directive.take_stars(|| items.next().and_then(|item| word(item.bytes)).unwrap_or(0) as i32);
                if let Some(item) = items.next() {
                    format_item(&directive, &item, text);
                }
            }
        }
    }
}

fn format_item(directive: &Directive, item: &Item, text: &mut Vec<u8>) {
    let (Kind::Integers(size) | Kind::Reals(size)) = item.kind else { return directive.text(item.bytes, text) };
    for (lane, bits) in item.lanes(size).enumerate() {
        if lane > 0 {
            text.push(b',');
        }
        match item.kind {
            _ if !directive.is_real() => directive.integer(bits, size, text),
            Kind::Reals(2) => directive.real(half::f16::from_bits(bits as u16).into(), text),
            Kind::Reals(4) => directive.real(f32::from_bits(bits as u32).into(), text),
            _ => directive.real(f64::from_bits(bits), text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn buffer(items: &[(Kind, &[u8])]) -> Vec<u8> {
        let mut record = Vec::new();
        for &(kind, bytes) in items {
            record.extend((u32::from(kind.code()) | (bytes.len() as u32) << 8).to_le_bytes());
            record.extend(bytes);
            record.resize(record.len().next_multiple_of(4), 0);
        }
        let size = record.len() as u32 + 4;
        [&[size + 8, 1024, size].map(u32::to_le_bytes).concat()[..], &record].concat()
    }

    fn print(format_text: &str, kind: Kind, bytes: &[u8]) -> String {
        String::from_utf8(format(&buffer(&[(Kind::Text, format_text.as_bytes()), (kind, bytes)]))).unwrap()
    }

    #[test]
    fn integers_print_as_in_c() {
        for (directive, value, expected) in [
            ("%d%%", -7, "-7%"),
            ("%+05d", 42, "+0042"),
            ("%-6.3d|", 5, "005   |"),
            ("%08.3d", 5, "     005"),
            ("%.0d", 0, ""),
            ("%#x %", 255, "0xff %"),
            ("%#X", 0, "0"),
            ("%#o", 8, "010"),
            ("%u", -1, "4294967295"),
            ("%hhd", 200, "-56"),
            ("%ld", -3, "-3"),
            ("%3c", 65, "  A"),
        ] {
            assert_eq!(print(directive, Kind::Integers(4), &i32::to_le_bytes(value)), expected, "{directive}");
        }
    }

    #[test]
    fn reals_print_as_in_c() {
        for (directive, value, expected) in [
            ("%f", 1.5, "1.500000"),
            ("%.0f", 2.5, "2"),
            ("%#.0f", 2.0, "2."),
            ("%010.2f", -1.005, "-000001.00"),
            ("%e", 12345.678, "1.234568e+04"),
            ("%G", 0.00001, "1E-05"),
            ("%g", 100000.0, "100000"),
            ("%g", 999999.5, "1e+06"),
            ("%#g", 0.5, "0.500000"),
            ("%a", 0.1f32.into(), "0x1.99999ap-4"),
            ("%.1A", 1.97, "0X2.0P+0"),
            ("%a", -0.0, "-0x0p+0"),
            ("%05f", f64::INFINITY, "  inf"),
            ("%F", f64::NAN, "NAN"),
        ] {
            assert_eq!(print(directive, Kind::Reals(8), &f64::to_le_bytes(value)), expected, "{directive}");
        }
    }

    #[test]
    fn vectors_and_strings_print() {
        assert_eq!(print("%2v3hhd", Kind::Integers(1), &[1, 255, 3]), " 1,-1, 3");
        assert_eq!(print("%-5.3s|", Kind::Text, b"weave"), "wea  |");
        assert_eq!(string_arguments(b"%% %*d %s"), [false, false, true]);
    }

    #[test]
    fn a_cut_buffer_prints_no_part_of_a_record() {
        let whole = buffer(&[(Kind::Text, b"%s"), (Kind::Text, b"text")]);
        assert!((0..whole.len()).all(|length| format(&whole[..length]).is_empty()));
    }
}
