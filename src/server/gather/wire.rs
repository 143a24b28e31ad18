//! What a job's processes send each other: JSON, each message after its length in four bytes.
//!
//! The reporter first sends the job's secret, and gets `Welcome` if that is right.

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use crate::api::board::Run;
use crate::api::entry::RunEntry;
use crate::api::view::ViewerRequest;
use crate::model::Snapshot;
use crate::model::timeline::{EndedTask, Strip};

/// How long the other side may take to accept a message, or to greet.
pub const PATIENCE: Duration = Duration::from_secs(10);
pub const MAX_GREETING_BYTES: u32 = 256;
pub const MAX_MESSAGE_BYTES: u32 = 64 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromReporter {
    /// Sent regularly, also when nothing has changed.
    Report {
        /// The reporter's clock, in Unix seconds.
        time: f64,
        /// When the next report is due.
        period_seconds: f64,
        changed: Vec<ReportedRun>,
        /// The ids of runs that had not ended and are no longer listed: they go on under another.
        #[serde(default)]
        withdrawn: Vec<String>,
    },
    /// What is to be passed on to a viewer, as it is.
    Answer { question: u64, messages: Vec<String> },
    /// Asks for the runs of the whole job.
    Survey,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromGatherer {
    Welcome,
    /// Asks for what this viewer lacks, after its new requests.
    Question {
        question: u64,
        viewer: u64,
        requests: Vec<ViewerRequest>,
    },
    ViewerLeft {
        viewer: u64,
    },
    Surveyed {
        runs: Vec<Arc<Run>>,
    },
}

/// A `/ws` entry, with its snapshot apart: serde reads a flattened struct several times slower.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReportedRun {
    run: Run,
    snapshot: Snapshot,
    strip: Strip,
    recent_tasks: Vec<EndedTask>,
}

impl ReportedRun {
    pub fn of(entry: &RunEntry, with_recent_tasks: bool) -> ReportedRun {
        let mut run = Run::clone(&entry.run);
        let snapshot = std::mem::take(&mut run.snapshot);
        ReportedRun {
            recent_tasks: if with_recent_tasks { entry.recent_tasks.clone() } else { Vec::new() },
            strip: entry.strip.clone(),
            run,
            snapshot,
        }
    }

    /// `shift` moves the reporter's Unix times onto this host's clock.
    pub fn into_entry(self, shift: f64) -> RunEntry {
        let ReportedRun { mut run, snapshot, strip, recent_tasks } = self;
        run.snapshot = snapshot;
        run.start_time += shift;
        run.known_until += shift;
        run.stale_at = run.stale_at.map(|time| time + shift);
        RunEntry { strip, recent_tasks, ..RunEntry::of(&Arc::new(run)) }
    }
}

pub async fn send(
    stream: &mut (impl AsyncWrite + Unpin),
    message: &impl Serialize,
) -> anyhow::Result<()> {
    let mut frame = vec![0; 4];
    serde_json::to_writer(&mut frame, message)?;
    let length = u32::try_from(frame.len() - 4)?;
    frame[..4].copy_from_slice(&length.to_be_bytes());
    let sending = async {
        stream.write_all(&frame).await?;
        stream.flush().await
    };
    Ok(timeout(PATIENCE, sending).await??)
}

/// If it is cancelled, the stream may be left in the middle of a message.
pub async fn receive<T: DeserializeOwned>(
    stream: &mut (impl AsyncRead + Unpin),
    max_bytes: u32,
) -> anyhow::Result<T> {
    let length = stream.read_u32().await?;
    ensure!(length <= max_bytes, "a message of {length} bytes is too long");
    let mut bytes = vec![0; length as usize];
    stream.read_exact(&mut bytes).await?;
    Ok(serde_json::from_str(str::from_utf8(&bytes)?)?)
}
