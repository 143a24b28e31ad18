//! What the side files end with, once all ranks are written: the messages, and the closing lines.

use super::lists::EventCounts;
use super::{animation, comms, dag};
use crate::export::OutputKind;
use crate::export::buffer::Buffer;
use crate::pipeline::merge::{MergedRank, Message};

pub struct SideFilesEnding {
    comms: Option<Buffer>,
    dag: Option<Buffer>,
    animation: Option<Buffer>,
    event_counts: Option<EventCounts>,
}

impl SideFilesEnding {
    pub fn new(wanted: &[OutputKind]) -> SideFilesEnding {
        let plain = |kind| wanted.contains(&kind).then(Buffer::default);
        SideFilesEnding {
            comms: plain(OutputKind::Comms),
            dag: plain(OutputKind::Dag),
            animation: plain(OutputKind::Animation),
            event_counts: wanted.contains(&OutputKind::NumberEvents).then(EventCounts::default),
        }
    }

    /// `ends` are the sender and the receiver.
    pub fn message(&mut self, message: &Message, ends: [&MergedRank; 2]) {
        if let Some(out) = &mut self.comms {
            comms::write(out, message, ends);
        }
        if let Some(out) = &mut self.dag {
            dag::write_message(out, message, ends);
        }
    }

    pub fn finish<'a>(&mut self, ranks: impl Iterator<Item = &'a EventCounts>) {
        self.dag.iter_mut().for_each(dag::write_end);
        self.animation.iter_mut().for_each(animation::write_end);
        if let Some(total) = &mut self.event_counts {
            ranks.for_each(|counts| total.add_all(counts));
            total.finish();
        }
    }

    /// The text so far of a wanted file. The caller takes it away.
    pub fn output(&mut self, kind: OutputKind) -> Option<&mut Buffer> {
        match kind {
            OutputKind::Comms => self.comms.as_mut(),
            OutputKind::Dag => self.dag.as_mut(),
            OutputKind::Animation => self.animation.as_mut(),
            OutputKind::NumberEvents => Some(&mut self.event_counts.as_mut()?.out),
            _ => None,
        }
    }
}
