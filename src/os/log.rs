//! What fxtail says on standard error: its log, and the errors of commands.

use std::io::{Error, ErrorKind, IsTerminal, Write};

use tracing::level_filters::LevelFilter;

use crate::text::printable;

/// Prints an error with its causes. A reader that has seen enough, such as `head`, is none.
pub fn print_error(error: &anyhow::Error) {
    let io_error = error.root_cause().downcast_ref::<Error>();
    if io_error.is_none_or(|error| error.kind() != ErrorKind::BrokenPipe) {
        let text = format!("{error:#}");
        let lines: Vec<_> = text.trim_end().split('\n').map(printable).collect();
        let _ = writeln!(std::io::stderr(), "fxtail: {}", lines.join("\n"));
    }
}

pub fn start(level: LevelFilter) {
    let logs = tracing_subscriber::fmt()
        .with_max_level(level)
        .with_target(false)
        .with_writer(std::io::stderr)
        .log_internal_errors(false)
        .with_ansi(std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none());
    // The journal adds the time itself.
    if std::env::var_os("JOURNAL_STREAM").is_some() {
        logs.without_time().init()
    } else {
        logs.init()
    }
}
