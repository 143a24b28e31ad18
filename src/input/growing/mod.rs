//! Finds traces and follows them as they grow.

mod finder;
mod listing;
mod stream;
mod trace_file;
mod wakeup;
mod witness;

pub use finder::{Finder, Reach};
pub use listing::Sighting;
pub use stream::{Extent, GrowingTrace};
pub use trace_file::{OpenError, RunKey};
pub use witness::Rewritten;
