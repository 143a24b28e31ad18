//! Finds the libraries that a program would load, as ld.so does. `ldd` may execute the program.

use std::collections::{HashSet, VecDeque};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::elf::Elf;

const LOADER_CACHE: &str = "/etc/ld.so.cache";
const SYSTEM_FOLDERS: [&str; 4] = ["/lib64", "/usr/lib64", "/lib", "/usr/lib"];

pub struct LoadedLibraries {
    /// The program, then its libraries in the order in which symbols are looked up.
    pub objects: Vec<Elf>,
    pub missing: Vec<OsString>,
}

pub fn load(program: Elf) -> LoadedLibraries {
    let variable = |name| std::env::var_os(name).unwrap_or_default();
    let library_path = folders(&variable("LD_LIBRARY_PATH"), &program);
    let cache = std::fs::read(LOADER_CACHE).unwrap_or_default();
    let preload = variable("LD_PRELOAD");
    let preloaded = preload.as_bytes().split(|byte| b": ".contains(byte));

    // A name to find, the object that asks for it, and the RPATHs of those that led to that object.
    let mut wanted: VecDeque<(OsString, usize, Vec<PathBuf>)> = VecDeque::new();
    let first = preloaded.map(OsStr::from_bytes).chain(program.needed.iter().map(|name| &**name));
    wanted.extend(first.map(|name| (name.to_owned(), 0, folders(&program.rpath, &program))));

    let mut loaded = LoadedLibraries { objects: vec![program], missing: Vec::new() };
    let mut seen = HashSet::from([OsString::new()]);
    while let Some((name, asker, rpath)) = wanted.pop_front() {
        if !seen.insert(name.clone()) {
            continue;
        }
        let asker = &loaded.objects[asker];
        let candidates: Vec<PathBuf> = if name.as_bytes().contains(&b'/') {
            vec![name.clone().into()]
        } else {
            let runpath = folders(&asker.runpath, asker);
            let inherited = if runpath.is_empty() { &rpath[..] } else { &[] };
            let own = inherited.iter().chain(&library_path).chain(&runpath);
            let system = SYSTEM_FOLDERS.iter().map(|folder| Path::new(folder).join(&name));
            own.map(|folder| folder.join(&name))
                .chain(cached(&cache, &name))
                .chain(system)
                .collect()
        };
        let mut readable = candidates.iter().filter_map(|path| Elf::read(path).ok());
        let Some(library) = readable.find(|library| library.machine == asker.machine) else {
            loaded.missing.push(name);
            continue;
        };
        let rpath = [folders(&library.rpath, &library), rpath].concat();
        let index = loaded.objects.len();
        wanted.extend(library.needed.iter().map(|name| (name.clone(), index, rpath.clone())));
        loaded.objects.push(library);
    }
    loaded
}

fn folders(list: &OsStr, owner: &Elf) -> Vec<PathBuf> {
    if list.is_empty() {
        return Vec::new();
    }
    let origin = owner.path.parent().unwrap_or(Path::new("/"));
    let expand = |folder: PathBuf| {
        let rest = folder.strip_prefix("$ORIGIN").or_else(|_| folder.strip_prefix("${ORIGIN}"));
        rest.map_or_else(|_| folder.clone(), |rest| origin.join(rest))
    };
    std::env::split_paths(list).map(expand).collect()
}

/// Every format of the cache holds each library's path as a C string.
fn cached<'a>(cache: &'a [u8], name: &'a OsStr) -> impl Iterator<Item = PathBuf> + 'a {
    let paths = cache.split(|&byte| byte == 0).map(|text| Path::new(OsStr::from_bytes(text)));
    paths.filter(move |path| path.is_absolute() && path.ends_with(name)).map(Path::to_owned)
}
