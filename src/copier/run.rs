//! The tail file of one run, from its first look to its removal.

use std::fs::{self, Metadata, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::environment::Environment;
use super::trace::Trace;
use crate::fxt::Format;
use crate::input::tail::{Look, ProcessState, State, TailError, TailWriter, TraceName};
use crate::os::process::{Account, Process, ThreadSampler};
use crate::os::{clock, host};

/// How often a look that brought nothing new is written down.
const HEARTBEAT: Duration = Duration::from_millis(250);

/// One moment on both clocks.
#[derive(Clone, Copy)]
pub struct Moment {
    monotonic: u64,
    wall: f64,
}

impl Moment {
    pub fn now() -> Moment {
        Moment { monotonic: clock::monotonic_now(), wall: clock::unix_now() }
    }
}

pub struct Run {
    tail: TailWriter,
    account: Account,
    /// The records are dated by the host's monotonic clock.
    real_clock: bool,
    published: Option<(State, Instant)>,
    sampler: ThreadSampler,
}

impl Run {
    pub fn begin(process: &Process, first_time: u64, trace: &Path) -> Result<Run, TailError> {
        let (account, now) = (process.account()?, Moment::now());
        let environment = Environment::of(process).unwrap_or_default();
        let process_age = process.age();
        // A simulator's clock starts at 0, which is before the process did.
        let age = now.monotonic.checked_sub(first_time).map(|age| age as f64 / 1e9);
        let age = age.filter(|&age| age <= process_age + 1.0);
        let start_time = now.wall - age.unwrap_or(process_age);
        let state = State {
            host: host::name().into(),
            pid: account.own_pid,
            first_time,
            start_time,
            big_endian: Format::NATIVE.big_endian,
            wide: Format::NATIVE.wide,
            program: Some(process.whole_name()),
            user: environment.user(account.uid),
            hpc_job: environment.hpc_job(),
            trace: TraceName::new(trace.file_name().unwrap_or_default()),
            job: ProcessState::Recording,
            look: Look { monotonic: age.map(|_| first_time), wall: start_time },
            process: process.id(),
            launch: environment.launch(),
            invocation: Some(environment.invocation(process)),
            ..State::default()
        };
        let folder = trace.parent().unwrap_or(trace);
        // FxT keeps the mode of a file that it finds in its place.
        let earlier_mode = trace.metadata().map_or(0o666, |found| found.mode());
        let mode = 0o644 & !account.umask & earlier_mode | 0o600;
        let tail = account.acting(|| TailWriter::create(folder, state, account.uid, mode))?;
        let sampler = ThreadSampler::default();
        Ok(Run { tail, account, real_clock: age.is_some(), published: None, sampler })
    }

    pub fn state(&self) -> &State {
        &self.tail.state
    }

    pub fn path(&self) -> &Path {
        self.tail.path()
    }

    fn trace_path(&self) -> PathBuf {
        self.state().trace_path(self.path())
    }

    /// Whether its file is still there, and beside this trace.
    pub fn lies_beside(&self, trace: &Path) -> bool {
        self.path().parent() == trace.parent()
            && self.tail.file().metadata().is_ok_and(|found| found.nlink() > 0)
    }

    /// Takes away whatever right to read the trace does not give.
    pub fn restrict_like(&self, trace: &Metadata) -> Result<(), TailError> {
        let own = self.tail.file().metadata()?;
        let allowed = trace.mode() & if own.gid() == trace.gid() { 0o777 } else { 0o707 } | 0o600;
        if own.mode() & 0o777 & !allowed != 0 {
            self.tail.file().set_permissions(Permissions::from_mode(own.mode() & allowed))?;
        }
        Ok(())
    }

    /// Adds records of the buffer that starts at `start` in the stream.
    pub fn append(&mut self, start: u64, records: &[u8]) -> Result<(), TailError> {
        if start != self.state().start {
            self.tail.restart_at(start)?;
        }
        self.tail.append(records)
    }

    pub fn was_complete_at(&mut self, moment: Moment) {
        let monotonic = self.real_clock.then_some(moment.monotonic);
        self.tail.state.look = Look { monotonic, wall: moment.wall };
    }

    pub fn sample_threads(&mut self, process: &Process) {
        if let Some(sample) = self.sampler.sample_if_due(process) {
            self.tail.state.threads = Some(sample);
        }
    }

    pub fn rename_trace(&mut self, trace: &Path) {
        self.tail.state.trace = TraceName::new(trace.file_name().unwrap_or_default());
    }

    pub fn publish(&mut self, job: ProcessState) -> Result<(), TailError> {
        self.tail.state.job = job;
        let state = self.state();
        let can_wait = self.published.as_ref().is_some_and(|(earlier, at)| {
            State { look: state.look, ..earlier.clone() } == *state && at.elapsed() < HEARTBEAT
        });
        if !can_wait {
            self.tail.publish()?;
            self.published = Some((self.state().clone(), Instant::now()));
        }
        Ok(())
    }

    /// Writes the last state, and removes the file if the trace holds all that it does.
    pub fn end(mut self, job: ProcessState) {
        let _ = self.publish(job);
        let state = self.state();
        self.account.acting(|| {
            let trace = || Trace::find(&self.trace_path(), state.pid, state.first_time);
            if job != ProcessState::Unwatched && trace().is_some_and(|trace| trace.holds(state.end))
            {
                let _ = fs::remove_file(self.path());
            }
        });
    }
}
