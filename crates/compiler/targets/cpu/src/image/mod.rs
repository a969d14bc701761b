//! Links object files into a flat, position-independent image.

mod relocate;

use object::elf::{SHF_ALLOC, SHT_NOBITS};
use object::read::elf::{ElfFile64, SectionHeader};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionIndex};
use rustc_hash::FxHashMap;
use weft_program::Architecture;

use self::relocate::Site;

/// What a frame may use beyond the size that LLVM records: the return address, the red zone, and realignment.
const FRAME_SLACK: u64 = 512;

pub struct Linked {
    pub bytes: Vec<u8>,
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

pub fn link(objects: &[&[u8]], entry: &str, architecture: Architecture) -> Result<Linked, String> {
    let mut linker = Linker { architecture, bytes: Vec::new(), relocations: Vec::new(), symbols: FxHashMap::default() };
    let files = objects.iter().map(|object| parse(object)).collect::<Result<Vec<_>, _>>()?;
    let places = files.iter().map(|file| linker.place(file)).collect::<Result<Vec<_>, _>>();
    for (file, places) in files.iter().zip(places.map_err(|error| error.to_string())?) {
        linker.resolve(file, &places)?;
    }
    let entry = *linker.symbols.get(entry).ok_or("the machine code has no entry")?;
    let stack_size = files.iter().map(stack_size).sum();
    Ok(Linked { bytes: linker.bytes, relocations: linker.relocations, entry, stack_size })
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

/// The offset of each section in the image.
type Places = FxHashMap<SectionIndex, u64>;

fn address<'a>(symbol: &impl ObjectSymbol<'a>, places: &Places) -> Option<u64> {
    Some(places.get(&symbol.section_index()?)? + symbol.address())
}

impl Linker {
    /// Appends a file's code and data, and returns where each section went.
    fn place(&mut self, file: &File) -> object::Result<Places> {
        let mut places = Places::default();
        for section in file.sections() {
            let header = section.elf_section_header();
            if header.sh_flags(file.endian()) & u64::from(SHF_ALLOC) == 0 || section.name()? == ".eh_frame" {
                continue;
            }
            let start = self.bytes.len().next_multiple_of(section.align().max(1) as usize);
            self.bytes.resize(start, 0);
            match header.sh_type(file.endian()) {
                SHT_NOBITS => self.bytes.resize(start + section.size() as usize, 0),
                _ => self.bytes.extend(section.data()?),
            }
            places.insert(section.index(), start as u64);
        }
        for symbol in file.symbols().filter(|symbol| symbol.is_global()) {
            self.symbols.extend(symbol.name().ok().map(str::to_owned).zip(address(&symbol, &places)));
        }
        Ok(places)
    }

    fn resolve(&mut self, file: &File, places: &Places) -> Result<(), String> {
        for section in file.sections() {
            let Some(&start) = places.get(&section.index()) else { continue };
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
            for site in &sites {
                if relocate::apply(self.architecture, &mut self.bytes, site, &sites)? {
                    self.relocations.push(site.place);
                }
            }
        }
        Ok(())
    }
}
