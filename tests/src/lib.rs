//! The harness of the integration tests: a small wrapper over the OpenCL API, reached through the system's loader.
//!
//! ```no_run
//! use weft_tests::Cl;
//!
//! let cl = Cl::new();
//! let kernel = cl.kernel("kernel void scale(global int *a, int by) { a[get_global_id(0)] *= by; }");
//! let a = cl.buffer(&[1, 2, 3]);
//! kernel.run(3, &[&a, &10]);
//! assert_eq!(a.read(), [10, 20, 30]);
//! ```
//!
//! A wrapper panics on an error, and its `try_` twin returns the code. Every object has a `raw` handle for the calls
//! in [`sys`] that have no wrapper.
//!
//! The driver under test is the `libweft.so` that `cargo build` left beside the test's own executable, with a cache of
//! its own in that folder. These variables choose otherwise:
//!
//! | Variable | Meaning |
//! |---|---|
//! | `OPENCL_TEST_BUILD` | The folder that holds `libweft.so`, `weft` and `weft-compiler` |
//! | `OPENCL_TEST_DRIVER` | Any driver's library, as `OCL_ICD_VENDORS` takes it |
//! | `OPENCL_TEST_DEVICE` | Text in the device's name |
//! | `OPENCL_TEST_EMULATOR` | The program that runs the tests' executables, where the system cannot |
//! | `OPENCL_TEST_KEEP` | A folder that gets the binary of every program that is built |
//! | `OPENCL_TEST_MAY_SKIP` | The only reasons for which a test may skip itself, with semicolons between |
//! | `OPENCL_TEST_WORKER`, `OPENCL_TEST_WORKER_RUNNER` | Another build of the generator, for its workers, and what runs it |
//! | `WEFT_DEVICES` | Its first device is the one under test. Without it, that is the CPU |
//!
//! Each folder of `tests/tests` is one executable with a module for each subject, since every executable costs a link.
//! It runs under [`weft_test_runner`], which counts a test that [`skip_unless!`] ends as ignored.

mod buffer;
mod call;
mod child;
mod command_buffer;
mod context;
mod environment;
mod features;
mod fenced;
mod kernel;
mod program;
pub mod system;
mod usm;

pub use buffer::{Buffer, Plain};
pub use call::{Code, Owned, check, create, query, query_list, query_text, status};
pub use child::{Child, own_output};
pub use command_buffer::{CommandBuffer, Update};
pub use context::{Cl, device, devices, platform};
pub use environment::{TOWARD_ZERO, build_folder, command, driver, is_emulated, repository, start_failure};
pub use fenced::Fenced;
pub use kernel::{Argument, Kernel, Local, Range};
pub use opencl_sys as sys;
pub use program::{BuildFailure, Program};
pub use usm::{Usm, extension_function};
pub use weft_test_runner::skip_unless;
