//! What fxtail tells others of its runs and jobs, as types that serialise both ways.
//!
//! The daemon publishes a `board` of runs. Each run is judged into an `entry` with a `severity`,
//! the entries are grouped into `job`s, and a `message` carries both to a client. Nothing here
//! touches a file, a clock or a socket.

pub mod board;
pub mod entry;
pub mod exit;
pub mod job;
pub mod message;
pub mod other_run;
pub mod severity;
pub mod storage;
#[cfg(test)]
mod typescript;
pub mod view;
