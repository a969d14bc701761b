//! Texture objects over an image's linear memory, for linear filtering.

use weft_abi::image::{self, ChannelOrder, ChannelType, Descriptor, Format};
use weft_device::Textures;

use crate::{
    api::{AddressMode, ArrayFormat, Attribute, PitchedResource, TextureSettings},
    gpu::Gpu,
};

/// What a GPU asks of a texture in linear memory.
pub struct TextureLimits {
    alignment: u64,
    pitch_alignment: u64,
    max_extent: [u32; 2],
    max_pitch: u64,
}

impl TextureLimits {
    pub fn new(ask: impl Fn(Attribute) -> u32) -> Self {
        Self {
            alignment: ask(Attribute::TextureAlignment).into(),
            pitch_alignment: ask(Attribute::TexturePitchAlignment).into(),
            max_extent: [Attribute::MaxLinearTextureWidth, Attribute::MaxLinearTextureHeight].map(&ask),
            max_pitch: ask(Attribute::MaxLinearTexturePitch).into(),
        }
    }

    fn allow(&self, image: &Descriptor) -> bool {
        image.data.is_multiple_of(self.alignment)
            && image.row_pitch.is_multiple_of(self.pitch_alignment)
            && image.row_pitch <= self.max_pitch
            && image.extent.into_iter().zip(self.max_extent).all(|(size, most)| size <= most)
    }
}

/// `None` for integers, which are not filtered, and for the packed and sRGB pixels.
fn array_format(format: Format) -> Option<ArrayFormat> {
    match format.channel_type {
        _ if format.order == ChannelOrder::Srgba => None,
        ChannelType::Unorm8 => Some(ArrayFormat::Unsigned8),
        ChannelType::Unorm16 => Some(ArrayFormat::Unsigned16),
        ChannelType::Snorm8 => Some(ArrayFormat::Signed8),
        ChannelType::Snorm16 => Some(ArrayFormat::Signed16),
        ChannelType::Half => Some(ArrayFormat::Half),
        ChannelType::Float => Some(ArrayFormat::Float),
        _ => None,
    }
}

struct TextureObject {
    gpu: &'static Gpu,
    handle: u64,
}

impl TextureObject {
    fn new(gpu: &'static Gpu, resource: &PitchedResource, mode: AddressMode) -> Option<Self> {
        let cuda = gpu.enter().ok()?;
        let settings = TextureSettings::linear(mode);
        // SAFETY: the descriptions and the answer's place are valid, and no view is asked for.
        let made =
            cuda.get("make a texture", |handle| unsafe { (cuda.create_texture)(handle, resource, &settings, 0) });
        let handle = made.inspect_err(|error| tracing::debug!("an image is filtered in software: {error}")).ok()?;
        Some(Self { gpu, handle })
    }
}

impl Drop for TextureObject {
    fn drop(&mut self) {
        if let Ok(cuda) = self.gpu.enter() {
            // SAFETY: the object is live, and the launches that used it have ended.
            let _ = unsafe { (cuda.destroy_texture)(self.handle) };
        }
    }
}

pub struct CudaTextures {
    clamp_to_edge: TextureObject,
    clamp: TextureObject,
    repeat: TextureObject,
}

impl CudaTextures {
    pub fn new(gpu: &'static Gpu, image: &Descriptor) -> Option<Self> {
        // A pointer that no argument shows may write any other memory.
        if !gpu.texture_limits.allow(image) || !gpu.blocks.is_on_device(image.data) {
            return None;
        }
        let format = image.format()?;
        let [width, height, _] = image.extent;
        let resource = PitchedResource::new(
            image.data,
            array_format(format)?,
            format.channels(),
            [width, height],
            image.row_pitch,
        );
        Some(Self {
            clamp_to_edge: TextureObject::new(gpu, &resource, AddressMode::Clamp)?,
            clamp: TextureObject::new(gpu, &resource, AddressMode::Border)?,
            repeat: TextureObject::new(gpu, &resource, AddressMode::Wrap)?,
        })
    }
}

impl Textures for CudaTextures {
    fn handles(&self) -> image::Textures {
        image::Textures {
            clamp_to_edge: self.clamp_to_edge.handle,
            clamp: self.clamp.handle,
            repeat: self.repeat.handle,
        }
    }
}
