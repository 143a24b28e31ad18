//! `fxtail convert`: finished traces into files.
//!
//! For StarPU's traces, `survey` places the ranks, `ranks` decodes them side by side, `turns` puts
//! their outputs in order, and `ending` adds the messages. `files` then puts all in place at once.
//! The traces of other programs take the shorter way through `foreign`.

mod command;
mod destination;
mod ending;
mod files;
mod folders;
mod foreign;
mod inputs;
mod interruption;
mod ranks;
mod survey;
mod turns;
mod writer;

use std::path::PathBuf;

pub use command::{Arguments, execute, in_long_form};

use self::files::Files;
use self::interruption::Interruption;
use crate::export::style::Switches;
use crate::export::{OutputKind, paje};
use crate::input::finished::Recording;
use crate::pipeline::merge::Alignment;
use crate::pipeline::slices::TimeRange;
use crate::starpu::Release;

struct Request {
    inputs: Vec<PathBuf>,
    folder: PathBuf,
    /// The name that the user gave to one output, relative to `folder`.
    renamed: Option<(OutputKind, PathBuf)>,
    outputs: Vec<OutputKind>,
    switches: Switches,
    layout: Option<Release>,
    alignment: Alignment,
    /// What the outputs that are made of slices hold.
    range: TimeRange,
    runtime_states: bool,
    /// The lines that open the Paje file.
    comments: Vec<String>,
}

impl Request {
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
            tracing::warn!("--from lies after the end of the trace, which lasts {length}");
        }
    }
}

fn convert_starpu(request: &Request, interruption: Interruption) -> anyhow::Result<()> {
    let plan = survey::plan(request)?;
    // A wrong input is refused before any folder is made.
    let first = Recording::open(&request.inputs[plan.order[0].0])?;
    let mut files = Files::create(request, first.audience(), interruption)?;
    files.write_from(OutputKind::Paje, &mut paje::comments(&request.comments), 0)?;
    let ranks = ranks::convert(request, &plan, first, &mut files)?;
    ending::write(request, &plan, ranks, &mut files)?;
    files.commit()
}
