//! `fxtail convert`: finished traces into files.
//!
//! For StarPU's traces, `plan_merge` places the ranks, `ranks` decodes them side by side, `turns` puts
//! their outputs in order, and `ending` adds the messages. `files` then puts all in place at once.
//! The traces of other programs take the shorter way through `foreign`.

mod destination;
mod ending;
mod files;
mod folders;
pub mod foreign;
pub mod inputs;
mod interruption;
mod ranks;
mod tables;
mod turns;
mod writer;

use std::path::PathBuf;

use tracing::warn;

use self::files::Files;
pub use self::interruption::Interruption;
use crate::export::style::Switches;
use crate::export::{OutputKind, paje};
use crate::input::recording::{Recording, plan_merge};
use crate::os::audience::Audience;
use crate::pipeline::merge::{Alignment, MergePlan};
use crate::pipeline::slices::TimeRange;
use crate::starpu::Release;
use crate::text::printable;

pub struct ConvertRequest {
    pub inputs: Vec<PathBuf>,
    pub folder: PathBuf,
    /// The name that the user gave to one output, relative to `folder`.
    pub renamed: Option<(OutputKind, PathBuf)>,
    pub outputs: Vec<OutputKind>,
    pub switches: Switches,
    pub layout: Option<Release>,
    pub alignment: Alignment,
    /// What the outputs that are made of slices hold.
    pub range: TimeRange,
    pub runtime_states: bool,
    /// The lines that open the Paje file.
    pub comments: Vec<String>,
}

impl ConvertRequest {
    fn wants(&self, kind: OutputKind) -> bool {
        self.outputs.contains(&kind)
    }

    fn path_of(&self, kind: OutputKind) -> PathBuf {
        match &self.renamed {
            Some((renamed, name)) if *renamed == kind => self.folder.join(name),
            _ => self.folder.join(kind.file_name()),
        }
    }

    fn warn_if_range_is_after(&self, end: u64) {
        if self.range.from > end {
            let length = crate::text::duration(crate::model::seconds(end));
            warn!("--from lies after the end of the trace, which lasts {length}");
        }
    }
}

pub fn convert_starpu(request: &ConvertRequest, interruption: Interruption) -> anyhow::Result<()> {
    let plan = plan_merge(&request.inputs, request.alignment)?;
    warn_of_other_jobs(&request.inputs, &plan);
    // A wrong input is refused before any folder is made.
    let first = Recording::open(&request.inputs[plan.order[0].0])?;
    let mut files =
        Files::create(request, first.reader.audience().unwrap_or(Audience::own()), interruption)?;
    files.write_from(OutputKind::Paje, &mut paje::comments(&request.comments), 0)?;
    let ranks = ranks::convert(request, &plan, first, &mut files)?;
    ending::write(request, &plan, ranks, &mut files)?;
    files.commit()
}

fn warn_of_other_jobs(inputs: &[PathBuf], plan: &MergePlan) {
    let name = |input: usize| printable(&inputs[input].to_string_lossy()).into_owned();
    if let Some(input) = plan.stranger {
        warn!(
            "{}: a rank of a different job than the inputs before it; no messages are drawn",
            name(input)
        );
    }
    for &(input, rank) in &plan.renumbered {
        warn!(
            "{}: it has no MPI rank or another input's, so it is of a different job; it is shown as rank {rank}, without messages",
            name(input)
        );
    }
}
