//! The reference code of a program: its own portable IR, linked again with `-cl-opt-disable`.

use std::sync::{Arc, OnceLock};

use weft_program::{Capabilities, CodeOptions, Failure, Input, Options, Program};

use super::not_comparable;
use crate::executable::{DeviceKernel, Executable};
use crate::{Device, Result};

const MIRROR: &[u8] = include_bytes!("mirror.cl");

/// No number that a program is likely to use, and true as a flag.
const FILL: u8 = 0xa5;

/// The order in which work-items get their ids. Variables start as zeros in the usual one, and as [`FILL`] in the others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Usual,
    Reversed,
    /// For a kernel that may rely on where its work-items lie in their sub-groups.
    GroupsReversed,
}

/// One program for each [`Order`], made when it is first needed. A failure is kept too.
#[derive(Default)]
pub(crate) struct References([OnceLock<Result<Arc<Executable>>>; 3]);

impl Executable {
    pub(super) fn reference(&self, device: &Device, name: &str, order: Order) -> Result<Arc<DeviceKernel>> {
        let make = || {
            let linked = link(&self.program, &device.capabilities().language, order);
            Self::load(device, &linked.map_err(|failure| not_comparable(failure.log.trim_end()))?)
        };
        let executable = self.references.0[order as usize].get_or_init(make).clone()?;
        let index = executable.program.description().kernels.iter().position(|kernel| kernel.name == name);
        executable.kernel(index.ok_or_else(|| not_comparable("the reference program lacks the kernel"))?)
    }
}

fn link(program: &Program, language: &Capabilities, order: Order) -> std::result::Result<Program, Failure> {
    let mut inputs = vec![program.clone()];
    if order != Order::Usual {
        let macros = Vec::from_iter((order == Order::GroupsReversed).then(|| b"-DGROUPS_ONLY".to_vec()));
        let options = Options { standard: Some(300), macros, ..Options::default() };
        inputs.push(weft_program::compile(Input::Source(MIRROR), &[], &options, language)?.program);
    }
    let code = CodeOptions { opt_disable: true, ..CodeOptions::default() };
    let fill = Some(if order == Order::Usual { 0 } else { FILL });
    Ok(weft_program::link(&inputs, &Options { code, fill, ..Options::default() }, language)?.program)
}
