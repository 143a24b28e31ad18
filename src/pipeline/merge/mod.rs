//! Several ranks on one clock, and their messages matched.

mod align;
mod clock;
mod messages;

pub use align::{Barriers, MergedRank, Plan, plan};
pub use clock::Clock;
pub use messages::{Mailbox, Message, match_messages};
