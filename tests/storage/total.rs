//! What all outputs of a daemon take together, and what a service leaves to a job's own `run`.

use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::long_trace::long_trace;
use crate::mounts::Disk;
use crate::recorder::{Recorder, bytes_on_disk};
use support::site::{Site, folder_of, paje_of};
use support::trace::Trace;
use support::{Daemon, Process, clean_command, pj_dump, starpu, wait_until};

/// Writes a trace under a name of its own, and waits until its outputs are done with.
fn follow(site: &Site, daemon: &Daemon, trace: &Trace) -> Value {
    trace.write(&site.traces.join(trace.pid().to_string()));
    daemon.wait_for_log(&format!("{}: finished", trace.pid()));
    daemon.wait_for_trace("its end", |run| trace.is(run) && run["status"] == "finished")
}

#[test]
#[ignore = "needs pj_dump"]
fn at_the_cap_paje_files_end_results_go_on_and_nothing_is_deleted() {
    let (site, trace) = (Site::new(), Trace::recorded("1.4.7-cholesky"));
    let cap = trace.paje().len() as u64 * 2;
    let config = format!("output.max_total = '{cap} B'");
    let daemon = site.watch(&config);
    let whole = follow(&site, &daemon, &trace.with_pid(4_000_001));
    let cut = follow(&site, &daemon, &trace.with_pid(4_000_002));
    assert_eq!([&whole["output"]["state"], &cut["output"]["state"]], ["complete", "size_cap"]);
    assert!(cut["warnings"][0].as_str().unwrap().contains("output.max_total"), "{cut}");
    assert_eq!(cut["tasks_executed"], whole["tasks_executed"]);
    pj_dump(&paje_of(&cut));
    daemon.wait_for_metric("fxtail_output_max_total_bytes", &[], cap as f64);
    assert!((cap * 8 / 10..=cap).contains(&bytes_on_disk(&site.output)));

    // The next daemon counts what is there, and notices when room is made.
    drop(daemon);
    let daemon = site.watch(&config);
    let late = follow(&site, &daemon, &trace.with_pid(4_000_003));
    assert_eq!(paje_of(&late).metadata().unwrap().len(), 0);
    assert!(folder_of(&late).join("summary.json").exists() && paje_of(&whole).exists());
    for run in [&whole, &cut] {
        std::fs::remove_dir_all(folder_of(run)).unwrap();
    }
    wait_until("the room", || {
        daemon.metrics().sum("fxtail_output_total_bytes", &[]) < Some(cap as f64 / 4.0)
    });
    assert_eq!(follow(&site, &daemon, &trace.with_pid(4_000_004))["output"]["state"], "complete");
}

#[test]
fn a_service_writes_paje_only_for_a_run_that_writes_none_and_has_no_bound() {
    let trace = Trace::recorded("1.4.7-cholesky");
    for (flags, writes) in
        [(&[][..], false), (&["--no-paje", "--keep", "30MB"], false), (&["--no-paje"], true)]
    {
        let (recorder, node) = (Recorder::start(Site::new(), flags), Site::new());
        let folder = recorder.trace.parent().unwrap();
        assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        let service = Daemon::start(node.command("").arg(&recorder.site.traces));
        trace.write(&recorder.trace);
        service.wait_for_log(": finished");
        let folder = &node.run_folders()[0];
        assert_eq!(
            (folder.join("paje.trace").exists(), folder.join("summary.json").exists()),
            (writes, true)
        );
    }
}

#[test]
#[ignore = "needs StarPU"]
fn nor_for_a_job_under_run_that_chooses_its_own_trace_folder() {
    let (job, node) = (Site::new(), Site::new());
    let service = node.watch("");
    let mut command = Daemon::command("run");
    starpu::environment(&mut command).current_dir(job.beside("")).env("TMPDIR", &job.traces);
    command.args(["--", "env", &format!("STARPU_FXT_PREFIX={}", node.traces.display())]);
    let mut run = Process::spawn(command.arg(starpu::program("steered-job")).args([
        "init",
        "work=9",
        "await=end",
        "shutdown",
    ]));
    service.wait_for_metric("starpu_tasks_executed_total", &[], 9.0);
    std::fs::write(job.beside("end"), "").unwrap();
    assert!(run.wait().success());
    service.wait_for_log("events (user user, job ");
    assert!(!node.run_folders()[0].join("paje.trace").exists());
}

#[test]
#[ignore = "needs root"]
fn as_root_a_trace_that_fits_stays_whole_on_a_disk_that_others_keep_under_the_floor() {
    let (site, trace) = (Site::new(), long_trace(16_000));
    let _disk = Disk::in_memory(&site.traces, 400);
    // That leaves 18 MiB, and the floor is 20.
    let mut ballast = clean_command("fallocate");
    support::stdout_of(ballast.args(["--length", "382MiB"]).arg(site.traces.join("ballast")));
    let mut recorder = Recorder::start(site, &[]);
    recorder.flush_until(&mut trace.begin(&recorder.trace), trace.len(), drop);
    assert!(!recorder.end().contains("nearly full"));
    assert!(trace.len() > 6_000_000 && bytes_on_disk(&recorder.trace) >= trace.len() as u64);
}
