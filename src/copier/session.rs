//! Copies one recording process's buffer, and keeps only what no flush can have disturbed.
//!
//! `look` is called for as long as FxT is set up in the process, and `publish_if_closed` after
//! each look. `end` comes last.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::buffer::{Buffer, BufferPhase, NOWHERE};
use super::environment::Environment;
use super::last_word::LastRun;
use super::location::Location;
use super::mirror::Mirror;
use super::spinning::SpinProbe;
use super::symbols::LoadedSymbols;
use super::tail_keeper::{Moment, TailKeeper};
use super::trace;
use super::{Discovery, OwnFolder};
use crate::input::reader::TraceFile;
use crate::input::tail::{ProcessState, TailError};
use crate::os::copying::{CACHE_LINE_BYTES, best_start};
use crate::os::disk;
use crate::os::process::{Account, Process};
use crate::os::safe_path::{SafePath, is_same_file};
use crate::text::printable;

/// A buffer can have gigabytes, so it is copied in steps, and only so many at one look.
const STEP_BYTES: u64 = 1 << 20;
const STEPS_PER_LOOK: usize = 64;
/// While the buffer gains nothing, the job's files are looked at only this often.
const QUIET_INTERVAL: Duration = Duration::from_millis(500);
/// Until the next look, a buffer is expected to grow to at most twice its length plus this.
const GROWTH_BYTES: u64 = 4 << 20;
/// A header lists every thread of the host.
const HEADER_ROOM_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    #[error("its program has ended")]
    Ended,
    /// Memory can be freed while it is read; the next look tells what became of it.
    #[error("its buffer cannot be read: {0}")]
    Memory(io::Error),
    #[error("it runs untraced")]
    Untraced,
    #[error("FxT does not tell where its trace goes")]
    NoPath,
    #[error(
        "it cannot reach the folder of {}, and FxT will end it at its first flush; make that \
         folder, or bind it into the container", .0.display()
    )]
    NoFolder(PathBuf),
    #[error("{} is no longer its trace; was it removed, or does another job write it?", .0.display())]
    TraceLost(PathBuf),
    #[error("the disk of {} is nearly full, and its last room is left to the trace", .0.display())]
    NoRoom(PathBuf),
    #[error("cannot write beside {}: {}", .0.display(), .1)]
    Tail(PathBuf, TailError),
}

impl From<io::Error> for Obstacle {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::Ended } else { Self::Memory(error) }
    }
}

/// Which buffer is in use, and where in the stream its bytes belong. Every flush changes it.
#[derive(Clone, Copy, PartialEq, Eq)]
struct BufferPosition {
    address: u64,
    first_time: u64,
    offset: u64,
}

/// What all the recording processes of a job have in common.
pub struct JobContext {
    pub own_folder: Option<OwnFolder>,
    pub saves_outputs: bool,
    pub tell: Box<dyn Fn(Discovery) + Send>,
    /// How many processes were recording at the last look.
    pub recorders: usize,
}

pub struct Session {
    pub pid: u32,
    /// STARPU_GENERATE_TRACE is set.
    pub converts_own_trace: bool,
    /// The preloaded library keeps its trace apart from those of all others that have the library.
    pub names_own_trace: bool,
    pub uses_mpi: bool,
    /// Another process has claimed the same path.
    pub is_contested: bool,
    /// The last time that no thread was in the middle of a record, so that the buffer could be copied.
    pub complete_at: Instant,
    buffer: Buffer,
    probe: SpinProbe,
    has_classes: bool,
    /// Room for one step's bytes.
    copy: Vec<u8>,
    /// The address up to which the last step copied, if that was all, and when.
    copied_to: Option<(u64, Instant)>,
    account: Account,
    /// An MPI process has rank 0 in its trace's name until it learns that it is another.
    has_other_rank: bool,
    location: Option<Location>,
    saw_unlinked: bool,
    trace: Option<TraceFile>,
    mirror: Option<Mirror>,
    tail: Option<TailKeeper>,
    /// FxT has written its last flush.
    is_closed: bool,
    has_exited: bool,
    /// The buffer that a forked child has inherited.
    foreign_buffer: Option<u64>,
    /// The run and the file that the copier's owner was last told of.
    announced: Option<(u64, PathBuf)>,
}

