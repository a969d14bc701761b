//! The layers that OPENCL_LAYERS names (cl_loader_layers), stacked on the loader's own table.

use std::{error::Error, path::Path, ptr::null, sync::OnceLock};

use opencl_sys::CL_SUCCESS;
use weft_os::library::Library;

use crate::{
    dispatch::{self, SLOTS, Table},
    variable,
};

type Initialize = unsafe extern "C" fn(u32, *const Table, *mut u32, *mut *const usize) -> i32;

/// The table that the application's calls enter by.
pub fn top() -> &'static Table {
    static TOP: OnceLock<&'static Table> = OnceLock::new();
    TOP.get_or_init(|| {
        // This starts the log.
        weft_settings::get();
        let mut table: &Table = Box::leak(Box::new(dispatch::routers()));
        let layers = variable("OPENCL_LAYERS").unwrap_or_default();
        for path in std::env::split_paths(&layers).filter(|path| !path.as_os_str().is_empty()) {
            match stack(&path, table) {
                Ok(above) => table = Box::leak(Box::new(above)),
                Err(reason) => tracing::warn!("the loader skipped the layer {}: {reason}", path.display()),
            }
        }
        table
    })
}

fn stack(path: &Path, below: &'static Table) -> Result<Table, Box<dyn Error>> {
    let mut count = 0;
    let mut functions = null();
    // SAFETY: the user who named the layer trusts it, and it stays loaded.
    let status = unsafe {
        let library = Library::open(path)?;
        library.function::<Initialize>("clInitLayer")?(SLOTS as u32, below, &mut count, &mut functions)
    };
    if status != CL_SUCCESS || functions.is_null() {
        return Err(format!("clInitLayer returned {status}").into());
    }
    // SAFETY: the layer's table has `count` slots.
    let functions = unsafe { std::slice::from_raw_parts(functions, count as usize) };
    Ok(std::array::from_fn(|slot| functions.get(slot).copied().filter(|&address| address != 0).unwrap_or(below[slot])))
}
