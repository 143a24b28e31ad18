//! Finds the process that records a trace, and tells whether it still lives.
//!
//! A header gives only a pid, as the job knew it. In a container that pid belongs to another
//! namespace, and after the job's end it may be given out again. So the process is searched for
//! once, and from then on known by its start time, which no step of the wall clock moves.

use std::sync::Arc;
use std::time::Instant;

use nix::errno::Errno;
use nix::unistd::Pid;
use parking_lot::Mutex;

use super::{Presence, name};
use crate::os::clock::{monotonic_now, unix_now};
use crate::os::process::{Process, Status};

/// A process that began this long after the run has only inherited its pid.
const PID_REUSE_SECONDS: f64 = 60.0;
/// The kernel gives out pids below this only once, at the start of a host or a container.
const FIRST_REUSED_PID: u32 = 300;
/// A thousand old traces must not each cause a walk through /proc.
const CENSUS_SECONDS: f64 = 5.0;
/// A header gives its start in whole seconds.
const HEADER_PRECISION_SECONDS: f64 = 1.5;

/// What a trace says of the process that records it.
#[derive(Clone, Debug)]
pub struct RunOrigin {
    pub host: String,
    pub pid: u32,
    pub owner: u32,
    /// The time of the first record, in Unix seconds and on the recorder's monotonic clock.
    pub start_time: f64,
    pub first_time: u64,
}

pub struct Recorder(Search);

enum Search {
    Found(Process),
    /// The pid is in use, but /proc hides other users' processes.
    Hidden(Pid),
    Settled(Presence),
}

impl Recorder {
    pub fn find(origin: &RunOrigin) -> Recorder {
        let pid = Pid::from_raw(origin.pid.try_into().unwrap_or(0));
        if pid.as_raw() == 0 || origin.host != name() {
            return Recorder(Search::Settled(Presence::Unknown));
        }
        let namesake = Process::find(origin.pid).filter(|process| may_record(process, origin));
        if let Some(process) = namesake.clone().filter(|process| may_own(process, origin)) {
            return Recorder(Search::Found(process));
        }
        if let Some(process) = find_in_containers(origin) {
            return Recorder(Search::Found(process));
        }
        let is_hidden = !Process::is_listed(origin.pid) && is_in_use(pid);
        Recorder(match namesake {
            // A file system can map owners, so another user's process is not ruled out.
            Some(process) => Search::Found(process),
            None if is_hidden && origin.pid >= FIRST_REUSED_PID => Search::Hidden(pid),
            None if is_hidden => Search::Settled(Presence::Unknown),
            None => Search::Settled(Presence::Gone),
        })
    }

    pub fn presence(&self) -> Presence {
        match &self.0 {
            Search::Found(process) if process.again().is_some() => Presence::Alive,
            Search::Hidden(pid) if is_in_use(*pid) => Presence::Alive,
            Search::Found(_) | Search::Hidden(_) => Presence::Gone,
            Search::Settled(presence) => *presence,
        }
    }
}

fn is_in_use(pid: Pid) -> bool {
    nix::sys::signal::kill(pid, None) != Err(Errno::ESRCH)
}

fn may_own(process: &Process, origin: &RunOrigin) -> bool {
    process.account().is_ok_and(|account| account.uid == origin.owner)
}

fn may_record(process: &Process, origin: &RunOrigin) -> bool {
    let is_kernel_thread = process.virtual_size == 0;
    let run_ages = RunAges {
        by_wall_clock: unix_now() - origin.start_time,
        by_monotonic_clock: (monotonic_now() as f64 - origin.first_time as f64) / 1e9,
    };
    // A job that is pid 1 in its container must not be taken for the host's init.
    let is_part_of_the_system = process.pid < FIRST_REUSED_PID
        && process.age() > run_ages.by_wall_clock + PID_REUSE_SECONDS
        && !has_loaded_starpu(process);
    !is_kernel_thread && !is_part_of_the_system && run_ages.allow_a_process_of(process.age())
}

/// How many seconds ago a run began.
struct RunAges {
    by_wall_clock: f64,
    /// This means nothing for a run from before the last boot.
    by_monotonic_clock: f64,
}

impl RunAges {
    /// A process is older than its run. One clock's word is enough, as the other may have stepped.
    fn allow_a_process_of(&self, age: f64) -> bool {
        age + PID_REUSE_SECONDS >= self.by_wall_clock
            || (0.0..age + 1.0).contains(&self.by_monotonic_clock)
    }
}

fn has_loaded_starpu(process: &Process) -> bool {
    let maps = std::fs::read(process.file("maps")).unwrap_or_default();
    ["libstarpu", "libfxt"]
        .iter()
        .any(|name| memchr::memmem::find(&maps, name.as_bytes()).is_some())
}

/// Many containers have a pid 1. The recorder has StarPU loaded, or else began just before the run.
fn find_in_containers(origin: &RunOrigin) -> Option<Process> {
    let run_age = unix_now() - origin.start_time;
    let census = contained_processes(run_age);
    let namesakes = census.iter().filter(|contained| contained.own_pid == origin.pid);
    let weigh = |process: Process| {
        let lead = process.age() - run_age;
        let lacks_starpu = !has_loaded_starpu(&process);
        let is_plausible = lead > -HEADER_PRECISION_SECONDS
            && (!lacks_starpu || lead < PID_REUSE_SECONDS || !can_read_maps(&process));
        is_plausible.then_some(((lacks_starpu, (lead * 1e3) as u64), process))
    };
    let processes = namesakes.filter_map(|contained| Process::find(contained.pid));
    let weighed = processes.filter(|process| may_own(process, origin)).filter_map(weigh);
    weighed.min_by_key(|(doubt, _)| *doubt).map(|(_, process)| process)
}

fn can_read_maps(process: &Process) -> bool {
    std::fs::File::open(process.file("maps")).is_ok()
}

/// A process in a pid namespace below ours.
struct Contained {
    pid: u32,
    own_pid: u32,
}

/// The list is no older than the run, or it could lack the run's process.
fn contained_processes(run_age: f64) -> Arc<Vec<Contained>> {
    static LATEST: Mutex<Option<(Instant, Arc<Vec<Contained>>)>> = Mutex::new(None);
    let mut latest = LATEST.lock();
    let lifetime = CENSUS_SECONDS.min(run_age - HEADER_PRECISION_SECONDS);
    latest.take_if(|(taken_at, _)| taken_at.elapsed().as_secs_f64() > lifetime);
    latest.get_or_insert_with(|| (Instant::now(), Arc::new(take_census()))).1.clone()
}

fn take_census() -> Vec<Contained> {
    let contained = |entry: std::fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let status = Status::of(pid).ok()?;
        let own_pid = status.field("NSpid")?.split_whitespace().skip(1).last()?.parse().ok()?;
        Some(Contained { pid, own_pid })
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(contained).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_of_the_wall_clock_does_not_make_a_process_younger_than_its_run() {
        let stepped = RunAges { by_wall_clock: 3700.0, by_monotonic_clock: 100.0 };
        assert!(stepped.allow_a_process_of(101.0));
        assert!(!stepped.allow_a_process_of(20.0));
        let of_an_earlier_boot = RunAges { by_wall_clock: 9e5, by_monotonic_clock: -4e5 };
        assert!(!of_an_earlier_boot.allow_a_process_of(101.0));
    }
}
