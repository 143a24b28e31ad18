//! Takes the stacks of this `run`'s processes once for each hang.

use std::collections::BTreeMap;

use crate::copier::{LookRequester, Names, stacks_of};
use crate::daemon::Remote;
use crate::job::testimony::Statement;
use crate::os::timeouts;

/// Follows the number of the job's present hang, which is 0 while there is none.
#[derive(Default)]
pub struct StackTaker {
    hang: u64,
}

impl StackTaker {
    pub fn follow(&mut self, hang: u64, copier: LookRequester, daemon: Remote) {
        if std::mem::replace(&mut self.hang, hang) == hang {
            return;
        } else if hang == 0 {
            return daemon.tell(Statement::Stacks(BTreeMap::new()));
        }
        let take = move || {
            let mut names = Names::default();
            let recorders = copier.recorders(timeouts::COPIER_LOOK).into_iter();
            let stacks = recorders.map(|(run, process)| (run, stacks_of(&process, &mut names)));
            daemon.tell(Statement::Stacks(stacks.collect()));
        };
        let _ = std::thread::Builder::new().name("stacks".into()).spawn(take);
    }
}
