//! Boxes of one image, and of the buffer beneath it, on three devices, against a plain array.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use fastrand::Rng;
use weft_tests::sys::*;
use weft_tests::{Owned, check, create};

use crate::calls::{enqueue, memory, wait};
use crate::cluster::{Cluster, advanced, with_sound_servers};

const WIDTH: usize = 24;
const HEIGHT: usize = 16;
const PIXELS: usize = WIDTH * HEIGHT;

#[derive(Clone, Copy, Debug)]
struct Tile {
    origin: [usize; 3],
    region: [usize; 3],
}

impl Tile {
    fn random(random: &mut Rng) -> Self {
        let width = if random.u8(..8) == 0 { WIDTH } else { random.usize(1..=WIDTH / 2) };
        Self::placed([width, random.usize(1..=HEIGHT / 2), 1], random)
    }

    fn placed(region: [usize; 3], random: &mut Rng) -> Self {
        Self { origin: [random.usize(..=WIDTH - region[0]), random.usize(..=HEIGHT - region[1]), 0], region }
    }

    /// The index in the image of each pixel, row by row.
    fn pixels(self) -> impl Iterator<Item = usize> {
        let [x, y, _] = self.origin;
        (y..y + self.region[1]).flat_map(move |y| (x..x + self.region[0]).map(move |x| y * WIDTH + x))
    }

    fn overlaps(self, other: Self) -> bool {
        self.pixels().any(|pixel| other.pixels().any(|theirs| theirs == pixel))
    }
}

struct Mapping {
    tile: Tile,
    /// Where the image's first pixel would be.
    base: *mut u32,
    writes: bool,
}

struct Trial<'a> {
    cluster: &'a Cluster,
    buffer: Owned,
    image: Owned,
    model: Vec<u32>,
    random: Rng,
    mappings: Vec<Mapping>,
    /// Commands that nothing has waited for, each with a tile that it uses and the memory that it reads.
    running: Vec<(Tile, Owned, Vec<u32>)>,
}

