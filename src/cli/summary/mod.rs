//! The figures of whole runs, as text for people and as JSON.
//!
//! `command` loads the runs, `figures` or `other_trace` words them, and `gate` decides the status.

mod command;
mod figures;
mod gate;
mod other_trace;
pub mod table;

pub use command::{Arguments, execute, json};
pub use figures::verdict;
