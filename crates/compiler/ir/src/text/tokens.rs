//! A line of text as tokens.

use std::{fmt, str::FromStr};

/// Why a text is no module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    pub line: usize,
    pub message: String,
}

impl fmt::Display for ParseError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "line {}: {}", self.line, self.message)
    }
}

impl std::error::Error for ParseError {}

pub(super) type Parsed<T> = Result<T, ParseError>;

const PUNCTUATION: &str = ",():=[]{}@";

/// What is still to be read of a line.
#[derive(Clone, Copy)]
pub(super) struct Tokens<'a> {
    pub line: usize,
    pub rest: &'a str,
}

impl<'a> Tokens<'a> {
    /// The next word or mark, which is empty at the end of the line.
    pub fn peek(&self) -> &'a str {
        let rest = self.rest.trim_start();
        match rest.find(|c: char| c.is_whitespace() || c == ';' || PUNCTUATION.contains(c)) {
            Some(0) if !rest.starts_with(';') => &rest[..1],
            Some(end) => &rest[..end],
            None => rest,
        }
    }

    pub fn skip(&mut self) {
        self.rest = &self.rest.trim_start()[self.peek().len()..];
    }

    pub fn error(&self, message: String) -> ParseError {
        ParseError { line: self.line, message }
    }

    pub fn expected(&self, what: &str) -> ParseError {
        self.error(match self.peek() {
            "" => format!("expected {what}, found the end of the line"),
            found => format!("expected {what}, found `{found}`"),
        })
    }

    /// Takes the next token if `read` accepts it.
    pub fn attempt<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        read(self.peek()).inspect(|_| self.skip())
    }

    pub fn take<T>(&mut self, what: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Parsed<T> {
        self.attempt(read).ok_or_else(|| self.expected(what))
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.attempt(|found| (found == token).then_some(())).is_some()
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub fn end(&self) -> Parsed<()> {
        if self.peek().is_empty() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    pub fn integer<T: FromStr>(&mut self) -> Parsed<T> {
        self.take("an integer", |word| word.parse().ok())
    }

    /// The number in a name such as `v12`.
    pub fn name(&mut self, prefix: &str) -> Parsed<u32> {
        self.take(&format!("a name such as {prefix}0"), |word| numbered(word, prefix))
    }

    pub fn string(&mut self) -> Parsed<String> {
        let mut rest = self.rest.trim_start().strip_prefix('"').ok_or_else(|| self.expected("a string"))?.chars();
        let mut text = String::new();
        while let Some(c) = rest.next() {
            match c {
                '"' => {
                    self.rest = rest.as_str();
                    return Ok(text);
                }
                '\\' => text.extend(rest.next().map(|c| if c == 'n' { '\n' } else { c })),
                _ => text.push(c),
            }
        }
        Err(self.error("a string is never closed".into()))
    }

    /// One or more items, with commas between them.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// The items between two marks, or none if the first mark is absent.
    pub fn enclosed<T>(&mut self, marks: [&str; 2], item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        if !self.eat(marks[0]) || self.eat(marks[1]) {
            return Ok(Vec::new());
        }
        let items = self.separated(item)?;
        self.expect(marks[1])?;
        Ok(items)
    }
}

pub(super) fn numbered(word: &str, prefix: &str) -> Option<u32> {
    word.strip_prefix(prefix)?.parse().ok().filter(|&number| number != u32::MAX)
}

/// The inverse of [`Tokens::string`].
pub(super) fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
