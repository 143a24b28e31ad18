//! The first reading of a job's ranks, which finds their order and their clocks.

use std::path::Path;

use anyhow::bail;
use tracing::warn;

use super::ConvertRequest;
use crate::input::recording::Recording;
use crate::os::threads::side_by_side;
use crate::pipeline::Options;
use crate::pipeline::merge::{self, MergePlan, Survey};
use crate::starpu;
use crate::text::printable;

pub fn plan(request: &ConvertRequest) -> anyhow::Result<MergePlan> {
    let inputs = &request.inputs;
    if inputs.len() == 1 {
        return Ok(MergePlan::for_one_trace());
    }
    let surveys = side_by_side(inputs.len(), usize::MAX, |input| survey(&inputs[input]));
    let surveys = surveys.into_iter().collect::<anyhow::Result<Vec<_>>>()?;
    let plan = merge::plan(&surveys, request.alignment);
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
    Ok(plan)
}

fn survey(path: &Path) -> anyhow::Result<Survey> {
    let is_special = std::fs::metadata(path).is_ok_and(|file| !file.is_file() && !file.is_dir());
    if is_special || path == Path::new("-") {
        bail!(
            "{}: not a regular file; ranks are read twice, to align their clocks",
            path.display()
        );
    }
    let mut recording = Recording::open(path)?;
    let launch = recording.reader.tail().and_then(|state| state.launch.clone());
    let mut survey = Survey::new(&recording.reader.header, launch);
    let pipeline = recording.begin(Options::default(), ())?;
    if recording.dropped.is_some() {
        survey.start_from(pipeline.model());
    }
    let mut framer = starpu::framer(&recording.reader.header);
    loop {
        match recording.read()? {
            [] => return Ok(survey),
            bytes => framer.feed(bytes, &mut survey),
        }
    }
}
