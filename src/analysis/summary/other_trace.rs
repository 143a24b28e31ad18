//! The summary of another program's trace: time and count by state and thread, and messages.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::Serialize;

use crate::analysis::table::{list, table};
use crate::foreign::{CounterFigures, MessageCounts, StateTotal, Tally, TallyFigures};
use crate::input::foreign::ForeignTrace;
use crate::pipeline::slices::Slices;
use crate::text::{bytes, count_of, duration, percent, printable};

/// The figures of another program's trace.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct OtherTrace {
    format: &'static str,
    paths: Vec<String>,
    #[serde(flatten)]
    figures: TallyFigures,
    /// What the trace itself calls each thread.
    titles: BTreeMap<String, String>,
    messages: MessageCounts,
    /// For FxT, keyed like "0x7010".
    records_by_code: BTreeMap<String, u64>,
    warnings: Vec<String>,
}

impl OtherTrace {
    pub fn read(trace: &mut ForeignTrace) -> anyhow::Result<OtherTrace> {
        let mut slices = Slices::new(Tally::default());
        trace.read(&mut slices, |_| Ok(()))?;
        let format = trace.reader.format();
        let codes = format.records_by_code().into_iter();
        Ok(OtherTrace {
            format: format.name(),
            paths: trace.paths.iter().map(|path| path.to_string_lossy().into_owned()).collect(),
            figures: slices.sink.figures(),
            titles: format.titles(),
            messages: trace.reader.message_figures(),
            records_by_code: codes.map(|(code, count)| (format!("{code:#x}"), count)).collect(),
            warnings: trace.warnings(&slices),
        })
    }

    pub fn describe(&self) -> String {
        let TallyFigures { elapsed_seconds, states, threads, counters, events } = &self.figures;
        let mut text = printable(&self.paths[0]).into_owned();
        if self.paths.len() > 1 {
            let _ = write!(text, " and {} more", self.paths.len() - 1);
        }
        let thread_count = count_of(threads.len() as u64, "thread");
        let _ = writeln!(
            text,
            " ({})\n{thread_count} over {}",
            self.format,
            duration(*elapsed_seconds)
        );
        for warning in &self.warnings {
            let _ = writeln!(text, "Note: {}.", printable(warning));
        }

        let state_row = |(name, total): (&String, &StateTotal)| {
            [
                name.clone(),
                total.count.to_string(),
                duration(total.seconds),
                duration(total.own_seconds),
            ]
        };
        let rows = by_own_time(states).into_iter().map(state_row).collect();
        text += &table(["state", "count", "total", "less nested"], 1, rows);
        let rows = threads.iter().map(|thread| {
            let count: u64 = thread.states.values().map(|total| total.count).sum();
            let time: f64 = thread.states.values().fold(0.0, |sum, total| sum + total.own_seconds);
            let main = by_own_time(&thread.states)
                .first()
                .filter(|_| time > 0.0)
                .map(|(name, total)| format!("{} {name}", percent(total.own_seconds / time)));
            [
                self.title(&thread.name),
                main.unwrap_or("-".into()),
                count.to_string(),
                duration(time),
            ]
        });
        text += &table(["thread", "mostly in", "states", "in a state"], 2, rows.collect());

        text.push('\n');
        let MessageCounts { sent, sent_bytes, matched, links, .. } = &self.messages;
        if *sent > 0 {
            let totals = [format!("{sent} sent"), bytes(*sent_bytes), format!("{matched} matched")];
            text += &list("messages", totals.into());
        }
        let counted = |counts: &BTreeMap<String, u64>| {
            counts.iter().map(|(name, count)| format!("{count} {name}")).collect()
        };
        text += &list("links", counted(links));
        text += &list("events", counted(events));
        let row = |it: &CounterFigures| {
            [it.name.clone(), self.title(&it.of), it.last.to_string(), it.peak.to_string()]
        };
        text + &table(["counter", "of", "last", "peak"], 2, counters.iter().map(row).collect())
    }

    /// "t0 (Master thread)"
    fn title(&self, name: &str) -> String {
        let title = self.titles.get(name).filter(|title| !title.is_empty() && *title != name);
        title.map_or(name.into(), |title| format!("{name} ({title})"))
    }
}

fn by_own_time(states: &BTreeMap<String, StateTotal>) -> Vec<(&String, &StateTotal)> {
    let mut states: Vec<_> = states.iter().collect();
    states.sort_by(|a, b| b.1.own_seconds.total_cmp(&a.1.own_seconds));
    states
}
