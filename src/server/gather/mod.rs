//! Brings the runs of a job's processes together in one of them.
//!
//! That one calls [`listen`], which gives an [`Invitation`]. Each of the others runs a [`Reporter`]
//! that connects with it, and sends its runs as they change. They arrive in [`RemoteRuns`].
//! Timelines stay where they were decoded: a [`Relay`] takes a viewer's requests there.

mod broken_links;
mod gatherer;
mod invitation;
mod relay;
mod remote_runs;
mod reporter;
mod reports;
pub mod wire;

pub use broken_links::BrokenLinks;
pub use gatherer::{Reach, listen};
pub use invitation::Invitation;
pub use relay::{RankLink, Relay};
pub use remote_runs::{RemoteRun, RemoteRuns};
pub use reporter::{Pace, Reporter, RunsWanted};
