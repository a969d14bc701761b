//! A server's device, and the objects on it. Each is an id that the server is told to release on drop.

use std::sync::{Arc, OnceLock};

use weft_device::{
    Allocation, Capabilities, Code, Device, Grid, Hints, HostMemory, Kernel, KernelLimits, Launch, MemoryModel,
    Placement, Program, Result, Specialization, Step, Stream, Submission, Svm, Ticket, Usm,
};
use weft_tiering::{Cache, GroupChoice};

use crate::connection::Connection;
use crate::protocol::{Answer, Id, LaunchRequest, PAYLOAD_LIMIT, Question, Request};
use crate::recording::Recording;

/// The most kinds of launch that a kernel remembers having tried.
const MAX_PREPARED: usize = 64;

pub struct Remote {
    connection: Arc<Connection>,
    /// Among the server's devices.
    number: u32,
    capabilities: Capabilities,
}

pub struct Object {
    connection: Arc<Connection>,
    pub id: Id,
}

impl Object {
    pub fn new(connection: &Arc<Connection>) -> Self {
        Self { connection: connection.clone(), id: connection.new_id() }
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        self.connection.release(self.id);
    }
}

impl Remote {
    /// `salt` tells this server from the others, whose devices may be just the same.
    pub fn create(
        connection: &Arc<Connection>,
        number: u32,
        theirs: Capabilities,
        label: &str,
        salt: &str,
    ) -> Arc<dyn Device> {
        let mut uuid = [0; 16];
        blake3::Hasher::new().update(&theirs.uuid).update(salt.as_bytes()).finalize_xof().fill(&mut uuid);
        let capabilities = Capabilities {
            name: format!("{} (remote {label})", theirs.name),
            uuid,
            pci: None,
            partitions: false,
            memory_model: MemoryModel::Separate,
            svm: Svm::None,
            usm: theirs.usm.min(Usm::Device),
            ..theirs
        };
        Arc::new(Self { connection: connection.clone(), number, capabilities })
    }
}

impl Device for Remote {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn allocate(&self, size: u64, placement: Placement) -> Result<Box<dyn Allocation>> {
        if placement == Placement::Host {
            return Ok(Box::new(HostMemory::new(size)?));
        }
        let object = Object::new(&self.connection);
        match self.connection.ask_as(object.id, Question::Allocate { device: self.number, size }, &[])? {
            Answer::Address(address) => Ok(Box::new(RemoteAllocation { _object: object, address })),
            _ => Err(self.connection.wrong_answer()),
        }
    }

    fn load(&self, program: &weft_program::Program) -> Result<Box<dyn Program>> {
        Ok(Box::new(RemoteProgram {
            connection: self.connection.clone(),
            device: self.number,
            group_limits: (self.capabilities.max_group_size, self.capabilities.max_group_extent),
            program: program.clone(),
            sent: OnceLock::new(),
        }))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        self.create_hinted_stream(Hints::default())
    }

    fn create_hinted_stream(&self, hints: Hints) -> Result<Box<dyn Stream>> {
        let id = self.connection.open_stream(self.number, hints);
        Ok(Box::new(Object { connection: self.connection.clone(), id }))
    }

    fn record(&self, steps: &Arc<[Step]>, previous: Option<&weft_device::Recording>) -> Option<weft_device::Recording> {
        let previous = previous.and_then(|previous| previous.downcast_ref());
        Some(Arc::new(Recording::new(&self.connection, self.number, steps, previous)?))
    }
}

// SAFETY: a command is reported once the server has ended it, or once the writer thread has let go of a lost server.
unsafe impl Stream for Object {
    unsafe fn submit(&self, submission: Submission) -> Ticket {
        // SAFETY: the caller's promise.
        unsafe { self.connection.submit(self.id, submission) }
    }

    fn flush(&self) {
        self.connection.flush();
    }

    fn due(&self) -> Ticket {
        self.connection.reported(self.id)
    }

    fn wait(&self, ticket: Ticket) {
        self.connection.wait(self.id, ticket);
    }
}

struct RemoteAllocation {
    _object: Object,
    address: u64,
}

