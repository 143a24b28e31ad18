//! trace.html: a page that replays the moves of tasks between the parts of a modular scheduler.

use super::RankContext;
use crate::export::buffer::Buffer;
use crate::model::{Change, Model, QueueSums};
use crate::pipeline::merge::MergedRank;
use crate::starpu::NoteEvent;

const PAGE: &str = include_str!("../../../web/animation/animation.html");
const SCRIPT: &str = include_str!("../../../web/animation/animation.js");

/// The page's data is a JSON array of rows, which animation.js describes.
pub(super) struct Animation {
    pub out: Buffer,
    /// The number that each of the scheduler's parts has among those of all ranks, by its address.
    numbers: foldhash::HashMap<u64, i64>,
    components: i64,
    pub sums: QueueSums,
}

/// Closes the data, and adds the script that reads it.
pub(super) fn write_end(out: &mut Buffer) {
    out.put("]</script>\n<script type=\"module\">\n").put(SCRIPT).put("</script>\n</html>\n");
}

impl Animation {
    pub fn new(place: &MergedRank) -> Animation {
        let mut out = Buffer::default();
        if place.position == 0 {
            out.put(PAGE).put("<script type=\"application/json\" id=\"rows\">[[\"start\"]");
        }
        let components = place.earlier.scheduler_parts;
        Animation { out, numbers: Default::default(), components, sums: QueueSums::default() }
    }

    #[inline(always)]
    pub fn apply(&mut self, context: &RankContext, model: &Model, time: u64, change: Change) {
        match change {
            Change::Queue { step, .. } => _ = self.sums.add(step, model),
            Change::Resumed => self.sums = QueueSums::after_pause(model),
            Change::Note { note, .. } => self.note(context, time, note),
            _ => {}
        }
    }

    fn note(&mut self, context: &RankContext, time: u64, note: NoteEvent) {
        let number = |address| self.numbers.get(&address).copied().unwrap_or(-1);
        let out = &mut self.out;
        match note {
            NoteEvent::Component { id, name } => {
                // "<" could end the script element.
                let name = serde_json::Value::from(String::from_utf8_lossy(name.bytes()))
                    .to_string()
                    .replace('<', "\\u003c");
                out.put(",\n[\"part\",").signed(context.rank_number()).put(",").put(name).put("]");
                self.numbers.insert(id, self.components);
                self.components += 1;
            }
            NoteEvent::ComponentLink { parent, child } => {
                out.put(",\n[\"link\",")
                    .signed(number(parent))
                    .put(",")
                    .signed(number(child))
                    .put("]");
            }
            NoteEvent::ComponentMove { pulled, from, to, task, priority } => {
                let fields = [
                    number(from),
                    number(to),
                    priority.into(),
                    self.sums.ready,
                    self.sums.submitted,
                ];
                out.put(if pulled { ",\n[\"pull\"," } else { ",\n[\"push\"," }).time(time).put(",");
                out.list(fields, ",", Buffer::signed).put(",\"").hex(task, 1).put("\"]");
            }
            _ => {}
        }
    }
}
