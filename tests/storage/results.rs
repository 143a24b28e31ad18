//! The result in a run's folder.

use std::fs;
use std::path::Path;

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::long_trace::{assert_same_totals, long_trace, whole_summary};
use crate::random::kill_with_its_children;
use crate::recorder::Recorder;
use support::site::{Following, Site, folder_of};
use support::trace::Trace;
use support::{Daemon, wait_for};

fn result_in(folder: &Path) -> Option<Value> {
    Some(serde_json::from_slice(&fs::read(folder.join("summary.json")).ok()?).unwrap())
}

#[test]
fn a_finished_run_leaves_its_figures_and_its_timeline() {
    let (site, trace) = (Site::new(), Trace::small());
    let mut daemon = site.watch("");
    trace.write(&site.path);
    let run = daemon.ends(&trace, "finished");
    let result = result_in(folder_of(&run)).unwrap();
    assert_same_totals(&result, &whole_summary(&trace));
    for key in ["id", "status", "output", "diagnoses", "job"] {
        assert_eq!(result[key], run[key], "{key}");
    }
    assert!(folder_of(&run).join("timeline.bin").exists());

    // A daemon that reads the trace again for its figures leaves the result alone.
    daemon.stop(Signal::SIGTERM);
    let saved_at = || folder_of(&run).join("summary.json").metadata().unwrap().modified().unwrap();
    let before = saved_at();
    let mut again = Daemon::start(site.command("").arg(&site.path));
    again.ends(&trace, "finished");
    again.stop(Signal::SIGTERM);
    assert_eq!(saved_at(), before);
}

#[test]
fn a_run_that_is_killed_has_left_one_with_its_command() {
    let trace = long_trace(3000);
    let recorder = Recorder::start(Site::new(), &["--no-paje"]);
    let mut writer = trace.begin(&recorder.trace);
    recorder.run.reads(writer.flush(10));
    let run = recorder.run.reads(writer.flush(60));
    wait_for("the result", || {
        result_in(folder_of(&run)).filter(|it| it["events"] == run["events"])
    });
    kill_with_its_children(&recorder.run);
    let result = result_in(folder_of(&run)).unwrap();
    assert_eq!(result["tasks_executed"], run["tasks_executed"]);
    assert_eq!(result["setup"]["command"][0], "sh");
    let variables = result["setup"]["variables"].as_object().unwrap();
    assert_eq!(variables["STARPU_TRACE_BUFFER_SIZE"], "1");
    assert!(variables.keys().all(|name| name.starts_with("STARPU_")), "{variables:?}");
}
