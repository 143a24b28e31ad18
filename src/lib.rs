//! fxtail shows a running StarPU job from its FxT trace.
//!
//! It is a program, not a library: only what its binary, tests and fuzz targets need is public.

mod board;
mod buffer;
mod cli;
mod config_path;
mod convert;
mod copier;
mod daemon;
mod doctor;
mod environment;
#[doc(hidden)]
pub mod fuzzing;
mod fxt;
mod launch;
mod live;
mod merge;
mod model;
mod named;
mod paje;
mod parameters;
mod pipeline;
mod recording;
mod reports;
mod serve;
mod source;
mod starpu;
mod style;
mod summary;
mod tail;
mod text;
mod top;

pub use cli::main;
