//! Figures for a range of a run's time.

use fxtail::fuzzing::Plan;
use serde_json::{Value, json};

use crate::{assert_near, figures_by};
use support::Recording;
use support::synthetic::{MS, Trace};

fn figures_between(from: u64, to: u64, bytes: &[u8]) -> Value {
    figures_by(&Plan { range: Some(from * MS..to * MS), ..Plan::default() }, bytes)
}

#[test]
fn a_range_has_its_own_time_and_the_tasks_that_end_in_it() {
    let mut trace = Trace::new();
    trace.worker(0x100, 0, true).submit(1).submit(2).submit(3).submit(4);
    trace.start(1, 0, "early").at(1000).end(1, 0);
    trace.start(2, 0, "across").at(3000).end(2, 0).add(0x5118, &[1000]);
    trace.at(5000).add(0x5119, &[1000]).start(3, 0, "late").at(9000).end(3, 0);
    let found = figures_between(2000, 6000, &trace.bytes());
    assert_eq!([&found["from_seconds"], &found["elapsed_seconds"]], [2.0, 6.0]);
    assert_eq!(found["tasks"], json!({"across": 1}));
    assert_eq!([&found["running"], &found["submitted"], &found["tasks_submitted"]], [1, 1, 0]);
    let kind = &found["kinds"][0];
    assert_eq!([&found["traced_seconds"], &kind["busy_seconds"]], [4.0, 2.0]);
    assert_eq!([&kind["busy_share"], &kind["recent_tasks_per_second"]], [0.5, 0.25]);

    let beyond = figures_between(20_000, 30_000, &trace.bytes());
    assert_eq!([&beyond["from_seconds"], &beyond["traced_seconds"]], [9.0, 0.0]);
    assert_eq!(beyond["tasks_executed"], 0);
}

#[test]
fn adjoining_ranges_add_up_to_the_run() {
    let bytes = Recording::unpack("1.4.7-out-of-core").bytes();
    let whole = figures_by(&Plan::default(), &bytes);
    let middle = (whole["last_task_seconds"].as_f64().unwrap() * 900.0) as u64;
    let parts = [figures_between(0, middle, &bytes), figures_between(middle, 1 << 30, &bytes)];
    for figure in
        ["/tasks_executed", "/traced_seconds", "/kinds/0/busy_seconds", "/transfers/0/bytes"]
    {
        let [first, second] =
            parts.each_ref().map(|part| part.pointer(figure).unwrap().as_f64().unwrap());
        assert!(first > 0.0 && second > 0.0, "{figure}");
        assert_near(whole.pointer(figure).unwrap(), first + second, 1e-6);
    }
}
