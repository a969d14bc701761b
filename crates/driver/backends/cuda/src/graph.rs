//! A run of launches as one CUDA graph.

use std::ptr;

use smallvec::SmallVec;
use weft_device::{Error, ErrorKind, Launch, Result};

use crate::{
    api::{Edge, GraphApi, Handle, KernelNode},
    code::Code,
    gpu::{Entered, Gpu},
    launch,
};

/// A graph costs about as much to launch as three kernels.
pub const SHORTEST_RUN: usize = 8;

const ATTEMPT: &str = "make a graph";

/// A launch, and the version of its code that it runs.
pub type Resolved<'a> = (&'a Launch, &'a Code);

pub struct Graph {
    gpu: &'static Gpu,
    api: &'static GraphApi,
    /// What the executable was made from. Its nodes name the executable's.
    template: Handle,
    executable: Handle,
    members: Vec<Member>,
}

/// One launch of a graph. It keeps its code loaded, so no other can come to have its function's address.
struct Member {
    launch: Launch,
    function: Handle,
    /// As its first code did. The edges into its nodes depend on that, and cannot be changed.
    may_start_early: bool,
    /// One for each of its grids.
    nodes: SmallVec<[Handle; 1]>,
    /// The template goes on naming a function of this, whatever the launch becomes.
    _first_code: weft_device::Code,
}

impl Member {
    fn is(&self, (launch, code): Resolved) -> bool {
        self.function == code.function && self.launch == *launch
    }
}

impl Graph {
    /// It is built node by node. Capturing a stream would make other threads' calls of CUDA fail.
    pub fn new(cuda: &Entered, api: &'static GraphApi, run: &[Resolved]) -> Result<Self> {
        // SAFETY: the answer's place is valid.
        let template = cuda.get(ATTEMPT, |graph| unsafe { (api.create)(graph, 0) })?;
        let mut graph = Self { gpu: cuda.gpu, api, template, executable: Handle::default(), members: Vec::new() };
        let mut last = None::<Handle>;
        for &(launch, code) in run {
            let mut nodes = SmallVec::new();
            launch::for_each_grid(cuda.gpu, launch, code, |node| {
                let added = graph.add_node(cuda, node, last, code.may_start_early)?;
                nodes.push(*last.insert(added));
                Ok(())
            })?;
            let _first_code = launch.code.clone();
            graph.members.push(Member {
                launch: launch.clone(),
                function: code.function,
                may_start_early: code.may_start_early,
                nodes,
                _first_code,
            });
        }
        // SAFETY: the template is live, and the answer's place is valid.
        graph.executable = cuda.get(ATTEMPT, |executable| unsafe { (api.instantiate)(executable, template, 0) })?;
        Ok(graph)
    }

    fn add_node(
        &self,
        cuda: &Entered,
        node: &KernelNode,
        last: Option<Handle>,
        may_start_early: bool,
    ) -> Result<Handle> {
        let early = last.zip(self.api.add_edges).filter(|_| may_start_early);
        let awaited = last.filter(|_| early.is_none());
        let before = awaited.as_ref().map_or(ptr::null(), ptr::from_ref);
        let count = awaited.iter().count();
        // SAFETY: the handles are live, the answer's place is valid, and CUDA copies the parameters.
        let added =
            cuda.get(ATTEMPT, |added| unsafe { (self.api.add_kernel)(added, self.template, before, count, node) })?;
        if let Some((last, add_edges)) = early {
            // SAFETY: the handles are live, and each list has one entry.
            cuda.check(unsafe { add_edges(self.template, &last, &added, &Edge::PROGRAMMATIC, 1) }, ATTEMPT)?;
        }
        Ok(added)
    }

    pub fn is_of(&self, run: &[Resolved]) -> bool {
        self.members.len() == run.len() && self.members.iter().zip(run).all(|(member, &resolved)| member.is(resolved))
    }

    /// Makes it the graph of another run, for its later launches. `None` if that needs other nodes or edges, or CUDA refuses.
    pub fn update(mut self, cuda: &Entered, run: &[Resolved]) -> Option<Self> {
        let starts = self.members.iter().map(|member| member.may_start_early);
        if !starts.eq(run.iter().map(|(_, code)| code.may_start_early)) {
            return None;
        }
        for (member, &(launch, code)) in self.members.iter_mut().zip(run).filter(|(member, new)| !member.is(**new)) {
            let mut nodes = member.nodes.iter();
            let updated = launch::for_each_grid(cuda.gpu, launch, code, |parameters| {
                let node = nodes.next().ok_or_else(|| Error::new(ErrorKind::Resources, "the launch has more grids"))?;
                // SAFETY: the handles are live, and CUDA copies the parameters.
                cuda.check(unsafe { (self.api.set_kernel)(self.executable, *node, parameters) }, "update a graph")
            });
            if updated.is_err() || nodes.next().is_some() {
                return None;
            }
            member.launch = launch.clone();
            member.function = code.function;
        }
        Some(self)
    }

    /// # Safety
    /// As for [`launch::issue`], of each of its launches.
    pub unsafe fn launch(&self, cuda: &Entered, stream: Handle) -> Result<()> {
        // SAFETY: the caller's promise.
        cuda.check(unsafe { (self.api.launch)(self.executable, stream) }, "launch a graph")
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let Ok(_entered) = self.gpu.enter() else { return };
        // SAFETY: both are live. CUDA frees an executable once its launches have ended.
        unsafe {
            if self.executable != Handle::default() {
                _ = (self.api.destroy_executable)(self.executable);
            }
            _ = (self.api.destroy)(self.template);
        }
    }
}
