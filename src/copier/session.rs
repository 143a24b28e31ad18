//! Copies one recording process's buffer, and keeps only what no flush can have disturbed.

use std::io;
use std::path::{Path, PathBuf};

use super::buffer::{Buffer, Phase};
use super::run::{Moment, Run};
use super::trace::Trace;
use crate::input::tail::{ProcessState, TailError};
use crate::os::process::{Account, Process};

/// A buffer can have gigabytes, so it is copied in steps, and only so many at one look.
const STEP_BYTES: u64 = 1 << 20;
const STEPS_PER_LOOK: usize = 64;
/// The kernel copies from the start of a page. AMD's Zen 3 is three times slower at that if the
/// target lies 1 to 31 bytes into a page, which is where `malloc` puts a large block.
const COPY_ALIGNMENT: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    #[error("its program has ended")]
    Ended,
    /// Memory can be freed while it is read; the next look tells what became of it.
    #[error("its buffer cannot be read: {0}")]
    Memory(io::Error),
    #[error("FxT does not tell where its trace goes")]
    NoPath,
    #[error("{} is no longer its trace; was it removed, or does another job write it?", .0.display())]
    TraceLost(PathBuf),
    #[error("cannot write a tail file beside {}: {}", .0.display(), .1)]
    Tail(PathBuf, TailError),
}

impl From<io::Error> for Obstacle {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::Ended } else { Self::Memory(error) }
    }
}

/// Which buffer is in use, and where its bytes belong. Every flush changes it.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Place {
    address: u64,
    first_time: u64,
    offset: u64,
}

pub struct Session {
    buffer: Buffer,
    /// Room for one step's bytes.
    copy: Vec<u8>,
    account: Account,
    /// The trace's path as the job has it, and as we do.
    paths: Option<(PathBuf, PathBuf)>,
    trace: Option<Trace>,
    run: Option<Run>,
    /// The buffer that a forked child has inherited.
    foreign_buffer: Option<u64>,
    /// The file that the caller was last told of.
    announced: Option<(u64, PathBuf)>,
}

impl Session {
    pub fn new(buffer: Buffer, account: Account) -> Self {
        Session {
            buffer,
            copy: Vec::new(),
            account,
            paths: None,
            trace: None,
            run: None,
            foreign_buffer: None,
            announced: None,
        }
    }

