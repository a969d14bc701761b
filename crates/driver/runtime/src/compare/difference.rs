//! Where two results differ, as one view sees them.

use super::element::{Number, bits_of};
use super::footprint::View;

/// Equal runs of this many bytes are passed over at once.
const BLOCK: usize = 4096;

pub struct Difference {
    /// The bytes from the view's origin to the first lane that differs.
    offset: i64,
    /// That lane in each result.
    pub values: [u64; 2],
    /// The elements that differ.
    pub count: u64,
}

impl Difference {
    /// Both slices hold the bytes of the view.
    pub fn find(view: &View, first: &[u8], second: &[u8]) -> Option<Self> {
        let element = view.element;
        let size = element.size as i64;
        let origin = (view.origin - view.bytes.start) as i64;
        let blocks = first.chunks(BLOCK).zip(second.chunks(BLOCK)).enumerate();
        let unequal_blocks = blocks.filter(|(_, (ours, theirs))| ours != theirs);
        let places = unequal_blocks.flat_map(|(index, (ours, _))| index * BLOCK..index * BLOCK + ours.len());

        let mut found: Option<Self> = None;
        let mut last_counted = None;
        for place in places.filter(|&place| first[place] != second[place]) {
            let lane = (place as i64 - origin).div_euclid(size);
            let index = lane.div_euclid(element.stride as i64);
            let is_padding = lane.rem_euclid(element.stride as i64) >= element.lanes as i64;
            if is_padding || last_counted == Some(index) {
                continue;
            }
            // The view may start or end within a lane.
            let start = origin + lane * size;
            let bytes = start.max(0) as usize..first.len().min((start + size) as usize);
            let values = [bits_of(&first[bytes.clone()]), bits_of(&second[bytes])];
            if !element.agree(values[0], values[1]) {
                found.get_or_insert(Self { offset: lane * size, values, count: 0 }).count += 1;
                last_counted = Some(index);
            }
        }
        found
    }

    /// Names the first lane that differs.
    pub fn place(&self, view: &View) -> String {
        let element = view.element;
        let element_size = (element.size * element.stride) as i64;
        let lane = self.offset.rem_euclid(element_size) / element.size as i64;
        if let Some(image) = &view.image {
            let offset = self.offset as u64;
            let z = offset / image.slice_pitch;
            let in_slice = offset % image.slice_pitch;
            let y = in_slice / image.row_pitch;
            let x = in_slice % image.row_pitch / element_size as u64;
            return format!("pixel ({x}, {y}, {z}), channel {lane}");
        }
        let index = self.offset.div_euclid(element_size);
        match (element.number, element.lanes) {
            (Number::Unknown, _) => format!("the word at byte {}", self.offset),
            (_, 1) => format!("element {index}"),
            _ => format!("element {index}, lane {lane}"),
        }
    }
}
