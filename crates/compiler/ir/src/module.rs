//! A module: functions and the constant data that they share.

use cranelift_entity::{PrimaryMap, entity_impl};

use crate::{Function, Scope, ScopeData, Space};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId(u32);
entity_impl!(FunctionId, "f");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Global(u32);
entity_impl!(Global, "g");

/// Every function has a body, and none calls itself, directly or through others.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub functions: PrimaryMap<FunctionId, Function>,
    pub globals: PrimaryMap<Global, GlobalData>,
    /// The source files and the scopes that locations refer to.
    pub files: Vec<String>,
    pub scopes: PrimaryMap<Scope, ScopeData>,
}

/// Read-only data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GlobalData {
    pub name: String,
    pub space: Space,
    pub align: u32,
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

/// Says that the eight bytes at `offset` hold the address of `target` plus `addend`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub offset: u64,
    pub target: Global,
    pub addend: i64,
}
