//! The tail file: the records that FxT has not flushed yet, and when the copier last looked.
//!
//! It lies beside the trace, and docs/developers/stored-formats.md describes its format. The copier makes a
//! [`TailWriter`], then calls `append` and `publish` in turn, and `restart_at` after each flush.
//! A reader makes a [`Tail`], asks for its `state`, and then reads the records which that announces.

mod format;
mod packed_threads;
mod reader;
mod state;
#[cfg(test)]
mod tests;
mod writer;

use std::ffi::OsStr;

pub use format::{MAGIC, TailError};
pub use reader::Tail;
pub use state::{Look, ProcessState, TailState, TraceName};
pub use writer::TailWriter;

const NAME_START: &str = "fxtail-";
const NAME_END: &str = ".tail";

/// Whether a copier could have given a file this name.
pub fn is_tail_name(name: &OsStr) -> bool {
    name.to_str().is_some_and(|name| name.starts_with(NAME_START) && name.ends_with(NAME_END))
}

/// The name comes from the run, not from its trace: the ranks of an MPI job all start with the
/// same trace name, and `prof_file_*` must go on matching traces alone.
pub fn name_of(host: &str, pid: u32, first_time: u64) -> String {
    let plain = |c: &char| c.is_ascii_alphanumeric() || matches!(c, '-' | '.');
    let host: String = host.chars().filter(plain).take(64).collect();
    format!("{NAME_START}{host}-{pid}-{first_time}{NAME_END}")
}
