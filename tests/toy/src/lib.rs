//! The smallest back end that runs a kernel: one thread that takes groups of one work-item, in the host's memory.

use std::sync::Arc;

use weft_abi::cpu::{self, Entry, Geometry, Image};
use weft_device::*;
use weft_os::memory::Mapping;
use weft_program::{CpuTarget, Feature};
use weft_tiering::{Cache, Source};

pub fn devices() -> Vec<Arc<dyn Device>> {
    vec![Arc::new(Toy(Capabilities {
        kind: Kind::Cpu,
        name: "Toy".into(),
        vendor: "Weft".into(),
        vendor_id: 0,
        uuid: [0; 16],
        pci: None,
        nvidia: None,
        compute_units: 1,
        clock_mhz: 0,
        partitions: false,
        timer_resolution: 1,
        memory_model: MemoryModel::Host,
        svm: weft_device::Svm::None,
        usm: weft_device::Usm::None,
        global_memory_size: 1 << 30,
        max_allocation_size: 1 << 28,
        max_constant_size: 1 << 16,
        cache_size: 0,
        cache_line_size: 0,
        local_memory_size: 0,
        dedicated_local_memory: false,
        max_argument_size: 1024,
        built_in_kernels: Vec::new(),
        bound_allocations: None,
        max_group_size: 1,
        max_group_extent: [1; 3],
        preferred_group_multiple: 1,
        vector_widths: VectorWidths::SCALAR,
        sub_group_sizes: Vec::new(),
        denormals: true,
        half_denormals: true,
        correctly_rounded_divide: true,
        fast_dot_products: [false; 3],
        language: weft_program::Capabilities::new(&[Feature::Integers]),
    }))]
}

struct Toy(Capabilities);

fn refused(error: std::io::Error) -> Error {
    Error::new(ErrorKind::Resources, error.to_string())
}

impl Device for Toy {
    fn capabilities(&self) -> &Capabilities {
        &self.0
    }

    fn allocate(&self, size: u64, _: Placement) -> Result<Box<dyn Allocation>> {
        Ok(Box::new(HostMemory::new(size)?))
    }

    fn load(&self, program: &weft_program::Program) -> Result<Box<dyn Program>> {
        Ok(Box::new(ToyProgram(program.clone())))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        // SAFETY: the stream runs a command while its submitter keeps all that it names.
        Ok(Box::new(ThreadStream::start("toy", 8 << 20, |command| unsafe { run(command) })?))
    }
}

struct ToyProgram(weft_program::Program);

impl Program for ToyProgram {
    fn kernel(&self, description: &weft_program::Kernel) -> Result<Box<dyn Kernel>> {
        Ok(Box::new(ToyKernel { source: Source::new(&self.0, description), code: Cache::default() }))
    }
}

struct ToyKernel {
    source: Arc<Source>,
    code: Cache<Loaded, 1>,
}

struct Loaded {
    image: Image,
    pages: Mapping,
}

impl ToyKernel {
    fn load(&self) -> Result<Loaded> {
        let variant = weft_abi::Variant { large: true, ..Default::default() };
        let image = self.source.generate(&CpuTarget::host(), &variant)?.code;
        if !matches!(image.geometry, Geometry::Items { .. }) {
            return Err(self.source.failure("the toy has no groups"));
        }
        let mut pages = Mapping::for_code(image.bytes.len()).map_err(refused)?;
        // SAFETY: the mapping is new, writable and that long.
        let place = unsafe { std::slice::from_raw_parts_mut(pages.start(), image.bytes.len()) };
        image.copy_to(place, pages.start() as u64).map_err(refused)?;
        pages.seal().map_err(refused)?;
        Ok(Loaded { image, pages })
    }
}

impl Kernel for ToyKernel {
    fn limits(&self) -> Result<KernelLimits> {
        let private_size = self.source.description.private_size;
        Ok(KernelLimits { max_group_size: 1, preferred_group_multiple: 1, private_size, sub_group_size: 0 })
    }

    fn choose_group(&self, _: [u64; 3]) -> [u32; 3] {
        [1; 3]
    }

    fn prepare(&self, _: &Grid, _: &Specialization) -> Result<Code> {
        Ok(self.code.find_or_make(|_| true, || self.load())?)
    }
}

/// # Safety
/// As for [`Stream::submit`].
unsafe fn run(command: Command) -> Result<()> {
    match command {
        Command::Marker => {}
        Command::Call(function) => function(),
        Command::Replay(_) => unreachable!("the toy records nothing"),
        // SAFETY: the caller's promise.
        Command::Transfer(transfer) => unsafe { transfer.run_on_host() },
        // SAFETY: the caller's promise.
        Command::Fill(fill) => unsafe { fill.run_on_host() },
        Command::Launch(Launch { code, grid, arguments, printf, globals, .. }) => {
            let Loaded { image, pages } = code.downcast_ref().expect("the code is this device's");
            let aligned = HostMemory::new(arguments.len() as u64)?;
            let launch = cpu::Launch {
                dimensions: grid.dimensions.into(),
                global_offset: grid.offset,
                global_size: grid.global,
                local_size: [1; 3],
                enqueued_local_size: [1; 3],
                group_count: grid.global,
                printf,
                globals,
                checker: 0,
            };
            let range = cpu::Range { start: [0; 3], end: grid.global };
            // SAFETY: the image has an `Entry` there, and code without groups needs no scratch or local memory.
            unsafe {
                aligned.as_ptr().copy_from(arguments.as_ptr(), arguments.len());
                let entry = std::mem::transmute::<*mut u8, Entry>(pages.start().add(image.entry as usize));
                entry(aligned.as_ptr(), &launch, &range, std::ptr::null_mut(), std::ptr::null_mut());
            }
        }
    }
    Ok(())
}
