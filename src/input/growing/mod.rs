//! Follows traces as they grow.
//!
//! The `Finder` reports files, and a `GrowingTrace` is opened on each that is worth following.

mod checksums;
mod stream;
mod trace_file;

pub use checksums::{Checksums, Rewritten};
pub use stream::{Extent, GrowingTrace};
pub use trace_file::{OpenError, TraceFile};

pub use super::pairing::RunKey;

/// Begins the name of a trace folder whose `fxtail run` saves the job's outputs itself.
pub const RUN_FOLDER_PREFIX: &str = "fxtail-run.";
