//! The FxT container, whichever program wrote it.
//!
//! `Header::parse` reads the start of a file, and answers "not yet" while that is incomplete. A
//! `Framer` is then fed the bytes from `Header::events_offset` on, in pieces of any size, and hands
//! each record and each damaged stretch to a `Consumer`.

mod filter;
mod framer;
mod header;
mod record;
mod repeat;

pub use filter::{DamageKind, Habits};
pub use framer::{Consumer, Damage, Framer};
pub use header::{BLOCK_HEADER_BYTES, Header, HeaderError, MAX_HEADER_BYTES};
use record::until_nul;
pub use record::{
    FLUSH_START, FLUSH_STOP, Format, MASK_CHANGE, OwnedRecord, Record, SETUP, Text, is_bookkeeping,
};
