//! What one client has been sent, and so what its next message holds.
//!
//! Nothing is queued: a client that was held up gets the runs as they are now.

use foldhash::HashMap;

use super::edition::{Edition, Entry};

const PROTOCOL_VERSION: u32 = 1;
/// While all runs together take no more than this, every message holds them all.
const REPEAT_BYTES: usize = 128 << 10;

#[derive(Default)]
pub struct Cursor {
    messages: u64,
    /// By the entry's key.
    sent: HashMap<u64, Sent>,
}

#[derive(Clone, Copy, Default)]
struct Sent {
    revision: u64,
    message: u64,
}

impl Cursor {
    /// The next message. Its runs take at most `budget` bytes, but `favourite` and one more always
    /// go. Those that do not fit are first in line for the next message.
    pub fn message(
        &mut self,
        edition: &Edition,
        favourite: Option<&str>,
        budget: usize,
        now: f64,
    ) -> String {
        let kind = if self.messages == 0 { "snapshot" } else { "update" };
        self.messages += 1;
        let mut message = format!(
            r#"{{"type":"{kind}","version":{PROTOCOL_VERSION},"time":{now:.3},{},"traces":["#,
            edition.common
        );
        let chosen = self.choose(edition, favourite, budget);
        message.reserve(chosen.iter().map(|entry| entry.json().len() + 1).sum::<usize>() + 2);
        for (index, entry) in chosen.into_iter().enumerate() {
            message.push_str(if index == 0 { "" } else { "," });
            message.push_str(entry.json());
            self.sent.insert(entry.key, Sent { revision: entry.revision, message: self.messages });
        }
        if self.sent.len() > 2 * edition.entries.len() {
            self.sent.retain(|&key, _| edition.entries.iter().any(|entry| entry.key == key));
        }
        message + "]}"
    }

    fn choose<'a>(
        &self,
        edition: &'a Edition,
        favourite: Option<&str>,
        budget: usize,
    ) -> Vec<&'a Entry> {
        let entries = || edition.entries.iter().map(|entry| &**entry);
        if fitting(entries(), budget.min(REPEAT_BYTES)) == edition.entries.len() {
            return entries().collect();
        }
        let changed = entries().filter_map(|entry| {
            let sent = self.sent.get(&entry.key).copied().unwrap_or_default();
            let is_other = favourite != Some(entry.run.id.as_str());
            (sent.revision != entry.revision).then_some(((is_other, sent.message), entry))
        });
        let mut line: Vec<_> = changed.collect();
        line.sort_by_key(|&(place, _)| place);
        let assured = line.iter().take_while(|((is_other, _), _)| !is_other).count() + 1;
        let line = line.iter().map(|&(_, entry)| entry);
        line.clone().take(fitting(line, budget).max(assured)).collect()
    }
}

/// How many of the first entries fit.
fn fitting<'a>(entries: impl Iterator<Item = &'a Entry>, budget: usize) -> usize {
    let left = entries.scan(budget, |left, entry| {
        *left = left.checked_sub(entry.json().len())?;
        Some(())
    });
    left.count()
}
