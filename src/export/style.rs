//! What the Paje file and the side files share: starpu_fxt_tool's switches and colours.

use serde::{Deserialize, Serialize};

/// The switches of starpu_fxt_tool.
#[derive(Clone, Copy, Debug, Default, clap::Args, Serialize, Deserialize)]
pub struct Switches {
    /// Give each task name a colour of its own
    #[arg(short = 'c', long = "color-by-name")]
    pub color_by_name: bool,
    /// Leave out events
    #[arg(long)]
    pub no_events: bool,
    /// Leave out the ready and submitted counts
    #[arg(long)]
    pub no_counter: bool,
    /// Leave out transfers and memory states
    #[arg(long)]
    pub no_bus: bool,
    /// Leave out GFlop/s
    #[arg(long)]
    pub no_flops: bool,
    /// Do not count a short gap before a task as part of it, in GFlop/s and distrib.data
    #[arg(long)]
    pub no_smooth: bool,
    /// Leave the application's data acquisitions out of the DAG
    #[arg(long)]
    pub no_acquire: bool,
    /// Label the dependencies in the DAG
    #[arg(long)]
    pub label_deps: bool,
    /// Show what happens to each handle on each memory node
    #[arg(long)]
    pub memory_states: bool,
    /// Show StarPU's own tasks in the DAG
    #[arg(long)]
    pub internal: bool,
    /// Colour tasks in scheduling contexts as tasks, not by context
    #[arg(long)]
    pub use_task_color: bool,
    /// Give the DAG a legend of the workers' colours
    #[arg(long)]
    pub show_workers: bool,
    /// Group the tasks in the DAG by their iteration
    #[arg(long)]
    pub iter_clusters: bool,
    /// Give each task in the Paje file the Priority field of StarPU 1.4.8, which StarVZ misreads
    #[arg(long)]
    pub paje_priority: bool,
    /// Write Paje with the standard fields only
    #[arg(long)]
    pub basic_header: bool,
}

/// Red, green and blue, from 0 to 1023, that a name has in StarPU's tools.
pub fn color_of_name(name: &[u8]) -> [u32; 3] {
    // CRC-32C, most significant bit first, with no inversions.
    let crc = |start: u32, bytes: &[u8]| {
        let shift = |crc: u32, _| (crc << 1) ^ ((crc >> 31) * 0x1edc_6f41);
        bytes.iter().fold(start, |crc, &byte| (0..8).fold(crc ^ u32::from(byte) << 24, shift))
    };
    ["red", "green", "blue"].map(|channel| crc(crc(0, name), channel.as_bytes()) % 1024)
}

/// As `color_of_name`, in shares that sum to 1.
pub fn color_shares_of_name(name: &str) -> [f64; 3] {
    let channels = color_of_name(name.as_bytes());
    channels.map(|channel| f64::from(channel) / f64::from(channels.iter().sum::<u32>().max(1)))
}

/// The program event that stands for one of FxT's flush records.
pub fn flush_text(started: bool) -> &'static [u8] {
    if started { b"fxt_start_flush" } else { b"fxt_stop_flush" }
}
