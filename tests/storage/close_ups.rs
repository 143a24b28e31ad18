//! Zooming into a finished run reads its single tasks from the nearest checkpoint.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use crate::long_trace::{bytes_read_by, long_trace};
use crate::trimming::trimmed;
use support::Daemon;
use support::site::{Site, folder_of};

fn open(folder: &Path) -> Daemon {
    let daemon = Daemon::start(Daemon::command("open").arg(folder));
    daemon.wait_for_trace("the result", |run| run["status"] == "finished");
    daemon
}

/// Zooms in on a task. Returns how detailed the view comes to be, and what is found there.
fn zoom_in(daemon: &Daemon, job: u64) -> (Value, Value) {
    let start = job as f64 / 1000.0;
    let mut socket = daemon.websocket();
    let view = json!({
        "type": "view", "request": 1, "trace": daemon.traces()[0]["id"],
        "end_seconds": start + 0.01, "span_seconds": 0.02, "columns": 1000,
    });
    socket.0.send(Message::text(view.to_string())).unwrap();
    let is_settled = |view: &Value| view["request"] == 1 && view["detail"]["state"] != "reading";
    let detail = socket.wait_for("the close-up", is_settled)["detail"].take();
    let inspect = json!({
        "type": "inspect", "request": 2, "lane": {"worker": job % 2},
        "start_seconds": start + 0.0004, "end_seconds": start + 0.0006,
    });
    socket.0.send(Message::text(inspect.to_string())).unwrap();
    (detail, socket.wait_for("the task", |message| message["request"] == 2)["found"].take())
}

#[test]
fn an_old_part_of_a_result_shows_single_tasks_while_its_trace_is_there() {
    let (site, trace) = (Site::new(), long_trace(16_000));
    trace.write(&site.path);
    // With so little memory, the timeline merges all but the latest tasks.
    let config = "limits.memory = '1 MB'\noutput = { checkpoint_every = '1 MB', paje = false }";
    let mut service = Daemon::start(site.command(config).arg(&site.path));
    service.wait_for_log("finished, after");
    let folder = folder_of(&service.traces()[0]).to_owned();
    service.stop(Signal::SIGTERM);
    let checkpoints = folder.join("checkpoints").read_dir().unwrap().flatten();
    let positions =
        checkpoints.map(|it| it.file_name().to_str().unwrap().parse::<usize>().unwrap());
    let first = positions.min().unwrap();
    let job = (first * 16_000 / trace.len() + 200) as u64;

    // Only a checkpoint can tell of the workers now.
    let mut blanked = trace.cut(trace.len());
    blanked.records[trace.at(0) + 40..first - 1000].fill(0xff);
    blanked.write(&site.path);
    let daemon = open(&folder);
    // Opening reads the trace once, for the job's prediction.
    let at_start = bytes_read_by(daemon.pid());
    assert!(at_start < trace.len() + trace.len() / 2);
    let (detail, found) = zoom_in(&daemon, job);
    assert!(detail["state"] == "full" && found["job"] == job, "{detail} {found}");
    assert!(bytes_read_by(daemon.pid()) - at_start < trace.len() / 2);

    std::fs::remove_file(&site.path).unwrap();
    assert_eq!(zoom_in(&open(&folder), job).0["state"], "merged");
}

#[test]
fn the_dropped_part_of_a_trimmed_trace_says_why_it_stays_coarse() {
    let (recorder, ..) = trimmed();
    let daemon = open(&recorder.site.run_folders()[0]);
    let cut = daemon.traces()[0]["storage"]["dropped_seconds"].as_f64().unwrap();
    // The second view lies across the cut. Each task takes a millisecond.
    for job in [500, (cut * 1000.0) as u64 - 3] {
        let (detail, found) = zoom_in(&daemon, job);
        let is_explained =
            detail["reason"].as_str().is_some_and(|why| why.contains("were dropped"));
        assert!(is_explained || (job > 500 && found["job"] == job), "{detail} {found}");
        assert!(found["count"].as_u64() > Some(0), "the worker is drawn idle: {found}");
    }
}

#[test]
fn a_close_up_has_the_names_that_the_result_was_made_with() {
    let mut recorded = support::synthetic::Trace::new();
    for worker in 0..2 {
        recorded.worker(0x100, worker, true);
    }
    for job in 1..=16_000 {
        let name = format!("gemm({job})");
        recorded.at(job).submit(job).start(job, job % 2, &name).at(job + 1).end(job, job % 2);
    }
    for thread in [1000, 1001] {
        recorded.add(0x5116, &[thread]).add(0x5117, &[0x100, thread]);
    }
    let (site, mut trace) = (Site::new(), long_trace(0));
    trace.records = recorded.records;
    trace.write(&site.path);
    let config = "limits.memory = '1 MB'\nwatch.group_names = true\noutput.paje = false";
    let mut service = Daemon::start(site.command(config).arg(&site.path));
    service.wait_for_log("finished, after");
    let folder = folder_of(&service.traces()[0]).to_owned();
    service.stop(Signal::SIGTERM);

    let (detail, found) = zoom_in(&open(&folder), 3000);
    assert_eq!(
        (&detail["state"], &found["job"], &found["name"]),
        (&json!("full"), &json!(3000), &json!("gemm"))
    );
    fs::remove_file(&site.path).unwrap();
    assert_eq!(zoom_in(&open(&folder), 3000).0["state"], "merged", "it needed no close-up");
}

/// The folder of a run whose timeline has merged all but the latest tasks.
fn coarse_result(site: &Site) -> PathBuf {
    long_trace(16_000).write(&site.path);
    let config = "limits.memory = '1 MB'\noutput.paje = false";
    let mut service = Daemon::start(site.command(config).arg(&site.path));
    service.wait_for_log("finished, after");
    let folder = folder_of(&service.traces()[0]).to_owned();
    service.stop(Signal::SIGTERM);
    folder
}

#[test]
#[ignore = "needs root"]
fn as_root_a_close_up_opens_no_pipe_and_follows_no_other_users_link() {
    let site = Site::new();
    let daemon = open(&coarse_result(&site));
    let moved = site.beside("moved");
    fs::rename(&site.path, &moved).unwrap();
    std::os::unix::fs::symlink(&moved, &site.path).unwrap();
    assert_eq!(zoom_in(&daemon, 3000).0["state"], "full");

    std::os::unix::fs::lchown(&site.path, Some(4711), None).unwrap();
    assert_eq!(zoom_in(&daemon, 3000).0["state"], "merged");
    fs::remove_file(&site.path).unwrap();
    nix::unistd::mkfifo(&site.path, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let detail = zoom_in(&daemon, 3000).0;
    assert!(detail["reason"].as_str().unwrap().ends_with("no longer holds this run"), "{detail}");
}

#[test]
fn a_close_up_unpacks_no_trace_that_needs_a_huge_window() {
    let site = Site::new();
    let daemon = open(&coarse_result(&site));
    let plain = fs::read(&site.path).unwrap();
    for (window_log, state) in [(27, "full"), (31, "merged")] {
        let mut packer = zstd::Encoder::new(fs::File::create(&site.path).unwrap(), 1).unwrap();
        packer.window_log(window_log).unwrap();
        packer.write_all(&plain).unwrap();
        packer.finish().unwrap();
        let detail = zoom_in(&daemon, 3000).0;
        assert_eq!(detail["state"], state, "{detail}");
        assert!(state == "full" || detail["reason"].to_string().contains("memory"), "{detail}");
    }
}
