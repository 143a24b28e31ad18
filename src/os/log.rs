//! What fxtail says on standard error: its log, and the errors of commands.
//!
//! Standard error may be a full pipe, or a file on a stalled disk. So once `never_block` is called,
//! a thread of its own writes the log, and lines are dropped if too many wait for it.

use std::io::{Error, ErrorKind, IsTerminal, Write};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use tracing::level_filters::LevelFilter;

use super::timeouts;
use crate::text::printable;

const MAX_WAITING_BYTES: usize = 1 << 20;

static QUEUE: Mutex<LogQueue> = Mutex::new(LogQueue {
    has_thread: false,
    waiting: Vec::new(),
    dropped_lines: 0,
    is_busy: false,
    is_behind: false,
});
static QUEUE_CHANGED: Condvar = Condvar::new();

struct LogQueue {
    has_thread: bool,
    waiting: Vec<u8>,
    dropped_lines: u64,
    /// Some line is waiting, or is being written.
    is_busy: bool,
    is_behind: bool,
}

/// `tracing` gives it each line in one write.
struct LogWriter;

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
        .with_writer(|| LogWriter)
        .log_internal_errors(false)
        .with_ansi(std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none());
    // The journal adds the time itself.
    if std::env::var_os("JOURNAL_STREAM").is_some() {
        logs.without_time().init()
    } else {
        logs.init()
    }
}

/// It starts a thread, so a process that will fork calls it afterwards.
pub fn never_block() {
    let mut queue = QUEUE.lock();
    if !queue.has_thread {
        queue.has_thread =
            std::thread::Builder::new().name("log".into()).spawn(write_queue).is_ok();
    }
}

/// Gives the lines that still wait a last moment, before the process ends.
pub fn flush() {
    wait_until_written(&mut QUEUE.lock(), timeouts::LOG_FLUSH);
}

fn wait_until_written(queue: &mut MutexGuard<LogQueue>, timeout: Duration) {
    QUEUE_CHANGED.wait_while_for(queue, |queue| queue.is_busy, timeout);
}

fn write_queue() {
    loop {
        let mut queue = QUEUE.lock();
        QUEUE_CHANGED.wait_while(&mut queue, |queue| !queue.is_busy);
        let mut text = std::mem::take(&mut queue.waiting);
        if let dropped @ 1.. = std::mem::take(&mut queue.dropped_lines) {
            let _ = writeln!(
                text,
                "fxtail: {dropped} lines of the log were dropped, since standard error did not take them"
            );
        }
        drop(queue);
        // One write for each line, so that those of several processes do not mix.
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            let _ = std::io::stderr().write_all(line);
        }
        let mut queue = QUEUE.lock();
        queue.is_busy = !queue.waiting.is_empty() || queue.dropped_lines > 0;
        queue.is_behind &= queue.is_busy;
        QUEUE_CHANGED.notify_all();
    }
}

impl Write for LogWriter {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        let mut queue = QUEUE.lock();
        if !queue.has_thread {
            drop(queue);
            return std::io::stderr().write(line);
        }
        if queue.waiting.len() + line.len() <= MAX_WAITING_BYTES {
            queue.waiting.extend_from_slice(line);
        } else {
            queue.dropped_lines += 1;
        }
        queue.is_busy = true;
        QUEUE_CHANGED.notify_all();
        if !queue.is_behind {
            wait_until_written(&mut queue, timeouts::LOG_LINE);
            queue.is_behind = queue.is_busy;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
