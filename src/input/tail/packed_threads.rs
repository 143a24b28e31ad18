//! A sample of threads in about ten characters a thread, so that a wide job's fits in a slot.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::os::process::{Doing, ThreadSample, ThreadsSample};

const SECOND: u64 = 1_000_000_000;
const MILLISECOND: u64 = 1_000_000;
const LETTERS: [(Doing, char); 8] = [
    (Doing::Computing, 'c'),
    (Doing::Spinning, 'w'),
    (Doing::Io, 'i'),
    (Doing::Futex, 'f'),
    (Doing::Sleeping, 's'),
    (Doing::Polling, 'p'),
    (Doing::Stopped, 't'),
    (Doing::Unknown, 'u'),
];

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Packed {
    taken_at: u64,
    allowed_cpus: u32,
    left_out: u32,
    /// A word for each thread, such as `f1:30:12`. It has the letter of what the thread does, a
    /// capital for the main one; its id less that of the thread before; the seconds since it was
    /// active, if it ever was; and the milliseconds that it has waited for a core.
    each: String,
}

pub fn serialize<S: Serializer>(sample: &Option<ThreadsSample>, to: S) -> Result<S::Ok, S::Error> {
    sample.as_ref().map(pack).serialize(to)
}

pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<ThreadsSample>, D::Error> {
    Ok(Option::<Packed>::deserialize(from)?.map(unpack))
}

fn pack(sample: &ThreadsSample) -> Packed {
    let ThreadsSample { taken_at, allowed_cpus, left_out, .. } = *sample;
    let mut words = Vec::new();
    let mut previous = 0;
    for thread in &sample.threads {
        let known = LETTERS.iter().find(|(doing, _)| *doing == thread.doing);
        let letter = known.map_or('u', |(_, letter)| *letter);
        let letter = if thread.is_main { letter.to_ascii_uppercase() } else { letter };
        let step = thread.tid.wrapping_sub(previous) as i32;
        let quiet = thread.active_at.map(|at| (taken_at.saturating_sub(at) / SECOND).to_string());
        let waited = thread.waited_for_core / MILLISECOND;
        words.push(format!("{letter}{step}:{}:{waited}", quiet.unwrap_or_default()));
        previous = thread.tid;
    }
    Packed { taken_at, allowed_cpus, left_out, each: words.join(" ") }
}

fn unpack(packed: Packed) -> ThreadsSample {
    let Packed { taken_at, allowed_cpus, left_out, each } = packed;
    let mut tid = 0u32;
    let thread = |word: &str| {
        let letter = word.chars().next()?;
        let known = LETTERS.iter().find(|(_, known)| known.eq_ignore_ascii_case(&letter));
        let mut fields = word.get(1..)?.split(':');
        tid = tid.wrapping_add_signed(fields.next()?.parse().ok()?);
        let quiet = fields.next()?.parse::<u64>().ok();
        Some(ThreadSample {
            tid,
            is_main: letter.is_ascii_uppercase(),
            doing: known.map_or(Doing::Unknown, |(doing, _)| *doing),
            active_at: quiet.map(|quiet| taken_at.saturating_sub(quiet.saturating_mul(SECOND))),
            waited_for_core: fields.next()?.parse::<u64>().ok()?.saturating_mul(MILLISECOND),
        })
    };
    let threads = each.split(' ').map_while(thread).collect();
    ThreadsSample { taken_at, allowed_cpus, threads, left_out }
}
