//! Says when a job begins and ceases to hang and where its threads are, and acts on `--on-hang` and `--end-after-hang`.
//!
//! A hang is a critical diagnosis of a whole job. `check` is called about twice a second.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::Pid;

use super::assignment::{Assignment, ObserverState};
use super::notices::say;
use crate::api::board::{Board, Run, Status};
use crate::api::job::Job;
use crate::api::severity::Severity;
use crate::copier::descendants;
use crate::daemon::Daemon;
use crate::job::stack_lines;
use crate::model::diagnosis::{Diagnosis, WaitKind};
use crate::os::environment::variable;
use crate::os::host;
use crate::os::timeouts;
use crate::text::{duration, printable};

/// A diagnosis can lapse for a moment, as when a rank's figures come late. That is the same hang.
const LAPSE: Duration = Duration::from_secs(2);

pub struct Hangs<'a> {
    assignment: &'a Assignment,
    daemon: Option<&'a Daemon>,
    shared: &'a ObserverState,
    /// By the job's id.
    current: BTreeMap<String, Hang>,
    /// The `--on-hang` commands that are running, and since when.
    commands: Vec<(Child, Instant)>,
    checked: Instant,
    has_ended_job: bool,
    /// How many hangs there have been.
    count: u64,
}

struct Hang {
    /// Since it was first told of, without the time for which the job was stopped or not seen.
    lasted: Duration,
    last_seen: Instant,
    /// Until its stacks have been printed: when they were asked for.
    awaits_stacks: Option<Instant>,
    had_all_stacks: bool,
    /// That of `--on-hang`. It waits for the stacks, since it may start a debugger.
    command: Option<Command>,
}

impl<'a> Hangs<'a> {
    pub fn new(
        assignment: &'a Assignment,
        daemon: Option<&'a Daemon>,
        shared: &'a ObserverState,
    ) -> Self {
        Hangs {
            assignment,
            daemon,
            shared,
            current: BTreeMap::new(),
            commands: Vec::new(),
            checked: Instant::now(),
            has_ended_job: false,
            count: 0,
        }
    }

    /// `board` has this `run`'s own processes, and `jobs` may know of others.
    pub fn check(&mut self, jobs: &[Job], board: &Board, copy_buffers: &dyn Fn()) {
        // We may have been stopped along with the job.
        let step = self.checked.elapsed().min(LAPSE);
        self.checked = Instant::now();
        self.reap_commands();
        self.current.retain(|id, _| jobs.iter().any(|job| job.id == *id));
        for job in jobs {
            let runs = board.runs.iter().map(|run| &**run);
            let runs: Vec<_> = runs.filter(|run| run.job_key() == job.key()).collect();
            self.check_job(job, &runs, step);
        }
        let is_command_busy =
            self.commands.iter().any(|(_, at)| at.elapsed() < timeouts::ON_HANG_COMMAND);
        if let Some(patience) = self.assignment.options.end_after_hang
            && self.current.values().any(|it| {
                it.lasted >= patience && it.last_seen >= self.checked && it.awaits_stacks.is_none()
            })
            && !is_command_busy
            && !self.has_ended_job
        {
            copy_buffers();
            self.end_job(patience);
        }
    }

    fn check_job(&mut self, job: &Job, runs: &[&Run], step: Duration) {
        let is_finished = runs.iter().all(|run| run.status == Status::Finished);
        // Nothing new is known of a job that is stopped, perhaps by a debugger.
        // Nor is a hang over because a rank has died, or has gone out of sight.
        let is_cut_off = matches!(job.severity, Severity::Aborted | Severity::Stale);
        if !is_finished
            && (is_cut_off && job.diagnoses.iter().all(|it| !it.critical)
                || !runs.iter().any(|run| run.live))
        {
            return;
        }
        let diagnosis =
            job.diagnoses.iter().find(|it| it.critical && !may_wait_for_unseen(job, it));
        match (diagnosis, self.current.get_mut(&job.id)) {
            (Some(diagnosis), Some(hang)) => {
                hang.lasted += step;
                hang.last_seen = Instant::now();
                let lacks_stacks = |run: &Run| {
                    run.job_key() == job.key() && !run.status.has_ended() && run.stacks.is_none()
                };
                let gathered =
                    self.daemon.map(|it| it.server().gathered_runs()).unwrap_or_default();
                // The job is judged a moment after its runs have reported.
                let has_all = !runs
                    .iter()
                    .copied()
                    .chain(gathered.iter().map(|run| &**run))
                    .any(lacks_stacks);
                let is_due = std::mem::replace(&mut hang.had_all_stacks, has_all);
                if hang
                    .awaits_stacks
                    .take_if(|since| is_due || since.elapsed() > timeouts::HANG_STACKS)
                    .is_some()
                {
                    say_stacks(diagnosis);
                    self.commands.extend(hang.command.take().and_then(start));
                }
            }
            (Some(diagnosis), None) => {
                let now = Instant::now();
                let hang = Hang {
                    lasted: Duration::ZERO,
                    last_seen: now,
                    awaits_stacks: Some(now),
                    had_all_stacks: false,
                    command: self.command_for(job, diagnosis, runs),
                };
                self.current.insert(job.id.clone(), hang);
                say(&format!("{} the job hangs: {}", timestamp(), printable(&diagnosis.message)));
                self.count += 1;
                self.daemon.iter().for_each(|daemon| daemon.server().tell_hang(self.count));
            }
            (None, Some(hang)) if is_finished || hang.last_seen.elapsed() > LAPSE => {
                say(&format!("{} the hang is over, and the job has gone on", timestamp()));
                self.commands.extend(hang.command.take().and_then(start));
                self.current.remove(&job.id);
                if self.current.is_empty() {
                    self.daemon.iter().for_each(|daemon| daemon.server().tell_hang(0));
                }
            }
            (None, _) => {}
        }
    }

