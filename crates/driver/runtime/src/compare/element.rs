//! The type of what lies in a buffer or an image: which bits matter, and how a value is shown.

use weft_abi::image::{ChannelType, Format};
use weft_program::Argument;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    pub number: Number,
    /// The bytes of one lane.
    pub size: u64,
    pub lanes: u64,
    /// The lanes that it takes in memory: four for a vector of three.
    pub stride: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Signed,
    Unsigned,
    Float,
    /// A part of a struct, or of memory that has no declared type.
    Unknown,
}

/// The high words of the NaNs that arithmetic makes in `float` and in `double`, without their sign.
const DEFAULT_NANS: [u64; 2] = [0x7fc0_0000, 0x7ff8_0000];
const WORD_SIGN: u64 = 1 << 31;

impl Element {
    pub const UNKNOWN: Self = Self { number: Number::Unknown, size: 4, lanes: 1, stride: 1 };

    /// What a pointer argument points to, or what any other is.
    pub fn of_argument(argument: &Argument) -> Self {
        Self::parse(&argument.base_type_name).unwrap_or(Self::UNKNOWN)
    }

    /// Clang writes `float __attribute__((ext_vector_type(4)))*`, and the SPIR-V reader `float4*`.
    fn parse(name: &str) -> Option<Self> {
        let name = name.strip_suffix('*').unwrap_or(name);
        let name = name.replace(" __attribute__((ext_vector_type(", "").replace(")))", "");
        let scalar = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let lanes = if scalar == name { 1 } else { name[scalar.len()..].parse().ok()? };
        let (number, size) = match scalar {
            "char" => (Number::Signed, 1),
            "short" => (Number::Signed, 2),
            "int" => (Number::Signed, 4),
            "long" => (Number::Signed, 8),
            "uchar" => (Number::Unsigned, 1),
            "ushort" => (Number::Unsigned, 2),
            "uint" => (Number::Unsigned, 4),
            "ulong" => (Number::Unsigned, 8),
            "half" => (Number::Float, 2),
            "float" => (Number::Float, 4),
            "double" => (Number::Float, 8),
            _ => return None,
        };
        (1..=16).contains(&lanes).then(|| Self { number, size, lanes, stride: lanes.next_power_of_two() })
    }

    pub fn of_pixel(format: Format) -> Self {
        use ChannelType::*;
        let (number, size) = match format.channel_type {
            Snorm8 | Signed8 => (Number::Signed, 1),
            Snorm16 | Signed16 => (Number::Signed, 2),
            Signed32 => (Number::Signed, 4),
            Unorm8 | Unsigned8 => (Number::Unsigned, 1),
            Unorm16 | Unsigned16 | Unorm565 | Unorm555 => (Number::Unsigned, 2),
            Unsigned32 | Unorm101010 => (Number::Unsigned, 4),
            Half => (Number::Float, 2),
            Float => (Number::Float, 4),
        };
        let lanes = format.pixel_size() as u64 / size;
        Self { number, size, lanes, stride: lanes }
    }

    /// Whether the bits of two lanes stand for one value. Any NaN equals any other.
    pub fn agree(self, first: u64, second: u64) -> bool {
        first == second
            || match self.number {
                Number::Float => self.is_nan(first) && self.is_nan(second),
                // Most NaNs are also small negative integers, so only the plainest pass here.
                Number::Unknown => first ^ second == WORD_SIGN && DEFAULT_NANS.contains(&(first & !WORD_SIGN)),
                Number::Signed | Number::Unsigned => false,
            }
    }

    fn is_nan(self, bits: u64) -> bool {
        match self.size {
            2 => half::f16::from_bits(bits as u16).is_nan(),
            4 => f32::from_bits(bits as u32).is_nan(),
            _ => f64::from_bits(bits).is_nan(),
        }
    }

    /// One lane.
    pub fn show(self, bits: u64) -> String {
        let unused_bits = 64 - 8 * self.size;
        match (self.number, self.size) {
            (Number::Signed, _) => ((bits << unused_bits) as i64 >> unused_bits).to_string(),
            (Number::Unsigned, _) => bits.to_string(),
            (Number::Float, 2) => format!("{:?} ({bits:#06x})", half::f16::from_bits(bits as u16)),
            (Number::Float, 4) => format!("{:?} ({bits:#010x})", f32::from_bits(bits as u32)),
            (Number::Float, _) => format!("{:?} ({bits:#018x})", f64::from_bits(bits)),
            (Number::Unknown, _) => format!("{bits:#010x}"),
        }
    }
}

/// The bits of up to eight bytes.
pub fn bits_of(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nans_agree_only_where_they_cannot_be_integers() {
        let float = Element::parse("float*").unwrap();
        let int = Element::parse("int*").unwrap();
        let minus_one = 0xffff_ffff;
        let minus_two = 0xffff_fffe;
        assert!(float.agree(minus_one, minus_two));
        assert!(!int.agree(minus_one, minus_two) && !Element::UNKNOWN.agree(minus_one, minus_two));
        assert!(Element::UNKNOWN.agree(0x7fc0_0000, 0xffc0_0000));
        assert!(!float.agree(0, 0x8000_0000) && !float.agree(0x7f80_0000, 0x7fc0_0000));
    }

    #[test]
    fn both_spellings_of_a_vector_are_understood() {
        let expected = Some(Element { number: Number::Unsigned, size: 2, lanes: 3, stride: 4 });
        assert_eq!(Element::parse("ushort3*"), expected);
        assert_eq!(Element::parse("ushort __attribute__((ext_vector_type(3)))*"), expected);
        assert_eq!(Element::parse("struct int2*"), None);
    }
}
