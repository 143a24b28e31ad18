//! What the outputs of all runs share: their settings, and the thread that writes them.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::disk::DiskLimits;
use super::total::Total;
use super::writer::OutputWriter;
use crate::daemon::{Config, Role};
use crate::export::OutputKind;
use crate::input::reader::RunReader;
use crate::pipeline;
use crate::store::folder::GROWING_KINDS;

/// The oldest release whose growing files this one can go on with. It is raised when they change.
const SAME_OUTPUT_SINCE: &str = "0.1.0";
/// The shares of `--keep`, in hundredths, of the growing files and of the result. The trace has
/// the rest. A task takes about half as much Paje as trace, so both cover the same time.
const FILES_PERCENT: u64 = 32;
const RESULT_PERCENT: u64 = 5;
/// A trace that is kept shorter than this is read again in a second, without more checkpoints.
const SMALLEST_KEEP_WITH_CHECKPOINTS: u64 = 1_000_000_000;
/// The timeline of a result that has to be small.
pub const COARSE_TIMELINE_BYTES: usize = 256 << 10;

pub struct Outputs {
    pub dir: PathBuf,
    pub limits: DiskLimits,
    /// What is left of `--keep` for the trace and the checkpoints beside it.
    pub trace_share: Option<u64>,
    pub total: Arc<Total>,
    settings: Arc<Settings>,
    /// In a service: those for a job whose own `run` saves its outputs.
    settings_beside_run: Option<Arc<Settings>>,
    pub writer: Arc<OutputWriter>,
}

#[derive(Clone)]
pub struct Settings {
    pub dir: PathBuf,
    pub limits: DiskLimits,
    /// The files that grow.
    pub kinds: Vec<OutputKind>,
    pub keeps_results: bool,
    pub keeps_checkpoints: bool,
    pub converts: bool,
    /// The version of fxtail, and the options that shape the Paje file.
    pub made_by: String,
    pub options: pipeline::Options,
    /// Under `--keep`: the most that each growing file takes, with its segments.
    pub segmented_bytes: Option<u64>,
    pub timeline_bytes: usize,
    pub total: Arc<Total>,
    /// How many runs have files.
    pub runs: Arc<AtomicU32>,
}

impl Outputs {
    /// It makes no call to the disk.
    pub fn new(config: &Config, role: Role) -> Outputs {
        let layout = config.watch.layout.map_or("auto", |release| release.name());
        let workers = config.limits.workers;
        let options = config.pipeline_options();
        let grouped = if options.group_names { ", names grouped" } else { "" };
        let limits = DiskLimits::new(&config.output);
        let wanted = [config.output.paje, config.output.perfetto];
        let kinds: Vec<_> = GROWING_KINDS
            .into_iter()
            .zip(wanted)
            .filter_map(|(kind, is)| is.then_some(kind))
            .collect();
        let keep = config.trimming.as_ref().and_then(|trimming| trimming.keep_bytes);
        let share = |percent: u64| keep.map(|keep| keep / 100 * percent);
        let files_percent = if kinds.is_empty() { 0 } else { FILES_PERCENT };
        let total = Arc::new(Total::new(&config.output, role == Role::Service));
        let settings = Settings {
            dir: config.output.dir(),
            limits,
            keeps_results: config.output.results,
            keeps_checkpoints: config.output.results
                && keep.is_none_or(|keep| keep >= SMALLEST_KEEP_WITH_CHECKPOINTS),
            converts: config.convert.enabled,
            made_by: format!(
                "fxtail {SAME_OUTPUT_SINCE}, layout {layout}, at most {workers} workers{grouped}"
            ),
            options,
            segmented_bytes: share(files_percent).map(|bytes| bytes / kinds.len().max(1) as u64),
            timeline_bytes: share(RESULT_PERCENT).map_or(usize::MAX, |bytes| bytes as usize),
            total: total.clone(),
            runs: Arc::default(),
            kinds,
        };
        // It keeps a small result, by which the node's page lists the job afterwards.
        let beside_run = Settings {
            kinds: Vec::new(),
            keeps_checkpoints: false,
            timeline_bytes: COARSE_TIMELINE_BYTES,
            ..settings.clone()
        };
        Outputs {
            dir: config.output.dir(),
            limits,
            trace_share: share(100 - files_percent - RESULT_PERCENT),
            total,
            settings: Arc::new(settings),
            settings_beside_run: (role == Role::Service).then(|| Arc::new(beside_run)),
            writer: Arc::new(OutputWriter::new()),
        }
    }

    /// A trace that the user has named gets all its outputs in any case.
    pub(super) fn settings_for(&self, reader: &RunReader) -> Arc<Settings> {
        let is_saved_by_run = reader.has_own_outputs() && !reader.place.is_named();
        self.settings_beside_run
            .as_ref()
            .filter(|_| is_saved_by_run)
            .unwrap_or(&self.settings)
            .clone()
    }

    /// How many runs are being followed.
    pub fn runs(&self) -> u32 {
        self.settings.runs.load(Ordering::Relaxed)
    }
}

impl Settings {
    pub fn needs_folder(&self) -> bool {
        self.keeps_results || self.converts || !self.kinds.is_empty()
    }
}
