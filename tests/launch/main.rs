//! A job ends under `run` as it does alone: over ssh, in containers, beside others, on bad disks.

mod containers;
mod disks;
mod endings;
mod hangs;
mod launchers;
mod long_jobs;
mod preload;
mod several_programs;
mod shapes;
mod stacks;
mod standing_in;
mod untraced;
