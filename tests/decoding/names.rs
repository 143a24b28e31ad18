//! Task names that carry coordinates.

use fxtail::fuzzing::Plan;
use serde_json::json;

use crate::figures_by;
use support::synthetic::{MAIN, Trace};

fn run(trace: &mut Trace, job: u64, name: &str, codelet: Option<&str>) {
    trace.submit(job).add(0x5104, &[job, 0, MAIN]).add(0x5105, &[job, 0, 1000]);
    trace.text(0x512b, &[job, 1000], name);
    if let Some(codelet) = codelet {
        trace.text(0x511c, &[job, 1000], codelet);
    }
    trace.add(0x5102, &[job, 0, 0, 0]).end(job, 0);
}

#[test]
fn grouping_is_suggested_at_the_cap_and_counts_by_codelet() {
    let mut trace = Trace::new();
    trace.worker(0x100, 0, true);
    for job in 1..=300 {
        run(&mut trace, job, &format!("dgemm( A({job}, 2) )"), Some("gemm_kernel"));
    }
    run(&mut trace, 301, "dtrsm( A(1, 1) )", None);
    run(&mut trace, 302, "stage_2", Some("stage_2"));
    run(&mut trace, 303, "the last one", Some("gemm_kernel"));

    let apart = figures_by(&Plan::default(), &trace.bytes());
    assert_eq!(apart["caveats"], json!(["too_many_names"]));
    assert_eq!(apart["tasks"]["(other)"], 303 - 256);

    let grouped = figures_by(&Plan { group_names: true, ..Plan::default() }, &trace.bytes());
    assert_eq!(grouped["caveats"], json!([]));
    let expected = json!({"gemm_kernel": 300, "dtrsm": 1, "stage_2": 1, "the last one": 1});
    assert_eq!(grouped["tasks"], expected);
}
