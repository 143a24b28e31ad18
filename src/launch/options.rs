//! The flags that only `fxtail run` has.

use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;

use crate::daemon::Flags;

#[derive(Clone, clap::Args)]
pub struct JobOptions {
    /// Make the job's private trace folder in DIR [default: $STARPU_FXT_PREFIX, $TMPDIR or /tmp]
    /// [env: FXTAIL_TRACE_DIR]
    #[arg(long, value_name = "DIR")]
    pub trace_dir: Option<PathBuf>,
    /// The most disk that each process's trace and Paje files may take, such as 10GB. The oldest
    /// records go, and the totals still cover the whole run
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub keep: Option<u64>,
    /// Tell this run from others by a setting that its command does not show; it may be repeated
    #[arg(long = "label", value_name = "NAME=VALUE", value_parser = crate::api::label::parse)]
    pub labels: Vec<(String, String)>,
    /// How many iterations the job will mark with starpu_iteration_push, to tell the time left
    #[arg(long, value_name = "N", conflicts_with = "like")]
    pub iterations: Option<NonZeroU64>,
    /// An earlier run of the same work (its output folder or its traces), to tell the time left
    #[arg(long, value_name = "RESULT")]
    pub like: Option<PathBuf>,
    /// Run this shell command once for each hang, with the facts in FXTAIL_HANG_* variables
    #[arg(long, value_name = "COMMAND")]
    pub on_hang: Option<OsString>,
    /// Save everything and send the job SIGTERM once a hang has lasted this long, such as 15m
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub end_after_hang: Option<Duration>,
    /// Let the program turn tracing off, as it does alone
    #[arg(long)]
    pub keep_pauses: bool,
    /// Start the job without fxtail's library, which keeps tracing on and makes it cheaper
    #[arg(long)]
    pub no_preload: bool,
    /// The job and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

impl JobOptions {
    /// Whether `run` writes the job's Paje files itself, or has been given a bound for the disk.
    pub fn saves_outputs(&self, flags: &Flags) -> bool {
        !flags.no_paje || self.keep.is_some()
    }
}

fn parse_size(text: &str) -> Result<u64, &'static str> {
    text.parse().map(|ByteSize(bytes)| bytes).map_err(|_| "expected a size, such as 10GB or 500MiB")
}
