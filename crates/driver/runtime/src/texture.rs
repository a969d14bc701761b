//! A second descriptor of an image, for the launches that have a GPU's texture units filter it.
//!
//! The handles lie behind the descriptor and not among the arguments. So they live as long as the image, and a launch
//! that is replayed finds those of whatever image it is then given.

use weft_abi::image::Descriptor;
use weft_device::{Allocation, Textures};

use crate::Result;
use crate::domain::MemoryDomain;

pub(crate) struct TexturedDescriptor {
    allocation: Box<dyn Allocation>,
    _textures: Box<dyn Textures>,
}

impl TexturedDescriptor {
    /// `None` if the device's texture units cannot take the image.
    pub fn new(domain: &MemoryDomain, descriptor: &Descriptor) -> Result<Option<Self>> {
        let Some(textures) = domain.device.back_end.create_textures(descriptor) else { return Ok(None) };
        let mut bytes = descriptor.with_textures().to_bytes().to_vec();
        bytes.extend(textures.handles().to_bytes());
        Ok(Some(Self { allocation: domain.place(&bytes)?, _textures: textures }))
    }

    pub fn address(&self) -> u64 {
        self.allocation.address()
    }
}
