//! `watch`, `replay` and `demo`: following traces, writing their outputs, and what can go wrong.

#[path = "../support/mod.rs"]
mod support;

mod commands;
mod config;
mod conversion;
mod disk;
mod following;
mod jobs;
mod liveness;
mod load;
mod made_up;
mod memory;
mod mishaps;
mod past;
mod random;
mod restart;
mod safety;
mod site;
mod stalls;
mod tail;
mod trace;
