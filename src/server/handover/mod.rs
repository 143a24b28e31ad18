//! A job's `run` hands its runs to the node's service, over the Unix socket of the [`Unit`].
//!
//! It sends the reports that a rank sends to rank 0, and rank 0 adds what it concludes of the whole
//! job. The service trusts none of it: `service` takes the owner from the socket, `vetting` bounds
//! each entry, and `store` their number. The service may follow the same run by its trace. That
//! one is its twin, and gives way, because only `run` knows the limit, the forecast and the exit.

mod sender;
mod service;
mod store;
mod vetting;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::net::UnixStream;

use super::Unit;
use super::gather::wire;
use crate::os::{timeouts, users};
pub use sender::Handover;
pub use service::{Examiner, listen};
pub use store::{HandedRuns, HandoverLimits};

/// That of the reports. A service goes on with its own figures beside a `run` of another version.
const VERSION: u32 = 1;

/// The first message on a connection.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Greeting {
    Run {
        version: u32,
    },
    /// Asks how the service finds its own folders.
    Doctor,
}

/// `None` if no such service runs.
async fn connect(unit: Unit, greeting: &Greeting) -> Option<UnixStream> {
    let mut stream = UnixStream::connect(unit.socket()).await.ok()?;
    // Only root decides who has /run/fxtail, but a variable can name any user's folder.
    if unit == Unit::User && stream.peer_cred().ok()?.uid() != users::own_uid() {
        return None;
    }
    wire::send(&mut stream, greeting).await.ok()?;
    Some(stream)
}

/// What the service's [`Examiner`] gives. `None` if no such service runs.
pub fn examine_service<T: DeserializeOwned>(unit: Unit) -> Option<anyhow::Result<T>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
    runtime.block_on(async {
        let mut stream = connect(unit, &Greeting::Doctor).await?;
        let answer = wire::receive(&mut stream, wire::MAX_MESSAGE_BYTES);
        Some(
            tokio::time::timeout(timeouts::SERVICE_EXAMINATION, answer)
                .await
                .unwrap_or_else(|late| Err(late.into())),
        )
    })
}