impl Session {
    pub fn new(process: &Process, buffer: Buffer, loaded: &LoadedSymbols) -> Option<Session> {
        let environment = Environment::of(process).unwrap_or_default();
        let rank = environment.launch().and_then(|launch| launch.rank);
        Some(Session {
            pid: process.pid,
            converts_own_trace: environment.generates_paje(),
            // The library holds a name by a socket, which only its network namespace sees.
            names_own_trace: loaded.preload
                && loaded.has_shared_fxt
                && is_same_file(&process.file("ns/net"), "/proc/self/ns/net".as_ref()),
            uses_mpi: loaded.starpu_mpi,
            is_contested: false,
            complete_at: Instant::now(),
            buffer,
            probe: SpinProbe::new(loaded.static_runtime.clone()),
            has_classes: !loaded.starpu_before_1_4,
            copy: Vec::new(),
            copied_to: None,
            account: process.account().ok()?,
            has_other_rank: loaded.starpu_mpi && rank.is_some_and(|rank| rank > 0),
            location: None,
            saw_unlinked: false,
            trace: None,
            mirror: None,
            tail: None,
            is_closed: false,
            has_exited: false,
            foreign_buffer: None,
            announced: None,
        })
    }

    pub fn is_recording(&self) -> bool {
        self.tail.is_some() && !self.is_closed
    }

    pub fn last_run(&self) -> Option<LastRun> {
        let tail = self.tail.as_ref()?;
        let run = (tail.state().first_time, tail.state().pid);
        Some(LastRun { run, folder: tail.path().parent()?.into(), account: self.account.clone() })
    }

    pub fn is_over(&self) -> bool {
        self.is_closed || self.has_exited
    }

    pub fn note_exit(&mut self) {
        self.has_exited = true;
    }

    /// The path that its first flush will truncate, until its own trace is known.
    pub fn claim(&self) -> Option<&Path> {
        let location = self.location.as_ref().filter(|it| !it.is_private())?;
        let will_rename =
            self.has_other_rank && location.theirs.as_os_str().as_encoded_bytes().ends_with(b"_0");
        (self.tail.is_some() && self.trace.is_none() && !will_rename).then_some(&location.source)
    }

    /// Whether it is in a flush at this moment.
    pub fn is_writing(&self) -> bool {
        self.buffer.is_writing().unwrap_or(false)
    }

    pub fn has_not_begun_to_write(&self) -> bool {
        let is_first_buffer = matches!(self.buffer.beginning(), Ok(Some((_, Some(_)))));
        is_first_buffer && self.buffer.is_flushing().is_ok_and(|is_flushing| !is_flushing)
    }

    /// Whether the trace is partly this run's, and partly another's.
    pub fn contradicts(&self, trace: &TraceFile) -> bool {
        let Some(tail) = &self.tail else { return false };
        let has_header = trace.header.pid == tail.state().pid;
        if trace.mark.key.first_time != tail.state().first_time {
            return has_header;
        }
        !has_header || trace.held != trace.declared || !tail.agrees_with(trace)
    }

