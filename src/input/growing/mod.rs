//! Finds traces and follows them as they grow.
//!
//! The `Finder` reports files, and a `GrowingTrace` is opened on each that is worth following.

mod checksums;
mod finder;
mod listing;
mod stream;
mod trace_file;
mod wakeup;

pub use checksums::Rewritten;
pub use finder::{Finder, Reach};
pub use listing::Sighting;
pub use stream::{Extent, GrowingTrace};
pub use trace_file::{OpenError, TraceFile};

pub use super::pairing::RunKey;
