//! Offline conversion: finished traces through the pipeline into files.

mod command;
mod destination;
mod files;
mod interruption;
mod writer;

use std::path::PathBuf;

use anyhow::bail;
use indicatif::{ProgressBar, ProgressStyle};
use tracing::warn;

use crate::export::OutputKind;
use crate::export::paje::{self, MessageWriter, PajeWriter, Palette, RankEnd};
use crate::export::side_files::SideFiles;
use crate::export::style::Switches;
use crate::input::finished::Recording;
use crate::pipeline::merge::MergedRank;
use crate::pipeline::merge::{self, Barriers, Mailbox, Message, Plan};
use crate::pipeline::{Identity, Options};
use crate::starpu::{self, Release};
use crate::text::printable;
pub use command::{Arguments, execute, in_long_form};
use files::Files;
pub use interruption::Interruption;

/// How many messages are written between two looks at the buffers.
const MESSAGES_PER_BATCH: usize = 1024;

pub struct Request {
    pub inputs: Vec<PathBuf>,
    pub folder: PathBuf,
    /// Relative to `folder`.
    pub paje: PathBuf,
    pub outputs: Vec<OutputKind>,
    pub switches: Switches,
    pub layout: Option<Release>,
    /// Name the version and the inputs at the top of the Paje file.
    pub comment: bool,
}

struct Conversion<'a> {
    request: &'a Request,
    files: Files,
    side_files: SideFiles,
    progress: ProgressBar,
    bytes_read: u64,
    palette: Option<Palette>,
    rank_ends: Vec<RankEnd>,
    mailboxes: Vec<Mailbox>,
    /// The latest time of any rank.
    end: u64,
}

pub fn run(request: &Request, interruption: Interruption) -> anyhow::Result<()> {
    let plan = plan(request)?;
    let first = Recording::open(&request.inputs[plan.order[0].0])?;
    let mut conversion = Conversion {
        request,
        files: Files::create(request, interruption)?,
        side_files: SideFiles::new(&request.outputs, request.switches),
        progress: progress_bar(request),
        bytes_read: 0,
        palette: None,
        rank_ends: Vec::new(),
        mailboxes: Vec::new(),
        end: 0,
    };
    // A pipe can be opened only once.
    let mut opened = Some(first);
    for (input, place) in &plan.order {
        let recording =
            opened.take().map_or_else(|| Recording::open(&request.inputs[*input]), Ok)?;
        conversion.convert_rank(recording, place)?;
    }
    if plan.order.len() > 1 {
        conversion.convert_messages(plan)?;
    }
    conversion.side_files.finish();
    conversion.files.commit(&mut conversion.side_files)
}

