//! Native kernels.

use std::sync::Arc;

use weft_device::Command;

use crate::host_writes::ANYWHERE;
use crate::residency::Access;
use crate::{CommandBuilder, Memory, Result, ensure, fail};

impl CommandBuilder<'_> {
    /// A native kernel. It is given a copy of `arguments`, with each buffer's address at that buffer's offset.
    pub fn launch_native(
        &mut self,
        function: impl FnOnce(*mut u8) + Send + 'static,
        arguments: &[u8],
        buffers: &[(Arc<Memory>, usize)],
    ) -> Result<()> {
        let device = &self.queue.device;
        ensure!(device.is_host(), CL_INVALID_OPERATION, "{} cannot run native kernels", device.name());
        self.note_host_write(ANYWHERE);
        let mut bytes = arguments.to_vec();
        for (buffer, offset) in buffers {
            self.range(buffer, 0, 0)?;
            let Some(slot) = bytes.get_mut(*offset..).and_then(|rest| rest.first_chunk_mut()) else {
                fail!(CL_INVALID_VALUE, "a buffer's place is outside the {} bytes of arguments", arguments.len());
            };
            buffer.storage.count_as_written();
            *slot = self.use_object(buffer.clone(), Access::Modify)?.to_ne_bytes();
        }
        // As aligned as malloc's memory, since the function reads it as a struct.
        bytes.resize(bytes.len().next_multiple_of(size_of::<u128>()), 0);
        let mut words: Vec<u128> = bytes.as_chunks().0.iter().map(|&word| u128::from_ne_bytes(word)).collect();
        self.job.steps.push(Command::Call(Box::new(move || {
            function(if words.is_empty() { std::ptr::null_mut() } else { words.as_mut_ptr().cast() });
        })));
        Ok(())
    }
}
