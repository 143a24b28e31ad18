//! fxtail shows a running StarPU job from its FxT trace.
//!
//! It is a program, not a library: only what its binary, tests and fuzz targets need is public.

mod analysis;
mod api;
mod base;
mod cli;
mod convert;
mod copier;
mod daemon;
mod export;
mod foreign;
#[doc(hidden)]
pub mod fuzzing;
mod fxt;
mod input;
mod job;
mod launch;
mod model;
mod os;
mod pipeline;
mod server;
mod starpu;
mod store;
mod text;
mod top;

pub use cli::main;
