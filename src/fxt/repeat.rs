//! Recognises a buffer that comes a second time. Two threads that end the trace at once may both
//! write it.

use serde::{Deserialize, Serialize};

use super::record::{FLUSH_STOP, Format, RecordHead, SETUP};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct BufferStart {
    /// Those of the latest buffer's first two records, and how many of them have come.
    times: [u64; 2],
    known: usize,
    /// The first buffer is known by its setup record too. The one record before that may have been
    /// overwritten, in either copy.
    setup_time: Option<u64>,
}

impl BufferStart {
    pub fn is_known(&self) -> bool {
        self.known == self.times.len()
    }

    /// No later record begins a repeat.
    pub fn time(&self) -> u64 {
        self.times[0].max(self.setup_time.unwrap_or(0))
    }

    /// Has to be told of the setup record, of the end of each flush, and of each record until `is_known`.
    pub fn note(&mut self, head: &RecordHead) {
        if head.code == SETUP {
            self.setup_time = Some(head.time);
        }
        if head.code == FLUSH_STOP {
            self.known = 0;
        } else if let Some(time) = self.times.get_mut(self.known) {
            *time = head.time;
            self.known += 1;
        }
    }

    /// Whether the buffer begins again with these bytes. `None` until enough have arrived to tell.
    pub fn is_repeated(&self, format: Format, bytes: &[u8]) -> Option<bool> {
        let [first, second] = self.times;
        let head = format.head(bytes)?;
        if head.code == SETUP && self.setup_time == Some(head.time) {
            return Some(true);
        }
        // A simulator's clock gives many records one time.
        if !self.is_known() || first == second || head.time != first || head.size == 0 {
            return Some(false);
        }
        Some(format.head(bytes.get(head.size..)?)?.time == second)
    }
}
