//! Places in the source, and the functions and calls around them.

use std::fmt;

use cranelift_entity::entity_impl;

use crate::{Function, Module};

/// A place in the source. Line 0 means that there is none, as in code that a pass made up, and column 0 likewise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    /// An index into [`Module::files`].
    pub file: u32,
    pub line: u32,
    pub column: u32,
    pub scope: Option<Scope>,
}

impl Location {
    pub const fn is_known(self) -> bool {
        self.line != 0
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Scope(u32);
entity_impl!(Scope, "scope");

/// Each inlined copy of a function has scopes of its own. A scope refers only to earlier ones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ScopeData {
    Function {
        /// As the source has it.
        name: String,
        /// Where the source defines it. This has no scope.
        definition: Location,
        /// The call that this copy stands for, if it was inlined.
        inlined_at: Option<Location>,
    },
    /// A lexical block.
    Block { parent: Scope },
}

/// A place, and the source's function that it lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    pub function: &'a str,
    pub definition: Location,
    pub location: Location,
}

impl Module {
    /// The frame of a place, and then that of each inlined call that led there. It is empty without a scope.
    pub fn frames(&self, location: Location) -> impl Iterator<Item = Frame<'_>> {
        let mut next = Some(location);
        std::iter::from_fn(move || {
            let location = next?;
            let mut scope = location.scope?;
            loop {
                match &self.scopes[scope] {
                    ScopeData::Block { parent } => scope = *parent,
                    ScopeData::Function { name, definition, inlined_at } => {
                        next = *inlined_at;
                        return Some(Frame { function: name, definition: *definition, location });
                    }
                }
            }
        })
    }

    /// The outermost frame of a function's code, which names the source's function that it was made from.
    pub fn origin_of(&self, function: &Function) -> Option<Frame<'_>> {
        let location = function.locations().find(|location| location.scope.is_some())?;
        self.frames(location).last()
    }

    /// `file:line:column`, for a message.
    pub fn display_location(&self, location: Location) -> Option<impl fmt::Display> {
        let file = self.files.get(location.file as usize).filter(|_| location.is_known())?;
        Some(fmt::from_fn(move |out| match location.column {
            0 => write!(out, "{file}:{}", location.line),
            column => write!(out, "{file}:{}:{column}", location.line),
        }))
    }
}
