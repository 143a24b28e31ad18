//! What a job's processes send each other: JSON, each message after its length in four bytes.
//!
//! The entries that a report announces follow it, each as a message of its own, so that they need
//! not be read. The reporter first sends the job's secret, and gets `Welcome` if that is right.

use std::sync::Arc;

use anyhow::ensure;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use crate::api::board::Run;
use crate::api::job::JobDigest;
use crate::api::outline::Outline;
use crate::api::view::ViewerRequest;
use crate::os::timeouts;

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
        withdrawn: Vec<String>,
        /// For the node's service: those of the board.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        whole_jobs: Vec<JobDigest>,
    },
    /// What is to be passed on to a viewer, as it is.
    Answer { question: u64, messages: Vec<String> },
    /// Asks for the runs of the whole job.
    Survey,
    /// Which rank this link leads to. It follows the greeting.
    Rank(u32),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromGatherer {
    Welcome,
    /// The number of the job's present hang, at which each rank takes its stacks. 0 when it is over.
    Hang(u64),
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

#[derive(Serialize, Deserialize)]
pub struct ReportedRun {
    pub outline: Outline,
    /// Its whole entry follows, as `/ws` has it. If not, the last one still serves.
    pub has_entry: bool,
}

pub async fn send(
    stream: &mut (impl AsyncWrite + Unpin),
    message: &impl Serialize,
) -> anyhow::Result<()> {
    send_texts(stream, &[serde_json::to_string(message)?]).await
}

pub async fn send_texts(
    stream: &mut (impl AsyncWrite + Unpin),
    texts: &[String],
) -> anyhow::Result<()> {
    let mut frames = Vec::new();
    for text in texts {
        frames.extend(u32::try_from(text.len())?.to_be_bytes());
        frames.extend(text.as_bytes());
    }
    let sending = async {
        stream.write_all(&frames).await?;
        stream.flush().await
    };
    Ok(timeout(timeouts::RANK_MESSAGE, sending).await??)
}

/// If it is cancelled, the stream may be left in the middle of a message.
pub async fn receive<T: DeserializeOwned>(
    stream: &mut (impl AsyncRead + Unpin),
    max_bytes: u32,
) -> anyhow::Result<T> {
    Ok(serde_json::from_str(&receive_text(stream, max_bytes).await?)?)
}

pub async fn receive_text(
    stream: &mut (impl AsyncRead + Unpin),
    max_bytes: u32,
) -> anyhow::Result<String> {
    let length = stream.read_u32().await?;
    receive_body(stream, length, max_bytes).await
}

/// The rest of a message whose length has been read.
pub async fn receive_body(
    stream: &mut (impl AsyncRead + Unpin),
    length: u32,
    max_bytes: u32,
) -> anyhow::Result<String> {
    ensure!(length <= max_bytes, "a message of {length} bytes is too long");
    let mut bytes = vec![0; length as usize];
    stream.read_exact(&mut bytes).await?;
    Ok(String::from_utf8(bytes)?)
}
