//! Words the report of how each kernel was vectorized.

use std::fmt::Write;

use serde_json::json;
use weft_program::Report;

pub fn text(reports: &[(&str, Report)]) -> String {
    let mut text = String::new();
    for (name, report) in reports {
        let _ = writeln!(text, "{name}: width {} ({})", report.width, report.width_reason);
        for remark in &report.remarks {
            let place = match remark.line {
                0 => String::new(),
                line => format!("{}:{line}: ", remark.file),
            };
            let _ = writeln!(text, "  {place}{}: {}", remark.kind, remark.reason);
        }
    }
    text
}

/// The names of the fields are promised to scripts, so they are spelt out here.
pub fn json(reports: &[(&str, Report)]) -> String {
    let kernels = reports.iter().map(|(name, report)| {
        let remarks = report.remarks.iter().map(|remark| {
            let weft_program::Remark { file, line, kind, reason, .. } = remark;
            json!({ "file": file, "line": line, "kind": kind, "reason": reason })
        });
        let remarks: Vec<_> = remarks.collect();
        json!({ "name": name, "width": report.width, "width_reason": report.width_reason, "remarks": remarks })
    });
    format!("{:#}\n", json!({ "kernels": kernels.collect::<Vec<_>>() }))
}
