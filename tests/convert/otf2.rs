//! OTF2 archives, as `otf2-print` reads them.

use std::collections::BTreeMap;
use std::fs;

use crate::{Converted, names_in, nanoseconds, records};
use support::{Recording, clean_command, fxtail, recording_names, stdout_of};

/// Each event's kind, location, time and the rest. Fails at any warning.
pub fn events(ours: &Converted) -> Vec<(String, u64, u64, String)> {
    let printed =
        stdout_of(clean_command("otf2-print").arg("-Werror").arg(ours.path("otf2/traces.otf2")));
    let event = |line: &str| {
        let mut words = line.split_whitespace();
        let kind = words.next()?.to_owned();
        let [location, time] = [words.next()?.parse().ok()?, words.next()?.parse().ok()?];
        Some((kind, location, time, words.collect::<Vec<_>>().join(" ")))
    };
    printed.lines().filter_map(event).collect()
}

/// The name, the start and the end of each visit to a region.
fn visits(events: &[(String, u64, u64, String)]) -> Vec<(&str, u64, u64)> {
    let mut open: BTreeMap<u64, Vec<(&str, u64)>> = BTreeMap::new();
    let mut visits = Vec::new();
    for (kind, location, time, region) in events {
        let stack = open.entry(*location).or_default();
        if kind == "ENTER" {
            stack.push((region, *time));
        } else if kind == "LEAVE" {
            let (entered, start) = stack.pop().unwrap();
            assert_eq!(entered, region);
            visits.push((region.split('"').nth(1).unwrap(), start, *time));
        }
    }
    assert!(open.values().all(Vec::is_empty));
    visits
}

#[test]
#[ignore = "needs otf2-print"]
fn every_recording_is_accepted_with_its_tasks_states_and_messages() {
    for name in recording_names() {
        let ours =
            Converted::ours(&Recording::unpack(&name).traces, &["--only", "otf2,tasks,comms"]);
        let events = events(&ours);
        let visits: std::collections::BTreeSet<_> = visits(&events).into_iter().collect();
        if ["odd-names", "parallel-tasks", "paused"].iter().any(|odd| name.ends_with(odd)) {
            assert!(visits.len() > 40, "{name}");
            continue;
        }
        let tasks = ours.text("tasks.rec");
        for task in records(&tasks).iter().filter(|task| task.contains_key("EndTime")) {
            let Some(start) = task.get("StartTime") else { continue };
            let visit = (task["Name"], nanoseconds(start), nanoseconds(task["EndTime"]));
            assert!(visits.contains(&visit), "{name}: {visit:?}");
        }
        assert!(visits.iter().any(|visit| visit.0 == "Overhead"), "{name}");

        let comms = ours.text("comms.rec");
        for (kind, time, peer) in [("MPI_SEND", "SendTime", "Dst"), ("MPI_RECV", "RecvTime", "Src")]
        {
            let describe = |it: &BTreeMap<&str, &str>| {
                (nanoseconds(it[time]), it[peer].to_owned(), it["Size"].to_owned())
            };
            let mut expected: Vec<_> = records(&comms).iter().map(describe).collect();
            let found = events.iter().filter(|event| event.0 == kind).map(|(_, _, time, rest)| {
                let words: Vec<_> = rest.split(' ').collect();
                (*time, words[1].to_owned(), words[words.len() - 1].to_owned())
            });
            let mut found: Vec<_> = found.collect();
            expected.sort();
            found.sort();
            assert_eq!(found, expected, "{name}");
        }
    }
}

#[test]
#[ignore = "needs otf2-print"]
fn the_counters_are_metrics() {
    let recording = Recording::unpack("1.4.7-cholesky");
    let events = events(&Converted::ours(&recording.traces, &["--only", "otf2"]));
    let ready = events.iter().filter(|event| event.3.contains("\"Ready tasks\""));
    let values = ready.map(|event| event.3.rsplit(' ').next().unwrap().trim_end_matches(')'));
    let peak = values.map(|value| value.parse::<f64>().unwrap() as u64).max();
    assert_eq!(peak, recording.expected()["traces"][0]["ready_peak"].as_u64());
}

#[test]
fn an_archive_replaces_an_earlier_one_and_nothing_else() {
    let [ranks, small] = ["1.4.7-mpi-cholesky", "1.4.7-opencl"].map(Recording::unpack);
    let ours = Converted::ours(&ranks.traces, &["--only", "otf2"]);
    fs::write(ours.path("otf2/notes"), "mine").unwrap();
    let again = || {
        let mut command = fxtail();
        command.current_dir(&ours.folder).args(["convert", "--only", "otf2", "-i"]);
        command.args(&small.traces).output().unwrap()
    };
    assert!(again().status.success());
    let alone = Converted::ours(&small.traces, &["--only", "otf2"]);
    assert_eq!(names_in(&ours.path("otf2/traces")), names_in(&alone.path("otf2/traces")));
    assert_eq!(names_in(&ours.path("otf2")), ["notes", "traces", "traces.def", "traces.otf2"]);

    fs::write(ours.path("otf2/traces/notes"), "mine").unwrap();
    assert!(String::from_utf8_lossy(&again().stderr).contains("notes is in the way"));
    assert_eq!(ours.text("otf2/traces/notes"), "mine");
}
