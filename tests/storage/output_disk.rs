//! An output disk that is small, read-only or frozen.

use std::time::Duration;

use crate::long_trace::{bytes_read_by, long_trace};
use crate::mounts::Disk;
use support::site::{Following, Site, paje_of};
use support::trace::Trace;
use support::{Daemon, wait_until};

#[test]
#[ignore = "needs root"]
fn as_root_the_paje_file_takes_a_quarter_of_the_free_room_unless_configured() {
    let (site, trace) = (Site::new(), Trace::recorded("1.4.7-simulated-gpus"));
    let _disk = Disk::in_memory(&site.output, 8);
    // The room is measured once there is any.
    let ballast = site.output.join("ballast");
    std::fs::write(&ballast, vec![1; 7900 << 10]).unwrap();
    trace.write(&site.path);
    let daemon = Daemon::start(site.command("").arg(&site.path));
    daemon.wait_for_trace("the full disk", |run| run["output"]["state"] == "disk_full");
    std::fs::remove_file(ballast).unwrap();
    let run = daemon.wait_for_trace("the cap", |run| {
        run["status"] == "finished" && run["output"]["state"] == "size_cap"
    });
    let length = paje_of(&run).metadata().unwrap().len();
    // A tenth of that quarter is left to the results.
    assert!((1_700_000..=(2 << 20) / 10 * 9).contains(&length), "{length}");
    daemon.wait_for_log("a quarter of the free room");
    drop(daemon);
    Daemon::start(site.command("output.max_size = '7 MB'").arg(&site.path))
        .ends(&trace, "finished");
}

#[test]
#[ignore = "needs root"]
fn as_root_a_trace_is_read_once_while_its_output_cannot_be_opened() {
    let (site, trace) = (Site::new(), long_trace(10_000));
    let disk = Disk::in_memory(&site.output, 100);
    let daemon = site.watch("");
    wait_until("the daemon's mark", || site.output.read_dir().unwrap().count() > 0);
    disk.remount("bind,ro");
    trace.write(&site.path);
    daemon.wait_for_trace("the figures", |run| {
        run["status"] == "finished" && run["output"]["state"] == "failed"
    });
    // This spans two more attempts.
    std::thread::sleep(Duration::from_millis(3500));
    assert!(bytes_read_by(daemon.pid()) < trace.len() * 3 / 2);
    disk.remount("bind,rw");
    daemon.ends(&trace, "finished");
}

#[test]
#[ignore = "needs root, and loop devices"]
fn as_root_a_frozen_output_disk_stalls_no_figures_and_loses_no_line() {
    let site = Site::new();
    let (long, short) = (long_trace(14_000), Trace::small().with_pid(7));
    let disk = Disk::on_image(&site.output);
    let daemon = site.watch("output.checkpoint_every = '500 kB'");
    let mut writer = long.begin(&site.path);
    daemon.reads(writer.flush(20));

    let frozen = disk.freeze();
    daemon.reads(writer.flush(90));
    short.write(&site.traces.join("short"));
    daemon.wait_for_trace("its end", |run| short.is(run) && run["status"] == "finished");
    for trace in [&long, &short] {
        let is_stalled =
            |run: &serde_json::Value| trace.is(run) && run["output"]["state"] == "stalled";
        let run = daemon.wait_for_trace("the stall", is_stalled);
        assert!(run["warnings"].to_string().contains("the output disk does not answer"), "{run}");
    }
    daemon.wait_for_log("the output disk does not answer");
    assert!(daemon.get("/metrics").body.contains("stalled"));

    drop(frozen);
    writer.finish();
    for trace in [&long, &short] {
        assert_eq!(daemon.ends(trace, "finished")["warnings"], serde_json::json!([]));
    }
}
