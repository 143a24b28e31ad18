//! A thread takes a record's place before it reads the clock, so a record can be dated after later
//! ones. What several threads write to must still come out in order of time.

use crate::convert;
use support::synthetic::{MAIN, Trace};

/// The event's number, the milliseconds and the value of each Paje line with these fields.
fn lines(trace: &Trace, fields: &str) -> Vec<String> {
    let (folder, output) = convert(&[trace.bytes()], &["--only", "paje"]);
    assert!(output.status.success(), "{output:?}");
    let paje = std::fs::read_to_string(folder.path().join("paje.trace")).unwrap();
    let shorten = |(start, value): (&str, &str)| {
        format!("{}{value}", start.trim_end_matches(".000000000")).replace('\t', " ")
    };
    paje.lines().filter_map(|line| line.split_once(fields)).map(shorten).collect()
}

fn two_workers() -> Trace {
    let mut trace = Trace::new();
    trace.worker(0x100, 0, true).worker(0x100, 1, true);
    trace
}

#[test]
fn a_memory_nodes_states_are_stacked_in_order_of_time() {
    let mut trace = two_workers();
    trace.at(5).add(0x5129, &[0, 1000, 64, 0xa, 0]).at(1).add(0x5135, &[1, 0]);
    trace.at(2).add(0x5136, &[1, 0]).at(3).add(0x5135, &[1, 0]);
    trace.at(9).add(0x5130, &[0, 1000, 0xa, 0]).at(7).add(0x5136, &[1, 0]);
    assert_eq!(
        lines(&trace, "\tmm0\tMS"),
        ["11 1 ~CoA", "12 2", "11 3 ~CoA", "11 5 ~Ar", "12 7", "12 9"]
    );
}

#[test]
fn the_ready_count_changes_in_order_of_time() {
    let mut trace = two_workers();
    trace.submit(1).submit(2).at(5).add(0x5104, &[1, 0, MAIN]);
    trace.at(1).add(0x5104, &[2, 0, 1000]).at(2).add(0x5105, &[2, 0, 1001]);
    assert_eq!(
        lines(&trace, "\tsched\tnready"),
        ["13 0 0", "13 1 1", "13 2 0", "13 5 1", "13 5 1"]
    );
}