    pub fn look(&mut self, process: &Process, job: &JobContext) -> Result<BufferPhase, Obstacle> {
        let phase = self.buffer.phase()?;
        self.is_closed |=
            self.tail.is_some() && matches!(phase, BufferPhase::Idle | BufferPhase::Closed);
        // If another process has opened the same file, this copy is all that will be left.
        let is_last_chance =
            phase == BufferPhase::Closing && self.is_contested && self.trace.is_none();
        if phase != BufferPhase::Recording && !is_last_chance {
            return Ok(phase);
        }
        if !self.vouch_if_quiet(process)? {
            self.copied_to = None;
            let shown = self.locate(process, job)?;
            for _ in 0..STEPS_PER_LOOK {
                if !self.step(process, &shown, job)? {
                    break;
                }
            }
            self.note_trace_name();
        }
        let (Some(tail), Some(Location { shown, .. }), false) =
            (&mut self.tail, &self.location, self.is_closed)
        else {
            return Ok(phase);
        };
        let failed = |error| Obstacle::Tail(shown.clone(), error);
        if let Some(trace) = &self.trace {
            tail.restrict_like(trace).map_err(failed)?;
        }
        if tail.has_yielded {
            tail.publish(ProcessState::Unwatched).map_err(failed)?;
            return Err(Obstacle::NoRoom(shown.clone()));
        }
        if process.stopped {
            tail.publish(ProcessState::Stopped).map_err(failed)?;
        } else {
            tail.sample_threads(process, &mut self.probe, self.buffer.is_paused(self.has_classes)?);
            tail.publish(ProcessState::Recording).map_err(failed)?;
        }
        Ok(phase)
    }

    /// If no thread has taken a slot since the last copy, one read shows that the tail file has all.
    fn vouch_if_quiet(&mut self, process: &Process) -> io::Result<bool> {
        let (Some(tail), Some((end, copied_at))) = (&mut self.tail, self.copied_to) else {
            return Ok(false);
        };
        let moment = Moment::now();
        let is_quiet = copied_at.elapsed() < QUIET_INTERVAL
            && !(self.is_contested || process.stopped)
            && self.buffer.next_slot()? == end;
        if is_quiet {
            self.complete_at = Instant::now();
            tail.was_complete_at(moment);
        }
        Ok(is_quiet)
    }

    /// A process can live on long after its last flush, as after Ctrl-C.
    pub fn publish_if_closed(&mut self) {
        let is_news = |tail: &TailKeeper| tail.state().job != ProcessState::Closed;
        if self.is_closed && self.tail.as_ref().is_some_and(is_news) {
            self.find_final_trace();
            let _ = self.tail.as_mut().map(|tail| tail.publish(ProcessState::Closed));
        }
    }

    pub fn end(mut self, state: ProcessState) {
        self.end_tail(state);
    }

    fn end_tail(&mut self, mut state: ProcessState) {
        if self.is_closed && state == ProcessState::Unwatched {
            state = ProcessState::Closed;
        }
        let in_trace = self.find_final_trace();
        let Some(tail) = self.tail.take() else { return };
        if in_trace.is_none() && self.is_contested && state != ProcessState::Unwatched {
            tracing::warn!(
                "process {} has no trace of its own: it was killed, or opened the file at the same \
                 moment as another. Its records are in {}",
                self.pid,
                printable(&tail.path().to_string_lossy())
            );
        }
        tail.end(state, in_trace, &self.account);
        self.trace = None;
        self.mirror = None;
        self.is_closed = false;
    }

    /// Returns how many bytes of records readers will find in the run's trace.
    fn find_final_trace(&mut self) -> Option<u64> {
        let first_time = self.tail.as_ref()?.state().first_time;
        let in_trace = self.look_at_trace(Some(first_time)).ok()?.map(|(_, committed)| committed);
        // FxT's last header declares only what it could write, so a cut leaves no other sign.
        if self.trace.as_ref().is_some_and(|trace| disk::ends_with_a_whole_block(&trace.metadata)) {
            self.tail.iter_mut().for_each(TailKeeper::note_gap);
        }
        self.note_trace_name();
        in_trace
    }

