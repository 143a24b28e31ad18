//! `watch`, `replay` and `demo`: following traces, writing their outputs, and what can go wrong.

mod commands;
mod config;
mod conversion;
mod disk;
mod following;
mod jobs;
mod liveness;
mod load;
mod memory;
mod mishaps;
mod past;
mod random;
mod restart;
mod safety;
mod stalls;
mod tail;
