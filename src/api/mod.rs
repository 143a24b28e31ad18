//! What fxtail tells others of its runs and jobs, as types that serialise both ways.
//!
//! The daemon publishes a `board` of runs. A `message` carries each run's `entry` and the `job`s to a
//! client. All judgement is in the room `job`, and nothing here touches a file, a clock or a socket.

pub mod board;
pub mod entry;
pub mod exit;
pub mod job;
pub mod label;
pub mod message;
pub mod other_run;
pub mod outline;
pub mod prediction;
pub mod severity;
pub mod storage;
pub mod sweep;
#[cfg(test)]
pub mod typescript;
pub mod view;
