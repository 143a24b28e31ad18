//! The warnings that `run` gives while there is still time to act on them.

use super::notices::say;
use crate::api::board::{Board, Run, Status};
use crate::model::diagnosis::UNTRACED;
use crate::text::{bytes, duration};

/// A trace's rate says little about a job that has only begun.
const TELLING_SECONDS: f64 = 5.0;
const URGENT_SECONDS: f64 = 60.0;
/// A job is taken to run no longer than this many times what it has run, and no longer than a week.
const LONGEST_FACTOR: f64 = 100.0;
const LONGEST_JOB_SECONDS: f64 = 7.0 * 86400.0;
/// The disk is warned of again when its time has shrunk to this share.
const REPEAT_SHARE: f64 = 0.1;
/// An early forecast wavers, so it must miss the limit at this many checks in a row.
const CHECKS_TO_MISS_LIMIT: u32 = 4;

#[derive(Default)]
pub struct Alerts {
    has_told_blind_spot: bool,
    has_told_untraced: bool,
    /// The time to a full disk that the last warning gave.
    told_full_in: Option<f64>,
    checks_past_limit: u32,
}

impl Alerts {
    pub fn note_blind_spot(&mut self, text: &str) {
        if !self.has_told_blind_spot {
            self.has_told_blind_spot = true;
            say(text);
        }
    }

    /// `time_left` is that until the batch system ends the job.
    pub fn check(&mut self, board: &Board, time_left: Option<f64>) {
        self.note_untraced(board);
        let runs = board.runs.iter().map(|run| &**run);
        let running: Vec<_> = runs.filter(|run| run.status == Status::Running).collect();
        let disk = self.disk_warning(&running, time_left);
        let limit = time_left.and_then(|left| self.limit_warning(&running, left));
        disk.iter().chain(&limit).for_each(|text| say(text));
    }

    fn note_untraced(&mut self, board: &Board) {
        let paused = board.runs.iter().filter(|run| run.status == Status::Paused);
        let mut diagnoses = paused.flat_map(|run| &run.snapshot.diagnoses);
        if !self.has_told_untraced
            && let Some(diagnosis) = diagnoses.find(|diagnosis| diagnosis.name == UNTRACED)
        {
            self.has_told_untraced = true;
            say(&format!("{} {}", diagnosis.message, diagnosis.advice));
        }
    }

    fn disk_warning(&mut self, running: &[&Run], time_left: Option<f64>) -> Option<String> {
        // Whoever gives --keep has agreed to lose the oldest records.
        let unbounded = running.iter().filter(|run| run.storage.keep_bytes.is_none());
        let filling = unbounded.filter_map(|run| Some((run.storage.full_in_seconds?, run)));
        let (full_in, run) = filling.min_by(|a, b| a.0.total_cmp(&b.0))?;
        let forecast = run.snapshot.forecast.as_ref().filter(|it| it.covers_whole_run);
        let ends = forecast.map(|forecast| forecast.high_seconds).into_iter().chain(time_left);
        let age = run.known_until - run.start_time;
        let is_too_early = age < TELLING_SECONDS;
        if full_in > ends.fold(LONGEST_JOB_SECONDS.min(LONGEST_FACTOR * age), f64::min)
            || (is_too_early && full_in > URGENT_SECONDS)
            || self
                .told_full_in
                .is_some_and(|told| full_in >= told * REPEAT_SHARE || told < URGENT_SECONDS)
        {
            return None;
        }
        self.told_full_in = Some(full_in);
        let rate: f64 = running.iter().filter_map(|run| run.storage.bytes_per_second).sum();
        let then = match run.storage.trims {
            true => "the oldest records will be dropped",
            false => "records will be lost",
        };
        let when = match full_in < 1.0 {
            true => "any moment".into(),
            false => format!("in about {}", duration(full_in)),
        };
        Some(format!(
            "at {} a second, the trace disk will be full {when}, and then {then}; \
             --keep SIZE bounds each trace, and --trace-dir chooses another disk",
            bytes(rate as u64)
        ))
    }

    fn limit_warning(&mut self, running: &[&Run], time_left: f64) -> Option<String> {
        if self.checks_past_limit >= CHECKS_TO_MISS_LIMIT {
            return None;
        }
        let forecasts = running.iter().filter_map(|run| run.snapshot.forecast.as_ref());
        let needed = forecasts.map(|forecast| forecast.low_seconds).fold(0.0, f64::max);
        let will_miss = needed > time_left && time_left > 0.0;
        self.checks_past_limit = if will_miss { self.checks_past_limit + 1 } else { 0 };
        (self.checks_past_limit == CHECKS_TO_MISS_LIMIT).then(|| {
            format!(
                "the job will miss its time limit: it needs at least {} more, and has {} left",
                duration(needed),
                duration(time_left)
            )
        })
    }
}
