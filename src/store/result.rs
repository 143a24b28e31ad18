//! A run's result: what the board showed of it, kept in its folder.
//!
//! `summary.json` has the figures, and `timeline.bin` the page's timeline. Both are replaced
//! whole, as the run goes. `RunResult::load` reads them back.

use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize, Serializer};

use super::folder::SUMMARY_NAME;
use super::folder::TIMELINE_NAME;
use super::folder::{MANIFEST_NAME, write_whole};
use crate::api::board::{Run, Status};
use crate::api::entry::RunWithEnding;
use crate::input::checkpoint::{pack, unpack};
use crate::input::recording::TraceCloseUps;
use crate::input::run_key::RunKey;
use crate::job::ending_of;
use crate::job::testimony::drop_tuning;
use crate::model::timeline::{RESULT_BYTES, Strip, TimelineView};
use crate::os::audience::Audience;
use crate::os::clock;
use crate::os::process::{Invocation, ProcessId};
use crate::os::safe_path::SafePath;
use crate::pipeline::Options;
use crate::starpu::Release;
use crate::text::duration;

const VERSION: u32 = 1;
/// It ends in the version of the timeline's format.
const TIMELINE_MAGIC: &[u8; 18] = b"fxtail timeline 1\n";
/// Far above the figures of 16,384 workers and 10,000 task names.
const MAX_FILE_BYTES: u64 = 64 << 20;
/// A result is saved every 30 s while its run goes on, so one that is this old has been left.
const LOST_AFTER_SECONDS: f64 = 300.0;
/// What the timelines of all the runs that one command shows may take together.
pub const MAX_TIMELINES_BYTES: usize = 128 << 20;

/// `summary.json`. It also has the keys of an entry of `/api/v1/traces`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct RunResult {
    /// The version of this format.
    result_version: u32,
    /// By it, a later reader tells whether a run whose result is unfinished still goes on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process: Option<ProcessId>,
    // This field is only read: `from_json` moves it into the run, which writes it.
    /// `None` for a job that neither `run` nor a copier has seen.
    #[serde(skip_serializing)]
    setup: Option<Arc<Invocation>>,
    /// How busy the run was over time, so that a job's ranks are drawn without their timelines.
    #[serde(default)]
    pub strip: Strip,
    #[serde(default, skip_serializing_if = "Decoding::is_default")]
    pub decoding: Decoding,
    #[serde(flatten, serialize_with = "with_setup_and_ending")]
    #[cfg_attr(test, ts(skip))]
    pub run: Run,
}

fn with_setup_and_ending<S: Serializer>(run: &Run, to: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct WithSetup<'a> {
        setup: &'a Option<Arc<Invocation>>,
        #[serde(flatten)]
        rest: RunWithEnding<&'a Run>,
    }
    WithSetup { setup: &run.setup, rest: RunWithEnding { ending: ending_of(run), run } }
        .serialize(to)
}

/// The options without which the trace would not be decoded to the same figures again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Decoding {
    #[cfg_attr(test, ts(type = "string | null"))]
    layout: Option<Release>,
    group_names: bool,
}

impl Decoding {
    pub fn of(options: &Options) -> Decoding {
        Decoding { layout: options.layout, group_names: options.group_names }
    }

    fn is_default(&self) -> bool {
        *self == Decoding::default()
    }

    /// What `options` asks for itself stays.
    pub fn added_to(self, options: Options) -> Options {
        Options {
            layout: options.layout.or(self.layout),
            group_names: options.group_names || self.group_names,
            ..options
        }
    }
}

impl RunResult {
    pub fn new(run: Run, decoding: Decoding) -> RunResult {
        let strip = run.snapshot.timeline.strip();
        RunResult { result_version: VERSION, process: None, setup: None, strip, decoding, run }
    }

