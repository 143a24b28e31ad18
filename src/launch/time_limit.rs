//! When Slurm will end the job.

use std::ffi::OsStr;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::daemon::Remote;
use crate::os::environment::variable;
use crate::os::{clock, executor, timeouts};

/// An administrator can extend a limit, but each question loads the whole cluster's controller.
const ASK_INTERVAL: Duration = Duration::from_secs(900);
/// `squeue` gives the time left in whole seconds, and its answer takes a moment.
const LIMIT_ERROR_SECONDS: f64 = 3.0;

/// The limit in Unix seconds, once it is known.
#[derive(Clone, Default)]
pub struct TimeLimit(Arc<Mutex<Option<f64>>>);

impl TimeLimit {
    pub fn seconds_left(&self) -> Option<f64> {
        self.0.lock().map(|end| end - clock::unix_now())
    }

    fn set(&self, end: f64, daemon: &Remote) {
        *self.0.lock() = Some(end);
        daemon.set_time_limit(end);
    }
}

/// Keeps the daemon told of the limit. Slurm gives it in a variable from 23.02 on. Only one `run`
/// of a job should have `may_ask`, to ask `squeue` as well.
pub fn follow(daemon: Remote, may_ask: bool) -> TimeLimit {
    let limit = TimeLimit::default();
    let given = variable("SLURM_JOB_END_TIME").and_then(|end| end.to_str()?.parse::<u32>().ok());
    if let Some(end) = given {
        limit.set(end.into(), &daemon);
    }
    if let Some(job) = variable("SLURM_JOB_ID").filter(|_| may_ask) {
        let limit = limit.clone();
        let keep_asking = move || {
            if given.is_some() {
                std::thread::sleep(ASK_INTERVAL);
            }
            while let Some(answer) = ask_squeue(&job, &["--format=%A %L"]) {
                if let Some(left) = parse_time_left(&answer, &job.to_string_lossy()) {
                    limit.set(clock::unix_now() + left, &daemon);
                }
                std::thread::sleep(ASK_INTERVAL);
            }
        };
        let _ = std::thread::Builder::new().name("time limit".into()).spawn(keep_asking);
    }
    limit
}

/// For a job that was told to end: whether that was for its time limit. Slurm is asked first, since
/// the limit that is `known` may have been changed since.
pub fn is_reached(known: Option<f64>) -> Option<bool> {
    let ask = || {
        let job = variable("SLURM_JOB_ID")?;
        parse_is_timeout(&ask_squeue(&job, &["--states=all", "--format=%A %T %r"])?, job.to_str()?)
    };
    executor::within(timeouts::SLURM_REASON, ask).flatten().or_else(|| has_passed(known))
}

pub fn has_passed(limit: Option<f64>) -> Option<bool> {
    limit.map(|limit| clock::unix_now() >= limit - LIMIT_ERROR_SECONDS)
}

fn ask_squeue(job: &OsStr, flags: &[&str]) -> Option<String> {
    let mut squeue = Command::new("squeue");
    squeue.args(flags).args(["--noheader", "--jobs"]).arg(job).stdin(Stdio::null());
    Some(String::from_utf8_lossy(&squeue.output().ok()?.stdout).into())
}

/// Lines of "ID STATE REASON". A job that still runs has only been sent a signal, for any reason.
fn parse_is_timeout(answer: &str, job: &str) -> Option<bool> {
    match own_line(answer, job)?.split_once(' ')? {
        ("TIMEOUT", _) | (_, "TimeLimit") => Some(true),
        ("RUNNING", _) => None,
        _ => Some(false),
    }
}

/// Lines of "ID [DAYS-][HOURS:]MINUTES:SECONDS".
fn parse_time_left(answer: &str, job: &str) -> Option<f64> {
    let time = own_line(answer, job)?.trim();
    let (days, clock) = time.split_once('-').unwrap_or(("0", time));
    let mut parts = clock.split(':').map(|part| part.parse::<u32>().ok());
    let seconds = parts.try_fold(0.0, |sum, part| Some(sum * 60.0 + f64::from(part?)))?;
    Some(f64::from(days.parse::<u32>().ok()?) * 86400.0 + seconds)
}

/// What follows the job's id. For the task that has its array's id, all the array's are listed.
fn own_line<'a>(answer: &'a str, job: &str) -> Option<&'a str> {
    answer.lines().find_map(|line| line.strip_prefix(job)?.strip_prefix(' '))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn squeue_is_understood() {
        assert_eq!(parse_time_left("71 0:03\n7 0:58\n8 0:01\n", "7"), Some(58.0));
        assert_eq!(parse_time_left("7 2-03:00:01\n", "7"), Some(183_601.0));
        for answer in ["7 UNLIMITED\n", "7 NOT_SET\n", "7 INVALID\n", ""] {
            assert_eq!(parse_time_left(answer, "7"), None);
        }
        let array = "71 COMPLETING TimeLimit\n7 COMPLETING None\n8 RUNNING None\n";
        let answers = ["71", "7", "8", "9"].map(|job| parse_is_timeout(array, job));
        assert_eq!(answers, [Some(true), Some(false), None, None]);
    }
}
