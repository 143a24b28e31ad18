//! A job that never ends: the embedded recording, slowed down, run again and again.
//!
//! It writes a trace file and a tail file as FxT and the copier would, so the daemon that follows
//! it is the real one.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::api::board::Board;
use crate::cli::replay::pacing::{Flusher, Mark, Pacer};
use crate::fxt::Header;
use crate::input::opening::Opening;
use crate::input::tail::{Look, ProcessState, TailState, TailWriter, TraceName};
use crate::os::clock;
use crate::os::users::own_uid;
use crate::store::folder::RunFolder;

const RECORDING: &[u8] =
    include_bytes!("../../../tests/recordings/1.4.7-simulated-gpus/prof_file_user_0.xz");
/// The recording lasts a second and a half.
pub const SLOWDOWN: u64 = 40;
const TRACE_NAME: &str = "prof_file_demo_0";
const PROGRAM: &str = "cholesky (demo, simulated GPUs)";
const BUFFER_BYTES: u64 = 1 << 20;

pub struct Demo {
    folder: PathBuf,
    header: Header,
    front: Vec<u8>,
    records: Vec<u8>,
    marks: Vec<Mark>,
    round: Option<Replay>,
    /// The output folders of the rounds that are still shown.
    outputs: Vec<String>,
}

struct Replay {
    records: Vec<u8>,
    tail: TailWriter,
    trace: Option<Flusher>,
}

impl Demo {
    /// The job's files go to `folder`.
    pub fn new(folder: &Path) -> anyhow::Result<Demo> {
        let mut recording = liblzma::read::XzDecoder::new(RECORDING);
        let opening = Opening::read(&mut recording)?;
        let front = opening.front().to_vec();
        let mut records = opening.records().to_vec();
        recording.read_to_end(&mut records)?;
        let header = opening.header;
        let marks = Pacer::new(&header).feed(&records);
        Ok(Demo {
            folder: folder.into(),
            header,
            front,
            records,
            marks,
            round: None,
            outputs: Vec::new(),
        })
    }

    /// Writes what the job has done by now.
    pub fn advance(&mut self) -> anyhow::Result<()> {
        let mut round = match self.round.take() {
            Some(round) => round,
            None => self.begin_round()?,
        };
        let now = clock::monotonic_now();
        let TailState { first_time, start, end, .. } = round.tail.state;
        let done = self.marks.partition_point(|mark| first_time + mark.elapsed * SLOWDOWN <= now);
        let reached = self.marks[..done].last().map_or(0, |mark| mark.offset);
        let is_over = done == self.marks.len();
        round.tail.append(&round.records[end as usize..reached as usize])?;
        round.tail.state.look = Look { monotonic: Some(now), wall: clock::unix_now() };
        round.tail.publish()?;
        if is_over || reached - start >= BUFFER_BYTES {
            let trace = match &mut round.trace {
                Some(trace) => trace,
                none => none.insert(Flusher::create(
                    &self.folder.join(TRACE_NAME),
                    &self.header,
                    &self.front,
                )?),
            };
            trace.append(&round.records[start as usize..reached as usize])?;
            trace.declare(reached)?;
            round.tail.restart_at(reached)?;
        }
        if is_over {
            round.tail.state.job = ProcessState::Closed;
            round.tail.publish()?;
            std::fs::remove_file(round.tail.path())?;
        } else {
            self.round = Some(round);
        }
        Ok(())
    }

    /// Dates the records from now on, which makes them a new run.
    fn begin_round(&self) -> anyhow::Result<Replay> {
        let first_time = clock::monotonic_now();
        let wall = clock::unix_now();
        let mut records = self.records.clone();
        let starts = [0].into_iter().chain(self.marks.iter().map(|mark| mark.offset as usize));
        for (start, mark) in starts.zip(&self.marks) {
            records[start..][..8]
                .copy_from_slice(&(first_time + mark.elapsed * SLOWDOWN).to_le_bytes());
        }
        let state = TailState {
            host: self.header.host.clone(),
            pid: self.header.pid,
            first_time,
            start_time: wall,
            big_endian: self.header.format.big_endian,
            wide: self.header.format.wide,
            program: Some(PROGRAM.into()),
            user: Some("demo".into()),
            trace: TraceName::new(TRACE_NAME.as_ref()),
            job: ProcessState::Recording,
            look: Look { monotonic: Some(first_time), wall },
            ..TailState::default()
        };
        let tail = TailWriter::create(&self.folder, state, own_uid(), 0o600)?;
        Ok(Replay { records, tail, trace: None })
    }

    /// Removes the outputs of the rounds that have left the board, so the disk never fills.
    pub fn remove_old_outputs(&mut self, board: &Board) {
        let shown = board.runs.iter().filter_map(|run| run.output.folder.clone()).collect();
        let before = std::mem::replace(&mut self.outputs, shown);
        let left = before.into_iter().filter(|folder| !self.outputs.contains(folder));
        for folder in left.filter_map(|folder| RunFolder::open(folder.into())) {
            let _ = folder.remove();
        }
    }
}
