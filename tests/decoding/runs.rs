//! Tasks that run more than once or on several workers, and what is recorded with a run.

use serde_json::json;

use crate::{convert, figures};
use support::synthetic::{MAIN, Trace};

fn two_workers() -> Trace {
    let mut trace = Trace::new();
    trace.worker(0x100, 0, true).worker(0x100, 1, true);
    trace
}

fn push(trace: &mut Trace) -> &mut Trace {
    trace.add(0x5104, &[1, 0, MAIN])
}

/// Job 1, from its pop to its end; it is not done yet.
fn execute(trace: &mut Trace, worker: u64) -> &mut Trace {
    let thread = 1000 + worker;
    trace.add(0x5105, &[1, 0, thread]).text(0x512b, &[1, thread], "k");
    trace.add(0x5102, &[1, 0, worker, 0]).text(0x513f, &[worker], "V4");
    trace.add(0x513e, &[0, 4, 0, 0, 0, worker, 1]);
    trace.text(0x5103, &[1, 4, 0, worker, thread], "cpu0_impl0")
}

fn done(trace: &mut Trace) -> &mut Trace {
    trace.add(0x5125, &[1, 1000])
}

fn output(trace: &Trace, name: &str) -> String {
    let (folder, output) = convert(&[trace.bytes()], &[]);
    assert!(output.status.success(), "{output:?}");
    std::fs::read_to_string(folder.path().join(name)).unwrap()
}

fn counts(trace: &Trace) -> [Option<u64>; 3] {
    let figures = figures(&trace.bytes());
    ["ready", "submitted", "tasks_executed"].map(|key| figures[key].as_u64())
}

fn assert_a_record_for_each_run(trace: &Trace, runs: usize) {
    let tasks = output(trace, "tasks.rec");
    for line in ["JobId: 1\n", "SubmitOrder: 1\n", "Parameters: V4\n"] {
        assert_eq!(tasks.matches(line).count(), runs, "{line}{tasks}");
    }
}

#[test]
fn a_task_that_its_callback_submits_again_leaves_the_counts() {
    let mut trace = two_workers();
    execute(push(trace.submit(1)), 0);
    for _ in 0..2 {
        execute(done(push(trace.submit(1))), 0);
    }
    done(&mut trace);
    assert_eq!(counts(&trace), [0, 0, 3].map(Some));
    assert_a_record_for_each_run(&trace, 3);
}

#[test]
fn a_task_that_regenerates_keeps_its_order() {
    let mut trace = two_workers();
    trace.submit(1);
    for _ in 0..300 {
        done(execute(push(&mut trace), 0));
    }
    assert_eq!(counts(&trace), [0, 0, 300].map(Some));
    assert_a_record_for_each_run(&trace, 300);
    let paje = output(&trace, "paje.trace");
    let details = paje.lines().filter(|line| line.starts_with("20\t"));
    assert_eq!(details.filter(|line| line.split('\t').nth(10) == Some("1")).count(), 300);
}

#[test]
fn a_parallel_task_counts_once_though_its_workers_do_not_overlap() {
    let mut trace = two_workers();
    push(push(push(trace.submit(1))));
    done(execute(execute(&mut trace, 0), 1));
    assert_eq!(counts(&trace), [0, 0, 1].map(Some));
}

#[test]
fn hardware_counters_are_named_if_they_are_presets() {
    let mut trace = two_workers();
    // The code is an `int`, which the record widens with its sign.
    trace.add(0x5186, &[0xffff_ffff_8000_0032, 1, 1 << 40]).add(0x5186, &[0x4000_0007, 2, 5]);
    assert_eq!(
        output(&trace, "papi.rec"),
        "JobId: 1\nEvent: PAPI_TOT_INS\nValue: 1099511627776\n\nJobId: 2\nEvent: 0x40000007\nValue: 5\n\n"
    );
}

#[test]
fn a_recursive_task_leaves_the_task_on_worker_0_alone() {
    let mut trace = two_workers();
    for job in (1..20).step_by(2) {
        let recursive = job + 1;
        trace.at(job * 10).submit(job).start(job, 0, "work").submit(recursive);
        trace.add(0x5189, &[recursive, 1, 0]).text(0x512b, &[recursive, MAIN], "split");
        trace.add(0x5102, &[recursive, 0, 0, 0]).text(0x513f, &[0], "V9");
        trace.add(0x513e, &[0, 4, 0, 0, 0, 0, recursive]);
        trace.text(0x5103, &[recursive, 0, 0, 0, MAIN], "").add(0x5125, &[recursive, MAIN]);
        trace.at(job * 10 + 5).end(job, 0);
    }
    let found = figures(&trace.bytes());
    assert_eq!([&found["tasks"], &found["anomalies"]], [&json!({"work": 10}), &json!({})]);
    assert_eq!(found["task_details"][0]["seconds"], 0.05);
    assert_eq!(counts(&trace), [0, 0, 10].map(Some));
    assert!(!output(&trace, "tasks.rec").contains("V9"));
}

#[test]
fn the_iteration_follows_the_order_of_submission() {
    let mut trace = two_workers();
    // The program starts counting again at its last task.
    for (job, iteration) in (1..).zip([0, 1, 1, 2, 0]) {
        trace.add(0x511a, &[job, iteration, u64::MAX, job, 0, 0, MAIN]);
    }
    for (job, shown) in [(2, 1), (1, 1), (4, 2), (3, 2), (5, 0)] {
        trace.start(job, 0, "k").end(job, 0);
        assert_eq!(figures(&trace.bytes())["iteration"], shown, "job {job}");
    }
}
