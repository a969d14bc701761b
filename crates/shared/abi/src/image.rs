//! Images as kernels see them: a descriptor over linear memory, on every device.
//!
//! crates/compiler/builtins/library/image/layout.h is the other side of this file.

use std::fmt;

use half::f16;
use serde::{Deserialize, Serialize};

/// Defines an enumeration of CL constants.
macro_rules! constants {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $value:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum $name { $($variant = $value,)* }

        impl $name {
            const ALL: &[Self] = &[$(Self::$variant,)*];

            fn from_cl(value: u32) -> Option<Self> {
                Self::ALL.iter().copied().find(|&known| known as u32 == value)
            }
        }
    };
}

constants!(
    /// A `cl_channel_order`.
    ChannelOrder {
        R = 0x10B0, A = 0x10B1, Rg = 0x10B2, Rgb = 0x10B4, Rgba = 0x10B5, Bgra = 0x10B6, Argb = 0x10B7,
        Intensity = 0x10B8, Luminance = 0x10B9, Depth = 0x10BD, Srgba = 0x10C1,
    }
);

constants!(
    /// A `cl_channel_type`.
    ChannelType {
        Snorm8 = 0x10D0, Snorm16 = 0x10D1, Unorm8 = 0x10D2, Unorm16 = 0x10D3,
        Unorm565 = 0x10D4, Unorm555 = 0x10D5, Unorm101010 = 0x10D6,
        Signed8 = 0x10D7, Signed16 = 0x10D8, Signed32 = 0x10D9,
        Unsigned8 = 0x10DA, Unsigned16 = 0x10DB, Unsigned32 = 0x10DC,
        Half = 0x10DD, Float = 0x10DE,
    }
);

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the order {:#x} and type {:#x}", self.order as u32, self.channel_type as u32)
    }
}

impl ChannelOrder {
    /// The component of a colour that each channel holds, in memory order.
    fn components(self) -> &'static [usize] {
        match self {
            Self::R | Self::Intensity | Self::Luminance | Self::Depth => &[0],
            Self::A => &[3],
            Self::Rg => &[0, 1],
            Self::Rgb => &[0, 1, 2],
            Self::Rgba | Self::Srgba => &[0, 1, 2, 3],
            Self::Bgra => &[2, 1, 0, 3],
            Self::Argb => &[3, 0, 1, 2],
        }
    }
}

impl ChannelType {
    /// Bytes in a channel, or in the whole pixel for a packed type.
    fn size(self) -> usize {
        use ChannelType::*;
        match self {
            Snorm8 | Unorm8 | Signed8 | Unsigned8 => 1,
            Snorm16 | Unorm16 | Signed16 | Unsigned16 | Half | Unorm565 | Unorm555 => 2,
            Signed32 | Unsigned32 | Float | Unorm101010 => 4,
        }
    }

    /// The bits of red, green and blue in a packed pixel, from its high end.
    fn packing(self) -> Option<[u32; 3]> {
        match self {
            Self::Unorm565 => Some([5, 6, 5]),
            Self::Unorm555 => Some([5, 5, 5]),
            Self::Unorm101010 => Some([10, 10, 10]),
            _ => None,
        }
    }

    /// One channel, from the bits of a float or of an integer.
    fn encode(self, component: u32) -> u32 {
        use ChannelType::*;
        let bits = 8 * self.size() as u32;
        let real = f32::from_bits(component);
        let unsigned_max = u32::MAX >> (32 - bits);
        let signed_max = (unsigned_max >> 1) as i32;
        match self {
            Snorm8 | Snorm16 => (libm::rintf(real * signed_max as f32) as i32).clamp(!signed_max, signed_max) as u32,
            Signed8 | Signed16 | Signed32 => (component as i32).clamp(!signed_max, signed_max) as u32,
            Unsigned8 | Unsigned16 | Unsigned32 => component.min(unsigned_max),
            Half => f16::from_f32(real).to_bits().into(),
            Float => component,
            _ => unorm(real, bits),
        }
    }
}

fn unorm(real: f32, bits: u32) -> u32 {
    libm::rintf(real.clamp(0.0, 1.0) * ((1 << bits) - 1) as f32) as u32
}

fn to_srgb(linear: f32) -> f32 {
    if linear <= 0.003_130_8 { 12.92 * linear } else { 1.055 * libm::powf(linear, 1.0 / 2.4) - 0.055 }
}

