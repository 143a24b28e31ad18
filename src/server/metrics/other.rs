//! The metrics of other programs' traces, which have states but no tasks or workers.

use super::family::{Family, Labels, counter, label};
use crate::api::other_run::OtherRun;

pub fn labels(run: &OtherRun) -> Labels {
    vec![label("trace", &run.path), label("format", &run.format)]
}

pub const FAMILIES: &[Family<OtherRun>] = &[
    counter(
        "fxtail_other_state_seconds_total{state}",
        "Time of all threads by state, without nested states.",
        |run, out| {
            for (state, time) in &run.states {
                out.add(&[("state", state)], time.seconds);
            }
        },
    ),
    counter(
        "fxtail_other_states_total{state}",
        "Times that a thread was in the state.",
        |run, out| {
            for (state, time) in &run.states {
                out.add(&[("state", state)], time.count);
            }
        },
    ),
    counter("fxtail_other_messages_sent_total", "Messages sent.", |run, out| {
        out.put(run.messages_sent)
    }),
    counter("fxtail_other_message_bytes_sent_total", "Bytes of those messages.", |run, out| {
        out.put(run.message_bytes_sent)
    }),
];
