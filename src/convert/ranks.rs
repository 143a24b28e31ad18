//! Decodes each rank into its part of every output.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use tracing::warn;

use super::ConvertRequest;
use super::destination::cannot_write;
use super::files::{BATCH_BYTES, Files, OutputTarget};
use super::interruption::Interruption;
use super::tables::{TableOutlet, TableWriter};
use super::turns::{Abandoned, RankOutlet, Turns};
use crate::export::otf2::{Otf2Part, Otf2Writer};
use crate::export::paje::{self, PajeWriter, RankEnd};
use crate::export::perfetto::PerfettoWriter;
use crate::export::side_files::{EventCounts, SideFiles};
use crate::export::tables::{BATCH_ROWS, Tables};
use crate::export::{Exporters, OutputKind, slice_exporter};
use crate::fxt::Header;
use crate::input::recording::Recording;
use crate::model::TICK;
use crate::os::audience::Audience;
use crate::os::threads::{has_spare_core, side_by_side};
use crate::pipeline::merge::{Mailbox, MergePlan, MergedRank};
use crate::pipeline::slices::{ModelSlicesOptions, TrackId};
use crate::pipeline::{Identity, Options};
use crate::text::printable;

/// The data trace has many files, so each gathers less than the others before a write.
const DATA_TRACE_BATCH_BYTES: usize = 16 << 10;
/// About as many tasks as Perfetto's viewer can load. Each costs 32 bytes.
const REMEMBERED_TASKS: usize = 1 << 22;

/// What a rank leaves for the end of the files.
pub struct ConvertedRank {
    pub audience: Audience,
    /// The shared time at which its trace ends.
    pub end: u64,
    /// The number in the tables' `rank` column.
    pub rank: u32,
    pub mailbox: Mailbox,
    pub paje: Option<RankEnd>,
    pub event_counts: Option<EventCounts>,
    pub otf2: Option<Otf2Part>,
    /// Where its messages go in each of these.
    pub perfetto_track: Option<TrackId>,
    pub otf2_track: Option<TrackId>,
}

/// What all ranks share.
struct Conversion<'a> {
    request: &'a ConvertRequest,
    interruption: Interruption,
    otf2_folder: Option<PathBuf>,
    tables: Option<TableOutlet>,
    earlier_result: Option<PathBuf>,
    progress: ProgressBar,
}

/// Where a rank's text goes, and how far it has come.
struct RankOutput<'o, 't, 'a> {
    outlet: &'o mut RankOutlet<'t, 'a>,
    /// Bytes of its files.
    read: u64,
    data_trace_names: usize,
}

/// `first` is the plan's first rank, already open, since a pipe can be opened only once.
pub fn convert(
    request: &ConvertRequest,
    plan: &MergePlan,
    first: Recording,
    files: &mut Files,
) -> anyhow::Result<Vec<ConvertedRank>> {
    let conversion = Conversion {
        request,
        interruption: files.interruption.clone(),
        otf2_folder: files.otf2_folder().map(Path::to_owned),
        tables: files.tables.as_ref().map(TableWriter::outlet),
        earlier_result: files.earlier_result(),
        progress: progress_bar(request),
    };
    let first = Mutex::new(Some(first));
    let turns = Turns::new(files, &request.folder);
    // The tables take one rank after the other, so that their rows are always in the same order.
    let most_threads = if conversion.tables.is_some() { 1 } else { usize::MAX };
    let mut outcomes = side_by_side(plan.order.len(), most_threads, |position| {
        let mut outlet = turns.outlet(position);
        outlet.look()?;
        let (input, place) = &plan.order[position];
        let opened = if position == 0 { first.lock().take() } else { None };
        let recording = opened.map_or_else(|| Recording::open(&request.inputs[*input]), Ok)?;
        let rank = conversion.convert_rank(recording, place, &mut outlet)?;
        outlet.finish()?;
        anyhow::Ok(rank)
    });
    conversion.progress.finish_and_clear();
    outcomes.retain(|outcome| !outcome.as_ref().is_err_and(|error| error.is::<Abandoned>()));
    outcomes.into_iter().collect()
}

