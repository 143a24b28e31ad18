//! The first reading of a job's ranks, which finds their order and their clocks.

use std::path::{Path, PathBuf};

use anyhow::bail;

use super::Recording;
use crate::os::threads::side_by_side;
use crate::pipeline::Options;
use crate::pipeline::merge::{self, Alignment, MergePlan, Survey};
use crate::starpu;

pub fn plan_merge(inputs: &[PathBuf], alignment: Alignment) -> anyhow::Result<MergePlan> {
    if inputs.len() == 1 {
        return Ok(MergePlan::for_one_trace());
    }
    let surveys = side_by_side(inputs.len(), usize::MAX, |input| survey(&inputs[input]));
    Ok(merge::plan(&surveys.into_iter().collect::<anyhow::Result<Vec<_>>>()?, alignment))
}

fn survey(path: &Path) -> anyhow::Result<Survey> {
    let is_special = std::fs::metadata(path).is_ok_and(|file| !file.is_file() && !file.is_dir());
    if is_special || path == Path::new(super::open::STANDARD_INPUT) {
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
