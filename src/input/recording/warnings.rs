//! What is wrong with a recording, once it has been read.

use super::Recording;
use crate::input::causes::{self, Circumstances};
use crate::input::reader::TraceFile;
use crate::model::Sink;
use crate::model::vocabulary::Phase;
use crate::os::disk;
use crate::pipeline::Pipeline;

impl Recording {
    pub(super) fn collect_warnings<S: Sink>(&mut self, pipeline: &mut Pipeline<S>) {
        let trace = self.reader.trace();
        let events_offset = self.reader.header.events_offset();
        let circumstances = Circumstances {
            key: trace.filter(|trace| trace.has_start).map(|trace| &trace.mark.key),
            events_offset,
            disk_is_full: self.disk_is_full(),
        };
        let mut warnings = Vec::new();
        let damage =
            trace.and_then(|trace| Some((trace.held, trace.unpacker.as_ref()?.damage.as_ref()?)));
        if let Some((held, error)) = damage {
            let offset = events_offset + held;
            warnings.push(format!(
                "at offset {offset}: the compressed data is cut short or damaged ({error})"
            ));
        }
        warnings.extend(
            pipeline.take_warnings().into_iter().map(|warning| circumstances.explain(warning)),
        );
        if !pipeline.model().is_past_range() {
            if let Some(trace) = trace {
                let found = trace.held.min(self.reader.position());
                let declared =
                    if damage.is_some() || trace.is_ruined { found } else { trace.declared };
                warnings.extend(trace.is_ruined.then(|| causes::RUINED_HEADER.into()));
                warnings.extend(size_warning(found, declared, &circumstances));
                if trace.header.pid != trace.mark.key.pid {
                    warnings.push(causes::FOREIGN_HEADER.into());
                }
            }
            if let Some(trace) = &self.overwritten_trace
                && pipeline.model().phase() != Phase::Finished
            {
                warnings.push(causes::overwritten(trace));
            }
        }
        warnings.dedup();
        self.warnings.extend(warnings);
        self.warnings.extend(self.dropped.map(|dropped| dropped.sentence()));
    }

    /// Whether the disk explains a gap: it was full when the job ran, or it is now.
    fn disk_is_full(&self) -> bool {
        let is_full_now =
            |trace: &TraceFile| trace.metadata.is_file() && disk::is_full(&trace.file);
        self.reader.tail().is_some_and(|state| state.trace_disk_full)
            || self.reader.trace().is_some_and(is_full_now)
    }
}

/// What is wrong with the size in the header, given how many bytes of records were found.
fn size_warning(found: u64, declared: u64, circumstances: &Circumstances) -> Option<String> {
    let offset = circumstances.events_offset + declared.min(found);
    if circumstances.disk_is_full && found != declared {
        Some(causes::full_disk_at(circumstances.events_offset + found))
    } else if found > declared {
        Some(format!(
            "at offset {offset}: {} bytes lie past the size in the header, and were read; \
             the job was killed during a flush, or is in one now",
            found - declared
        ))
    } else if found < declared {
        Some(format!(
            "at offset {offset}: the file ends {} bytes short of the size in its header; \
             it was cut, the disk was full, or two jobs wrote it at once",
            declared - found
        ))
    } else if found == 0 {
        Some(format!("at offset {offset}: no records; the job was killed during its first flush"))
    } else {
        None
    }
}
