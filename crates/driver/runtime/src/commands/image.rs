//! Reads, writes, copies and fills of images.

use std::sync::Arc;

use crate::builder::host_place;
use crate::region::Region;
use crate::{CommandBuilder, Direction, Image, Memory, Rectangle, Result, ensure};

impl CommandBuilder<'_> {
    pub(super) fn image<'m>(&self, memory: &'m Memory) -> Result<&'m Image> {
        self.queue.context.check_owns(memory)?;
        let image = memory.as_image()?;
        let device = &self.queue.device;
        ensure!(device.has_images(), CL_INVALID_OPERATION, "{} has no images", device.name());
        Ok(image)
    }

    /// The rectangle has the origin in the image, and the pitches on the host.
    ///
    /// # Safety
    /// Unless `host` is null, the command must be free to use the pixels that those pitches place there until it ends.
    pub unsafe fn transfer_image(
        &mut self,
        direction: Direction,
        memory: &Arc<Memory>,
        rectangle: Rectangle,
        extent: [u64; 3],
        host: u64,
    ) -> Result<()> {
        let image = self.image(memory)?;
        let region = image.region(rectangle.origin, extent)?;
        let host = image.host_side(&region, host_place(host)?, rectangle.row_pitch, rectangle.slice_pitch)?;
        // SAFETY: the caller vouches for those pixels, which are as many as the region's.
        unsafe { self.transfer_region(direction, memory, &region, host) }
    }

    pub fn copy_image(
        &mut self,
        source: &Arc<Memory>,
        source_origin: [u64; 3],
        target: &Arc<Memory>,
        target_origin: [u64; 3],
        extent: [u64; 3],
    ) -> Result<()> {
        let source_image = self.image(source)?;
        let target_image = self.image(target)?;
        let source_format = source_image.format;
        let target_format = target_image.format;
        ensure!(
            source_format == target_format,
            CL_IMAGE_FORMAT_MISMATCH,
            "one image has {source_format}, and the other {target_format}"
        );
        let mut from = source_image.region(source_origin, extent)?;
        let mut to = target_image.region(target_origin, extent)?;
        if from.extent != to.extent {
            // One is a 1D array, whose layers pair with the other's rows.
            for region in [&mut from, &mut to].into_iter().filter(|region| region.extent[2] > 1) {
                let [width, _, layers] = region.extent;
                region.row_pitch = region.slice_pitch;
                region.extent = [width, layers, 1];
            }
        }
        self.copy(source, from, target, to)
    }

    /// Reads an image's pixels into a buffer, or writes them from it. There they lie without gaps from an offset on.
    pub fn copy_pixels(
        &mut self,
        direction: Direction,
        memory: &Arc<Memory>,
        origin: [u64; 3],
        extent: [u64; 3],
        buffer: &Arc<Memory>,
        offset: u64,
    ) -> Result<()> {
        let image = self.image(memory)?;
        let is_its_buffer = memory.parent.as_ref().is_some_and(|parent| Arc::ptr_eq(parent, buffer));
        ensure!(!is_its_buffer, CL_INVALID_MEM_OBJECT, "the image was made over that same buffer");
        let pixels = image.region(origin, extent)?;
        let extent @ [width, rows, slices] = pixels.extent;
        self.range(buffer, offset, width * rows * slices)?;
        let bytes = Region { offset, row_pitch: width, slice_pitch: width * rows, extent };
        match direction {
            Direction::Read => self.copy(memory, pixels, buffer, bytes),
            Direction::Write => self.copy(buffer, bytes, memory, pixels),
        }
    }

    /// The colour is the bits of four floats or integers.
    pub fn fill_image(
        &mut self,
        memory: &Arc<Memory>,
        color: [u32; 4],
        origin: [u64; 3],
        extent: [u64; 3],
    ) -> Result<()> {
        let image = self.image(memory)?;
        let region = image.region(origin, extent)?;
        let target = self.use_region(memory, &region, Direction::Write)?;
        let pixel = weft_os::float::in_default_environment(|| image.format.pixel(color));
        // SAFETY: the command keeps the image.
        unsafe { self.fill(target, region.extent, &pixel) };
        Ok(())
    }
}
