//! `summary` against what other readers make of the same recordings.

use serde_json::{Value, json};

use crate::Foreign;
use support::{fxtail, stdout_of};

/// `slack` is how far each state's time may be off, for every time that it was entered.
#[track_caller]
fn assert_states(ours: &Value, expected: &Value, slack: f64) {
    let names = |states: &Value| states.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert_eq!(names(ours), names(expected));
    for (name, state) in expected.as_object().unwrap() {
        assert_eq!(ours[name]["count"], state["count"], "{name}");
        let error = ours[name]["seconds"].as_f64().unwrap() - state["seconds"].as_f64().unwrap();
        assert!(error.abs() <= slack * state["count"].as_f64().unwrap(), "{name} is {error} s off");
    }
}

fn thread_names(summary: &Value) -> Vec<&str> {
    let threads = summary["threads"].as_array().unwrap().iter();
    let mut names: Vec<_> = threads.map(|thread| thread["name"].as_str().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn otf2_archives_give_their_regions_and_messages() {
    for name in ["eztrace-mpi", "eztrace-openmp", "eztrace-pthread", "mapped"] {
        let archive = Foreign::unpack(&format!("otf2-{name}"));
        let ours = archive.summary(&[]);
        let expected = archive.expected();
        assert_states(&ours["states"], &expected["regions"], 1e-9);
        assert_eq!(expected["locations"], thread_names(&ours).len());
        let strays = format!("{} events leave a region", expected["leaves_of_another_region"]);
        assert_eq!(ours["warnings"].to_string().contains(&strays), name == "eztrace-mpi");
        let Some(messages) = expected.get("messages") else { continue };
        for key in ["sent", "matched", "received_before_sent"] {
            assert_eq!(ours["messages"][key], messages[key], "{key} of {name}");
        }
        let pairs = ours["messages"]["bytes_by_threads"].to_string().replace('t', "");
        assert_eq!(pairs, messages["bytes_by_locations"].to_string());
    }
}

#[test]
fn otf2_metrics_become_counters() {
    let ours = Foreign::unpack("otf2-mapped").summary(&[]);
    let counters = ours["counters"].as_array().unwrap();
    assert_eq!(counters.len(), 6);
    let allocated = counters.iter().find(|it| it["name"] == "allocated" && it["of"] == "t0");
    assert_eq!(allocated.unwrap()["last"], 122880.0);
}

#[test]
fn rastro_files_give_aky_converters_states_and_links() {
    let ranks = Foreign::unpack("rastro-mpi");
    let ours = ranks.summary(&[]);
    // aky_converter rounds each time to 238 ns.
    assert_states(&ours["states"], &ranks.expected()["states"], 239e-9);
    assert_eq!(ours["messages"]["links"], ranks.expected()["links"]);
    assert_eq!(thread_names(&ours), ["rank0", "rank1", "rank2"]);
    assert_eq!(ours["warnings"], json!([]));
    assert_eq!(ranks.summary(&["--no-states"])["states"], json!({}));
}

#[test]
fn an_early_rastro_message_is_counted_and_a_sync_file_mends_it() {
    let ranks = Foreign::unpack("rastro-mpi");
    let right = ranks.summary(&[]);
    // Rank 1 moves to a host whose clock is a second behind.
    let mut bytes = std::fs::read(&ranks.traces[1]).unwrap();
    let base = u64::from_le_bytes(bytes[4..12].try_into().unwrap());
    bytes[4..12].copy_from_slice(&(base - 1).to_le_bytes());
    let host =
        String::from_utf8_lossy(bytes[44..].split(|&byte| byte == 0).next().unwrap()).into_owned();
    bytes[44] = b'_';
    std::fs::write(&ranks.traces[1], bytes).unwrap();

    let skewed = ranks.summary(&[]);
    assert_eq!(skewed["messages"]["matched"], 136);
    assert_eq!(skewed["messages"]["received_before_sent"], 44);

    let sync = ranks.folder.path().join("sync");
    let line = format!("{host} {base}000000000 _{} {}000000000\n", &host[1..], base - 1);
    std::fs::write(&sync, line).unwrap();
    assert_eq!(ranks.summary(&["--sync", sync.to_str().unwrap()]), right);
}

#[test]
fn a_map_gives_states_threads_links_and_counters() {
    for name in ["fxt-probes-logged", "fxt-probes-parameter"] {
        let trace = Foreign::unpack(name);
        let ours = trace.summary(&[]);
        let expected = trace.expected();
        assert_states(&ours["states"], &expected["states"], 1e-12);
        assert_eq!(json!(thread_names(&ours)), expected["threads"]);
        assert_eq!(ours["records_by_code"], expected["records_by_code"]);
        assert_eq!(ours["messages"]["matched"], expected["links"]["count"]);
        assert_eq!(ours["messages"]["sent_bytes"], expected["links"]["bytes"]);
        for key in ["last", "peak"] {
            assert_eq!(ours["counters"][0][key].as_f64(), expected["queue"][key].as_f64());
        }
        assert_eq!(ours["events"], json!({"checkpoint": 8}));
    }
}

#[test]
fn the_shipped_map_reads_eztraces_pthread_module() {
    let trace = Foreign::unpack("eztrace-0.8-pthread");
    let ours = trace.summary(&[]);
    assert_states(&ours["states"], &trace.expected()["reference_states"], 1e-9);
    assert_eq!(ours["records_by_code"], trace.expected()["records_by_code"]);
    assert_eq!(ours["warnings"], json!([]));
}

#[test]
fn the_shipped_map_reads_eztraces_mpi_states() {
    let ranks = Foreign::unpack("eztrace-0.8-mpi");
    let ours = ranks.summary(&[]);
    let expected = ranks.expected();
    assert_eq!(ours["records_by_code"], expected["records_by_code"]);
    assert_eq!(ours["messages"]["sent"], expected["messages"]["sent"]);
    assert_eq!(ours["messages"]["sent_bytes"], expected["messages"]["bytes"]);
    assert_eq!(expected["threads"], thread_names(&ours).len());

    // eztrace_convert starts each rank at its MPI_Init, and then delays those that would receive
    // too early. It shows each delay as a state of its own, within the call that it lengthens.
    let mut reference = expected["reference_states"].as_object().unwrap().clone();
    let delays = reference.remove("EZTrace synchronization").unwrap()["seconds"].as_f64().unwrap();
    let mut lengthened = 0.0;
    for (name, state) in &reference {
        assert_eq!(ours["states"][name]["count"], state["count"], "{name}");
        if name != "Working" {
            lengthened += state["seconds"].as_f64().unwrap()
                - ours["states"][name]["seconds"].as_f64().unwrap();
        }
    }
    assert!((lengthened - delays).abs() < 1e-7, "{lengthened} s, not {delays} s");
}

#[test]
fn a_folder_or_all_its_files_are_the_same_trace() {
    for name in ["otf2-mapped", "rastro-mpi", "eztrace-0.8-mpi"] {
        let trace = Foreign::unpack(name);
        let summary = |paths: &[std::path::PathBuf]| {
            stdout_of(fxtail().arg("summary").args(trace.map_flags()).args(paths))
        };
        let named = summary(&trace.traces);
        assert!(named.contains("\nstate ") && named.contains("\nmessages "), "{named}");
        assert_eq!(summary(&[trace.folder.path().into()]), named);
        let mut all: Vec<_> =
            trace.folder.path().read_dir().unwrap().map(|it| it.unwrap().path()).collect();
        all.sort();
        assert_eq!(summary(&all), named);
    }
}

#[test]
fn calling_contexts_are_states_and_recorders_of_metrics_are_no_threads() {
    let archive = Foreign::unpack("otf2-events");
    let ours = archive.summary(&[]);
    let seconds = ["main", "solve", "kernel"].map(|name| ours["states"][name]["seconds"].as_f64());
    assert_eq!(seconds, [1.0, 0.04, 0.8].map(Some));
    assert_eq!(
        [&ours["threads"], &ours["counters"]].map(|it| it.as_array().unwrap().len()),
        [3, 24]
    );
    let text = support::stdout_of(support::fxtail().arg("summary").args(&archive.traces));
    assert!(
        text.contains("t26 (GPU[0:0])") && text.contains("1 samples of the call stack"),
        "{text}"
    );
    assert!(text.lines().all(|line| line.len() < 120), "{text}");
}
