//! Links object files into a flat, position-independent image.

mod elf;
mod relocate;

use object::elf::{SHF_ALLOC, SHF_EXECINSTR};
use object::read::elf::{ElfFile64, ElfSection64};
use object::{
    Endianness, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionFlags, SectionIndex,
    SymbolKind,
};
use rustc_hash::FxHashMap;
use weft_program::Architecture;

use self::relocate::Site;

/// What a frame may use beyond the size that LLVM records: the return address, the red zone, and realignment.
const FRAME_SLACK: u64 = 512;

const CODE: &str = ".text";
const UNWIND_TABLES: &str = ".eh_frame";

pub struct Linked {
    pub bytes: Vec<u8>,
    pub code_size: u64,
    /// Offsets of the words to which the image's address must be added.
    pub relocations: Vec<u64>,
    pub entry: u64,
    /// The sum of all frames, which bounds any chain of calls, as none is recursive.
    pub stack_size: u64,
}

type File<'a> = ElfFile64<'a, Endianness>;

fn parse(object: &[u8]) -> Result<File<'_>, String> {
    File::parse(object).map_err(|error| error.to_string())
}

/// The functions that an object file calls and does not define.
pub fn undefined_symbols(object: &[u8]) -> Result<Vec<String>, String> {
    let file = parse(object)?;
    let names = file.symbols().filter(|symbol| symbol.is_undefined()).filter_map(|symbol| symbol.name().ok());
    Ok(names.filter(|name| !name.is_empty()).map(str::to_owned).collect())
}

/// Only the first object may have debug information.
pub fn link(objects: &[&[u8]], entry: &str, architecture: Architecture) -> Result<Linked, String> {
    let files = objects.iter().map(|object| parse(object)).collect::<Result<Vec<_>, _>>()?;
    let bytes = vec![0; elf::HEADER_ROOM];
    let mut linker = Linker { architecture, bytes, relocations: Vec::new(), symbols: FxHashMap::default() };
    let mut places = vec![Places::default(); files.len()];
    let sections = linker.place_all(&files, &mut places).map_err(|error| error.to_string())?;
    let mut functions = Vec::new();
    for (file, places) in files.iter().zip(&places) {
        functions.extend(linker.define(file, places, entry));
    }
    for (file, places) in files.iter().zip(&places) {
        linker.resolve(file, places)?;
    }
    let Linker { mut bytes, mut relocations, symbols, .. } = linker;
    elf::Writer { bytes: &mut bytes, relocations: &mut relocations }.finish(architecture, &sections, &functions);
    Ok(Linked {
        bytes,
        code_size: sections[0].range.end - sections[0].range.start,
        relocations,
        entry: *symbols.get(entry).ok_or("the machine code has no entry")?,
        stack_size: files.iter().map(stack_size).sum(),
    })
}

/// Each record is an address of 8 bytes, then a size in LEB128.
fn stack_size(file: &File) -> u64 {
    let mut total = 0u64;
    for section in file.sections().filter(|section| section.name() == Ok(".stack_sizes")) {
        let mut rest = object::Bytes(section.data().unwrap_or_default());
        while let Ok(size) = rest.skip(8).and_then(|()| rest.read_uleb128()) {
            total = total.saturating_add(size).saturating_add(FRAME_SLACK);
        }
    }
    total
}

struct Linker {
    architecture: Architecture,
    bytes: Vec<u8>,
    relocations: Vec<u64>,
    symbols: FxHashMap<String, u64>,
}

#[derive(Clone, Copy)]
struct Place {
    /// In the image.
    offset: u64,
    /// What its symbols count from. Debug information refers to its own sections by offsets in them.
    base: u64,
}

/// Where each section of a file went.
type Places = FxHashMap<SectionIndex, Place>;

fn address<'a>(symbol: &impl ObjectSymbol<'a>, places: &Places) -> Option<u64> {
    Some(places.get(&symbol.section_index()?)?.base + symbol.address())
}

