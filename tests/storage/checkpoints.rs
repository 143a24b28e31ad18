//! A daemon that starts again goes on from a checkpoint, or falls back.

use std::fs;
use std::path::PathBuf;

use nix::sys::signal::Signal;

use crate::long_trace::{assert_same_totals, bytes_read_by, long_trace, whole_summary};
use support::site::{Following, Site, assert_holds, folder_of, paje_of};
use support::trace::{Trace, Writer};
use support::{Daemon, wait_until};

const OFTEN: &str = "output.checkpoint_every = '500 kB'";

struct Interrupted {
    site: Site,
    writer: Writer,
    paje: PathBuf,
    /// In the order of their positions.
    checkpoints: Vec<PathBuf>,
}

/// A run of 4.5 MB, whose daemon was killed near its end.
fn interrupted(config: &str) -> Interrupted {
    let site = Site::new();
    let mut daemon = site.watch(config);
    let mut writer = long_trace(10_000).begin(&site.path);
    let run = daemon.reads(writer.flush(95));
    let checkpoints = || {
        let files = folder_of(&run).join("checkpoints").read_dir().into_iter().flatten().flatten();
        let mut found: Vec<(usize, PathBuf)> = files
            .filter_map(|it| Some((it.file_name().to_str()?.parse().ok()?, it.path())))
            .collect();
        found.sort();
        found
    };
    wait_until("a late checkpoint", || {
        let found = checkpoints();
        found.len() <= 3 && found.last().is_some_and(|(at, _)| at + 550_000 > writer.flushed)
    });
    daemon.stop(Signal::SIGKILL);
    let checkpoints = checkpoints().into_iter().map(|(_, path)| path).collect();
    Interrupted { site, writer, paje: paje_of(&run), checkpoints }
}

impl Interrupted {
    /// Has a new daemon finish the run. Returns it, and the share of the trace that it read.
    fn finish(&mut self, config: &str) -> (Daemon, f64) {
        self.writer.finish();
        let trace = &self.writer.trace;
        let daemon = self.site.watch(config);
        let run = daemon.ends(trace, "finished");
        let share = bytes_read_by(daemon.pid()) as f64 / trace.len() as f64;
        assert_same_totals(&run, &whole_summary(trace));
        assert_eq!(self.site.run_folders().len(), 1);
        (daemon, share)
    }
}

#[test]
fn a_restart_reads_only_what_follows_the_latest_checkpoint() {
    let (daemon, share) = interrupted(OFTEN).finish(OFTEN);
    assert!(share < 0.6, "{share}");
    assert!(!daemon.logs().contains("WARN"), "{}", daemon.logs());
}

#[test]
fn a_damaged_checkpoint_falls_back_to_an_older_one_and_then_to_the_trace() {
    for spoils_all in [false, true] {
        let mut run = interrupted(OFTEN);
        let spoilt = if spoils_all { 0 } else { run.checkpoints.len() - 1 };
        for (index, path) in run.checkpoints.iter().enumerate().skip(spoilt) {
            let mut bytes = fs::read(path).unwrap();
            let middle = bytes.len() / 2;
            match index % 3 {
                0 => bytes.truncate(middle),
                1 => bytes[18] = 9,
                _ => bytes[middle] ^= 1,
            }
            fs::write(path, bytes).unwrap();
        }
        let (daemon, share) = run.finish(OFTEN);
        assert_eq!(share > 1.0, spoils_all, "{share}");
        assert!(daemon.logs().contains("is not used: a damaged checkpoint"), "{}", daemon.logs());
    }
}

#[test]
fn a_checkpoint_that_the_paje_file_does_not_reach_is_passed_over() {
    let mut run = interrupted(OFTEN);
    // So a crash of the node can leave it.
    let paje = fs::File::options().write(true).open(&run.paje).unwrap();
    paje.set_len(paje.metadata().unwrap().len() / 2).unwrap();
    run.finish(OFTEN);
}

