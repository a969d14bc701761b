//! The functions written in OpenCL C, as bitcode made at build time.

include!(concat!(env!("OUT_DIR"), "/index.rs"));

/// The module that defines a symbol.
pub fn find(symbol: &str) -> Option<&'static [u8]> {
    let found = FUNCTIONS.binary_search_by_key(&symbol, |&(name, _)| name).ok()?;
    let (_, module) = FUNCTIONS[found];
    Some(MODULES[module])
}
