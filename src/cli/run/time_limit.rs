//! When Slurm will end the job.

use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::daemon::Remote;
use crate::os::clock;
use crate::os::environment::variable;

/// An administrator can extend a limit, but each question loads the whole cluster's controller.
const ASK_INTERVAL: Duration = Duration::from_secs(900);

/// The limit in Unix seconds, once it is known.
#[derive(Clone, Default)]
pub struct TimeLimit(Arc<Mutex<Option<f64>>>);

impl TimeLimit {
    pub fn seconds_left(&self) -> Option<f64> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).map(|end| end - clock::unix_now())
    }

    fn set(&self, end: f64, daemon: &Remote) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(end);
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
            let mut squeue = Command::new("squeue");
            squeue.args(["--noheader", "--format=%L", "--jobs"]).arg(job);
            while let Ok(answer) = squeue.stdin(Stdio::null()).output() {
                if let Some(left) = parse_time_left(&String::from_utf8_lossy(&answer.stdout)) {
                    limit.set(clock::unix_now() + left, &daemon);
                }
                std::thread::sleep(ASK_INTERVAL);
            }
        };
        let _ = std::thread::Builder::new().name("time limit".into()).spawn(keep_asking);
    }
    limit
}

/// `[DAYS-][HOURS:]MINUTES:SECONDS`. The job's own line is the shortest of an array's.
fn parse_time_left(answer: &str) -> Option<f64> {
    let seconds = |line: &str| {
        let (days, clock) = line.trim().split_once('-').unwrap_or(("0", line.trim()));
        let mut parts = clock.split(':').map(|part| part.parse::<u32>().ok());
        let seconds = parts.try_fold(0.0, |sum, part| Some(sum * 60.0 + f64::from(part?)))?;
        Some(f64::from(days.parse::<u32>().ok()?) * 86400.0 + seconds)
    };
    answer.lines().filter_map(seconds).reduce(f64::min)
}

#[cfg(test)]
mod tests {
    use super::parse_time_left;

    #[test]
    fn squeue_is_understood() {
        assert_eq!(parse_time_left("0:58\n"), Some(58.0));
        assert_eq!(parse_time_left("2-03:00:01\n"), Some(183_601.0));
        for answer in ["UNLIMITED\n", "NOT_SET\n", "INVALID\n", ""] {
            assert_eq!(parse_time_left(answer), None);
        }
    }
}
