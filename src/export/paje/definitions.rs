//! Ranks are written side by side, so each defines the task names that it uses. In the merged
//! file, `pj_dump` takes only the first definition of each.

use foldhash::HashSet;

use crate::export::buffer::Buffer;

#[derive(Default)]
pub struct PajeDefinitions {
    seen: HashSet<Box<[u8]>>,
}

impl PajeDefinitions {
    /// Takes out of these whole lines each definition of a state or its type that came before.
    pub fn remove_repeats(&mut self, text: &mut Buffer) {
        let mut kept = Buffer::default();
        let bytes = text.bytes();
        let mut kept_until = 0;
        let line_starts = memchr::memchr_iter(b'\n', bytes).map(|newline| newline + 1);
        let mut start = 0;
        for end in line_starts {
            if self.is_repeat(&bytes[start..end]) {
                kept.put(&bytes[kept_until..start]);
                kept_until = end;
            }
            start = end;
        }
        if kept_until > 0 {
            kept.put(&bytes[kept_until..]);
            *text = kept;
        }
    }

    /// A definition is known by its line's number, its alias and its type.
    fn is_repeat(&mut self, line: &[u8]) -> bool {
        if !matches!(line, [b'3' | b'6', b'\t', ..]) {
            return false;
        }
        let key_end = memchr::memchr_iter(b'\t', line).nth(2).unwrap_or(line.len());
        !self.seen.insert(line[..key_end].into())
    }
}
