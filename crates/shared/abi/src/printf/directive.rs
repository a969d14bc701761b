//! The directives of a format, and how each lays out a value.

use super::real;

/// The widest field and the greatest precision. It bounds the text that one value can ask for.
const LIMIT: usize = 1 << 15;

pub enum Piece<'a> {
    Literal(&'a [u8]),
    Directive(Directive),
}

#[derive(Default)]
pub struct Directive {
    left: bool,
    plus: bool,
    space: bool,
    alternate: bool,
    zeros: bool,
    width: usize,
    precision: Option<usize>,
    width_star: bool,
    precision_star: bool,
    /// The bytes that `hh` or `h` cuts an integer to.
    narrow: Option<u8>,
    pub conversion: u8,
}

/// Splits a format. What is no valid directive stays text.
pub fn pieces(mut format: &[u8]) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let (piece, rest) = match format {
            [] => return None,
            [b'%', b'%', rest @ ..] => (Piece::Literal(b"%"), rest),
            [b'%', rest @ ..] => match Directive::parse(rest) {
                Some((directive, rest)) => (Piece::Directive(directive), rest),
                None => (Piece::Literal(b"%"), rest),
            },
            _ => {
                let (literal, rest) = format.split_at(format.iter().take_while(|&&byte| byte != b'%').count());
                (Piece::Literal(literal), rest)
            }
        };
        format = rest;
        Some(piece)
    })
}

fn skip(rest: &mut &[u8], prefix: &[u8]) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}

fn number(rest: &mut &[u8]) -> usize {
    let (digits, after) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    *rest = after;
    digits.iter().fold(0, |value, digit| (value * 10 + usize::from(digit - b'0')).min(LIMIT))
}

impl Directive {
    fn parse(mut rest: &[u8]) -> Option<(Self, &[u8])> {
        let mut this = Self::default();
        loop {
            match rest.first()? {
                b'-' => this.left = true,
                b'+' => this.plus = true,
                b' ' => this.space = true,
                b'#' => this.alternate = true,
                b'0' => this.zeros = true,
                _ => break,
            }
            rest = &rest[1..];
        }
        this.width_star = skip(&mut rest, b"*");
        this.width = number(&mut rest);
        if skip(&mut rest, b".") {
            this.precision_star = skip(&mut rest, b"*");
            this.precision = Some(number(&mut rest));
        }
        // An item knows its own lanes and their size.
        if skip(&mut rest, b"v") {
            number(&mut rest);
        }
        let lengths =
            [("hh", Some(1)), ("hl", None), ("h", Some(2)), ("ll", None), ("l", None), ("z", None), ("t", None)];
        this.narrow = lengths.into_iter().find(|(name, _)| skip(&mut rest, name.as_bytes())).and_then(|(_, size)| size);
        let (&conversion, rest) = rest.split_first()?;
        this.conversion = conversion;
        (this.is_real() || b"diouxXcsp".contains(&conversion)).then_some((this, rest))
    }

    pub fn is_real(&self) -> bool {
        b"fFeEgGaA".contains(&self.conversion)
    }

    pub fn stars(&self) -> usize {
        usize::from(self.width_star) + usize::from(self.precision_star)
    }

    pub fn take_stars(&mut self, mut next: impl FnMut() -> i32) {
        if self.width_star {
            let width = next();
            self.left |= width < 0;
            self.width = (width.unsigned_abs() as usize).min(LIMIT);
        }
        if self.precision_star {
            self.precision = usize::try_from(next()).ok().map(|precision| precision.min(LIMIT));
        }
    }

    pub fn text(&self, bytes: &[u8], text: &mut Vec<u8>) {
        self.pad("", &bytes[..bytes.len().min(self.precision.unwrap_or(usize::MAX))], false, text);
    }

    pub fn integer(&self, bits: u64, size: u8, text: &mut Vec<u8>) {
        let spare = 64 - 8 * size.min(self.narrow.unwrap_or(8));
        let unsigned = bits << spare >> spare;
        let signed = (bits << spare) as i64 >> spare;
        let marked = |prefix| if self.alternate && unsigned != 0 { prefix } else { "" };
        let (prefix, digits) = match self.conversion {
            b'c' => return self.pad("", &[bits as u8], false, text),
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'o' => ("", format!("{unsigned:o}")),
            b'u' => ("", unsigned.to_string()),
            b'x' => (marked("0x"), format!("{unsigned:x}")),
            b'X' => (marked("0X"), format!("{unsigned:X}")),
            _ => ("0x", format!("{unsigned:016x}")),
        };
        let digits = if digits == "0" { "" } else { &digits };
        let least = digits.len() + usize::from(self.alternate && self.conversion == b'o');
        let digits = format!("{digits:0>width$}", width = self.precision.unwrap_or(1).max(least));
        self.pad(prefix, digits.as_bytes(), self.zeros && self.precision.is_none(), text);
    }

    pub fn real(&self, value: f64, text: &mut Vec<u8>) {
        let style = self.conversion.to_ascii_lowercase();
        let mut prefix = self.sign(value.is_sign_negative()).to_owned();
        if style == b'a' && value.is_finite() {
            prefix += "0x";
        }
        let mut digits = real::digits(value.abs(), style, self.precision, self.alternate);
        if self.conversion != style {
            prefix.make_ascii_uppercase();
            digits.make_ascii_uppercase();
        }
        self.pad(&prefix, digits.as_bytes(), self.zeros && value.is_finite(), text);
    }

    fn sign(&self, negative: bool) -> &'static str {
        match () {
            () if negative => "-",
            () if self.plus => "+",
            () if self.space => " ",
            () => "",
        }
    }

    fn pad(&self, prefix: &str, body: &[u8], zeros: bool, text: &mut Vec<u8>) {
        let room = self.width.saturating_sub(prefix.len() + body.len());
        let fill = |byte, wanted: bool| std::iter::repeat_n(byte, if wanted { room } else { 0 });
        text.extend(fill(b' ', !self.left && !zeros));
        text.extend(prefix.bytes());
        text.extend(fill(b'0', !self.left && zeros));
        text.extend(body);
        text.extend(fill(b' ', self.left));
    }
}
