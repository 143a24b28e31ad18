//! The configuration file. config.example.toml shows every key.

#[cfg(test)]
mod tests;
mod values;

use std::io::ErrorKind;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use bytesize::ByteSize;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::api::storage::Trimming;
use crate::job::testimony::Testimony;
use crate::model;
use crate::model::diagnosis::Thresholds;
use crate::model::forecast::Expected;
use crate::os::executor;
use crate::os::process::Invocation;
use crate::os::timeouts;
use crate::pipeline::{self, job_identity::Launch};
use crate::server::{MetricsSettings, ServerSettings};
use crate::starpu::Release;

const VERSION: u32 = 1;
const DEFAULT_OUTPUT: &str = "fxtail-output";
const MAX_FILE_BYTES: u64 = 1 << 20;
/// Under a third of the units' `MemoryMax`. With tables that grow, checkpoints, published figures
/// and scrapes, the daemon's peak is a little over twice the budget.
const DEFAULT_MEMORY: ByteSize = ByteSize::mib(320);

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    version: Version,
    pub watch: WatchSettings,
    pub output: OutputSettings,
    pub convert: ConvertSettings,
    pub limits: LimitSettings,
    pub server: ServerSettings,
    pub metrics: MetricsSettings,
    pub diagnoses: Thresholds,
    /// Only `run` sets the following, for the job that it has started.
    #[serde(skip)]
    pub launch: Option<Launch>,
    #[serde(skip)]
    pub trimming: Option<Trimming>,
    /// For a job that ends before it has a tail file.
    #[serde(skip)]
    pub invocation: Option<Invocation>,
    #[serde(skip)]
    pub labels: std::collections::BTreeMap<String, String>,
    /// How much work a rank will do in all. The first entry with its rank, or with none, counts.
    #[serde(skip)]
    pub expected: Vec<(Option<u32>, Expected)>,
    /// The Unix time at which the batch system will end the job. It can change at any moment.
    #[serde(skip)]
    pub(super) time_limit: Arc<Mutex<Option<f64>>>,
    #[serde(skip)]
    pub(super) testimony: Arc<Mutex<Testimony>>,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(try_from = "u32")]