    /// The run folders in an output folder, in the order of their starts. Those of fxtail 0.1.0
    /// are among them, though they have no result.
    pub fn folders_in(output_dir: &Path) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(output_dir).into_iter().flatten().flatten();
        let mut folders: Vec<_> = entries.map(|entry| entry.path()).collect();
        folders.retain(|folder| RunResult::is_folder(folder));
        folders.sort();
        folders
    }

    /// Whether this is a run's folder. A copy may lack the manifest, which earlier releases kept
    /// from the run's owner; but any program may write a file called summary.json.
    pub fn is_folder(folder: &Path) -> bool {
        let has = |name| folder.join(name).is_file();
        has(MANIFEST_NAME)
            || (has(SUMMARY_NAME) && (has(TIMELINE_NAME) || read_summary(folder).is_ok()))
    }

    /// From the text of a `summary.json`.
    pub fn from_json(text: &str) -> anyhow::Result<RunResult> {
        /// A newer file is refused for its version, and not for the first key that has changed.
        #[derive(Deserialize)]
        struct Versioned {
            result_version: u32,
        }
        // An editor may have added a byte order mark.
        let text = text.trim_start_matches('\u{feff}');
        let versioned: Versioned = serde_json::from_str(text).context("not a result of fxtail")?;
        let version = versioned.result_version;
        ensure!(
            version == VERSION,
            "a result of version {version}, and this fxtail reads version {VERSION}"
        );
        let mut result: RunResult = serde_json::from_str(text)?;
        result.run.setup = result.setup.take();
        Ok(result)
    }

    /// The figures alone, as they were saved. The run may still go on.
    pub fn load_figures(folder: &Path) -> anyhow::Result<RunResult> {
        let mut result = read_summary(folder)
            .with_context(|| folder.join(SUMMARY_NAME).display().to_string())?;
        // The folder may have been moved, or fetched from a cluster.
        result.run.output.folder = Some(folder.to_string_lossy().into());
        Ok(result)
    }

    /// The figures and the timeline. While the trace is there, the timeline can read single tasks
    /// from it. A timeline that cannot be read leaves a warning.
    pub fn load(folder: &Path) -> anyhow::Result<RunResult> {
        let mut result = RunResult::load_figures(folder)?;
        match read_timeline(folder) {
            Ok(timeline) => result.run.snapshot.timeline = timeline,
            Err(error) => {
                result.run.warnings.push(format!("{TIMELINE_NAME} is not used: {error:#}"))
            }
        }
        if let Some(path) = result.records() {
            let reader = TraceCloseUps {
                path,
                key: result.key(),
                run_folder: Some(folder.into()),
                options: result.decoding.added_to(Options::default()),
                owner: result.run.owner,
            };
            result.run.snapshot.timeline.reader = Some(Arc::new(reader));
        }
        Ok(result)
    }

    pub fn key(&self) -> RunKey {
        RunKey { host: self.run.host.clone(), pid: self.run.pid, first_time: self.run.first_time }
    }

    /// The file that the run's records were in, if there still is one at that path. A tail file
    /// comes first, since it leads to its trace.
    pub fn records(&self) -> Option<PathBuf> {
        self.run.tail.iter().chain([&self.run.path]).map(PathBuf::from).find(|path| path.is_file())
    }

    /// For a result that is read from its file. If it was saved before the run's end, the run is
    /// either lost or `stale`, and a warning says where its figures stop.
    pub fn left_behind(mut self) -> RunResult {
        let run = &mut self.run;
        let was_live = std::mem::take(&mut run.live);
        run.stale_at = None;
        if run.status.has_ended() {
            // What is known of a death stands, whether or not its `run` comes to tell more.
            run.awaits_command &= run.status != Status::Aborted;
            return self;
        }
        // Without a copier, a job that goes on may show nothing new for hours.
        let is_old = was_live && clock::unix_now() - run.known_until > LOST_AFTER_SECONDS;
        let is_alive = self.process.as_ref().and_then(ProcessId::is_alive);
        let elapsed = duration(run.snapshot.elapsed_seconds);
        if is_alive.map_or(is_old || run.is_lost, |is_alive| !is_alive) {
            run.status = Status::Aborted;
            run.is_lost = true;
            (run.awaits_command, run.is_stopped) = (false, false);
            run.snapshot.diagnoses.retain(|diagnosis| diagnosis.critical);
            // What ran when the result was saved need not have run at the end, unless it was stuck.
            if run.snapshot.hang().is_none() {
                run.snapshot.worker_details.iter_mut().for_each(|worker| worker.running.clear());
            }
            run.snapshot.running = run.snapshot.running.map(|_| 0);
            drop_tuning(run);
            run.warnings.push(format!(
                "this result ends {elapsed} into the run: the fxtail that followed it saved no later one"
            ));
        } else {
            (run.status, run.is_lost) = (Status::Stale, false);
            run.warnings.push(format!(
                "this result ends {elapsed} into the run: the job goes on, or the fxtail that followed it was killed"
            ));
        }
        (run.snapshot.remaining_seconds, run.snapshot.forecast) = (None, None);
        self
    }

    /// Adds what has been learnt of the run's end after its last result was saved.
    pub fn amend(run: &Run) {
        let Some(folder) = run.output.folder.as_deref().map(Path::new) else { return };
        RunResult::amend_in(folder, |saved| {
            saved.take_end_from(run);
            saved.snapshot.diagnoses.clone_from(&run.snapshot.diagnoses);
        });
    }

    /// The job's verdict has found that this run vanished. A reader on another node cannot see that.
    pub fn note_lost(folder: &Path) {
        RunResult::amend_in(folder, |saved| saved.is_lost = !saved.status.has_ended());
    }

    fn amend_in(folder: &Path, change: impl FnOnce(&mut Run)) {
        let amend = || {
            let mut result = RunResult::load_figures(folder)?;
            change(&mut result.run);
            let earlier = open(folder, SUMMARY_NAME)?;
            anyhow::Ok(result.save_figures(folder, Audience::of(&earlier))?)
        };
        if let Err(error) = amend() {
            tracing::debug!("{}: its ending is not recorded: {error:#}", folder.display());
        }
    }

    pub fn save_figures(&self, folder: &Path, audience: Audience) -> io::Result<()> {
        let mut text = serde_json::to_vec_pretty(self)?;
        text.push(b'\n');
        write_whole(&folder.join(SUMMARY_NAME), audience, |mut file| file.write_all(&text))
    }

    /// The timeline is made coarser until it takes no more than `max_bytes`, and a few MB at most.
    pub fn save_timeline(
        &self,
        folder: &Path,
        audience: Audience,
        max_bytes: usize,
    ) -> io::Result<()> {
        let packed =
            pack(&self.run.snapshot.timeline.reduced_to(max_bytes.min(RESULT_BYTES)).to_base())?;
        write_whole(&folder.join(TIMELINE_NAME), audience, |mut file| {
            file.write_all(TIMELINE_MAGIC)?;
            file.write_all(&packed)
        })
    }
}

