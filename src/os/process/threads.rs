//! What the threads of a process are doing, read without stopping them.
//!
//! A trace cannot tell a deadlocked application from one that computes, nor a worker that runs
//! from one that waits for a core. The kernel can. [`ThreadSampler::sample_if_due`] is called at
//! every look, and compares the kernel's counters with those of the sample before.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use super::held_thread::was_woken_since;
use super::{Process, Status, read_stat};
use crate::os::clock;
use crate::text::named::named_enum;

const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);
/// A wide job is sampled less often, so that sampling costs under 0.5% of a core.
const INTERVAL_PER_THREAD: Duration = Duration::from_millis(10);
const MAX_THREADS: usize = 300;
/// A thread runs for less than this when it is stopped for its stack, and that is no sign of life.
const OUR_STOP_NANOSECONDS: u64 = 2_000_000;
/// A thread that ran for this share of the time since the last sample was active. Waiting for a
/// core does not count: on a crowded node, a thread that only polls does much of that.
const ACTIVE_SHARE: f64 = 0.02;
/// One that ran or wanted to for this share computes, wherever it happens to be just now.
const COMPUTING_SHARE: f64 = 0.5;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ThreadsSample {
    /// Nanoseconds on the host's monotonic clock, which dates the records too.
    pub taken_at: u64,
    /// On how many processors at least one of the threads may run.
    pub allowed_cpus: u32,
    /// The main thread comes first, and the others in the order of their ids.
    pub threads: Vec<ThreadSample>,
    /// How many more threads there were.
    pub left_out: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThreadSample {
    /// As the process and its trace know it, also in a pid namespace.
    pub tid: u32,
    pub is_main: bool,
    pub doing: Doing,
    /// The latest sample before which it had computed, read or written, or with tracing off, had run
    /// at all. `None` if there was none.
    pub active_at: Option<u64>,
    /// Nanoseconds in all for which it could have run, and had no core.
    pub waited_for_core: u64,
}

named_enum! {
    pub enum Doing {
        /// It runs, or waits for a core. So does an idle worker that spins.
        Computing = "computing",
        /// It runs, but only to wait for a task or a message. This is told only while tracing is off.
        Spinning = "spinning",
        /// It reads or writes, or waits for a disk.
        Io = "io",
        /// It waits for another thread: on a lock, a condition or a barrier.
        Futex = "futex",
        /// It waits for some time to pass.
        Sleeping = "sleeping",
        /// It waits for something outside the process: a socket, a pipe, a child or a signal.
        Polling = "polling",
        /// A signal or a debugger has stopped it.
        Stopped = "stopped",
        Unknown = "unknown",
    }
}

impl ThreadsSample {
    pub fn keep_first(&mut self, count: usize) {
        self.left_out += self.threads.len().saturating_sub(count) as u32;
        self.threads.truncate(count);
    }
}

#[derive(Default)]
pub struct ThreadSampler {
    taken_at: Option<u64>,
    /// By the id that we know the thread by.
    threads: BTreeMap<u32, SeenThread>,
}

#[derive(Clone, Copy)]
struct SeenThread {
    sample: ThreadSample,
    /// Nanoseconds in all that it has run.
    on_core: u64,
    /// All that it has read and written. It is looked up only for a thread that seems quiet.
    moved_bytes: Option<u64>,
}

impl ThreadSampler {
    /// `None` while the last sample is recent. `spinning` is given for a process that has tracing
    /// off, and lists its threads that are known to spin.
    pub fn sample_if_due(
        &mut self,
        process: &Process,
        spinning: Option<&[u32]>,
    ) -> Option<ThreadsSample> {
        let now = clock::monotonic_now();
        let interval = SAMPLE_INTERVAL.max(INTERVAL_PER_THREAD * self.threads.len() as u32);
        if self.taken_at.is_some_and(|then| Duration::from_nanos(now - then) < interval) {
            return None;
        }
        let mut tids = process.thread_ids();
        tids.sort_by_key(|&tid| (tid != process.pid, tid));
        let left_out = tids.len().saturating_sub(MAX_THREADS) as u32;
        tids.truncate(MAX_THREADS);
        let see = |&tid: &u32| Some((tid, self.see(process, tid, now, spinning)?));
        let seen: Vec<_> = tids.iter().filter_map(see).collect();
        let threads: Vec<_> = seen.iter().map(|(_, thread)| thread.sample).collect();
        self.threads = seen.into_iter().collect();
        self.taken_at = Some(now);
        if threads.is_empty() {
            return None;
        }
        Some(ThreadsSample { taken_at: now, allowed_cpus: allowed_cpus(&tids), threads, left_out })
    }

    /// The threads that ran at the last sample, if the main thread has been blocked since the one before.
    pub fn running_while_main_waits(&self) -> Option<Vec<u32>> {
        let main = self.threads.values().find(|thread| thread.sample.is_main)?.sample;
        let runs = |it: &SeenThread| matches!(it.sample.doing, Doing::Computing | Doing::Spinning);
        let running = self.threads.iter().filter(|(_, thread)| runs(thread)).map(|(&tid, _)| tid);
        (main.doing == Doing::Futex && main.active_at != self.taken_at).then(|| running.collect())
    }

    fn see(
        &self,
        process: &Process,
        tid: u32,
        now: u64,
        spinning: Option<&[u32]>,
    ) -> Option<SeenThread> {
        let folder = process.file(&format!("task/{tid}"));
        let schedstat = read_start(&folder.join("schedstat"))?;
        let mut numbers = schedstat.split_whitespace().flat_map(str::parse::<u64>);
        let on_core = numbers.next()?;
        let waited_for_core = numbers.next()?;
        let Some(earlier) = self.threads.get(&tid) else {
            let status = Status::read(&folder.join("status")).ok()?;
            let doing = doing_now(&folder);
            let sample = ThreadSample {
                tid: status.last_number("NSpid", 10).unwrap_or(tid),
                is_main: tid == process.pid,
                doing,
                active_at: matches!(doing, Doing::Computing | Doing::Io).then_some(now),
                waited_for_core,
            };
            return Some(SeenThread { sample, on_core, moved_bytes: moved_bytes(&folder) });
        };

        let ran = on_core.saturating_sub(earlier.on_core);
        let wanted_core = ran + waited_for_core.saturating_sub(earlier.sample.waited_for_core);
        let span = (now - self.taken_at?) as f64;
        let mut sample = ThreadSample { waited_for_core, ..earlier.sample };
        if ran < OUR_STOP_NANOSECONDS && was_woken_since(tid, self.taken_at?) {
            return Some(SeenThread { sample, on_core, ..*earlier });
        }
        let mut moved = earlier.moved_bytes;
        if wanted_core as f64 >= COMPUTING_SHARE * span {
            sample.doing = Doing::Computing;
            moved = None;
        } else if wanted_core > 0 || matches!(sample.doing, Doing::Computing | Doing::Spinning) {
            // Any other thread has not run since, and so is still in the same call.
            sample.doing = doing_now(&folder);
            moved = moved_bytes(&folder);
        }
        let has_moved_bytes = moved.zip(earlier.moved_bytes).is_some_and(|(now, then)| now != then);
        // A task that mostly sleeps takes little time, and no record shows that it has ended.
        let has_run = if spinning.is_some() { ran > 0 } else { ran as f64 >= ACTIVE_SHARE * span };
        if sample.doing == Doing::Computing && spinning.is_some_and(|tids| tids.contains(&tid)) {
            sample.doing = Doing::Spinning;
        } else if has_run || has_moved_bytes || sample.doing == Doing::Io {
            sample.active_at = Some(now);
        }
        Some(SeenThread { sample, on_core, moved_bytes: moved })
    }
}

impl Process {
    pub fn thread_ids(&self) -> Vec<u32> {
        super::numbered_entries(&self.file("task")).collect()
    }
}

fn moved_bytes(thread: &Path) -> Option<u64> {
    let counts = Status(read_start(&thread.join("io"))?);
    let count = |name| counts.field(name)?.parse::<u64>().ok();
    Some(count("rchar")?.wrapping_add(count("wchar")?))
}

fn doing_now(thread: &Path) -> Doing {
    match read_stat(thread).map(|stat| stat.state) {
        Some('R') => Doing::Computing,
        Some('D') => Doing::Io,
        Some('T' | 't') => Doing::Stopped,
        _ => {
            match read_start(&thread.join("syscall")).unwrap_or_default().split([' ', '\n']).next()
            {
                Some("running") => Doing::Computing,
                word => {
                    word.and_then(|word| word.parse().ok()).map_or(Doing::Unknown, doing_in_call)
                }
            }
        }
    }
}

fn doing_in_call(number: libc::c_long) -> Doing {
    use libc::*;
    #[allow(non_upper_case_globals, reason = "the names are the C library's")]
    match number {
        SYS_futex => Doing::Futex,
        SYS_nanosleep | SYS_clock_nanosleep => Doing::Sleeping,
        SYS_write | SYS_writev | SYS_pwrite64 | SYS_pwritev | SYS_pread64 | SYS_preadv
        | SYS_fsync | SYS_fdatasync | SYS_msync | SYS_openat | SYS_close | SYS_io_getevents => {
            Doing::Io
        }
        // A read that sleeps and can be interrupted waits for a pipe, a terminal or a socket.
        SYS_read | SYS_readv | SYS_ppoll | SYS_pselect6 | SYS_epoll_pwait | SYS_recvfrom
        | SYS_recvmsg | SYS_accept4 | SYS_connect | SYS_wait4 | SYS_waitid | SYS_rt_sigsuspend
        | SYS_rt_sigtimedwait => Doing::Polling,
        #[cfg(any(target_arch = "x86_64", target_arch = "powerpc64"))]
        SYS_poll | SYS_select | SYS_epoll_wait | SYS_accept | SYS_pause => Doing::Polling,
        _ => Doing::Unknown,
    }
}

fn allowed_cpus(tids: &[u32]) -> u32 {
    let mut allowed = BTreeSet::new();
    let mut previous = None;
    for set in tids.iter().flat_map(|&tid| sched_getaffinity(Pid::from_raw(tid as i32))) {
        if previous != Some(set) {
            allowed.extend((0..CpuSet::count()).filter(|&cpu| set.is_set(cpu) == Ok(true)));
        }
        previous = Some(set);
    }
    allowed.len() as u32
}

/// The start of a small file of /proc, in a single read.
fn read_start(path: &Path) -> Option<String> {
    let mut bytes = [0; 128];
    let count = File::open(path).ok()?.read(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes[..count]).into_owned())
}
