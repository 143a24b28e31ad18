//! What those who can see a job's processes add to its traces: how they ended, and where they hung.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::api::board::{Run, Status};
use crate::api::exit::Exit;
use crate::model::diagnosis::{Diagnosis, StackGroup};

/// A daemon may see any number of processes end. What it is told reaches their runs within seconds.
const MOST_PROCESSES: usize = 4096;
/// A signal to a whole job may kill a process just before `run` learns of it.
const SAME_MOMENT_SECONDS: f64 = 0.3;

/// A run's `first_time` and pid. It is of this host.
pub type RunOfProcess = (u64, u32);

pub enum Statement {
    /// Of the last run of a process.
    Exit(RunOfProcess, Exit),
    /// These replace all earlier ones.
    Stacks(BTreeMap<RunOfProcess, Vec<StackGroup>>),
    Command(CommandEnd),
}

/// The end of the command that a `run` has started.
#[derive(Clone)]
pub struct CommandEnd {
    pub exit: Exit,
    /// The Unix time of `exit.requested_by`.
    pub requested_at: Option<f64>,
    /// The command is one rank of its job, whatever programs it runs.
    pub is_rank: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Testimony {
    exits: BTreeMap<RunOfProcess, Exit>,
    stacks: BTreeMap<RunOfProcess, Vec<StackGroup>>,
}

impl Testimony {
    pub fn add_exit(&mut self, run: RunOfProcess, exit: Exit) {
        self.exits.insert(run, exit);
        if self.exits.len() > MOST_PROCESSES {
            self.exits.pop_first();
        }
    }

    pub fn set_stacks(&mut self, stacks: BTreeMap<RunOfProcess, Vec<StackGroup>>) {
        self.stacks = stacks;
    }

    /// Whether it has something that the run lacks.
    pub fn has_news_of(&self, run: &Run) -> bool {
        let exit = self.exits.get(&(run.first_time, run.pid));
        run.command_exit.is_none() && exit.is_some_and(|exit| run.exit.as_ref() != Some(exit))
    }

    pub fn add_to(&self, run: &mut Run) {
        let key = (run.first_time, run.pid);
        if let Some(stacks) = self.stacks.get(&key) {
            let ranks = Vec::from_iter(run.rank_in_job());
            let of_rank = |group: &StackGroup| StackGroup { ranks: ranks.clone(), ..group.clone() };
            run.set_stacks(Some(stacks.iter().map(of_rank).collect()));
        }
        if let Some(exit) = self.exits.get(&key) {
            run.exit = Some(exit.clone());
            drop_tuning_if_failed(run);
        }
    }
}

impl CommandEnd {
    /// `runs` are all that the command has made on this host.
    pub fn add_to(&self, runs: &mut [&mut Arc<Run>]) {
        // The status of a command that ran several processes, such as mpirun, tells of none of them.
        let is_own = self.is_rank || runs.windows(2).all(|pair| pair[0].pid == pair[1].pid);
        let last = runs.iter().map(|run| run.first_time).max().filter(|_| is_own);
        for run in runs {
            let run = Arc::make_mut(run);
            let is_last = Some(run.first_time) == last;
            run.exit = self.exit_of(run, is_last);
            run.command_exit = Some(self.exit.clone());
            run.awaits_command = false;
            drop_tuning_if_failed(run);
        }
    }

    fn exit_of(&self, run: &Run, is_commands_own: bool) -> Option<Exit> {
        let Exit { requested_by, is_at_limit, is_first_failure, .. } = self.exit.clone();
        let seen = run.exit.clone().unwrap_or_default();
        let was_there_at_request = match seen.time.zip(self.requested_at) {
            Some((gone, requested)) => gone + SAME_MOMENT_SECONDS >= requested,
            None => run.status != Status::Finished,
        };
        let own = match seen.is_known() {
            false if is_commands_own => return Some(self.exit.clone()),
            true if is_commands_own && seen.is_failure() => Exit { is_first_failure, ..seen },
            _ => seen,
        };
        let exit =
            if was_there_at_request { Exit { requested_by, is_at_limit, ..own } } else { own };
        (exit != Exit::default()).then_some(exit)
    }
}

impl Run {
    /// Takes all that no trace tells of the run's end from another reading of the same run.
    pub fn take_end_from(&mut self, other: &Run) {
        self.exit.clone_from(&other.exit);
        self.command_exit.clone_from(&other.command_exit);
        self.awaits_command = other.awaits_command;
        self.set_stacks(other.stacks.clone());
        drop_tuning_if_failed(self);
    }

    fn set_stacks(&mut self, stacks: Option<Vec<StackGroup>>) {
        for hang in self.snapshot.diagnoses.iter_mut().filter(|it| it.critical) {
            hang.stacks = stacks.clone().unwrap_or_default();
        }
        self.stacks = stacks;
    }
}

/// StarPU may have shut down cleanly before the failure, so the trace alone gives advice.
fn drop_tuning_if_failed(run: &mut Run) {
    if run.exit.as_ref().is_some_and(Exit::is_failure) {
        drop_tuning(run);
    }
}

/// A run that has died has no time left, and needs to know why and not how to be faster.
pub fn drop_tuning(run: &mut Run) {
    let figures = &mut run.snapshot;
    (figures.remaining_seconds, figures.forecast) = (None, None);
    figures.diagnoses.iter_mut().for_each(Diagnosis::drop_tuning_advice);
}
