//! `WEFT_COMPARE`: runs each launch again as reference code, and reports where the results differ. docs/comparing.md
//! has the manual.
//!
//! The application's launch runs as ever, between transfers that save what it can reach. Once it has ended, a thread
//! of this module runs the reference code on copies, which the application never sees.

mod comparison;
mod difference;
mod element;
mod footprint;
mod reference;
mod relocation;
mod report;
mod worker;

use std::sync::Arc;

use opencl_sys as cl;
use weft_device::{Command, Launch};

use self::comparison::Comparison;
use self::footprint::Footprint;
pub(crate) use self::reference::References;
use self::report::Outcome;
use crate::kernel::Instance;
use crate::{CommandBuilder, Error, Event, Kernel, Result};

/// Keeps back whatever waits for a launch, until it is dropped. So saved buffers do not pile up, and a process does not
/// exit, and tear down a GPU's driver, under the reference code.
struct Gate(Arc<Event>);

impl Drop for Gate {
    fn drop(&mut self) {
        // This is the only status that the event is given, so it cannot be refused.
        let _ = self.0.set_user_status(cl::CL_COMPLETE);
    }
}

impl CommandBuilder<'_> {
    /// Adds a launch, and its comparison if it can have one. `constants` are its image formats and samplers.
    #[cold]
    pub(crate) fn launch_compared(
        &mut self,
        kernel: &Kernel,
        instance: &Instance,
        launch: Launch,
        constants: &[(u32, u64)],
    ) -> Result<()> {
        let number = report::count_launch();
        let description = instance.description();
        let comparison = worker::start()
            .and_then(|()| Footprint::of(self.queue, kernel, instance, &launch))
            .and_then(|footprint| Comparison::new(number, self.queue, instance, &launch, constants, footprint));
        let comparison = match comparison {
            Ok(comparison) => comparison,
            Err(error) => {
                report::record(&description.name, Outcome::not_compared(&error));
                return self.add_launch(description, launch);
            }
        };
        self.job.steps.extend(comparison.saves_before().map(Command::Transfer));
        self.add_launch(description, launch)?;
        self.job.steps.extend(comparison.saves_after().map(Command::Transfer));

        let gate = Gate(Event::user(&self.queue.context));
        self.gate = Some(gate.0.clone());
        let print = self.job.cleanup.epilogue.take();
        self.job.cleanup.epilogue = Some(Box::new(move || {
            print.into_iter().for_each(|print| print());
            // Only until the launch's event ends is the application bound to keep the memory that it points to.
            match comparison.check_pointers() {
                Ok(()) => worker::post(comparison, gate),
                Err(error) => report::record(&comparison.description().name, Outcome::not_compared(&error)),
            }
        }));
        Ok(())
    }
}

/// Why a launch is not compared. It never reaches the application.
fn not_comparable(reason: impl std::fmt::Display) -> Error {
    Error::new(cl::CL_INVALID_OPERATION, reason)
}
