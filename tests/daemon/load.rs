//! Many traces, many viewers, many jobs, and the limits on them.

use std::fs;

use nix::sys::resource::{Resource, getrlimit, setrlimit};

use support::site::{Following, Site};
use support::trace::Trace;
use support::{Daemon, wait_until};

fn tiny() -> Trace {
    Trace::recorded("1.4.7-opencl")
}

fn open_files(daemon: &Daemon) -> usize {
    fs::read_dir(format!("/proc/{}/fd", daemon.pid())).unwrap().count()
}

fn heap_kib(daemon: &Daemon) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", daemon.pid())).unwrap();
    status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn two_hundred_traces_with_five_hundred_viewers() {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most, most).unwrap();
    let (site, trace) = (Site::new(), tiny());
    let daemon = site.watch("");
    let mut viewers: Vec<_> = (0..500).map(|_| daemon.websocket()).collect();
    let begin = |pid: u32| trace.with_pid(pid).begin(&site.traces.join(pid.to_string()));
    let mut writers: Vec<_> = (1..=200).map(begin).collect();
    for percent in [60, 100] {
        writers.iter_mut().for_each(|writer| _ = writer.flush(percent));
        let events = 200 * trace.events_until(trace.at(percent));
        daemon.wait_for_metric("fxtail_events_total", &[], events as f64);
        // The others never read.
        viewers[..5].iter_mut().for_each(|viewer| assert!(viewer.receive().is_some()));
    }
    daemon.wait_for_metric("starpu_trace_status", &[("status", "finished")], 200.0);
    assert_eq!(site.run_folders().len(), 200);
    for folder in site.run_folders() {
        support::site::assert_holds(&folder.join("paje.trace"), trace.paje());
    }
}

#[test]
fn a_huge_trace_starves_no_other() {
    let (site, small) = (Site::new(), tiny());
    let daemon = site.watch("");
    // A terabyte, nearly all of it a hole that must be searched for records.
    let unwatched = site.beside("huge");
    let mut huge = Trace::small().begin(&unwatched);
    huge.append_until(huge.trace.at(50));
    huge.put(1 << 40, &[1; 8]);
    huge.declare((1 << 40) + 8);
    // A daemon that met it while it was small would have caught up once.
    fs::rename(unwatched, site.traces.join("huge")).unwrap();
    daemon.wait_for_trace("the huge one", |run| run["backlog_bytes"].as_u64() > Some(1 << 39));
    small.write(&site.path);
    daemon.ends(&small, "finished");
    assert_eq!(daemon.traces()[0]["caught_up"], false);
}

#[test]
fn memory_and_open_files_return_after_a_thousand_jobs() {
    let (site, trace) = (Site::new(), tiny());
    let daemon = site.watch("watch.linger = '0s'\nwatch.past_runs = 10");
    let run_jobs = |batches: std::ops::Range<u32>| {
        for batch in batches {
            let folder = site.traces.join(batch.to_string());
            fs::create_dir(&folder).unwrap();
            let pids = batch * 100 + 1..=batch * 100 + 100;
            pids.for_each(|pid| trace.with_pid(pid).write(&folder.join(pid.to_string())));
            wait_until("their ends", || {
                daemon.logs().matches("finished").count() == (batch as usize + 1) * 100
            });
            fs::remove_dir_all(folder).unwrap();
        }
    };
    assert_eq!(daemon.get("/healthz").status, 200);
    let (files, heap) = (open_files(&daemon), heap_kib(&daemon));
    run_jobs(0..3);
    // The allocator keeps pages that are partly in use. The runs take twice this.
    wait_until("the memory to be freed", || heap_kib(&daemon) < heap + 7000);
    let warm = heap_kib(&daemon);
    run_jobs(3..10);
    wait_until("the files to be closed", || open_files(&daemon) <= files);
    wait_until("under 4 KiB for each further job", || heap_kib(&daemon) < warm + 700 * 4);
    assert_eq!(site.run_folders().len(), 1000);
}

#[test]
#[ignore = "needs strace"]
fn two_thousand_old_folders_leave_the_daemon_quiet_and_alert() {
    let (site, trace) = (Site::new(), tiny());
    for number in 0..2000 {
        fs::create_dir(site.traces.join(number.to_string())).unwrap();
    }
    let watch = site.command("");
    let mut command = support::clean_command("strace");
    command.args(["-f", "--seccomp-bpf", "-e", "trace=statx", "-o"]).arg(site.beside("calls"));
    let daemon =
        Daemon::start(command.arg(watch.get_program()).args(watch.get_args()).arg(&site.traces));
    site.let_daemon_look(&daemon);
    let calls = || fs::read_to_string(site.beside("calls")).unwrap().matches("statx(").count();
    wait_until("the first look at each", || calls() > 2000);
    wait_until("four quiet seconds", || {
        let before = calls();
        std::thread::sleep(std::time::Duration::from_secs(4));
        calls() - before < 200
    });
    trace.write(&site.traces.join("1234/trace"));
    daemon.ends(&trace, "finished");
}

#[test]
fn traces_beyond_a_limit_are_counted_and_wait() {
    for (key, reason) in
        [("traces", "too_many_traces"), ("traces_per_user", "too_many_traces_of_user")]
    {
        let (site, trace) = (Site::new(), tiny());
        let daemon = site.watch(&format!("limits.{key} = 1"));
        let mut writer = trace.begin(&site.path);
        daemon.reads(writer.flush(60));
        trace.with_pid(1).write(&site.traces.join("second"));
        daemon.counts_refusals(reason, 1);
        daemon.wait_for_log(&format!("limits.{key}"));
        assert_eq!(daemon.traces().len(), 1);
        writer.finish();
        daemon.ends(&trace.with_pid(1), "finished");
    }
}

#[test]
fn workers_and_names_beyond_a_limit_are_counted() {
    let site = Site::new();
    let daemon = site.watch("[limits]\nworkers = 11\ntask_names = 2");
    Trace::recorded("1.4.7-simulated-gpus").write(&site.path);
    let run = daemon.wait_for_trace("its end", |run| run["status"] == "finished");
    assert_eq!(run["worker_details"].as_array().unwrap().len(), 11);
    assert_eq!(run["tasks"].as_object().unwrap().len(), 3);
    for anomaly in ["workers_over_limit", "task_names_over_limit"] {
        assert!(run["anomalies"][anomaly].as_u64() > Some(0), "{anomaly}");
    }
}
