//! The programs and libraries in a process's memory map, and whose code they are.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Libraries in which a thread only waits for work or for a message.
const RUNTIME: [&str; 9] = [
    "libstarpu",
    "libfxt",
    "libmpi",
    "libopen-pal",
    "mca_",
    "libuc",
    "libfabric",
    "libpsm",
    "fxtail-",
];
/// Those that both the runtime and tasks call.
const SHARED: [&str; 5] = ["libc.so", "libc-", "libpthread", "ld-", "libm.so"];
const KERNELS_OWN: &[u8] = b"[vdso]";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Code {
    Runtime,
    Shared,
    Other,
}

pub struct Module<'a> {
    /// Where the file's first byte is mapped, and where its last mapping ends.
    pub address: u64,
    pub end: u64,
    /// Its device, inode and path.
    pub identity: Vec<u8>,
    pub path: &'a Path,
}

impl Module<'_> {
    /// From the text of /proc/PID/maps.
    pub fn all_in(maps: &[u8]) -> Vec<Module<'_>> {
        let mut modules = Vec::<Module>::new();
        for (is_start, mapping) in maps.split(|&byte| byte == b'\n').filter_map(parse_mapping) {
            match modules.last_mut() {
                Some(last) if !is_start && last.identity == mapping.identity => {
                    last.end = mapping.end
                }
                _ => modules.extend(is_start.then_some(mapping)),
            }
        }
        modules
    }

    pub fn holds(&self, address: u64) -> bool {
        (self.address..self.end).contains(&address)
    }

    pub fn name(&self) -> Cow<'_, str> {
        self.path.file_name().unwrap_or_default().to_string_lossy()
    }

    pub fn is_among(&self, libraries: &[&str]) -> bool {
        let name = self.name();
        name.contains(".so") && libraries.iter().any(|start| name.starts_with(start))
    }

    pub fn code(&self) -> Code {
        if self.is_among(&RUNTIME) {
            Code::Runtime
        } else if self.is_among(&SHARED) || self.path.as_os_str().as_bytes() == KERNELS_OWN {
            Code::Shared
        } else {
            Code::Other
        }
    }
}

/// A line of the memory map that maps a file, and whether it maps that file's start.
fn parse_mapping(line: &[u8]) -> Option<(bool, Module<'_>)> {
    let fields: Vec<_> = line.splitn(6, |&byte| byte == b' ').collect();
    let [range, _, offset, device, inode, path] = fields[..] else { return None };
    let path = path.trim_ascii_start();
    if !path.starts_with(b"/") && path != KERNELS_OWN {
        return None;
    }
    let (address, end) = str::from_utf8(range).ok()?.split_once('-')?;
    let module = Module {
        address: u64::from_str_radix(address, 16).ok()?,
        end: u64::from_str_radix(end, 16).ok()?,
        identity: [device, inode, path].join(&b' '),
        path: OsStr::from_bytes(path).as_ref(),
    };
    Some((offset.iter().all(|&digit| digit == b'0'), module))
}