/// A format that the library can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Format {
    pub order: ChannelOrder,
    pub channel_type: ChannelType,
}

impl Format {
    /// The format with these CL constants, if it is supported.
    pub fn from_cl(order: u32, channel_type: u32) -> Option<Self> {
        let format = Self { order: ChannelOrder::from_cl(order)?, channel_type: ChannelType::from_cl(channel_type)? };
        format.is_supported().then_some(format)
    }

    /// Every supported format.
    pub fn all() -> impl Iterator<Item = Self> {
        let of_order = |&order| ChannelType::ALL.iter().map(move |&channel_type| Self { order, channel_type });
        ChannelOrder::ALL.iter().flat_map(of_order).filter(|format| format.is_supported())
    }

    fn is_supported(self) -> bool {
        use ChannelType::*;
        match self.order {
            ChannelOrder::Rgb => self.channel_type.packing().is_some(),
            ChannelOrder::Bgra | ChannelOrder::Argb => self.channel_type.size() == 1,
            ChannelOrder::Srgba => self.channel_type == Unorm8,
            ChannelOrder::Depth => matches!(self.channel_type, Unorm16 | Float),
            ChannelOrder::Intensity | ChannelOrder::Luminance => {
                matches!(self.channel_type, Snorm8 | Snorm16 | Unorm8 | Unorm16 | Half | Float)
            }
            _ => self.channel_type.packing().is_none(),
        }
    }

    /// Whether a kernel can write it too.
    pub fn is_writable(self) -> bool {
        self.order != ChannelOrder::Srgba
    }

    /// Those of a pixel in memory. A packed pixel counts as one.
    pub fn channels(self) -> usize {
        if self.order == ChannelOrder::Rgb { 1 } else { self.order.components().len() }
    }

    /// Bytes in a pixel: a power of two, up to 16.
    pub fn pixel_size(self) -> usize {
        self.channel_type.size() * self.channels()
    }

    /// The pixel for clEnqueueFillImage's colour, which is the bits of four floats or integers.
    pub fn pixel(self, mut color: [u32; 4]) -> Vec<u8> {
        let size = self.channel_type.size();
        if let Some(widths) = self.channel_type.packing() {
            let fields = widths.into_iter().zip(color.map(f32::from_bits));
            let packed = fields.fold(0, |packed, (bits, real)| packed << bits | unorm(real, bits));
            return packed.to_le_bytes()[..size].to_vec();
        }
        if self.order == ChannelOrder::Srgba {
            for component in &mut color[..3] {
                *component = to_srgb(f32::from_bits(*component)).to_bits();
            }
        }
        let channels = self.order.components().iter().map(|&component| self.channel_type.encode(color[component]));
        channels.flat_map(|channel| channel.to_le_bytes().into_iter().take(size)).collect()
    }
}

/// Bits of a sampler, as OpenCL C's CLK_* constants have them.
pub mod sampler {
    pub const NORMALIZED_COORDS: u32 = 1;
    pub const ADDRESS_NONE: u32 = 0;
    pub const ADDRESS_CLAMP_TO_EDGE: u32 = 2;
    pub const ADDRESS_CLAMP: u32 = 4;
    pub const ADDRESS_REPEAT: u32 = 6;
    pub const ADDRESS_MIRRORED_REPEAT: u32 = 8;
    pub const FILTER_NEAREST: u32 = 0x10;
    pub const FILTER_LINEAR: u32 = 0x20;
}

/// What the CL constants of a format have above the byte that a descriptor keeps.
pub const CONSTANT_BASE: u32 = 0x1000;

/// The handles by which a GPU's texture units filter a 2D image linearly. Each gives its channels in memory order.
#[derive(Clone, Copy, Debug)]
pub struct Textures {
    /// It takes coordinates in pixels.
    pub clamp_to_edge: u64,
    /// The same, with a border of zeros.
    pub clamp: u64,
    /// It takes normalized coordinates.
    pub repeat: u64,
}

impl Textures {
    pub fn to_bytes(&self) -> Vec<u8> {
        [self.clamp_to_edge, self.clamp, self.repeat].into_iter().flat_map(u64::to_le_bytes).collect()
    }
}

