//! What is kept of a run: checkpoints, trimmed traces, Paje segments and results.

// These are shared with other areas, which use more of them.
#[allow(dead_code)]
#[path = "../daemon/site.rs"]
mod site;
#[path = "../support/mod.rs"]
mod support;
#[allow(dead_code)]
#[path = "../decoding/synthetic.rs"]
mod synthetic;
#[allow(dead_code)]
#[path = "../daemon/trace.rs"]
mod trace;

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
