//! One budget of memory for all runs. benches/capacity shows it at full size.

use support::made_up::MadeUpTrace;
use support::site::{Following, Site};
use support::trace::Trace;

#[test]
fn the_runs_that_pass_their_share_lose_detail_and_the_others_nothing() {
    let (site, healthy) = (Site::new(), Trace::small());
    let daemon = site.watch("limits.memory = '3 MB'");
    let mut writer = healthy.begin(&site.path);
    daemon.reads(writer.flush(50));
    MadeUpTrace::begin(&site.traces.join("tasks"), 1, 2).submit(100_000).run(7).flush();
    MadeUpTrace::begin(&site.traces.join("handles"), 2, 2).register(40_000).run(7).flush();

    for (file, anomaly) in
        [("tasks", "pending_tasks_over_memory"), ("handles", "handles_over_memory")]
    {
        let run =
            daemon.wait_for_trace(file, |run| run["file"] == file && run["tasks_executed"] == 7);
        assert!(run["caveats"].to_string().contains("memory_limit"), "{}", run["caveats"]);
        assert!(run["anomalies"][anomaly].as_u64() > Some(0), "{}", run["anomalies"]);
    }
    daemon.wait_for_metric(
        "starpu_tasks_submitted_total",
        &[("trace", site.traces.join("tasks").to_str().unwrap())],
        100_007.0,
    );
    support::wait_until("the budget to be kept", || {
        let used = daemon.metrics().sum("fxtail_memory_used_bytes", &[]).unwrap();
        (1e6..4e6).contains(&used)
    });
    writer.finish();
    let run = daemon.ends(&healthy, "finished");
    assert!(!format!("{}{}", run["caveats"], run["anomalies"]).contains("memory"), "{run}");
}
