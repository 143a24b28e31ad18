//! Finds traces and follows them; replays one.

mod finder;
pub mod host;
mod listing;
mod place;
pub mod replay;
mod stream;
mod trace_file;
mod wakeup;
mod witness;

pub use finder::{Finder, Reach};
pub use listing::Sighting;
pub use place::{Place, Stamp, handle_path};
pub use stream::{Extent, Stream};
pub use trace_file::{OpenError, RunKey};
pub use witness::Rewritten;
