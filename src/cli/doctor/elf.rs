//! What an executable or a shared library links to.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use object::elf::{DT_NEEDED, DT_RPATH, DT_RUNPATH};
use object::read::ReadCache;
use object::read::elf::{ElfFile, ElfFile32, ElfFile64, FileHeader};
use object::{Architecture, Endianness, FileKind, Object, ObjectSymbol, RelocationTarget};

pub struct Elf {
    /// With links resolved.
    pub path: PathBuf,
    pub machine: Architecture,
    pub needed: Vec<OsString>,
    pub rpath: OsString,
    pub runpath: OsString,
}

impl Elf {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let path = path.canonicalize()?;
        ensure!(path.is_file(), "not a regular file");
        let data = ReadCache::new(File::open(&path)?);
        match FileKind::parse(&data) {
            Ok(FileKind::Elf32) => Self::parse(path, ElfFile32::<Endianness, _>::parse(&data)?),
            Ok(FileKind::Elf64) => Self::parse(path, ElfFile64::<Endianness, _>::parse(&data)?),
            _ => bail!("not an executable or a shared library"),
        }
    }

    /// Whether it calls this function through the loader, so that another library can replace it.
    pub fn imports(&self, function: &str) -> bool {
        let Ok(file) = File::open(&self.path).map(ReadCache::new) else { return false };
        let Ok(file) = object::File::parse(&file) else { return false };
        let symbol = file.dynamic_symbols().find(|symbol| symbol.name() == Ok(function));
        let target = symbol.map(|symbol| RelocationTarget::Symbol(symbol.index()));
        let mut relocations = file.dynamic_relocations().into_iter().flatten();
        relocations.any(|(_, relocation)| Some(relocation.target()) == target)
    }

    fn parse<'a, H: FileHeader>(
        path: PathBuf,
        file: ElfFile<'a, H, &'a ReadCache<File>>,
    ) -> anyhow::Result<Self> {
        let table = file.elf_dynamic_table()?;
        let texts = |tag| -> object::Result<Vec<OsString>> {
            let entries = table.iter().filter(|entry| entry.tag == tag);
            entries.map(|entry| Ok(OsStr::from_bytes(table.string(entry)?).to_owned())).collect()
        };
        let folders = |tag| texts(tag).map(|lists| lists.join(OsStr::new(":")));
        Ok(Self {
            path,
            machine: file.architecture(),
            needed: texts(DT_NEEDED)?,
            rpath: folders(DT_RPATH)?,
            runpath: folders(DT_RUNPATH)?,
        })
    }
}
