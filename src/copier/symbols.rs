//! Finds FxT's variables in a process, from its memory map and the symbol tables of its files.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use object::elf::{PT_LOAD, SHT_DYNSYM, SHT_SYMTAB, STT_FUNC};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{NativeEndian, ReadCache, StringTable};

use super::modules::Module;
use crate::os::executor::{Executor, Task};
use crate::os::process::Process;
use crate::os::timeouts;

#[cfg(target_pointer_width = "64")]
type NativeHeader = object::elf::FileHeader64<NativeEndian>;
#[cfg(target_pointer_width = "32")]
type NativeHeader = object::elf::FileHeader32<NativeEndian>;

/// Part of the file name of the library that `run` preloads.
pub const PRELOAD_NAME: &str = "fxtail-preload";
/// The names under which a program's `Symbols` have the bounds of the StarPU within it.
const RUNTIME_BOUNDS: [&str; 2] = ["start of StarPU", "end of StarPU"];
const MAX_CACHED_FILES: usize = 4096;
/// Asking gets a read past another file's stall.
const ASK_INTERVAL: Duration = Duration::from_millis(10);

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
    pub starpu_before_1_4: bool,
    pub starpu_mpi: bool,
    pub preload: bool,
    /// FxT is a library of its own, and not part of the program.
    pub has_shared_fxt: bool,
    /// Where StarPU's code is, if the program itself holds it.
    pub static_runtime: Option<Range<u64>>,
    /// A file that is still being read.
    pub stalled: Option<PathBuf>,
    /// The first file that could not be opened.
    pub unreadable: Option<(PathBuf, io::Error)>,
}

/// FxT's symbols that one file defines, with their distance from the file's first mapped byte.
type Symbols = HashMap<String, u64>;

/// By a file's device and inode. The files are read on other threads, since their disk may stall.
pub struct SymbolCache {
    files: HashMap<Vec<u8>, CachedFile>,
    reader: Arc<Executor>,
}

enum CachedFile {
    Reading { task: Task<io::Result<Symbols>>, since: Instant },
    Read(Symbols),
}

impl SymbolCache {
    pub fn new() -> SymbolCache {
        SymbolCache { files: HashMap::new(), reader: Executor::new("symbols") }
    }

    pub fn inspect(&mut self, process: &Process) -> io::Result<LoadedSymbols> {
        let maps = fs::read(process.file("maps"))?;
        let program_path = fs::read_link(process.file("exe"))?;
        if self.files.len() > MAX_CACHED_FILES {
            self.files.retain(|_, file| matches!(file, CachedFile::Reading { .. }));
        }
        let modules = Module::all_in(&maps).into_iter();
        let modules: Vec<_> =
            modules.filter(|it| it.path == program_path || it.name().contains(".so")).collect();
        for module in &modules {
            self.start_reading(module, process, module.path == program_path);
        }
        let mut loaded = LoadedSymbols::default();
        let mut program = Symbols::new();
        let mut definers = Vec::new();
        for module in &modules {
            let name = module.name();
            loaded.starpu |= name.starts_with("libstarpu-");
            loaded.starpu_before_1_4 |= ("libstarpu-1.0".."libstarpu-1.4").contains(&&*name);
            loaded.starpu_mpi |= name.starts_with("libstarpumpi-");
            loaded.preload |= name.contains(PRELOAD_NAME);
            loaded.has_shared_fxt |= name.starts_with("libfxt.so");
            match self.placed_symbols(module) {
                Ok(Some(placed)) if placed.is_empty() => {}
                Ok(Some(placed)) => {
                    if module.path == program_path && program.is_empty() {
                        program = placed.clone();
                    }
                    definers.push(placed);
                }
                Ok(None) => _ = loaded.stalled.get_or_insert_with(|| module.path.into()),
                Err(error) if name.contains("starpu") || name.contains("fxt") => {
                    loaded.unreadable.get_or_insert_with(|| (module.path.into(), error));
                }
                Err(_) => {}
            }
        }
        if let [Some(&start), Some(&end)] = RUNTIME_BOUNDS.map(|name| program.get(name)) {
            loaded.static_runtime = Some(start..end);
        }
        loaded.recorders = definers.iter().filter_map(|own| variables(&program, own)).collect();
        Ok(loaded)
    }

    fn start_reading(&mut self, module: &Module, process: &Process, is_program: bool) {
        if self.files.contains_key(&module.identity) {
            return;
        }
        let path = if is_program { process.file("exe") } else { process.through_root(module.path) };
        // The full table is large, and only these are likely to hide FxT in it.
        let name = module.name();
        let thorough = is_program || name.contains("starpu") || name.contains("fxt");
        let task = self.reader.start(&module.identity, move || read_file(&path, thorough));
        self.files
            .insert(module.identity.clone(), CachedFile::Reading { task, since: Instant::now() });
    }

    /// With their addresses in the process. `None` while the file is being read. A failure is not
    /// kept, since it may be only that of one process, which has ended.
    fn placed_symbols(&mut self, module: &Module) -> io::Result<Option<Symbols>> {
        if let Some(CachedFile::Reading { task, since }) = self.files.get(&module.identity) {
            let outcome = loop {
                let is_over = task.is_over();
                let is_late = since.elapsed() > timeouts::LIBRARY_READ;
                match task.wait(if is_late { Duration::ZERO } else { ASK_INTERVAL }) {
                    Some(outcome) => break outcome,
                    None if is_over => break Ok(Symbols::new()),
                    None if is_late => return Ok(None),
                    None => {}
                }
            };
            self.files.remove(&module.identity);
            self.files.insert(module.identity.clone(), CachedFile::Read(outcome?));
        }
        let Some(CachedFile::Read(symbols)) = self.files.get(&module.identity) else {
            return Ok(Some(Symbols::new()));
        };
        Ok(Some(symbols.iter().map(|(name, at)| (name.clone(), module.address + at)).collect()))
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

fn read_file(path: &Path, thorough: bool) -> io::Result<Symbols> {
    if !path.metadata()?.is_file() {
        return Ok(Symbols::new());
    }
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    Ok(read_symbols(file, thorough).unwrap_or_default())
}

fn read_symbols(file: File, thorough: bool) -> Option<Symbols> {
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
        let mut entry_point = u64::MAX;
        let mut runtime = Vec::new();
        for entry in entries.iter().filter(|entry| !entry.is_undefined(endian)) {
            let name = str::from_utf8(entry.name(endian, names).ok()?).unwrap_or_default();
            let distance = wide(entry.st_value(endian)).checked_sub(origin);
            let Some(distance) = distance.filter(|&distance| distance < 1 << 48) else { continue };
            if name.starts_with("fut_") || name == "allow_fut_flush" {
                symbols.insert(name.into(), distance);
            } else if name == "_start" {
                entry_point = distance;
            } else if name.starts_with("_starpu_") && entry.st_type() == STT_FUNC {
                runtime.push(distance);
            }
        }
        // The linker keeps a library's code together, after the program's own. Only code that is
        // seldom run lies before `_start`.
        runtime.retain(|&distance| distance > entry_point);
        if let (Some(&start), Some(&end)) = (runtime.iter().min(), runtime.iter().max()) {
            symbols.extend(RUNTIME_BOUNDS.map(String::from).into_iter().zip([start, end]));
        }
    }
    Some(symbols)
}

fn wide(word: impl Into<u64>) -> u64 {
    word.into()
}
