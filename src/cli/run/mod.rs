//! `fxtail run`: starts a job with tracing on, watches it, and ends as it does.
//!
//! A thread that waits for a frozen disk keeps its whole process from exiting. So `run` is two
//! processes, and the one that the user knows touches no file:
//!
//! ```text
//! front ─ supervisor ─ the job
//! ```
//!
//! The `front` passes signals on, and exits with the job's status. The `supervisor` starts the job
//! in the environment of `trace_plan`, reports on it over a `channel`, and runs the `observer`,
//! which is the copier and the daemon. It is the job's parent, since many kernels let only an
//! ancestor read a process's memory.

mod alerts;
mod channel;
mod command;
mod command_text;
mod containers;
mod front;
mod group_signals;
mod hangs;
mod job;
mod launchers;
mod notices;
mod observer;
mod progress;
mod settings;
mod supervisor;
mod time_limit;
mod trace_plan;

pub use command::{Arguments, execute};
pub use notices::tunnel_command;
pub use trace_plan::{buffer_bytes, trace_parent};
