//! fxtail shows a running StarPU job from its FxT trace.
//!
//! It is a program, not a library: only what its binary, tests and fuzz targets need is public.

mod board;
mod cli;
mod copier;
mod daemon;
mod doctor;
mod fxt;
mod launch;
mod live;
mod model;
mod named;
mod pipeline;
mod serve;
mod source;
mod starpu;
mod tail;
mod text;
mod top;

pub use cli::main;
