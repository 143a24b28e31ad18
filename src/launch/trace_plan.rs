//! Where a job's traces go, and the variables that send them there without endangering the job.
//!
//! `make` comes before the job's start, and `remove_prefix` and `remove_folder_if_empty` after its end.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::command_text::CommandText;
use super::options::JobOptions;
use super::preload::Preload;
use super::{apptainer, containers, launchers};
use crate::api::board::Board;
use crate::copier::{Environment, OwnFolder, descendants};
use crate::input::reader::RUN_FOLDER_PREFIX;
use crate::os::environment::variable;

const DEFAULT_BUFFER_MEBIBYTES: u64 = 64;
/// What StarPU writes beside its trace with STARPU_GENERATE_TRACE=1.
const GENERATED_FILES: [&str; 12] = [
    "paje.trace",
    "dag.dot",
    "tasks.rec",
    "comms.rec",
    "data.rec",
    "papi.rec",
    "trace.rec",
    "sched_tasks.rec",
    "trace.html",
    "distrib.data",
    "activity.data",
    "number_events.data",
];

/// Why a job's traces cannot go where they should.
#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    #[error("cannot make a trace folder in {}: {}", .0.display(), .1)]
    NoFolder(PathBuf, io::Error),
    #[error("the disk of the trace folder does not answer")]
    Stalled,
    #[error(
        "the container's /tmp is read-only, where tracing would end the job (bind a folder at its \
         own path, and give that as --trace-dir)"
    )]
    LockedContainer,
}

pub struct TracePlan {
    /// `None` if the traces go where StarPU puts them by itself.
    pub folder: Option<OwnFolder>,
    /// What is added to the job's environment.
    pub variables: Vec<(String, OsString)>,
    /// What the user should know before the job starts.
    pub notices: Vec<String>,
    preload: Option<Preload>,
    /// The user has named the place of the traces.
    chosen: Option<PathBuf>,
}

/// The folder in which `run` makes a job's own, and whether the user has chosen it for fxtail.
pub fn trace_parent(flag: Option<PathBuf>) -> (PathBuf, bool) {
    let chosen = flag.or(variable("FXTAIL_TRACE_DIR").map(PathBuf::from));
    let is_chosen = chosen.is_some();
    let prefix = variable("STARPU_FXT_PREFIX").map(PathBuf::from);
    let parent = chosen.or(prefix).unwrap_or_else(std::env::temp_dir);
    (std::path::absolute(&parent).unwrap_or(parent), is_chosen)
}

/// The size of the trace buffer that a job gets from our environment.
pub fn buffer_bytes() -> u64 {
    let size = variable("STARPU_TRACE_BUFFER_SIZE");
    let mebibytes = size.and_then(|size| size.to_str()?.trim().parse().ok());
    mebibytes.unwrap_or(DEFAULT_BUFFER_MEBIBYTES).saturating_mul(1 << 20)
}

impl TracePlan {
    /// With `saves_outputs`, the folder's name tells a service to write no second copy of them.
    pub fn make(options: &JobOptions, saves_outputs: bool) -> Result<TracePlan, Obstacle> {
        let (parent, is_chosen) = trace_parent(options.trace_dir.clone());
        let command = CommandText::of(&options.command);
        let in_container = containers::names_container(&command.text);
        let lacks_tmp = in_container && containers::locks_tmp(&command.text);
        if lacks_tmp && !containers::binds(&command.text, &parent) {
            return Err(Obstacle::LockedContainer);
        }
        let mut plan = TracePlan::in_starpus_own_place();
        plan.chosen = is_chosen.then(|| parent.clone());
        if launchers::decides_tracing_alone(&command) {
            plan.variables.clear();
            plan.notices.push(
                "the job sets STARPU_FXT_TRACE, and has its own list of variables for mpirun; so it \
                 is traced only if it turns that on for every rank itself"
                    .into(),
            );
        }
        // StarPU writes its conversion to its prefix, or without one to the working folder.
        if !Environment::own().generates_paje() {
            // Nodes that share /tmp may lack what a link in it leads to, and FxT would end their ranks.
            let is_default = !is_chosen && variable("STARPU_FXT_PREFIX").is_none();
            let reaches_far = launchers::spreads(&command) && launchers::may_leave_node(&command);
            let parent = if is_default && reaches_far { "/tmp".into() } else { parent };
            let path =
                make_folder(&parent, if saves_outputs { RUN_FOLDER_PREFIX } else { "fxtail-" })?;
            let folder = if lacks_tmp {
                OwnFolder::direct(path)
            } else if in_container {
                OwnFolder::staged_in_tmp(path)
            } else if is_chosen && launchers::spreads(&command) {
                // Other nodes lack a link in our /tmp, and should use the shared folder itself.
                OwnFolder::direct(path)
            } else {
                OwnFolder::linked_from_tmp(path)
            };
            // StarPU 1.2 adds no slash itself.
            plan.variables.push(("STARPU_FXT_PREFIX".into(), folder.prefix.join("").into()));
            plan.folder = Some(folder);
        }
        let forwarding = launchers::forwarding(&plan.variables, &command);
        plan.add_preload(options, &command);
        let (folder, preload) = (plan.folder.as_ref(), plan.preload.as_ref());
        plan.variables.extend(apptainer::variables(&plan.variables, folder, preload, &command));
        plan.variables.extend(forwarding);
        Ok(plan)
    }

