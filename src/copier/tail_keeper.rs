//! The tail file of one run, from its first look to its removal.
//!
//! After `begin`, each look calls `make_room`, `append`, `was_complete_at` and `publish`.
//! `end` comes last.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use super::environment::Environment;
use super::spinning::SpinProbe;
use crate::fxt::Format;
use crate::input::reader::TraceFile;
use crate::input::tail::{Look, ProcessState, Tail, TailError, TailState, TailWriter, TraceName};
use crate::os::audience::Audience;
use crate::os::disk::{self, KnownRoom};
use crate::os::process::{Account, Process, ThreadSampler};
use crate::os::{clock, host};

/// How often a look that brought nothing new is written down.
const HEARTBEAT: Duration = Duration::from_millis(250);
/// A trace ends at its last record. After a silence this long, only the tail knows the true end.
const TELLING_SILENCE: Duration = Duration::from_secs(1);
/// A flush lacks the record that did not fit, and adds two of its own.
const FLUSH_SLACK_BYTES: u64 = 4096;
const COMPARED_BYTES: usize = 256 << 10;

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

pub struct TailKeeper {
    tail: TailWriter,
    /// The records are dated by the host's monotonic clock.
    has_real_clock: bool,
    sampler: ThreadSampler,
    /// When the state was last written, unless more than the time of the look has changed since.
    published: Option<Instant>,
    /// When records were last added.
    grown: Instant,
    /// For how long the buffer was then seen to gain nothing.
    silence: Duration,
    room: Option<KnownRoom>,
    /// The disk has been seen with no room left.
    was_disk_full: bool,
    /// The file has given its room back to the trace, and holds no records.
    pub has_yielded: bool,
    /// The mode and group of the trace when the file's rights were last taken from it.
    trace_rights: Option<(u32, u32)>,
}

impl TailKeeper {
    pub fn begin(
        process: &Process,
        account: &Account,
        first_time: u64,
        trace: &Path,
        has_own_outputs: bool,
    ) -> Result<TailKeeper, TailError> {
        let now = Moment::now();
        let environment = Environment::of(process).unwrap_or_default();
        let process_age = process.age();
        // A simulator's clock starts at 0, which is before the process did.
        let age = now.monotonic.checked_sub(first_time).map(|age| age as f64 / 1e9);
        let age = age.filter(|&age| age <= process_age + 1.0);
        let start_time = now.wall - age.unwrap_or(process_age);
        let invocation = environment.invocation(process);
        let state = TailState {
            host: host::name().into(),
            pid: account.own_pid,
            first_time,
            start_time,
            big_endian: Format::NATIVE.big_endian,
            wide: Format::NATIVE.wide,
            program: Some(invocation.program.clone()),
            user: environment.user(account.uid),
            hpc_job: environment.hpc_job(),
            trace: TraceName::new(trace.file_name().unwrap_or_default()),
            look: Look { monotonic: age.map(|_| first_time), wall: start_time },
            process: process.id(),
            launch: environment.launch(),
            invocation: Some(invocation),
            has_own_outputs,
            ..TailState::default()
        };
        let folder = trace.parent().unwrap_or(trace);
        // FxT keeps the mode of a file that it finds in its place.
        let earlier_mode = trace.metadata().map_or(0o666, |found| found.mode());
        let mode = 0o644 & !account.umask & earlier_mode | 0o600;
        Ok(TailKeeper {
            tail: account.acting(|| TailWriter::create(folder, state, account.uid, mode))??,
            has_real_clock: age.is_some(),
            sampler: ThreadSampler::default(),
            published: None,
            grown: Instant::now(),
            silence: Duration::ZERO,
            room: None,
            was_disk_full: false,
            has_yielded: false,
            trace_rights: None,
        })
    }

    pub fn state(&self) -> &TailState {
        &self.tail.state
    }

    pub fn path(&self) -> &Path {
        self.tail.path()
    }

    /// Whether its file is still there, and beside this trace.
    pub fn lies_beside(&self, trace: &Path) -> bool {
        self.path().parent() == trace.parent()
            && self.tail.file().metadata().is_ok_and(|found| found.nlink() > 0)
    }

    /// Takes away whatever right to read the trace does not give.
    pub fn restrict_like(&mut self, trace: &TraceFile) -> Result<(), TailError> {
        let rights = Some((trace.metadata.mode(), trace.metadata.gid()));
        if self.trace_rights != rights {
            Audience::of(&trace.file).narrow(self.tail.file())?;
            self.trace_rights = rights;
        }
        Ok(())
    }

    /// Sees to it that the disk keeps `for_traces` bytes free, even once the file holds a buffer
    /// of `buffer_bytes`. Otherwise the file yields all its room.
    pub fn make_room(&mut self, for_traces: u64, buffer_bytes: u64) -> Result<(), TailError> {
        if self.room.is_some_and(|room| room.vouches_for(for_traces, Instant::now())) {
            return Ok(());
        }
        let free = self.measure_room();
        let mut needed = for_traces + buffer_bytes.saturating_sub(self.tail.room());
        if self.has_yielded {
            // It comes back only with room to spare, so that it does not yield again at once.
            needed *= 2;
        }
        if free >= needed {
            self.has_yielded = false;
        } else if !self.has_yielded {
            tracing::debug!("{} yields: {free} bytes are free", self.path().display());
            self.yield_room()?;
        }
        Ok(())
    }

