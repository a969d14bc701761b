//! OpLine as LLVM's debug locations.
//!
//! ```text
//! OpLine %file 7 12                %v1 = add i32 %p3, %p4, !dbg !DILocation(line: 7, column: 12, scope: !9)
//! %sum = OpIAdd %uint %a %b
//! ```

use spirv::Op;

use crate::{
    binary::{Instruction, Operands},
    error::Result,
    module::Module,
    value::quoted,
};

/// Stands in a body's text for its function's scope. A body may be written as several functions, each with a scope of
/// its own. No name holds this character unescaped.
const SCOPE: char = '\u{1}';

#[derive(Clone, Copy)]
pub struct Place {
    /// The id of an OpString.
    file: u32,
    line: u32,
    column: u32,
}

impl Module<'_> {
    /// The operands of an OpLine. A faulty one is passed over, since it means nothing to the code.
    pub fn place(&self, operands: &mut Operands<'_>) -> Option<Place> {
        let &[file, line, column] = operands.rest() else { return None };
        // LLVM keeps a column in 16 bits.
        let column = if column > u16::MAX.into() { 0 } else { column };
        self.annotations.strings.contains_key(&file).then_some(Place { file, line, column })
    }

    /// The first place in a function, which stands for its definition.
    pub fn first_place(&self, function: &[Instruction<'_>]) -> Option<Place> {
        let mut lines = function.iter().filter(|instruction| instruction.op == Op::Line);
        lines.find_map(|line| line.read(|operands| Ok(self.place(operands))).ok()?)
    }

    /// The number of the node for a file.
    fn file(&mut self, string: u32) -> Result<u32> {
        if let Some(&known) = self.files.get(&string) {
            return Ok(known);
        }
        let number = self.fresh();
        let name = quoted(&self.annotations.strings[&string]);
        self.write(&format!("!{number} = !DIFile(filename: {name}, directory: \"\")"))?;
        self.files.insert(string, number);
        Ok(number)
    }

    /// The number of the node for the module's one compile unit.
    fn compile_unit(&mut self, file: u32) -> Result<u32> {
        if let Some(known) = self.compile_unit {
            return Ok(known);
        }
        let unit = self.fresh();
        let version = self.fresh();
        self.write(&format!(
            "!{unit} = distinct !DICompileUnit(language: DW_LANG_OpenCL, file: !{file}, emissionKind: LineTablesOnly)\n\
             !{version} = !{{i32 2, !\"Debug Info Version\", i32 3}}\n\
             !llvm.dbg.cu = !{{!{unit}}}\n\
             !llvm.module.flags = !{{!{version}}}"
        ))?;
        Ok(*self.compile_unit.insert(unit))
    }

    /// What ends an instruction at this place, in a function that is defined at `definition`. LLVM wants a location on
    /// each call of a function that has any, so no place is line 0.
    pub fn location_suffix(&mut self, place: Option<Place>, definition: Place) -> Result<String> {
        let Place { file, line, column } = place.unwrap_or(Place { line: 0, column: 0, ..definition });
        let scope = match file == definition.file {
            true => SCOPE.to_string(),
            false => format!("!DILexicalBlockFile(scope: {SCOPE}, file: !{}, discriminator: 0)", self.file(file)?),
        };
        Ok(format!(", !dbg !DILocation(line: {line}, column: {column}, scope: {scope})"))
    }

    /// What follows the prototype of a function of this name: its scope, if it has places, and its body.
    pub fn scoped_body(&mut self, name: &str, definition: Option<Place>, body: &str) -> Result<String> {
        let Some(Place { file, line, .. }) = definition else { return Ok(format!("{{\n{body}}}")) };
        let file = self.file(file)?;
        let unit = self.compile_unit(file)?;
        let scope = format!("!{}", self.fresh());
        self.write(&format!(
            "{scope} = distinct !DISubprogram(name: {}, scope: !{file}, file: !{file}, line: {line}, \
             type: !DISubroutineType(types: !{{}}), spFlags: DISPFlagDefinition, unit: !{unit})",
            quoted(name)
        ))?;
        Ok(format!("!dbg {scope} {{\n{}}}", body.replace(SCOPE, &scope)))
    }
}
