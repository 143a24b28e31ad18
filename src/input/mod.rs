//! Finds, pairs and reads traces and their tail files, whether they still grow or not.
//!
//! `opening` reads the beginning of a trace, and `pairing` says which files are of one run. Both
//! serve the `reader`, which the daemon follows as its files grow. The other commands read it to its
//! end, as a `recording`. It can begin at a `checkpoint`, and must if the trace is `trimmed`.

pub mod causes;
pub mod checkpoint;
pub mod compression;
pub mod finding;
pub mod foreign;
pub mod opening;
pub mod pairing;
pub mod reader;
pub mod recording;
pub mod run_key;
pub mod tail;
pub mod trimmed;
