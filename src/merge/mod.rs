//! Several ranks on one clock, and their messages matched.

mod align;
mod messages;

pub use align::{Barriers, Plan, plan};
pub use messages::{Mailbox, Message, match_messages};