    fn add_preload(&mut self, options: &JobOptions, command: &CommandText) {
        if options.no_preload {
            return;
        }
        match Preload::install(command, self.folder.as_ref().map(|folder| &*folder.path)) {
            Ok(preload) => {
                self.variables.extend(preload.variables(options.keep_pauses));
                self.preload = Some(preload);
            }
            Err(unfit) => self.notices.push(format!(
                "the job runs without fxtail's library, because {unfit}; tracing costs more, and \
                 stays off if the program turns it off"
            )),
        }
    }

    pub fn in_starpus_own_place() -> TracePlan {
        let variables = vec![(launchers::SWITCH.into(), "1".into())];
        TracePlan { folder: None, variables, notices: Vec::new(), preload: None, chosen: None }
    }

    /// Whether a process that the job has left behind may yet write a trace by our prefix. It
    /// would die if that were gone.
    pub fn may_still_be_used(&self, run_pid: u32) -> bool {
        let Some(folder) = &self.folder else { return false };
        let mut environments =
            descendants(run_pid).into_iter().filter_map(|it| Environment::of(&it));
        environments.any(|environment| Path::new(environment.trace_folder()) == folder.prefix)
    }

    /// Leaves all traces in our folder, and nothing else.
    pub fn remove_prefix(&self) {
        self.preload.iter().for_each(Preload::remove_if_temporary);
        self.folder.iter().for_each(OwnFolder::remove_prefix);
    }

    /// Returns the folder, unless it was empty and is removed.
    pub fn remove_folder_if_empty(&self) -> Option<&Path> {
        let path = &self.folder.as_ref()?.path;
        fs::remove_dir(path).is_err().then_some(path)
    }

    /// Without a folder of ours: the trace that a job too short for the copier has left.
    pub fn trace_outside(&self, since: SystemTime) -> Option<PathBuf> {
        if self.folder.is_some() {
            return None;
        }
        let path = std::path::absolute(Environment::own().likely_trace()).ok()?;
        (path.metadata().and_then(|found| found.modified()).ok()? >= since).then_some(path)
    }

    /// Without a folder of ours, --trace-dir still gets the traces. Returns the folder of the copies.
    pub fn copy_traces_to_chosen(&self, board: &Board) -> Option<PathBuf> {
        if self.folder.is_some() || board.runs.is_empty() {
            return None;
        }
        let folder = make_folder(self.chosen.as_ref()?, RUN_FOLDER_PREFIX).ok()?;
        let files = board.runs.iter().flat_map(|run| run.tail.iter().chain([&run.path]));
        for file in files.map(Path::new).filter(|file| file.exists()) {
            if let Err(error) = fs::copy(file, folder.join(file.file_name()?)) {
                tracing::warn!("cannot copy {file:?} to {folder:?}: {error}");
            }
        }
        Some(folder)
    }

    /// A script may set STARPU_GENERATE_TRACE where we cannot see it. Moves what StarPU then made
    /// to where it would be without us, and returns that place.
    pub fn move_generated_files(&self) -> Option<PathBuf> {
        let folder = &self.folder.as_ref()?.path;
        if !folder.join(GENERATED_FILES[0]).exists() {
            return None;
        }
        let home = std::path::absolute(variable("STARPU_FXT_PREFIX").unwrap_or(".".into())).ok()?;
        let made = || GENERATED_FILES.iter().filter(|name| folder.join(name).exists());
        if made().any(|name| home.join(name).exists()) {
            return Some(folder.clone());
        }
        for name in made() {
            let from = folder.join(name);
            let to = home.join(name);
            let copy = |_| fs::copy(&from, &to).and_then(|_| fs::remove_file(&from));
            if fs::rename(&from, &to).or_else(copy).is_err() {
                return Some(folder.clone());
            }
        }
        Some(home)
    }
}

/// Makes a new folder, so that no rerun and no other task of the same step overwrites a trace.
/// It is private, as StarPU's own are.
fn make_folder(parent: &Path, prefix: &str) -> Result<PathBuf, Obstacle> {
    let mode = 0o700;
    let made = DirBuilder::new().recursive(true).mode(mode).create(parent).and_then(|()| {
        let mut builder = tempfile::Builder::new();
        builder.prefix(prefix).permissions(Permissions::from_mode(mode));
        builder.tempdir_in(parent.canonicalize()?)
    });
    Ok(made.map_err(|error| Obstacle::NoFolder(parent.into(), error))?.keep())
}
