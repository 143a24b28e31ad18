//! The function at an address, and its file and line where there is debug information.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSegment, ObjectSymbol, ReadCache, ReadRef, SymbolKind};

use super::MOST_FRAMES;
use crate::copier::modules::{Code, Module};
use crate::model::diagnosis::Frame;
use crate::os::safe_path::{SafePath, handle_path};

/// Libraries whose own threads wait for work. A task that calls them has frames of its own below.
const POOLS: [&str; 12] = [
    "libopenblas",
    "libgomp",
    "libomp",
    "libiomp",
    "libcuda.",
    "libhsa",
    "libpocl",
    "libpmix",
    "libevent",
    "libopen-rte",
    "libstdc++",
    "libgcc_s",
];
/// StarPU's functions, where the program itself holds them.
const STARPU: [&str; 2] = ["_starpu_", "starpu_"];
const LONGEST_TEXT: usize = 300;

/// It keeps what it has read of each file, for the next process of the job.
#[derive(Default)]
pub struct Names {
    files: HashMap<Vec<u8>, Option<NamedFile>>,
}

struct NamedFile {
    first_address: u64,
    functions: Vec<(Range<u64>, String)>,
    lines: Option<addr2line::Loader>,
}

impl Names {
    /// A call that was inlined has a frame of its own.
    pub fn frames(
        &mut self,
        addresses: &[u64],
        modules: &[Module],
        file_of: &dyn Fn(&Module) -> PathBuf,
    ) -> Vec<Frame> {
        let mut frames = Vec::new();
        for &address in addresses {
            let Some(module) = modules.iter().find(|module| module.holds(address)) else {
                continue;
            };
            let file = self.files.entry(module.identity.clone());
            let file = file.or_insert_with(|| NamedFile::read(&file_of(module))).as_ref();
            let found = file.map(|file| file.frames_at(address - module.address));
            let is_runtime = module.code() != Code::Other || module.is_among(&POOLS);
            frames.extend(found.unwrap_or_else(|| vec![Frame::default()]).into_iter().map(
                |frame| {
                    let function = frame.function.as_deref().unwrap_or_default();
                    let is_starpus = STARPU.iter().any(|start| function.starts_with(start));
                    Frame {
                        module: shortened(&module.name()),
                        is_runtime: is_runtime || is_starpus,
                        ..frame
                    }
                },
            ));
        }
        frames.truncate(MOST_FRAMES);
        frames
    }
}

impl NamedFile {
    fn read(path: &Path) -> Option<NamedFile> {
        let file = open_file(path)?;
        let lines = addr2line::Loader::new(handle_path(&file)).ok();
        let data = ReadCache::new(file);
        let file = object::File::parse(&data).ok()?;
        let symbols = file.symbols().chain(file.dynamic_symbols());
        let functions = symbols.filter(|it| it.kind() == SymbolKind::Text && it.is_definition());
        let functions = functions.filter_map(|it| {
            Some((it.address()..it.address().checked_add(it.size())?, it.name().ok()?.to_owned()))
        });
        Some(NamedFile {
            first_address: first_address(&file)?,
            functions: functions.collect(),
            lines,
        })
    }

    /// There is at least one.
    fn frames_at(&self, offset: u64) -> Vec<Frame> {
        let address = self.first_address.wrapping_add(offset);
        let mut frames = Vec::new();
        if let Some(mut found) = self.lines.as_ref().and_then(|it| it.find_frames(address).ok()) {
            while let Ok(Some(frame)) = found.next() {
                frames.push(Frame {
                    function: frame
                        .function
                        .and_then(|name| Some(shortened(&name.demangle().ok()?))),
                    file: frame.location.as_ref().and_then(|place| place.file).map(shortened),
                    line: frame.location.and_then(|place| place.line),
                    ..Frame::default()
                });
            }
        }
        if frames.is_empty() {
            frames.push(Frame::default());
        }
        // Only a symbol that spans the address counts: the nearest one may be any other function's.
        let symbols = self.functions.iter().filter(|(range, _)| range.contains(&address));
        let symbol =
            symbols.map(|(_, name)| name).min_by_key(|name| (name.starts_with('_'), name.len()));
        if let Some(outermost) = frames.last_mut().filter(|frame| frame.function.is_none()) {
            let unversioned = symbol.and_then(|name| name.split('@').next());
            outermost.function =
                unversioned.map(|name| shortened(&addr2line::demangle_auto(name.into(), None)));
        }
        frames
    }
}

/// A memory map can name anything, so this opens only a plain file.
pub fn open_file(path: &Path) -> Option<File> {
    SafePath::named(path.into()).open().ok()
}

/// The address that the file gives to its own first byte.
pub fn first_address<'a>(file: &object::File<'a, impl ReadRef<'a>>) -> Option<u64> {
    let first = file.segments().next()?;
    first.address().checked_sub(first.file_range().0)
}

fn shortened(text: &str) -> String {
    text[..text.floor_char_boundary(LONGEST_TEXT)].to_owned()
}
