//! What /proc says about one process.
//!
//! [`Process::find`] reads a process as it is at that moment, and [`Process::again`] reads the
//! same one later. All else starts from such a `Process`.

mod account;
mod exit_watch;
mod held_thread;
mod id;
mod invocation;
mod threads;

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use nix::unistd::{SysconfVar, sysconf};
use procfs_core::FromRead;
use procfs_core::process::{Stat, StatFlags};

use super::clock;
use super::safe_path::MAX_LINKS;
pub use account::Account;
pub use exit_watch::ExitWatch;
pub use held_thread::HeldThread;
pub use id::ProcessId;
pub use invocation::Invocation;
pub use threads::{Doing, ThreadSample, ThreadSampler, ThreadsSample};

const MAX_NAME_BYTES: usize = 15;
const MAX_FILE_NAME_BYTES: usize = 255;

#[derive(Clone, Debug)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    pub name: String,
    pub stopped: bool,
    pub forked: bool,
    pub has_terminal: bool,
    /// It changes when a program or a library is loaded.
    pub virtual_size: u64,
    /// The processor time of all its threads, in clock ticks.
    pub cpu_ticks: u64,
    /// Clock ticks since boot. A pid can be used again, but not with this.
    started: u64,
}

impl Process {
    /// `None` if it has ended.
    pub fn find(pid: u32) -> Option<Process> {
        Self::of(read_stat(Path::new(&format!("/proc/{pid}")))?)
    }

    /// Whether /proc shows this pid, which it also does for a process that awaits its parent.
    pub fn is_listed(pid: u32) -> bool {
        fs::read(format!("/proc/{pid}/stat")).is_ok()
    }

    fn of(stat: Stat) -> Option<Process> {
        if matches!(stat.state, 'Z' | 'X') && stat.num_threads <= 1 {
            return None;
        }
        Some(Process {
            pid: stat.pid as u32,
            parent: stat.ppid as u32,
            stopped: matches!(stat.state, 'T' | 't'),
            forked: stat.flags & StatFlags::PF_FORKNOEXEC.bits() != 0,
            has_terminal: stat.tty_nr != 0,
            virtual_size: stat.vsize,
            cpu_ticks: stat.utime.saturating_add(stat.stime),
            started: stat.starttime,
            name: stat.comm,
        })
    }

    /// The same process as it is now, or `None` if it has ended.
    pub fn again(&self) -> Option<Process> {
        Self::find(self.pid).filter(|now| now.started == self.started)
    }

    pub fn file(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.pid).into()
    }

    /// The words of its command line.
    pub fn command(&self) -> Vec<String> {
        let bytes = fs::read(self.file("cmdline")).unwrap_or_default();
        let words = bytes.strip_suffix(b"\0").unwrap_or(&bytes).split(|&byte| byte == 0);
        words.map(|word| String::from_utf8_lossy(word).into_owned()).collect()
    }

    /// Its name, which the kernel cuts to 15 bytes, completed from its command line or its file.
    pub fn whole_name(&self) -> String {
        if self.name.len() < MAX_NAME_BYTES {
            return self.name.clone();
        }
        // A script's name is its second word, after the interpreter's.
        let words = self.command().into_iter().take(2).map(PathBuf::from);
        let paths = words.chain(fs::read_link(self.file("exe")));
        let start = self.name.trim_end_matches(char::REPLACEMENT_CHARACTER);
        paths
            .filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned()))
            .find(|name| name.starts_with(start) && name.len() <= MAX_FILE_NAME_BYTES)
            .unwrap_or_else(|| self.name.clone())
    }

    /// Seconds since the process started.
    pub fn age(&self) -> f64 {
        let ticks_per_second = sysconf(SysconfVar::CLK_TCK).ok().flatten().unwrap_or(100);
        clock::since_boot().as_secs_f64() - self.started as f64 / ticks_per_second as f64
    }

    /// An absolute path of the process, which may be in a container, by way of its root.
    pub fn through_root(&self, path: &Path) -> PathBuf {
        self.file("root").join(path.strip_prefix("/").unwrap_or(path))
    }

    /// As `canonicalize` would give it in the process, whose links may lead elsewhere than ours.
    pub fn resolve(&self, path: &Path) -> Option<PathBuf> {
        let mut rest = fs::read_link(self.file("cwd")).unwrap_or_default().join(path);
        'restart: for _ in 0..MAX_LINKS {
            let mut resolved = PathBuf::from("/");
            let mut components = rest.components();
            while let Some(component) = components.next() {
                match component {
                    Component::Normal(name) => resolved.push(name),
                    Component::ParentDir => _ = resolved.pop(),
                    _ => continue,
                }
                let ours = self.through_root(&resolved);
                if ours.symlink_metadata().ok()?.is_symlink() {
                    resolved.pop();
                    rest = resolved.join(ours.read_link().ok()?).join(components.as_path());
                    continue 'restart;
                }
            }
            return Some(resolved);
        }
        None
    }
}

/// Of the process or thread that has this folder in /proc.
pub fn read_stat(folder: &Path) -> Option<Stat> {
    Stat::from_file(folder.join("stat")).ok()
}

/// The text of a process's `status` file.
pub struct Status(String);

impl Status {
    pub fn of(pid: u32) -> io::Result<Status> {
        Status::read(Path::new(&format!("/proc/{pid}/status")))
    }

    pub fn own() -> io::Result<Status> {
        Status::read(Path::new("/proc/self/status"))
    }

    fn read(path: &Path) -> io::Result<Status> {
        Ok(Status(String::from_utf8_lossy(&fs::read(path)?).into_owned()))
    }

    /// The value of a line such as `VmRSS: 12 kB`, by the name before its colon.
    pub fn field(&self, name: &str) -> Option<&str> {
        let mut lines = self.0.lines();
        lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).map(str::trim)
    }

    /// The last number of such a line. In `NSpid` that is the pid in the innermost namespace.
    fn last_number(&self, name: &str, radix: u32) -> Option<u32> {
        u32::from_str_radix(self.field(name)?.split_whitespace().last()?, radix).ok()
    }

    /// A set of signals such as `SigIgn`, in which bit 0 stands for signal 1.
    pub fn signals(&self, name: &str) -> Option<u64> {
        u64::from_str_radix(self.field(name)?, 16).ok()
    }
}

/// Whether this process ignores the signal.
pub fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: All zeros are a valid `sigaction`, and with no new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// The ids in a folder of /proc.
pub fn numbered_entries(folder: &Path) -> impl Iterator<Item = u32> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pose_as_other_fields() {
        let parse = |state| {
            let start =
                format!("7 (a) Z 1 (b) {state} 3 7 7 0 -1 4194368 1 0 0 0 0 0 0 0 20 0 1 0");
            let line = format!("{start} 99 4096{}", " 0".repeat(29));
            Process::of(Stat::from_read(line.as_bytes()).unwrap())
        };
        let process = parse("T").unwrap();
        assert_eq!((process.name.as_str(), process.parent), ("a) Z 1 (b", 3));
        assert_eq!((process.stopped, process.forked, process.started), (true, true, 99));
        assert!(parse("Z").is_none());
    }
}
