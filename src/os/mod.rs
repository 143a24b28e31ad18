//! What fxtail asks of the operating system: clocks, the host, processes, and safe files.

pub mod audience;
pub mod clock;
pub mod config_path;
pub mod copying;
pub mod disk;
pub mod draft;
pub mod environment;
pub mod executor;
pub mod host;
pub mod log;
mod memory_limit;
pub mod process;
pub mod safe_path;
pub mod threads;
pub mod timeouts;
pub mod users;
