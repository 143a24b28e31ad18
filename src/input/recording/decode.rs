//! Runs a recording through a pipeline, from its first record or from a checkpoint.

use std::path::Path;

use anyhow::bail;

use super::Recording;
use crate::input::causes::{self, Circumstances};
use crate::input::checkpoint::{self, CheckpointFile};
use crate::input::{foreign, trimmed};
use crate::model::vocabulary::Phase;
use crate::model::{Sink, seconds};
use crate::os::disk;
use crate::pipeline::{Options, Pipeline, Refusal};
use crate::text::printable;

impl Recording {
    /// Runs the whole trace through a pipeline, calling `after_chunk` as it goes, and logs the
    /// warnings. The sink of a trimmed trace joins the run where its records begin. Reading stops
    /// at the end of `options.range`.
    pub fn decode<S: Sink>(
        &mut self,
        options: Options,
        sink: S,
        mut after_chunk: impl FnMut(&mut S, u64) -> anyhow::Result<()>,
    ) -> anyhow::Result<Pipeline<S>> {
        let mut pipeline = self.begin(options, sink)?;
        loop {
            let goes_on = self.feed(&mut pipeline)?;
            after_chunk(pipeline.sink(), self.progress())?;
            if !goes_on {
                break;
            }
        }
        self.collect_warnings(&mut pipeline);
        for warning in &self.warnings {
            tracing::warn!("{}: {warning}", printable(&self.path.to_string_lossy()));
        }
        Ok(pipeline)
    }

    /// The pipeline that the next bytes are for: a new one, or the one that a checkpoint holds.
    pub fn begin<S: Sink>(&mut self, options: Options, sink: S) -> anyhow::Result<Pipeline<S>> {
        let Some(start) = &self.start else {
            return Ok(Pipeline::new(&self.header, options, sink));
        };
        if let (Some(range), Some(dropped)) = (&options.range, self.dropped)
            && seconds(range.end) <= dropped.seconds
        {
            bail!("{}: nothing is left of that range; {}", self.path.display(), dropped.sentence());
        }
        let mut pipeline = match start.restore(options.clone(), ()) {
            Ok(restored) => restored.with_sink(sink),
            Err(error) if start.head.cache_stamp.is_some() => {
                tracing::debug!("a cached checkpoint is not used: {error}");
                *self = Recording::open(&self.path)?;
                return self.begin(options, sink);
            }
            Err(error) => {
                let name = trimmed::base_name(&start.head.key);
                *self = Recording::open_from_its_start(&self.path)?;
                self.has_refused_base = true;
                self.warnings.push(format!("{name} is not used: {error}"));
                return Ok(Pipeline::new(&self.header, options, sink));
            }
        };
        let (model, sink) = pipeline.model_and_sink();
        sink.join(model);
        Ok(pipeline)
    }

    /// Feeds the next bytes, or finishes the pipeline. Returns whether more may follow.
    pub fn feed<S: Sink>(&mut self, pipeline: &mut Pipeline<S>) -> anyhow::Result<bool> {
        let bytes = if pipeline.model().is_past_range() { &[] } else { self.read()? };
        let goes_on = !bytes.is_empty();
        if goes_on {
            pipeline.feed(bytes);
        } else {
            if let Some(threads) = self.tail_state().and_then(|state| state.threads.as_ref()) {
                pipeline.observe_threads(threads);
            }
            pipeline.finish_at(self.known_until());
        }
        let path = self.path.display();
        match pipeline.refusal() {
            None => Ok(goes_on),
            Some(refusal) if refusal == Refusal::OtherProgram => {
                bail!("{path}: {refusal}. {}", foreign::how_to_map(&self.path))
            }
            Some(refusal) => bail!("{path}: {refusal}"),
        }
    }

    /// Before anything is read: skips to the last checkpoint in the run's output folder that is
    /// not later than `time`, in nanoseconds since the first record, if there is one.
    pub fn skip_towards(
        &mut self,
        time: u64,
        run_folder: &Path,
        options: &Options,
    ) -> anyhow::Result<()> {
        let Some(trace) = &self.trace else { return Ok(()) };
        let Some(mark) = &trace.mark else { return Ok(()) };
        let wanted = self.position + 1..=trace.declared;
        let is_usable = |found: &CheckpointFile| {
            found.head.time <= time
                && wanted.contains(&found.head.position)
                && found.verify().is_ok()
        };
        let mut checkpoints = checkpoint::folder::latest_first(run_folder, &mark.key, options);
        match checkpoints.find(|(_, found)| is_usable(found)) {
            Some((_, found)) => self.skip_to(found),
            None => Ok(()),
        }
    }

    fn collect_warnings<S: Sink>(&mut self, pipeline: &mut Pipeline<S>) {
        let circumstances = Circumstances {
            key: self.trace.as_ref().and_then(|trace| Some(&trace.mark.as_ref()?.key)),
            events_offset: self.header.events_offset(),
            disk_is_full: self.disk_is_full(),
        };
        let found = pipeline.take_warnings().into_iter();
        let mut warnings: Vec<_> = found.map(|warning| circumstances.explain(warning)).collect();
        let is_read_whole = !pipeline.model().is_past_range();
        if is_read_whole && let Some(trace) = &self.trace {
            warnings.extend(trace.size_warning(circumstances.disk_is_full));
            if trace.has_foreign_header {
                warnings.push(causes::FOREIGN_HEADER.into());
            }
        }
        if is_read_whole
            && let Some(trace) = &self.overwritten_trace
            && pipeline.model().phase() != Phase::Finished
        {
            warnings.push(causes::overwritten(trace));
        }
        warnings.dedup();
        self.warnings.extend(self.start.iter().flat_map(|start| start.head.warnings.clone()));
        self.warnings.extend(warnings);
        self.warnings.extend(self.dropped.map(|dropped| dropped.sentence()));
    }

    /// Whether the disk explains a gap: it was full when the job ran, or it is now.
    fn disk_is_full(&self) -> bool {
        let is_stored = |file: &std::fs::File| file.metadata().is_ok_and(|found| found.is_file());
        let trace = self.trace.as_ref().filter(|trace| is_stored(&trace.file));
        self.tail_state().is_some_and(|state| state.trace_disk_full)
            || trace.is_some_and(|trace| disk::is_full(&trace.file))
    }
}