/// Frees the run's timeline. A viewer who asks for it gets the one in this folder.
pub fn leave_timeline_in(folder: PathBuf, run: &mut Run) {
    run.snapshot.timeline = TimelineView::deferred(run.snapshot.timeline.strip(), move || {
        Some(RunResult::load(&folder).ok()?.run.snapshot.timeline)
    });
}

fn open(folder: &Path, name: &str) -> io::Result<std::fs::File> {
    SafePath::named(folder.join(name)).open()
}

fn read_summary(folder: &Path) -> anyhow::Result<RunResult> {
    let mut bytes = Vec::new();
    open(folder, SUMMARY_NAME)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    RunResult::from_json(&String::from_utf8_lossy(&bytes))
}

fn read_timeline(folder: &Path) -> anyhow::Result<TimelineView> {
    let mut file = BufReader::new(open(folder, TIMELINE_NAME)?.take(MAX_FILE_BYTES));
    let mut magic = [0; TIMELINE_MAGIC.len()];
    file.read_exact(&mut magic)?;
    ensure!(magic == *TIMELINE_MAGIC, "it is of another version, or no timeline");
    let view = unpack(file, MAX_FILE_BYTES).and_then(|saved| Ok(TimelineView::from_base(saved)?));
    view.context("it is damaged")
}