    /// Has the tail file name the trace as it is called now.
    fn note_trace_name(&mut self) {
        let (Some(tail), Some(location)) = (&mut self.tail, &self.location) else { return };
        let mirror = self.mirror.as_ref().map(|mirror| &mirror.file);
        let file = mirror.or(self.trace.as_ref().map(|trace| &trace.file));
        let place = file.and_then(|file| SafePath::of(file).ok());
        let path = place.as_ref().map(SafePath::path).filter(|path| path.exists());
        let path = path.unwrap_or(&location.shown);
        if tail.lies_beside(path) {
            tail.rename_trace(path);
        }
    }

    /// Returns where readers will find the trace.
    fn locate(&mut self, process: &Process, job: &JobContext) -> Result<PathBuf, Obstacle> {
        // The prefix may have become a folder, for the sake of another process.
        let is_unlinked = job.own_folder.as_ref().is_some_and(OwnFolder::is_unlinked);
        if is_unlinked != self.saw_unlinked && self.trace.is_none() {
            self.saw_unlinked = is_unlinked;
            self.location = None;
        }
        if let Some(theirs) = self.buffer.trace_path()
            && self.location.as_ref().is_none_or(|known| known.theirs != theirs)
        {
            if theirs == Path::new(NOWHERE) {
                return Err(Obstacle::Untraced);
            }
            let own_folder = job.own_folder.as_ref();
            let location = Location::of(process, &theirs, own_folder);
            let is_gone = location.is_none() && process.again().is_none();
            let obstacle = if is_gone { Obstacle::Ended } else { Obstacle::NoFolder(theirs) };
            self.location = Some(location.ok_or(obstacle)?);
        }
        self.location.as_ref().map(|location| location.shown.clone()).ok_or(Obstacle::NoPath)
    }

    /// Copies some bytes, and says whether more are waiting.
    fn step(
        &mut self,
        process: &Process,
        shown: &Path,
        job: &JobContext,
    ) -> Result<bool, Obstacle> {
        let Some(position) = self.position(process)? else { return Ok(false) };
        let moment = Moment::now();
        let Some(length) = self.buffer.complete_length(position.address)? else { return Ok(false) };
        self.complete_at = Instant::now();
        let is_current = |tail: &&mut TailKeeper| {
            tail.state().first_time == position.first_time && tail.lies_beside(shown)
        };
        let Some(tail) = self.tail.as_mut().filter(is_current) else {
            if self.buffer.is_flushing()? || self.position(process)? != Some(position) {
                return Ok(false);
            }
            // It may hold records already, which the next step allows for.
            return self.begin_tail(process, position.first_time, shown, job).map(|()| true);
        };
        if self.is_closed {
            return Ok(false);
        }
        let failed = |error| Obstacle::Tail(shown.into(), error);
        let next_flush = self.buffer.capacity()?.min(2 * length + GROWTH_BYTES) + HEADER_ROOM_BYTES;
        tail.make_room(next_flush * job.recorders.max(1) as u64, length).map_err(failed)?;
        if tail.has_yielded {
            return Ok(false);
        }

        let state = tail.state();
        let held = if state.start == position.offset { state.end - state.start } else { 0 };
        let Some(missing) = length.checked_sub(held) else { return Ok(false) };
        let count = missing.min(STEP_BYTES) as usize;
        self.copy.resize(self.copy.len().max(count + CACHE_LINE_BYTES), 0);
        let start = best_start(&self.copy, position.address + held);
        let copied = start..start + count;
        self.buffer.read_records(position.address + held, &mut self.copy[copied.clone()])?;
        // A first buffer is known by its own first record, so a flush cannot misplace it.
        let may_read_in_flush = self.is_contested && position.offset == 0;
        let may_be_misplaced = !may_read_in_flush && self.buffer.is_flushing()?;
        if may_be_misplaced || self.position(process)? != Some(position) {
            return Ok(false);
        }

        let Some(tail) = &mut self.tail else { return Ok(false) };
        tail.check_flushes(position.offset, self.buffer.capacity()?);
        tail.append(position.offset, &self.copy[copied]).map_err(failed)?;
        // The figures of a stopped job stand still.
        if missing <= STEP_BYTES && !process.stopped {
            tail.was_complete_at(moment);
            self.copied_to = Some((position.address + length, self.complete_at));
        }
        Ok(missing > STEP_BYTES)
    }

