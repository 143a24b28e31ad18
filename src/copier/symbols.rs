//! Finds FxT's variables in a process, from its memory map and the symbol tables of its files.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use object::elf::{PT_LOAD, SHT_DYNSYM, SHT_SYMTAB};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{NativeEndian, ReadCache, StringTable};

use crate::os::process::Process;

#[cfg(target_pointer_width = "64")]
type NativeHeader = object::elf::FileHeader64<NativeEndian>;
#[cfg(target_pointer_width = "32")]
type NativeHeader = object::elf::FileHeader32<NativeEndian>;

const MAX_CACHED_FILES: usize = 4096;

/// Addresses in the process.
#[derive(Clone, Copy, Debug)]
pub struct Variables {
    pub first_slot: u64,
    pub next_slot: u64,
    pub filled: u64,
    pub allocated: u64,
    pub active: u64,
    pub flush_lock: u64,
    pub allow_flush: u64,
    /// The pointer to the trace's path. It is private, so a stripped file has no symbol for it.
    pub filename: Option<u64>,
    /// An address among FxT's private variables.
    pub neighbourhood: u64,
}

/// What a process has loaded.
#[derive(Default)]
pub struct LoadedSymbols {
    /// One for each copy of FxT.
    pub recorders: Vec<Variables>,
    pub starpu: bool,
    pub starpu_mpi: bool,
}

/// FxT's symbols that one file defines, with their distance from the file's first mapped byte.
type Symbols = HashMap<String, u64>;

/// By a file's device and inode.
#[derive(Default)]
pub struct SymbolCache(HashMap<Vec<u8>, Symbols>);

struct Module<'a> {
    address: u64,
    identity: Vec<u8>,
    path: &'a Path,
}

impl SymbolCache {
    pub fn inspect(&mut self, process: &Process) -> io::Result<LoadedSymbols> {
        let maps = fs::read(process.file("maps"))?;
        let program_path = fs::read_link(process.file("exe"))?;
        if self.0.len() > MAX_CACHED_FILES {
            self.0.clear();
        }
        let mut loaded = LoadedSymbols::default();
        let mut program = Symbols::new();
        let mut definers = Vec::new();
        for module in maps.split(|&byte| byte == b'\n').filter_map(parse_module) {
            let is_program = module.path == program_path;
            let name = module.path.file_name().unwrap_or_default().to_string_lossy();
            if !is_program && !name.contains(".so") {
                continue;
            }
            loaded.starpu |= name.starts_with("libstarpu-");
            loaded.starpu_mpi |= name.starts_with("libstarpumpi-");
            let symbols = self.0.entry(module.identity).or_insert_with(|| {
                let path = if is_program {
                    process.file("exe")
                } else {
                    process.through_root(module.path)
                };
                // The full table is large, and only these are likely to hide FxT in it.
                let thorough = is_program || name.contains("starpu") || name.contains("fxt");
                read_symbols(&path, thorough).unwrap_or_default()
            });
            let placed = symbols.iter().map(|(name, at)| (name.clone(), module.address + at));
            let placed: Symbols = placed.collect();
            if is_program && program.is_empty() {
                program = placed.clone();
            }
            if !placed.is_empty() {
                definers.push(placed);
            }
        }
        loaded.recorders = definers.iter().filter_map(|own| variables(&program, own)).collect();
        Ok(loaded)
    }
}

/// A variable that the program itself defines takes the place of the library's.
fn variables(program: &Symbols, own: &Symbols) -> Option<Variables> {
    let address = |name| own.get(name).map(|own| *program.get(name).unwrap_or(own));
    Some(Variables {
        first_slot: address("fut_first_slot")?,
        next_slot: address("fut_next_slot")?,
        filled: address("fut_filled_slot")?,
        allocated: address("fut_nallocated")?,
        active: address("fut_active")?,
        flush_lock: address("fut_flush_lock")?,
        allow_flush: address("allow_fut_flush")?,
        filename: own.get("fut_filename").copied(),
        neighbourhood: *own.get("fut_flush_lock")?,
    })
}

/// A line of the memory map, if it maps the start of a file.
fn parse_module(line: &[u8]) -> Option<Module<'_>> {
    let fields: Vec<_> = line.splitn(6, |&byte| byte == b' ').collect();
    let [range, _, offset, device, inode, path] = fields[..] else { return None };
    let path = path.trim_ascii_start();
    if offset.iter().any(|&digit| digit != b'0') || !path.starts_with(b"/") {
        return None;
    }
    Some(Module {
        address: u64::from_str_radix(str::from_utf8(range).ok()?.split_once('-')?.0, 16).ok()?,
        identity: [device, inode, path].join(&b' '),
        path: OsStr::from_bytes(path).as_ref(),
    })
}

fn read_symbols(path: &Path, thorough: bool) -> Option<Symbols> {
    if !path.metadata().ok()?.is_file() {
        return None;
    }
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
    let data = &ReadCache::new(file);
    let endian = NativeEndian;
    let header = NativeHeader::parse(data).ok()?;
    let segments = header.program_headers(endian, data).ok()?;
    let first = segments.iter().find(|segment| segment.p_type(endian) == PT_LOAD)?;
    let origin = wide(first.p_vaddr(endian)).checked_sub(wide(first.p_offset(endian)))?;
    let sections = header.sections(endian, data).ok()?;
    let mut symbols = Symbols::new();
    for kind in [SHT_DYNSYM].into_iter().chain(thorough.then_some(SHT_SYMTAB)) {
        let Some(table) = sections.iter().find(|section| section.sh_type(endian) == kind) else {
            continue;
        };
        let names = sections.section(table.link(endian)).ok()?.data(endian, data).ok()?;
        if memchr::memmem::find(names, b"fut_").is_none() {
            continue;
        }
        let names = StringTable::<&[u8]>::new(names);
        let entries: &[<NativeHeader as FileHeader>::Sym] =
            table.data_as_array(endian, data).ok()?;
        for entry in entries.iter().filter(|entry| !entry.is_undefined(endian)) {
            let name = str::from_utf8(entry.name(endian, names).ok()?).unwrap_or_default();
            if (name.starts_with("fut_") || name == "allow_fut_flush")
                && let Some(distance) = wide(entry.st_value(endian)).checked_sub(origin)
                && distance < 1 << 48
            {
                symbols.insert(name.into(), distance);
            }
        }
    }
    Some(symbols)
}

fn wide(word: impl Into<u64>) -> u64 {
    word.into()
}
