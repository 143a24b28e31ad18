//! Jobs seen before FxT flushes: `run`, `watch --pid` and tail files.

#[path = "../support/mod.rs"]
mod support;

mod attaching;
mod finding;
mod killed;
mod passing_through;
mod same_output;
#[allow(dead_code, reason = "the tests of `run` use the rest")]
mod scene;
mod serving;
