//! Reads, writes, copies and fills of images.

use std::sync::Arc;

use crate::region::Region;
use crate::work::host_place;
use crate::{Image, Memory, Rectangle, Result, Work, ensure};

impl Work<'_> {
    pub(super) fn image<'m>(&self, memory: &'m Memory) -> Result<&'m Image> {
        self.queue.context.check_owns(memory)?;
        let (image, device) = (memory.as_image()?, &self.queue.device);
        ensure!(device.has_images(), CL_INVALID_OPERATION, "{} has no images", device.name());
        Ok(image)
    }

    /// Reads or writes, as `writes` says. The rectangle has the origin in the image, and the pitches on the host.
    pub fn transfer_image(
        &mut self,
        memory: &Arc<Memory>,
        rectangle: Rectangle,
        extent: [u64; 3],
        host: u64,
        writes: bool,
    ) -> Result<()> {
        let image = self.image(memory)?;
        let region = image.region(rectangle.origin, extent)?;
        let host = image.host_side(&region, host_place(host)?, rectangle.row_pitch, rectangle.slice_pitch)?;
        if writes { self.upload(memory, &region, host) } else { self.download(memory, &region, host) }
    }

    /// Each side is an image and an origin.
    pub fn copy_image(
        &mut self,
        source: (&Arc<Memory>, [u64; 3]),
        target: (&Arc<Memory>, [u64; 3]),
        extent: [u64; 3],
    ) -> Result<()> {
        let (from, to) = (self.image(source.0)?, self.image(target.0)?);
        ensure!(from.format == to.format, CL_IMAGE_FORMAT_MISMATCH, "{:?} is not {:?}", from.format, to.format);
        let (mut from, mut to) = (from.region(source.1, extent)?, to.region(target.1, extent)?);
        if from.extent != to.extent {
            // One is a 1D array, whose layers pair with the other's rows.
            for region in [&mut from, &mut to].into_iter().filter(|region| region.extent[2] > 1) {
                let [width, _, layers] = region.extent;
                (region.row_pitch, region.extent) = (region.slice_pitch, [width, layers, 1]);
            }
        }
        self.copy((source.0, from), (target.0, to))
    }

    /// Copies pixels to or, if `to_image`, from a buffer, where they lie without gaps from an offset on.
    pub fn copy_pixels(
        &mut self,
        (memory, origin): (&Arc<Memory>, [u64; 3]),
        (buffer, offset): (&Arc<Memory>, u64),
        extent: [u64; 3],
        to_image: bool,
    ) -> Result<()> {
        let image = self.image(memory)?;
        let is_its_buffer = memory.parent.as_ref().is_some_and(|parent| Arc::ptr_eq(parent, buffer));
        ensure!(!is_its_buffer, CL_INVALID_MEM_OBJECT, "the image was made over that same buffer");
        let pixels = image.region(origin, extent)?;
        let extent @ [width, rows, slices] = pixels.extent;
        self.range(buffer, offset, width * rows * slices)?;
        let bytes = Region { offset, row_pitch: width, slice_pitch: width * rows, extent };
        if to_image {
            self.copy((buffer, bytes), (memory, pixels))
        } else {
            self.copy((memory, pixels), (buffer, bytes))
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
        let target = self.side(memory, &region, true)?;
        self.fill(target, region.extent, &image.format.pixel(color));
        Ok(())
    }
}