    fn measure_room(&mut self) -> u64 {
        let free = disk::own_space_around(self.tail.file()).map_or(u64::MAX, |(free, _)| free);
        self.room = Some(KnownRoom { free, asked: Instant::now() });
        if free < disk::NO_ROOM_BYTES {
            self.was_disk_full = true;
            // If this file still has room to give, only a gap shows that it came too late.
            self.tail.state.trace_disk_full |= self.tail.room() == 0;
        }
        free
    }

    /// The trace seems to lack records. A disk that has been without room is taken to be why.
    pub fn note_gap(&mut self) {
        if !self.was_disk_full {
            self.measure_room();
        }
        self.tail.state.trace_disk_full |= self.was_disk_full;
    }

    /// The trace has grown to `held` bytes of records. Each flush but the last writes a whole
    /// buffer, so any other growth shows that FxT has run out of room, however briefly.
    pub fn check_flushes(&mut self, held: u64, buffer_bytes: u64) {
        let grown = held.saturating_sub(self.state().start);
        let flushes = grown.div_ceil(buffer_bytes + FLUSH_SLACK_BYTES);
        if grown < flushes * buffer_bytes.saturating_sub(FLUSH_SLACK_BYTES) {
            self.was_disk_full = true;
            self.note_gap();
        }
    }

    fn yield_room(&mut self) -> Result<(), TailError> {
        self.has_yielded = true;
        self.tail.empty_at(self.state().start)
    }

    /// Adds records of the buffer that starts at `start` in the stream.
    pub fn append(&mut self, start: u64, records: &[u8]) -> Result<(), TailError> {
        if start != self.state().start {
            self.tail.restart_at(start)?;
        }
        if records.is_empty() {
            return Ok(());
        }
        self.published = None;
        self.grown = Instant::now();
        let outcome = self.tail.append(records);
        // A quota does not show in the disk's room.
        if outcome.is_err() {
            self.yield_room()?;
        }
        outcome
    }

    pub fn was_complete_at(&mut self, moment: Moment) {
        let monotonic = self.has_real_clock.then_some(moment.monotonic);
        self.tail.state.look = Look { monotonic, wall: moment.wall };
        self.silence = self.grown.elapsed();
    }

    pub fn sample_threads(&mut self, process: &Process, probe: &mut SpinProbe, is_paused: bool) {
        if let Some(sample) =
            self.sampler.sample_if_due(process, is_paused.then(|| probe.spinning()))
        {
            probe.start(process, self.sampler.running_while_main_waits().filter(|_| is_paused));
            self.tail.state.threads = Some(sample);
        }
    }

    pub fn rename_trace(&mut self, trace: &Path) {
        let name = TraceName::new(trace.file_name().unwrap_or_default());
        if self.state().trace != name {
            self.tail.state.trace = name;
            self.published = None;
        }
    }

    pub fn publish(&mut self, job: ProcessState) -> Result<(), TailError> {
        if job != self.state().job || self.published.is_none_or(|at| at.elapsed() >= HEARTBEAT) {
            self.tail.state.job = job;
            self.tail.publish()?;
            self.published = Some(Instant::now());
        }
        Ok(())
    }

    /// Whether the trace holds the same bytes as this file, as far as both go.
    pub fn agrees_with(&self, trace: &TraceFile) -> bool {
        let Ok(tail) = self.tail.file().try_clone().map(Tail::new) else { return true };
        let mut ours = vec![0; COMPARED_BYTES];
        let mut theirs = vec![0; COMPARED_BYTES];
        let mut offset = self.state().start;
        loop {
            let count = tail.read(self.state(), offset, &mut ours).unwrap_or(0);
            let count = trace.read(offset, &mut theirs[..count]).unwrap_or(0);
            if count == 0 || ours[..count] != theirs[..count] {
                return count == 0;
            }
            offset += count as u64;
        }
    }

    /// Writes the last state, and removes the file if the trace tells all that it does.
    /// `in_trace` is how many bytes of records the run's trace holds, if it has one.
    pub fn end(mut self, job: ProcessState, in_trace: Option<u64>, account: &Account) {
        self.measure_room();
        self.published = None;
        let _ = self.publish(job);
        let TailState { end, trace_disk_full, .. } = *self.state();
        let ended_in_silence = in_trace == Some(end) && self.silence >= TELLING_SILENCE;
        if job == ProcessState::Unwatched || in_trace.is_none_or(|bytes| bytes < end) {
            tracing::debug!("{} stays: no trace holds its records", self.path().display());
        } else if ended_in_silence || trace_disk_full {
            tracing::debug!("{} stays, to tell how the run ended", self.path().display());
            let _ = self.tail.empty_at(end);
        } else {
            let _ = account.acting(|| fs::remove_file(self.path()));
        }
    }
}
