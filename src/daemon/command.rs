//! What other threads tell the engine.

use std::path::PathBuf;
use std::time::Duration;

use crate::job::testimony::Statement;

pub enum Command {
    /// Tasks of the pool have ended.
    Collect,
    /// Something has happened in a watched folder.
    Notice,
    Add(PathBuf),
    Hints(Vec<String>),
    TimeLimit(f64),
    Tell(Statement),
    /// For this long before our start, no daemon was watching.
    UnwatchedFor(Duration),
    Finish,
    Stop,
}
