//! What is kept of a run: checkpoints, trimmed traces, Paje segments and results.

mod checkpoints;
mod close_ups;
mod jobs;
mod long_trace;
mod mounts;
mod output_disk;
mod random;
mod reading;
mod recorder;
mod results;
mod stored;
mod total;
mod trimming;