// SAFETY: the server keeps the memory until it is told to release the object.
unsafe impl Allocation for RemoteAllocation {
    fn address(&self) -> u64 {
        self.address
    }

    /// No remote memory is shared with the host.
    fn host_address(&self) -> u64 {
        0
    }
}

struct RemoteProgram {
    connection: Arc<Connection>,
    device: u32,
    /// The device's most work-items in a group, in all and along each axis.
    group_limits: (u32, [u32; 3]),
    program: weft_program::Program,
    /// Once a kernel has been wanted of it.
    sent: OnceLock<Object>,
}

impl Program for RemoteProgram {
    fn kernel(&self, description: &weft_program::Kernel) -> Result<Box<dyn Kernel>> {
        let connection = &self.connection;
        let program = self.sent.get_or_init(|| {
            let object = Object::new(connection);
            for part in self.program.to_binary().chunks(PAYLOAD_LIMIT) {
                connection.tell(&Request::ProgramPart(object.id), part);
            }
            connection.tell(&Request::Load { program: object.id, device: self.device }, &[]);
            object
        });
        let object = Arc::new(Object::new(connection));
        connection
            .tell(&Request::Kernel { kernel: object.id, program: program.id, name: description.name.clone() }, &[]);
        Ok(Box::new(RemoteKernel {
            object,
            group_limits: self.group_limits,
            limits: OnceLock::new(),
            tried: Cache::default(),
        }))
    }
}

struct RemoteKernel {
    object: Arc<Object>,
    group_limits: (u32, [u32; 3]),
    limits: OnceLock<Result<KernelLimits>>,
    tried: Cache<Prepared, MAX_PREPARED>,
}

/// A kind of launch that the server has been able to make code for.
pub struct Prepared {
    kernel: Arc<Object>,
    large: bool,
    disjoint: bool,
    constants: Vec<(u32, u64)>,
    group: [u32; 3],
}

impl Prepared {
    fn request_with(&self, grid: Grid, local_size: u64) -> LaunchRequest {
        LaunchRequest {
            kernel: self.kernel.id,
            grid,
            large: self.large,
            disjoint: self.disjoint,
            constants: self.constants.clone(),
            local_size,
            printf: 0,
            globals: 0,
        }
    }

    pub fn request(&self, launch: &Launch) -> LaunchRequest {
        LaunchRequest {
            printf: launch.printf,
            globals: launch.globals,
            ..self.request_with(launch.grid, launch.local_size)
        }
    }
}

impl Kernel for RemoteKernel {
    fn limits(&self) -> Result<KernelLimits> {
        let Object { connection, id } = &*self.object;
        let ask = || match connection.ask(Question::Limits { kernel: *id }, &[])? {
            Answer::Limits(limits) => Ok(limits),
            _ => Err(connection.wrong_answer()),
        };
        self.limits.get_or_init(ask).clone()
    }

    /// Chosen here, since asking would cost a round trip for every new global size.
    fn choose_group(&self, global: [u64; 3]) -> [u32; 3] {
        let (most, extent) = self.group_limits;
        GroupChoice::tiles(self.limits().map_or(most, |limits| limits.max_group_size), extent).choose(global)
    }

    /// Only the first launch of each kind costs a round trip, so that the application learns at once if it fails.
    fn prepare(&self, grid: &Grid, specialization: &Specialization) -> Result<Code> {
        let &Specialization { large, disjoint, constants, arguments, local_size } = specialization;
        let serves = |tried: &Prepared| {
            (tried.group, tried.large, tried.disjoint) == (grid.group, large, disjoint) && tried.constants == constants
        };
        if let Some(prepared) = self.tried.find(serves) {
            return Ok(prepared);
        }
        let prepared =
            Prepared { kernel: self.object.clone(), large, disjoint, constants: constants.to_vec(), group: grid.group };
        // No lock is held meanwhile, since this thread may run completions while it waits.
        self.object.connection.ask(Question::Prepare(prepared.request_with(*grid, local_size)), arguments)?;
        Ok(self.tried.insert(prepared))
    }
}
