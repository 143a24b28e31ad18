//! Seeded sequences of flushes, kills and damage around a trace that is being trimmed. Whatever
//! happens, the trace must give the totals of all that was flushed.

use std::fs;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::long_trace::{assert_same_totals, long_trace, summary_of, whole_summary};
use crate::recorder::{BUFFER_BYTES, Recorder, segments_in};
use support::site::{Following, Site};
use support::{Daemon, pj_dump};

const SERVICE: &str = "output.checkpoint_every = '400 kB'";

fn play(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let trace = long_trace(24_000);
    let recorder = Recorder::start(Site::new(), &["--keep", "4MB"]);
    let served = Site::new();
    // A service writes outputs beside a `run` only for a trace that is named.
    let serve = || Daemon::start(served.command(SERVICE).arg(&recorder.trace));
    let mut service = serve();
    let mut writer = trace.begin(&recorder.trace);
    service.reads(writer.flush(1));
    let run_dies_at = trace.at(random.usize(55..90));
    let mut run_lives = true;
    while writer.flushed < trace.len() {
        let further = trace.len().min(writer.flushed + random.usize(1..BUFFER_BYTES));
        if random.bool() {
            writer.append_until(random.usize(writer.flushed..=further));
        }
        writer.flush_until(further);
        if run_lives && further < run_dies_at {
            recorder.run.reads(&writer);
        }
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..150)));
        if run_lives && further >= run_dies_at {
            kill_with_its_children(&recorder.run);
            run_lives = false;
        }
        match random.u8(..10) {
            0..3 => {
                service.stop(
                    *random.choice(&[Signal::SIGKILL, Signal::SIGKILL, Signal::SIGTERM]).unwrap(),
                );
                if random.bool() {
                    spoil_a_checkpoint(&served, &mut random);
                }
                service = serve();
            }
            3 => assert_eq!(summary_of(&recorder.trace)["events"], trace.events_until(further)),
            _ => {}
        }
    }

    let whole = whole_summary(&trace);
    let summary = summary_of(&recorder.trace);
    assert!(summary["warnings"].to_string().contains("were dropped"));
    assert_same_totals(&summary, &whole);
    let run = service.wait_for_trace("the end", |run| run["output"]["state"] == "complete");
    assert_same_totals(&run, &whole);
    assert_eq!(served.run_folders().len(), 1);
    let latest = segments_in(&served.run_folders()[0]).pop().unwrap();
    assert!(pj_dump(&latest).contains("gemm"));
}

/// `run` observes from a process of its own, which need not be in its group.
pub fn kill_with_its_children(run: &Daemon) {
    let pid = run.pid();
    let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
    for child in children.split_whitespace() {
        let _ = nix::sys::signal::kill(Pid::from_raw(child.parse().unwrap()), Signal::SIGKILL);
    }
    let _ = killpg(Pid::from_raw(pid as i32), Signal::SIGKILL);
}

fn spoil_a_checkpoint(site: &Site, random: &mut fastrand::Rng) {
    let folder = site.run_folders()[0].join("checkpoints");
    let files: Vec<_> = folder.read_dir().into_iter().flatten().flatten().collect();
    if let Some(file) = random.choice(files) {
        let file = fs::File::options().write(true).open(file.path()).unwrap();
        file.set_len(random.u64(..=file.metadata().unwrap().len())).unwrap();
    }
}

#[test]
#[ignore = "needs pj_dump"]
fn with_trimming_and_sigkill() {
    let seeds = std::env::var("FXTAIL_SEEDS").map_or(1, |count| count.parse().unwrap());
    (1..=seeds).for_each(play);
}
