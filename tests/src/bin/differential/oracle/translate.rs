//! Rewrites the few forms of OpenCL C that no macro can give a meaning in C.
//!
//! | OpenCL C | C |
//! |---|---|
//! | `(int2)(a, b)`, `(int2)(a)` | `LITERAL(int2, a, b)`, `SPLAT(int2, a)` |
//! | `v.s1`, `v.y`, `(v).s10` | `v[1]`, `v[1]`, `SWIZZLE((v), 2, v_[1], v_[0])` |
//! | `as_int2(v)`, `convert_int2(v)` | `AS(int2, v)`, `CONVERT(int2, v)` |
//! | `local int tile[8];` | `static int tile[8];`, since groups run one after another |

/// Stands after a branch with a sub-group function, where a device brings the lanes together of its own accord.
pub const LANES_MEET: &str = "// The lanes meet again.";

const ELEMENTS: [&str; 10] = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double"];

/// The macros for reductions and scans.
pub fn collectives() -> String {
    let scopes = [("work_group", "WORK_GROUP"), ("sub_group", "SUB_GROUP"), ("sub_group_non_uniform", "ACTIVE_LANES")];
    let mut text = String::new();
    for (prefix, scope) in scopes {
        for collective in ["reduce", "scan_inclusive", "scan_exclusive"] {
            for operation in ["add", "min", "max"] {
                let constants = format!("{collective}, {operation}").to_uppercase();
                text += &format!("#define {prefix}_{collective}_{operation}(x) MEET({scope}, {constants}, x, 0)\n");
            }
        }
    }
    text
}

pub fn to_c(source: &str) -> String {
    let line = |line: &str| match line.trim_start() {
        LANES_MEET => "sub_group_barrier();\n".into(),
        line if line.starts_with("//") => "\n".into(),
        line if line.starts_with("local ") && !line.contains('*') => format!("static {line}\n"),
        line => format!("{line}\n"),
    };
    vectors(&source.lines().map(line).collect::<String>())
}

fn is_type(name: &str) -> bool {
    ELEMENTS.contains(&name.trim_end_matches(|character: char| character.is_ascii_digit()))
}

fn is_vector(name: &str) -> bool {
    is_type(name) && !ELEMENTS.contains(&name)
}

fn word(text: &str) -> &str {
    let end = text.find(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    &text[..end.unwrap_or(text.len())]
}

/// The lanes that the name after a dot selects, unless it is a field's.
fn lanes(name: &str) -> Option<Vec<u32>> {
    match ["x", "y", "z", "w"].iter().position(|&lane| lane == name) {
        Some(lane) => Some(vec![lane as u32]),
        None => name.strip_prefix('s')?.chars().map(|digit| digit.to_digit(16)).collect(),
    }
}

/// A parenthesis that is still open.
struct Open {
    /// Its place in the output.
    start: usize,
    is_literal: bool,
    has_comma: bool,
}

fn vectors(mut rest: &str) -> String {
    let mut text = String::new();
    let mut open: Vec<Open> = Vec::new();
    let mut last_closed = 0;
    while let Some(first) = rest.chars().next() {
        let (name, after) = (word(rest), word(&rest[first.len_utf8()..]));
        let conversion = name.split_once('_').filter(|&(verb, to)| ["as", "convert"].contains(&verb) && is_type(to));
        let mut opened = Open { start: text.len(), is_literal: false, has_comma: false };
        let mut taken = name.len().max(first.len_utf8());
        if let Some((verb, to)) = conversion {
            text += &format!("{}({to}, ", verb.to_uppercase());
            open.push(opened);
            taken += "(".len();
        } else if first == '(' && is_vector(after) && rest[1 + after.len()..].starts_with(")(") {
            text += &format!("({after}, ");
            opened.is_literal = true;
            open.push(opened);
            taken += after.len() + ")(".len();
        } else if let Some(lanes) = lanes(after).filter(|_| first == '.') {
            if let [lane] = lanes[..] {
                text += &format!("[{lane}]");
            } else {
                text.insert_str(last_closed, "SWIZZLE(");
                text += &format!(", {}", lanes.len());
                text.extend(lanes.iter().map(|lane| format!(", v_[{lane}]")));
                text.push(')');
            }
            taken += after.len();
        } else {
            text += &rest[..taken];
            match first {
                '(' => open.push(opened),
                ',' => open.last_mut().into_iter().for_each(|inner| inner.has_comma = true),
                ')' => {
                    let closed = open.pop().unwrap_or(opened);
                    if closed.is_literal {
                        text.insert_str(closed.start, if closed.has_comma { "LITERAL" } else { "SPLAT" });
                    }
                    last_closed = closed.start;
                }
                _ => {}
            }
        }
        rest = &rest[taken..];
    }
    text
}

#[cfg(test)]
mod tests {
    use super::to_c;

    #[test]
    fn vector_syntax_becomes_macros() {
        let c = to_c("v.y = as_int((float)(((int2)(f(a, b))).s10.x + (int2)(1, 2).s1));");
        let wanted =
            "v[1] = AS(int, (float)(SWIZZLE((SPLAT(int2, f(a, b))), 2, v_[1], v_[0])[0] + LITERAL(int2, 1, 2)[1]));\n";
        assert_eq!(c, wanted);
    }
}
