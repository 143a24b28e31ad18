//! The two ways in which the loop ends. Neither waits for a task that is stalled.

use std::time::{Duration, Instant, SystemTime};

use super::chores::{Chore, ChoreDone};
use super::{Engine, Subject};
use crate::daemon::life::Mode;
use crate::daemon::service::Service;
use crate::daemon::step::TICK;
use crate::os::executor::pool::STALL;
use crate::os::timeouts;

/// A daemon that is told to stop reads on for this long, and then saves its runs for that long.
const READING_TIME: Duration = Duration::from_secs(3);
const SAVING_TIME: Duration = Duration::from_secs(4);
/// A second round is for runs that waited for a place.
const FINISHING_ROUNDS: usize = 2;

impl Engine {
    /// Reads what has arrived, as far as time allows. A run that goes on is not ended.
    pub(super) fn stop(mut self) {
        let began = Instant::now();
        let watched_until = SystemTime::now();
        self.service.iter().for_each(Service::announce_stop);
        self.change_mode(Mode::Stopping);
        self.finder.look_at_everything(began);
        let is_saved = |engine: &Engine, now| {
            engine.runs.is_saved_but_for_steps() && !engine.is_at_work(now, timeouts::DAEMON_STOP)
        };
        self.turn_until(|engine, now| is_saved(engine, now) || now >= began + READING_TIME);
        let has_read_all = self.runs.is_saved()
            && self.has_missed_nothing()
            && !self.pool.is_at_work_on(Instant::now(), Duration::MAX, is_finding);

        self.is_finding = false;
        self.change_mode(Mode::Saving);
        let conversions = self.chores.take_conversions();
        self.close(conversions);
        if has_read_all
            && let Some(mark) = self.service.as_ref().and_then(|it| it.mark_at(watched_until))
        {
            self.submit(Chore::MoveMark, move || {
                mark.write();
                ChoreDone::Plain
            });
        }
        let deadline = Instant::now() + SAVING_TIME;
        self.turn_until(|engine, now| is_saved(engine, now) || now >= deadline);
        self.leave();
    }

    /// For when every traced process is gone: reads all that they left, and ends their outputs.
    pub(super) fn finish(mut self) {
        for _ in 0..FINISHING_ROUNDS {
            // A run must not end before all of its files have been found.
            let began = Instant::now();
            self.is_finding = true;
            self.finder.look_at_everything(began);
            self.turn_until(|engine, now| {
                !engine.pool.is_at_work_on(now, STALL, is_finding)
                    || now >= began + timeouts::DAEMON_FINISH
            });
            self.is_finding = false;
            self.change_mode(Mode::Finishing);
            self.progress_at = Instant::now();
            self.turn_until(Engine::has_finished);
            if !self.runs.is_empty() {
                break;
            }
        }
        self.leave();
    }

    fn has_finished(&self, now: Instant) -> bool {
        let is_step = |subject: &Subject| matches!(subject, Subject::Run(_));
        let are_runs_done = (self.runs.is_all_away()
            && !self.pool.is_at_work_on(now, STALL + TICK, is_step))
            || now >= self.progress_at + timeouts::DAEMON_FINISH;
        let is_conversion_stalled =
            || self.pool.stalled().contains(&Subject::Chore(Chore::Convert));
        are_runs_done && (!self.chores.is_converting() || is_conversion_stalled())
    }

    /// Publishes the last board, and has the pool close what is still open.
    fn leave(mut self) {
        self.add_command_end();
        self.publish(Instant::now());
        let conversions = self.chores.take_conversions();
        let runs = std::mem::replace(
            &mut self.runs,
            crate::daemon::run_table::RunTable::new(Instant::now()),
        );
        self.close((conversions, runs));
        let deadline = Instant::now() + timeouts::DAEMON_STOP;
        let is_closing = |subject: &Subject| *subject == Subject::Closing;
        loop {
            let now = Instant::now();
            self.pool.supervise(now);
            let late = self.pool.take_ended();
            if late.iter().any(|(subject, _)| !is_closing(subject)) {
                self.close(late);
            }
            if now >= deadline || !self.pool.is_at_work_on(now, timeouts::DAEMON_STOP, is_closing) {
                return;
            }
            self.obey_until(now + TICK / 10);
        }
    }

    fn change_mode(&mut self, mode: Mode) {
        tracing::debug!("the daemon goes from {:?} to {mode:?}", self.mode);
        self.mode = mode;
        self.runs.hurry(Instant::now());
    }

    fn is_at_work(&self, now: Instant, patience: Duration) -> bool {
        self.pool.is_at_work_on(now, patience, |_| true)
    }

    fn turn_until(&mut self, is_done: impl Fn(&Engine, Instant) -> bool) {
        loop {
            let now = Instant::now();
            let due = self.turn(now);
            if is_done(self, now) {
                return;
            }
            self.obey_until(due.min(now + TICK));
        }
    }
}

fn is_finding(subject: &Subject) -> bool {
    matches!(subject, Subject::Folder(_) | Subject::File(_) | Subject::OutputOf(_))
}