impl Trial<'_> {
    fn queue(&mut self) -> cl_command_queue {
        self.cluster.queues[self.random.usize(..3)].raw()
    }

    /// Says whether no mapping is in a tile's way, and waits for the commands that are.
    fn claim(&mut self, tile: Tile) -> bool {
        self.running.extract_if(.., |(other, ..)| other.overlaps(tile)).for_each(|(_, event, _)| check(wait(&event)));
        !self.mappings.iter().any(|mapping| mapping.tile.overlaps(tile))
    }

    fn write(&mut self, tile: Tile) {
        let pixels: Vec<_> = tile.pixels().map(|_| self.random.u32(..)).collect();
        tile.pixels().zip(&pixels).for_each(|(index, &pixel)| self.model[index] = pixel);
        let (queue, image, host) = (self.queue(), self.image.raw(), pixels.as_ptr().cast_mut().cast());
        let (origin, region) = (tile.origin.as_ptr(), tile.region.as_ptr());
        let event = enqueue(&[], |count, list, event| unsafe {
            clEnqueueWriteImage(queue, image, CL_FALSE, origin, region, 0, 0, host, count, list, event)
        });
        self.running.push((tile, event.unwrap(), pixels));
    }

    fn fill(&mut self, tile: Tile) {
        let color = [self.random.u32(..); 4];
        tile.pixels().for_each(|index| self.model[index] = color[0]);
        let (queue, image, color) = (self.queue(), self.image.raw(), color.as_ptr().cast());
        let event = enqueue(&[], |count, list, event| unsafe {
            clEnqueueFillImage(queue, image, color, tile.origin.as_ptr(), tile.region.as_ptr(), count, list, event)
        });
        self.running.push((tile, event.unwrap(), Vec::new()));
    }

    fn copy(&mut self, source: Tile) {
        let target = Tile::placed(source.region, &mut self.random);
        if target.overlaps(source) || !self.claim(target) {
            return;
        }
        source.pixels().zip(target.pixels()).for_each(|(from, to)| self.model[to] = self.model[from]);
        let (queue, image) = (self.queue(), self.image.raw());
        let (from, to, region) = (source.origin.as_ptr(), target.origin.as_ptr(), source.region.as_ptr());
        let event = enqueue(&[], |count, list, event| unsafe {
            clEnqueueCopyImage(queue, image, image, from, to, region, count, list, event)
        });
        check(wait(&event.unwrap()));
    }

    /// Through the buffer.
    fn read(&mut self, tile: Tile) {
        let mut pixels = vec![0u32; tile.pixels().count()];
        let in_bytes = |[x, y, z]: [usize; 3]| [4 * x, y, z];
        let (origin, region, corner) = (in_bytes(tile.origin), in_bytes(tile.region), [0; 3]);
        let (at, region, corner) = (origin.as_ptr(), region.as_ptr(), corner.as_ptr());
        let (queue, buffer, host) = (self.queue(), self.buffer.raw(), pixels.as_mut_ptr().cast());
        check(unsafe {
            clEnqueueReadBufferRect(
                queue,
                buffer,
                1,
                at,
                corner,
                region,
                4 * WIDTH,
                0,
                0,
                0,
                host,
                0,
                null(),
                null_mut(),
            )
        });
        assert_eq!(pixels, Vec::from_iter(tile.pixels().map(|index| self.model[index])), "{tile:?}");
    }

    fn map(&mut self, tile: Tile) {
        let flags = [CL_MAP_READ, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION][self.random.usize(..3)];
        let (queue, image, mut pitch) = (self.queue(), self.image.raw(), 0);
        let (at, region) = (tile.origin.as_ptr(), tile.region.as_ptr());
        let start = create(|code| unsafe {
            clEnqueueMapImage(queue, image, 1, flags, at, region, &mut pitch, null_mut(), 0, null(), null_mut(), code)
        });
        assert_eq!(pitch, 4 * WIDTH);
        let base = start.unwrap().cast::<u32>().wrapping_sub(tile.origin[1] * WIDTH + tile.origin[0]);
        for index in tile.pixels() {
            let pixel = unsafe { &mut *base.wrapping_add(index) };
            assert!(flags == CL_MAP_WRITE_INVALIDATE_REGION || *pixel == self.model[index], "{tile:?}");
            if flags != CL_MAP_READ {
                self.model[index] = self.random.u32(..);
                *pixel = self.model[index];
            }
        }
        self.mappings.push(Mapping { tile, base, writes: flags != CL_MAP_READ });
    }

    fn unmap(&mut self) {
        let Mapping { tile, base, writes } = self.mappings.swap_remove(self.random.usize(..self.mappings.len()));
        let is_intact = tile.pixels().all(|index| unsafe { *base.wrapping_add(index) } == self.model[index]);
        assert!(is_intact, "{tile:?}, written: {writes}");
        let (queue, image) = (self.queue(), self.image.raw());
        let start = base.wrapping_add(tile.origin[1] * WIDTH + tile.origin[0]).cast();
        let event = enqueue(&[], |count, list, event| unsafe {
            clEnqueueUnmapMemObject(queue, image, start, count, list, event)
        });
        self.running.push((tile, event.unwrap(), Vec::new()));
    }

    /// Unmaps and waits for everything, and has a kernel change every pixel.
    fn launch(&mut self) {
        while !self.mappings.is_empty() {
            self.unmap();
        }
        self.running.drain(..).for_each(|(_, event, _)| check(wait(&event)));
        check(wait(&self.cluster.advance(self.random.usize(..3), &self.buffer, PIXELS, 1, &[]).unwrap()));
        self.model.iter_mut().for_each(|pixel| *pixel = advanced(*pixel, 1));
    }

    fn step(&mut self) {
        let tile = Tile::random(&mut self.random);
        match self.random.u8(..41) {
            40 => self.launch(),
            0..8 if !self.mappings.is_empty() => self.unmap(),
            _ if !self.claim(tile) => {}
            0..16 => self.map(tile),
            16..22 => self.write(tile),
            22..28 => self.fill(tile),
            28..32 => self.copy(tile),
            _ => self.read(tile),
        }
    }
}

#[test]
fn random_boxes_and_maps_on_random_devices_agree_with_a_model() {
    with_sound_servers(2).run(|| {
        let cluster = Cluster::new();
        let context = cluster.context.raw();
        for (seed, flags) in (0..12).zip([0, CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR].into_iter().cycle()) {
            let model = if flags == 0 { vec![0; PIXELS] } else { Vec::from_iter(0..PIXELS as u32) };
            let mut initial = model.clone();
            let host: *mut c_void = if flags == 0 { null_mut() } else { initial.as_mut_ptr().cast() };
            let buffer = memory(|code| unsafe { clCreateBuffer(context, flags, 4 * PIXELS, host, code) }).unwrap();
            let description = cl_image_desc {
                image_type: CL_MEM_OBJECT_IMAGE2D,
                image_width: WIDTH,
                image_height: HEIGHT,
                buffer: buffer.raw(),
                ..unsafe { std::mem::zeroed() }
            };
            let format = [CL_R, CL_UNSIGNED_INT32];
            let format = format.as_ptr().cast();
            let image = memory(|code| unsafe { clCreateImage(context, 0, format, &description, null_mut(), code) });
            let (image, random, mappings, running) = (image.unwrap(), Rng::with_seed(seed), Vec::new(), Vec::new());
            let mut trial = Trial { cluster: &cluster, buffer, image, model, random, mappings, running };
            (0..400).for_each(|_| trial.step());
            trial.launch();
            trial.read(Tile { origin: [0; 3], region: [WIDTH, HEIGHT, 1] });
        }
    });
}