fn plan(request: &Request) -> anyhow::Result<Plan> {
    if let [_] = request.inputs[..] {
        return Ok(Plan {
            order: vec![(0, MergedRank::default())],
            stranger: None,
            renumbered: Vec::new(),
        });
    }
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(8);
    let barriers = std::thread::scope(|scope| {
        let shares = request.inputs.chunks(request.inputs.len().div_ceil(threads));
        let readers: Vec<_> = shares
            .map(|share| scope.spawn(|| share.iter().map(find_barriers).collect::<Vec<_>>()))
            .collect();
        let found = readers.into_iter().flat_map(|reader| {
            reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        found.collect::<anyhow::Result<Vec<_>>>()
    })?;
    let plan = merge::plan(&barriers);
    let name = |input: usize| printable(&request.inputs[input].to_string_lossy()).into_owned();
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

fn find_barriers(path: &PathBuf) -> anyhow::Result<Barriers> {
    if std::fs::metadata(path).is_ok_and(|file| !file.is_file() && !file.is_dir()) {
        bail!(
            "{}: not a regular file; ranks are read twice, to align their clocks",
            path.display()
        );
    }
    let mut recording = Recording::open(path)?;
    let mut framer = starpu::framer(&recording.header);
    let mut barriers = Barriers::default();
    while !barriers.is_complete() {
        match recording.read()? {
            [] => break,
            bytes => framer.feed(bytes, &mut barriers),
        }
    }
    Ok(barriers)
}

/// It shows only on a terminal, and goes away when dropped.
fn progress_bar(request: &Request) -> ProgressBar {
    let total = request
        .inputs
        .iter()
        .filter_map(|input| std::fs::metadata(input).ok())
        .map(|file| file.len())
        .sum();
    let style = ProgressStyle::with_template(
        "{wide_bar} {percent:>3}% of {decimal_total_bytes}, {eta} left",
    );
    ProgressBar::new(total).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

impl Conversion<'_> {
    fn convert_rank(&mut self, mut recording: Recording, place: &MergedRank) -> anyhow::Result<()> {
        let Conversion { request, files, side_files, progress, palette, .. } = self;
        let options = paje::Options {
            switches: request.switches,
            place: place.clone(),
            palette: palette.take(),
        };
        let paje = request.outputs.contains(&OutputKind::Paje).then(|| PajeWriter::new(options));
        let mailbox = place.rank.map(|_| Mailbox::new(place));
        side_files.begin_rank(place);
        let has_side_files = request.outputs != [OutputKind::Paje];
        let size = std::fs::metadata(&recording.path).map_or(0, |file| file.len());
        let read_before = self.bytes_read;
        self.bytes_read += size;
        progress.reset();
        progress.set_position(read_before);
        progress.reset_eta();
        let pipeline = recording.decode(
            Options::offline(request.layout),
            ((paje, mailbox), has_side_files.then_some(&mut *side_files)),
            |((paje, _), side_files), read| {
                // The input's warnings follow its end, and need the bar's line.
                if read < size {
                    progress.set_position(read_before + read);
                } else {
                    progress.finish_and_clear();
                }
                files.drain(paje.as_mut().map(PajeWriter::output), side_files.as_deref_mut())
            },
        )?;
        if pipeline.identity() != Identity::Starpu
            && let Some(earlier) = files.earlier_result()
        {
            bail!(
                "{}: it holds no run, so {} is kept as it is",
                recording.path.display(),
                earlier.display()
            );
        }
        self.end = self.end.max(place.clock.at(pipeline.model().now()));
        let ((paje, mailbox), _) = pipeline.into_sink();
        self.mailboxes.extend(mailbox);
        if let Some(mut paje) = paje {
            self.files.write(OutputKind::Paje, paje.output())?;
            let (palette, end) = paje.into_parts();
            self.palette = Some(palette);
            self.rank_ends.push(end);
        }
        Ok(())
    }

    fn convert_messages(&mut self, plan: Plan) -> anyhow::Result<()> {
        for (mailbox, (input, _)) in self.mailboxes.iter_mut().zip(&plan.order) {
            if plan.stranger.is_some()
                || plan.renumbered.iter().any(|(renumbered, _)| renumbered == input)
            {
                *mailbox = Mailbox::new(&MergedRank::default());
            }
        }
        let places: Vec<MergedRank> = plan.order.into_iter().map(|(_, place)| place).collect();
        let ends = self.rank_ends.drain(..).zip(places.iter().map(|place| place.clock));
        let mut paje =
            self.palette.is_some().then(|| MessageWriter::new(ends, &self.request.switches));
        let mut matched = merge::match_messages(&self.mailboxes);
        for batch in matched.messages.chunks(MESSAGES_PER_BATCH) {
            for message in batch {
                paje.iter_mut().for_each(|paje| paje.add_bandwidth(message));
                self.side_files.message(message, &places);
            }
            self.files
                .drain(paje.as_mut().map(MessageWriter::output), Some(&mut self.side_files))?;
        }
        if let Some(paje) = &mut paje {
            matched.messages.sort_by_key(Message::later_end);
            for batch in matched.messages.chunks(MESSAGES_PER_BATCH) {
                batch.iter().for_each(|message| paje.write_link(message));
                self.files.drain(Some(paje.output()), Some(&mut self.side_files))?;
            }
            paje.finish(self.end);
            self.files.write(OutputKind::Paje, paje.output())?;
        }
        let backwards = matched
            .messages
            .iter()
            .filter(|message| message.receive.time <= message.send.time)
            .count();
        if backwards > 0 {
            warn!(
                "{backwards} messages are dated before their send, as the ranks' clocks differ; they give no bandwidth"
            );
        }
        if matched.unmatched > 0 {
            warn!(
                "{} messages were sent, but their receiver's trace does not show them; they are left out \
                 (a rank was stopped early, or the job uses communicators other than MPI_COMM_WORLD)",
                matched.unmatched
            );
        }
        Ok(())
    }
}
