//! The FxT container: its header and its records. "Not yet" is an ordinary answer.

mod framer;
mod header;
mod record;

pub use framer::{Consumer, Damage, Framer};
pub use header::{BLOCK_HEADER_BYTES, Header, HeaderError, MAX_HEADER_BYTES};
use record::until_nul;
pub use record::{FLUSH_START, FLUSH_STOP, Format, MASK_CHANGE, OwnedRecord, Record, SETUP, Text};
