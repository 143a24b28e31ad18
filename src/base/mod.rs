//! The stored forms of a run's state: the base of a trimmed trace, and a result's timeline.
//!
//! These types are the format. They hold facts only: no index, no cache, and nothing that follows
//! from other fields. The model copies itself into them, and is rebuilt from them after checking
//! every reference, since the file may be another user's. This room imports no other, so no change
//! to the model can change a stored file. docs/developers/stored-formats.md has the rules for changing it.
//!
//! Times are nanoseconds since the run's first record. A `name` is an index into [`Run::names`],
//! and a `worker` one into [`Run::workers`].

mod evidence;
mod graph;
mod list;
mod plain;
mod reading;
mod run;
mod timeline;
pub mod version_1;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use evidence::*;
pub use graph::*;
pub use list::{List, Pairs};
pub use reading::*;
pub use run::*;
pub use timeline::*;

/// Far above any file's length, and far enough below `u64::MAX` for offsets to be added freely.
pub const MAX_OFFSET: u64 = 1 << 60;
/// Far above any count of records or tasks, with the same room above it.
pub const MAX_COUNT: u64 = 1 << 54;
/// The most that the bytes of one record can decode to.
pub const MAX_TEXT_BYTES: usize = 8192;
/// More task names than a `run` ever tells apart.
pub const MAX_NAMES: usize = 1 << 17;

/// All that is known of a run at one place in its trace.
#[derive(Serialize, Deserialize)]
pub struct Base {
    pub legend: Legend,
    pub reading: Reading,
    pub run: Run,
    pub graph: Graph,
    pub forecast: Forecast,
    pub evidence: Evidence,
    pub timeline: Option<Timeline>,
}

/// The order of the values in each list that is "by idle reason", "by worker state" or "by chain
/// wait". A member that a file does not name had no time.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Legend {
    pub idle_reasons: List<Word>,
    pub worker_states: List<Word>,
    pub chain_waits: List<Word>,
}

/// A member of a closed set, such as "cuda" of the kinds of worker.
pub type Word = String;

/// Why stored state cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

pub type Result<T> = std::result::Result<T, Invalid>;

impl Base {
    /// MessagePack, with each struct as an array of its fields.
    pub fn write_to(&self, output: &mut dyn std::io::Write) -> std::io::Result<()> {
        let mut output = output;
        rmp_serde::encode::write(&mut output, self).map_err(std::io::Error::other)
    }
}

/// Reads MessagePack whose lists may take `max_bytes` of memory.
pub fn read<T: DeserializeOwned>(bytes: &[u8], max_bytes: u64) -> Result<T> {
    list::with_room(max_bytes, || plain::Plain(bytes).parse())
}

pub fn ensure(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Invalid(otherwise.into())) }
}

/// The word for a member of an enum that serde writes as text.
pub fn word(member: impl Serialize) -> Word {
    match serde_json::to_value(member) {
        Ok(serde_json::Value::String(word)) => word,
        _ => Word::new(),
    }
}

pub fn member<T: DeserializeOwned>(word: &str) -> Result<T> {
    let word = serde::de::value::StrDeserializer::<serde::de::value::Error>::new(word);
    T::deserialize(word).map_err(|_| Invalid("it has a word that this fxtail does not know".into()))
}

/// A struct literal in which each field without a value is that of `source`:
/// `copy_fields!(old, New { a, b: 1 })` is `New { a: old.a, b: 1 }`.
macro_rules! copy_fields {
    (@value $copied:expr) => { $copied };
    (@value $copied:expr, $value:expr) => { $value };
    ($source:expr, $($type:ident)::+ { $($field:ident $(: $value:expr)?),+ $(, ..$rest:expr)? $(,)? }) => {
        $($type)::+ { $($field: $crate::base::copy_fields!(@value $source.$field $(, $value)?),)+ $(..$rest)? }
    };
}
pub(crate) use copy_fields;
