//! The device, and its partitions.

use std::sync::Arc;

use weft_device::{
    Allocation, Capabilities, Device, HUGE_PAGE, Hints, HostMemory, Kind, Level, MemoryModel, Placement, Program,
    Result, Step, Stream, Svm, Usm, VectorWidths,
};
use weft_os::fork::PerProcess;
use weft_os::numa;
use weft_os::processor::{self, Identity};
use weft_program::Feature;

use crate::{
    executor::Executor,
    kernel::{CpuProgram, MAX_GROUP_SIZE, SUB_GROUP_SIZE},
    recording::Recording,
    scheduler::{CpuStream, MAX_THREADS, Pool, Team, Topology},
};

const FEATURES: &[Feature] = &[
    Feature::Integers,
    Feature::AtomicOrders,
    Feature::AllDevicesScope,
    Feature::GenericAddressSpace,
    Feature::ProgramScopeVariables,
    Feature::Images,
    Feature::Half,
    Feature::Double,
    Feature::LongAtomics,
    Feature::HalfAtomics,
    Feature::FloatAtomics,
    Feature::DoubleAtomics,
    Feature::SubGroups,
    Feature::IntelSubGroups,
    Feature::WorkGroupFunctions,
    Feature::DeviceClock,
    Feature::SubGroupClock,
];

pub struct Cpu {
    capabilities: Capabilities,
    /// Those of the whole device, also in a partition.
    threads: usize,
    cores: usize,
}

impl Cpu {
    pub fn new() -> Self {
        let cores = weft_os::thread::permitted_cores();
        let threads = weft_settings::get().cpu_threads.unwrap_or(cores).min(MAX_THREADS);
        Self { capabilities: describe(threads as u32), threads, cores }
    }

    /// Partitions share it. A forked child has none of its parent's workers.
    fn pool(&self) -> Arc<Pool> {
        static POOL: PerProcess<Arc<Pool>> = PerProcess::new();
        POOL.get_or_init(|| Arc::new(Pool::new(Topology::new(self.threads, numa::nodes()), self.cores))).clone()
    }

    /// Puts each part of a large allocation on the node whose threads have that part of a launch. Otherwise all of it
    /// would lie with the one thread that first fills it.
    fn place(&self, memory: &HostMemory, size: usize) {
        if size < 2 * HUGE_PAGE {
            return;
        }
        let pool = self.pool();
        let nodes = pool.topology.nodes().len();
        if nodes > 1 && size >= nodes * HUGE_PAGE && !numa::has_memory_policy() {
            let start = memory.as_ptr() as usize;
            for (node, part) in pool.topology.spread(size, HUGE_PAGE) {
                node.prefer_for(start + part.start..start + part.end);
            }
        }
    }
}

fn describe(compute_units: u32) -> Capabilities {
    let Identity { name, vendor, vendor_id, clock_mhz } = Identity::read();
    let (cache_size, cache_line_size) = processor::cache();
    let memory = weft_os::memory::permitted().min(weft_settings::get().cpu_memory.unwrap_or(u64::MAX));
    let mut uuid = *b"weft-cpu-device\0";
    uuid[12..].copy_from_slice(&vendor_id.to_le_bytes());
    Capabilities {
        kind: Kind::Cpu,
        name,
        vendor,
        vendor_id,
        uuid,
        pci: None,
        nvidia: None,
        compute_units,
        clock_mhz,
        partitions: true,
        timer_resolution: weft_os::clock::resolution(),
        memory_model: MemoryModel::Host,
        svm: Svm::System,
        usm: Usm::Unified,
        global_memory_size: memory,
        max_allocation_size: (memory / 2).next_multiple_of(1 << 20),
        max_constant_size: 16 << 20,
        cache_size,
        cache_line_size,
        local_memory_size: 256 << 10,
        dedicated_local_memory: false,
        max_argument_size: 4096,
        built_in_kernels: Vec::new(),
        bound_allocations: None,
        max_group_size: MAX_GROUP_SIZE,
        max_group_extent: [MAX_GROUP_SIZE; 3],
        preferred_group_multiple: SUB_GROUP_SIZE,
        // A work-item is one lane, as on a GPU. Programs that widen their kernels on this advice only get larger code.
        vector_widths: VectorWidths::SCALAR,
        sub_group_sizes: vec![8, 16, 32, 64],
        denormals: true,
        half_denormals: true,
        correctly_rounded_divide: true,
        fast_dot_products: [weft_program::CpuTarget::host().has_dot(); 3],
        language: weft_program::Capabilities::new(FEATURES),
    }
}

impl Device for Cpu {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn allocate(&self, size: u64, _: Placement) -> Result<Box<dyn Allocation>> {
        let memory = HostMemory::new(size)?;
        self.place(&memory, size as usize);
        Ok(Box::new(memory))
    }

    fn load(&self, program: &weft_program::Program) -> Result<Box<dyn Program>> {
        let threads = self.threads as u64;
        let private_budget = self.capabilities.max_allocation_size;
        Ok(Box::new(CpuProgram { program: program.clone(), threads, private_budget }))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        self.create_hinted_stream(Hints::default())
    }

    fn create_hinted_stream(&self, hints: Hints) -> Result<Box<dyn Stream>> {
        let pool = self.pool();
        pool.start()?;
        let size = self.capabilities.compute_units.into();
        let team = Team { pool: pool.clone(), size, is_throttled: hints.throttle == Level::Low };
        Ok(Box::new(CpuStream::new(pool, Executor::new(team), hints.priority)))
    }

    fn record(&self, steps: &Arc<[Step]>, previous: Option<&weft_device::Recording>) -> Option<weft_device::Recording> {
        Some(Arc::new(Recording::new(steps, previous.and_then(|previous| previous.downcast_ref()))))
    }

    fn survives_fork(&self) -> bool {
        true
    }

    /// A partition bounds the threads that one command takes. The system decides on which cores they run.
    fn partition(&self, _first: u32, count: u32) -> Result<Arc<dyn Device>> {
        let capabilities = Capabilities { compute_units: count, ..self.capabilities.clone() };
        Ok(Arc::new(Self { capabilities, ..*self }))
    }
}
