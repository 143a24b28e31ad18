//! Gives each job whose traces are all at hand its graph across ranks.
//!
//! A trace that is read anyway leaves its journal here. The journals share one temporary file, so
//! that memory does not follow the length of the run.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use tempfile::SpooledTempFile;

use super::records::traces_within;
use crate::api::board::{Run, Status};
use crate::input::recording::Recording;
use crate::model::graph::{self, Batch, GraphFigures, JournalReader, RankGraph};
use crate::model::peers_are_in_doubt;
use crate::pipeline::merge::{self, Alignment, Survey};
use crate::pipeline::{Options, Pipeline};

/// Smaller journals need no file.
const BYTES_IN_MEMORY: usize = 8 << 20;
/// Any further task name counts as "(other)" in the chain.
const MOST_NAMES: usize = 1024;

struct Journal {
    survey: Survey,
    names: Vec<Arc<str>>,
    began: Option<u64>,
    /// Where its batches of entries lie in the file.
    batches: Vec<Range<u64>>,
}

pub struct Journals {
    file: Mutex<SpooledTempFile>,
    /// By the id of the run.
    of_runs: Mutex<BTreeMap<String, Journal>>,
}

impl Default for Journals {
    fn default() -> Journals {
        Journals { file: SpooledTempFile::new(BYTES_IN_MEMORY).into(), of_runs: Mutex::default() }
    }
}

/// The journal of a run whose id is not known yet.
pub struct UnnamedJournal(Journal);

impl Journals {
    /// Feeds the whole recording to a pipeline that has seen nothing. One that is no rank among
    /// several, or lacks its start, gives no journal.
    pub(super) fn record(
        &self,
        recording: &mut Recording,
        pipeline: &mut Pipeline<()>,
    ) -> anyhow::Result<Option<UnnamedJournal>> {
        if recording.dropped.is_some() {
            return Ok(None);
        }
        pipeline.diagnoser_mut().graph().want_journal();
        let mut batches = Ok(Vec::new());
        let mut goes_on = true;
        while goes_on {
            goes_on = recording.feed(pipeline)?;
            let Some(batch) = pipeline.diagnoser_mut().graph().journal() else { continue };
            if let Ok(ranges) = &mut batches
                && !batch.is_empty()
            {
                match self.write(batch) {
                    Ok(range) => ranges.push(range),
                    Err(error) => batches = Err(error),
                }
            }
            batch.clear();
        }
        let batches = batches.inspect_err(|error| {
            let folder = std::env::temp_dir();
            tracing::warn!("{}: {error}; the job gets no graph across its ranks", folder.display())
        });
        let graph = pipeline.diagnoser_mut().graph();
        let (began, has_journal) = (graph.began(), graph.journal().is_some());
        let model = pipeline.model();
        let mut survey = Survey::new(&recording.reader.header, None);
        survey.start_from(model);
        let names = model.names().iter().take(MOST_NAMES).cloned().collect();
        let batches = batches.ok().filter(|_| has_journal);
        Ok(batches.map(|batches| UnnamedJournal(Journal { survey, names, began, batches })))
    }

    pub(super) fn keep(&self, run: &Run, journal: UnnamedJournal) {
        self.of_runs.lock().insert(run.id.clone(), journal.0);
    }

    fn write(&self, batch: &Batch) -> io::Result<Range<u64>> {
        let bytes = postcard::to_allocvec(batch).map_err(io::Error::other)?;
        let mut file = self.file.lock();
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(&bytes)?;
        Ok(start..start + bytes.len() as u64)
    }

    fn read(&self, batch: &Range<u64>) -> io::Result<Batch> {
        let mut bytes = vec![0; (batch.end - batch.start) as usize];
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(batch.start))?;
        file.read_exact(&mut bytes)?;
        postcard::from_bytes(&bytes).map_err(io::Error::other)
    }

    /// Sets `job_graph` in the runs of each job that has ended cleanly with all its ranks. Traces
    /// that have left no journal are read now, as long as they take no more than `most_bytes` in all.
    pub fn add_graphs<'a>(
        self,
        runs: impl Iterator<Item = &'a mut Run>,
        options: &Options,
        mut most_bytes: u64,
    ) {
        for mut ranks in by_job(runs) {
            ranks.sort_by_key(|run| run.snapshot.rank);
            let all: Vec<&Run> = ranks.iter().map(|run| &**run).collect();
            if is_whole_job(&all)
                && self.read_missing(&all, options, &mut most_bytes).is_some()
                && let Some(graph) = self.join(&all).map(Arc::new)
            {
                ranks.iter_mut().for_each(|run| run.job_graph = Some(graph.clone()));
            }
        }
    }

    fn read_missing(&self, ranks: &[&Run], options: &Options, room: &mut u64) -> Option<()> {
        let is_missing = |run: &&Run| !self.of_runs.lock().contains_key(&run.id);
        let missing: Vec<&Run> = ranks.iter().copied().filter(is_missing).collect();
        // A trace that was named has been read, and has given no journal.
        missing.iter().all(|run| run.output.folder.is_some()).then_some(())?;
        for (run, trace) in missing.iter().zip(traces_within(missing.iter().copied(), room)?) {
            let mut recording = Recording::open(&trace).ok()?;
            let options = Options { timeline: false, ..options.clone() };
            let mut pipeline = recording.begin(options, ()).ok()?;
            let journal = self.record(&mut recording, &mut pipeline).ok()??;
            self.keep(run, journal);
        }
        Some(())
    }

    fn join(&self, ranks: &[&Run]) -> Option<GraphFigures> {
        let journals = ranks.iter().map(|run| self.of_runs.lock().remove(&run.id));
        let mut journals: Vec<_> = journals.collect::<Option<_>>()?;
        let surveys: Vec<_> =
            journals.iter_mut().map(|it| std::mem::take(&mut it.survey)).collect();
        let plan = merge::plan(&surveys, Alignment::Host);
        if !plan.order.iter().all(|(_, place)| place.has_peers) {
            return None;
        }

        let failure = RefCell::new(None);
        let read = |batch| self.read(batch).map_err(|error| failure.replace(Some(error))).ok();
        let rank_graphs = plan.order.iter().map(|(index, place)| RankGraph {
            snapshot: &ranks[*index].snapshot,
            names: &journals[*index].names,
            began: journals[*index].began,
            clock: Box::new(|time| place.clock.at(time)),
            journal: JournalReader::new(Box::new(journals[*index].batches.iter().map_while(read))),
        });
        let graph = graph::join(rank_graphs.collect());
        let Some(error) = failure.take() else { return graph };
        tracing::warn!("a temporary file: {error}; the job gets no graph across its ranks");
        None
    }
}

/// `ranks` are in their order.
fn is_whole_job(ranks: &[&Run]) -> bool {
    let snapshots: Vec<_> = ranks.iter().map(|run| &run.snapshot).collect();
    let is_in_place = |(run, rank): (&&Run, u32)| {
        run.status == Status::Finished
            && run.snapshot.rank == Some(rank)
            && run.snapshot.ranks == Some(ranks.len() as u32)
    };
    ranks.len() > 1 && ranks.iter().zip(0..).all(is_in_place) && !peers_are_in_doubt(&snapshots)
}

/// The runs of each job.
pub fn by_job<'a>(
    runs: impl Iterator<Item = &'a mut Run>,
) -> impl Iterator<Item = Vec<&'a mut Run>> {
    let mut jobs = BTreeMap::<_, Vec<&mut Run>>::new();
    for run in runs {
        jobs.entry((run.job.clone(), run.owner)).or_default().push(run);
    }
    jobs.into_values()
}