/// It shows only on a terminal.
fn progress_bar(request: &ConvertRequest) -> ProgressBar {
    let sizes = request.inputs.iter().filter_map(|input| Some(input.metadata().ok()?.len()));
    let style = ProgressStyle::with_template(
        "{wide_bar} {percent:>3}% of {decimal_total_bytes}, {eta} left",
    );
    ProgressBar::new(sizes.sum()).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

impl Conversion<'_> {
    fn convert_rank(
        &self,
        mut recording: Recording,
        place: &MergedRank,
        outlet: &mut RankOutlet,
    ) -> anyhow::Result<ConvertedRank> {
        let mut exporters = self.exporters(&recording.reader.header, place);
        let options = self.pipeline_options(place);
        // The side files take as long to format as the Paje file, so with a core to spare they get a
        // pipeline of their own. That one starts from the first record, which a trimmed trace lacks.
        let splits = has_spare_core() && exporters.paje.is_some() && exporters.side_files.is_some();
        let side_files = exporters.side_files.take_if(|_| splits && recording.dropped.is_none());
        let mut pipeline = recording.begin(options.clone(), exporters)?;
        let mut second = None;
        if side_files.is_some() {
            let exporters = Exporters { side_files, ..Exporters::default() };
            second = Some(recording.begin_again(options, exporters)?);
        }
        let output = Mutex::new(RankOutput { outlet, read: 0, data_trace_names: 0 });
        let mut pipelines: Vec<_> = std::iter::once(&mut pipeline).chain(&mut second).collect();
        recording.feed_all(&mut pipelines, |exporters, read| {
            self.interruption.check()?;
            self.drain_tables(exporters, BATCH_ROWS);
            let output = &mut *output.lock();
            self.advance_progress(read.saturating_sub(output.read));
            output.read = output.read.max(read);
            output.outlet.look()?;
            self.drain_data_trace(exporters, output, DATA_TRACE_BATCH_BYTES)?;
            self.drain(exporters, output.outlet, place, BATCH_BYTES)
        })?;
        recording.warn(&mut pipeline);
        if pipeline.identity() != Identity::Starpu
            && let Some(earlier) = &self.earlier_result
        {
            let input = recording.path().display();
            bail!("{input}: it holds no run, so {} is kept as it is", earlier.display());
        }
        let end = place.clock.at(pipeline.model().now());
        let rank = place.rank.or(pipeline.model().rank()).unwrap_or(0);
        let mut exporters = pipeline.into_sink();
        if let Some(second) = second {
            exporters.side_files = second.into_sink().side_files;
        }
        let mut output = output.into_inner();
        self.drain_tables(&mut exporters, 0);
        self.drain_data_trace(&mut exporters, &mut output, 0)?;
        self.drain(&mut exporters, output.outlet, place, 0)?;
        let Exporters { paje, perfetto, otf2, side_files, mailbox, .. } = exporters;
        if let Some(lost @ 1..) = perfetto.as_ref().map(|perfetto| perfetto.lost_dependencies()) {
            warn!(
                "{}: {lost} dependencies on a task more than {REMEMBERED_TASKS} tasks earlier have no arrow",
                printable(&recording.path().to_string_lossy())
            );
        }
        Ok(ConvertedRank {
            audience: recording.reader.audience().unwrap_or(Audience::own()),
            end,
            rank,
            mailbox: mailbox.unwrap_or_default(),
            paje: paje.map(PajeWriter::into_end),
            event_counts: side_files.and_then(|side_files| side_files.event_counts),
            perfetto_track: perfetto.and_then(|perfetto| perfetto.message_track()),
            otf2_track: otf2.as_ref().and_then(|otf2| otf2.message_track()),
            otf2: (otf2.map(|otf2| otf2.slices.sink.sink.finish()).transpose())
                .with_context(|| self.cannot_write_otf2())?,
        })
    }

    /// A trace on its own is read only a little past the range. Ranks are read whole, so that all
    /// their messages are paired.
    fn pipeline_options(&self, place: &MergedRank) -> Options {
        let end = self.request.range.to.checked_add(TICK);
        let range = if place.rank.is_none() { end.map(|end| 0..end) } else { None };
        Options { range, exports_only: true, ..Options::offline(self.request.layout) }
    }

    fn exporters(&self, header: &Header, place: &MergedRank) -> Exporters {
        let ConvertRequest { outputs, switches, range, .. } = self.request;
        let switches = *switches;
        let part = place.position as u32;
        let slices = ModelSlicesOptions {
            no_events: switches.no_events,
            no_counters: switches.no_counter,
            no_transfers: switches.no_bus,
            host: Some(header.host.clone()),
            program: header.program.clone(),
            rank: place.rank,
            clock: place.clock,
            ..ModelSlicesOptions::default()
        };
        let paje = || PajeWriter::new(paje::Options { switches, place: place.clone() });
        let perfetto = || {
            let options = ModelSlicesOptions {
                runtime_states: self.request.runtime_states,
                remembered_tasks: REMEMBERED_TASKS,
                ..slices.clone()
            };
            slice_exporter(options, part, *range, PerfettoWriter::new(part))
        };
        let otf2 = |folder: &PathBuf| {
            let options = ModelSlicesOptions { runtime_states: true, ..slices.clone() };
            slice_exporter(options, part, *range, Otf2Writer::new(folder))
        };
        let has_side_files = outputs.iter().any(|kind| kind.is_side_file());
        Exporters {
            paje: self.request.wants(OutputKind::Paje).then(paje),
            perfetto: self.request.wants(OutputKind::Perfetto).then(perfetto),
            otf2: self.otf2_folder.as_ref().map(otf2),
            side_files: has_side_files.then(|| Box::new(SideFiles::new(outputs, switches, place))),
            tables: self.tables.as_ref().map(|_| Box::new(Tables::new(place, &header.host))),
            mailbox: (place.rank.is_some() || self.tables.is_some()).then(|| Mailbox::new(place)),
        }
    }

    /// Clears the bar at 100%, so that the warnings that follow are not drawn over it.
    fn advance_progress(&self, bytes: u64) {
        self.progress.inc(bytes);
        if Some(self.progress.position()) >= self.progress.length() && !self.progress.is_finished()
        {
            self.progress.finish_and_clear();
        }
    }

    /// Passes on each output that has gathered this many bytes.
    fn drain(
        &self,
        exporters: &mut Exporters,
        outlet: &mut RankOutlet,
        place: &MergedRank,
        at_least: usize,
    ) -> anyhow::Result<()> {
        for &kind in &self.request.outputs {
            if exporters.output(kind).is_none_or(|text| text.len() < at_least.max(1)) {
                continue;
            }
            let may_repeat_definitions = kind == OutputKind::Paje
                && place.rank.is_some()
                && exporters.paje.as_mut().is_some_and(PajeWriter::take_has_defined);
            let target = if may_repeat_definitions {
                OutputTarget::PajeWithDefinitions
            } else {
                OutputTarget::File(kind)
            };
            exporters.output(kind).map_or(Ok(()), |text| outlet.write(target, text))?;
        }
        let otf2 = exporters.otf2.as_ref().map_or(Ok(()), |otf2| otf2.slices.sink.sink.check());
        otf2.with_context(|| self.cannot_write_otf2())
    }

    fn drain_tables(&self, exporters: &mut Exporters, at_least: usize) {
        if let Some((outlet, tables)) = self.tables.as_ref().zip(exporters.tables.as_mut()) {
            tables.rows.iter_mut().for_each(|rows| outlet.take_from(rows, at_least));
        }
    }

    /// A new name is passed on at once, so that the files are listed in order of appearance.
    fn drain_data_trace(
        &self,
        exporters: &mut Exporters,
        output: &mut RankOutput,
        at_least: usize,
    ) -> anyhow::Result<()> {
        let data_trace = exporters.side_files.as_mut().and_then(|files| files.data_trace.as_mut());
        let Some(data_trace) = data_trace else { return Ok(()) };
        for (index, (name, text)) in data_trace.texts.iter_mut().enumerate() {
            if index >= output.data_trace_names || text.len() >= at_least.max(1) {
                output.outlet.write(OutputTarget::DataTrace(name.clone()), text)?;
            }
        }
        output.data_trace_names = data_trace.texts.len();
        Ok(())
    }

    fn cannot_write_otf2(&self) -> String {
        cannot_write(&self.request.path_of(OutputKind::Otf2))()
    }
}
