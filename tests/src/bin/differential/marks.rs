//! Marks in generated text that say what may be cut without making the kernel's result undefined, and the cutting.
//!
//! A marked span is `«label¦text»`. An expression's label is its type.

use std::fmt::Display;

const REMOVABLE: &str = "statement";
/// A statement that may also give way to one of those directly inside it.
const TRANSPARENT: &str = "control";

pub fn expression(of: impl Display, text: &str) -> String {
    format!("«{of}¦{text}»")
}

pub fn statement(text: &str) -> String {
    format!("«{REMOVABLE}¦{text}\n»")
}

pub fn control(text: &str) -> String {
    format!("«{TRANSPARENT}¦{text}\n»")
}

/// The offset of each statement, at any depth.
pub fn statement_starts(marked: &str) -> Vec<usize> {
    let starts = |label| marked.match_indices(&format!("«{label}¦")).map(|(start, _)| start).collect::<Vec<_>>();
    [REMOVABLE, TRANSPARENT].map(starts).concat()
}

/// The source without its marks, indented.
pub fn strip(marked: &str) -> String {
    let plain: String = marked.split('«').map(|piece| piece.split_once('¦').map_or(piece, |(_, text)| text)).collect();
    let (mut source, mut depth) = (String::new(), 0);
    for line in plain.replace('»', "").lines().map(str::trim).filter(|line| !line.is_empty()) {
        depth -= usize::from(line.starts_with('}'));
        source += &format!("{}{line}\n", "    ".repeat(depth));
        depth += usize::from(line.ends_with('{'));
    }
    source
}

/// The first span in some text: all of it, its label and its text.
fn first_span(text: &str) -> Option<(&str, &str, &str)> {
    let text = &text[text.find('«')?..];
    let mut depth = 0;
    let end = text.find(|character| {
        depth += i32::from(character == '«') - i32::from(character == '»');
        depth == 0
    })?;
    let (label, inside) = text['«'.len_utf8()..end].split_once('¦')?;
    Some((&text[..end + '»'.len_utf8()], label, inside))
}

/// The simpler things that may stand for a span.
fn replacements(label: &str, mut inside: &str) -> Vec<String> {
    let is_statement = |label| [REMOVABLE, TRANSPARENT].contains(&label);
    let mut found = vec![if is_statement(label) { String::new() } else { format!("({label})(1)") }];
    while let Some((child, child_label, child_text)) = first_span(inside) {
        // A jump that left the span would now leave something else.
        let jumps = child_text.contains("break") || child_text.contains("continue");
        if label == TRANSPARENT && is_statement(child_label) && !jumps || !is_statement(label) && child_label == label {
            found.push(child.into());
        }
        inside = &inside[inside.find('«').unwrap_or_default() + child.len()..];
    }
    found
}

/// Cuts statements and then expressions, for as long as `still_fails` holds of the source.
pub fn shrink(mut marked: String, mut still_fails: impl FnMut(&str) -> bool) -> String {
    for with_expressions in [false, true, false] {
        let mut from = 0;
        while let Some((span, label, inside)) = first_span(&marked[from..]) {
            let start = from + marked[from..].find('«').unwrap_or_default();
            let (before, after) = (&marked[..start], &marked[start + span.len()..]);
            let is_tried = with_expressions != [REMOVABLE, TRANSPARENT].contains(&label);
            let candidates = if is_tried { replacements(label, inside) } else { Vec::new() };
            let smaller = candidates
                .iter()
                .map(|replacement| format!("{before}{replacement}{after}"))
                .find(|candidate| still_fails(&strip(candidate)));
            from = start + if smaller.is_some() { 0 } else { '«'.len_utf8() };
            marked = smaller.unwrap_or(marked);
        }
    }
    marked
}

#[cfg(test)]
mod tests {
    use super::*;

    const UINT: &str = "uint";

    #[test]
    fn shrinking_keeps_only_what_the_failure_needs() {
        let sum = expression(UINT, &format!("({} + {})", expression(UINT, "a"), expression(UINT, "fault")));
        let branch = control(&format!("if (c) {{\n{}{}}}", statement("b = 2;"), statement(&format!("b = {sum};"))));
        let shrunk = shrink(statement("a = 1;") + &branch, |source| source.contains("fault"));
        assert_eq!(strip(&shrunk), "b = fault;\n");
    }
}
