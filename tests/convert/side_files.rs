//! Compares side files, whatever the order of their records.

use std::collections::BTreeMap;

use crate::Converted;

const REC_FILES: [&str; 5] = ["tasks.rec", "data.rec", "comms.rec", "sched_tasks.rec", "trace.rec"];
const LINE_FILES: [&str; 3] = ["dag.dot", "activity.data", "distrib.data"];

/// For each entry with its decimal numbers taken out, the numbers of all entries like it.
type Entries = BTreeMap<String, Vec<Vec<f64>>>;

fn entries(text: &str, separator: &str) -> Entries {
    let mut entries = Entries::new();
    for entry in
        text.split(separator).filter(|entry| !entry.trim().is_empty() && !entry.starts_with('#'))
    {
        let decimal = |word: &str| word.parse::<f64>().ok().filter(|_| word.contains('.'));
        let shape: Vec<_> =
            entry.split_whitespace().map(|word| decimal(word).map_or(word, |_| "#")).collect();
        entries
            .entry(shape.join(" "))
            .or_default()
            .push(entry.split_whitespace().filter_map(decimal).collect());
    }
    entries.values_mut().for_each(|numbers| numbers.sort_by(|a, b| a.partial_cmp(b).unwrap()));
    entries
}

pub fn assert_same(what: &str, theirs: &str, ours: &str) {
    let separator = if what.contains(".rec") { "\n\n" } else { "\n" };
    let (theirs, ours) = (entries(theirs, separator), entries(ours, separator));
    let only = |these: &Entries, those: &Entries| {
        these.keys().find(|key| !those.contains_key(*key)).cloned()
    };
    assert_eq!(
        (only(&theirs, &ours), only(&ours, &theirs)),
        (None, None),
        "{what}: only theirs, only ours"
    );
    for (shape, expected) in &theirs {
        assert_eq!(expected.len(), ours[shape].len(), "{what}: {shape}");
        for (expected, found) in expected.iter().flatten().zip(ours[shape].iter().flatten()) {
            // The reference keeps the times of messages as 32-bit floats.
            assert!(
                (expected - found).abs() <= 1e-5 + expected.abs() * 2e-7,
                "{what}: {shape}: {expected}, ours {found}"
            );
        }
    }
}

pub fn compare(what: &str, theirs: &Converted, ours: &Converted) {
    let optional = Some("number_events.data").filter(|name| theirs.path(name).exists());
    assert_eq!(optional.is_some(), ours.path("number_events.data").exists());
    for name in REC_FILES.into_iter().chain(LINE_FILES).chain(optional) {
        // The tool of 1.4.7 does not have this field yet.
        let text = ours.text(name);
        let lines = text.split_inclusive('\n').filter(|line| !line.starts_with("ReadyTime: "));
        assert_same(&format!("{what}: {name}"), &theirs.text(name), &lines.collect::<String>());
    }
}
