//! Tells perf and `weft profile` what the machine code at an address is.

use weft_abi::{Variant, cpu::Image};
use weft_journal::{Record, Remark};
use weft_os::memory::Mapping;
use weft_program::Generated;

/// Under WEFT_PERF_MAP, pages that the system takes for part of a file with the image. perf then reads the symbols, the
/// instructions and the lines from there.
pub fn pages_for_perf(image: &Image, kernel: &str, variant: &Variant) -> Option<Mapping> {
    weft_settings::get().perf_map.then_some(())?;
    let path = weft_program::copies::keep(&format!("{kernel}.{}", variant.effort), &image.bytes);
    let pages = path.and_then(|path| Mapping::of_code_file(&path, image.bytes.len()));
    pages.inspect_err(|error| tracing::warn!("perf will know '{kernel}' only by its name: {error}")).ok()
}

pub fn announce(Generated { code, report }: &Generated<Image>, start: *const u8, kernel: &str, variant: &Variant) {
    let rival = if variant.rival == 0 { String::new() } else { format!(", rival {}", variant.rival) };
    if weft_settings::get().perf_map
        && let Err(error) =
            weft_os::process::name_code(start, code.bytes.len(), &format!("{kernel} [{:?}{rival}]", variant.effort))
    {
        tracing::warn!("the perf map could not be written: {error}");
    }
    let remarks = report.remarks.iter().map(|remark| Remark {
        file: &remark.file,
        line: remark.line,
        kind: &remark.kind,
        reason: &remark.reason,
    });
    weft_journal::write(&Record::Loaded {
        kernel,
        effort: variant.effort,
        width: report.width,
        address: start as u64,
        image: &code.bytes,
        remarks: remarks.collect(),
    });
}