    /// Names from a trace may hold anything, so they never pass through the command line.
    fn command_for(&self, job: &Job, diagnosis: &Diagnosis, runs: &[&Run]) -> Option<Command> {
        let script = self.assignment.options.on_hang.as_ref()?;
        let root = diagnosis.waits_for.clone().unwrap_or_default();
        let rank = root.rank.or(job.culprit_rank).map(|rank| rank.to_string());
        let pids: Vec<_> = runs.iter().filter(|it| it.live).map(|it| it.pid.to_string()).collect();
        let output = self.daemon.map(|daemon| daemon.output_dir().display().to_string());
        let facts = [
            ("JOB", job.id.clone()),
            ("NAME", diagnosis.name.to_string()),
            ("KIND", root.kind.to_string()),
            ("MESSAGE", diagnosis.message.clone()),
            ("TASK", root.task.unwrap_or_default()),
            ("RANK", rank.unwrap_or_default()),
            ("HOST", host::name().into()),
            ("PIDS", pids.join(" ")),
            ("URL", self.daemon.map(Daemon::url).unwrap_or_default()),
            ("OUTPUT", output.unwrap_or_default()),
        ];
        let mut command = Command::new("/bin/sh");
        command.arg("-c").arg(script).stdin(Stdio::null()).stdout(std::io::stderr());
        for (name, value) in facts {
            command.env(format!("FXTAIL_HANG_{name}"), &*printable(&value));
        }
        // SAFETY: The call is async-signal-safe.
        unsafe { command.pre_exec(|| Ok(SigSet::empty().thread_set_mask()?)) };
        Some(command)
    }

    fn reap_commands(&mut self) {
        self.commands.retain_mut(|(child, _)| {
            let Ok(Some(status)) = child.try_wait() else { return true };
            if !status.success() {
                say(&format!("the --on-hang command has failed ({status})"));
            }
            false
        });
    }

    /// Signals every process of the job, as a batch system does at the time limit.
    fn end_job(&mut self, patience: Duration) {
        self.has_ended_job = true;
        self.shared.note_request(Signal::SIGTERM);
        say(&format!(
            "{} the hang has lasted {}, so --end-after-hang sends the job SIGTERM",
            timestamp(),
            duration(patience.as_secs_f64())
        ));
        if self.cancel_step() {
            return;
        }
        let job = self.assignment.job;
        let others = descendants(job.as_raw() as u32).into_iter();
        for pid in [job].into_iter().chain(others.map(|it| Pid::from_raw(it.pid as i32))) {
            let _ = kill(pid, Signal::SIGTERM);
        }
    }

    /// mpirun ends the other ranks when ours dies, and srun does not. Returns whether Slurm signals.
    fn cancel_step(&self) -> bool {
        let (Some(mut step), Some(number)) = (variable("SLURM_JOB_ID"), variable("SLURM_STEP_ID"))
        else {
            return false;
        };
        step.extend([".".as_ref(), &*number]);
        let launch = &self.assignment.launch;
        let is_step = launch.ranks > Some(1) && launch.id.starts_with(&*step.to_string_lossy());
        let mut scancel = Command::new("scancel");
        is_step && scancel.arg("--signal=TERM").arg(step).status().is_ok_and(|it| it.success())
    }
}

fn start(mut command: Command) -> Option<(Child, Instant)> {
    let failed = |error: &_| say(&format!("the --on-hang command cannot be started: {error}"));
    Some((command.spawn().inspect_err(failed).ok()?, Instant::now()))
}

fn say_stacks(hang: &Diagnosis) {
    match stack_lines(&hang.stacks) {
        lines if lines.is_empty() => {
            say("its stacks cannot be taken: a debugger has it, or the system forbids that")
        }
        lines => say(&format!("where its threads are, the rarest first:\n{}", lines.join("\n"))),
    }
}

/// A rank that is out of our sight may well be at work, and send the message later.
fn may_wait_for_unseen(job: &Job, diagnosis: &Diagnosis) -> bool {
    let kind = diagnosis.waits_for.as_ref().map(|root| root.kind);
    !job.missing_ranks.is_empty() && kind == Some(WaitKind::Message)
}

/// A job's output is read long afterwards.
fn timestamp() -> impl std::fmt::Display {
    humantime::format_rfc3339_seconds(std::time::SystemTime::now())
}
