//! Reads and writes of a program-scope variable, by its name.

use weft_device::{Place, Side};

use super::Direction;
use crate::builder::host_place;
use crate::{CommandBuilder, Program, Result, ensure, error};

impl CommandBuilder<'_> {
    /// # Safety
    /// Unless `host` is null, the command must be free to use `size` bytes there until it ends.
    pub unsafe fn transfer_variable(
        &mut self,
        direction: Direction,
        program: &Program,
        name: &str,
        offset: u64,
        size: u64,
        host: u64,
    ) -> Result<()> {
        let queue = self.queue;
        queue.context.check_owns(program)?;
        let executable = program.executable_for(&queue.device)?;
        let unknown = || error!(CL_INVALID_ARG_VALUE, "the program has no global variable named '{name}'");
        let mut variables = executable.program.description().globals.iter().flat_map(|globals| &globals.variables);
        let variable = variables.find(|variable| variable.name == name).ok_or_else(unknown)?;
        let fits = offset.checked_add(size).is_some_and(|end| end <= variable.size);
        ensure!(fits, CL_INVALID_VALUE, "{size} bytes at offset {offset} pass the size of '{name}', {}", variable.size);
        ensure!(direction == Direction::Read || !variable.is_constant, CL_INVALID_OPERATION, "'{name}' is constant");
        let extent = [size, 1, 1];
        let host = self.application_side(Side::linear(host_place(host)?, size), extent)?;

        let globals = executable.globals(&queue.context.domains, queue.domain)?.ok_or_else(unknown)?;
        let device = Side::linear(Place::Device(globals.address() + variable.offset + offset), size);
        self.retain(globals);
        // SAFETY: the command keeps the variables, and the caller vouches for the other side.
        unsafe { self.transfer_directed(direction, device, host, extent) }
    }
}