    fn begin_tail(
        &mut self,
        process: &Process,
        first_time: u64,
        shown: &Path,
        job: &JobContext,
    ) -> Result<(), Obstacle> {
        if let Some(earlier) = &self.tail {
            let is_same_run = earlier.state().first_time == first_time;
            self.end_tail(if is_same_run { ProcessState::Unwatched } else { ProcessState::Closed });
        }
        let tail = TailKeeper::begin(process, &self.account, first_time, shown, job.saves_outputs);
        // Without a tail file, the trace is all there is to follow.
        let path = tail.as_ref().map_or(shown, TailKeeper::path);
        let news = Some((first_time, path.to_owned()));
        if tail.is_ok() || self.announced != news {
            tracing::debug!("process {} records; following {}", self.pid, path.display());
            (job.tell)(Discovery::Path(path));
        }
        self.announced = news;
        self.tail = Some(tail.map_err(|error| Obstacle::Tail(shown.into(), error))?);
        Ok(())
    }

    /// `None` while that cannot be told, and for the frozen copy that a forked child holds.
    fn position(&mut self, process: &Process) -> Result<Option<BufferPosition>, Obstacle> {
        let Some((address, setup)) = self.buffer.beginning()? else { return Ok(None) };
        let known = self.tail.as_ref().map(|tail| tail.state().first_time);
        if let Some(setup) = setup {
            let is_own = !process.forked
                || known == Some(setup.first_time)
                || setup.thread == u64::from(self.account.own_pid)
                || process.file(&format!("task/{}", setup.thread)).exists();
            let position = BufferPosition { address, first_time: setup.first_time, offset: 0 };
            return Ok(is_own.then_some(position));
        }
        if self.foreign_buffer == Some(address) {
            return Ok(None);
        }
        // The process may have begun another run, and flushed it, since the last look.
        let mut found = self.look_at_trace(known)?;
        if found.is_none() && known.is_some() {
            found = self.look_at_trace(None)?;
        }
        match found {
            Some((first_time, offset)) => Ok(Some(BufferPosition { address, first_time, offset })),
            None if self.buffer.is_flushing()? => Ok(None),
            None if process.forked && known.is_none() => {
                self.foreign_buffer = Some(address);
                Ok(None)
            }
            None => Err(Obstacle::TraceLost(self.location.iter().map(|it| &it.shown).collect())),
        }
    }

    /// The time of the run's first record, and how many bytes of records its trace holds.
    fn look_at_trace(&mut self, first_time: Option<u64>) -> Result<Option<(u64, u64)>, Obstacle> {
        let Some(location) = &self.location else { return Ok(None) };
        let failed = |error: io::Error| Obstacle::Tail(location.shown.clone(), error.into());
        let is_still_ours = |trace: &mut TraceFile| {
            let is_wanted = first_time.is_none_or(|time| time == trace.mark.key.first_time);
            is_wanted && trace.look().is_ok() && trace.is_ours()
        };
        if !self.trace.as_mut().is_some_and(is_still_ours) {
            let find = || trace::find(&location.source, self.account.own_pid, first_time);
            self.trace = self.account.acting(find).map_err(failed)?;
        }
        let Some(trace) = &self.trace else { return Ok(None) };
        if trace.declared > trace.held {
            self.tail.iter_mut().for_each(TailKeeper::note_gap);
        }
        if location.is_private() {
            let mirror = match &mut self.mirror {
                Some(mirror) if mirror.first_time == trace.mark.key.first_time => mirror,
                other => other.insert(Mirror::create(trace, &location.shown).map_err(failed)?),
            };
            mirror.catch_up(trace).map_err(failed)?;
        }
        Ok(Some((trace.mark.key.first_time, trace.committed())))
    }
}