/// What an image argument points to, in device memory aligned to 8 bytes. It does not change during a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Descriptor {
    /// The device address of the first pixel. It and the pitches are multiples of the pixel's size, unless the device
    /// is a CPU.
    pub data: u64,
    pub row_pitch: u64,
    /// The distance between the slices of a 3D image, or between the layers of a 1D or 2D array.
    pub slice_pitch: u64,
    /// Width, height, and depth or layers, each 1 where it is unused. A 1D array is `[width, 1, layers]`.
    pub extent: [u32; 3],
    /// As [`Descriptor::constant`] gives it.
    format: u32,
}

impl Descriptor {
    pub const SIZE: usize = size_of::<Self>();
    pub const FORMAT_OFFSET: usize = std::mem::offset_of!(Self, format);
    /// Some pixel's offset does not fit in an `int`.
    const LARGE: u32 = 1 << 16;
    /// [`Textures`] follow the descriptor.
    const HAS_TEXTURES: u32 = 1 << 17;

    pub fn new(data: u64, format: Format, extent: [u32; 3], row_pitch: u64, slice_pitch: u64) -> Self {
        let steps = extent.into_iter().zip([format.pixel_size() as u64, row_pitch, slice_pitch]);
        let last: u64 = steps.map(|(count, step)| u64::from(count.saturating_sub(1)) * step).sum();
        let large = if last >= crate::SMALL_LIMIT { Self::LARGE } else { 0 };
        let format = format.order as u32 & 0xff | (format.channel_type as u32 & 0xff) << 8 | large;
        Self { data, row_pitch, slice_pitch, extent, format }
    }

    /// The image's entry in [`crate::Variant::constants`]. It does not depend on `data`.
    pub fn constant(&self) -> u64 {
        self.format.into()
    }

    /// Whether an image's entry in [`crate::Variant::constants`] says that it has [`Textures`].
    pub fn has_textures(constant: u64) -> bool {
        constant & u64::from(Self::HAS_TEXTURES) != 0
    }

    /// The same, for a place where [`Textures`] follow it.
    pub fn with_textures(self) -> Self {
        Self { format: self.format | Self::HAS_TEXTURES, ..self }
    }

    pub fn format(&self) -> Option<Format> {
        let [order, channel_type] = [0, 8].map(|shift| CONSTANT_BASE | self.format >> shift & 0xff);
        Format::from_cl(order, channel_type)
    }

    pub fn to_bytes(&self) -> [u8; Self::SIZE] {
        let wide = [self.data, self.row_pitch, self.slice_pitch].into_iter().flat_map(u64::to_le_bytes);
        let narrow = self.extent.into_iter().chain([self.format]).flat_map(u32::to_le_bytes);
        let mut bytes = wide.chain(narrow);
        std::array::from_fn(|_| bytes.next().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pixel(order: ChannelOrder, channel_type: ChannelType, color: [f32; 4]) -> Vec<u8> {
        Format { order, channel_type }.pixel(color.map(f32::to_bits))
    }

    #[test]
    fn a_fill_colour_is_ordered_rounded_and_clamped() {
        assert_eq!(pixel(ChannelOrder::Bgra, ChannelType::Unorm8, [2.0, 0.5, -1.0, f32::NAN]), [0, 128, 255, 0]);
        assert_eq!(pixel(ChannelOrder::A, ChannelType::Half, [0.0, 0.0, 0.0, 1.0]), [0x00, 0x3c]);
        assert_eq!(pixel(ChannelOrder::Rgb, ChannelType::Unorm565, [1.0, 0.0, 1.0, 0.0]), [0x1f, 0xf8]);
        assert_eq!(pixel(ChannelOrder::Srgba, ChannelType::Unorm8, [0.5; 4]), [188, 188, 188, 128]);
    }

    #[test]
    fn every_pixel_has_its_format_s_size() {
        assert!(Format::all().all(|format| format.pixel([0; 4]).len() == format.pixel_size()));
    }

    #[test]
    fn an_image_past_two_gibibytes_has_its_own_constant() {
        let format = Format { order: ChannelOrder::Rgba, channel_type: ChannelType::Float };
        let constant = |height| Descriptor::new(0, format, [16384, height, 1], 1 << 18, 0).constant();
        assert_eq!(constant(1), constant(4096));
        assert_ne!(constant(1), constant(16384));
    }
}
