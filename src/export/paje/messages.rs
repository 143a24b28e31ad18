//! The messages between ranks, which end a merged file.

use super::hold_back::Curve;
use super::lines::{Lines, Series};
use super::memory::{MEGABYTES_PER_SECOND, describe_handle};
use crate::export::buffer::Buffer;
use crate::export::style::Switches;
use crate::pipeline::merge::{Clock, Message};

/// What a rank's writer leaves open.
pub struct RankEnd {
    pub(super) prefix: String,
    /// If it has an MPI thread: when that stopped, in the rank's own time.
    pub(super) mpi_thread: Option<Option<u64>>,
}

pub struct MessageWriter {
    lines: Lines,
    basic: bool,
    /// In the order of `Message::sender` and `Message::receiver`.
    ranks: Vec<Option<MessageRank>>,
}

struct MessageRank {
    alias: String,
    stopped: Option<u64>,
    last_message: u64,
    inbound: Curve,
    outbound: Curve,
}

impl MessageWriter {
    pub fn new(
        ranks: impl IntoIterator<Item = (RankEnd, Clock)>,
        switches: &Switches,
    ) -> MessageWriter {
        let ranks = ranks.into_iter().map(|(end, clock)| {
            let alias = format!("{}mpict", end.prefix);
            // The rank's writer set both to 0 at the rank's first record.
            let [inbound, outbound] = ["bwi_mpi", "bwo_mpi"]
                .map(|kind| Curve::resume(Series::new(&alias, kind, clock.at(0))));
            Some(MessageRank {
                alias,
                stopped: end.mpi_thread?.map(|time| clock.at(time)),
                last_message: 0,
                inbound,
                outbound,
            })
        });
        MessageWriter {
            lines: Lines::default(),
            basic: switches.basic_header,
            ranks: ranks.collect(),
        }
    }

    pub fn output(&mut self) -> &mut Buffer {
        &mut self.lines.out
    }

    /// Messages come in the order of their sends. One dated before its send gives no bandwidth.
    pub fn add_bandwidth(&mut self, &Message { sender, receiver, send, receive, .. }: &Message) {
        for (index, is_sender) in [(sender, true), (receiver, false)] {
            let Some(rank) = &mut self.ranks[index] else { continue };
            rank.last_message = rank.last_message.max(send.time).max(receive.time);
            let curve = if is_sender { &mut rank.outbound } else { &mut rank.inbound };
            curve.release(send.time, &mut self.lines);
            curve.add(
                send.time,
                receive.time,
                send.bytes as f64 * MEGABYTES_PER_SECOND,
                &mut self.lines,
            );
        }
    }

    /// Messages come in the order of `Message::later_end`, and that end is written second:
    /// `pj_dump` checks the time of the line that completes a link against the previous link.
    pub fn write_link(&mut self, &Message { number, sender, receiver, send, receive }: &Message) {
        let (Some(sender), Some(receiver)) = (&self.ranks[sender], &self.ranks[receiver]) else {
            return;
        };
        let is_forward = send.time <= receive.time;
        for is_start in [is_forward, !is_forward] {
            let (out, rank) = match is_start {
                true => {
                    (self.lines.start(if self.basic { "18\t" } else { "23\t" }, send.time), sender)
                }
                false => (self.lines.start("19\t", receive.time), receiver),
            };
            out.put("\tMPIL\tMPIroot\t")
                .number(send.bytes)
                .put("\t")
                .put(&rank.alias)
                .put("\tmpicom_")
                .number(number);
            if is_start && !self.basic {
                out.put("\t")
                    .signed(send.tag)
                    .put("\t")
                    .put(send.kind())
                    .put("\t")
                    .signed(send.priority);
                describe_handle(out, send.handle, send.name.as_deref(), Some(send.place));
            }
            out.put("\n");
        }
    }

    /// `end` is the time of the latest record of all ranks.
    pub fn finish(&mut self, end: u64) {
        for rank in self.ranks.iter_mut().flatten() {
            rank.outbound.release(u64::MAX, &mut self.lines);
            rank.inbound.release(u64::MAX, &mut self.lines);
            if let Some(stopped) = rank.stopped {
                self.lines.destroy(stopped.max(rank.last_message), &rank.alias, "MPICt");
            }
        }
        // `pj_dump` ends open states at the time of the last line.
        self.lines.destroy(end, "MPIroot", "MPIP");
    }
}