fn is_loaded(section: &ElfSection64<Endianness>) -> bool {
    matches!(section.flags(), SectionFlags::Elf { sh_flags } if sh_flags & u64::from(SHF_ALLOC) != 0)
}

/// The section of the image that takes this one, if any does. Constants lie among the code.
fn output_name<'a>(section: &ElfSection64<'a, '_, Endianness>) -> Option<&'a str> {
    match section.name().ok()? {
        name if name == UNWIND_TABLES || name.starts_with(".debug_") => Some(name),
        _ => is_loaded(section).then_some(CODE),
    }
}

impl Linker {
    /// Appends the code and the constants, then the tables for unwinding, and then the debug information.
    fn place_all(&mut self, files: &[File], places: &mut [Places]) -> object::Result<Vec<elf::Section>> {
        let of_debugger = files[0].sections().filter(|section| !is_loaded(section));
        let of_debugger = of_debugger.filter_map(|section| Some((output_name(&section)?, 0)));
        let mut sections = Vec::new();
        for (name, flags) in
            [(CODE, SHF_ALLOC | SHF_EXECINSTR), (UNWIND_TABLES, SHF_ALLOC)].into_iter().chain(of_debugger)
        {
            let mut start = None;
            for (file, places) in files.iter().zip(&mut *places) {
                for section in file.sections().filter(|section| output_name(section) == Some(name)) {
                    let place = self.place(&section)?;
                    places.insert(section.index(), place);
                    start.get_or_insert(place.offset);
                }
            }
            let end = self.bytes.len() as u64;
            sections.push(elf::Section { name: name.into(), range: start.unwrap_or(end)..end, flags });
        }
        Ok(sections)
    }

    fn place(&mut self, section: &ElfSection64<Endianness>) -> object::Result<Place> {
        let start = self.bytes.len().next_multiple_of(section.align().max(1) as usize);
        self.bytes.resize(start, 0);
        self.bytes.extend(section.data()?);
        // A section of zeros has no data.
        self.bytes.resize(start + section.size() as usize, 0);
        Ok(Place { offset: start as u64, base: if is_loaded(section) { start as u64 } else { 0 } })
    }

    /// Notes a file's global symbols, and returns its functions under the source's names.
    fn define(&mut self, file: &File, places: &Places, entry: &str) -> Vec<elf::Symbol> {
        let mut functions = Vec::new();
        for symbol in file.symbols() {
            let Some((name, start)) = symbol.name().ok().zip(address(&symbol, places)) else { continue };
            if symbol.is_global() {
                self.symbols.insert(name.into(), start);
            }
            if symbol.kind() == SymbolKind::Text && symbol.size() > 0 {
                // The entry has a prefix, and other functions have suffixes.
                let name = name.split_once('.').map_or(name, |(first, rest)| if name == entry { rest } else { first });
                functions.push(elf::Symbol { name: name.into(), range: start..start + symbol.size() });
            }
        }
        functions
    }

    fn resolve(&mut self, file: &File, places: &Places) -> Result<(), String> {
        for section in file.sections() {
            let Some(&Place { offset: start, .. }) = places.get(&section.index()) else { continue };
            let mut sites = Vec::new();
            for (offset, relocation) in section.relocations() {
                let RelocationTarget::Symbol(index) = relocation.target() else { continue };
                let RelocationFlags::Elf { r_type: kind } = relocation.flags() else { continue };
                let symbol = file.symbol_by_index(index).map_err(|error| error.to_string())?;
                let name = symbol.name().unwrap_or_default();
                let found = address(&symbol, places).or_else(|| self.symbols.get(name).copied());
                let target = found.ok_or_else(|| format!("the machine code needs '{name}', which is not defined"))?;
                sites.push(Site {
                    kind,
                    place: start + offset,
                    target: target.wrapping_add_signed(relocation.addend()),
                });
            }
            sites.sort_by_key(|site| site.place);
            for site in &sites {
                if relocate::apply(self.architecture, &mut self.bytes, site, &sites)? {
                    self.relocations.push(site.place);
                }
            }
        }
        Ok(())
    }
}