#[test]
fn a_paje_file_that_was_off_is_written_from_the_start() {
    interrupted(&format!("{OFTEN}\noutput.paje = false")).finish(OFTEN);
}

#[test]
fn a_capped_or_held_up_paje_file_does_not_make_a_restart_read_all_again() {
    for (limit, state) in
        [("max_size = '100 kB'", "size_cap"), ("min_free = '1000 PB'", "disk_full")]
    {
        let config = format!("{OFTEN}\noutput.{limit}");
        let mut run = interrupted(if state == "size_cap" { &config } else { OFTEN });
        run.writer.finish();
        let daemon = run.site.watch(&config);
        let found = daemon.wait_for_trace(state, |found| {
            found["status"] == "finished" && found["output"]["state"] == state
        });
        assert_eq!(found["tasks_executed"], 10_000);
        assert!(bytes_read_by(daemon.pid()) < run.writer.trace.len() * 2 / 3);
    }
}

#[test]
fn a_checkpoint_of_records_that_were_written_again_is_not_believed() {
    let mut run = interrupted("output.checkpoint_every = '1 B'");
    let trace = &run.writer.trace;
    // The same run, with other names for its tasks from the middle on.
    let mut other = trace.cut(trace.len());
    for at in trace.len() / 2..trace.len() - 4 {
        if other.records[at..].starts_with(b"gemm") {
            other.records[at..at + 4].copy_from_slice(b"GEMM");
        }
    }
    let last_name = other.records[..run.writer.flushed].windows(4).rposition(|it| it == b"cpu0");
    other.records[last_name.unwrap()] = b'C';
    run.writer = other.begin(&run.site.path);
    run.writer.flush_until(run.writer.trace.len());
    let daemon = run.site.watch("");
    daemon.wait_for_log("written again");
    daemon.ends(&other, "finished");
}

#[test]
fn a_clean_stop_saves_a_checkpoint() {
    let (site, trace) = (Site::new(), Trace::small());
    let mut daemon = site.watch("output.checkpoint_every = '1 GB'");
    let mut writer = trace.begin(&site.path);
    let run = daemon.reads(writer.flush(50));
    daemon.stop(Signal::SIGTERM);
    assert!(folder_of(&run).join(format!("checkpoints/{}", writer.flushed)).exists());
}

#[test]
fn a_second_folder_is_resumed_after_the_first_was_removed() {
    let (site, trace) = (Site::new(), Trace::small());
    let mut writer = trace.begin(&site.path);
    writer.flush(50);
    let [first, second] = ["watch.layout = '1.4'", ""].map(|config| {
        let mut daemon = Daemon::start(site.command(config).arg(&site.path));
        let run = daemon.reads(&writer);
        daemon.stop(Signal::SIGTERM);
        run
    });
    fs::remove_dir_all(folder_of(&first)).unwrap();
    let _ = fs::remove_file(site.output.join(format!(".watching-{}", hostname())));
    writer.finish();
    assert_eq!(folder_of(&site.watch("").ends(&trace, "finished")), folder_of(&second));
}

fn hostname() -> String {
    nix::unistd::gethostname().unwrap().to_string_lossy().into()
}

#[test]
fn the_perfetto_file_grows_and_goes_on_from_a_checkpoint_too() {
    let config = format!("{OFTEN}\noutput.perfetto = true");
    let mut run = interrupted(&config);
    let file = run.paje.with_file_name("trace.pftrace");
    let so_far = fs::read(&file).unwrap();
    let (_daemon, share) = run.finish(&config);
    let other = Site::new();
    let unbroken = Daemon::start(other.command("").arg("--perfetto").arg(&run.site.path));
    let unbroken = unbroken.ends(&run.writer.trace, "finished");
    let whole = fs::read(folder_of(&unbroken).join("trace.pftrace")).unwrap();
    assert!(share < 1.0, "{share}");
    assert!(so_far.len() > whole.len() / 2, "{} of {}", so_far.len(), whole.len());
    assert_holds(&file, &whole);
}
