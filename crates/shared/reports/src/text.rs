//! A report as text, laid out as rustc lays out its own.

use std::fmt::{self, Display, Formatter};

use anstyle::{AnsiColor, Style};

use crate::{Frame, Report, Severity, Side, WorkItem};

/// The default has no colours.
#[derive(Clone, Copy, Default)]
pub struct Palette {
    pub(crate) error: Style,
    pub(crate) note: Style,
    pub(crate) gutter: Style,
    pub(crate) heading: Style,
}

impl Palette {
    pub const COLOURED: Self = Self {
        error: AnsiColor::Red.on_default().bold(),
        note: AnsiColor::Yellow.on_default().bold(),
        gutter: AnsiColor::Blue.on_default().bold(),
        heading: Style::new().bold(),
    };

    pub(crate) fn of(self, severity: Severity) -> (Style, &'static str) {
        match severity {
            Severity::Error => (self.error, "error"),
            Severity::Note => (self.note, "note"),
        }
    }
}

/// "1 byte" or "4 bytes".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Display for Frame {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(&self.file)?;
        [self.line, self.column]
            .into_iter()
            .take_while(|&number| number > 0)
            .try_for_each(|number| write!(out, ":{number}"))?;
        if self.function.is_empty() { Ok(()) } else { write!(out, " in {}", self.function) }
    }
}

impl Display for WorkItem {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let [global, local, group] = [&self.global, &self.local, &self.group].map(|ids| {
            let list = ids.iter().map(u64::to_string).collect::<Vec<_>>().join(", ");
            if ids.len() == 1 { list } else { format!("({list})") }
        });
        write!(out, "work-item {global} (local id {local} in group {group})")
    }
}

pub(crate) struct Text<'a>(pub &'a Report, pub Palette);

impl Display for Text<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self(report, palette @ Palette { gutter, heading, .. }) = self;
        let (colour, severity) = palette.of(report.severity);
        let mut lines = report.message.lines();
        let title = lines.next().unwrap_or_default();
        writeln!(out, "{colour}{severity}[{}]{colour:#}{heading}: {title}{heading:#}", report.kind.name())?;
        let quoted = report.sides.iter().flat_map(|side| &side.frames).filter(|frame| frame.quote.is_some());
        let margin = " ".repeat(quoted.map(|frame| frame.line.to_string().len()).max().unwrap_or(1));
        lines.try_for_each(|line| writeln!(out, "{margin}   {line}"))?;
        for (index, side) in report.sides.iter().enumerate() {
            let (arrow, mark, colour) = if index == 0 { ("-->", "^", colour) } else { (":::", "-", *gutter) };
            write_side(out, side, &margin, (arrow, *gutter), (mark, colour))?;
        }
        report.notes.iter().try_for_each(|note| writeln!(out, "{margin} {gutter}={gutter:#} {note}"))?;
        writeln!(out)
    }
}

fn write_side(
    out: &mut Formatter,
    side: &Side,
    margin: &str,
    arrow: (&str, Style),
    mark: (&str, Style),
) -> fmt::Result {
    let (arrow, gutter) = arrow;
    let (mark, colour) = mark;
    let label = &side.label;
    let Some((place, callers)) = side.frames.split_first() else {
        return writeln!(out, "{margin} {gutter}={gutter:#} {label}");
    };
    writeln!(out, "{margin}{gutter}{arrow}{gutter:#} {place}")?;
    match &place.quote {
        Some(quote) => {
            writeln!(out, "{margin} {gutter}|{gutter:#}")?;
            writeln!(out, "{gutter}{:>1$} |{gutter:#} {2}", place.line, margin.len(), quote.text)?;
            let indent = " ".repeat(quote.start);
            writeln!(
                out,
                "{margin} {gutter}|{gutter:#} {indent}{colour}{} {label}{colour:#}",
                mark.repeat(quote.width)
            )?;
        }
        None => writeln!(out, "{margin} {gutter}|{gutter:#} {colour}{label}{colour:#}")?,
    }
    callers.iter().try_for_each(|caller| writeln!(out, "{margin} {gutter}={gutter:#} called from {caller}"))
}
