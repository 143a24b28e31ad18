//! How a job ended, in one word, as far as the `run`s that started it have evidence.

use crate::api::board::{Run, Status};
use crate::api::exit::Exit;
use crate::api::job::{EndingKind, Job};

/// The signals by which a program's own fault ends it.
const FAULTS: [&str; 7] = ["SIGSEGV", "SIGBUS", "SIGABRT", "SIGFPE", "SIGILL", "SIGTRAP", "SIGSYS"];

impl EndingKind {
    /// `exits` are those of the job's commands. `is_at_limit` is asked only of a job that was told
    /// to end. There is no word for a program that exits with 0 and has not shut StarPU down.
    pub fn of(
        job: &Job,
        runs: &[&Run],
        exits: &[Exit],
        is_at_limit: impl FnOnce() -> Option<bool>,
    ) -> Option<EndingKind> {
        let failures = || exits.iter().filter(|exit| exit.is_failure());
        let unasked = failures().filter(|exit| exit.requested_by.is_none());
        let is_finished =
            job.ranks_seen >= job.ranks && runs.iter().all(|run| run.status == Status::Finished);
        if let Some(first) = unasked.max_by_key(|exit| exit.is_first_failure) {
            return Some(match first.signal.as_deref() {
                Some(signal) if FAULTS.contains(&signal) => EndingKind::Crashed,
                Some(_) => EndingKind::Killed,
                None => EndingKind::Failed,
            });
        } else if is_finished && failures().next().is_none() {
            return Some(EndingKind::Clean);
        }
        let Some(request) = exits.iter().find_map(|exit| exit.requested_by.as_deref()) else {
            return runs.iter().any(|run| !run.status.has_ended()).then_some(EndingKind::Lost);
        };
        if job.diagnoses.iter().any(|diagnosis| diagnosis.critical) {
            return Some(EndingKind::Hung);
        }
        Some(match is_at_limit() {
            Some(true) => EndingKind::TimeLimit,
            // A batch system sends this signal both at its limit and on a user's wish.
            None if request == "SIGTERM" && job.hpc_job.is_some() => EndingKind::Killed,
            _ => EndingKind::Cancelled,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::EndingKind::*;
    use super::*;

    #[test]
    fn the_cause_comes_before_its_effects_and_nothing_is_guessed() {
        let status = |code| Exit { code: Some(code), ..Exit::default() };
        let signal = |name: &str| Exit { signal: Some(name.into()), ..Exit::default() };
        let told = Exit { requested_by: Some("SIGTERM".into()), ..signal("SIGTERM") };
        let first = Exit { is_first_failure: true, ..signal("SIGSEGV") };
        for (run_status, exits, is_at_limit, expected) in [
            (Status::Finished, vec![status(0)], None, Some(Clean)),
            (Status::Finished, vec![status(3)], None, Some(Failed)),
            (Status::Aborted, vec![status(0)], None, None),
            (Status::Running, vec![status(0)], None, Some(Lost)),
            (Status::Aborted, vec![signal("SIGKILL")], None, Some(Killed)),
            (Status::Aborted, vec![told.clone(), first, status(1)], Some(true), Some(Crashed)),
            (Status::Aborted, vec![told.clone()], Some(true), Some(TimeLimit)),
            (Status::Aborted, vec![told.clone()], Some(false), Some(Cancelled)),
            (Status::Aborted, vec![told.clone()], None, Some(Killed)),
        ] {
            let job = Job { hpc_job: Some("7".into()), ..Job::default() };
            let run = Run { status: run_status, ..Run::default() };
            assert_eq!(
                EndingKind::of(&job, &[&run], &exits, || is_at_limit),
                expected,
                "{exits:?}"
            );
        }
    }
}
