//! Seeded sequences of what can happen to a folder, against a model of what must come of them.

use std::fs;
use std::path::PathBuf;

use nix::sys::signal::Signal;

use support::site::{Following, Site, assert_holds};
use support::trace::{Trace, Writer};
use support::{Daemon, wait_until};

const STEPS: usize = 60;
const MOST_AT_ONCE: usize = 4;

struct Job {
    writer: Writer,
    path: PathBuf,
}

struct World {
    site: Site,
    config: &'static str,
    daemon: Daemon,
    random: fastrand::Rng,
    jobs: Vec<Job>,
    /// The model: each run that is over, with the records that its Paje file must show.
    over: Vec<Trace>,
    names: u32,
}

impl World {
    fn new_path(&mut self) -> PathBuf {
        self.names += 1;
        self.site.traces.join(self.names.to_string())
    }

    fn start(&mut self, trace: &Trace, path: PathBuf) {
        self.names += 1;
        let mut writer = trace.with_pid(self.names).begin(&path);
        // A run that no daemon has seen is an old trace to the next.
        self.daemon.reads(writer.flush(5));
        self.jobs.push(Job { writer, path });
    }

    /// What the daemon has not read when a file is overwritten, nobody can give back.
    fn cut_off(&mut self, mut job: Job, destroy: impl FnOnce(&mut World, PathBuf)) {
        self.daemon.reads(job.writer.flush_until(job.writer.flushed));
        let trace = job.writer.trace.cut(job.writer.flushed);
        destroy(self, job.path);
        self.daemon.ends(&trace, "aborted");
        self.over.push(trace);
    }

    fn step(&mut self, trace: &Trace) {
        if self.jobs.is_empty() || (self.jobs.len() < MOST_AT_ONCE && self.random.u8(..5) == 0) {
            let path = self.new_path();
            return self.start(trace, path);
        }
        let mut job = self.jobs.swap_remove(self.random.usize(..self.jobs.len()));
        let (flushed, writer) = (job.writer.flushed, &mut job.writer);
        let further = self.random.usize(flushed..=flushed.max(trace.at(90)));
        match self.random.u8(..24) {
            0..6 => drop(writer.flush_until(further)),
            6..8 => writer.append_until(further),
            8..11 => {
                writer.put(flushed, &vec![0; further - flushed]);
                writer.declare(further);
                self.pause();
                writer.flush_until(further);
            }
            11..13 => {
                let mut again = writer.trace.begin(&job.path);
                self.pause();
                again.flush_until(further);
                *writer = again;
            }
            13..16 => {
                let path = self.new_path();
                fs::rename(std::mem::replace(&mut job.path, path), &job.path).unwrap();
            }
            16..19 => {
                self.daemon.stop(*self.random.choice(&[Signal::SIGKILL, Signal::SIGTERM]).unwrap());
                self.daemon = self.site.watch(self.config);
            }
            19..21 => return self.cut_off(job, |world, path| world.start(trace, path)),
            21 => return self.cut_off(job, |_, path| fs::remove_file(path).unwrap()),
            _ => return self.finish(job),
        }
        self.jobs.push(job);
        self.pause();
    }

    fn finish(&mut self, mut job: Job) {
        job.writer.finish();
        self.over.push(job.writer.trace);
    }

    fn pause(&mut self) {
        std::thread::sleep(std::time::Duration::from_millis(self.random.u64(..120)));
    }
}

fn play(seed: u64, config: &'static str) {
    let (site, trace, random) = (Site::new(), Trace::small(), fastrand::Rng::with_seed(seed));
    let daemon = site.watch(config);
    let mut world =
        World { site, config, daemon, random, jobs: Vec::new(), over: Vec::new(), names: 0 };
    (0..STEPS).for_each(|_| world.step(&trace));
    while let Some(job) = world.jobs.pop() {
        world.finish(job);
    }
    for run in &world.over {
        let is_its =
            |folder: &PathBuf| folder.to_str().unwrap().contains(&format!("-node1-{}-", run.pid()));
        let paje = world.site.run_folders().into_iter().find(is_its).unwrap().join("paje.trace");
        wait_until("the last lines", || paje.metadata().unwrap().len() >= run.paje().len() as u64);
        assert_holds(&paje, run.paje());
    }
    assert_eq!(world.site.run_folders().len(), world.over.len());
}

#[test]
fn with_events() {
    play(1, "");
}

#[test]
fn with_polling_alone() {
    play(2, "[watch]\nnotify = false\npoll_interval = '50ms'");
}
