//! How the commands' output looks. `anstream` drops the colours unless it writes to a terminal.

use std::{fmt::Display, io::Write};

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use comfy_table::{Table, presets};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

pub const HEADING: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const COMMAND: Style = AnsiColor::Cyan.on_default();

/// Writes aligned columns. A row for which `is_heading` holds is bold.
pub fn write_table(out: &mut impl Write, rows: Vec<Vec<String>>, is_heading: impl Fn(usize) -> bool) -> Result<()> {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    for (index, line) in table.lines().enumerate() {
        let style = if is_heading(index) { HEADING } else { Style::new() };
        writeln!(out, "{style}{}{style:#}", line.trim_end())?;
    }
    Ok(())
}

/// A bar on the standard error, if that is a terminal.
pub fn progress_bar(steps: usize) -> Result<ProgressBar> {
    let bar = ProgressBar::with_draw_target(Some(steps as u64), ProgressDrawTarget::stderr());
    Ok(bar.with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}")?))
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", serde_json::to_string_pretty(value)?)?)
}

/// Writes to the standard error. Unlike `eprint!`, it does not panic when the reader has gone.
pub fn print_error(text: impl Display) {
    weft_os::stdio::print_error(&text.to_string());
}

pub fn warn(sentence: impl Display) {
    print_error(format_args!("weft: {sentence}\n"));
}

/// Tells of a step that has been done. The next is taken even if nobody reads this.
pub fn print_progress(line: impl Display) {
    _ = writeln!(std::io::stdout(), "{line}");
}
