//! Several ranks on one clock, and their messages matched.
//!
//! A first, quick reading of each trace makes its [`Survey`]. From those, [`plan`] gives each rank
//! its place and its [`Clock`]. While a rank is decoded, a [`Mailbox`] gathers its sends and
//! receives, and at the end [`match_messages`] pairs them.

mod align;
mod clock;
mod mailbox;
mod messages;
mod plan;
mod survey;

pub use align::Alignment;
pub use clock::Clock;
pub use mailbox::{Mailbox, Received, SentMessage};
pub use messages::{Matched, Message, match_messages};
pub use plan::{MergePlan, MergedRank, plan};
pub use survey::{Census, Survey};
