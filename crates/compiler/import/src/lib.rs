//! Turns a prepared kernel into the Weft IR.
//!
//! Aggregates are split into their scalars and vectors, and generic pointers are tagged with their origin where the
//! program can ask for it.
//!
//! ```text
//! %p = getelementptr {i32, float}, ptr %a, i64 %i          p = offset a, i * 8
//! %s = load {i32, float}, ptr %p                     =>    first = load p
//!                                                          second = load (offset p, 4)
//! ```
#![forbid(unsafe_code)]

mod body;
mod data;
mod instruction;
mod intrinsic;
mod location;
mod memory;
pub mod operations;
mod primitive;
mod rare;
mod variables;

use rustc_hash::FxHashMap;
use weft_ir::{FunctionId, Global, Space, Type};
use weft_llvm::{self as llvm, TypeKind, space};

pub use self::primitive::Primitive;
pub use self::variables::{Place, Variable, WORK_ITEM_FIELDS};

pub struct Imported<'c> {
    pub module: weft_ir::Module,
    pub kernel: FunctionId,
    /// What each of the module's files comes from.
    pub files: Vec<Option<llvm::DebugFile<'c>>>,
    pub variables: Vec<Variable<'c>>,
}

/// What the imported module is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A target whose memory is all one space. If the kernel asks where a generic pointer points, those hold a tag above
    /// bit [`weft_ir::TAG_SHIFT`], which each access removes.
    FlatMemory,
    /// A target that lowers casts between address spaces, and accesses, by itself.
    SeparateSpaces,
    /// It is only looked at, so a target's own intrinsics may become any function of their arguments.
    Analysis,
}

/// Imports a kernel and all that it calls.
pub fn import<'c>(
    source: &llvm::Module<'c>,
    kernel: llvm::Value<'c>,
    purpose: Purpose,
) -> Result<Imported<'c>, String> {
    let asks_for_space = |function: llvm::Value| {
        matches!(Primitive::named(&function.name()), Some(Primitive::Is(_))) && function.users().next().is_some()
    };
    let mut importer = Importer {
        source,
        module: weft_ir::Module::default(),
        functions: FxHashMap::default(),
        globals: FxHashMap::default(),
        locations: location::Known::default(),
        variables: Vec::new(),
        purpose,
        tagged: purpose == Purpose::FlatMemory && source.functions().any(asks_for_space),
    };
    let kernel = importer.function(kernel)?;
    if weft_settings::get().verify {
        weft_ir::verify(&importer.module).map_err(|fault| format!("the imported IR is wrong: {fault}"))?;
    }
    Ok(Imported { module: importer.module, kernel, files: importer.locations.sources, variables: importer.variables })
}

struct Importer<'m, 'c> {
    source: &'m llvm::Module<'c>,
    module: weft_ir::Module,
    /// `None` while its body is being read.
    functions: FxHashMap<llvm::Value<'c>, Option<FunctionId>>,
    globals: FxHashMap<llvm::Value<'c>, Global>,
    locations: location::Known<'c>,
    variables: Vec<Variable<'c>>,
    purpose: Purpose,
    /// Generic pointers hold a tag.
    tagged: bool,
}

impl<'c> Importer<'_, 'c> {
    /// Callees get lower ids than their callers.
    fn function(&mut self, function: llvm::Value<'c>) -> Result<FunctionId, String> {
        if let Some(known) = self.functions.get(&function) {
            return known.ok_or_else(|| format!("'{}' calls itself", function.name()));
        }
        self.functions.insert(function, None);
        let imported = body::import(self, function)?;
        let id = self.module.functions.push(imported);
        self.functions.insert(function, Some(id));
        Ok(id)
    }

    /// The scalars and vectors in a value of this type, with their offsets in memory.
    fn leaves(&self, ty: llvm::Type<'c>) -> Result<Vec<(Type, u64)>, String> {
        let mut leaves = Vec::new();
        self.add_leaves(ty, 0, &mut leaves)?;
        Ok(leaves)
    }

    fn add_leaves(&self, ty: llvm::Type<'c>, offset: u64, leaves: &mut Vec<(Type, u64)>) -> Result<(), String> {
        match ty.kind() {
            TypeKind::LLVMVoidTypeKind => Ok(()),
            TypeKind::LLVMStructTypeKind => (0..)
                .zip(ty.parts())
                .try_for_each(|(at, field)| self.add_leaves(field, offset + self.source.offset_of(ty, at), leaves)),
            TypeKind::LLVMArrayTypeKind => {
                let stride = self.source.size_of(ty.element());
                let length = ty.length().unwrap_or(0);
                (0..length).try_for_each(|at| self.add_leaves(ty.element(), offset + at * stride, leaves))
            }
            _ => simple_type(ty).map(|leaf| leaves.push((leaf, offset))),
        }
    }
}

fn is_aggregate(ty: llvm::Type) -> bool {
    matches!(ty.kind(), TypeKind::LLVMStructTypeKind | TypeKind::LLVMArrayTypeKind)
}

/// A vector of one lane becomes a scalar.
fn simple_type(ty: llvm::Type) -> Result<Type, String> {
    if let Some(lanes) = ty.lanes() {
        return Ok(simple_type(ty.element())?.with_lanes(lanes));
    }
    let integer = || ty.bits().filter(|&bits| bits <= 128).map(Type::int);
    let pointer = || {
        Some(Type::pointer(match ty.space()? {
            space::PRIVATE => Space::Private,
            space::CONSTANT => Space::Constant,
            space::LOCAL => Space::Local,
            space::GENERIC => Space::Generic,
            _ => Space::Global,
        }))
    };
    let found = integer().or_else(pointer).or_else(|| ty.float_bits().map(Type::float));
    found.ok_or_else(|| format!("the type {ty:?} is not supported"))
}
