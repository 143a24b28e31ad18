//! What follows the last rank in each output: the messages between ranks, and the closing lines.

use tracing::warn;

use super::ConvertRequest;
use super::files::{BATCH_BYTES, Files};
use super::ranks::ConvertedRank;
use crate::export::OutputKind;
use crate::export::otf2::Otf2Writer;
use crate::export::paje::MessageWriter;
use crate::export::perfetto::PerfettoWriter;
use crate::export::side_files::SideFilesEnding;
use crate::pipeline::merge::{self, Matched, MergePlan, MergedRank, Message};
use crate::pipeline::slices::{InRange, LinkKind, Point, SliceLink, SliceSink, TrackId, Value};

pub fn write(
    request: &ConvertRequest,
    plan: &MergePlan,
    mut ranks: Vec<ConvertedRank>,
    files: &mut Files,
) -> anyhow::Result<()> {
    ranks.iter().for_each(|rank| files.narrow_to(rank.audience));
    let places: Vec<&MergedRank> = plan.order.iter().map(|(_, place)| place).collect();
    let mailboxes: Vec<_> =
        ranks.iter_mut().map(|rank| std::mem::take(&mut rank.mailbox)).collect();
    let mut matched = merge::match_messages(&mailboxes);
    let end = ranks.iter().map(|rank| rank.end).max().unwrap_or(0);

    write_side_files(request, &ranks, &places, &matched.messages, files)?;
    if let Some(tables) = &files.tables {
        let numbers: Vec<_> = ranks.iter().map(|rank| rank.rank).collect();
        tables.add_messages(&numbers, &mailboxes, &matched.messages);
    }
    if request.wants(OutputKind::Perfetto) {
        let mut writer = InRange::new(request.range, PerfettoWriter::new(ranks.len() as u32));
        for message in &matched.messages {
            draw(&mut writer, message, |rank| ranks[rank].perfetto_track);
            files.write_from(OutputKind::Perfetto, writer.sink.output(), BATCH_BYTES)?;
        }
        files.write_from(OutputKind::Perfetto, writer.sink.output(), 0)?;
    }
    if let Some(folder) = files.otf2_folder() {
        let mut writer = InRange::new(request.range, Otf2Writer::new(folder));
        for message in &matched.messages {
            draw(&mut writer, message, |rank| ranks[rank].otf2_track);
        }
        let parts = ranks.iter_mut().filter_map(|rank| rank.otf2.take()).collect();
        files.complete_otf2(parts, writer.sink)?;
    }
    if request.wants(OutputKind::Paje) && ranks.len() > 1 {
        let ends = ranks.into_iter().filter_map(|rank| rank.paje);
        let clocks = places.iter().map(|place| place.clock);
        let writer = MessageWriter::new(ends.zip(clocks), &request.switches);
        write_paje(writer, &mut matched.messages, end, files)?;
    }
    request.warn_if_range_is_after(end);
    warn_of_doubts(&matched);
    Ok(())
}

fn write_side_files(
    request: &ConvertRequest,
    ranks: &[ConvertedRank],
    places: &[&MergedRank],
    messages: &[Message],
    files: &mut Files,
) -> anyhow::Result<()> {
    let mut ending = SideFilesEnding::new(&request.outputs);
    let mut drain = |ending: &mut SideFilesEnding, at_least| {
        request.outputs.iter().try_for_each(|&kind| {
            ending.output(kind).map_or(Ok(()), |text| files.write_from(kind, text, at_least))
        })
    };
    for message in messages {
        ending.message(message, [places[message.sender], places[message.receiver]]);
        drain(&mut ending, BATCH_BYTES)?;
    }
    ending.finish(ranks.iter().filter_map(|rank| rank.event_counts.as_ref()));
    drain(&mut ending, 0)
}

/// `end` is the time of the latest record of all ranks.
fn write_paje(
    mut writer: MessageWriter,
    messages: &mut [Message],
    end: u64,
    files: &mut Files,
) -> anyhow::Result<()> {
    for message in messages.iter() {
        writer.add_bandwidth(message);
        files.write_from(OutputKind::Paje, writer.output(), BATCH_BYTES)?;
    }
    messages.sort_by_key(Message::later_end);
    for message in messages.iter() {
        writer.write_link(message);
        files.write_from(OutputKind::Paje, writer.output(), BATCH_BYTES)?;
    }
    writer.finish(end);
    files.write_from(OutputKind::Paje, writer.output(), 0)
}

fn draw(sink: &mut dyn SliceSink, message: &Message, track_of: impl Fn(usize) -> Option<TrackId>) {
    let Message { sender, receiver, send, receive, .. } = *message;
    let (Some(sender), Some(receiver)) = (track_of(sender), track_of(receiver)) else { return };
    let data = send.name.as_deref().map(|name| ("data", Value::Text(name)));
    sink.link(&SliceLink {
        name: send.kind(),
        kind: LinkKind::Message { bytes: send.bytes, tag: send.tag },
        from: Point { track: sender, time: send.time },
        to: Point { track: receiver, time: receive.time },
        details: data.as_slice(),
    });
}

fn warn_of_doubts(matched: &Matched) {
    let is_early = |message: &&Message| message.receive.time <= message.send.time;
    let early = matched.messages.iter().filter(is_early).count();
    if early > 0 {
        warn!(
            "{early} messages are dated before their send, as the ranks' clocks differ; they give no bandwidth"
        );
    }
    if matched.unmatched > 0 {
        warn!(
            "{} messages were sent, but their receiver's trace does not show them; they are left out \
             (a rank was stopped early, or the job uses communicators other than MPI_COMM_WORLD)",
            matched.unmatched
        );
    }
    if matched.of_other_communicators > 0 {
        warn!(
            "{} messages are left out: the job seems to use communicators other than MPI_COMM_WORLD, \
             and a trace does not say which ranks those hold",
            matched.of_other_communicators
        );
    }
}