    pub fn is_recording(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.state().job != ProcessState::Closed)
    }

    pub fn look(&mut self, process: &Process, found: &dyn Fn(&Path)) -> Result<Phase, Obstacle> {
        let phase = self.buffer.phase()?;
        let trace = self.trace_path(process);
        if phase == Phase::Recording {
            let trace = trace.as_ref().ok_or(Obstacle::NoPath)?;
            for _ in 0..STEPS_PER_LOOK {
                if !self.step(process, trace, found)? {
                    break;
                }
            }
        }
        let (Some(run), Some(trace)) = (&mut self.run, trace) else { return Ok(phase) };
        let job = match phase {
            _ if run.state().job == ProcessState::Closed => ProcessState::Closed,
            Phase::Idle | Phase::Closed => ProcessState::Closed,
            _ if process.stopped => ProcessState::Stopped,
            _ => ProcessState::Recording,
        };
        if job == ProcessState::Recording {
            run.sample_threads(process);
        }
        if run.lies_beside(&trace) {
            run.rename_trace(&trace);
        }
        let rights = self.trace.as_ref().and_then(Trace::metadata);
        let restricted = rights.map_or(Ok(()), |rights| run.restrict_like(&rights));
        restricted.and_then(|()| run.publish(job)).map_err(|error| Obstacle::Tail(trace, error))?;
        Ok(phase)
    }

    pub fn end(self, job: ProcessState) {
        if let Some(run) = self.run {
            let closed = run.state().job == ProcessState::Closed && job == ProcessState::Unwatched;
            run.end(if closed { ProcessState::Closed } else { job });
        }
    }

    fn trace_path(&mut self, process: &Process) -> Option<PathBuf> {
        if let Some(theirs) = self.buffer.trace_path()
            && self.paths.as_ref().is_none_or(|(known, _)| *known != theirs)
        {
            self.paths = Some((theirs.clone(), process.locate(&theirs)));
        }
        self.paths.as_ref().map(|(_, ours)| ours.clone())
    }

    /// Copies some bytes, and says whether more are waiting.
    fn step(
        &mut self,
        process: &Process,
        trace: &Path,
        found: &dyn Fn(&Path),
    ) -> Result<bool, Obstacle> {
        let Some(place) = self.place(process, trace)? else { return Ok(false) };
        let moment = Moment::now();
        let Some(length) = self.buffer.complete_length(place.address)? else { return Ok(false) };
        let is_current =
            |run: &Run| run.state().first_time == place.first_time && run.lies_beside(trace);
        let current = self.run.as_ref().filter(|run| is_current(run)).map(Run::state);
        if current.is_some_and(|state| state.job == ProcessState::Closed) {
            return Ok(false);
        }
        let held = current.filter(|state| state.start == place.offset);
        let held = held.map_or(0, |state| state.end - state.start);
        let Some(missing) = length.checked_sub(held) else { return Ok(false) };
        let is_new = current.is_none();
        let count = if is_new { 0 } else { missing.min(STEP_BYTES) as usize };
        self.copy.resize(self.copy.len().max(count + COPY_ALIGNMENT), 0);
        let start = self.copy.as_ptr().addr().wrapping_neg() % COPY_ALIGNMENT;
        let copied = start..start + count;
        self.buffer.read(place.address + held, &mut self.copy[copied.clone()])?;
        if self.buffer.is_flushing()? || self.place(process, trace)? != Some(place) {
            return Ok(false);
        }

        let failed = |error| Obstacle::Tail(trace.into(), error);
        let Some(run) = self.run.as_mut().filter(|_| !is_new) else {
            if let Some(earlier) = self.run.take() {
                let same_run = earlier.state().first_time == place.first_time;
                earlier.end(if same_run { ProcessState::Unwatched } else { ProcessState::Closed });
            }
            // Without a tail file, the trace is all there is to follow.
            let run = Run::begin(process, place.first_time, trace);
            let path = run.as_ref().map_or(trace, Run::path);
            let news = Some((place.first_time, path.to_owned()));
            if run.is_ok() || self.announced != news {
                found(path);
            }
            self.announced = news;
            // It may hold records already, which the next step allows for.
            self.run = Some(run.map_err(failed)?);
            return Ok(true);
        };
        run.append(place.offset, &self.copy[copied]).map_err(failed)?;
        if missing <= STEP_BYTES {
            run.was_complete_at(moment);
        }
        Ok(missing > STEP_BYTES)
    }

    /// `None` while that cannot be told, and for the frozen copy that a forked child holds.
    fn place(&mut self, process: &Process, path: &Path) -> Result<Option<Place>, Obstacle> {
        let Some((address, setup)) = self.buffer.beginning()? else { return Ok(None) };
        let known = self.run.as_ref().map(|run| run.state().first_time);
        if let Some(setup) = setup {
            let is_own = !process.forked
                || known == Some(setup.first_time)
                || setup.thread == u64::from(self.account.own_pid)
                || process.file(&format!("task/{}", setup.thread)).exists();
            self.trace = None;
            return Ok(is_own.then_some(Place {
                address,
                first_time: setup.first_time,
                offset: 0,
            }));
        }
        let place = |trace: &Trace| {
            Some(Place { address, first_time: trace.first_time, offset: trace.committed()? })
        };
        if let Some(place) = self.trace.as_ref().and_then(place) {
            return Ok(Some(place));
        }
        if self.foreign_buffer == Some(address) {
            return Ok(None);
        }
        self.trace = self.account.acting(|| Trace::open(path, self.account.own_pid));
        match self.trace.as_ref().and_then(place) {
            None if self.buffer.is_flushing()? => Ok(None),
            None if process.forked && known.is_none() => {
                self.foreign_buffer = Some(address);
                Ok(None)
            }
            None => Err(Obstacle::TraceLost(path.into())),
            place => Ok(place),
        }
    }
}
