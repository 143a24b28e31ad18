//! fxtail shows a running StarPU job from its FxT trace.
//!
//! It is a program, not a library: only what its binary, tests and fuzz targets need is public.

mod api;
mod cli;
mod copier;
mod daemon;
mod export;
mod foreign;
#[doc(hidden)]
pub mod fuzzing;
mod fxt;
mod input;
mod model;
mod os;
mod pipeline;
mod server;
mod starpu;
mod text;

pub use cli::main;
