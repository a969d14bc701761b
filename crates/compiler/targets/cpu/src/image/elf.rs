//! Makes an image into an ELF file, so that gdb and perf can read it just as it runs.
//!
//! ```text
//! header | code and constants | .eh_frame | .debug_* | .symtab | .strtab | section headers
//! ```
//!
//! An address in it is an offset in the file, to which the driver adds the image's own.

use std::{mem::offset_of, ops::Range};

use object::elf::*;
use object::{LittleEndian as Order, Pod, U16, U32, U64, bytes_of};
use weft_program::Architecture;

/// For the file's header and its one segment's, up to a cache line.
pub const HEADER_ROOM: usize = 128;
const WORD: usize = 8;
/// The code is the first section, after the null one.
const CODE_SECTION: u16 = 1;

pub struct Section {
    pub name: String,
    pub range: Range<u64>,
    /// `SHF_*`
    pub flags: u32,
}

pub struct Symbol {
    pub name: String,
    pub range: Range<u64>,
}

pub struct Writer<'a> {
    pub bytes: &'a mut Vec<u8>,
    pub relocations: &'a mut Vec<u64>,
}

fn half(value: u16) -> U16<Order> {
    U16::new(Order, value)
}

fn word(value: u32) -> U32<Order> {
    U32::new(Order, value)
}

fn long(value: u64) -> U64<Order> {
    U64::new(Order, value)
}

/// Returns the name's offset in the table.
fn add_name(table: &mut Vec<u8>, name: &str) -> U32<Order> {
    let offset = table.len() as u32;
    table.extend(name.bytes().chain([0]));
    word(offset)
}

fn section_header(name: U32<Order>, kind: u32, range: Range<u64>) -> SectionHeader64<Order> {
    SectionHeader64 {
        sh_name: name,
        sh_type: word(kind),
        sh_flags: long(0),
        sh_addr: long(0),
        sh_offset: long(range.start),
        sh_size: long(range.end - range.start),
        sh_link: word(0),
        sh_info: word(0),
        sh_addralign: long((kind != SHT_NULL).into()),
        sh_entsize: long(0),
    }
}

impl Writer<'_> {
    /// The bytes begin with [`HEADER_ROOM`], and hold the sections, of which the code is the first.
    pub fn finish(mut self, architecture: Architecture, sections: &[Section], functions: &[Symbol]) {
        let mut names = vec![0];
        let mut headers = vec![section_header(word(0), SHT_NULL, 0..0)];
        for Section { name, range, flags } in sections {
            let header = section_header(add_name(&mut names, name), SHT_PROGBITS, range.clone());
            let address = if flags & SHF_ALLOC == 0 { 0 } else { range.start };
            headers.push(SectionHeader64 { sh_flags: long((*flags).into()), sh_addr: long(address), ..header });
        }
        let symbols = self.symbols(functions, &mut names);
        let names_index = headers.len() + 1;
        headers.push(SectionHeader64 {
            sh_link: word(names_index as u32),
            // The index of the first global symbol.
            sh_info: word(1),
            sh_entsize: long(size_of::<Sym64<Order>>() as u64),
            ..section_header(add_name(&mut names, ".symtab"), SHT_SYMTAB, symbols)
        });
        let name = add_name(&mut names, ".strtab");
        let start = self.bytes.len() as u64;
        self.bytes.extend(&names);
        headers.push(section_header(name, SHT_STRTAB, start..self.bytes.len() as u64));

        let table = self.align();
        for header in &headers {
            let is_loaded = header.sh_addr.get(Order) != 0;
            self.append(header, is_loaded.then_some(offset_of!(SectionHeader64<Order>, sh_addr)));
        }
        self.begin(architecture, table, headers.len() as u16);
    }

    fn align(&mut self) -> u64 {
        self.bytes.resize(self.bytes.len().next_multiple_of(WORD), 0);
        self.bytes.len() as u64
    }

    /// `address` is the offset of a field that holds one.
    fn append(&mut self, record: &impl Pod, address: Option<usize>) {
        self.relocations.extend(address.map(|offset| (self.bytes.len() + offset) as u64));
        self.bytes.extend(bytes_of(record));
    }

    fn symbols(&mut self, functions: &[Symbol], names: &mut Vec<u8>) -> Range<u64> {
        let start = self.align();
        self.append(&Sym64::<Order>::default(), None);
        for Symbol { name, range } in functions {
            let symbol = Sym64 {
                st_name: add_name(names, name),
                st_info: STB_GLOBAL << 4 | STT_FUNC,
                st_other: STV_DEFAULT,
                st_shndx: half(CODE_SECTION),
                st_value: long(range.start),
                st_size: long(range.end - range.start),
            };
            self.append(&symbol, Some(offset_of!(Sym64<Order>, st_value)));
        }
        start..self.bytes.len() as u64
    }

    /// Fills in the headers at the start. The names of the sections are in the last one.
    fn begin(&mut self, architecture: Architecture, section_table: u64, section_count: u16) {
        const FILE_HEADER_SIZE: usize = size_of::<FileHeader64<Order>>();
        let file = FileHeader64 {
            e_ident: Ident {
                magic: ELFMAG,
                class: ELFCLASS64,
                data: ELFDATA2LSB,
                version: EV_CURRENT,
                os_abi: ELFOSABI_NONE,
                abi_version: 0,
                padding: Default::default(),
            },
            e_type: half(ET_DYN),
            e_machine: half(match architecture {
                Architecture::X86_64 => EM_X86_64,
                Architecture::Aarch64 => EM_AARCH64,
                Architecture::Riscv64 => EM_RISCV,
            }),
            e_version: word(EV_CURRENT.into()),
            e_entry: long(0),
            e_phoff: long(FILE_HEADER_SIZE as u64),
            e_shoff: long(section_table),
            e_flags: word(if architecture == Architecture::Riscv64 { EF_RISCV_FLOAT_ABI_DOUBLE } else { 0 }),
            e_ehsize: half(FILE_HEADER_SIZE as u16),
            e_phentsize: half(size_of::<ProgramHeader64<Order>>() as u16),
            e_phnum: half(1),
            e_shentsize: half(size_of::<SectionHeader64<Order>>() as u16),
            e_shnum: half(section_count),
            e_shstrndx: half(section_count - 1),
        };
        let size = long(self.bytes.len() as u64);
        let segment = ProgramHeader64 {
            p_type: word(PT_LOAD),
            p_flags: word(PF_R | PF_X),
            p_offset: long(0),
            p_vaddr: long(0),
            p_paddr: long(0),
            p_filesz: size,
            p_memsz: size,
            p_align: long(1),
        };
        let headers = [bytes_of(&file), bytes_of(&segment)].concat();
        self.bytes[..headers.len()].copy_from_slice(&headers);
        self.relocations.push((FILE_HEADER_SIZE + offset_of!(ProgramHeader64<Order>, p_vaddr)) as u64);
    }
}
