//! The files with one entry for each event: sched_tasks.rec, distrib.data and number_events.data.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{RankContext, escape};
use crate::export::buffer::Buffer;
use crate::model::{Change, Model, QueueStep};

#[inline(always)]
pub(super) fn sched_tasks(out: &mut Buffer, context: &RankContext, time: u64, change: Change) {
    if let Change::Queue { step: step @ (QueueStep::Push | QueueStep::Pop), job, priority } = change
    {
        if step == QueueStep::Push {
            out.put("Type: push\nTime: ")
        } else {
            out.put("Type: pop\nTime: ")
        };
        out.fine_time(time).put("\nPriority: ").signed(priority);
        out.put("\nJobId: ").piece(&context.prefix).number(job).put("\n\n");
    }
}

#[inline(always)]
pub(super) fn distrib(
    out: &mut Buffer,
    context: &RankContext,
    model: &Model,
    time: u64,
    change: Change,
) {
    if let Change::TaskEnded { worker, execution: Some(execution), size, footprint, .. } = change {
        let start =
            if context.switches.no_smooth { execution.start } else { execution.smoothed_start };
        escape::field(out, model.name(execution.name).as_bytes()).put("\t").piece(&context.prefix);
        out.number(model.workers()[worker].id.into())
            .put("\t")
            .number(size)
            .put("\t")
            .hex(footprint.into(), 1);
        out.put("\t").millionths(time.saturating_sub(context.clock.at(start))).put("000\n");
    }
}

#[derive(Default)]
pub struct EventCounts {
    pub out: Buffer,
    counts: HashMap<u32, u64>,
}

impl EventCounts {
    #[inline]
    pub fn add(&mut self, code: u32) {
        *self.counts.entry(code).or_default() += 1;
    }

    pub fn add_all(&mut self, other: &EventCounts) {
        for (&code, &count) in &other.counts {
            *self.counts.entry(code).or_default() += count;
        }
    }

    pub fn finish(&mut self) {
        self.out.put("# Records by code; starpu_fxt_number_events_to_names.py names the codes.\n");
        for (&code, &count) in self.counts.iter().collect::<BTreeMap<_, _>>() {
            self.out.put("0x").hex(code.into(), 1).put("\t").number(count).put("\n");
        }
    }
}
