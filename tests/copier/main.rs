//! Jobs seen before FxT flushes: `run`, `watch --pid` and tail files.

mod attaching;
mod finding;
mod killed;
mod passing_through;
mod same_output;
mod serving;
