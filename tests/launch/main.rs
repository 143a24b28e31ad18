//! A job ends under `run` as it does alone: over ssh, in containers, beside others, on bad disks.

#[path = "../support/mod.rs"]
mod support;

#[path = "../copier/scene.rs"]
#[allow(dead_code, reason = "the copier's tests use the rest")]
mod scene;

mod containers;
mod disks;
mod hangs;
mod launchers;
mod long_jobs;
mod several_programs;
mod standing_in;