struct Version(u32);

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct WatchSettings {
    #[serde(deserialize_with = "crate::os::config_path::list")]
    pub paths: Vec<PathBuf>,
    pub depth: u8,
    pub this_host_only: bool,
    #[serde(deserialize_with = "values::release")]
    pub layout: Option<Release>,
    pub group_names: bool,
    #[serde(deserialize_with = "crate::os::config_path::optional")]
    pub map: Option<PathBuf>,
    pub notify: bool,
    #[serde(deserialize_with = "values::interval", serialize_with = "humantime_serde::serialize")]
    pub poll_interval: Duration,
    #[serde(with = "humantime_serde")]
    pub stale_after: Duration,
    #[serde(with = "humantime_serde")]
    pub give_up_after: Duration,
    #[serde(with = "humantime_serde")]
    pub linger: Duration,
    pub past_runs: usize,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct OutputSettings {
    #[serde(deserialize_with = "crate::os::config_path::optional")]
    pub dir: Option<PathBuf>,
    pub paje: bool,
    pub perfetto: bool,
    #[serde(deserialize_with = "values::optional_size")]
    pub max_size: Option<ByteSize>,
    #[serde(deserialize_with = "values::optional_size")]
    pub max_total: Option<ByteSize>,
    #[serde(deserialize_with = "values::optional_size")]
    pub min_free: Option<ByteSize>,
    #[serde(deserialize_with = "values::retention", serialize_with = "humantime_serde::serialize")]
    pub retention: Option<Duration>,
    pub results: bool,
    #[serde(deserialize_with = "values::optional_size")]
    pub checkpoint_every: Option<ByteSize>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct ConvertSettings {
    pub enabled: bool,
    pub arguments: Vec<String>,
    #[serde(with = "humantime_serde")]
    pub wait_for_ranks: Duration,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct LimitSettings {
    pub traces: NonZeroUsize,
    pub traces_per_user: NonZeroUsize,
    #[serde(deserialize_with = "values::at_most::<_, { model::Limits::OFFLINE.workers }>")]
    pub workers: NonZeroUsize,
    #[serde(deserialize_with = "values::at_most::<_, { model::Limits::OFFLINE.task_labels }>")]
    pub task_names: NonZeroUsize,
    pub mpi_peers: NonZeroUsize,
    #[serde(deserialize_with = "values::memory")]
    pub memory: ByteSize,
}

impl Default for Version {
    fn default() -> Self {
        Version(VERSION)
    }
}

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        match version {
            VERSION => Ok(Version(version)),
            _ => {
                Err(format!("this fxtail reads configurations of version {VERSION}, not {version}"))
            }
        }
    }
}

impl Default for WatchSettings {
    fn default() -> Self {
        WatchSettings {
            paths: Vec::new(),
            depth: 2,
            this_host_only: false,
            layout: None,
            group_names: false,
            map: None,
            notify: true,
            poll_interval: Duration::from_millis(500),
            stale_after: Duration::from_secs(10),
            give_up_after: Duration::from_secs(12 * 3600),
            linger: Duration::from_secs(300),
            past_runs: 256,
        }
    }
}

impl Default for OutputSettings {
    fn default() -> Self {
        OutputSettings {
            dir: None,
            paje: true,
            perfetto: false,
            max_size: None,
            max_total: None,
            min_free: None,
            retention: None,
            results: true,
            checkpoint_every: None,
        }
    }
}

impl Default for ConvertSettings {
    fn default() -> Self {
        let wait_for_ranks = Duration::from_secs(10);
        ConvertSettings { enabled: false, arguments: Vec::new(), wait_for_ranks }
    }
}

impl Default for LimitSettings {
    fn default() -> Self {
        let limit = |count| NonZeroUsize::new(count).unwrap_or(NonZeroUsize::MIN);
        let model = model::Limits::LIVE;
        LimitSettings {
            traces: limit(512),
            traces_per_user: limit(256),
            workers: limit(model.workers),
            task_names: limit(model.task_labels),
            mpi_peers: limit(model.peers),
            memory: DEFAULT_MEMORY,
        }
    }
}

impl Config {
    pub fn load(path: &Path) -> anyhow::Result<Config> {
        let read = || {
            let mut bytes = Vec::new();
            let file = std::fs::File::open(path)?;
            std::io::copy(&mut std::io::Read::take(file, MAX_FILE_BYTES + 1), &mut bytes)?;
            Config::parse(&bytes)
        };
        read().with_context(|| path.display().to_string())
    }

    fn parse(bytes: &[u8]) -> anyhow::Result<Config> {
        /// A newer file is refused for its version, and not for the first key that is new.
        #[derive(Deserialize)]
        struct Versioned {
            #[serde(default, rename = "version")]
            _version: Version,
        }
        if bytes.len() as u64 > MAX_FILE_BYTES {
            bail!("too large for a configuration file");
        }
        let text = str::from_utf8(bytes).map_err(|error| {
            let line = 1 + memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count();
            anyhow::anyhow!("line {line} is not UTF-8 text; save the file as UTF-8")
        })?;
        toml::from_str::<Versioned>(text)?;
        Ok(toml::from_str(text)?)
    }

    pub(super) fn pipeline_options(&self) -> pipeline::Options {
        let limits = model::Limits {
            workers: self.limits.workers.get(),
            task_labels: self.limits.task_names.get(),
            peers: self.limits.mpi_peers.get(),
            ..model::Limits::LIVE
        };
        let mut options = pipeline::Options::offline(self.watch.layout);
        options.limits = limits;
        options.thresholds = self.diagnoses.clone();
        options.group_names = self.watch.group_names;
        options.timeline = true;
        options.base_bytes = self.limits.memory.0.max(DEFAULT_MEMORY.0);
        options
    }
}

impl WatchSettings {
    /// The paths to follow. By default, that is where StarPU writes.
    pub fn paths(&self) -> Vec<PathBuf> {
        if !self.paths.is_empty() {
            return self.paths.clone();
        }
        let prefix = crate::os::environment::variable("STARPU_FXT_PREFIX");
        vec![prefix.map_or_else(|| "/tmp".into(), PathBuf::from)]
    }
}

impl OutputSettings {
    pub fn dir(&self) -> PathBuf {
        let dir = self.dir.as_deref().unwrap_or(Path::new(DEFAULT_OUTPUT));
        std::path::absolute(dir).map_or_else(|_| dir.into(), |dir| dir.components().collect())
    }

    /// A folder that the user chose must be usable at the start. Any other trouble may pass, and
    /// the metrics do not depend on it.
    pub fn make_dir(&self) -> anyhow::Result<()> {
        let dir = self.dir();
        let tried = dir.clone();
        let outcome = executor::within(timeouts::OUTPUT_FOLDER, move || {
            std::fs::create_dir_all(&tried)?;
            tempfile::tempfile_in(&tried).map(drop)
        });
        // The engine reports a disk that stays stalled.
        let Some(Err(error)) = outcome else { return Ok(()) };
        let may_pass = matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
        let message = format!("cannot write to the output folder {}: {error}", dir.display());
        if self.dir.is_some() && !may_pass {
            bail!(message);
        }
        tracing::warn!("{message}; see --output and --no-paje");
        Ok(())
    }
}
