//! Brings what `run` and the copier tell to the runs. Those that go on take it with their next view.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Engine, Subject, TaskOutcome};
use crate::api::board::Run;
use crate::job::testimony::Statement;
use crate::store::result::RunResult;

/// The results that are to be amended. One task at a time saves the latest state of each, so that
/// no earlier one overwrites it.
#[derive(Default)]
pub(super) struct Amendments {
    unsaved: Mutex<BTreeMap<String, Arc<Run>>>,
    turn: Mutex<()>,
}

impl Engine {
    pub(super) fn hear(&mut self, statement: Statement) {
        let testimony = &self.context.config.testimony;
        match statement {
            Statement::Exit(run, exit) => testimony.lock().add_exit(run, exit),
            Statement::Stacks(stacks) => testimony.lock().set_stacks(stacks),
            Statement::Command(end) => self.command_end = Some(end),
        }
        self.amend_ended_runs();
    }

    /// A process may fail long after StarPU's shutdown.
    fn amend_ended_runs(&mut self) {
        let testimony = self.context.config.testimony.lock();
        let outdated = self.ended_runs.views_mut().filter(|run| testimony.has_news_of(run));
        let amend = |run: &mut Arc<Run>| {
            testimony.add_to(Arc::make_mut(run));
            run.clone()
        };
        let amended = outdated.map(amend).collect();
        drop(testimony);
        self.save_amended(amended);
    }

    /// Its exit may have been told just after its last result was saved.
    pub(super) fn amend_retiring_run(&mut self, run: &mut Arc<Run>) {
        self.context.config.testimony.lock().add_to(Arc::make_mut(run));
        self.save_amended(Vec::from_iter(run.exit.is_some().then(|| run.clone())));
    }

    /// For when all the command's runs have ended.
    pub(super) fn add_command_end(&mut self) {
        let Some(end) = self.command_end.take() else { return };
        let mut runs: Vec<_> = self.ended_runs.views_mut().collect();
        end.add_to(&mut runs);
        let amended = runs.into_iter().map(|run| run.clone()).collect();
        self.save_amended(amended);
    }

    fn save_amended(&mut self, runs: Vec<Arc<Run>>) {
        if runs.is_empty() {
            return;
        }
        self.publisher.is_outdated = true;
        if self.context.config.output.results {
            let amendments = self.amendments.clone();
            amendments.unsaved.lock().extend(runs.into_iter().map(|run| (run.id.clone(), run)));
            self.pool.submit(Subject::Closing, None, move |_| {
                let _turn = amendments.turn.lock();
                let latest = std::mem::take(&mut *amendments.unsaved.lock());
                latest.values().for_each(|run| RunResult::amend(run));
                TaskOutcome::Closed
            });
        }
    }
}
